"""What happens once Slicer has started, whether or not the panel is ever opened."""

from pathlib import Path
from typing import Any

import slicer

from BrainTumorSegLib.layouts import register_layouts
from BrainTumorSegLib.record import Record

ICON = Path(__file__).resolve().parents[1] / "Resources/Icons/BrainTumorSeg.png"


def on_startup() -> None:
    _register_sample()
    register_layouts()
    slicer.mrmlScene.AddObserver(slicer.mrmlScene.EndImportEvent, _after_import)
    _after_import()


def _register_sample() -> None:
    from SampleData import SampleDataLogic

    from tumorseg.models.catalogue import SAMPLE, SAMPLE_CASE

    SampleDataLogic.registerCustomSampleDataSource(
        category="BrainTumorSeg",
        sampleName=SAMPLE_CASE,
        thumbnailFileName=str(ICON),
        uris=[download.url for download in SAMPLE.values()],
        checksums=[download.checksum.replace("sha256", "SHA256") for download in SAMPLE.values()],
        fileNames=[f"{SAMPLE_CASE}_{part}.nii.gz" for part in SAMPLE],
        nodeNames=[f"{SAMPLE_CASE}_{part}" for part in SAMPLE],
        loadFileTypes=["VolumeFile"] * len(SAMPLE),
    )


def _after_import(*event: Any) -> None:
    """Keep a reopened result nested, even if the user goes straight to Slicer's own editor."""
    if Record.results():
        from BrainTumorSegLib.session import shared_session

        shared_session()
