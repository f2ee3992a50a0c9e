"""Refuse, before it starts, a job that cannot finish."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import psutil

from napari_adept.errors import InputError, NotEnoughMemory

MAX_SPOTS = 5_000_000
SMALLER_INPUT = "open coarser bins, or keep one region with Explore > Edit"
_memory_is_ignored = ContextVar("memory_is_ignored", default=False)


def available_memory() -> int:
    """Bytes that this process can still take, under the caps of a cluster job or a container too."""
    process = psutil.Process()
    room = [psutil.virtual_memory().available]
    if hasattr(psutil, "RLIMIT_AS") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        room.append(cap - process.memory_info().vms)
    with suppress(OSError):
        group = Path("/sys/fs/cgroup" + Path("/proc/self/cgroup").read_text().rpartition("::")[2].strip())
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):
                room.append(int((folder / "memory.max").read_text()) - process.memory_info().rss)
    return max(0, min(room))


def check_spots(n_spots: int) -> None:
    if n_spots > MAX_SPOTS:
        raise InputError(f"{n_spots:,} spots is over the limit of {MAX_SPOTS:,}: {SMALLER_INPUT}.")


@contextmanager
def ignore_memory(ignore: bool = True) -> Iterator[None]:
    """Within this `with` block, nothing is refused for the memory that it is estimated to need.

    Args:
        ignore: False leaves the estimates in force.
    """
    token = _memory_is_ignored.set(ignore)
    try:
        yield
    finally:
        _memory_is_ignored.reset(token)


def check_memory(n_bytes: float, advice: str = SMALLER_INPUT) -> None:
    free = available_memory()
    if n_bytes > free and not _memory_is_ignored.get():
        raise NotEnoughMemory(
            f"This needs about {n_bytes / 1e9:.1f} GB of memory and {free / 1e9:.1f} GB is free: {advice}"
        )
