"""Heavy libraries are imported in the worker, so that a widget opens at once."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

from napari_adept.progress import Progress, Steps
from napari_adept.widgets.runner import Job, in_background


def load(module: str) -> Steps[ModuleType]:
    """One of our modules, by its name within the package."""
    yield Progress("Loading")
    return import_module(f"napari_adept.{module}")


def after_loading(module: str, start: Callable[[ModuleType], Steps[Any]]) -> Steps[Any]:
    return (yield from start((yield from load(module))))


@cache
def load_in_background(module: str) -> None:
    in_background(Job("Loading", lambda: load(module), on_done=lambda _: None))
