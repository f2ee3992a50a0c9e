"""The only thread worker: runs jobs in turn, with progress, cancelling and messages."""

import logging
import warnings
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from threading import Event, Lock
from time import monotonic
from typing import Any

from napari.qt.threading import create_worker
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QInputDialog, QProgressBar, QVBoxLayout, QWidget

from napari_adept.errors import ChoiceNeeded, InputError, explain
from napari_adept.layers.names import inert
from napari_adept.progress import Progress, Steps
from napari_adept.widgets.loading import load_backend, waiting_for
from napari_adept.widgets.parts import Text, button, fill, row

_ONE_STEP_AT_A_TIME = Lock()
"""Across all widgets: two threads inside numba's parallel code can abort the process."""
_REPORT_INTERVAL = 0.05


@dataclass(eq=False)
class Job:
    name: str
    """A new job replaces one of the same name."""
    steps: Callable[..., Steps[Any]]
    """Called in the worker, with the user's `answers` to any questions that it raised."""
    on_done: Callable[[Any], object]
    on_preview: Callable[[Any], object] | None = None
    on_stopped: Callable[[], object] | None = None
    """After a failure or a cancel."""
    outlives_sample: bool = False
    """A save or an export goes on when the user turns to another sample."""
    answers: dict[str, str] = field(default_factory=dict)
    cancelled: Event = field(default_factory=Event)


@dataclass(frozen=True)
class _Ended:
    result: Any = None
    error: Exception | None = None


def _cancel(jobs: list[Job]) -> None:
    for job in jobs:
        job.cancelled.set()


def _once_loaded(job: Job) -> Steps[Any]:
    # A running worker turns every warning into a pop-up, libraries' notes to their developers too.
    warnings.filterwarnings("ignore", category=DeprecationWarning, module="torch")
    warnings.filterwarnings("ignore", category=SyntaxWarning, module="docrep")
    yield from waiting_for(load_backend())
    return (yield from job.steps(**job.answers))


def _working_on(job: Job) -> Generator[tuple[Job, Progress | _Ended], None, None]:
    """Errors are yielded, because napari's worker swallows a RuntimeError without a signal."""
    steps, reported, stage = _once_loaded(job), 0.0, ""
    try:
        while not job.cancelled.is_set():
            with _ONE_STEP_AT_A_TIME:
                progress = next(steps)
            if progress.preview is not None or progress.stage != stage or monotonic() > reported + _REPORT_INTERVAL:
                reported, stage = monotonic(), progress.stage
                yield job, progress
    except StopIteration as end:
        yield job, _Ended(end.value)
    except Exception as error:
        if not isinstance(error, InputError):
            logging.getLogger(__name__).exception("%s failed", job.name)
        yield job, _Ended(error=error.with_traceback(None))
    finally:
        steps.close()


class Runner(QWidget):
    busy_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        jobs: list[Job] = []
        self._jobs = jobs
        """The first is running."""
        self.bar, self.stage, self.message = QProgressBar(), Text(), Text()
        self.bar.setRange(0, 100)
        self.cancel_button = button("Cancel", self.cancel)
        self._progress_row = row(self.bar, self.cancel_button)
        fill(QVBoxLayout(self), self._progress_row, self.stage, self.message)
        self._progress_row.hide()
        self.destroyed.connect(lambda: _cancel(jobs))

    @property
    def is_busy(self) -> bool:
        return bool(self._jobs)

    def has(self, name: str) -> bool:
        return any(job.name == name for job in self._jobs)

    def start(self, job: Job) -> None:
        running = self._jobs[:1]
        for replaced in (each for each in self._jobs if each.name == job.name):
            replaced.cancelled.set()
        self._jobs[:] = [*(each for each in self._jobs if each.name != job.name), job]
        if not running:
            self.message.say("")
        if self._jobs[:1] != running:
            self._run_next()

    def cancel(self) -> None:
        self._stop(list(self._jobs))
        self.message.say("Cancelled.")

    def drop(self, *names: str) -> None:
        self._stop([job for job in self._jobs if job.name in names])

    def leave_sample(self) -> None:
        stopped = [job for job in self._jobs if not job.outlives_sample]
        self._stop(stopped)
        self.message.say("Cancelled, because the sample was closed or changed." if stopped else "")

    def _stop(self, stopped: list[Job]) -> None:
        """The widget is free at once; the worker stops at its next step and its result is dropped."""
        was_running = bool(self._jobs) and self._jobs[0] in stopped
        self._jobs[:] = [job for job in self._jobs if job not in stopped]
        for job in stopped:
            job.cancelled.set()
            if job.on_stopped:
                job.on_stopped()
        if was_running:
            self._run_next()

    def attempt(self, action: Callable[[], object]) -> None:
        """Do something quick on the main thread, and show bad input as a sentence."""
        try:
            action()
        except InputError as error:
            self.message.say(str(error), is_problem=True)

    def _run_next(self) -> None:
        self._progress_row.setVisible(self.is_busy)
        self.stage.say("Starting" if self.is_busy else "")
        self.bar.setValue(0)
        if self._jobs:
            worker = create_worker(_working_on, self._jobs[0], _start_thread=False)
            worker.yielded.connect(self._on_report)
            worker.start()
        self.busy_changed.emit()

    def _on_report(self, report: tuple[Job, Progress | _Ended]) -> None:
        job, news = report
        if self._jobs[:1] != [job]:
            return
        if isinstance(news, Progress):
            self.stage.say(news.stage)
            self.bar.setValue(round(100 * news.fraction))
            if news.preview is not None and job.on_preview:
                job.on_preview(news.preview)
            return
        self._jobs.pop(0)
        self._run_next()
        if news.error is None:
            self.attempt(lambda: job.on_done(news.result))
        elif isinstance(news.error, ChoiceNeeded) and (answer := self._ask(news.error)):
            job.answers[news.error.option] = answer
            self.start(job)
        else:
            if job.on_stopped:
                job.on_stopped()
            declined = isinstance(news.error, ChoiceNeeded)
            self.message.say("Cancelled." if declined else explain(news.error), is_problem=not declined)

    def _ask(self, question: ChoiceNeeded) -> str | None:
        answer, accepted = QInputDialog.getItem(self, "ADEPT", inert(question.question), question.choices, 0, False)
        return answer if accepted else None
