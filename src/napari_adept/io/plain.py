"""Counts in a table of text: anyone's, either way round, or MERSCOPE's or CosMx's."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from napari_adept.data import keys
from napari_adept.data.ids import ID_COLUMNS, are_row_numbers, instrument_form, positions_in_ids
from napari_adept.data.source import add_note
from napari_adept.data.space import coordinate_columns
from napari_adept.errors import ChoiceNeeded
from napari_adept.io.assemble import counts_table, drop_features
from napari_adept.io.id_matching import Ids
from napari_adept.io.positions import Positions
from napari_adept.io.table_kinds import SPOT_DETAILS
from napari_adept.io.tables import Layout, NumberTable, find_layout, numbers, read_number_table, require_column
from napari_adept.progress import Steps

_GENES, _CELLS = "genes", "cells"
_COSMX_CONTROLS = r"NegPrb|Negative|SystemControl|FalseCode"
_COSMX_BACKGROUND = 0


def read_merscope(path: Path) -> Steps[AnnData]:
    table = yield from read_number_table(path)
    adata = counts_table(table.values, table.row_ids.iloc[:, 0], table.column_names, path)
    return drop_features(adata, np.asarray(adata.var_names.str.match("blank", case=False)))


def read_cosmx(path: Path) -> Steps[AnnData]:
    """A cell is a field of view and a number within it."""
    header = find_layout(path).header
    table = yield from read_number_table(path, [require_column(header, path, name) for name in ("cell_ID", "fov")])
    number, fov = (numbers(table.row_ids.iloc[:, place], path) for place in (0, 1))
    is_cell = number != _COSMX_BACKGROUND
    ids = [f"{cell:.0f}_{field:.0f}" for cell, field in zip(number[is_cell], fov[is_cell])]
    adata = counts_table(table.values[is_cell], ids, table.column_names, path)
    return _without_details(drop_features(adata, np.asarray(adata.var_names.str.match(_COSMX_CONTROLS, case=False))))


class CountsTable:
    """A table of which it is not yet known whether its rows are the spots or the genes."""

    def __init__(self, path: Path, table: NumberTable, has_ids: bool) -> None:
        self._path, self._values, texts = path, table.values, table.row_ids
        if not has_ids:
            texts.insert(0, "", [str(row) for row in range(len(texts))], allow_duplicates=True)
        is_numbered = texts.shape[1] > 1 and are_row_numbers(pd.Index(texts.iloc[:, 0]))
        if is_numbered and texts.iloc[:, 1].nunique() > 0.9 * len(texts):
            texts = texts.iloc[:, 1:]
        self._notes_on_rows = texts.iloc[:, 1:]
        self.sides = Ids(texts.iloc[:, 0]), Ids(table.column_names)

    @classmethod
    def read(cls, path: Path) -> Steps["CountsTable"]:
        id_columns = _id_columns(find_layout(path))
        return cls(path, (yield from read_number_table(path, id_columns)), has_ids=bool(id_columns))

    @property
    def has_positions(self) -> bool:
        return any(coordinate_columns(side.texts, or_grid=False) for side in self.sides)

    def oriented(self, positions: Positions | None, rows: str | None) -> AnnData:
        rows = rows if rows in (_GENES, _CELLS) else self._rows_are(positions)
        spots, genes = self.sides[:: -1 if rows == _GENES else 1]
        values = self._values.T.tocsr() if rows == _GENES else self._values
        adata = counts_table(values, spots.texts, genes.texts, self._path)
        for title, texts in self._notes_on_rows.items():
            (adata.var if rows == _GENES else adata.obs)[str(title).replace("/", "_") or "text"] = texts.to_numpy()
        add_note(adata, f"The rows of {self._path.name} were read as {'genes' if rows == _GENES else 'spots'}.")
        if axes := coordinate_columns(adata.var_names, or_grid=False):
            adata.obsm[keys.SPATIAL] = adata[:, axes].X.toarray().astype(np.float64)
            return _without_details(adata, axes)
        return adata

    def _rows_are(self, positions: Positions | None) -> str:
        sides = self.sides
        signs: list[list[float]] = [
            [bool(coordinate_columns(side.texts, or_grid=False)) for side in sides[::-1]],
            [positions.agreement(side)[1] if positions else 0 for side in sides],
            [positions is not None and positions.only_has_order(len(side)) for side in sides],
            [positions_in_ids(side.texts) is not None for side in sides],
        ]
        if is_spots := next((pair for pair in signs if pair[0] != pair[1]), None):
            return _CELLS if is_spots[0] > is_spots[1] else _GENES
        if positions and all(positions.ids_like(side) is None for side in sides):
            raise positions.mismatch(sides[1].texts)
        lead = "" if positions else f"No table with x and y columns goes with {self._path.name}. "
        raise ChoiceNeeded(f"{lead}What are the rows of {self._path.name}?", "rows", [_GENES, _CELLS])


def _id_columns(layout: Layout) -> list[int]:
    """The first, unless that is one of numbers like the rest."""
    header, texts = layout.header, [n for n, is_so in enumerate(layout.holds_numbers) if not is_so]
    if 0 in texts or re.fullmatch(rf"{ID_COLUMNS}|.*id|index|row|genes?|entrez|unnamed.*|\W*\d?", header[0], re.I):
        return [0]
    varied = [n for n in texts if len({tuple(row[n : n + 1]) for row in layout.head}) > 0.9 * len(layout.head)]
    is_data = header[0] in (coordinate_columns(header) or []) or instrument_form(pd.Index(header[:1]))
    return varied[:1] or ([] if is_data else [0])


def _without_details(adata: AnnData, axes: list[str] | None = None) -> AnnData:
    """Columns such as x, z or area go into `obs`."""
    is_detail = adata.var_names.str.fullmatch(SPOT_DETAILS, case=False) | adata.var_names.isin(axes or [])
    if not is_detail.any():
        return adata
    details = adata[:, is_detail].to_df()
    adata = adata[:, ~is_detail].copy()
    adata.obs[list(details)] = details
    add_note(adata, f"These columns were not taken as genes: {', '.join(details)}.")
    return adata
