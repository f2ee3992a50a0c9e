"""Where the spots are."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from napari_adept.data import keys
from napari_adept.data.ids import positions_in_ids
from napari_adept.data.source import source
from napari_adept.errors import InputError

EMBEDDINGS = r"umap|t.?sne|pca|diffmap|draw.graph|phate|latent|embed|harmony|scvi|projection"
_USUAL_ARRAYS = ("spatial", "x_spatial", "spatial_coords", "coords", "coordinates", "x_xy", "xy")
_ARRAY_WORDS = r"spatial|coord|centroid|global|pixel|(?<![a-z])(xyz?|locs?|locations?|pos|positions?)(?![a-z])"
_AXIS_WORDS = r"coord(inate)?s?|pos(ition)?|loc(ation)?|spatial|spot|cell|adj(usted)?|aligned|array|px|um|mm|microns?"
_PIXEL_COLUMNS = (
    ("col", "row", r"pxl(infullres)?|image|pixel"),
    ("x", "y", r"(cell)?(centroid|center|centre)(um|px)?|.*global.*|slide(mm|um)"),
    ("x", "y", r"pixel|pxl|image"),
    ("x", "y", r"new"),
    ("x", "y", r""),
    ("x", "y", rf"({_AXIS_WORDS})+"),
)
"""What two names differ in, and what else they may hold. The likelier to fit an image come first."""
_GRID_COLUMNS = (("col", "row", r"(array)?"),)


def coordinate_columns(names: Iterable[Any], or_grid: bool = True) -> list[Any] | None:
    """Which of a table's columns are x and y. With `or_grid`, an array's columns and rows will do."""
    plain = {re.sub(r"[\W_]", "", str(name).lower()): name for name in reversed(list(names))}
    for x, y, rest in _PIXEL_COLUMNS + (_GRID_COLUMNS if or_grid else ()):
        for name in (name for name in reversed(plain) if x in name):
            for before, after in ((name[: at.start()], name[at.end() :]) for at in re.finditer(x, name)):
                if before + y + after in plain and re.fullmatch(rest, before + after):
                    return [plain[name], plain[before + y + after]]
    return None


def true_to_scale(xy: np.ndarray, names: list[Any]) -> np.ndarray:
    """Visium numbers its columns in half steps, so its rows are further apart than their numbers say."""
    is_grid = coordinate_columns(names, or_grid=False) is None
    return xy * [1, np.sqrt(3)] if is_grid and (xy.sum(axis=1) % 2 == 0).all() else xy


def find_coordinates(adata: AnnData) -> np.ndarray | None:
    """The (x, y) of every spot, or None for data that has no positions."""
    name = coordinates_key(adata)
    found = adata.obs if name is None else adata.obsm[name]
    if isinstance(found, pd.DataFrame) and (columns := coordinate_columns(found.columns)):
        return true_to_scale(found[columns].apply(pd.to_numeric, errors="coerce").to_numpy(np.float64), columns)
    if name is None:
        return positions_in_ids(adata.obs_names)
    xy = np.asarray(found, dtype=np.float64)
    if xy.ndim != 2 or xy.shape[1] < 2:
        raise InputError("The coordinates need two columns: store x and y in obsm['spatial'].")
    return xy[:, :2]


def find_heights(adata: AnnData) -> np.ndarray | None:
    """The z of every spot, where the data has one."""
    for table in (adata.obsm.get(coordinates_key(adata)), adata.obs):
        if isinstance(table, pd.DataFrame) and (names := [name for name in table if str(name).lower() == "z"]):
            if pd.api.types.is_numeric_dtype(table[names[0]]):
                return table[names[0]].to_numpy(np.float64)
        elif isinstance(table, np.ndarray) and table.shape[1] == 3:
            return table[:, 2].astype(np.float64)
    return None


def coordinates_key(adata: AnnData) -> str | None:
    """The entry of `obsm` that holds the positions."""
    if (settled := source(adata).get("coordinates")) in adata.obsm:
        return str(settled)
    by_lower_case = {name.lower(): name for name in adata.obsm}
    usual = [by_lower_case[name] for name in _USUAL_ARRAYS if name in by_lower_case]
    return next(iter(usual or [name for name in planar_arrays(adata) if re.search(_ARRAY_WORDS, name.lower())]), None)


def planar_arrays(adata: AnnData) -> list[str]:
    """The entries of `obsm` that have the shape of positions, and are not called embeddings."""
    unlikely = rf"{EMBEDDINGS}|{keys.ADEPT}|{keys.SAE_IMPUTE}"
    planar = (name for name, array in adata.obsm.items() if array.shape[1:] in ((2,), (3,)))
    return [name for name in planar if not re.search(unlikely, name.lower())]


def checked(xy: np.ndarray | None) -> np.ndarray:
    if xy is None:
        raise InputError(
            "The data has no spatial coordinates: open it with its table of positions, "
            "or store each spot's x and y in obsm['spatial']."
        )
    if not np.isfinite(xy[:, 0] + xy[:, 1]).any():
        raise InputError("All the coordinates are NaN: store each spot's x and y in obsm['spatial'].")
    return xy


def libraries(adata: AnnData) -> dict[str, Mapping[str, Any]]:
    """The entries of `uns["spatial"]` that describe a section. Other software keeps other things there."""
    entries = adata.uns.get(keys.SPATIAL)
    if not isinstance(entries, Mapping):
        return {}
    if isinstance(entries.get("images"), Mapping) and "images" not in entries["images"]:  # a section without a name
        return {str(source(adata).get("name", "sample")): entries}
    return {name: entry for name, entry in entries.items() if isinstance(entry, Mapping)}


def sample_name(adata: AnnData) -> str:
    return str(source(adata).get("name") or next(iter(libraries(adata)), "sample"))
