"""What was opened or saved last."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from napari_adept.errors import InputError
from napari_adept.io.files import PathLike, write_text
from napari_adept.io.owners import cache_folder

_MOST = 10


def recent_inputs() -> list[list[str]]:
    """The latest first. A study is a list of several paths."""
    with suppress(OSError, ValueError, TypeError):
        return [paths for paths in json.loads(_file().read_bytes()) if all(Path(path).exists() for path in paths)]
    return []


def remember_input(paths: Sequence[PathLike]) -> None:
    entry = [str(Path(path).absolute()) for path in paths]
    with suppress(OSError, InputError):
        write_text(_file(), json.dumps([entry, *(other for other in recent_inputs() if other != entry)][:_MOST]))


def _file() -> Path:
    return cache_folder("recent") / "inputs.json"
