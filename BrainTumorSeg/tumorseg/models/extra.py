"""The packages that only published models need."""

from collections.abc import Iterator
from contextlib import contextmanager

from tumorseg.errors import InputError


@contextmanager
def published_extra() -> Iterator[None]:
    """Around an import of nnunetv2, MONAI or requests: say how to get what is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f'this needs the package {error.name}: run pip install "tumorseg[published]"'
        ) from error
