"""Quantities as the panel, the command and the report state them."""


def millilitres(volume_ml: float) -> str:
    """With as many decimals as are worth reading, and never 0 for something that is there."""
    if 0 < volume_ml < 0.005:
        return "< 0.01"
    return f"{volume_ml:.2f}" if 0 < volume_ml < 1 else f"{volume_ml:.1f}"
