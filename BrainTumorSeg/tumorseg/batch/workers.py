"""Where the jobs of a batch run: in processes on this machine, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack

from tumorseg.batch.outcome import Job, Outcome
from tumorseg.errors import InputError

Work = Callable[[Job], Outcome]

_KILLED = "its process was killed, by lack of memory or a crash; try fewer --jobs"


def on_this_machine(work: Work, jobs: list[Job], processes: int) -> Generator[Outcome, None, None]:
    """Each process keeps its models loaded, and has its own pool, so that it dies alone."""
    threads = max(1, (os.cpu_count() or 1) // processes) if processes > 1 else None
    waiting = jobs[::-1]
    running: dict[Future[Outcome], tuple[Job, ProcessPoolExecutor]] = {}
    idle: list[ProcessPoolExecutor] = []
    context = multiprocessing.get_context("spawn")
    with ExitStack() as pools:
        while waiting or running:
            while waiting and len(running) < processes:
                pool = (
                    idle.pop()
                    if idle
                    else pools.enter_context(
                        ProcessPoolExecutor(1, context, _start_worker, (threads,))
                    )
                )
                job = waiting.pop()
                running[pool.submit(work, job)] = job, pool
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job, pool = running.pop(future)
                if isinstance(future.exception(), BrokenProcessPool):
                    yield job.failed(_KILLED)
                else:
                    idle.append(pool)
                    yield future.result()


def _start_worker(threads: int | None) -> None:
    if threads:
        for name in ("OMP_NUM_THREADS", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"):
            os.environ.setdefault(name, str(threads))
    # A result is written whole or not at all, so Ctrl-C may end a worker on the spot.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def on_cluster(work: Work, jobs: list[Job], scheduler: str) -> Generator[Outcome, None, None]:
    """Dask gives the job of a lost worker to another, and gives up on one that kills several."""
    try:
        from distributed import Client, as_completed
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'tumorseg[cluster]'") from None
    try:
        client = Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler}") from error
    with client:
        running = {client.submit(_alone, work, job, pure=False): job for job in jobs}
        for future in as_completed(running, loop=client.loop):
            job = running.pop(future)
            failure = future.exception()
            yield job.failed(f"on the cluster: {failure!r}") if failure else future.result()
            future.release()


_one_at_a_time = threading.Lock()


def _alone(work: Work, job: Job) -> Outcome:
    """A worker's threads would share its networks and its memory; one study uses all its cores."""
    with _one_at_a_time:
        return work(job)
