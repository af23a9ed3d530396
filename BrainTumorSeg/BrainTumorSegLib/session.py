"""All that the panel does, without its widgets. There is one session for the scene."""

import zlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import SimpleITK as sitk
import slicer
from slicer.i18n import tr as _

from BrainTumorSegLib import display, views
from BrainTumorSegLib.engine import Engine
from BrainTumorSegLib.jobs import Job, JobError, Status
from BrainTumorSegLib.process import private_folder
from BrainTumorSegLib.record import Record
from BrainTumorSegLib.result_nodes import add_result, remove_result
from BrainTumorSegLib.scene_result import SceneResult
from BrainTumorSegLib.scene_studies import dicom_files_of, origin_of, scene_studies
from BrainTumorSegLib.study import LINKS, ChosenStudy
from BrainTumorSegLib.volumes import Node, write_images
from tumorseg.measure.grid import Grid
from tumorseg.options import Options
from tumorseg.sequences import Sequence

PREPARING = 0.4
"""Registration's and brain extraction's share of a run."""


class Session(slicer.util.VTKObservationMixin):
    def __init__(self) -> None:
        super().__init__()
        self.engine = Engine()
        self.study = ChosenStudy(self.engine)
        self.results: list[SceneResult] = []
        self.on_edit: Callable[[], None] = lambda: None
        self._work: TemporaryDirectory[str] | None = None
        self._prepared = ""
        self._files: dict[Sequence, Path] = {}
        scene = slicer.mrmlScene
        self.addObserver(scene, scene.StartCloseEvent, self._on_scene_close)
        self.addObserver(scene, scene.StartSaveEvent, self._on_scene_save)
        self.addObserver(scene, scene.EndImportEvent, self.follow_scene)
        self.follow_scene()

    @property
    def result(self) -> SceneResult | None:
        """The one that is shown."""
        shown = Record.settings().linked("result")
        return next((result for result in self.results if result.record.node is shown), None)

    @property
    def options(self) -> Options:
        return Options.of(**Record.settings().get("options", {}))

    @options.setter
    def options(self, options: Options) -> None:
        Record.settings().set(options=options.as_json())

    def follow_scene(self, *event: Any) -> None:
        """Take up the results of an opened scene, and let go of any that the user deleted."""
        for result in [result for result in self.results if not result.node.GetScene()]:
            self._remove(result)
        known = {result.record.node for result in self.results}
        for record in Record.results():
            if record.node not in known and record.linked("segmentation"):
                self.results.append(SceneResult(record, lambda: self.on_edit()))

    def select(self, result: SceneResult | None) -> None:
        """Show a result, with the study that it was made from."""
        for other in self.results:
            display.hide(other)
        Record.settings().link("result", result and result.record.node)
        if result:
            self.study.copy(result.record, Record.settings())
            display.open_views(result)
            display.show(result, display.Layer.REGIONS)

    def choose(self, sequence: Sequence, volume: Node) -> None:
        """The user's own choice of a volume. One of another study leaves this study behind."""
        former = self.study.volumes
        own = next((study for study in scene_studies() if volume in study.volumes), None)
        if volume and not origin_of(volume) and not (own and {*own.volumes} & {*former.values()}):
            if own and len(own.chosen) > 1:
                self.select(None)
                self.study.take(own)
            elif sequence is next(iter(former), None):
                # Nothing says whose image this is, so the old name and reference may be wrong.
                self.select(None)
                self.study.record.set(name=None, warnings=None)
                self.set_reference(None)
        self.study.choose(sequence, volume)

    def show_inputs(self) -> None:
        views.show(self.study.volumes)

    def set_reference(
        self, node: Node, labels: str | None = None, space: str | None = None
    ) -> None:
        """For the chosen study, and for the result that is shown."""
        for record in filter(None, (self.study.record, self.result and self.result.record)):
            record.link("reference", node)
            record.set(labels=labels, reference_space=space, automatic=False)
        # It may lie in another sequence's space, and would be taken for the result.
        if node and node.IsA("vtkMRMLSegmentationNode") and node.GetDisplayNode():
            node.GetDisplayNode().SetVisibility(False)

    def segment(self, options: Options) -> Job[SceneResult]:
        """Run the chosen study."""
        if obstacle := self.study.obstacle():
            raise JobError(obstacle)
        self.study.record.set(automatic=False)
        volumes = self.study.volumes
        facts = {
            "titles": {name: volume.GetName() for name, volume in volumes.items()},
            "dicom_files": dicom_files_of(next(iter(volumes.values()))),
        }
        return (yield from self._run(self.study.images(), options, facts, None))

    def segment_again(self, earlier: SceneResult) -> Job[SceneResult]:
        """From a result's brain mask, as it was corrected."""
        facts = {name: earlier.record.get(name) for name in ("titles", "dicom_files", "prepared")}
        return (yield from self._run(earlier.images(), self.options, facts, earlier))

    def export(self, result: SceneResult, folder: Path, formats: Collection[str]) -> Job[dict]:
        """Write a new folder within `folder`. Gives its path, and what had to be left out."""
        with private_folder() as work:
            at_hand = result.record.get("prepared") == self._prepared
            files = self._files if at_hand else write_images(result.images(), Path(work))
            request, revision = result.for_export(Path(work), files), result.revision
            done = yield from self.engine.ask(
                "export", folder=folder, formats=list(formats), **request
            )
        result.tumour.settle()
        result.record.set(exported=result.revision == revision)
        return done

    def close_study(self) -> None:
        """Remove the shown result, all that are unedited, and what was loaded for them."""
        shown = self.result
        for result in [r for r in self.results if r is shown or not r.unsaved]:
            self._remove(result)
        self.study.take(None)
        self.study.record.set(automatic=False)
        self.study.unload({r.record.linked(role) for r in self.results for role in LINKS})
        self._forget_work()
        views.leave()

    def stop(self) -> None:
        self.engine.stop()
        self._forget_work()

    def _run(
        self,
        images: Mapping[Sequence, sitk.Image],
        options: Options,
        facts: dict[str, Any],
        brain_of: SceneResult | None,
    ) -> Job[SceneResult]:
        self._work = self._work or private_folder()
        work = Path(self._work.name)
        request = {"work": work, "options": options.as_json()}
        facts["prepared"] = facts.get("prepared") or _fingerprint(images, options)
        start = 0.0 if facts["prepared"] == self._prepared else PREPARING
        with private_folder() as passing:
            output, revision = Path(passing, "result"), brain_of and brain_of.revision
            mask = brain_of.brain_mask() if brain_of else None
            masks = write_images({} if mask is None else {"brain_mask": mask}, Path(passing))
            if start:
                self._prepared, self._files = "", write_images(images, work)
                warnings = self.study.record.get("warnings", [])
                study = {"files": self._files, "titles": facts["titles"], "warnings": warnings}
                yield from self.engine.ask("prepare", (0, start), **request, **study)
                self._prepared = facts["prepared"]
            yield from self.engine.ask("predict", (start, 0.97), **request, **masks, output=output)
            yield Status(_("Showing the result"), 0.97)
            if brain_of and brain_of.revision == revision:
                brain_of.record.set(brain_edited=False)  # that work lives on in the new result
            return self._take(output, facts | {"brain_edited": brain_of is not None})

    def _take(self, output: Path, facts: dict[str, Any]) -> SceneResult:
        """A new result replaces only those that hold nobody's work."""
        for result in [result for result in self.results if not result.edited]:
            self._remove(result)
        name = self.study.record.get("name") or _("Tumour")
        if self.results:
            name = _("{name}, run {number}").format(name=name, number=len(self.results) + 1)
        record = add_result(name, output, self._files)
        record.set(**facts)
        self.study.copy(Record.settings(), record)
        self.follow_scene()
        self.select(self.results[-1])
        return self.results[-1]

    def _remove(self, result: SceneResult) -> None:
        result.close()
        self.results.remove(result)
        remove_result(result.record)

    def _forget_work(self) -> None:
        if self._work:
            self._work.cleanup()
        self._work, self._prepared = None, ""

    def _on_scene_save(self, *event: Any) -> None:
        for result in self.results:
            result.tumour.settle()

    def _on_scene_close(self, *event: Any) -> None:
        for result in self.results:
            result.close()
        self.results.clear()
        self._forget_work()


@cache
def shared_session() -> Session:
    return Session()


def _fingerprint(images: Mapping[Sequence, sitk.Image], options: Options) -> str:
    """Equal for two runs that can share one registration and brain mask."""
    voxels = [zlib.crc32(sitk.GetArrayViewFromImage(image).data) for image in images.values()]
    grids = {name: Grid.of(image) for name, image in images.items()}
    preparing = replace(options, models=(), quality=Options.quality, device=Options.device)
    return f"{voxels} {zlib.crc32(repr((grids, preparing)).encode())}"
