"""Jobs with progress, cancelling and messages. They take turns, a step at a time."""

import logging
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from threading import Lock
from time import monotonic
from typing import Any, Protocol, TypeAlias

from psygnal import Signal

from napari_adept.data.limits import ignore_memory
from napari_adept.errors import ChoiceNeeded, InputError, NotEnoughMemory, Overrulable, PartMissing, explain
from napari_adept.progress import Progress, Steps

RUN, RECUT, SUGGEST, SPLIT, IMPUTE = "Run", "Re-cut", "Suggest", "Split", "SAE-Impute"
BORDER = "Border"
OPEN, SAVE, EXPORT, SAVE_FIGURE = "Open", "Save", "Export", "Save figure"

_ONE_STEP_AT_A_TIME = Lock()
"""For the whole process: two threads inside numba's parallel code can abort it."""
_NEXT_IN_LINE = Lock()
"""Without this, the thread that has just finished a step would always win the next one."""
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
    answers: dict[str, Any] = field(default_factory=dict)
    ignores_memory: bool = False
    progress: Progress = field(default=Progress("Starting"), init=False)
    preview: Any = field(default=None, init=False)
    """The latest."""
    is_cancelled: bool = field(default=False, init=False)
    _is_committed: bool = field(default=False, init=False)
    _deciding: Any = field(default_factory=Lock, init=False)

    def cancel(self) -> bool:
        """False when it is too late: the job has begun a step that cannot be taken back."""
        with self._deciding:
            self.is_cancelled = not self._is_committed
        return self.is_cancelled

    def work(self) -> "Reports":
        """Errors are yielded, because napari's worker swallows a RuntimeError without a signal."""
        steps, reported, stage = self._all_steps(), 0.0, ""
        try:
            with closing(steps):
                while not self.is_cancelled:
                    progress = self._take_a_turn(steps)
                    with self._deciding:
                        self._is_committed |= progress.is_final and not self.is_cancelled
                    is_due = progress.stage != stage or monotonic() > reported + _REPORT_INTERVAL
                    if is_due or progress.is_final or progress.preview is not None:
                        reported, stage = monotonic(), progress.stage
                        yield self, progress
        except StopIteration as end:
            yield self, Ended(end.value)
        except Exception as error:
            if not isinstance(error, InputError):
                logging.getLogger(__name__).exception("%s failed", self.name)
            yield self, Ended(error=error.with_traceback(None))

    def _all_steps(self) -> Steps[Any]:
        return (yield from self.steps(**self.answers))

    def _take_a_turn(self, steps: Steps[Any]) -> Progress:
        with _NEXT_IN_LINE:
            _ONE_STEP_AT_A_TIME.acquire()
        try:
            with ignore_memory(self.ignores_memory):
                return next(steps)
        finally:
            _ONE_STEP_AT_A_TIME.release()


@dataclass(frozen=True)
class Ended:
    result: Any = None
    error: Exception | None = None


Report: TypeAlias = tuple[Job, Progress | Ended]
Reports: TypeAlias = Generator[Report, None, None]


@dataclass(frozen=True)
class Message:
    text: str = ""
    is_problem: bool = False
    override: tuple[str, Job] | None = None
    """Where the user may overrule a refusal: the words for the button, and the job to try again."""
    missing: str | None = None
    """The option under which that job takes the path of a file that was not found."""


class Host(Protocol):
    def launch(self, job: Job, deliver: Callable[[Report], None]) -> None:
        """Have the job worked through, and its reports delivered on the thread that called this."""

    def ask(self, question: ChoiceNeeded) -> str | None:
        """None where the user declines."""

    def find_file(self) -> str | None:
        """None where the user declines."""


class InlineHost:
    """Without a window, a job runs to its end at once, and a question is an error."""

    def launch(self, job: Job, deliver: Callable[[Report], None]) -> None:
        for report in job.work():
            deliver(report)

    def ask(self, question: ChoiceNeeded) -> str | None:
        raise question

    def find_file(self) -> str | None:
        return None


class JobQueue:
    """Every method is called, and every callback runs, on the thread that owns the sample."""

    changed = Signal()
    """A job began or ended, or the message changed."""
    progressed = Signal()
    said = Signal()

    def __init__(self, host: Host | None = None) -> None:
        self.host, self.message = host or InlineHost(), Message()
        self.running: list[Job] = []

    def find(self, *names: str) -> Job | None:
        return next((job for job in self.running if job.name in names), None)

    def start(self, job: Job) -> None:
        self.running = [*(each for each in self.running if each.name != job.name or not each.cancel()), job]
        self.changed.emit()
        self.host.launch(job, self._deliver)

    def cancel(self, job: Job) -> None:
        """At the user's wish."""
        if self._stop([job]):
            self.say("Cancelled.")

    def drop(self, *names: str) -> bool:
        """Quietly. Returns whether there was any such job."""
        return self._stop([job for job in self.running if job.name in names])

    def overrule(self) -> None:
        if override := self.message.override:
            found = {self.message.missing: self.host.find_file()} if self.message.missing else {}
            if all(found.values()):
                self.say("")
                self.start(replace(override[1], answers={**override[1].answers, **found}))

    def say(self, text: str, is_problem: bool = False) -> None:
        self._show(Message(text, is_problem))

    def attempt(self, action: Callable[[], object]) -> None:
        """Do something quick, and show bad input as a sentence in place of any earlier one."""
        if self.message.is_problem:
            self.say("")
        try:
            action()
        except InputError as error:
            self.say(str(error), is_problem=True)

    def _show(self, message: Message) -> None:
        self.message = message
        self.said.emit()
        self.changed.emit()

    def _stop(self, jobs: list[Job]) -> bool:
        """The job is off the list at once; its worker stops at the next step, and its result is dropped."""
        stopped = [job for job in jobs if job in self.running and job.cancel()]
        self.running = [job for job in self.running if job not in stopped]
        for job in stopped:
            if job.on_stopped:
                job.on_stopped()
        if stopped:
            self.changed.emit()
        return bool(stopped)

    def _deliver(self, report: Report) -> None:
        job, news = report
        if job not in self.running:
            return
        if isinstance(news, Progress):
            job.progress, job.preview = news, job.preview if news.preview is None else news.preview
            if news.preview is not None and job.on_preview:
                job.on_preview(news.preview)
            self.progressed.emit()
            return
        self.running.remove(job)
        try:
            if news.error:
                self._fail(job, news.error)
            else:
                job.on_done(news.result)
        except InputError as error:
            self._fail(job, error)
        finally:
            self.changed.emit()

    def _fail(self, job: Job, error: Exception) -> None:
        message = Message(explain(error), is_problem=True)
        if isinstance(error, Overrulable):
            ignores_memory = job.ignores_memory or isinstance(error, NotEnoughMemory)
            again = replace(job, answers={**job.answers, **error.options}, ignores_memory=ignores_memory)
            message = Message(f"{error.sentence}.", True, (error.button, again))
        if isinstance(error, PartMissing):
            message = Message(f"{error.sentence}, or point at it.", True, ("Find the file…", job), error.option)
        if isinstance(error, ChoiceNeeded):
            with suppress(ChoiceNeeded):
                if answer := self.host.ask(error):
                    self.start(replace(job, answers={**job.answers, error.option: answer}))
                    return
                message = Message("Cancelled.")
        if job.on_stopped:
            job.on_stopped()
        self._show(message)
