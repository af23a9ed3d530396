"""The slices in one DICOM file, classic or enhanced, from its header."""

import math
import warnings
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pydicom

from tumorseg.study.geometry import UnreadableError, require_within_limit
from tumorseg.study.naming import number

_NAMING_TAGS = (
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


@dataclass(frozen=True, eq=False, slots=True)
class Frame:
    """One slice, kept small: a cohort has millions. One with no position says why it is no use."""

    path: Path
    index: int = 0
    series: str | None = field(default=None, repr=False)
    """None for a file that may be no image at all; "" for an image that has lost its UID."""
    instance: str = field(default="", repr=False)
    number: int = 0
    size: tuple[int, ...] = ()
    spacing_mm: tuple[float, ...] = ()
    kind: tuple[Any, ...] = ()
    """What tells echoes, and magnitude from phase, apart within a series."""
    position: tuple[float, ...] = ()
    orientation: tuple[float, ...] = ()
    rescale: tuple[float, float] = (1.0, 0.0)
    """The slope and intercept left to apply, since GDCM rescales all frames like the first."""
    problem: str = ""

    @property
    def height_mm(self) -> float:
        """The position along the slice's normal."""
        if not self.position:
            return 0.0
        return float(np.linalg.det(np.reshape(self.orientation + self.position, (3, 3))))

    def stacks_with(self, other: "Frame") -> bool:
        mine, theirs = (f.orientation + f.spacing_mm for f in (self, other))
        alike = (self.size, self.kind, len(mine)) == (other.size, other.kind, len(theirs))
        return alike and math.dist(mine, theirs) < 1e-3


def is_dicom(path: Path) -> bool:
    """PACS exports have no extensions, so the content decides."""
    try:
        with path.open("rb") as file:
            start = file.read(132)
    except OSError:
        return True  # It may be a slice, and is then better reported than missed.
    named = path.suffix.lower() in (".dcm", ".ima")
    return named or start[128:] == b"DICM" or start[:4] in (b"\x08\0\x05\0", b"\x08\0\x08\0")


def read_frames(path: Path) -> list[Frame]:
    """The slices of a file; none for a DICOMDIR, a report or anything else without pixels."""
    file = Frame(path)
    try:
        header: pydicom.Dataset = pydicom.dcmread(path, defer_size=4096, force=True)
        if "PixelData" not in header:
            header = _header_alone(path)
            kind = header.get("SOPClassUID") or header.file_meta.MediaStorageSOPClassUID
            if "Image Storage" not in kind.name:
                return []
        file = Frame(
            path,
            series=str(header.get("SeriesInstanceUID", "")),
            instance=str(header.get("SOPInstanceUID", "")),
            number=int(header.get("InstanceNumber") or 0),
        )
        if header.get("Modality") == "SEG":
            return [replace(file, kind=(file.instance,))]
        count = int(header.get("NumberOfFrames") or 1)
        require_within_limit((header.Columns, header.Rows, count))
        _require_whole(path, header)
        frames = range(count if "PerFrameFunctionalGroupsSequence" in header else 1)
        return [_located(file, header, index) for index in frames]
    except UnreadableError as error:
        return [replace(file, problem=str(error))]
    except Exception:  # A damaged header fails in pydicom with almost any type of error.
        return [replace(file, problem=_DAMAGED)]


def read_tags(frame: Frame) -> dict[str, Any]:
    """The tags that name a series and its patient, as far as a damaged header still has them."""
    tags = dict.fromkeys(_NAMING_TAGS)
    with suppress(Exception):
        header = _header_alone(frame.path)
        tags.update((keyword, _tag(header, frame.index, keyword)) for keyword in _NAMING_TAGS)
    return tags


def _header_alone(path: Path) -> pydicom.Dataset:
    """Where compressed pixels are cut short, a full read drops the tags before them too."""
    return pydicom.dcmread(path, stop_before_pixels=True, force=True)


def _require_whole(path: Path, header: pydicom.Dataset) -> None:
    """GDCM would pad the missing pixels with zeros."""
    pixels: Any = header.get_item("PixelData", keep_deferred=True)
    syntax = header.file_meta.get("TransferSyntaxUID")
    open_ended = pixels.length == 0xFFFFFFFF or syntax == pydicom.uid.DeflatedExplicitVRLittleEndian
    if not open_ended and pixels.value_tell + pixels.length > path.stat().st_size:
        raise UnreadableError(_DAMAGED)


def _located(file: Frame, header: pydicom.Dataset, index: int) -> Frame:
    tag = partial(_tag, header, index)
    position, orientation, spacing = (
        tuple(map(float, tag(keyword) or ()))
        for keyword in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")
    )
    located = (len(position), len(orientation), len(spacing)) == (3, 6, 2)
    return replace(
        file,
        index=index,
        size=(header.Columns, header.Rows),
        spacing_mm=spacing[::-1],
        kind=(
            round(number(tag("EchoTime"))),
            tag("ComplexImageComponent"),
            *(tag("ImageType") or ())[2:3],
        ),
        position=position if located else (),
        orientation=orientation if located else (),
        rescale=_rescale_after_first(header, index) if index else file.rescale,
    )


def _rescale_after_first(header: pydicom.Dataset, index: int) -> tuple[float, float]:
    first_slope, slope = (number(_tag(header, i, "RescaleSlope")) or 1 for i in (0, index))
    first_intercept, intercept = (number(_tag(header, i, "RescaleIntercept")) for i in (0, index))
    return slope / first_slope, intercept - first_intercept * slope / first_slope


def _tag(header: pydicom.Dataset, index: int, keyword: str) -> Any:
    if keyword in _FUNCTIONAL_GROUPS and "PerFrameFunctionalGroupsSequence" in header:
        group, name = _FUNCTIONAL_GROUPS[keyword]
        shared = header.get("SharedFunctionalGroupsSequence") or ()
        for groups in (header.PerFrameFunctionalGroupsSequence[index], *shared):
            if groups.get(group) and name in groups[group][0]:
                return groups[group][0][name].value
    return header.get(keyword)
