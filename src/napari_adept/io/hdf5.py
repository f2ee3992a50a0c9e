"""Write HDF5 in a way that survives a full disk.

Once one of its writes has failed, the HDF5 library crashes the process on closing the file. So it is never told.
"""

import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import anndata
import h5py

from napari_adept.errors import InputError
from napari_adept.progress import Progress, Steps

_LARGEST_METADATA = 1 << 20


class _UnfailingFile(io.RawIOBase):
    """After a failure it holds small writes in memory, because HDF5 reads its own bookkeeping back."""

    def __init__(self, file: io.FileIO) -> None:
        self._file, self._position, self._end = file, 0, 0
        self._held: list[tuple[int, bytes]] = []
        self.failure: OSError | None = None

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._end}[whence]
        return self._position

    def write(self, buffer: Any) -> int:
        data, start = memoryview(buffer).cast("B"), self._position
        self._position = stop = start + len(data)
        self._end, written = max(self._end, stop), 0
        try:
            while not self.failure and written < len(data):
                self._file.seek(start + written)
                written += self._file.write(data[written:])
        except OSError as error:
            self.failure = error.with_traceback(None)
        if self.failure and len(data) <= _LARGEST_METADATA:
            self._held.append((start, bytes(data)))
        return len(data)

    def readinto(self, buffer: Any) -> int:
        data, start = memoryview(buffer).cast("B"), self._position
        self._position = stop = start + len(data)
        self._file.seek(start)
        data[:] = self._file.read(len(data)).ljust(len(data), b"\0")
        for at, held in self._held:
            if (low := max(at, start)) < (high := min(at + len(held), stop)):
                data[low - start : high - start] = held[low - at : high - at]
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        self._end = self._position if size is None else size
        try:
            self._file.truncate(self._end)
        except OSError as error:
            self.failure = self.failure or error.with_traceback(None)
        return self._end


def write_elements(path: Path, elements: Mapping[str, Any], attributes: Mapping[str, str]) -> Steps[None]:
    """In AnnData's encodings. A full disk is an ordinary OSError."""
    with path.open("wb+", buffering=0) as raw:
        guarded = _UnfailingFile(raw)
        with h5py.File(guarded, "w") as file:
            file.attrs.update(attributes)
            for done, (name, element) in enumerate(elements.items()):
                if guarded.failure:
                    break
                yield Progress("Saving", done, len(elements))
                _write_element(file, name, element)
    if guarded.failure:
        raise guarded.failure


def _write_element(file: h5py.File, name: str, element: Any) -> None:
    slot, _, field = name.partition("/")
    try:
        with anndata.settings.override(allow_write_nullable_strings=True):
            anndata.io.write_elem(file[slot] if field else file, field or slot, element)
    except MemoryError:
        raise
    except Exception as error:
        cause = " ".join(" ".join([str(error), *getattr(error, "__notes__", [])]).split())[:200].rstrip(".")
        place = f"{slot}[{field!r}]" if field else slot
        raise InputError(f"{place} holds something that an .h5ad cannot ({cause}): remove or convert it.") from error
