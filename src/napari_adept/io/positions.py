"""A file of positions, in any form, and its join to a matrix."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from anndata import AnnData

from napari_adept.data import keys
from napari_adept.data.ids import are_row_numbers, some
from napari_adept.data.source import add_note
from napari_adept.data.space import coordinate_columns, true_to_scale
from napari_adept.errors import InputError
from napari_adept.io.files import open_binary, plain_name, reading
from napari_adept.io.id_matching import Ids, id_column, joined_ids, match_ids, tagged
from napari_adept.io.table_kinds import SPOT_DETAILS
from napari_adept.io.tables import find_column, is_number, numbers, read_rows, read_table, with_header

_SPACE_RANGER = ["barcode", keys.IN_TISSUE, "array_row", "array_col", "pxl_row_in_fullres", "pxl_col_in_fullres"]
_WITHOUT_HEADER = {6: _SPACE_RANGER, 3: ["id", "x", "y"], 2: ["x", "y"]}
_DETAILS = {keys.IN_TISSUE: ("tissue", "selected"), "array_row": ("row",), "array_col": ("col",)}
"""With the names that Seurat and the ST Spot Detector give them."""


@dataclass(frozen=True, eq=False)
class Positions:
    path: Path
    xy: np.ndarray
    axes: list[str]
    """The titles of x and y."""
    table: pd.DataFrame
    """The file's other columns, and ids that are put together from two."""

    @cached_property
    def details(self) -> pd.DataFrame:
        """What is kept in `obs`."""
        found = {}
        for name, others in _DETAILS.items():
            if (place := find_column(self.table, name, *others)) is not None:
                values = pd.to_numeric(self.table.iloc[:, place].replace({"TRUE": "1", "FALSE": "0"}), errors="coerce")
                if values.notna().any() and (name != keys.IN_TISSUE or values.dropna().isin([0, 1]).all()):
                    found[name] = values.fillna(0).to_numpy(np.int64)
        if (place := find_column(self.table, "fov")) is not None and "global" in self.axes[0].lower():
            found["fov"] = self.table.iloc[:, place].to_numpy()
            own = (ids for _, ids in self.table.items() if re.fullmatch(r"c(_\d+){3}", str(ids.iloc[0])))
            if (atomx_ids := next(own, None)) is not None:
                found[keys.BARCODE] = atomx_ids.to_numpy()
        return pd.DataFrame(found, index=range(len(self.xy)))

    @cached_property
    def _id_columns(self) -> dict[int, Ids]:
        """A few of the values of each column that could hold ids."""
        columns = {n: self.table.iloc[:, n] for n in range(self.table.shape[1])}
        probes = {n: Ids(some(pd.Index(column), 2000)) for n, column in columns.items() if column.dtype.kind != "f"}
        titles = self.table.columns.astype(str)
        is_detail = titles.str.fullmatch(SPOT_DETAILS, case=False) & ~titles.str.fullmatch(r"x|.*id", case=False)
        return {n: ids for n, ids in probes.items() if not is_detail[n] and ids.texts.nunique() > len(ids) / 50}

    def ids_like(self, wanted: Ids) -> pd.Series | None:
        """The column that holds the wanted ids, if any does."""
        places, titles = list(self._id_columns), self.table.columns.astype(str)
        if (found := id_column(wanted, list(self._id_columns.values()), [titles[n] for n in places])) is None:
            return None
        ids = pd.Series(Ids(self.table.iloc[:, places[found]]).texts, name=titles[places[found]])
        # Rows that R numbered from 1 and Python from 0 would all match, each to its neighbour.
        is_shifted = ids[0] != wanted.texts[0] and are_row_numbers(pd.Index(ids)) and are_row_numbers(wanted.texts)
        return None if is_shifted and len(ids) == len(wanted) else ids

    def only_has_order(self, n_spots: int) -> bool:
        """Whether there is a row for each spot, but nothing to tell which."""
        columns = (Ids(self.table.iloc[:, n]).texts for n in self._id_columns)
        could_be_ids = (ids.is_unique and not are_row_numbers(ids) and "." not in ids[0] for ids in columns)
        return len(self.xy) == n_spots and not any(could_be_ids)

    def agreement(self, wanted: Ids) -> tuple[float, float]:
        """The share of the wanted spots that are on the tissue here, and the share of those here that are wanted."""
        if (ids := self.ids_like(wanted)) is None:
            return 0, 0
        on_tissue = Ids(ids[self.details[keys.IN_TISSUE] == 1] if keys.IN_TISSUE in self.details else ids)
        return (on_tissue.share(wanted), wanted.share(on_tissue)) if len(on_tissue) else (0, 0)

    def rows_for(self, wanted: Ids, sample: str, rows_of: str | None) -> np.ndarray | None:
        """Each spot's row, or -1. None where no id matches."""
        if (ids := self.ids_like(wanted)) is None:
            return None
        table = pd.DataFrame({"id": ids, "x": self.xy[:, 0], "y": self.xy[:, 1]})[np.isfinite(self.xy).all(axis=1)]
        if not table["id"].is_unique:
            table = table.drop_duplicates()
            table["id"] = tagged(table["id"], self.table.iloc[table.index].set_axis(table.index))[0]
        if (repeated := table["id"].duplicated()).any():
            raise InputError(
                f"{self.path.name} gives {table['id'][repeated].iloc[0]!r} two positions: keep one sample in each file."
            )
        found = match_ids(wanted, Ids(table["id"]), self.path.name, sample, rows_of)
        return np.append(table.index, -1)[found] if (found >= 0).any() else None

    def place(self, adata: AnnData, sample: str, rows_of: str | None, keep_all: bool = False) -> AnnData:
        """By id, and by order only where the file has none. Spots that it lacks are left out, with a note."""
        if (rows := self.rows_for(Ids(adata.obs_names), sample, rows_of)) is None:
            if not self.only_has_order(adata.n_obs):
                raise self.mismatch(adata.obs_names)
            rows = np.arange(adata.n_obs)
            add_note(adata, f"{self.path.name} has no ids, so its rows were taken in the order of the matrix.")
        if n_missing := int((rows < 0).sum()):
            if not keep_all:
                adata, rows = adata[rows >= 0].copy(), rows[rows >= 0]
            add_note(
                adata, f"{n_missing:,} rows of the matrix that have no position in {self.path.name} were left out."
            )
        adata.obsm[keys.SPATIAL] = np.vstack([self.xy, [np.nan, np.nan]])[rows]
        for name in self.details.columns.difference(adata.obs.columns, sort=False):
            adata.obs[name] = self.details[name].reindex(rows).to_numpy()
        return adata

    def mismatch(self, ids: pd.Index) -> InputError:
        return InputError(
            f"No id in {self.path.name} matches the matrix, whose first is {ids[0]!r}: "
            "check that both files come from the same sample."
        )


