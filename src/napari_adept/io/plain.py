"""Plain tables: counts either way round, and a table of coordinates."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from napari_adept.data.source import add_note, set_source
from napari_adept.data.space import coordinate_columns
from napari_adept.errors import ChoiceNeeded, InputError
from napari_adept.io.assemble import as_text, counts_table, match_ids, place
from napari_adept.io.files import plain_name
from napari_adept.io.tables import TABLE_SUFFIXES, find_layout, numbers, read_number_table, read_table
from napari_adept.progress import Steps

_ROWS_ARE = ("genes", "cells")
_ID_COLUMNS = ("barcode", "barcodes", "cell_id", "cell", "spot_id", "spot", "id")


def is_table(path: Path) -> bool:
    return plain_name(path).endswith(TABLE_SUFFIXES) and path.is_file() and not path.name.startswith(".")


def holds_numbers(path: Path) -> bool:
    """Whether this looks like counts or coordinates, and not like a list of labels."""
    with suppress(InputError):
        layout = find_layout(path)
        return layout.width > 2
    return False


def read_plain(path: Path, sample: str | None, coordinates: Path | None, rows: str | None) -> Steps[AnnData]:
    folder = path if path.is_dir() else path.parent
    tables = [file for file in sorted(folder.iterdir()) if is_table(file) and (file == path or holds_numbers(file))]
    positions = [file for file in tables if _holds_coordinates(file)]
    matrices = [file for file in tables if file not in positions]
    if path not in matrices and not matrices:
        raise InputError(f"{folder.name} has coordinates but no table of counts: put both in the same folder.")
    counts_path = path if path in matrices else _pick(matrices, sample, "Which table holds the counts?", "sample")
    if coordinates is not None:
        positions = [coordinates if coordinates.is_file() else folder / coordinates]
    elif path in positions:
        positions = [path]

    table = yield from read_number_table(counts_path)
    row_ids, column_ids = as_text(table.row_ids.iloc[:, 0]), as_text(table.column_names)
    if not positions:
        if rows not in _ROWS_ARE:
            question = f"No table with x and y columns lies beside {counts_path.name}. What are its rows?"
            raise ChoiceNeeded(question, "rows", _ROWS_ARE)
        rows_are_genes = rows == "genes"
    else:
        chosen = _pick(positions, None, "Which table holds the coordinates?", "coordinates")
        ids, xy = _read_coordinates(chosen)
        shares = [(match_ids(ids.unique(), side.unique()) >= 0).mean() for side in (row_ids, column_ids)]
        if shares[0] == shares[1] > 0 and rows not in _ROWS_ARE:
            raise ChoiceNeeded(f"What are the rows of {counts_path.name}?", "rows", _ROWS_ARE)
        rows_are_genes = rows == "genes" if rows in _ROWS_ARE else shares[1] > shares[0]

    if rows_are_genes:
        adata = counts_table(table.values.T.tocsr(), column_ids, row_ids, counts_path)
    else:
        adata = counts_table(table.values, row_ids, column_ids, counts_path)
    add_note(adata, f"The rows of {counts_path.name} were read as {'genes' if rows_are_genes else 'spots'}.")
    set_source(adata, platform="Tables", name=counts_path.name.partition(".")[0])
    return place(adata, ids, xy, chosen) if positions else adata


def _pick(files: list[Path], name: str | None, question: str, option: str) -> Path:
    chosen = [file for file in files if name in (None, file.name)]
    if len(chosen) != 1:
        raise ChoiceNeeded(question, option, [file.name for file in files])
    return chosen[0]


def _holds_coordinates(path: Path) -> bool:
    header = find_layout(path).header
    return len(header) < 100 and coordinate_columns(pd.DataFrame(columns=header)) is not None


def _read_coordinates(path: Path) -> tuple[pd.Index, np.ndarray]:
    table = read_table(path)
    names = coordinate_columns(table)
    others = [name for name in table.columns if name not in (names or [])]
    if names is None or not others:
        raise InputError(f"{path.name} needs a column of spot ids, and columns called x and y: add them.")
    ids = table[next((name for name in _ID_COLUMNS if name in others), others[0])]
    return as_text(ids), np.column_stack([numbers(table[name], path) for name in names])
