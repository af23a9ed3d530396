"""What the panel and `tumorseg serve` say to each other: one JSON object a line.

A request is {"protocol", "kind", ...arguments}. Requests are answered in turn, each by any number
of "progress" replies (stage, fraction) and then one "result" (value) or "error" (message).
"""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from tumorseg.boxes import bounding_box, box_at, corner
from tumorseg.errors import InputError
from tumorseg.measure.grid import Grid
from tumorseg.measure.segmentation import Segmentation
from tumorseg.measure.terminology import CAVITY
from tumorseg.regions import Region
from tumorseg.sequences import Sequence

VERSION = 1


def encode(kind: str, **fields: Any) -> bytes:
    """One line, in ASCII whatever the text holds. Paths become strings."""
    return json.dumps({"protocol": VERSION, "kind": kind, **fields}, default=str).encode() + b"\n"


def decode(line: bytes) -> tuple[str, dict[str, Any]]:
    """The kind and the fields of a line."""
    try:
        fields = json.loads(line)
        version, kind = fields.pop("protocol"), fields.pop("kind")
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"this is not a message of the protocol: {line[:80]!r}") from error
    if version != VERSION:
        raise InputError(f"this engine speaks protocol {VERSION}, not {version}")
    return kind, fields


def transforms_as_json(transforms: Mapping[Sequence, sitk.Transform]) -> dict[str, list[float]]:
    """Each rigid transform as the nine numbers of its matrix and the three of its shift."""
    moved = {name: Grid((1, 1, 1)).moved(transform) for name, transform in transforms.items()}
    return {name: [*grid.direction, *grid.origin_mm] for name, grid in moved.items()}


def transforms_from_json(values: Mapping[str, list[float]]) -> dict[Sequence, sitk.Transform]:
    return {
        Sequence(name): sitk.AffineTransform(numbers[:9], numbers[9:])
        for name, numbers in values.items()
    }


def segmentation_as_json(segmentation: Segmentation | None, file: Path) -> dict[str, Any] | None:
    """Each mask's voxels go, cut to their box, to an `.npz` file which the message names."""
    if segmentation is None:
        return None
    masks = {str(name): mask for name, mask in segmentation.segments.items()}
    boxes = {name: bounding_box(mask) for name, mask in masks.items()}
    arrays: dict[str, Any] = {name: masks[name][box] for name, box in boxes.items()}
    np.savez(file, **arrays)
    corners = {name: corner(box).tolist() for name, box in boxes.items()}
    facts = {"reading": segmentation.reading, "cropped": segmentation.cropped}
    return {"file": file, "grid": asdict(segmentation.grid), "corners": corners, **facts}


def segmentation_from_json(values: Mapping[str, Any]) -> Segmentation:
    grid = Grid.from_json(values["grid"])
    segments = {name: np.zeros(grid.shape, bool) for name in values["corners"]}
    with np.load(values["file"]) as arrays:
        for name, part in arrays.items():
            segments[name][box_at(values["corners"][name], part.shape)] = part
    masks = {region: segments[region] for region in Region if region in segments}
    return Segmentation(masks, grid, values["reading"], values["cropped"], segments.get(CAVITY))
