"""The one checksum that results, batches and models are known by."""

import hashlib
from pathlib import Path


def sha256(path: Path) -> str:
    """The file's SHA-256, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
