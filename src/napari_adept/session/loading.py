"""Heavy libraries are imported on a thread of their own, so that a widget opens, and a job cancels, at once."""

from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from importlib import import_module

from napari_adept.progress import Progress, Steps

_importer = ThreadPoolExecutor(1)
_NEEDED_TO_SHOW_A_SAMPLE = (
    "session.opening",
    "session.study",
    "layers.sample_layers",
    "figures.groups",
    "figures.relations",
    "figures.diagnostics",
    "session.figure",
    "session.biology",
    "figures.biology",
)


@cache
def load_in_background(*modules: str) -> Future[object]:
    """Modules by their names within the package. Those that show a sample come first, and need not wait for torch."""
    if modules:
        load_in_background()
    names = modules or _NEEDED_TO_SHOW_A_SAMPLE
    return _importer.submit(lambda: [import_module(f"napari_adept.{name}") for name in names])


def loading(*modules: str) -> Steps[None]:
    future = load_in_background(*modules)
    while wait([future], timeout=0.05).not_done:
        yield Progress("Loading")
    future.result()
