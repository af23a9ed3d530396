"""What the panel can ask for. Each takes a `Progress` and plain values, and gives plain values."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from tumorseg import pipeline, protocol
from tumorseg.errors import InputError
from tumorseg.evaluation import read_regions
from tumorseg.measure.grid import Grid
from tumorseg.options import Options
from tumorseg.preprocess.contrast import looker
from tumorseg.progress import Progress
from tumorseg.sequences import Sequence
from tumorseg.serve.export import export
from tumorseg.study.checks import checked, require_distinct
from tumorseg.study.finding import find_study
from tumorseg.study.grouping import FoundStudy, group
from tumorseg.study.loading import Study, load_study
from tumorseg.study.naming import Naming
from tumorseg.study.reading import read_image
from tumorseg.study.scanning import scan

Values = dict[str, Any]


def inspect(progress: Progress, folder: str, study: int | None = None) -> Values:
    """The study in a folder, from its headers; or `studies`, to choose one by its number."""
    progress("Looking through the folder", 0.0)
    try:
        return _described(_find(folder, study)) | {"folder": folder, "study": study}
    except InputError:
        studies = _studies(folder) if study is None and Path(folder).is_dir() else []
        if len(studies) < 2:
            raise
    return {"folder": folder, "studies": [_title(found) for found in studies]}


def _studies(folder: str) -> list[FoundStudy]:
    return group(scan(Path(folder)), Path(folder))


def _find(folder: str, study: int | None) -> FoundStudy:
    return find_study(Path(folder)) if study is None else _studies(folder)[study]


def _title(study: FoundStudy) -> str:
    named = (name.label for name in Sequence if any(s.sequence is name for s in study.series))
    return ", ".join(filter(None, (study.name, study.series[0].identity.date, *named)))


def _described(study: FoundStudy) -> Values:
    """A series that is of no use has no title."""
    usable = [not s.problem and (s.sequence or not s.naming.other) for s in study.series]
    titles = [s.title if fit else None for s, fit in zip(study.series, usable, strict=True)]
    return {"name": study.name, "series": titles, "reference": study.reference}


def load(
    progress: Progress,
    target: str,
    folder: str | None = None,
    study: int | None = None,
    series: dict[str, int] | None = None,
    files: dict[str, str] | None = None,
) -> Values:
    """Write images for the scene: a folder's best series, its numbered ones, or given files."""
    progress("Reading the images", 0.0)
    found = _find(folder, study) if folder else None
    if found and series:
        named = (replace(found.series[n], naming=Naming(Sequence(s))) for s, n in series.items())
        found = replace(found, series=tuple(named))
    given = {Sequence(name): Path(path) for name, path in (files or {}).items()}
    loaded = load_study(found, given, looker())
    images = {}
    for sequence, image in loaded.images.items():
        sitk.WriteImage(_compact(image), file := Path(target, f"{sequence}.nrrd"))
        title, dicom_files = loaded.titles[sequence], loaded.dicom_files.get(sequence, ())
        images[sequence] = {"file": file, "title": title, "dicom_files": dicom_files}
    return {"images": images, "warnings": loaded.warnings}


def _compact(image: sitk.Image) -> sitk.Image:
    """In 16 bits if that loses nothing, which halves the scene in memory and on disk."""
    narrow = sitk.Cast(image, sitk.sitkInt16)
    voxels = sitk.GetArrayViewFromImage
    return narrow if np.array_equal(voxels(narrow), voxels(image)) else image


def reference(progress: Progress, path: str, target: str, labels: str | None) -> Values | None:
    """The regions in a file of any format."""
    progress("Reading the reference", 0.0)
    return protocol.segmentation_as_json(read_regions(Path(path), labels), Path(target))


def prepare(
    progress: Progress,
    work: str,
    options: Values,
    files: Values,
    titles: Values,
    warnings: list[str],
) -> None:
    """Register and strip, and keep the outcome in the work folder, where it outlives a kill."""
    progress("Reading the images", 0.0)
    paths = {sequence: Path(files[sequence]) for sequence in Sequence if sequence in files}
    images = {}
    for sequence, path in paths.items():
        image = read_image(path, sequence.label)
        images[sequence], found = checked(image, f"{sequence.label}: {titles[sequence]}")
        warnings = [*warnings, *found]
        if Grid.of(image) != Grid.of(sitk.ReadImage(path)):  # it was sheared, and now is not
            sitk.WriteImage(image, path)
    require_distinct(images)
    named = {sequence: titles[sequence] for sequence in paths}
    study = Study(images, paths, tuple(dict.fromkeys(warnings)), titles=named)
    pipeline.prepare(study, Options.of(**options), progress).save(Path(work))


def predict(
    progress: Progress, work: str, options: Values, output: str, brain_mask: str | None = None
) -> None:
    """Write a result's folder from the prepared study, within a corrected mask if there is one."""
    progress("Segmenting", 0.0)
    prepared = pipeline.Prepared.load(Path(work))
    if brain_mask:
        prepared = prepared.with_brain_mask(Path(brain_mask))
    pipeline.predict(prepared, Options.of(**options), Path(output), progress)


def install(progress: Progress, name: str, sources: list[str], device: str) -> str:
    """Install a model, and give the outcome of its verification."""
    from tumorseg import installation

    return str(installation.install(name, [*map(Path, sources)], device=device, progress=progress))


REQUESTS: dict[str, Callable[..., Any]] = {
    request.__name__: request
    for request in (inspect, load, reference, prepare, predict, export, install)
}
