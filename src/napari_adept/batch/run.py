"""Run tasks in parallel, skip what is finished, and list how each went."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import asdict
from multiprocessing import get_context
from pathlib import Path

import pandas as pd

from napari_adept.batch.task import FAILED, Outcome, Task, run_task
from napari_adept.errors import InputError
from napari_adept.io.files import file_names
from napari_adept.io.tables import write_table
from napari_adept.progress import Progress, Steps

SUMMARY = "summary.csv"
_WORKER_DIED = Outcome(FAILED, message="Its worker stopped, perhaps out of memory: run it again with --jobs 1.")
_GENERIC_NAMES = ("outs", "filtered_feature_bc_matrix", "cell_feature_matrix")
_MOST_DEFAULT_JOBS = 4


def output_paths(inputs: Sequence[Path], folder: Path) -> list[Path]:
    """Named after the inputs. Inputs that share a name get their parent folders' too."""
    trails = [
        [
            p
            for p in (
                *path.parent.parts,
                path.name.removesuffix(".gz") if path.is_dir() else Path(path.name.removesuffix(".gz")).stem,
            )
            if p not in _GENERIC_NAMES
        ]
        for path in inputs
    ]
    names = []
    for trail in trails:
        depth = next((n for n in range(1, len(trail)) if sum(other[-n:] == trail[-n:] for other in trails) == 1), 1)
        names.append("_".join(trail[-depth:]))
    return [folder / f"{name}.h5ad" for name in file_names(names)]


def run_batch(tasks: Sequence[Task], folder: Path, jobs: int | None, scheduler: str | None) -> Steps[pd.DataFrame]:
    given = {path.resolve() for task in tasks for path in task.inputs}
    if clashing := [task.output for task in tasks if task.output.resolve() in given]:
        raise InputError(f"{clashing[0].name} is an input, which is never overwritten: choose another folder.")
    outcomes = {task: task.finished_outcome() for task in tasks}
    waiting = [task for task, outcome in outcomes.items() if outcome is None]

    def summarise() -> pd.DataFrame:
        rows = [
            {
                "sample": task.output.stem,
                "input": str(task.inputs[0]),
                **asdict(outcome or Outcome("waiting")),
            }
            for task, outcome in outcomes.items()
        ]
        table = pd.DataFrame(rows).astype({"spots": "Int64", "domains": "Int64"})
        write_table(table, folder / SUMMARY)
        return table

    table = summarise()
    yield Progress("Clustering samples", 0, len(waiting) or 1)
    if waiting:
        finishing = _on_dask(waiting, scheduler) if scheduler else _on_this_machine(waiting, jobs)
        for done, (task, outcome) in enumerate(finishing, start=1):
            outcomes[task] = outcome
            table = summarise()
            yield Progress(f"{done} of {len(waiting)} samples", done, len(waiting))
    return table


def _on_this_machine(tasks: Sequence[Task], jobs: int | None) -> Iterator[tuple[Task, Outcome]]:
    cores = os.cpu_count() or 1
    jobs, interrupted = min(jobs or min(cores, _MOST_DEFAULT_JOBS), len(tasks)), []
    with ProcessPoolExecutor(jobs, get_context("spawn")) as pool:
        futures = {pool.submit(run_task, task, max(1, cores // jobs)): task for task in tasks}
        try:
            for future in as_completed(futures):
                if isinstance(future.exception(), BrokenProcessPool):
                    interrupted.append(futures[future])
                else:
                    yield futures[future], future.result()
        finally:
            pool.shutdown(cancel_futures=True)
    # One dying process takes the whole pool with it, so give each task that was cut off a pool of its own.
    for task in interrupted:
        yield from [(task, _WORKER_DIED)] if len(tasks) == 1 else _on_this_machine([task], 1)


def _on_dask(tasks: Sequence[Task], scheduler: str) -> Iterator[tuple[Task, Outcome]]:
    try:
        import distributed
    except ImportError:
        raise InputError("--scheduler needs Dask: install napari-adept with its 'dask' extra.") from None
    try:
        client = distributed.Client(scheduler, timeout=10)
    except (OSError, ValueError):
        raise InputError(f"No Dask scheduler answers at {scheduler}: check the address.") from None
    with client:
        futures = {client.submit(run_task, task, pure=False): task for task in tasks}
        for future in distributed.as_completed(futures):
            try:
                yield futures[future], future.result()
            except distributed.KilledWorker:
                yield futures[future], _WORKER_DIED
            except Exception as error:
                yield futures[future], Outcome(FAILED, message=f"The cluster could not run it: {error!r}")