def read_positions(path: Path) -> Positions:
    if plain_name(path).endswith(".geojson"):
        return _outlined_cells(path)
    table = read_table(path) if plain_name(path).endswith(".parquet") else _titled(read_rows(path), path)
    if (axes := coordinate_columns(table.columns) or _only_numbers(table)) is None:
        raise InputError(f"{path.name} has no columns of x and y: call them x and y, beside a column of ids.")
    xy = true_to_scale(np.column_stack([numbers(table[name], path) for name in axes]), axes)
    for title, ids in joined_ids(table, table.columns).items():
        table[title] = ids
    return Positions(path, xy, [str(name) for name in axes], table.drop(columns=axes))


def _titled(rows: pd.DataFrame, path: Path) -> pd.DataFrame:
    first, width = rows.iloc[0], rows.shape[1]
    if all(map(is_number, first.iloc[-2:])) and list(first.iloc[-2:]) != ["0", "1"]:  # pandas calls its columns so
        if width not in _WITHOUT_HEADER:
            raise InputError(f"{path.name} has {width} columns and no header: add one that names the id, x and y.")
        return rows.set_axis(_WITHOUT_HEADER[width], axis=1)
    if len(rows) < 2:
        raise InputError(f"{path.name} has a header and no rows: check that it is the right file.")
    table = with_header(rows)
    is_renamed = width == len(_SPACE_RANGER) and first.iloc[1:].str.fullmatch(r"[VX]?\d").all()
    return rows.iloc[1:].set_axis(_SPACE_RANGER, axis=1) if is_renamed else table.copy()


def _only_numbers(table: pd.DataFrame) -> list[str] | None:
    """Beside the ids, just two columns of numbers can only be x and y."""
    if len(table) and table.shape[1] in (2, 3) and all(is_number(str(cell)) for cell in table.iloc[0, -2:]):
        names = list(table.columns[-2:])
        return None if any(re.fullmatch(rf".*id|{SPOT_DETAILS}", str(name), re.I) for name in names) else names
    return None


def _outlined_cells(path: Path) -> Positions:
    """Visium HD's segmented cells."""
    with reading(path, "Space Ranger's cell outlines"), open_binary(path) as stream:
        cells = json.load(stream)["features"]
        ids = [f"cellid_{int(cell['properties']['cell_id']):09d}-1" for cell in cells]
        centres = shapely.centroid(shapely.from_geojson([json.dumps(cell["geometry"]) for cell in cells]))
    xy = np.column_stack([shapely.get_x(centres), shapely.get_y(centres)])
    return Positions(path, xy, _SPACE_RANGER[:3:-1], pd.DataFrame({"id": ids}))
