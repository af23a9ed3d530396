"""An edited segmentation in the other formats, with its own measurements and report."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from tumorseg.devices import choose_device
from tumorseg.errors import InputError
from tumorseg.evaluation import read_regions, scored, segmentation_file, stated_space
from tumorseg.export.contents import Contents, mean_intensity
from tumorseg.export.files import LABELS_FILE, SEGMENTS_FILE
from tumorseg.export.folder import check_writable, edited_files, write_result
from tumorseg.measure.grid import Grid
from tumorseg.measure.lesions import Candidate
from tumorseg.measure.placement import Placement
from tumorseg.measure.reference import place_reference, place_segmentation
from tumorseg.measure.segmentation import Segmentation
from tumorseg.options import Options
from tumorseg.preprocess.contrast import looker
from tumorseg.progress import Progress, portion, silent
from tumorseg.regions import Region
from tumorseg.result import RECORD, Correction, Result, read_placement, read_result
from tumorseg.sequences import Sequence
from tumorseg.study.loading import Study, load_study

USUAL_FORMATS = ("nifti", "nrrd", "dicom", "csv", "report")


def export(
    segmentation: Path,
    output: Path,
    study: Path | None,
    given: Mapping[Sequence, Path],
    options: Options,
    *,
    result_folder: Path | None = None,
    space: str | None = None,
    labels: str | None = None,
    formats: Collection[str] | None = None,
    progress: Progress = silent,
) -> Result:
    """`tumorseg export`. With no result to take transforms from, the study is registered."""
    check_writable(output, options.overwrite, formats or USUAL_FORMATS, automatic=False)
    progress("Reading", 0.0)
    path = segmentation_file(segmentation)
    folder = result_folder or (path.parent if (path.parent / RECORD).exists() else None)
    origin = read_result(folder) if folder else None
    edited = read_regions(path, labels, "segmentation", origin)
    if folder and origin:
        result, placement = origin, read_placement(folder)
        loaded = _study_of(result, study, given)
    else:
        result, placement, loaded = _registered(study, given, options, portion(progress, 0.1, 0.7))
    contents = Contents(
        place_segmentation(edited, placement, space or stated_space(path)),
        placement,
        loaded.images,
        dicom_files=loaded.dicom_files,
    )
    progress("Measuring", 0.7)
    # A file that was found in a folder may be named for the patient.
    source = path if path.name in (LABELS_FILE, SEGMENTS_FILE) else segmentation
    result = replace(result, steps=result.steps | {"segmentation": f"{source}; {edited.reading}"})
    result, contents = revised(result, contents, _automatic(folder, result) if folder else None)
    if options.reference:
        drawn = read_regions(options.reference, options.labels)
        reference, space = place_reference(drawn, placement, options.reference_space)
        result = scored(result, contents.segmentation, reference, options.reference, space)
        contents = replace(contents, reference=reference)
    progress("Writing", 0.8)
    return write_result(
        output, result, contents, options.overwrite, formats or usual_formats(contents)
    )


def usual_formats(contents: Contents) -> tuple[str, ...]:
    """DICOM SEG is among them where there is a series to tie it to."""
    has_series = contents.placement.home in contents.dicom_files
    return tuple(name for name in USUAL_FORMATS if name != "dicom" or has_series)


def revised(
    result: Result, contents: Contents, automatic: Segmentation | None
) -> tuple[Result, Contents]:
    """A run's result brought up to date with the edited segmentation in `contents`.

    Scores are dropped, since they were those of the old one. The two go on to `write_result`.
    """
    placement = contents.placement
    home = placement.grids[placement.home]
    edited = contents.segmentation.on(home)
    drawn_on = contents.segmentation.grid
    same_voxels = home.shares_voxels(drawn_on) or drawn_on.shares_voxels(home)
    resampled = f"The segmentation was resampled onto the {placement.home.label}'s grid"
    result = replace(
        result,
        warnings=result.warnings if same_voxels else (*result.warnings, resampled),
        candidates=tuple(one for one in result.candidates if not _is_restored(one, edited)),
        corrections=_corrections(automatic.on(home), edited) if automatic else None,
        metrics=None,
        reference=None,
        timings_s={},
    )
    if result.automatic:  # a batch would take it for its own, which has other files and scores
        result = replace(result, inputs_digest="")
    return result.measuring(edited, placement), replace(contents, segmentation=edited)


def _corrections(automatic: Segmentation, edited: Segmentation) -> dict[Region, Correction]:
    corrections = {}
    for region, after in edited.masks.items():
        before = automatic.masks.get(region, np.zeros_like(after))
        was, now, kept = map(edited.grid.volume_ml, (before, after, before & after))
        dice = 2 * kept / (was + now) if was + now else 1.0
        corrections[region] = Correction(round(now - kept, 6), round(was - kept, 6), dice)
    return corrections


def _is_restored(candidate: Candidate, edited: Segmentation) -> bool:
    index = tuple(edited.grid.indices(np.array(candidate.centre_mm)).round().astype(int))
    return candidate.region in edited.masks and bool(edited.masks[candidate.region][index])


def _automatic(folder: Path, result: Result) -> Segmentation | None:
    """A result has two copies of its segmentation, and editing usually changes one."""
    changed = edited_files(folder)
    for name in (LABELS_FILE, SEGMENTS_FILE):
        if result.automatic and name not in changed and (folder / name).exists():
            return read_regions(folder / name, role="automatic result")
    return None


def _study_of(result: Result, study: Path | None, given: Mapping[Sequence, Path]) -> Study:
    """The sequences that the result was made from. Its transforms hold for no others."""
    loaded = _load(study, given)
    for sequence in result.sequences:
        image = loaded.images.get(sequence)
        if image is None:
            raise InputError(f"the result was made with a {sequence.label}, which the study lacks")
        # Preprocessed studies all have one grid, so the voxels must tell them apart.
        mean = mean_intensity(image)
        same_voxels = math.isclose(mean, result.mean_intensities.get(sequence, mean), rel_tol=1e-4)
        if not (same_voxels and Grid.of(image).shares_voxels(result.grids[sequence])):
            raise InputError(f"the study's {sequence.label} is not the one that the result is of")
    return replace(loaded, images={name: loaded.images[name] for name in result.sequences})


def _registered(
    study: Path | None, given: Mapping[Sequence, Path], options: Options, progress: Progress
) -> tuple[Result, Placement, Study]:
    from tumorseg.pipeline import prepare

    loaded = _load(study, given)
    prepared = prepare(loaded, options, progress)
    result = Result(
        sequences=loaded.titles,
        steps={"registration": prepared.registration},
        warnings=prepared.warnings,
    )
    return result, prepared.placement, loaded


def _load(study: Path | None, given: Mapping[Sequence, Path]) -> Study:
    return load_study(study, given, looker(choose_device("cpu")))
