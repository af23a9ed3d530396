"""The GPU against the CPU. These skip where there is none."""

import numpy as np
import pytest
import torch
from model_samples import SMALL_MEDNEXT, SMALL_UNET, head, nnunet_v2, own_model

from tumorseg.cli import main
from tumorseg.devices import choose_device
from tumorseg.inference.framing import Scan
from tumorseg.inference.predictor import predict
from tumorseg.models.loading import load_model

DEVICE = choose_device("auto")
pytestmark = pytest.mark.skipif(DEVICE.name == "cpu", reason=f"no GPU: {DEVICE.reason}")


def tame(network, fold):
    network.out_0.conv_out.weight.mul_(0.02)


MODELS = {
    "unet": lambda folder: own_model(folder, SMALL_UNET, folds=2),
    "mednext": lambda folder: own_model(folder, SMALL_MEDNEXT, adjust=tame, blend="probabilities"),
    "residual nnunet": lambda folder: load_model(nnunet_v2(folder, residual=True)),
    "2D nnunet": lambda folder: load_model(nnunet_v2(folder, patch=(24, 24), spacing=(1.2, 1.2))),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_gpu_gives_the_cpu_s_probabilities(name, tmp_path):
    model, scan = MODELS[name](tmp_path / "model"), Scan(head())
    on_gpu, on_cpu = predict(model, scan, "exhaustive", DEVICE), predict(model, scan, "exhaustive")
    assert DEVICE.name in on_gpu.backend
    assert on_cpu.probabilities.std() > 0.03
    assert np.abs(on_gpu.probabilities - on_cpu.probabilities).max() < 1e-2


@pytest.mark.skipif(DEVICE.name != "cuda", reason="only CUDA's memory can be limited")
def test_a_card_that_is_really_full_takes_each_step_and_gives_the_same_answer(tmp_path):
    model = own_model(tmp_path, patch=(48, 48, 48), mirror_axes=[])
    scan = Scan(np.random.default_rng(0).random((4, 120, 120, 120), np.float32) + 1)
    expected, said = predict(model, scan, "exhaustive"), []
    total_mb = torch.cuda.get_device_properties(0).total_memory / 2**20
    try:
        for limit_mb in (400, 300, 200, 80, 40, 1):
            torch.cuda.empty_cache()
            torch.cuda.set_per_process_memory_fraction(limit_mb / total_mb)
            answer = predict(model, scan, "exhaustive", DEVICE)
            assert np.abs(answer.probabilities - expected.probabilities).max() < 2e-2
            said += answer.warnings
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    for step in ("one window at a time", "in main memory", "on the CPU"):
        assert any(step in warning for warning in said), said


@pytest.mark.slow
def test_the_gpu_check_agrees_on_the_demo(capsys):
    assert main(["gpu"]) == 0
    assert "The GPU agrees with the CPU." in capsys.readouterr().out
