"""`tumorseg train`, for a few steps of every kind of recipe."""

import json
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import SimpleITK as sitk
import torch

from tumorseg.cli import main
from tumorseg.errors import InputError
from tumorseg.inference.framing import Scan
from tumorseg.inference.predictor import predict
from tumorseg.models.loading import load_model
from tumorseg.models.spec import read_spec
from tumorseg.training import card, kernels, members, networks
from tumorseg.training.recipe import load_recipe, recipe_names
from tumorseg.training.run import Sources, train

TINY_UNET = [
    "network={widths=[4,16,16], kernels=[1,3,3], encoder_depths=[1,1,1], decoder_depths=[1,1]}",
]
SHORT = ["patch=32", "batch=2", "steps=60", "learning_rate=0.02", "average_decay=0.0"]
SIDE = 48


def write_case(folder, seed, labels=(2, 1, 3)):
    """A stripped ball with a tumour of three shells."""
    rng = np.random.default_rng(seed)
    offsets = np.indices((SIDE,) * 3) - SIDE / 2
    radius = np.linalg.norm(offsets - rng.uniform(-5, 5, (3, 1, 1, 1)), axis=0)
    depth = (radius[None] < np.reshape([12, 8, 5], (3, 1, 1, 1))).sum(0)
    brain = np.linalg.norm(offsets, axis=0) < 23
    contrasts = {"t1n": -0.1 * depth, "t1c": depth == 3, "t2w": 0.3 * depth, "t2f": depth > 0}
    folder.mkdir(parents=True)
    for name, lesion in contrasts.items():
        voxels = (1 + lesion + rng.normal(0, 0.1, brain.shape)) * brain * 100
        sitk.WriteImage(sitk.GetImageFromArray(voxels.astype("f4")), folder / f"{name}.nii")
    values = np.array([0, *labels], np.uint8)[depth]
    sitk.WriteImage(sitk.GetImageFromArray(values), folder / "seg.nii")


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    root = tmp_path_factory.mktemp("cases")
    for seed, labels in enumerate([(2, 1, 3), (2, 1, 4)]):
        write_case(root / f"case{seed}", seed, labels)
    return root


@pytest.fixture
def losses(monkeypatch):
    """Each run's losses, as they reach the plot."""
    seen, plot = {}, card.loss_plot

    def spy(histories):
        seen.update({name: history.losses for name, history in histories.items()})
        return plot(histories)

    monkeypatch.setattr(card, "loss_plot", spy)
    return seen


