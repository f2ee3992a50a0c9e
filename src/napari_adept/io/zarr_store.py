"""SpatialData stores: a table, the elements it describes, and the image in their coordinate system."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from napari_adept.data import keys
from napari_adept.data.images import FULL_FRAME, update_library
from napari_adept.data.sample import CELLS
from napari_adept.data.source import add_note, set_source
from napari_adept.data.space import find_coordinates
from napari_adept.errors import ChoiceNeeded, InputError
from napari_adept.io.files import reading
from napari_adept.io.foreign import whole_slide_key
from napari_adept.io.id_matching import as_text
from napari_adept.io.masks import centroids, n_cells_hit
from napari_adept.io.scans import load_scan, store_mosaic
from napari_adept.numerics.geometry import transformed
from napari_adept.progress import Progress, Steps

_XY = ("x", "y")
_MOST_FIELDS_DRAWN = 100


def read_spatialdata(path: Path, table_name: str | None) -> Steps[AnnData]:
    if not (path / "tables").is_dir() and not (path / "table").is_dir():
        raise InputError(f"{path.name} holds no table of counts: open a SpatialData store that has one.")
    yield Progress("Loading spatialdata")
    import spatialdata

    with reading(path, "a SpatialData store"):
        store = spatialdata.read_zarr(path)
        names = list(store.tables)
        if table_name not in names and (table_name or len(names) != 1):
            raise ChoiceNeeded(f"Which table of {path.name} should be opened?", "sample", names)
        adata = store.tables[table_name or names[0]].copy()
        set_source(adata, platform="SpatialData")
        if link := adata.uns.get("spatialdata_attrs"):
            yield from _place(adata, store, path, link["region_key"], link["instance_key"])
    return adata


def _place(adata: AnnData, store: Any, path: Path, region_key: str, instance_key: str) -> Steps[None]:
    regions = adata.obs[region_key].astype(str).to_numpy()
    names, own, on_slide = list(dict.fromkeys(regions)), find_coordinates(adata), whole_slide_key(adata)
    elements = {name: store[name] for name in names if name in store}
    if len(elements) < len(names) and own is None:
        raise InputError(f"{path.name} lacks the shapes that its table describes: write the store again with them.")
    shared = set.intersection(*(set(_systems(each)) for each in elements.values())) if elements else set()
    are_fields = len(names) > 1 and bool(on_slide or (shared and "fov" in adata.obs.columns.str.lower()))
    if elements:
        adata.uns.pop(keys.SPATIAL, None)
    xy = np.full((adata.n_obs, 2), np.nan) if own is None else own.copy()
    tiles = {}
    for region, element in elements.items():
        members, section = regions == region, path.stem if len(names) == 1 else region
        system, image = _system_with_image(store, element)
        if are_fields and shared:
            system = min(shared, key=lambda name: (name != "global", name))
        if image is not None and system in _systems(store[image]):
            tiles[path / "images" / image] = _matrix(store[image], system)
        if not (are_fields and on_slide):
            ids = as_text(adata.obs[instance_key][members])
            xy[members] = yield from _centres(store, region, system, ids, None if own is None else own[members])
        if not are_fields:
            yield from _add_library(adata, section, element, system, *tiles.popitem() if tiles else (None, None))
    adata.obsm[keys.SPATIAL] = np.asarray(adata.obsm[on_slide], np.float64) if are_fields and on_slide else xy
    set_source(adata, sample_key=region_key if len(names) > 1 and not are_fields else None)
    set_source(adata, unit=CELLS if any(name in store.labels for name in elements) else None)
    if are_fields:
        add_note(adata, f"The {len(names)} fields of view were put together as one section.")
    if len(tiles) > _MOST_FIELDS_DRAWN:
        add_note(adata, f"Their images are not shown, as there are over {_MOST_FIELDS_DRAWN}.")
    elif tiles:
        yield from store_mosaic(adata, path.stem, tiles)


def _centres(store: Any, region: str, system: str, ids: pd.Index, own: np.ndarray | None) -> Steps[np.ndarray]:
    """A label image can be larger than the memory, so it is read only where the table has no positions."""
    import spatialdata

    element = store[region]
    if region not in store.labels:
        centres = spatialdata.get_centroids(element, coordinate_system=system).compute()
        return centres[list(_XY)].set_axis(as_text(centres.index)).reindex(ids).to_numpy()
    mask = (element["scale0"]["image"] if "scale0" in getattr(element, "children", ()) else element).data
    mask, to_system = mask[mask.shape[0] // 2] if mask.ndim == 3 else mask, _matrix(element, system)
    if own is None:
        centres = yield from centroids(mask)
        return transformed(centres.set_axis(as_text(centres.index)).reindex(ids).to_numpy(), to_system)
    # The table does not say which units it is in. Xenium's are those of its outlines, and not of its label image.
    outlines = [each for each in (*store.shapes.values(), *store.points.values()) if system in _systems(each)]
    units = [*(_matrix(each, system) for each in outlines), to_system, np.eye(3)]
    units = list({matrix.round(9).tobytes(): matrix for matrix in units}.values())
    hits = [n_cells_hit(mask, transformed(own, np.linalg.inv(to_system) @ matrix), ids) for matrix in units]
    return transformed(own, units[int(np.argmax(hits))])


def _add_library(
    adata: AnnData, section: str, element: Any, system: str, image: Path | None, to_system: Any
) -> Steps[None]:
    own = _matrix(element, system)
    if "radius" in getattr(element, "columns", []):
        diameter = float(2 * element["radius"].median() * np.sqrt(_area(own)))
        update_library(adata, section, scalefactors={"spot_diameter_fullres": diameter})
    if image is not None:
        scan = yield from load_scan(image, to_system)
        scan.store(adata, section)
    # Visium's spots are kept in the pixels of the original scan, of which a store mostly holds a reduced copy.
    if image is not None and _area(to_system) > 1.01 * _area(own):
        update_library(adata, section, metadata={FULL_FRAME: own})


def _systems(element: Any) -> dict[str, Any]:
    from spatialdata.transformations import get_transformation

    return get_transformation(element, get_all=True)


def _matrix(element: Any, system: str) -> np.ndarray:
    return _systems(element)[system].to_affine_matrix(input_axes=_XY, output_axes=_XY)


def _area(matrix: np.ndarray) -> float:
    return abs(np.linalg.det(matrix))


def _system_with_image(store: Any, element: Any) -> tuple[str, str | None]:
    """The sharpest image that shares a coordinate system with the spots; the spots' own units if possible."""
    own = {system: _area(_matrix(element, system)) for system in _systems(element)}
    shown = {system: [name for name, image in store.images.items() if system in _systems(image)] for system in own}
    # Of equals, a system with few images is the likelier to be this region's alone.
    shared = [
        (
            (*np.log([_area(_matrix(store[name], system)) / area, max(area, 1 / area)]).round(3), len(names)),
            system,
            name,
        )
        for (system, area), names in zip(own.items(), shown.values())
        for name in names
    ]
    return min(shared)[1:] if shared else (min(own, key=lambda system: abs(np.log(own[system]))), None)
