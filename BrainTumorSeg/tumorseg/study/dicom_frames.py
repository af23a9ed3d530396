"""The slices in one DICOM file, classic or enhanced, from its header."""

import math
import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pydicom

from tumorseg.study.geometry import UnreadableError, require_within_limit

NAMING_TAGS = (
    *("Modality", "ImageType", "SeriesDescription", "ProtocolName", "ContrastBolusAgent"),
    *("ScanningSequence", "RepetitionTime", "EchoTime", "InversionTime"),
    *("PatientID", "PatientName", "StudyDate", "StudyInstanceUID", "SeriesNumber"),
)
_FUNCTIONAL_GROUPS = {
    "ImagePositionPatient": ("PlanePositionSequence", "ImagePositionPatient"),
    "ImageOrientationPatient": ("PlaneOrientationSequence", "ImageOrientationPatient"),
    "PixelSpacing": ("PixelMeasuresSequence", "PixelSpacing"),
    "RescaleSlope": ("PixelValueTransformationSequence", "RescaleSlope"),
    "RescaleIntercept": ("PixelValueTransformationSequence", "RescaleIntercept"),
    "ImageType": ("MRImageFrameTypeSequence", "FrameType"),
    "ComplexImageComponent": ("MRImageFrameTypeSequence", "ComplexImageComponent"),
    "EchoTime": ("MREchoSequence", "EffectiveEchoTime"),
    "RepetitionTime": ("MRTimingAndRelatedParametersSequence", "RepetitionTime"),
    "InversionTime": ("MRModifierSequence", "InversionTimes"),
}
_DAMAGED = "has a damaged or truncated file; copy or export it again"

# pydicom quotes the values that it dislikes, names and IDs among them.
warnings.filterwarnings("ignore", module="pydicom")


@dataclass(frozen=True, eq=False)
class Frame:
    """One slice. One without a position is kept, to say why its series cannot be used."""

    path: Path
    header: pydicom.Dataset = field(repr=False)
    index: int = 0
    series: str = field(default="", repr=False)
    instance: str = field(default="", repr=False)
    number: int = 0
    stack: tuple[Any, ...] = ()
    """Equal for the slices that may form one volume, if they are also parallel."""
    position: tuple[float, ...] = ()
    orientation: tuple[float, ...] = ()
    problem: str = ""

    def tag(self, keyword: str) -> Any:
        return _tag(self.header, self.index, keyword)

    @cached_property
    def height_mm(self) -> float:
        """The position along the slice's normal."""
        if not self.position:
            return 0.0
        return float(np.linalg.det(np.reshape(self.orientation + self.position, (3, 3))))

    def is_parallel_to(self, other: "Frame") -> bool:
        alike = (self.stack, len(self.orientation)) == (other.stack, len(other.orientation))
        return alike and math.dist(self.orientation, other.orientation) < 1e-3

    def gain(self) -> tuple[float, float]:
        """The slope and intercept left to apply, since GDCM rescales all frames as the first."""
        if not self.index:
            return 1.0, 0.0
        (first_slope, first_intercept), (slope, intercept) = (
            (
                float(_tag(self.header, index, "RescaleSlope") or 1),
                float(_tag(self.header, index, "RescaleIntercept") or 0),
            )
            for index in (0, self.index)
        )
        return slope / first_slope, intercept - first_intercept * slope / first_slope


def is_dicom(path: Path) -> bool:
    """PACS exports have no extensions, so the content decides."""
    try:
        with path.open("rb") as file:
            start = file.read(132)
    except OSError:
        start = b""
    named = path.suffix.lower() in (".dcm", ".ima")
    return named or start[128:] == b"DICM" or start[:4] in (b"\x08\0\x05\0", b"\x08\0\x08\0")


def read_frames(path: Path) -> list[Frame]:
    """The slices of a file; none for a DICOMDIR, a report or anything else without pixels."""
    file = Frame(path, pydicom.Dataset())
    try:
        header = pydicom.dcmread(path, defer_size=4096, force=True)
        if "PixelData" not in header:
            # Where compressed pixels are cut short, pydicom drops the tags before them too.
            header = pydicom.dcmread(path, stop_before_pixels=True, force=True)
            kind = header.get("SOPClassUID") or header.file_meta.MediaStorageSOPClassUID
            if "Image Storage" not in kind.name:
                return []
        file = Frame(
            path,
            header,
            series=str(header.get("SeriesInstanceUID", "")),
            instance=str(header.get("SOPInstanceUID", "")),
            number=int(header.get("InstanceNumber") or 0),
        )
        if header.get("Modality") == "SEG":
            return [replace(file, stack=(file.instance,))]
        count = int(header.get("NumberOfFrames") or 1)
        require_within_limit((header.Columns, header.Rows, count))
        _require_whole(path, header)
        if "PerFrameFunctionalGroupsSequence" not in header:
            return [_located(file)]
        return [_located(replace(file, index=index)) for index in range(count)]
    except UnreadableError as error:
        return [replace(file, problem=str(error))]
    except Exception:  # A damaged header fails in pydicom with almost any type of error.
        return [replace(file, problem=_DAMAGED)]


def _require_whole(path: Path, header: pydicom.Dataset) -> None:
    """GDCM would pad the missing pixels with zeros."""
    pixels: Any = header.get_item("PixelData", keep_deferred=True)
    syntax = header.file_meta.get("TransferSyntaxUID")
    open_ended = pixels.length == 0xFFFFFFFF or syntax == pydicom.uid.DeflatedExplicitVRLittleEndian
    if not open_ended and pixels.value_tell + pixels.length > path.stat().st_size:
        raise UnreadableError(_DAMAGED)


def _located(frame: Frame) -> Frame:
    position, orientation, spacing = (
        tuple(map(float, frame.tag(keyword) or ()))
        for keyword in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")
    )
    kind = ("Columns", "Rows", "EchoTime", "ComplexImageComponent")
    stack = (
        *(frame.tag(keyword) for keyword in kind),
        *(round(step, 3) for step in spacing),
        *(frame.tag("ImageType") or ())[2:3],
    )
    if (len(position), len(orientation), len(spacing)) != (3, 6, 2):
        return replace(frame, stack=stack)
    return replace(frame, stack=stack, position=position, orientation=orientation)


def _tag(header: pydicom.Dataset, index: int, keyword: str) -> Any:
    if keyword in _FUNCTIONAL_GROUPS and "PerFrameFunctionalGroupsSequence" in header:
        group, name = _FUNCTIONAL_GROUPS[keyword]
        shared = header.get("SharedFunctionalGroupsSequence") or ()
        for groups in (header.PerFrameFunctionalGroupsSequence[index], *shared):
            if groups.get(group) and name in groups[group][0]:
                return groups[group][0][name].value
    return header.get(keyword)
