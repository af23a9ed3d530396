"""Every model that a user can choose or install. Light enough to import inside Slicer."""

from dataclasses import dataclass
from pathlib import Path

from tumorseg.models.catalogue import CATALOGUE, ENTRIES, Entry
from tumorseg.models.home import (
    failure_of,
    folder_named,
    installed_folder,
    members_of,
)
from tumorseg.models.spec import BRAIN, read_spec

BUILTIN_TITLES = {
    "builtin": "Built-in ensemble",
    "builtin-nnunet": "Built-in nnU-Net",
    "builtin-mednext": "Built-in MedNeXt",
}


@dataclass(frozen=True)
class Choice:
    """What a user should know of a model before using or fetching it."""

    name: str
    title: str
    kind: str
    """`tumour` or `brain`."""
    size_mb: float | None
    licence: str
    population: str
    citation: str
    installed: bool
    downloadable: bool = False
    failure: str | None = None

    @property
    def ready(self) -> bool:
        """Installed, and not failed in verification."""
        return self.installed and not self.failure


def choices() -> list[Choice]:
    """The built-in tumour models, the catalogue, and the user's own installed models."""
    builtin = [
        _on_disk(name, title, folders)
        for name, title in BUILTIN_TITLES.items()
        if (folders := list(filter(None, map(folder_named, members_of(name)))))
    ]
    own = [
        _on_disk(manifest.parent.name, manifest.parent.name, [manifest.parent])
        for manifest in sorted(installed_folder("").glob("[!.]*/model.json"))
        if manifest.parent.name not in CATALOGUE
    ]
    return [*builtin, *map(published, ENTRIES), *own]


def published(entry: Entry) -> Choice:
    """A catalogue entry, and how it stands on this machine."""
    return Choice(
        entry.name,
        entry.title,
        entry.kind,
        entry.download.size_mb if entry.download else None,
        entry.licence,
        entry.population,
        entry.citation,
        installed=folder_named(entry.name) is not None,
        downloadable=entry.download is not None,
        failure=failure_of(entry.name),
    )


def _on_disk(name: str, title: str, folders: list[Path]) -> Choice:
    spec = read_spec(folders[0])
    size = sum(file.stat().st_size for folder in folders for file in folder.glob("*.safetensors"))
    return Choice(
        name,
        title,
        BRAIN if BRAIN in spec.outputs else "tumour",
        round(size / 1e6, 1),
        spec.licence,
        spec.population,
        spec.citation,
        installed=True,
        failure=failure_of(name),
    )
