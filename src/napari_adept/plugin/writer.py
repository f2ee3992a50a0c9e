"""File > Save Selected Layers, to .h5ad."""

from pathlib import Path
from typing import Any

from napari_adept.errors import InputError
from napari_adept.layers.names import SESSION


def write_layers(path: str, layers: list[tuple[Any, dict[str, Any], str]]) -> list[str]:
    sessions = {meta["metadata"].get(SESSION) for _, meta, _ in layers} - {None}
    if len(sessions) != 1:
        raise InputError("Select the layers of one sample that napari-adept opened.")
    sessions.pop().save_now(Path(path))
    return [path]
