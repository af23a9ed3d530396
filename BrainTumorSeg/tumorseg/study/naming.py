"""Tell a sequence from its name or its acquisition tags. Needs only the standard library."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import takewhile
from typing import Any

from tumorseg.sequences import Sequence


@dataclass(frozen=True)
class Naming:
    """What a name says. With neither `sequence` nor `other`, it says nothing."""

    sequence: Sequence | None = None
    contrast_unknown: bool = False
    """T1-weighted, with no word on contrast: `sequence` is then only the likelier of the two."""
    other: str = ""
    """Why this image is of no use for segmentation, such as "a diffusion image"."""

    def __bool__(self) -> bool:
        return bool(self.sequence or self.other)


SEGMENTATION = "a segmentation"
MASK = "a mask or a result"

_OTHER = {
    "a localiser": r"locali[sz]|scout|survey|\bloc\b|\b(3|tri) ?pl(ane)?\b|reperage|calibrat",
    "a diffusion image": r"(?<!car)diff|dwi|\bdti|dti\b|adc\b|\badc|trace|tensor|\bfa\b|\bb ?1000",
    "a perfusion image": r"perf|\b(dsc|dce|p?c?asl|pwi|r?cb[fv]|mtt|ttp|dyn|dynamic)\b",
    "a functional image": r"\b(bold|fmri)\b",
    "a susceptibility or phase image": r"\b(swi|swan|qsm|pha|phase)\b",
    "an angiogram or a projection": r"\b(tof|mra|mrv|m?mip|minip)\b|angio",
    "a subtraction or a map": r"subtra|\bsub$|\b(t[12] ?|field ?|b[01] ?)?map(ping)?\b",
    "a CT or PET": r"\b(ct|cta|pet)\b(?! ?\d{2})",
}
# "t1" also ends "patient1" and begins "t1042"; "t13d" is a 3D T1.
_NOT_AN_ID = r"(?<!patien)(?<!subjec)(?<!pa)(?<!\bp)(?<!\btes)(?<!visi)(?<!poin)(?<!cohor)(?<!pan)"
_T1, _T2 = (rf"{_NOT_AN_ID}t{digit}(?:(?!\d)|(?=[23]d))" for digit in "12")
_T1_FAMILY = r"mp ?2?rage|\brage\b|spgr|bravo|\b(mpr|tfl|tfe|vibe)\b"
_T2_FAMILY = r"\b(ciss|fiesta|haste|grase)\b"
_FLAIR = r"flair|dark ?fluid|\bda fl\b|\bt2 ?f\b|\btirm\b|\bfla\b|\bflr\b|флаир"
_T2_STAR = r"t2 ?(star|\*)|hemo|haemo|\bgre\b|t2 ?w? ?(gre|ffe|fl2d)|\bmerge\b|\bmedic\b"
_AGENT = (
    r"(?:gad[a-z]*|gd|k?km|mdc|cm|ce|c|iv|cont|[ck]ontrast[a-z]*|inj[a-z]*|dotarem|контраст[а-я]*)"  # noqa: RUF001
)
_BEFORE = (
    rf"\b(?:pre|non|no|wo|w o|without|sans|sin|sem|senza|ohne|zonder|bez|без) ?{_AGENT}\b"
    r"|pre\b(?! ?(?:op|surg|treat|rt))|\b(?:nativ[a-z]*|plain|unenhanced|t1 ?n)\b|平扫|単純"
)
_AFTER = (
    rf"post(?! ?(?:op|surg|treat|rt|proc|erior|fossa))|\b{_AGENT}\b|gad|gd\b|t1 ?w? ?(?:ce?|km)\b"
    r"|(?:ax|axial|tra|cor|sag|fs)c\b|\b(?:ce?|gd)t1|\benh|\+ ?[ck]|\b[ck] ?\+|增强|造影|조영"
)
_REGISTRATION_TARGET = r"\b(?:to|in|on|onto|space|reg|2) t[12](?: ?(?:ce?|gd|w|n))?\b"


@lru_cache(maxsize=2**14)
def words(text: str) -> str:
    """Lower-case words without accents, parted by single spaces. "+" and "*" carry meaning."""
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z]|[A-Z]{2})", " ", text)
    letters = (c for c in unicodedata.normalize("NFD", text) if unicodedata.category(c) != "Mn")
    text = unicodedata.normalize("NFKC", "".join(letters)).lower()
    text = re.sub("т(?=[12])", "t", text)
    return " ".join(re.findall(r"(?:[^\W_]|[+*])+", text))


def name_sequence(description: str) -> Naming:
    """Read a series description, a protocol name or a file name without its extension."""
    text = words(description)
    for other, pattern in _OTHER.items():
        if re.search(pattern, text):
            return Naming(other=other)
    if re.search(f"{_T1}|{_T2}|{_FLAIR}", source := re.sub(_REGISTRATION_TARGET, "", text)):
        text = source
    t1, t2 = re.search(_T1, text), re.search(_T2, text)
    if t1 and not (t2 and t2.start() > t1.start()):
        return _t1_weighted(text)
    if re.search(_FLAIR, text):
        return Naming(Sequence.FLAIR)
    if t2 or re.search(_T2_FAMILY, text):
        star = re.search(_T2_STAR, text)
        return Naming(Sequence.T2, other="a gradient-echo T2*" if star else "")
    if re.search(r"\bpdw?\b|\bpdw|proton", text):
        return Naming(other="a proton-density image")
    return _t1_weighted(text) if re.search(_T1_FAMILY, text) else _from_technique(text)


def _t1_weighted(text: str) -> Naming:
    # "W/WO contrast" and "pre/post" name the whole examination, not this series.
    text = re.sub(
        rf"\b(?:pre ?(?:and )?post|w ?wo|wo ?w|with and without)(?: {_AGENT})?\b", "", text
    )
    if re.search(_BEFORE, text):
        return Naming(Sequence.T1)
    if re.search(_AFTER, text):
        return Naming(Sequence.T1C)
    return Naming(Sequence.T1, contrast_unknown=True)


def _from_technique(text: str) -> Naming:
    if re.search(r"\b3d ?[ft]se\b", text):
        return Naming(Sequence.T2)
    return Naming()


def number(value: Any) -> float:
    """A tag's value, or 0 where it is absent or an anonymiser has put text in its place."""
    try:
        return float(value)
    except (TypeError, ValueError):
        return 0.0