def fell(values):
    return np.mean(values[-len(values) // 3 :]) < np.mean(values[: len(values) // 3])


def segmented(model, case):
    files = (case / f"{name}.nii" for name in ("t1n", "t1c", "t2w", "t2f"))
    images = np.stack([sitk.GetArrayFromImage(sitk.ReadImage(file)) for file in files])
    estimate = predict(load_model(model), Scan(images, (1, 1, 1), images[0] > 0, True), "fast")
    truth = sitk.GetArrayFromImage(sitk.ReadImage(case / "seg.nii"))[estimate.box] > 0
    return estimate.probabilities[0], truth


def test_a_trained_folder_predicts_and_holds_no_images(cases, tmp_path, losses):
    changes = [f"--set={change}" for change in TINY_UNET + SHORT]
    assert main(["train", str(cases), "-o", str(tmp_path / "model"), *changes]) == 0
    assert fell(losses["fold_0"])
    probability, truth = segmented(tmp_path / "model", cases / "case0")
    assert probability[truth].mean() > 2 * probability[~truth].mean()
    files = {"CARD.md", "fold_0.safetensors", "loss.png", "model.json", "recipe.toml", "model"}
    assert {path.name for path in tmp_path.rglob("*")} == files
    assert str(cases) not in (tmp_path / "model" / "CARD.md").read_text()
    stored = load_recipe(tmp_path / "model" / "recipe.toml")
    assert stored == load_recipe("builtin-nnunet", TINY_UNET + SHORT)


class KilledError(Exception):
    pass


def dying_at(fraction):
    def progress(stage, done):
        if done >= fraction:
            raise KilledError

    return progress


def test_a_stopped_run_goes_on_from_its_last_save(cases, tmp_path, monkeypatch):
    monkeypatch.setattr("tumorseg.training.loop.SAVE_EVERY_S", 0)
    recipe, stages = load_recipe("builtin-nnunet", [*TINY_UNET, *SHORT, "steps=30"]), []
    with pytest.raises(KilledError):
        train(Sources(cases), recipe, tmp_path / "model", "cpu", dying_at(0.6))
    assert not (tmp_path / "model").exists()
    with pytest.raises(InputError, match="another recipe"):
        train(Sources(cases), load_recipe("builtin-mednext"), tmp_path / "model")
    train(Sources(cases), recipe, tmp_path / "model", "cpu", lambda stage, _: stages.append(stage))
    assert [stage.split(",")[0] for stage in stages if "Step" in stage] == ["Step 30"]


def test_the_command_prints_nothing_after_its_last_step(cases, tmp_path):
    changes = [f"--set={c}" for c in [*TINY_UNET, *SHORT, "steps=2"]]
    command = [sys.executable, "-m", "tumorseg", "train", cases, "-o", tmp_path / "m", *changes]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert log.splitlines()[-1].startswith("100% Step 2,")


@pytest.mark.slow
def test_a_killed_process_resumes(cases, tmp_path):
    changes = [f"--set={c}" for c in [*TINY_UNET, *SHORT, "steps=100000", "minutes=0.6"]]
    command = [sys.executable, "-m", "tumorseg", "train", cases, "-o", tmp_path / "m", *changes]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as first:
        while first.poll() is None and not (tmp_path / "m.training" / "fold_0.pt").exists():
            time.sleep(0.1)
        first.send_signal(getattr(signal, "SIGKILL", signal.SIGTERM))
    saved = len(torch.load(tmp_path / "m.training" / "fold_0.pt")["history"]["losses"])
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert log.split("Step ")[1].startswith(f"{saved + 10},")
    assert load_model(tmp_path / "m").folds == ["fold_0"]


@pytest.mark.slow
def test_maani_trains_folds_then_upkern(cases, tmp_path, losses):
    small = ["network.width=4", "members=2", "patch=32", "learning_rate=0.01"]
    recipe = load_recipe("maani-s", [*small, "epochs=60", "upkern.epochs=10"])
    train(Sources(cases), recipe, tmp_path / "model", "cpu")
    assert {name: len(values) for name, values in losses.items()} == {
        "fold_0": 30,
        "fold_0_upkern": 5,
        "fold_1": 30,
        "fold_1_upkern": 5,
    }
    assert fell(losses["fold_0"])
    spec = read_spec(tmp_path / "model")
    assert (spec.network["kernel"], len(spec.weights), spec.needs_stripped) == (5, 2, True)
    assert np.ptp(segmented(tmp_path / "model", cases / "case0")[0]) > 0


@pytest.mark.slow
@pytest.mark.parametrize("name", ["builtin-mednext", "builtin-brain", "builtin-sequence"])
def test_the_other_builtin_recipes_learn(name, cases, shared, tmp_path, losses):
    heads = (shared / "data" / "heads" / "IXI012-HH-1211",)
    tiny = ["network.width=8"] if name == "builtin-mednext" else [*TINY_UNET, "batch=4"]
    recipe = load_recipe(name, SHORT + tiny)
    train(Sources(cases, heads, "dlmuse.nii.gz"), recipe, tmp_path / "model", "cpu")
    assert fell(losses["fold_0"])
    assert load_model(tmp_path / "model").network() is not None


@pytest.mark.slow
@pytest.mark.parametrize("family", ["nnunet", "mednext"])
def test_fine_tuning_starts_from_the_builtin_weights(family, cases, tmp_path):
    recipe = load_recipe(f"finetune-{family}", ["patch=32", "batch=2", "steps=4"])
    train(Sources(cases), recipe, tmp_path / "model", "cpu")
    before, after = (
        torch.nn.utils.parameters_to_vector(load_model(name).network().parameters())
        for name in (f"builtin-{family}", tmp_path / "model")
    )
    assert 0 < (after - before).norm() < 0.05 * before.norm()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pacheco-2d", "pacheco-3d"])
def test_pacheco_trains_through_nnunet_and_resumes(name, cases, tmp_path, losses, monkeypatch):
    monkeypatch.setenv("nnUNet_n_proc_DA", "1")
    recipe = load_recipe(name, ["epochs=3", "steps=2"])
    with pytest.raises(KilledError):
        train(Sources(cases), recipe, tmp_path / "model", "cpu", dying_at(0.3))
    stages = []
    train(Sources(cases), recipe, tmp_path / "model", "cpu", lambda stage, _: stages.append(stage))
    assert [stage for stage in stages if "Epoch" in stage] == ["Epoch 2", "Epoch 3"]
    assert fell(losses["fold_0"])
    assert "BatchNorm" in (tmp_path / "model" / "plans.json").read_text()
    assert json.loads((tmp_path / "model" / "model.json").read_text())["needs_stripped"]
    assert np.ptp(segmented(tmp_path / "model", cases / "case0")[0]) > 0


def test_skull_on_recipes_refuse_stripped_cases(cases, tmp_path):
    with pytest.raises(InputError, match="all the cases are stripped"):
        train(Sources(cases), load_recipe("pacheco-3d-skull"), tmp_path / "model", "cpu")


def test_upkern_stretches_the_depthwise_kernels_and_copies_the_rest():
    phases = members.phases(load_recipe("maani-s", ["network.width=4"]))
    small, large = (members.network_of(phase) for phase in phases)
    networks.inherit(large, small.state_dict())
    before, after = small.enc_block_0[0].conv1.weight, large.enc_block_0[0].conv1.weight
    assert after.shape[2:] == (5, 5, 5)
    assert torch.allclose(after[..., ::2, ::2, ::2], before, atol=1e-6)
    assert torch.equal(large.stem.weight, small.stem.weight)


@pytest.mark.parametrize("kernel", [3, 5])
@pytest.mark.parametrize("meant_for", ["cpu", "cuda"])
def test_fast_kernels_give_the_same_answers_and_gradients(meant_for, kernel):
    recipe = load_recipe("builtin-mednext", ["network.width=4", f"network.kernel={kernel}"])
    network, images = members.network_of(recipe).eval().double(), torch.randn(2, 4, 16, 32, 16)

    def answers():
        logits = network(images.double())
        return logits, torch.autograd.grad(logits.square().sum(), network.stem.weight)

    expected = answers()
    kernels.use_fast_kernels(network, torch.device(meant_for))
    torch.testing.assert_close(answers(), expected)


@pytest.mark.parametrize("name", recipe_names())
def test_every_recipe_survives_its_own_file(name, tmp_path):
    (tmp_path / "recipe.toml").write_text(load_recipe(name).as_toml())
    assert load_recipe(tmp_path / "recipe.toml") == load_recipe(name)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("stpes=3", "no key stpes"),
        ("steps=0", "above 0"),
        ('steps="many"', "steps must be like"),
        ("task=brain", "needs quotes"),
        ("patch=50", "multiple of 16"),
        ("network.depth=3", "cannot be built"),
    ],
)
def test_a_bad_recipe_is_refused_by_name(change, cause, cases, tmp_path, capsys):
    assert main(["train", str(cases), "-o", str(tmp_path / "model"), "--set", change]) == 2
    assert cause in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


