"""A layout for each choice of sequences: linked slice views of our own, and a 3D view."""

from collections.abc import Collection
from itertools import combinations
from typing import Any

import slicer

from tumorseg.sequences import Sequence

FIRST_LAYOUT = 7400
VIEW_GROUP = 74
VIEW_3D = "BrainTumorSeg3D"
ORDER = (Sequence.T1C, Sequence.FLAIR, Sequence.T1, Sequence.T2)
COLOURS = dict(zip(ORDER, ("#F34A33", "#6EB04B", "#EDD54C", "#8C8C8C"), strict=True))


def view_tag(sequence: Sequence) -> str:
    return f"BrainTumorSeg{sequence.label}"


def layout_id(sequences: Collection[Sequence]) -> int:
    return FIRST_LAYOUT + sum(2 ** ORDER.index(sequence) for sequence in sequences)


def register_layouts() -> None:
    """One for each choice of sequences, before any saved scene asks for it."""
    if layout := layout_node():
        for count in range(1, len(ORDER) + 1):
            for sequences in combinations(ORDER, count):
                layout.AddLayoutDescription(layout_id(sequences), _description(sequences))


def layout_node() -> Any:
    """None where Slicer runs without a main window."""
    return slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")


def _description(sequences: tuple[Sequence, ...]) -> str:
    views = [
        _view_element(
            "vtkMRMLSliceNode",
            view_tag(sequence),
            orientation="Axial",
            viewlabel=sequence.label,
            viewcolor=COLOURS[sequence],
        )
        for sequence in sequences
    ]
    columns = [_stack("vertical", part) for part in (views[0::2], views[1::2]) if part]
    return _stack(
        "horizontal", [*columns, _view_element("vtkMRMLViewNode", VIEW_3D, viewlabel="3D")]
    )


def _view_element(kind: str, tag: str, **properties: object) -> str:
    listed = "".join(
        f'<property name="{name}" action="default">{value}</property>'
        for name, value in (properties | {"viewgroup": VIEW_GROUP}).items()
    )
    return f'<view class="{kind}" singletontag="{tag}">{listed}</view>'


def _stack(direction: str, parts: list[str]) -> str:
    items = "".join(f"<item>{part}</item>" for part in parts)
    return f'<layout type="{direction}">{items}</layout>'
