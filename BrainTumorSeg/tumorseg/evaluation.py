"""Read segmentations of any format, and score them."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import SimpleITK as sitk

from tumorseg.errors import InputError
from tumorseg.export.files import LABELS_FILE, SEGMENTS_FILE
from tumorseg.export.folder import edited_files
from tumorseg.export.nifti import from_label_image
from tumorseg.export.segments import read_segments
from tumorseg.measure.metrics import Scores, score_regions
from tumorseg.measure.named_segments import from_segments
from tumorseg.measure.reference import place_reference, place_segmentation, require_overlap
from tumorseg.measure.segmentation import Segmentation
from tumorseg.result import RECORD, ReferenceUsed, Result, read_placement, read_result
from tumorseg.study import formats
from tumorseg.study.geometry import UnreadableError
from tumorseg.study.reading import read_image

AnyPath = str | Path


@dataclass(frozen=True)
class Evaluation:
    """The scores of one file against another."""

    scores: Scores
    notes: tuple[str, ...]
    """What was assumed about the two files."""

    def as_json(self) -> dict[str, dict[str, Any] | None]:
        return {str(region): asdict(s) if s else None for region, s in self.scores.items()}


def evaluate(
    prediction: AnyPath, reference: AnyPath, **options: str | None
) -> dict[str, dict[str, Any] | None]:
    """What `tumorseg evaluate --json` prints. The options are those of `score_files`."""
    return score_files(Path(prediction), Path(reference), **options).as_json()


def score_files(
    prediction: Path,
    reference: Path,
    labels: str | None = None,
    prediction_labels: str | None = None,
    reference_space: str | None = None,
) -> Evaluation:
    """Score on the reference's grid, through the transforms of any result that holds the file."""
    prediction = segmentation_file(prediction)
    predicted = read_regions(prediction, prediction_labels, "prediction")
    drawn = read_regions(reference, labels)
    notes = [f"Prediction: {predicted.reading}", f"Reference: {drawn.reading}"]
    if (reference_space or not predicted.grid.same_voxels(drawn.grid)) and _is_output(prediction):
        placement = read_placement(prediction.parent)
        predicted = place_segmentation(predicted, placement)
        drawn, space = place_reference(drawn, placement, reference_space)
        notes.append(f"The reference was taken to lie in the space of {space}")
    elif reference_space:
        raise InputError("--reference-space needs a prediction that lies in its result's folder")
    elif not (predicted.grid.shares_voxels(drawn.grid) or drawn.grid.shares_voxels(predicted.grid)):
        notes.append("The grids differ: the prediction was resampled, without registration")
        if not (predicted.cropped or drawn.cropped):
            require_overlap(predicted, drawn.grid, "the prediction", "the reference's grid")
    return Evaluation(score_regions(predicted, drawn), tuple(notes))


def scored(
    result: Result, segmentation: Segmentation, reference: Segmentation, source: AnyPath, space: str
) -> Result:
    """The result with its scores against a reference that `place_reference` has placed."""
    used = ReferenceUsed(str(source), space, reference.reading)
    return replace(result, metrics=score_regions(segmentation, reference), reference=used)


def read_regions(path: Path, labels: str | None = None, role: str = "reference") -> Segmentation:
    """The regions in a label map, a `.seg.nrrd`, a DICOM SEG or a result's folder."""
    path = segmentation_file(path)
    is_seg = path.is_file() and not formats.is_image_file(path) and _is_dicom_seg(path)
    is_nrrd = path.is_file() and path.suffix.lower() in (".nrrd", ".nhdr")
    image = None if is_seg or is_nrrd else read_image(path, role)
    try:
        if image is not None:
            return from_label_image(image, labels)
        with formats.explained():
            return _read_dicom_seg(path) if is_seg else _read_nrrd(path, labels)
    except UnreadableError as error:
        raise InputError(f"{role}: {path} {error}") from error
    except InputError as error:
        raise InputError(f"{role}: {path}: {error}") from error


def segmentation_file(path: Path) -> Path:
    """The file that a folder stands for: a result's latest segmentation, or a lone file."""
    if not path.is_dir():
        return path
    if not (path / RECORD).exists():
        files = [file for file in path.iterdir() if not file.name.startswith(".")]
        return files[0] if len(files) == 1 else path
    present = [name for name in (SEGMENTS_FILE, LABELS_FILE) if (path / name).exists()]
    edited = [name for name in edited_files(path) if name in present]
    if len(edited) > 1 or not present:
        why = "two segmentations that were both edited" if edited else "no segmentation"
        raise InputError(f"{path} holds {why}; name a file")
    return path / (edited or present)[0]


def _is_output(path: Path) -> bool:
    return (path.parent / RECORD).exists() and path.name in read_result(path.parent).outputs


def _is_dicom_seg(path: Path) -> bool:
    import pydicom

    try:
        return pydicom.dcmread(path, specific_tags=["Modality"]).get("Modality") == "SEG"
    except (pydicom.errors.InvalidDicomError, OSError, EOFError):
        return False  # `read_image` names what is wrong with it


def _read_dicom_seg(path: Path) -> Segmentation:
    from tumorseg.export.dicom import read_seg

    return from_segments(*read_seg(path))


def _read_nrrd(path: Path, labels: str | None) -> Segmentation:
    formats.read_header(path)  # refuses a file that is too large, or has no orientation
    image = sitk.ReadImage(path, imageIO="NrrdImageIO")
    is_flat = image.GetNumberOfComponentsPerPixel() == 1 and image.GetDimension() == 3
    has_segments = image.HasMetaDataKey("Segment0_ID")
    if has_segments and not (labels and is_flat):
        return from_segments(*read_segments(image))
    if not is_flat:
        raise InputError("it holds several volumes, and no segments")
    return replace(from_label_image(image, labels), cropped=has_segments)
