"""How each sample of a batch went. The file is true whenever it is read, even after the command was killed."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, fields
from pathlib import Path

import pandas as pd

from napari_adept.batch.task import UNFINISHED, Outcome, Task
from napari_adept.errors import InputError
from napari_adept.io.tables import write_table

_NAMES = ("summary.csv", *(f"summary_{number}.csv" for number in range(2, 10)))
_COLUMNS = ["sample", "input", *(field.name for field in fields(Outcome))]
_NOT_YET = Outcome(UNFINISHED, message="If the command has stopped, run it again to go on from here.")


class Summary:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._path: Path | None = None
        self._outcomes: dict[Task, Outcome | None] = {}

    @property
    def unfinished(self) -> list[Task]:
        return [task for task, outcome in self._outcomes.items() if outcome is None]

    @property
    def table(self) -> pd.DataFrame:
        rows = [
            (task.output.stem, str(task.inputs[0]), *asdict(outcome or _NOT_YET).values())
            for task, outcome in self._outcomes.items()
        ]
        return pd.DataFrame(rows, columns=_COLUMNS).astype({"spots": "Int64", "domains": "Int64"})

    @property
    def whereabouts(self) -> str:
        if self._path is None:
            return f"No summary could be written into {self._folder}."
        reason = "" if self._path.name == _NAMES[0] else f", since {_NAMES[0]} is in use or is your own file"
        return f"The summary is in {self._path}{reason}."

    def update(self, outcomes: Mapping[Task, Outcome | None]) -> None:
        """A file that is open in a spreadsheet must not stop the batch, so the next free name is taken."""
        self._outcomes |= outcomes
        self._path = next((path for name in _NAMES if self._write(path := self._folder / name)), None)

    def _write(self, path: Path) -> bool:
        with suppress(InputError, OSError):
            if not path.exists() or path.read_bytes().startswith(",".join(_COLUMNS).encode() + b"\n"):
                write_table(self.table, path)
                return True
        return False
