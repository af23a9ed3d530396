"""Trains each member of a model, through each phase of its recipe, into a model folder."""

from dataclasses import replace
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor

from tumorseg.errors import InputError
from tumorseg.models.loading import load_model
from tumorseg.models.spec import ModelSpec, write_spec
from tumorseg.progress import Progress, portion
from tumorseg.training import networks
from tumorseg.training.loop import History, Trainer
from tumorseg.training.recipe import Recipe
from tumorseg.training.scenes import Cohort
from tumorseg.training.tasks import TASKS


def phases(recipe: Recipe) -> list[Recipe]:
    """The recipe, then with `upkern` the same at a larger kernel."""
    network = load_model(recipe.start_from).spec.network if recipe.start_from else recipe.network
    first = replace(recipe, network=networks.spelt_out(network))
    if not recipe.upkern:
        return [first]
    changes = dict(recipe.upkern)
    larger = first.network | {"kernel": changes.pop("kernel", 5)}
    try:
        return [first, replace(first, network=larger, **changes)]
    except TypeError as error:
        raise InputError(f"the recipe's upkern holds an unknown key: {error}") from error


def network_of(recipe: Recipe) -> networks.Network:
    task = TASKS[recipe.task]
    network = networks.build(recipe.network, len(task.inputs), len(task.outputs))
    if recipe.patch % (multiple := networks.side_multiple(network)):
        raise InputError(f"the recipe's patch must be a multiple of {multiple} for this network")
    return network


def check(recipe: Recipe) -> None:
    """Refuse a recipe that cannot run, before any case is read."""
    for phase in phases(recipe):
        network_of(phase)
    _first_weights(recipe, 0)


def cohort_of(member: int, cohort: Cohort, recipe: Recipe) -> Cohort:
    """Under `folds`, every member leaves out another part of the cases."""
    if recipe.split == "seeds" or recipe.members == 1:
        return cohort
    if len(cohort.cases) < recipe.members:
        raise InputError(f"{recipe.members} folds need at least as many cases")
    kept = [case for i, case in enumerate(cohort.cases) if i % recipe.members != member]
    return replace(cohort, cases=kept)


def train_members(
    cohort: Cohort,
    recipe: Recipe,
    folder: Path,
    work: Path,
    device: torch.device,
    progress: Progress,
) -> dict[str, History]:
    """Write the weights and then `model.json`. Returns each run's history by its name."""
    planned = phases(recipe)
    histories: dict[str, History] = {}
    runs = recipe.members * len(planned)
    for member in range(recipe.members):
        subjects, weights = cohort_of(member, cohort, recipe), _first_weights(recipe, member)
        for number, phase in enumerate(planned):
            name = f"fold_{member}" + "_upkern" * number
            steps = -(-phase.epochs * len(subjects.cases) // phase.batch) or phase.steps
            phase = replace(phase, steps=steps, seed=recipe.seed + member)
            torch.manual_seed(phase.seed)
            network = network_of(phase)
            networks.inherit(network, weights)
            trainer = Trainer(network, subjects, phase, device, work / f"{name}.pt")
            done = len(histories)
            weights = trainer.run(portion(progress, done / runs, (done + 1) / runs))
            histories[name] = trainer.history
        save_file(networks.for_inference(weights), folder / f"fold_{member}.safetensors")
    write_spec(folder, _spec(planned[-1], folder.resolve().name))
    return histories


def _first_weights(recipe: Recipe, member: int) -> dict[str, Tensor]:
    if not recipe.start_from:
        return {}
    model, task = load_model(recipe.start_from), TASKS[recipe.task]
    if (model.spec.sequences, model.spec.outputs) != (task.inputs, task.outputs):
        raise InputError(f"{recipe.start_from} has other inputs or outputs than this recipe trains")
    return model.network(member % len(model.spec.weights)).state_dict()


def _spec(recipe: Recipe, name: str) -> ModelSpec:
    task, is_tumour = TASKS[recipe.task], recipe.task == "tumour"
    return ModelSpec(
        name=name,
        network=recipe.network,
        weights=tuple(f"fold_{member}.safetensors" for member in range(recipe.members)),
        sequences=task.inputs,
        outputs=task.outputs,
        activation=task.activation,
        axes="kji",
        patch=(recipe.patch,) * 3,
        normalisation=task.normalisation,
        spacing_mm=(task.spacing_mm,) * 3,
        blend="probabilities" if recipe.network["family"] == "mednext" else "logits",
        needs_stripped=recipe.task == "sequence" or not recipe.skull_share,
        optional_sequences=is_tumour and recipe.optional_sequences,
        any_window=recipe.network["family"] == "unet" or recipe.network.get("norm") == "batch",
        licence=recipe.licence,
        population=recipe.population,
    )
