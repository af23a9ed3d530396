"""Label maps: written with BraTS 2023 values, read in any convention."""

import re
from collections.abc import Mapping

import SimpleITK as sitk

from tumorseg.errors import InputError
from tumorseg.measure.grid import Grid
from tumorseg.measure.labels import (
    BRATS_2023,
    Convention,
    choose_convention,
    to_labels,
    to_masks,
    values_in,
)
from tumorseg.measure.segmentation import Segmentation
from tumorseg.regions import Region

DESCRIPTION = "ITK_FileNotes"
"""ITK's name for the NIfTI header's `descrip`."""
SIGNATURE = "tumorseg: BraTS 2023 labels"

Volumes = Mapping[Region, float | None]


def label_image(segmentation: Segmentation) -> sitk.Image:
    """The header says what the values cannot: their convention, and what was not assessed."""
    image = segmentation.grid.image(to_labels(segmentation.masks))
    missing = " ".join(region for region in Region if region not in segmentation.masks)
    image.SetMetaData(DESCRIPTION, SIGNATURE + (f"; not assessed: {missing}" if missing else ""))
    return image


def from_label_image(
    image: sitk.Image, convention: str | None = None, origin: Volumes | None = None
) -> Segmentation:
    """The regions of a label map, by the convention named, stated in its header, or usual.

    Many editors drop the header. The volumes of the result that was edited then say as much.
    """
    labels = sitk.GetArrayViewFromImage(image)
    values = values_in(labels)
    description = image.GetMetaData(DESCRIPTION) if image.HasMetaDataKey(DESCRIPTION) else ""
    # Other tools keep the header when they renumber, so it counts only while the values fit it.
    is_ours = description.startswith(SIGNATURE) and values <= set(BRATS_2023.tissues)
    missing = re.findall("WT|TC|ET", description) if is_ours else []
    if origin and not is_ours:
        missing = [region for region, volume_ml in origin.items() if volume_ml is None]
        if not convention:
            _require_one_reading(values, origin)
    chosen = choose_convention(values, convention or (BRATS_2023.name if is_ours else None))
    masks = to_masks(labels, chosen)
    return Segmentation(
        # A region that someone has drawn since is assessed after all.
        {r: mask for r, mask in masks.items() if r not in missing or values & _own(r, chosen)},
        Grid.of(image),
        f"labels read as {chosen}",
        cavity=labels == 4 if chosen.name == "brats2024" and 4 in values else None,
    )


def _own(region: Region, convention: Convention) -> set[int]:
    """The values of the part of a region that lies outside the next."""
    values = set(convention.regions[region])
    return values.difference(*(other for other in convention.regions.values() if {*other} < values))


def _require_one_reading(values: set[int], origin: Volumes) -> None:
    """Where the usual reading of the values is as likely as one that builds on our own."""
    if values == {1} and origin[Region.TC]:
        doubt = "label 1 may be the core (brats2023) or the whole tumour (binary)"
    elif 4 in values and 3 not in values and not origin[Region.ET]:
        doubt = "label 4 may be a cavity (brats2024) or enhancing tumour (brats2021)"
    else:
        return
    raise InputError(f"{doubt}; say which with --segmentation-labels or --prediction-labels")
