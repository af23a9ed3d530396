"""Fixtures for all tests: the shared research data, and a synthetic study that needs none."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

REPOSITORY = Path(__file__).resolve().parents[2]

# Tests neither see nor change the user's models, yet compile the built-in networks only once.
os.environ["TUMORSEG_HOME"] = str(REPOSITORY / ".pytest_cache" / "tumorseg-home")

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The folder that holds `data/` and `reference/`."""
    folder = Path(os.environ.get("TUMORSEG_SHARED", REPOSITORY.parent / "shared"))
    if not (folder / "data").is_dir():
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"the shared data is not at {folder}; set TUMORSEG_SHARED")
    return folder


@pytest.fixture(scope="session")
def unpack(shared, tmp_path_factory):
    """Takes a case's name, or "val", and gives the folder of BraTS folders. Do not write there."""

    @cache
    def unpacked(which):
        folder = tmp_path_factory.mktemp("cases")
        script = next((shared / "data").rglob("unpack.py"))
        subprocess.run([sys.executable, script, folder, which], check=True, capture_output=True)
        return folder

    return unpacked


@pytest.fixture(scope="session")
def val_case(unpack):
    """The BraTS folder of one labelled case: `*-t1n`, `-t1c`, `-t2w`, `-t2f` and `-seg`."""
    return next(unpack("UPENN-GBM-00006_11").rglob("*-seg.nii.gz")).parent


@pytest.fixture(scope="session")
def phantom_study(tmp_path_factory):
    """The demo head: `t1`, `t1c`, `t2`, `flair` and `seg` (on the T1c), each `.nii.gz`."""
    from tumorseg.demo.head import write_study

    folder = tmp_path_factory.mktemp("phantom")
    write_study(folder)
    return folder
