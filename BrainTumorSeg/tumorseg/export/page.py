"""Self-contained HTML pages. The templates escape every value that goes into them."""

import base64
import io
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL import Image

from tumorseg.measure.terminology import COLOURS
from tumorseg.regions import Region
from tumorseg.units import millilitres

TEMPLATES = Path(__file__).with_name("templates")


def write_page(path: Path, template: str, **values: Any) -> None:
    """Fill one of the templates."""
    page = _environment().get_template(template).render(values)
    path.write_text(page, encoding="utf-8", errors="replace")


def data_url(picture: Image.Image) -> str:
    """A picture as the value of a `src`: outlines without loss, scans as JPEG."""
    kind, stream = "png" if picture.mode == "P" else "jpeg", io.BytesIO()
    picture.save(stream, kind, quality=88, compress_level=3)
    return f"data:image/{kind};base64,{base64.b64encode(stream.getvalue()).decode()}"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(data_url=data_url, ml=millilitres)
    environment.globals.update(regions=tuple(Region), colours=COLOURS)
    return environment
