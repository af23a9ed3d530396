"""How long work tells its caller where it stands."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Takes what is being done, in words, and the share of the work that is finished, 0 to 1."""


def silent(stage: str, fraction: float) -> None:
    """Report nothing."""


def portion(progress: Progress, start: float, end: float) -> Progress:
    """Map the 0 to 1 of one step onto its part of the whole."""
    return lambda stage, fraction: progress(stage, start + fraction * (end - start))
