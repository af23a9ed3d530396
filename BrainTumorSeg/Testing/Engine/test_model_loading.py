"""What is read from other people's folders, what is refused, and that none of it runs code."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from model_samples import CLASSES, nnunet_v1, nnunet_v2, own_model, write_manifest

from tumorseg.errors import InputError
from tumorseg.models.checkpoints import read_checkpoint, read_pickle
from tumorseg.models.loading import load_model, load_models
from tumorseg.models.meanings import outputs_named
from tumorseg.models.spec import read_spec, write_spec
from tumorseg.regions import Region


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def test_a_description_survives_writing(tmp_path):
    spec = own_model(tmp_path, population='Zoë\'s "patients"').spec
    write_spec(tmp_path, spec)
    assert read_spec(tmp_path) == spec


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, '"version": 1'),
        ({"sequences": None}, "sequences must be a list"),
        ({"sequences": ["t1", "t1", "t2", "flair"]}, "repeats"),
        ({"outputs": ["WT", "TC", "cyst"]}, "not 'cyst'"),
        ({"outputs": ["WT", "TC"]}, r"has the shape \(3, 8, 1, 1, 1\), not \(2"),
        ({"outputs": ["oedema", "necrosis", "enhancing"], "activation": "softmax"}, "background"),
        ({"weights": ["../elsewhere.pt"]}, "inside the model's folder"),
        ({"weights": ["absent.pt"]}, "lacks its weights"),
        ({"patch": [16, 16, 18]}, "multiples of"),
        ({"patch": [16, 16, 16000]}, "up to 512"),
        ({"normalization": "zscore"}, "unknown key normalization"),
        ({"network": {"family": "os.system"}}, "family must be one of"),
        ({"network": {"family": "unet"}}, "lacks 'widths'"),
        ({"network": {"family": "segresnet", "blocks_down": [10**9]}}, "above 2048"),
        ({"network": {"family": "segresnet", "norm": "x"}}, "cannot build"),
        ({"needs_stripped": "no"}, "true or false"),
    ],
)
def test_a_wrong_manifest_is_refused_with_its_cause(change, cause, tmp_path):
    own_model(tmp_path)
    edit(tmp_path / "model.json", lambda content: content.update(change))
    with pytest.raises(InputError, match=cause):
        load_model(tmp_path).network()


def test_channels_and_labels_are_read_by_name(tmp_path):
    channels = ("T2-FLAIR", "t1gd", "T1n", "T2w")
    spec = load_model(nnunet_v2(tmp_path / "a", channels, CLASSES)).spec
    assert spec.sequences == ("flair", "t1c", "t1", "t2")
    assert spec.regions == {Region.WT: [1, 2, 3], Region.TC: [2, 3], Region.ET: [3]}
    assert spec.needs_stripped


@pytest.mark.parametrize(
    "names",
    [["background", "non-enhancing", "enhancing"], ["background", "whole tumor", "enhancing"]],
)
def test_labels_with_two_readings_are_not_guessed(names):
    assert outputs_named(names, regions=False) is None


def test_unknown_channels_or_labels_are_refused_until_a_manifest_names_them(tmp_path):
    labels = {"background": 0, "a": [1, 2], "b": [2]}
    folder = nnunet_v2(tmp_path / "a", ("MRI", "MRI"), labels)
    with pytest.raises(InputError, match="order of the channels"):
        load_model(folder)
    write_manifest(folder, sequences=["flair", "t1c"])
    with pytest.raises(InputError, match="meaning of the labels"):
        load_model(folder)
    write_manifest(folder, sequences=["flair", "t1c"], outputs=["WT", "ET"])
    assert list(load_model(folder).spec.regions) == [Region.WT, Region.ET]


def test_every_fold_runs_unless_one_is_named_and_an_unfinished_one_is_refused(tmp_path):
    folder = nnunet_v2(tmp_path / "Dataset1" / "trainer", folds=(0, 2, "all"))
    assert load_model(folder.parent).folds == ["fold_0", "fold_2", "fold_all"]
    assert load_model(folder / "fold_2").folds == ["fold_2"]
    (folder / "fold_3").mkdir()
    with pytest.raises(InputError, match="fold_3 holds no finished checkpoint"):
        load_model(folder)


def test_of_several_models_in_a_folder_none_is_picked(tmp_path):
    own_model(tmp_path / "a")
    own_model(tmp_path / "b")
    with pytest.raises(InputError, match=r"several models.*a, b"):
        load_model(tmp_path)
    assert len(load_models([tmp_path / "a", tmp_path / "b", tmp_path / "a"])) == 2


def test_batch_normalisation_is_seen_in_the_weights_of_an_unknown_trainer(tmp_path):
    folder = nnunet_v2(tmp_path / "a", batch_norm=True)
    saved = read_checkpoint(folder / "fold_0" / "checkpoint_final.pth")["network_weights"]
    norm = load_model(folder).network().encoder.stages[0][0].convs[0].norm
    assert isinstance(norm, torch.nn.BatchNorm3d)
    assert torch.equal(norm.running_var, saved["encoder.stages.0.0.convs.0.norm.running_var"])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda p: p["architecture"].update(network_class_name="this.s"), "architecture s"),
        (lambda p: p["architecture"]["arch_kwargs"].update(norm_op="this.s"), "layer s"),
        (lambda p: p["architecture"]["arch_kwargs"].update(nonlin="this.s"), "cannot build"),
        (lambda p: p.update(previous_stage="3d_lowres"), "cascade"),
        (lambda p: p.update(normalization_schemes=["CTNormalization"] * 4), "CTNormalization"),
        (lambda p: p.update(inherits_from="3d_fullres"), "Circular"),
        (lambda p: p.pop("patch_size"), "patch_size"),
    ],
)
def test_plans_are_data_and_import_nothing(change, cause, tmp_path):
    folder = nnunet_v2(tmp_path / "a")
    edit(folder / "plans.json", lambda plans: change(plans["configurations"]["parent"]))
    with pytest.raises(InputError, match=cause):
        load_model(folder).network()
    assert "this" not in sys.modules


class Call:
    """Unpickling it calls a function."""

    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


@pytest.mark.parametrize("zipped", [True, False])
def test_no_checkpoint_or_pickle_runs_what_it_names(zipped, tmp_path):
    path, witness = tmp_path / "model.pt", str(tmp_path / "witness")
    write = f"open({witness!r}, 'w')"
    for call in (Call(os.mkdir, witness), Call(exec, write), Call(shutil.copy, path, witness)):
        torch.save({"w": torch.ones(1), "x": call}, path, _use_new_zipfile_serialization=zipped)
        try:
            assert read_checkpoint(path)["w"] == 1
        except InputError as error:
            assert "run code" in str(error)
        path.write_bytes(pickle.dumps({"a": 1, "x": call}))
        assert read_pickle(path)["a"] == 1
    assert not Path(witness).exists()


def test_damaged_files_are_named(tmp_path):
    folder = nnunet_v1(tmp_path / "a")
    with pytest.raises(InputError, match="meaning of the labels"):
        load_model(folder)
    for name in ("plans.pkl", "fold_0/model_final_checkpoint.model"):
        (folder / name).write_bytes((folder / name).read_bytes()[:200])
        with pytest.raises(InputError, match=f"{Path(name).name}.*damaged"):
            load_model(folder)


def test_the_panel_lists_models_with_the_standard_library_alone():
    program = (
        "import sys; from tumorseg.models.listing import choices;"
        "assert 'gliomoda' in [choice.name for choice in choices()];"
        "assert not {'numpy', 'torch', 'requests'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
