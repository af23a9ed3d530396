"""What the regions are called, coded and coloured in Slicer, DICOM and the report."""

from typing import NamedTuple

from tumorseg.regions import Region


class Code(NamedTuple):
    scheme: str
    value: str
    meaning: str


CAVITY = "Cavity"
"""The segment that a user may add beside the regions."""
CATEGORY = Code("SCT", "49755003", "Morphologically Altered Structure")
BRAIN = Code("SCT", "12738006", "Brain")
TYPES: dict[str, Code] = {
    Region.WT: Code("SCT", "108369006", "Neoplasm"),
    Region.TC: Code("SCT", "4147007", "Mass"),
    Region.ET: Code("NCIt", "C113842", "Enhancing Lesion"),
    CAVITY: Code("99TUMORSEG", "CAVITY", "Resection cavity"),
}
"""No standard has codes for whole tumour and tumour core; these two are the nearest. A scheme
that begins with 99 is a private one."""
COLOURS: dict[str, tuple[int, int, int]] = {
    Region.WT: (64, 196, 160),
    Region.TC: (240, 96, 112),
    Region.ET: (255, 212, 64),
    CAVITY: (140, 160, 255),
}


def slicer_terminology(segment: str) -> str:
    """The text that `vtkSegment.SetTerminology` takes."""
    return "~".join(
        [
            "Segmentation category and type - DICOM master list",
            *map("^".join, (CATEGORY, TYPES[segment])),
            "^^",
            "Anatomic codes - DICOM master list",
            "^".join(BRAIN),
            "^^",
        ]
    )
