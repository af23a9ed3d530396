"""Our `.seg.nrrd` through Slicer's own reader and writer."""

import pickle
import subprocess
import sys
from pathlib import Path

import pytest
import SimpleITK as sitk

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "Engine"))
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "Scenarios"))

import scenario

# isort: split
import slicer
from findings import EDITED, made_up, same_regions

from tumorseg.export.segments import segments_image
from tumorseg.measure.terminology import slicer_terminology
from tumorseg.regions import Region

READER = """
import pathlib, pickle, sys
from tumorseg.evaluation import read_regions
pickle.dump(read_regions(pathlib.Path(sys.argv[1])), sys.stdout.buffer)
"""


def read_by_the_engine(path):
    return pickle.loads(subprocess.check_output([scenario.PYTHON, "-c", READER, path]))


@pytest.mark.parametrize("drawn", [EDITED, made_up([Region.WT])[1].segmentation])
def test_slicer_reads_our_segments_and_we_read_what_it_saves(tmp_path, drawn):
    sitk.WriteImage(segments_image(drawn), tmp_path / "ours.seg.nrrd", useCompression=True)
    scene = slicer.vtkMRMLScene()
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    storage = scene.AddNewNodeByClass("vtkMRMLSegmentationStorageNode")
    storage.SetFileName(str(tmp_path / "ours.seg.nrrd"))
    assert storage.ReadData(node)
    segment = node.GetSegmentation().GetSegment("WT")
    assert segment.GetTerminology() == slicer_terminology("WT")
    segment.SetName("Renamed by the user")
    for crop in (False, True):
        storage.SetCropToMinimumExtent(crop)
        storage.SetFileName(str(tmp_path / "saved.seg.nrrd"))
        assert storage.WriteData(node)
        assert same_regions(read_by_the_engine(tmp_path / "saved.seg.nrrd"), drawn)
