"""Where the spots are: coordinates and sections."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.spatial import KDTree

from napari_adept.data import keys
from napari_adept.data.source import run_record, source
from napari_adept.errors import ChoiceNeeded, InputError

_COORDINATE_ARRAYS = ("spatial", "x_spatial", "spatial_coords", "coords", "coordinates", "x_xy", "xy")
_COORDINATE_COLUMNS = (
    ("pxl_col_in_fullres", "pxl_row_in_fullres"),
    ("x_centroid", "y_centroid"),
    ("center_x", "center_y"),
    ("centerx_global_px", "centery_global_px"),
    ("imagecol", "imagerow"),
    ("x", "y"),
    ("xcoord", "ycoord"),
    ("x_coord", "y_coord"),
    ("spatial_x", "spatial_y"),
    ("x_pixel", "y_pixel"),
    ("pixel_x", "pixel_y"),
)
_SAMPLE_WORDS = "sample|library|section|slice|slide|batch|bregma|orig.ident"
ONE_SECTION = "none"


def coordinate_columns(table: pd.DataFrame) -> list[str] | None:
    """The names of a table's x and y columns."""
    by_lower_case = {str(name).strip().lower(): name for name in table.columns}
    for x, y in _COORDINATE_COLUMNS:
        if x in by_lower_case and y in by_lower_case:
            return [by_lower_case[x], by_lower_case[y]]
    return None


def find_coordinates(adata: AnnData) -> np.ndarray | None:
    """The (x, y) of every spot, or None for data that has no positions."""
    arrays = {name.lower(): array for name, array in adata.obsm.items()}
    found = next((arrays[name] for name in _COORDINATE_ARRAYS if name in arrays), None)
    table = adata.obs if found is None else found
    if isinstance(table, pd.DataFrame) and (columns := coordinate_columns(table)):
        found = table[columns].apply(pd.to_numeric, errors="coerce")
    if found is None:
        return None
    xy = np.asarray(found, dtype=np.float64)
    if xy.ndim != 2 or xy.shape[1] < 2:
        raise InputError("The coordinates need two columns: store x and y in obsm['spatial'].")
    return xy[:, :2]


def checked(xy: np.ndarray | None) -> np.ndarray:
    if xy is None:
        raise InputError("The data has no spatial coordinates: store each spot's x and y in obsm['spatial'].")
    if not np.isfinite(xy[:, 0] + xy[:, 1]).any():
        raise InputError("All the coordinates are NaN: store each spot's x and y in obsm['spatial'].")
    return xy


def find_sample_key(adata: AnnData, sample_key: str | None = None) -> str | None:
    """The `obs` column that tells sections apart, or None for a single section.

    What was settled holds. Only a finding of one section lapses, when spots have been added or taken away.
    """
    facts = source(adata)
    sample_key = sample_key or facts.get("sample_key")
    if sample_key is None:  # format 1 kept it with the run alone
        sample_key = (run_record(adata, keys.ADEPT) or {}).get("sample_key")
    if not sample_key and facts.get("n_spots") == adata.n_obs:
        return None
    if sample_key in adata.obs:
        return sample_key
    if sample_key == ONE_SECTION or (xy := find_coordinates(adata)) is None:
        return None
    groupings = [name for name, column in adata.obs.items() if _could_name_sections(column)]
    if sample_key:
        raise ChoiceNeeded(f"There is no column {sample_key!r}.", "sample_key", [*groupings, ONE_SECTION])
    libraries = {str(name) for name in adata.uns.get(keys.SPATIAL, {})}
    for name in groupings if len(libraries) > 1 else []:
        if set(map(str, adata.obs[name].dropna().unique())) <= libraries:
            return name
    named = [name for name in groupings if pd.Series([name]).str.contains(_SAMPLE_WORDS, case=False)[0]]
    overlaid = [name for name in named if _intermingled(xy, adata.obs[name])]
    if overlaid:
        # Of nested columns, such as slide and section, the finest keeps every section apart.
        finest = max(overlaid, key=lambda name: adata.obs[name].nunique())
        if len(adata.obs[overlaid].drop_duplicates()) == len(adata.obs[finest].drop_duplicates()):
            return finest
    if overlaid or pd.Series(xy[:, 0] + 1j * xy[:, 1]).dropna().duplicated().mean() > 0.2:
        question = "Spots lie on top of each other. Which column tells the samples apart?"
        raise ChoiceNeeded(question, "sample_key", [*(overlaid or groupings), ONE_SECTION])
    return None


def sections(adata: AnnData, sample_key: str | None) -> pd.Categorical:
    if sample_key is None:
        return pd.Categorical.from_codes(np.zeros(adata.n_obs, dtype=int), pd.Index([sample_name(adata)]))
    codes, names = pd.factorize(adata.obs[sample_key], use_na_sentinel=False)
    return pd.Categorical.from_codes(codes, pd.Index([str(name) for name in names]))


def sample_name(adata: AnnData) -> str:
    return str(source(adata).get("name") or next(iter(adata.uns.get(keys.SPATIAL, {})), "sample"))


def _could_name_sections(column: pd.Series) -> bool:
    return 1 < column.nunique() <= min(500, len(column) // 10)


def _intermingled(xy: np.ndarray, groups: pd.Series) -> bool:
    placed = np.isfinite(xy).all(axis=1)
    xy, codes = xy[placed], pd.factorize(groups)[0][placed]
    probes = np.arange(0, len(xy), max(1, len(xy) // 2000))
    nearest = KDTree(xy).query(xy[probes], min(7, len(xy)))[1]
    return bool((codes[nearest] != codes[probes, None]).mean() > 0.1)
