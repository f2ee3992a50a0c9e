"""SpatialData stores: a table, the shapes it describes, and the image in their coordinate system."""

from pathlib import Path
from typing import Any

import numpy as np
from anndata import AnnData

from napari_adept.data import keys
from napari_adept.data.images import update_library
from napari_adept.data.source import set_source
from napari_adept.errors import ChoiceNeeded, InputError
from napari_adept.io.assemble import as_text
from napari_adept.io.files import reading
from napari_adept.io.scans import load_scan
from napari_adept.progress import Progress, Steps

_XY = ("x", "y")


def read_spatialdata(path: Path, table_name: str | None) -> Steps[AnnData]:
    yield Progress("Loading spatialdata")
    import spatialdata

    with reading(path, "a SpatialData store"):
        store = spatialdata.read_zarr(path)
        names = list(store.tables)
        if not names:
            raise InputError(f"{path.name} holds no table of counts: add one to the store.")
        if table_name not in names and (table_name or len(names) > 1):
            raise ChoiceNeeded(f"Which table of {path.name} should be opened?", "sample", names)
        adata = store.tables[table_name or names[0]].copy()
        set_source(adata, platform="SpatialData")
        if not (link := adata.uns.get("spatialdata_attrs")):
            return adata
        regions = adata.obs[link["region_key"]].astype(str).to_numpy()
        xy = np.full((adata.n_obs, 2), np.nan)
        adata.uns.pop(keys.SPATIAL, None)
        for region in dict.fromkeys(regions):
            section = path.stem if len(set(regions)) == 1 else region
            system, image = _system_with_image(store, store[region])
            centres = spatialdata.get_centroids(store[region], coordinate_system=system).compute()
            wanted = as_text(adata.obs[link["instance_key"]][regions == region])
            xy[regions == region] = centres[list(_XY)].set_axis(as_text(centres.index)).reindex(wanted)
            update_library(adata, section, scalefactors=_spot_size(store[region], system))
            if image is not None:
                scan = yield from load_scan(path / "images" / image, _matrix(store[image], system))
                scan.store(adata, section)
        adata.obsm[keys.SPATIAL] = xy
        set_source(adata, sample_key=link["region_key"] if len(set(regions)) > 1 else None)
    return adata


def _systems(element: Any) -> dict[str, Any]:
    from spatialdata.transformations import get_transformation

    return get_transformation(element, get_all=True)


def _matrix(element: Any, system: str) -> np.ndarray:
    return _systems(element)[system].to_affine_matrix(input_axes=_XY, output_axes=_XY)


def _system_with_image(store: Any, element: Any) -> tuple[str, str | None]:
    """The sharpest image that shares a coordinate system with the spots; the spots' own units if possible."""

    def scale(matrix: np.ndarray) -> float:
        return abs(np.linalg.det(matrix))

    shared = [
        (scale(_matrix(image, system)) / scale(own), abs(np.log(scale(own))), system, name)
        for system in _systems(element)
        for own in [_matrix(element, system)]
        for name, image in store.images.items()
        if system in _systems(image)
    ]
    return min(shared)[2:] if shared else (next(iter(_systems(element))), None)


def _spot_size(element: Any, system: str) -> dict[str, float]:
    if "radius" not in getattr(element, "columns", []):
        return {}
    stretch = np.sqrt(abs(np.linalg.det(_matrix(element, system))))
    return {"spot_diameter_fullres": float(2 * element["radius"].median() * stretch)}
