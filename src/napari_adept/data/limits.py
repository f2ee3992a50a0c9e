"""Refuse, before it starts, a job that cannot finish."""

from contextlib import suppress
from pathlib import Path

import psutil

from napari_adept.errors import InputError

MAX_SPOTS = 5_000_000
SMALLER_INPUT = "open coarser bins, or keep one region with Explore > Edit"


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


def check_memory(n_bytes: float, advice: str = SMALLER_INPUT) -> None:
    free = available_memory()
    if n_bytes > free:
        raise InputError(
            f"This needs about {n_bytes / 1e9:.1f} GB of memory and {free / 1e9:.1f} GB is free: {advice}."
        )
