"""Heavy libraries are imported off the main thread, so that a widget opens at once."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

from napari_adept.progress import Progress, Steps
from napari_adept.widgets import backend

_importer = ThreadPoolExecutor(1)
"""Apart from the runner, so that opening a sample need not wait for torch."""


@cache
def load_backend() -> Future[None]:
    return _importer.submit(backend.import_all)


@cache
def load_in_background(module: str) -> Future[ModuleType]:
    """One of our modules, by its name within the package."""
    load_backend()
    return _importer.submit(import_module, f"napari_adept.{module}")


def load(module: str) -> Steps[ModuleType]:
    return waiting_for(load_in_background(module))


def waiting_for(loading: Future[Any]) -> Steps[Any]:
    while wait([loading], timeout=0.05).not_done:
        yield Progress("Loading")
    return loading.result()


def after_loading(module: str, start: Callable[[ModuleType], Steps[Any]]) -> Steps[Any]:
    return (yield from start((yield from load(module))))
