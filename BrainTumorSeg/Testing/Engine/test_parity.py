"""Our predictor against upstream's, on seeded weights in upstream's layouts."""

import itertools
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from model_samples import (
    CLASSES,
    SEQUENCES,
    GenericUNet,
    biomedia_checkpoint,
    head,
    nnunet_v1,
    nnunet_v2,
    one_thread,  # noqa: F401
    own_model,
    seeded,
    write_manifest,
)

from tumorseg.cli import main
from tumorseg.inference.framing import Scan
from tumorseg.inference.predictor import predict
from tumorseg.inference.single import predict_image
from tumorseg.models.catalogue import CATALOGUE
from tumorseg.models.loading import load_model
from tumorseg.models.model import Model
from tumorseg.models.networks.mednext import SIZES, MedNeXt
from tumorseg.models.spec import make_spec

pytestmark = [pytest.mark.parity, pytest.mark.filterwarnings("ignore:Detected old nnU-Net plans")]

V2_FOLDERS = {
    "3D regions, three folds": {"folds": (0, 1, 3), "patch": (20, 24, 32)},
    "3D labels, anisotropic": {
        "labels": CLASSES,
        "spacing": (3.6, 0.9, 1.1),
        "transpose": (2, 0, 1),
    },
    "residual": {"residual": True, "masked": False},
    "2D": {"patch": (24, 24), "spacing": (1.0, 1.0), "configuration": "2d"},
    "old plans, larger than the image": {"old_plans": True, "patch": (32, 40, 24)},
}


def stock(folder):
    from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor

    cpu = torch.device("cpu")
    predictor = nnUNetPredictor(device=cpu, perform_everything_on_device=False, allow_tqdm=False)
    predictor.initialize_from_trained_model_folder(str(folder), None)
    return predictor


def run_stock(predictor, images):
    return predictor.predict_single_npy_array(images, {"spacing": (1, 1, 1)}, None, None, True)


def painted(probabilities, activation="sigmoid"):
    if activation == "softmax":
        return probabilities.argmax(0)
    return np.select(probabilities[::-1] > 0.5, [3, 1, 2])


def assert_parity(ours, theirs, activation="sigmoid"):
    """For arrays of outputs by voxels."""
    assert theirs.std(1).min() > 0.03, "the outputs are nearly constant, which proves nothing"
    assert np.abs(ours - theirs).max() < 1e-2
    assert np.mean(painted(ours, activation) == painted(theirs, activation)) >= 0.999


def flat(probabilities):
    return probabilities.reshape(len(probabilities), -1)


@pytest.mark.parametrize("layout", V2_FOLDERS)
def test_nnunet_v2_folders_predict_as_stock(layout, tmp_path, monkeypatch):
    folder, images = nnunet_v2(tmp_path / "model", **V2_FOLDERS[layout]), head()
    model, predictor = load_model(folder), stock(folder)
    estimate = predict(model, Scan(images), "exhaustive")
    labels, theirs = run_stock(predictor, images)
    brain, activation = images.any(0)[estimate.box], model.spec.activation
    assert_parity(estimate.probabilities[:, brain], theirs[:, *estimate.box][:, brain], activation)
    ours = painted(estimate.probabilities, activation)
    assert np.mean(ours[brain] == labels[estimate.box][brain]) >= 0.999

    # In the corners of the crop, which hold no brain, stock's Gaussian underflows its half
    # precision and rounds the logits to whole numbers. In single precision they agree too.
    from nnunetv2.inference import predict_from_raw_data, sliding_window_prediction

    def single_gaussian(*size, **options):
        return sliding_window_prediction.compute_gaussian(*size, **options, dtype=torch.float32)

    monkeypatch.setattr(torch, "half", torch.float32)
    monkeypatch.setattr(predict_from_raw_data, "compute_gaussian", single_gaussian)
    theirs = run_stock(predictor, images)[1][:, *estimate.box]
    assert_parity(flat(estimate.probabilities), flat(theirs), activation)


