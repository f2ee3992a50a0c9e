"""Unsaved work is copied to the user's cache, and offered back when the same counts are opened after a crash."""

import logging
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from uuid import uuid4
from weakref import WeakSet

import h5py

from napari_adept.data.keys import FORMAT_VERSION
from napari_adept.io.owners import cache_folder, is_owned, owner_tag
from napari_adept.session.work import Work

LARGEST_CACHE_BYTES = 1_000_000_000
_writer = ThreadPoolExecutor(1)
"""One thread, so that writes and deletions happen in order. Python waits for it before it exits."""
_open: WeakSet["Recovery"] = WeakSet()


@dataclass(frozen=True)
class Offer:
    path: Path
    description: str


class Recovery:
    def __init__(self, digest: str) -> None:
        """`digest` stands for the counts, so the work is found from a moved input, and from a saved result too."""
        self._digest, self._folder = digest, cache_folder("unsaved")
        self.path = self._folder / f"{digest}-{owner_tag()}-{uuid4().hex[:8]}.h5"
        self.has_failed = False
        self._waiting: Future[None] | None = None
        _open.add(self)

    def keep(self, work: Work, description: str, last_saved: str) -> None:
        """In the background. `last_saved` is the stamp of the result file that the work goes on from, if any."""
        attributes = {"description": description, "last_saved": last_saved, "format": str(FORMAT_VERSION)}
        self._instead(_writer.submit(self._write, work, attributes))

    def forget(self) -> None:
        self._instead(_writer.submit(_delete, self.path))

    def release(self) -> None:
        """The sample is closed, so whatever is still kept may be offered."""
        _open.discard(self)

    def find(self, opened_result: str) -> Offer | None:
        """The latest work on these counts. A saved result is offered only the work that went on from it."""
        wait_for_writes()
        for path in _newest_first(self._folder, f"{self._digest}-*.h5"):
            with suppress(OSError, KeyError, ValueError):
                with h5py.File(path, locking=False) as file:
                    facts = dict(file.attrs)
                fits = opened_result in ("", facts["last_saved"]) and int(facts["format"]) <= FORMAT_VERSION
                if fits and not _is_in_use(path):
                    time = f"{datetime.fromtimestamp(path.stat().st_mtime):%d %b at %H:%M}".lstrip("0")
                    return Offer(path, f"There is unsaved work on this sample from {time}: {facts['description']}.")
        return None

    def adopt(self, offer: Offer) -> None:
        with suppress(OSError):
            offer.path.replace(self.path)

    def decline(self, offer: Offer) -> None:
        _delete(offer.path)

    def _instead(self, task: Future[None]) -> None:
        if self._waiting:
            self._waiting.cancel()
        self._waiting = task

    def _write(self, work: Work, attributes: dict[str, str]) -> None:
        try:
            work.write(self.path, attributes)
            self.has_failed = False
        except Exception:
            self.has_failed = True
            logging.getLogger(__name__).info("Unsaved work could not be copied to the cache", exc_info=True)
        room = LARGEST_CACHE_BYTES
        for path in _newest_first(self._folder, "[!.]*.h5"):
            with suppress(OSError):
                if (room := room - path.stat().st_size) < 0 and not _is_in_use(path):
                    path.unlink()


def wait_for_writes() -> None:
    _writer.submit(int).result()


def _is_in_use(path: Path) -> bool:
    return any(each.path == path for each in list(_open)) if owner_tag() in path.name else is_owned(path)


def _newest_first(folder: Path, pattern: str) -> list[Path]:
    times = {}
    for path in folder.glob(pattern):
        with suppress(OSError):  # another window may be deleting it
            times[path] = path.stat().st_mtime_ns
    return sorted(times, key=times.__getitem__, reverse=True)


def _delete(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
