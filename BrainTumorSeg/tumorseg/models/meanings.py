"""What the channel and label names in other people's models mean."""

import re
from collections.abc import Iterable

CHANNELS = {
    "t1": "t1|t1n|t1w|t1native|t1pre",
    "t1c": "t1w?(c|ce|gd|gad|post|contrast|km)|ct1",
    "t2": "t2|t2w",
    "flair": "(t2w?)?flair|t2f|fla",
}
REGIONS = {
    "WT": "wt|whole(tumou?r)?",
    "TC": "tc|(tumou?r)?core",
    "ET": "et|(gd)?enhancing(tumou?r|tissue|core)?",
    "other": "rc|(resection)?cavity",
}
NON_ENHANCING = "net|nonenhancing(tumou?r)?"
CLASSES = {
    "background": "background",
    "oedema": "ed|snfh|(peritumou?ral)?o?edema",
    "necrosis": f"ncr(net)?|netc|necro(sis|tic.*)|nonenhancing(tumou?r)?core|{NON_ENHANCING}",
    "enhancing": REGIONS["ET"],
    "WT": REGIONS["WT"],
    "other": REGIONS["other"],
}


def sequences_named(names: Iterable[str]) -> list[str] | None:
    """The sequences of these channels, or None if any is in doubt."""
    return _translate(names, CHANNELS)


def outputs_named(names: list[str], regions: bool) -> list[str] | None:
    """The outputs that these labels stand for, or None if any is in doubt."""
    if regions:
        return _translate(names, REGIONS)
    outputs = _translate(names, CLASSES)
    # With no class for oedema, "non-enhancing" may take it in, as it does for HD-GLIO.
    vague = any(re.fullmatch(NON_ENHANCING, _bare(name)) for name in names)
    if outputs is None or (vague and "oedema" not in outputs):
        return None
    # Beside other classes, a class called "whole tumour" can only be what they leave of it.
    return None if "WT" in outputs and len(outputs) > 2 else outputs


def _translate(names: Iterable[str], patterns: dict[str, str]) -> list[str] | None:
    meanings = [
        next((key for key, pattern in patterns.items() if re.fullmatch(pattern, _bare(name))), "")
        for name in names
    ]
    return meanings if all(meanings) else None


def _bare(name: str) -> str:
    return re.sub("[^a-z0-9]", "", str(name).lower())
