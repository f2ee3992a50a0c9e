"""File > Save Selected Layers, to .h5ad."""

from typing import Any

from napari_adept.errors import InputError


def write_layers(path: str, layers: list[tuple[Any, dict[str, Any], str]]) -> list[str]:
    from napari_adept.io.h5ad import save

    found = {id(adata): adata for _, meta, _ in layers if (adata := meta["metadata"].get("adata")) is not None}
    if len(found) != 1:
        raise InputError("Select the layers of one sample that napari-adept opened.")
    save(found.popitem()[1], path)
    return [path]