def name_from_tags(tags: Mapping[str, Any]) -> Naming:
    """Read DICOM tags, by keyword, with times in milliseconds. Words outrank timings."""
    if (modality := tags.get("Modality") or "MR") != "MR":
        kinds = {"SEG": SEGMENTATION, "CT": "a CT", "PT": "a PET"}
        return Naming(other=kinds.get(modality, "not an MRI"))
    kind = {str(word).upper() for word in tags.get("ImageType") or ()}
    if unfit := kind & {"LOCALIZER", "DIFFUSION", "ADC", "PERFUSION", "P", "PHASE", "SUB", "MIP"}:
        return Naming(other=f"of image type {min(unfit)}")
    timed = _from_timings(tags)
    named = name_sequence(str(tags.get("SeriesDescription") or ""))
    naming = named or name_sequence(str(tags.get("ProtocolName") or "")) or timed
    # The two echoes of a "PD+T2" share one name, and GE calls its T1 with inversion a FLAIR.
    if naming == Naming(Sequence.T2) and timed.other:
        naming = timed
    if naming.sequence is Sequence.FLAIR and 0 < number(tags.get("InversionTime")) < 1300:
        naming = timed if timed.contrast_unknown else naming
    agent = words(str(tags.get("ContrastBolusAgent") or ""))
    if naming.contrast_unknown and agent not in ("", "no", "none", "n", "0"):
        return replace(naming, sequence=Sequence.T1C)
    return naming


def _from_timings(tags: Mapping[str, Any]) -> Naming:
    repetition, echo, inversion = (
        number(tags.get(key)) for key in ("RepetitionTime", "EchoTime", "InversionTime")
    )
    if not (repetition and echo):
        return Naming()
    if "EP" in str(tags.get("ScanningSequence")):
        return Naming(other="an echo-planar image")
    if echo >= 70 and repetition >= 1500:
        return Naming(Sequence.FLAIR if inversion >= 1500 else Sequence.T2)
    if echo <= 30 and (repetition <= 900 or 300 <= inversion < 1500):
        return Naming(Sequence.T1, contrast_unknown=True)
    return Naming(other="a proton-density image") if echo <= 40 and repetition >= 1800 else Naming()


def name_file(stem: str) -> Naming:
    """Read a file name, which unlike a series description may be a mask's: "t1c_seg"."""
    text = re.sub(r"^(?:sub \S+ )?(?:ses \S+ )?", "", words(stem))
    if re.search(
        r"(brain|bet|head|icv) ?(mask|seg)|\b(uncertainty|candidates|pred\w*|prob\w*)\b", text
    ):
        return Naming(other=MASK)
    if re.search(r"\b(segm?s?|segmentation|labels?|labelmap|dseg|gt|truth|glistr\w*)\d*\b", text):
        return Naming(other=SEGMENTATION)
    if re.search(r"\b(tumou?r|lesion)( ?mask| on .*)?$", text):
        return Naming(other=SEGMENTATION)
    if re.search(r"mask\d*\b|\b(roi|voi|warp|bias ?field)\d*\b", text):
        return Naming(other=MASK)
    return name_sequence(text)


def name_files(stems: list[str]) -> list[Naming]:
    """Read the names of files that lie together, past what they share: "T1-042_flair"."""
    parts = [words(stem).split() for stem in stems]
    shared = len(list(takewhile(lambda alike: len({*alike}) == 1, zip(*parts, strict=False))))
    short = [name_file(" ".join(part[shared:])) for part in parts]
    if len({naming.sequence for naming in short} - {None}) > 1:
        return short
    return [name_file(stem) for stem in stems]


def lead_in(stem: str) -> str:
    """The words of a name that come before its sequence, where people put the patient."""
    found = re.search(rf"\S*(?:{_T1}|{_T2}|{_FLAIR}|{_T1_FAMILY})", text := words(stem))
    return text[: found.start()].strip() if found else text
