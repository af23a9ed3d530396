"""What is written beside the weights: the recipe, a loss plot and a model card."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from tumorseg import __version__
from tumorseg.training.loop import History
from tumorseg.training.recipe import Recipe
from tumorseg.training.scenes import Cohort

SIZE, LEFT, TOP, RIGHT, BOTTOM = (720, 400), 60, 20, 690, 350
COLOURS = ("#1f77b4", "#d95f02", "#1b9e77", "#7570b3", "#e7298a")
POINTS = 200

CARD = """\
# {name}

Research software, not a medical device.

| | |
|---|---|
| Trained for | {recipe.population} |
| Data | {cases} labelled cases, {heads} heads without a tumour |
| Recipe | [recipe.toml](recipe.toml) |
| Command | `tumorseg train {arguments} --recipe recipe.toml -o {name}` |
| Run | tumorseg {version}; {steps} steps in {minutes:.0f} minutes on {device} |
| Scores | Not measured. `tumorseg compare` scores a model on labelled cases that it has not seen. |
| Licence | {recipe.licence} |

![Training loss](loss.png)
"""


def write_card(
    folder: Path,
    recipe: Recipe,
    cohort: Cohort,
    histories: dict[str, History],
    arguments: str,
    device: str,
) -> None:
    (folder / "recipe.toml").write_text(recipe.as_toml(), encoding="utf-8")
    loss_plot(histories).save(folder / "loss.png")
    text = CARD.format(
        name=folder.name,
        recipe=recipe,
        cases=len(cohort.cases),
        heads=len(cohort.heads),
        arguments=arguments,
        version=__version__,
        steps=sum(len(history.losses) for history in histories.values()),
        minutes=sum(history.seconds for history in histories.values()) / 60,
        device=device,
    )
    (folder / "CARD.md").write_text(text, encoding="utf-8")


def loss_plot(histories: dict[str, History]) -> Image.Image:
    """Each run's loss against its steps, averaged down to a readable line."""
    curves = {name: _curve(history.losses) for name, history in histories.items()}
    every = np.concatenate(list(curves.values()))
    low, high = np.minimum(every.min(0), 0), np.maximum(every.max(0), 1e-3)
    image = Image.new("RGB", SIZE, "white")
    draw = ImageDraw.Draw(image)
    for share in np.linspace(0, 1, 5):
        x, y = LEFT + share * (RIGHT - LEFT), BOTTOM + share * (TOP - BOTTOM)
        step, loss = low + share * (high - low)
        draw.line([(LEFT, y), (RIGHT, y)], "#dddddd")
        draw.text((LEFT - 8, y), f"{loss:.2f}", "black", anchor="rm", font_size=13)
        draw.text((x, BOTTOM + 8), f"{step:.0f}", "black", anchor="mt", font_size=13)
    draw.text((SIZE[0] / 2, BOTTOM + 28), "Loss by step", "black", anchor="mt", font_size=14)
    for number, (name, curve) in enumerate(curves.items()):
        colour = COLOURS[number % len(COLOURS)]
        pixels = (curve - low) / (high - low) * (RIGHT - LEFT, TOP - BOTTOM) + (LEFT, BOTTOM)
        draw.line(pixels.ravel().tolist(), colour, 2)
        draw.text((RIGHT, TOP + 6 + 16 * number), name, colour, anchor="rt", font_size=13)
    return image


def _curve(losses: list[float]) -> np.ndarray:
    rows = np.column_stack([np.arange(1, len(losses) + 1), losses])
    return np.array([part.mean(0) for part in np.array_split(rows, min(POINTS, len(rows)))])
