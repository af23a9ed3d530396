"""What the views show of a result."""

from enum import Enum, auto

from slicer.i18n import tr as _

from BrainTumorSegLib import views
from BrainTumorSegLib.looks import EXTRA, MISSED, look_of
from BrainTumorSegLib.result_nodes import adopt
from BrainTumorSegLib.scene_result import SceneResult
from BrainTumorSegLib.segments import Segments
from BrainTumorSegLib.volumes import remove_node
from tumorseg.boxes import bounding_box, enclosing, grown
from tumorseg.regions import Region


class Layer(Enum):
    REGIONS = auto()
    IMAGES = auto()
    UNCERTAINTY = auto()
    DIFFERENCE = auto()
    BRAIN = auto()


def open_views(result: SceneResult) -> None:
    """The sequences side by side, centred on the largest lesion."""
    views.show(result.volumes)
    if lesions := result.lesions():
        views.jump_to(lesions[0].centre_mm)


def show(result: SceneResult, layer: Layer, region: Region = Region.WT) -> None:
    """`region` is the one whose difference from the reference is drawn."""
    _set_visible(result, "surface", True)
    _set_visible(result, "brain", layer is Layer.BRAIN)
    _set_visible(result, "segmentation", True)
    regions = result.node.GetDisplayNode()
    regions.SetVisibility2D(layer not in (Layer.IMAGES, Layer.DIFFERENCE))
    regions.SetVisibility2DFill(layer is Layer.REGIONS)
    views.overlay(result.record.linked("uncertainty") if layer is Layer.UNCERTAINTY else None)
    remove_node(result.record.linked("difference"))
    if layer is Layer.DIFFERENCE:
        _add_difference(result, region)


def hide(result: SceneResult) -> None:
    for role in ("segmentation", "surface", "brain", "difference"):
        _set_visible(result, role, False)


def _set_visible(result: SceneResult, role: str, visible: bool) -> None:
    if node := result.record.linked(role):
        node.GetDisplayNode().SetVisibility(visible)


def _add_difference(result: SceneResult, region: Region) -> None:
    scorer = result.scorer()
    if not (scorer and region in scorer.reference.masks and region in result.tumour.regions):
        return
    ours, theirs = result.tumour.close_up, scorer.reference
    parts = ours.grid, theirs.grid.cropped(bounding_box(theirs.masks[region]))
    box = enclosing(result.grid.box_around(part) for part in parts if all(part.size))
    grid = result.grid.cropped(grown(box, 0, result.grid.shape))
    found, expected = (one.on(grid).masks[region] for one in (ours, theirs))
    difference = Segments.create(_("Difference"), grid)
    adopt(result.record, "difference", difference.node)
    for name, mask in ((MISSED, expected & ~found), (EXTRA, found & ~expected)):
        difference.add(name, look_of(name))
        difference.write({name: mask})
    difference.node.GetDisplayNode().SetOpacity2DFill(0.6)
