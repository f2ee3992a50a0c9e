"""Long jobs are generators: they yield `Progress` and return their result."""

from collections.abc import Callable, Generator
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

    @property
    def fraction(self) -> float:
        return self.done / self.total


Steps: TypeAlias = Generator[Progress, None, T]
Listener: TypeAlias = Callable[[Progress], None]


def drain(steps: Steps[T], listener: Listener | None = None) -> T:
    while True:
        try:
            progress = next(steps)
        except StopIteration as end:
            return end.value
        if listener:
            listener(progress)


def part(steps: Steps[T], start: float, stop: float, stage: str | None = None) -> Steps[T]:
    """Report `steps` as the stretch from `start` to `stop` of a larger job."""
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
