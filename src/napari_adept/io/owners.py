"""Files in use are named after their process, so that what a killed one left behind can be told apart."""

import re
from functools import cache
from pathlib import Path

import platformdirs
import psutil


def cache_folder(name: str) -> Path:
    return platformdirs.user_cache_path("napari-adept") / name


def owner_tag() -> str:
    return _tag(psutil.Process())


@cache
def _tag(process: psutil.Process) -> str:
    """With the time of its start, since a process number is used again after a restart."""
    return f"pid{process.pid}t{int(process.create_time())}"


def is_owned(path: Path) -> bool:
    """Whether the process in this file's name is still running."""
    if (match := re.search(r"pid(\d+)t\d+", path.name)) is None:
        return False
    try:
        process = psutil.Process(int(match[1]))
        return _tag(process) == match[0] and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
