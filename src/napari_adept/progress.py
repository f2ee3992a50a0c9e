"""Long jobs are generators: they yield `Progress` and return their result."""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Progress:
    stage: str
    done: float = 0
    total: float = 1
    preview: Any = None
    """An early result worth showing: domain codes, or the training curve so far."""
    is_final: bool = False
    """The next step cannot be taken back, so this is the last moment to cancel."""

    @property
    def fraction(self) -> float:
        return self.done / self.total


Steps: TypeAlias = Generator[Progress, None, T]
Listener: TypeAlias = Callable[[Progress], None]


def drain(steps: Steps[T], listener: Listener | None = None) -> T:
    with closing(steps):  # so that an interrupted job tidies up at once
        while True:
            try:
                progress = next(steps)
            except StopIteration as end:
                return end.value
            if listener:
                listener(progress)


def part(steps: Steps[T], start: float, stop: float, stage: str | None = None) -> Steps[T]:
    """Report `steps` as the stretch from `start` to `stop` of a larger job."""
    with closing(steps):
        while True:
            try:
                progress = next(steps)
            except StopIteration as end:
                return end.value
            done = start + (stop - start) * progress.fraction
            yield replace(progress, stage=stage or progress.stage, done=done, total=1)


def single(stage: str, job: Callable[[], T]) -> Steps[T]:
    """A plain function as a job of one step."""
    yield Progress(stage)
    return job()