def test_hd_bet_predicts_as_its_package_from_the_weights_that_it_installed(tmp_path, monkeypatch):
    folder = nnunet_v2(
        tmp_path / "hd-bet_params" / "release_2.0.0",
        channels=["MRI"],
        labels={"background": 0, "brain": 1},
        folds=["all"],
        masked=False,
        configuration="3d_fullres_1x1x1_ps96x192x192_bs8",
    )
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    monkeypatch.setattr(sys, "stdout", sys.stdout)  # The package replaces it on import.
    monkeypatch.setenv("nnUNet_compile", "F")
    from HD_BET import hd_bet_prediction

    monkeypatch.setattr(hd_bet_prediction, "folder_with_parameter_files", str(folder))
    predictor = hd_bet_prediction.get_hdbet_predictor(True, torch.device("cpu"))
    torch.set_num_threads(1)
    in_las = head(channels=1)
    theirs = run_stock(predictor, in_las)[1]

    image = sitk.GetImageFromArray(in_las[0])
    image.SetDirection([1, 0, 0, 0, -1, 0, 0, 0, 1])
    ours = predict_image(load_model("hd-bet"), image, quality="exhaustive")
    ours = np.stack([sitk.GetArrayFromImage(sitk.Resample(one, image)) for one in ours.values()])
    assert_parity(ours[:, in_las[0] > 0], theirs[:, in_las[0] > 0], "softmax")


def from_catalogue(name, file, **changes):
    spec = make_spec(CATALOGUE[name].fields | {"weights": [file.name]}, file.parent)
    return Model(replace(spec, **changes), file.parent)


def as_monai_takes(images):
    from monai.transforms import NormalizeIntensity

    ijk = images.transpose(0, 3, 2, 1).copy()
    return NormalizeIntensity(nonzero=True, channel_wise=True)(ijk).as_tensor()[None]


def test_segresnet_predicts_as_the_monai_bundle(tmp_path):
    from monai.inferers import SlidingWindowInferer
    from monai.networks.nets import SegResNet

    network = seeded(lambda: SegResNet(3, 16, 4, 3, 0.2, blocks_down=(1, 2, 2, 4)))
    torch.save(network.state_dict(), tmp_path / "model.pt")
    images = head((27, 32, 32))
    model = from_catalogue("monai-brats", tmp_path / "model.pt", patch=(32, 32, 32))
    theirs = SlidingWindowInferer((32, 32, 32), overlap=0.5)(as_monai_takes(images), network)
    theirs = theirs.sigmoid()[0].numpy().transpose(0, 3, 2, 1)
    assert_parity(flat(predict(model, Scan(images), "exhaustive").probabilities), flat(theirs))


def test_biomedia_mednext_predicts_as_monai_network_and_inferer(tmp_path):
    from monai.inferers import sliding_window_inference
    from monai.networks.nets import MedNeXt as MonaiMedNeXt

    theirs = seeded(
        lambda: MonaiMedNeXt(
            3, 8, 4, 3, kernel_size=5, use_residual_connection=True, blocks_down=(1,) * 4,
            blocks_bottleneck=1, blocks_up=(1,) * 4,
        )
    )  # fmt: skip
    weights = theirs.state_dict()
    for level in range(4):
        for monai, dkfz in (
            (f"enc_stages.{level}", f"enc_block_{level}"),
            (f"down_blocks.{level}", f"down_{level}"),
            (f"up_blocks.{3 - level}", f"up_{level}"),
            (f"dec_stages.{3 - level}", f"dec_block_{level}"),
        ):
            weights = {name.replace(monai, dkfz): tensor for name, tensor in weights.items()}
    for tensor in (
        t for name, t in weights.items() if name.endswith(("conv3.weight", "conv.weight"))
    ):
        tensor *= 0.3  # Or the sums along the residual path saturate the sigmoid.
    same = MedNeXt(4, 3, [1] * 9, [2] * 9, kernel=5, width=8)
    same.load_state_dict(weights)
    file = biomedia_checkpoint(tmp_path / "last.ckpt", same)
    images = head((39, 45, 37))
    model = from_catalogue("mednext-biomedia", file, patch=(32, 32, 32))
    estimate = predict(model, Scan(images), "exhaustive")

    image = as_monai_takes(images[:, *estimate.box])
    flips = [axes for n in range(4) for axes in itertools.combinations((2, 3, 4), n)]
    passes = [
        sliding_window_inference(
            image.flip(axes), (32, 32, 32), 1, lambda x: theirs(x).sigmoid(), 0.5, "gaussian"
        ).flip(axes)
        for axes in flips
    ]
    expected = torch.cat(passes).mean(0).numpy().transpose(0, 3, 2, 1)
    assert_parity(flat(estimate.probabilities), flat(expected))


