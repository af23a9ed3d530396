"""Find all the studies under a folder."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tumorseg.errors import InputError
from tumorseg.study import scanning
from tumorseg.study.grouping import FoundStudy, group


def find_studies(root: Path) -> list[FoundStudy]:
    """Each study, broken ones too, under a name that is unique. `load_study` takes any of them."""
    root = Path(root)
    if not root.is_dir():
        raise InputError(f"{root} is not a folder")
    children = [child for child in sorted(root.iterdir()) if not child.name.startswith(".")]
    folders = [child for child in children if child.is_dir() and scanning.is_input(child)]
    inside, closed = {}, []
    for folder in folders:
        try:
            inside[folder] = scanning.describe(scanning.walk(folder))
        except InputError as error:
            closed.append(FoundStudy(folder.name, folder, (), problem=str(error)))
    loose = scanning.describe(child for child in children if child.is_file())
    studies = group(loose + [series for found in inside.values() for series in found], root)
    studies += closed
    if not studies:
        raise InputError(f"{root} holds no MRI studies")
    if all(study.folder != root for study in studies):
        # A patient whose folder has nothing usable must not drop out of a cohort unseen.
        used = {study.folder.relative_to(root).parts[0] for study in studies}
        studies += [
            FoundStudy(folder.name, folder, tuple(found))
            for folder, found in inside.items()
            if folder.name not in used and (found or not any(folder.iterdir()))
        ]
    return _named_apart(sorted(_named_briefly(studies, root), key=lambda study: study.name))


def _named_briefly(studies: list[FoundStudy], root: Path) -> Iterator[FoundStudy]:
    """After the highest folder that is a study's alone: those below may be named by a PACS."""
    paths = [study.folder.relative_to(root).parts for study in studies]
    below = Counter(path[:depth] for path in paths for depth in range(1, len(path) + 1))
    for study, path in zip(studies, paths, strict=True):
        own = (path[:depth] for depth in range(1, len(path) + 1) if below[path[:depth]] == 1)
        yield replace(study, name="_".join(next(own, [study.name])))


def _named_apart(studies: list[FoundStudy]) -> list[FoundStudy]:
    """Names become folders, which on Windows and macOS ignore case."""
    taken: Counter[str] = Counter()
    named = []
    for study in studies:
        name = study.name
        while taken[name.casefold()]:
            taken[study.name.casefold()] += 1
            name = f"{study.name}_{taken[study.name.casefold()]}"
        taken[name.casefold()] += 1
        named.append(replace(study, name=name))
    return named
