"""DICOM SEG, through highdicom."""

import struct
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import highdicom as hd
import numpy as np
import pydicom
from pydicom.sr.codedict import codes

from tumorseg.boxes import bounding_box
from tumorseg.errors import InputError
from tumorseg.measure.grid import Grid
from tumorseg.measure.named_segments import Segment
from tumorseg.measure.segmentation import Segmentation
from tumorseg.measure.terminology import BRAIN, CATEGORY, CAVITY, COLOURS, TYPES, Code
from tumorseg.regions import Region
from tumorseg.result import Result
from tumorseg.study.geometry import UnreadableError, require_within_limit

PRODUCT = "BrainTumorSeg"
UNEVENNESS = 0.1
"""Of a step. Positions are decimal text, rounded by the scanner and again by the SEG's writer."""
OFTEN_REMOVED = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime"),
)
"""DICOM lets these be empty, but anonymisers remove them, and highdicom needs them."""


def write_seg(
    segmentation: Segmentation, source_files: Sequence[Path], result: Result, path: Path
) -> None:
    """Write overlapping binary segments, tied to the series whose grid they lie on."""
    with _taking_values_as_they_are():
        try:
            seg = _seg(segmentation, _sources(source_files, segmentation.grid), result)
        except (AttributeError, ValueError) as error:
            raise InputError(f"no DICOM SEG can be tied to this series: {error}") from error
        seg.save_as(path)


def read_seg(path: Path) -> tuple[list[Segment], Grid]:
    """The segments of a DICOM SEG, on the slices that it holds."""
    with _taking_values_as_they_are():
        try:
            seg = hd.seg.segread(path)
            volume = _volume(seg)
        except (AttributeError, LookupError, TypeError, struct.error) as error:
            raise UnreadableError("is a damaged or incomplete DICOM SEG") from error
    segments = []
    for layer, number in enumerate(seg.segment_numbers):
        described = seg.get_segment_description(number)
        names = described.segment_label, described.segmented_property_type.meaning
        segments.append(Segment(names, volume.array[..., layer] >= 0.5))
    return segments, _grid(volume.spatial_shape[::-1], volume.affine[:3, [2, 1, 0, 3]])


@contextmanager
def _taking_values_as_they_are() -> Iterator[None]:
    """Real files bend the rules, and the libraries' complaints would print the patient's name."""
    with warnings.catch_warnings(action="ignore"), pydicom.config.disable_value_validation():
        yield


def _seg(
    segmentation: Segmentation, sources: list[pydicom.Dataset], result: Result
) -> hd.seg.Segmentation:
    missing = [region for region in Region if region not in segmentation.masks]
    return hd.seg.Segmentation(
        source_images=sources,
        pixel_array=_pixels(segmentation, sources),
        segmentation_type=hd.seg.SegmentationTypeValues.BINARY,
        segment_descriptions=[
            _description(number, name, result)
            for number, name in enumerate(segmentation.segments, 1)
        ],
        series_instance_uid=hd.UID(),
        series_number=1000 + int(sources[0].get("SeriesNumber") or 0) % 1000,
        sop_instance_uid=hd.UID(),
        instance_number=1,
        manufacturer=PRODUCT,
        manufacturer_model_name="tumorseg",
        software_versions=result.engine_version,
        device_serial_number="none",
        content_label="TUMOUR",
        content_description=f"Not assessed: {', '.join(missing)}" if missing else None,
        series_description="Brain tumour segmentation (research use only)",
        specific_character_set="ISO_IR 192",
    )


def _volume(seg: hd.seg.Segmentation) -> hd.Volume:
    geometry = seg.get_volume_geometry(rtol=UNEVENNESS)
    if geometry is None:
        raise UnreadableError("is a DICOM SEG whose slices are not evenly spaced and parallel")
    require_within_limit((*geometry.spatial_shape, seg.number_of_segments))
    is_fractional = seg.segmentation_type == hd.seg.SegmentationTypeValues.FRACTIONAL
    return seg.get_volume(rtol=UNEVENNESS, dtype=np.float32 if is_fractional else np.uint8)


