"""`tumorseg serve` as a process. The scenarios of the panel send it the rest of its requests."""

import json
import subprocess
import sys

import numpy as np
import pytest
import SimpleITK as sitk

from tumorseg import protocol
from tumorseg.progress import silent
from tumorseg.sequences import Sequence
from tumorseg.serve import requests


def test_each_request_gets_one_answer_and_an_error_ends_nothing(tmp_path):
    study = tmp_path / "étude 脳"
    study.mkdir()
    sitk.WriteImage(sitk.Image(64, 64, 64, sitk.sitkInt16), tmp_path / "flair.nii.gz")
    (tmp_path / "flair.nii.gz").rename(study / "flair.nii.gz")
    lines = [
        b"\xff not JSON\n",
        b'{"protocol": 99, "kind": "inspect"}\n',
        protocol.encode("dance"),
        protocol.encode("inspect", folder=tmp_path / "absent"),
        protocol.encode("predict", work=tmp_path, options={}, output=tmp_path / "out"),
        protocol.encode("inspect"),
        protocol.encode("inspect", folder=study),
    ]
    command = [sys.executable, "-m", "tumorseg", "serve"]
    done = subprocess.run(command, input=b"".join(lines), capture_output=True, check=True)
    replies = [protocol.decode(line) for line in done.stdout.splitlines()]
    *errors, last = [fields for kind, fields in replies if kind != "progress"]
    causes = ["not a message", "protocol 1", "'dance'", "does not exist", "no prepared", "folder"]
    for cause, error in zip(causes, errors, strict=True):
        assert cause in error["message"]
    assert (last["value"]["name"], last["value"]["series"]) == (study.name, ["flair.nii.gz"])


@pytest.mark.parametrize(("scale", "stored"), [(1, np.int16), (0.5, np.float32), (50, np.float32)])
def test_an_image_goes_to_the_scene_in_16_bits_only_if_it_loses_nothing(scale, stored, tmp_path):
    voxels = scale * np.random.default_rng(0).integers(0, 1000, (64,) * 3).astype(np.float32)
    sitk.WriteImage(sitk.GetImageFromArray(voxels), file := tmp_path / "given.nii")
    loaded = requests.load(silent, str(tmp_path), files={"flair": str(file)})
    sent = sitk.GetArrayFromImage(sitk.ReadImage(loaded["images"]["flair"]["file"]))
    assert sent.dtype == stored
    assert np.array_equal(sent, voxels)


def test_a_transform_about_any_centre_survives_a_message():
    rigid = sitk.Euler3DTransform((10, -120, 70), 0.3, -0.2, 0.5, (4, 5, -6))
    sent = json.loads(json.dumps(protocol.transforms_as_json({Sequence.T2: rigid})))
    point = (31.0, -77.0, 12.0)
    received = protocol.transforms_from_json(sent)[Sequence.T2]
    np.testing.assert_allclose(received.TransformPoint(point), rigid.TransformPoint(point))
