"""Pacheco et al.'s models: region-based nnU-Net, planned and trained by nnunetv2 itself."""

import json
import os
import shutil
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import SimpleITK as sitk
import torch

from tumorseg.errors import InputError
from tumorseg.models.extra import published_extra
from tumorseg.models.spec import HEADER, MANIFEST
from tumorseg.progress import Progress, portion
from tumorseg.sequences import Sequence
from tumorseg.training.loop import History
from tumorseg.training.members import cohort_of
from tumorseg.training.recipe import Recipe
from tumorseg.training.scenes import Cohort
from tumorseg.training.subject import BRAIN, Subject

DATASET = "Dataset001_Glioma"
DESCRIPTION = {
    "channel_names": {str(i): sequence.label for i, sequence in enumerate(Sequence)},
    "labels": {
        "background": 0,
        "whole_tumor": [1, 2, 3],
        "tumor_core": [2, 3],
        "enhancing_tumor": [3],
    },
    "regions_class_order": [1, 2, 3],
    "file_ending": ".nii",
}
PLACES = ("nnUNet_raw", "nnUNet_preprocessed", "nnUNet_results")


def train_members(
    cohort: Cohort,
    recipe: Recipe,
    folder: Path,
    work: Path,
    device: torch.device,
    progress: Progress,
) -> dict[str, History]:
    """Write an nnU-Net v2 model folder. nnU-Net's own output goes to a log in the work folder."""
    if not all(all(case.present) for case in cohort.cases):
        raise InputError("nnU-Net needs all four sequences in every case")
    if not recipe.stripped and not any(case.has_skull for case in cohort.cases):
        raise InputError("this recipe trains with the skull on, but all the cases are stripped")
    raw, preprocessed, _ = (work / place / DATASET for place in PLACES)
    histories = {}
    with (
        patch.dict(os.environ, {place: str(work / place) for place in PLACES}),
        (work / "nnunet.log").open("a", encoding="utf-8") as log,
        redirect_stdout(log),
    ):
        if not (preprocessed / "splits_final.json").exists():
            progress("Planning the nnU-Net", 0)
            _write_dataset(cohort.cases, recipe.stripped, raw)
            _plan(recipe, preprocessed)
            _write_splits(cohort, recipe, preprocessed / "splits_final.json")
        for fold in range(recipe.members):
            part = portion(progress, fold / recipe.members, (fold + 1) / recipe.members)
            histories[f"fold_{fold}"] = _train_fold(fold, recipe, folder, device, part)
    stated = {key: getattr(recipe, key) for key in ("licence", "population")}
    (folder / MANIFEST).write_text(
        json.dumps(HEADER | stated | {"needs_stripped": recipe.stripped})
    )
    return histories


def _write_dataset(cases: list[Subject], stripped: bool, folder: Path) -> None:
    for part in ("imagesTr", "labelsTr"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    for case in cases:
        levels = case.levels.cpu().numpy()
        images = case.images.cpu().float().numpy() * ((levels >= BRAIN) | (not stripped))
        files = {f"imagesTr/{case.name}_{i:04}.nii": image for i, image in enumerate(images)}
        files[f"labelsTr/{case.name}.nii"] = np.maximum(levels, BRAIN) - BRAIN
        for name, voxels in files.items():
            sitk.WriteImage(sitk.GetImageFromArray(voxels), folder / name)
    (folder / "dataset.json").write_text(json.dumps(DESCRIPTION | {"numTraining": len(cases)}))


def _plan(recipe: Recipe, preprocessed: Path) -> None:
    with published_extra():
        from nnunetv2.experiment_planning import plan_and_preprocess_api as planning

    workers = min(8, torch.get_num_threads())
    planning.extract_fingerprint_dataset(1, num_processes=workers, show_progress_bar=False)
    _, name = planning.plan_experiment_dataset(1, gpu_memory_target_in_gb=recipe.gpu_memory_gb)
    plans = json.loads((preprocessed / f"{name}.json").read_text())
    network = plans["configurations"][recipe.configuration]["architecture"]["arch_kwargs"]
    network["norm_op"] = f"torch.nn.modules.batchnorm.BatchNorm{recipe.configuration[0]}d"
    (preprocessed / f"{name}.json").write_text(json.dumps(plans))
    planning.preprocess_dataset(1, name, [recipe.configuration], [workers], show_progress_bar=False)


def _write_splits(cohort: Cohort, recipe: Recipe, file: Path) -> None:
    names, splits = [case.name for case in cohort.cases], []
    for fold in range(recipe.members):
        kept = [case.name for case in cohort_of(fold, cohort, recipe).cases]
        splits.append({"train": kept, "val": [name for name in names if name not in kept] or names})
    file.write_text(json.dumps(splits))


def _train_fold(
    fold: int, recipe: Recipe, folder: Path, device: torch.device, progress: Progress
) -> History:
    with published_extra():
        from nnunetv2.run.run_training import get_trainer_from_args, maybe_load_checkpoint

    trainer: Any = get_trainer_from_args(DATASET, recipe.configuration, fold, device=device)
    trainer.num_epochs, trainer.save_every = max(recipe.epochs, 1), 1
    trainer.num_iterations_per_epoch = recipe.steps
    trainer.num_val_iterations_per_epoch = max(recipe.steps // 5, 1)
    end_epoch = trainer.on_epoch_end

    def end_and_report() -> None:
        end_epoch()
        progress(f"Epoch {trainer.current_epoch}", trainer.current_epoch / trainer.num_epochs)

    trainer.on_epoch_end = end_and_report
    final = Path(trainer.output_folder, "checkpoint_final.pth")
    maybe_load_checkpoint(trainer, continue_training=True, validation_only=False)
    if not final.exists():
        trainer.run_training()
    (folder / f"fold_{fold}").mkdir(exist_ok=True)
    shutil.copy(final, folder / f"fold_{fold}")
    for name in ("plans.json", "dataset.json"):
        shutil.copy(final.parents[1] / name, folder)
    logged = trainer.logger.get_checkpoint()
    seconds = sum(logged["epoch_end_timestamps"]) - sum(logged["epoch_start_timestamps"])
    return History(np.repeat(logged["train_losses"], recipe.steps).tolist(), seconds)