def _sources(files: Sequence[Path], grid: Grid) -> list[pydicom.Dataset]:
    """The headers, with their geometry stated once for all frames, as highdicom needs it."""
    sources: list[pydicom.Dataset]
    sources = [pydicom.dcmread(file, stop_before_pixels=True, force=True) for file in files]
    frame_of_reference = sources[0].get("FrameOfReferenceUID") or hd.UID()
    for source in sources:
        source.FrameOfReferenceUID = frame_of_reference
        for keyword in OFTEN_REMOVED:
            source.setdefault(keyword, "")
    plane = _frames(sources[0])[0]
    # The step that the positions show: a scanner's own tag may be missing, negative or wrong.
    step_mm = abs(grid.steps_mm @ plane.steps_mm[0]).max()
    measures = hd.PixelMeasuresSequence(plane.spacing_kji[1:], step_mm, step_mm)
    cosines = np.reshape(plane.direction, (3, 3)).T[:2].ravel().tolist()
    orientation = hd.PlaneOrientationSequence("PATIENT", cosines)
    for source in sources:
        if _is_enhanced(source):
            shared = source.SharedFunctionalGroupsSequence[0]
            shared.PixelMeasuresSequence, shared.PlaneOrientationSequence = measures, orientation
        else:
            source.update(measures[0])
            source.update(orientation[0])
    return sources


def _is_enhanced(source: pydicom.Dataset) -> bool:
    return "PerFrameFunctionalGroupsSequence" in source


def _pixels(segmentation: Segmentation, sources: list[pydicom.Dataset]) -> np.ndarray | hd.Volume:
    """Frame for frame as the source has them, unless its slices were resampled on reading."""
    grid, masks = segmentation.grid, list(segmentation.segments.values())
    frames = [frame for source in sources for frame in _frames(source)]
    same_count = len(frames) * np.prod(frames[0].size) == np.prod(grid.size)
    if same_count and all(map(grid.shares_voxels, frames)):
        pixels = np.zeros((len(frames), *frames[0].shape[1:], len(masks)), np.uint8)
        for layer, mask in enumerate(masks):
            if mask[box := bounding_box(mask)].size:
                image = grid.cropped(box).image(mask[box])
                pixels[..., layer] = np.concatenate([frame.sample(image) for frame in frames])
        return pixels
    return hd.Volume(
        np.stack(masks, axis=-1).view(np.uint8),
        np.vstack([np.column_stack([*grid.steps_mm, grid.origin_mm]), [0, 0, 0, 1]]),
        "PATIENT",
        frame_of_reference_uid=sources[0].FrameOfReferenceUID,
        channels={"SegmentNumber": list(range(1, len(masks) + 1))},
    )


def _frames(source: pydicom.Dataset) -> list[Grid]:
    numbers = range(1, source.NumberOfFrames + 1) if _is_enhanced(source) else [None]
    return [
        _grid(
            (source.Columns, source.Rows, 1),
            hd.spatial.PixelToReferenceTransformer.for_image(source, number).affine[:3],
        )
        for number in numbers
    ]


def _grid(size: Sequence[int], matrix: np.ndarray) -> Grid:
    """From the 3 x 4 matrix that takes i, j, k, 1 to LPS."""
    spacing = np.linalg.norm(matrix[:, :3], axis=0)
    parts = spacing, matrix[:, 3], (matrix[:, :3] / spacing).ravel()
    return Grid(tuple(size), *(tuple(part.tolist()) for part in parts))


def _description(number: int, name: str, result: Result) -> hd.seg.SegmentDescription:
    kind = "MANUAL" if name == CAVITY else "AUTOMATIC" if result.automatic else "SEMIAUTOMATIC"
    algorithm = hd.AlgorithmIdentificationSequence(
        name=PRODUCT, family=codes.cid7162.ArtificialIntelligence, version=result.engine_version
    )
    return hd.seg.SegmentDescription(
        segment_number=number,
        segment_label=str(name),
        segmented_property_category=_concept(CATEGORY),
        segmented_property_type=_concept(TYPES[name]),
        algorithm_type=kind,
        algorithm_identification=None if kind == "MANUAL" else algorithm,
        anatomic_regions=[_concept(BRAIN)],
        display_color=hd.color.CIELabColor.from_rgb(*COLOURS[name]),
    )


def _concept(code: Code) -> hd.sr.CodedConcept:
    return hd.sr.CodedConcept(code.value, code.scheme, code.meaning)