@pytest.mark.parametrize(
    ("size", "kernel", "keys", "parameters"),
    [
        ("S", 3, 237, 5_551_043),
        ("B", 3, 237, 10_526_435),
        ("B", 5, 237, 10_956_067),
        ("M", 3, 365, 17_549_091),
        ("M", 5, 365, 18_260_963),
        ("L", 5, 525, 62_993_027),
    ],
)
def test_dkfz_mednext_sizes_are_read_from_their_shapes(size, kernel, keys, parameters, tmp_path):
    with torch.device("meta"):
        shapes = MedNeXt(4, 3, kernel=kernel, auxiliary_heads=True, **SIZES[size]).state_dict()
    weights = {name: torch.zeros(1).expand(t.shape) for name, t in shapes.items()}
    weights["dummy_tensor"] = torch.ones(1)
    assert len(weights) == keys
    folder = nnunet_v1(tmp_path, folds=1)
    torch.save({"state_dict": weights}, folder / "fold_0" / "model_final_checkpoint.model")
    write_manifest(folder, outputs=["WT", "TC", "ET"], activation="sigmoid")
    network = load_model(folder).network()
    assert sum(tensor.numel() for tensor in network.parameters()) == parameters
    if (size, kernel) == ("B", 5):
        published = {
            "stem": (32, 4, 1),
            "enc_block_0.0.conv1": (32, 1, 5),
            "enc_block_0.0.conv2": (64, 32, 1),
            "down_0.conv2": (96, 32, 1),
            "down_0.conv3": (64, 96, 1),
            "down_0.res_conv": (64, 32, 1),
            "up_0.conv1": (64, 1, 5),
            "up_0.conv2": (128, 64, 1),
            "up_0.res_conv": (64, 32, 1),
            "out_0.conv_out": (32, 3, 1),
        }
        assert {k: network.get_submodule(k).weight.shape[:3] for k in published} == published


def test_nnunet_v1_weights_give_the_same_network_and_blend_probabilities(tmp_path):
    folder = nnunet_v1(tmp_path)
    write_manifest(folder, outputs=["WT", "TC", "ET"], activation="sigmoid", mirror_axes=[])
    images = np.random.default_rng(0).uniform(1, 2, (4, 16, 16, 16)).astype(np.float32)
    window = torch.from_numpy(images)[None]
    window = torch.nn.functional.instance_norm(window, eps=0)
    expected = sum(seeded(GenericUNet, fold)(window).sigmoid()[0] for fold in range(2)) / 2
    estimate = predict(load_model(folder), Scan(images), "exhaustive")
    assert_parity(flat(estimate.probabilities), flat(expected.numpy()))


@pytest.fixture
def exported(tmp_path):
    model = own_model(tmp_path / "ours", folds=2)
    target = tmp_path / "results" / "Dataset900_Glioma"
    assert main(["models", "export", str(model.folder), "-o", str(target)]) == 0
    images = head()
    images[:, 14:17, 18:21, 16:19] = 100  # We leave a hole out of the mean; nnU-Net fills it.
    return predict(model, Scan(images, stripped=True), "exhaustive"), images, target


def test_an_exported_unet_predicts_the_same_under_stock(exported):
    estimate, images, target = exported
    theirs = run_stock(stock(next(target.iterdir())), images)[1][:, *estimate.box]
    brain = images.any(0)[estimate.box]
    assert_parity(estimate.probabilities[:, brain], theirs[:, brain])


@pytest.mark.slow
def test_the_stock_command_runs_an_exported_unet(exported, tmp_path):
    estimate, images, target = exported
    for channel in range(len(SEQUENCES)):
        sitk.WriteImage(
            sitk.GetImageFromArray(images[channel]), tmp_path / f"a_000{channel}.nii.gz"
        )
    command = [Path(sys.executable).with_name("nnUNetv2_predict"), "-d", target.name]
    command += ["-c", "3d_fullres", "-f", "0", "1", "-i", tmp_path, "-o", tmp_path / "out"]
    command += ["-device", "cpu", "-npp", "0", "-nps", "0"]
    subprocess.run(command, check=True, env=os.environ | {"nnUNet_results": str(target.parent)})
    labels = sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "out" / "a.nii.gz"))[estimate.box]
    brain = images.any(0)[estimate.box]
    assert np.mean(painted(estimate.probabilities)[brain] == labels[brain]) >= 0.999
