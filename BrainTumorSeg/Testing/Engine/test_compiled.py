"""The OpenVINO back end: equal to torch, cached, silent, and never required."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from model_samples import SMALL_MEDNEXT, SMALL_UNET, head, one_thread, own_model  # noqa: F401

from tumorseg.inference.compiled import Compiled
from tumorseg.inference.framing import Scan
from tumorseg.inference.predictor import predict
from tumorseg.models.home import BUILTIN
from tumorseg.models.model import Model
from tumorseg.models.spec import read_spec

NETWORKS = {
    "unet": SMALL_UNET,
    "mednext": SMALL_MEDNEXT,
    "mednext, kernel 5": SMALL_MEDNEXT | {"kernel": 5},
    "mednext, batch norm": SMALL_MEDNEXT | {"norm": "batch", "stride": 2},
}
PROGRAM = """
import sys
sys.addaudithook(lambda event, _: event.startswith("socket.") and print(event))
import numpy
from tumorseg.inference.framing import Scan
from tumorseg.inference.predictor import predict
from tumorseg.models.loading import load_model
predict(load_model(sys.argv[1]), Scan(numpy.ones((4, 20, 20, 20), "f4")))
heavy = ("torch", "openvino_telemetry", "nnunetv2", "monai", "SimpleITK")
print(*(name for name in heavy if sys.modules.get(name)))
"""


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("TUMORSEG_HOME", str(tmp_path / "hôme"))
    return tmp_path / "hôme"


@pytest.mark.parametrize("name", NETWORKS)
def test_a_rewritten_graph_gives_torch_s_logits_for_any_window(name, tmp_path):
    model = own_model(tmp_path / "model", NETWORKS[name])
    for shape in ((1, 4, 16, 24, 32), (2, 4, 24, 16, 16)):
        batch = np.random.default_rng(0).standard_normal(shape, np.float32)
        expected = model.network()(torch.from_numpy(batch)).numpy()
        exact, quick = (Compiled(model, exact).run(0, batch) for exact in (True, False))
        assert np.abs(exact - expected).max() < 1e-3 * expected.std()
        assert np.abs(quick - expected).mean() < 0.03 * expected.std()


def test_a_second_process_imports_no_torch_and_neither_opens_a_socket(tmp_path):
    command = [sys.executable, "-c", PROGRAM, own_model(tmp_path / "model").folder]
    runs = [subprocess.run(command, check=True, capture_output=True, text=True) for _ in range(2)]
    assert [(run.stdout.split(), run.stderr) for run in runs] == [(["torch"], ""), ([], "")]


@pytest.mark.parametrize("folder", sorted(BUILTIN.iterdir()), ids=lambda folder: folder.name)
def test_a_built_in_skeleton_gives_the_logits_of_its_torch_network(folder):
    """After a change to a built-in network, run `python -m tumorseg.inference.skeletons`."""
    model = Model(read_spec(folder), folder)
    batch = np.random.default_rng(0).standard_normal(
        (2, len(model.spec.sequences), 32, 48, 32), "f4"
    )
    expected = model.network()(torch.from_numpy(batch)).numpy()
    assert np.abs(Compiled(model, True).run(0, batch) - expected).max() < 1e-3 * expected.std()


def test_a_built_in_model_needs_no_torch_even_the_first_time(home):
    command = [sys.executable, "-c", PROGRAM, "builtin-mednext"]
    run = subprocess.run(command, check=True, capture_output=True, text=True)
    assert (run.stdout.split(), run.stderr) == ([], "")
    assert any(home.rglob("*.bin"))


def test_a_damaged_or_unwritable_cache_costs_only_time(tmp_path, home, monkeypatch):
    model, scan = own_model(tmp_path / "model"), Scan(head())
    expected = predict(model, scan, "fast").probabilities
    (weights,) = home.rglob("*.bin")
    size = weights.stat().st_size
    weights.write_bytes(b"")
    again = predict(Model(model.spec, model.folder), scan, "fast")
    assert np.array_equal(again.probabilities, expected)
    assert weights.stat().st_size == size
    monkeypatch.setenv("TUMORSEG_HOME", str(weights))
    again = predict(Model(model.spec, model.folder), scan, "fast")
    assert np.array_equal(again.probabilities, expected)


def test_new_weights_in_the_same_folder_are_never_answered_from_the_cache(tmp_path):
    def silence(network, fold):
        network.decoder.seg_layers[-1].bias.fill_(-1000)

    folder, scan = tmp_path / "model", Scan(head())
    assert predict(own_model(folder), scan, "fast").probabilities.max() > 0.5
    assert predict(own_model(folder, adjust=silence), scan, "fast").probabilities.max() == 0


def test_torch_takes_over_where_openvino_cannot_be_loaded(tmp_path, monkeypatch):
    model, scan = own_model(tmp_path / "model", mirror_axes=[0]), Scan(head())
    compiled = predict(model, scan, "exhaustive")
    monkeypatch.setitem(sys.modules, "tumorseg.inference.compiled", None)
    fallen = predict(model, scan, "exhaustive")
    assert (compiled.backend, fallen.backend) == ("OpenVINO, cpu, float32", "torch, cpu, float32")
    assert np.allclose(compiled.probabilities, fallen.probabilities, atol=1e-4)
