"""Fetching a file: resumable, through the system's proxy, and kept only if its hash is right."""

import hashlib
from pathlib import Path

from tumorseg.errors import InputError
from tumorseg.models.catalogue import Download
from tumorseg.models.extra import published_extra
from tumorseg.models.home import home
from tumorseg.progress import Progress, silent

ATTEMPTS = 4
TIMEOUT_S = 30
LARGEST_FACTOR = 4
CHUNK_BYTES = 1 << 16
PARTIAL_CONTENT, RANGE_NOT_SATISFIABLE = 206, 416


class UnreachableError(InputError):
    """The server could not be reached, or did not send the whole file."""


def matches(path: Path, checksum: str) -> bool:
    """Whether the file has this `algorithm:hash`."""
    algorithm, _, expected = checksum.partition(":")
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest() == expected


def fetch(
    download: Download, name: str, progress: Progress = silent, offline: bool = False
) -> Path:
    """The file, under this name among the downloads. What a cut connection left is resumed."""
    target = home() / "downloads" / name
    if target.is_file() and matches(target, download.checksum):
        return target
    if offline:
        raise UnreachableError(f"{name} has not been downloaded")
    with published_extra():
        import requests

    target.parent.mkdir(parents=True, exist_ok=True)
    part = target.with_name(f"{name}.part")
    failures = 0
    while True:
        before = _size(part)
        try:
            _append(download, part, progress)
            break
        except requests.RequestException as error:
            failures += 1
            if _size(part) <= before or failures == ATTEMPTS:
                cause = error.response.status_code if error.response is not None else "no answer"
                raise UnreachableError(
                    f"cannot download {download.url} ({cause}): try again to resume, or fetch it "
                    "elsewhere and install it with --from"
                ) from error
    if not matches(part, download.checksum):
        part.unlink()
        raise InputError(f"the file from {download.url} has the wrong checksum, and was discarded")
    return part.replace(target)


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _append(download: Download, part: Path, progress: Progress) -> None:
    import requests

    headers = {"Range": f"bytes={_size(part)}-", "Accept-Encoding": "identity"}
    with requests.get(download.url, headers=headers, stream=True, timeout=TIMEOUT_S) as response:
        if response.status_code == RANGE_NOT_SATISFIABLE and part.exists():
            return
        response.raise_for_status()
        with part.open("ab" if response.status_code == PARTIAL_CONTENT else "wb") as file:
            shown = -1
            for chunk in response.iter_content(CHUNK_BYTES):
                file.write(chunk)
                if file.tell() > (LARGEST_FACTOR * download.size_mb + 1) * 10**6:
                    return  # It cannot be the file, as its checksum will show.
                if (done_mb := file.tell() // 10**6) > shown:
                    shown = done_mb
                    progress(f"Downloading {part.stem}", min(done_mb / download.size_mb, 1))
