"""Label maps: written with BraTS 2023 values, read in any convention."""

import re

import SimpleITK as sitk

from tumorseg.measure.grid import Grid
from tumorseg.measure.labels import (
    BRATS_2023,
    OWN_LABEL,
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


def label_image(segmentation: Segmentation) -> sitk.Image:
    """The header says what the values cannot: their convention, and what was not assessed."""
    image = segmentation.grid.image(to_labels(segmentation.masks))
    missing = " ".join(region for region in Region if region not in segmentation.masks)
    image.SetMetaData(DESCRIPTION, SIGNATURE + (f"; not assessed: {missing}" if missing else ""))
    return image


def from_label_image(image: sitk.Image, convention: str | None = None) -> Segmentation:
    """The regions of a label map, by the convention named, stated in its header, or usual."""
    labels = sitk.GetArrayViewFromImage(image)
    values = values_in(labels)
    description = image.GetMetaData(DESCRIPTION) if image.HasMetaDataKey(DESCRIPTION) else ""
    # Other tools keep the header when they renumber, so it counts only while the values fit it.
    is_ours = description.startswith(SIGNATURE) and values <= set(BRATS_2023.tissues)
    chosen = choose_convention(values, convention or (BRATS_2023.name if is_ours else None))
    missing = re.findall("WT|TC|ET", description) if is_ours else []
    masks = to_masks(labels, chosen)
    return Segmentation(
        # A region that someone has drawn since is assessed after all.
        {r: mask for r, mask in masks.items() if r not in missing or OWN_LABEL[r] in values},
        Grid.of(image),
        f"labels read as {chosen}",
        cavity=labels == 4 if chosen.name == "brats2024" and 4 in values else None,
    )
