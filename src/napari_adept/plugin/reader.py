"""Drag and drop, and File > Open."""

from collections.abc import Callable
from pathlib import Path
from traceback import walk_stack
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from anndata import AnnData

    from napari_adept.layers.layer_data import LayerData


def get_reader(path: str | list[str]) -> Callable[[str | list[str]], list["LayerData"]] | None:
    """What holds no sample, such as a folder of photos or another program's .h5, is left to other readers."""
    from napari_adept.io.survey import is_sample

    return read_layers if is_sample(Path(path if isinstance(path, str) else path[0])) else None


def read_layers(path: str | list[str]) -> list[Any]:
    """A script gets its layers at once. A drop goes to the widget, which can ask, and keeps the window alive."""
    import napari

    from napari_adept.io.read import ReadOptions, read_steps
    from napari_adept.progress import drain

    paths = [path] if isinstance(path, str) else path
    if (viewer := napari.current_viewer()) is not None and _comes_from_the_window():
        from napari_adept.widgets.workspace import workspace_of

        workspace_of(viewer).open_dropped(paths)
        return [(None,)]  # napari's word for "read, but no layers"
    return as_layers(drain(read_steps(paths, ReadOptions())))


def _comes_from_the_window() -> bool:
    """napari does not tell a reader who is asking. Its drops and its File menu pass through the canvas widget."""
    return any(frame.f_globals.get("__name__") == "napari._qt.qt_viewer" for frame, _ in walk_stack(None))


def as_layers(adata: "AnnData") -> list["LayerData"]:
    import napari
    from napari.utils.notifications import show_info

    from napari_adept.layers.layer_data import opening_layers
    from napari_adept.layers.names import inert
    from napari_adept.layers.sample_layers import clear_the_way
    from napari_adept.progress import drain
    from napari_adept.session.opening import open_session

    session = drain(open_session(adata))
    if (viewer := napari.current_viewer()) is not None:
        clear_the_way(viewer, session)
        offer = f" {session.offer.description} The ADEPT widget can recover it." if session.offer else ""
        show_info(inert(session.sample.summary + offer))
    return opening_layers(session)