def test_a_case_without_labels_is_named(cases, tmp_path):
    shutil.copytree(cases, tmp_path / "cases")
    (tmp_path / "cases" / "case1" / "seg.nii").unlink()
    with pytest.raises(InputError, match="case1: it needs exactly one segmentation"):
        train(Sources(tmp_path / "cases"), load_recipe("builtin-nnunet"), tmp_path / "model")


def test_a_case_that_cannot_be_read_again_costs_no_checkpoint(cases, tmp_path, monkeypatch):
    monkeypatch.setattr("tumorseg.training.loop.SAVE_EVERY_S", 0)
    sources = Sources(shutil.copytree(cases, tmp_path / "cases"))
    recipe = load_recipe("builtin-nnunet", [*TINY_UNET, *SHORT, "steps=20"])
    with pytest.raises(KilledError):
        train(sources, recipe, tmp_path / "model", "cpu", dying_at(0.4))
    shutil.rmtree(tmp_path / "model.training" / "cases")
    (tmp_path / "cases" / "case1" / "seg.nii").unlink()
    with pytest.raises(InputError, match="case1"):
        train(sources, recipe, tmp_path / "model", "cpu")
    assert (tmp_path / "model.training" / "fold_0.pt").exists()


def test_an_existing_folder_is_left_alone(cases):
    with pytest.raises(InputError, match="not empty"):
        train(Sources(cases), load_recipe("builtin-nnunet"), cases)
