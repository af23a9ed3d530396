"""The whole way of a cohort."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from tumorseg.batch import workers
from tumorseg.batch.job import run_job
from tumorseg.batch.outcome import Job, Outcome, Status
from tumorseg.batch.summary import write_summary
from tumorseg.devices import choose_device
from tumorseg.errors import InputError
from tumorseg.export.atomic import check_room
from tumorseg.models.loading import load_models
from tumorseg.options import Options
from tumorseg.progress import Progress, silent
from tumorseg.study.cohort import find_studies


def run_batch(
    root: Path | str,
    output: Path | str,
    options: Options | None = None,
    *,
    processes: int = 1,
    scheduler: str | None = None,
    progress: Progress = silent,
    finished: Callable[[Outcome], object] = lambda outcome: None,
) -> list[Outcome]:
    """Segment every study under `root` that has no current result in `output`, and sum up."""
    options = _portable(options or Options())
    root, output = Path(root).resolve(), Path(output).resolve()
    if processes < 1:
        raise InputError("--jobs must be at least 1")
    check_room(output)
    if not scheduler:  # A mistake in these is no study's fault, and would fail every one.
        choose_device(options.device)
        load_models(options.models)
    progress("Finding studies", 0)
    studies = [study for study in find_studies(root) if study.folder != output or output == root]
    jobs = [Job(study, options, output / study.name) for study in studies]
    outcomes = {job.study.name: Outcome(job, Status.NOT_RUN) for job in jobs}
    running = (
        workers.on_cluster(run_job, jobs, scheduler)
        if scheduler
        else workers.on_this_machine(run_job, jobs, processes)
    )
    progress(f"0 of {len(jobs)} studies", 0)
    try:
        with closing(running):
            for count, outcome in enumerate(running, 1):
                outcomes[outcome.name] = outcome
                finished(outcome)
                progress(f"{count} of {len(jobs)} studies", count / len(jobs))
    finally:
        if any(outcome.status is not Status.NOT_RUN for outcome in outcomes.values()):
            write_summary(output, list(outcomes.values()))
    return list(outcomes.values())


def _portable(options: Options) -> Options:
    if options.reference or options.brain_mask:
        raise InputError("a reference or a brain mask belongs to one study, not to a batch")
    models = (str(Path(name).resolve()) if Path(name).exists() else name for name in options.models)
    return replace(options, models=tuple(models), atlas=options.atlas and options.atlas.resolve())
