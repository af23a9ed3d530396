"""The studies that the scores are taken on, made once in a work folder."""

import csv
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch

from benchmarks.accuracy import composites
from benchmarks.harness import unpack
from tumorseg.study.cohort import find_studies
from tumorseg.training.preparation import prepare_case, prepare_head
from tumorseg.training.subject import Subject, is_subject, load_subject

HELD_OUT_HEADS = ("IXI056-HH-1327", "IXI057-HH-1342", "MS-03")
IXI_MASK = "dlmuse.nii.gz"


@dataclass(frozen=True)
class Studies:
    data: Path
    work: Path

    @cached_property
    def groups(self) -> dict[str, str]:
        with (self.data / "cases" / "cases.csv").open() as file:
            return {row["case"]: row["group"] for row in csv.DictReader(file)}

    @cached_property
    def val(self) -> list[Path]:
        if not (self.work / "val").exists():
            unpack("val", self.work)
        return sorted((self.work / "val").iterdir())

    @cached_property
    def in_skulls(self) -> list[Path]:
        return self._composites("skulls", composites.in_skull, HELD_OUT_HEADS)

    @cached_property
    def in_ms03(self) -> list[Path]:
        return self._composites("pasted", composites.in_brain, ("MS-03",))

    def _composites(self, kind: str, compose: Callable, heads: tuple[str, ...]) -> list[Path]:
        folders = [self.work / kind / case.name for case in self.val]
        for number, (case, folder) in enumerate(zip(self.val, folders, strict=True)):
            if not (folder / "seg.nii.gz").exists():
                head = self.data / "heads" / heads[number % len(heads)]
                compose(self._subject(case), self._subject(head), folder, number)
        return folders

    def _subject(self, source: Path) -> Subject:
        folder = self.work / "subjects" / source.name
        if not is_subject(folder) and source in self.val:
            prepare_case(find_studies(source)[0], None, folder)
        elif not is_subject(folder):
            prepare_head(source, IXI_MASK, folder)
        return load_subject(folder, torch.device("cpu"), resident=False)
