"""`BrainTumorSegLogic`'s blocking calls. They mirror `tumorseg.segment` and `tumorseg.evaluate`."""

from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path
from typing import Any

from BrainTumorSegLib.jobs import finish
from BrainTumorSegLib.record import Node
from BrainTumorSegLib.references import regions_of
from BrainTumorSegLib.scene_result import SceneResult
from BrainTumorSegLib.session import shared_session
from tumorseg.export.contents import FORMATS
from tumorseg.measure.metrics import score_regions
from tumorseg.measure.reference import place_reference
from tumorseg.options import Options
from tumorseg.sequences import Sequence

Source = Node | str | Path


def segment(
    study: str | Path | None = None, *, output: str | Path | None = None, **arguments: Any
) -> SceneResult:
    """From a folder, or from `t1`, `t1c`, `t2` and `flair`; the rest are `tumorseg.segment`'s.

    The result's `node` is the segmentation. `output` is a folder to export into.
    """
    session = shared_session()
    given = {name: source for name in Sequence if (source := arguments.pop(name, None))}
    reference, labels, space = (
        arguments.pop(n, None) for n in ("reference", "labels", "reference_space")
    )
    options = Options.of(**arguments)
    session.select(None)
    session.study.take(None)
    if study:
        finish(session.study.open(finish(session.study.inspect(Path(study)))))
    if files := {name: source for name, source in given.items() if _is_path(source)}:
        finish(session.study.load(files=files))
    for name in given.keys() - files.keys():
        session.study.choose(name, given[name])
    node = _node(reference, labels) if reference else session.study.record.linked("reference")
    session.set_reference(node, labels, space)
    result = finish(session.segment(options))
    if output:
        export(result, output)
    return result


def evaluate(
    prediction: SceneResult | Source,
    reference: Source,
    labels: str | None = None,
    reference_space: str | None = None,
) -> dict[str, dict[str, Any] | None]:
    """As `tumorseg evaluate --json`. A result is compared through its registration."""
    drawn = regions_of(_node(reference, labels), labels)
    ours = [r for r in shared_session().results if prediction in (r, r.node)]
    if ours:
        drawn, _ = place_reference(drawn, ours[0].placement, reference_space)
    found = ours[0].tumour.segmentation if ours else regions_of(_node(prediction, None))
    scores = score_regions(found, drawn)
    return {region.value: asdict(score) if score else None for region, score in scores.items()}


def export(result: SceneResult, folder: str | Path, formats: Collection[str] = FORMATS) -> Path:
    """Write a new folder within `folder`, and give its path."""
    return Path(finish(shared_session().export(result, Path(folder), formats))["folder"])


def _is_path(source: Source) -> bool:
    return isinstance(source, str | Path)


def _node(source: Source, labels: str | None) -> Node:
    study = shared_session().study
    return finish(study.load_reference(Path(source), labels)) if _is_path(source) else source
