"""Read segmentations of any format, and score them."""

from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import SimpleITK as sitk

from tumorseg.errors import InputError
from tumorseg.export.contents import FORMATS
from tumorseg.export.files import ATLAS_FILE, LABELS_FILE, SEGMENTS_FILE, file_names
from tumorseg.export.folder import edited_files
from tumorseg.export.nifti import Volumes, from_label_image
from tumorseg.export.segments import read_segments
from tumorseg.measure.metrics import Scores, score_regions
from tumorseg.measure.named_segments import from_segments
from tumorseg.measure.placement import Placement
from tumorseg.measure.reference import place_reference, place_segmentation, require_overlap
from tumorseg.measure.segmentation import Segmentation
from tumorseg.options import ATLAS_SPACE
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
    prediction, reference = segmentation_file(prediction), segmentation_file(reference)
    origin = _result_of(prediction)
    predicted = read_regions(prediction, prediction_labels, "prediction", origin)
    drawn = read_regions(reference, labels)
    notes = [f"Prediction: {predicted.reading}", f"Reference: {drawn.reading}"]
    if (reference_space or not predicted.grid.same_voxels(drawn.grid)) and origin:
        predicted, placement = _at_home(predicted, prediction)
        if not reference_space and _result_of(reference):
            drawn, theirs = _at_home(drawn, reference)
            reference_space = theirs.home
            if theirs.home not in placement.grids:  # only the reference's result knows both spaces
                predicted, placement = place_segmentation(predicted, theirs, placement.home), theirs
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


def read_regions(
    path: Path, labels: str | None = None, role: str = "reference", origin: Result | None = None
) -> Segmentation:
    """The regions in a label map, a `.seg.nrrd`, a DICOM SEG or a result's folder.

    `origin` is the result that it is a copy of, edited or not.
    """
    volumes_ml = origin.volumes_ml if origin else None
    path = segmentation_file(path)
    is_seg = path.is_file() and not formats.is_image_file(path) and _is_dicom_seg(path)
    is_nrrd = path.is_file() and path.suffix.lower() in (".nrrd", ".nhdr")
    image = None if is_seg or is_nrrd else read_image(path, role)
    try:
        if image is not None:
            return from_label_image(image, labels, volumes_ml)
        with formats.explained():
            return _read_dicom_seg(path) if is_seg else _read_nrrd(path, labels, volumes_ml)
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
    ours = file_names(FORMATS)
    copies = sorted(file.name for file in path.glob("[Ss]egmentation*") if file.name not in ours)
    if not edited and (copies := [name for name in copies if formats.is_image_file(path / name)]):
        raise InputError(f"{path} holds {copies[0]} beside its own segmentation; name a file")
    return path / (edited or present)[0]


def stated_space(path: Path) -> str | None:
    """A study may share the atlas's grid without lying in its space, so the name has to tell."""
    return ATLAS_SPACE if path.name == ATLAS_FILE else None


def _at_home(segmentation: Segmentation, output: Path) -> tuple[Segmentation, Placement]:
    """A file of a result's folder, laid over that result's home sequence."""
    placement = read_placement(output.parent)
    space = stated_space(output) or placement.home
    return place_segmentation(segmentation, placement, space), placement


def _result_of(path: Path) -> Result | None:
    """The result that wrote this file. Other tools leave a `result.json` too."""
    with suppress(InputError):
        if path.name in (result := read_result(path.parent)).outputs:
            return result
    return None


def _is_dicom_seg(path: Path) -> bool:
    import pydicom

    try:
        return pydicom.dcmread(path, specific_tags=["Modality"]).get("Modality") == "SEG"
    except (pydicom.errors.InvalidDicomError, OSError, EOFError):
        return False  # `read_image` names what is wrong with it


def _read_dicom_seg(path: Path) -> Segmentation:
    from tumorseg.export.dicom import read_seg

    return from_segments(*read_seg(path))


def _read_nrrd(path: Path, labels: str | None, origin: Volumes | None) -> Segmentation:
    formats.read_header(path)  # refuses a file that is too large, or has no orientation
    image = sitk.ReadImage(path, imageIO="NrrdImageIO")
    is_flat = image.GetNumberOfComponentsPerPixel() == 1 and image.GetDimension() == 3
    has_segments = image.HasMetaDataKey("Segment0_ID")
    if has_segments and not (labels and is_flat):
        return from_segments(*read_segments(image))
    if not is_flat:
        raise InputError("it holds several volumes, and no segments")
    return replace(from_label_image(image, labels, origin), cropped=has_segments)
