"""Delimited text as people save it: any separator, a title line, blank rows, decimal commas."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from napari_adept.data.limits import check_spots
from napari_adept.errors import InputError
from napari_adept.io.files import open_binary, plain_name, reading, unzipped, write_text
from napari_adept.progress import Progress, Steps

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_SEPARATORS = ",;\t| "
_HEAD_LINES = 40
_CHUNK_VALUES = 4_000_000
_TOTALS = ("total", "totals", "sum", "grand total")
_FORMULA_START = r"[=+\-@\t\r]"


@dataclass(frozen=True)
class Layout:
    separator: str
    first_line: int
    """Where the header, or the data of a table without one, begins."""
    first_row: list[str]
    width: int

    @property
    def header(self) -> list[str]:
        """R leaves the row names' column out of the header."""
        return [""] * (self.width - len(self.first_row)) + self.first_row[: self.width]

    def read(self, path: Path, skip_header: bool, **options: Any) -> Any:
        return pd.read_csv(
            path,
            sep=self.separator,
            skiprows=self.first_line + skip_header,
            header=None,
            names=range(self.width),
            usecols=range(self.width),
            encoding="utf-8-sig",
            skipinitialspace=True,
            keep_default_na=False,
            **options,
        )


def find_layout(path: Path) -> Layout:
    with reading(path, "a table"), io.TextIOWrapper(open_binary(path), encoding="utf-8-sig") as text:
        lines = list(islice(text, _HEAD_LINES))
        options = [(separator, _filled_rows(lines, separator)) for separator in _SEPARATORS]
    # Decimal commas and spaces in labels also split rows evenly, so the rarer separators win ties.
    separator, rows = max(options, key=lambda option: (_evenness(option[1]), " ,|;\t".index(option[0])))
    if not rows:
        raise InputError(f"{path.name} is not a table with two or more columns: check that it is the right file.")
    filled_width = {line: max(i + 1 for i, field in enumerate(row) if field) for line, row in rows.items()}
    usual = Counter(reversed(filled_width.values())).most_common(1)[0][0]
    first_line = next(line for line, width in filled_width.items() if width >= usual - _lacks_id(rows, line))
    first_row = rows[first_line][: filled_width[first_line]]
    return Layout(separator, first_line, first_row, max(usual, len(first_row)))


def _filled_rows(lines: list[str], separator: str) -> dict[int, list[str]]:
    """By line number, the rows that are neither blank, a comment nor a title."""
    rows = {}
    for number, line in enumerate(lines):
        fields = [field.strip() for field in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
        if any(fields[1:]) and not line.startswith("#"):
            rows[number] = fields
    return rows


def _evenness(rows: dict[int, list[str]]) -> int:
    widths = Counter(map(len, rows.values()))
    return max((count + min(1, widths[width - 1]) for width, count in widths.items()), default=0)


def _lacks_id(rows: dict[int, list[str]], line: int) -> bool:
    """Whether a row one field short is a header, which it is when the row under it is data."""
    below = next((row for number, row in rows.items() if number > line), [])
    return len(below) == len(rows[line]) + 1 and any(re.fullmatch(r"-?[\d.,]+", field) for field in below[1:])


def read_rows(path: Path) -> pd.DataFrame:
    """Every row as text, the header's included, indexed by line number."""
    layout = find_layout(path)
    with reading(path, "a table"):
        table = layout.read(path, skip_header=False, dtype=str, skip_blank_lines=False).fillna("")
    table.iloc[0] = layout.header
    table = table.apply(lambda column: column.str.replace("\xa0", " ").str.strip()).set_axis(
        table.index + layout.first_line + 1
    )
    return table[(table != "").any(axis=1) & ~table[0].str.startswith("#")]


def with_header(rows: pd.DataFrame) -> pd.DataFrame:
    table = rows.iloc[1:].set_axis(list(rows.iloc[0]), axis=1)
    return table.loc[:, ~table.columns.duplicated()]


def read_table(path: Path) -> pd.DataFrame:
    """A CSV, TSV or Parquet table, with lower-case column names."""
    if plain_name(path).endswith(".parquet"):
        with reading(path, "a Parquet table"), unzipped(path) as plain:
            table = pd.read_parquet(plain)
    else:
        table = with_header(read_rows(path))
    return table.rename(columns=lambda name: str(name).lower())


def column(table: pd.DataFrame, path: Path, *names: str) -> pd.Series:
    for name in names:
        if name.lower() in table:
            return table[name.lower()]
    raise InputError(f"{path.name} has no column {names[0]}: check that it is the original file.")


def numbers(values: pd.Series, path: Path) -> np.ndarray:
    """Blank cells become NaN."""
    if pd.api.types.is_numeric_dtype(values):
        return values.to_numpy(np.float64)
    text = values.astype(str).str.strip()
    has_comma = text.str.contains(",", regex=False)
    if has_comma.any():
        grouped = text[has_comma].str.fullmatch(r"-?[1-9]\d{0,2},\d{3}")
        if grouped.all():
            raise InputError(
                f"In {path.name}, {text[has_comma].iloc[0]} could have a decimal comma or a thousands "
                "separator: save the numbers with a decimal point and no separator."
            )
        text = text.str.replace(",", ".", regex=False)
    parsed = pd.to_numeric(text, errors="coerce")
    unread = text[parsed.isna()]
    unread = unread[~unread.str.lower().isin(["", "na", "nan"])]
    if len(unread):
        raise InputError(f"{path.name} has {values[unread.index].iloc[0]!r} where a number belongs: correct it.")
    return parsed.to_numpy(np.float64)


@dataclass(frozen=True)
class NumberTable:
    values: sparse.csr_matrix
    row_ids: pd.DataFrame
    column_names: list[str]


def read_number_table(path: Path, id_columns: Sequence[str] = ()) -> Steps[NumberTable]:
    """A large table of counts, read in chunks. Without `id_columns`, the first column holds the ids."""
    layout = find_layout(path)
    header = layout.header
    positions = pd.DataFrame([range(len(header))], columns=[name.lower() for name in header])
    ids = [int(column(positions, path, name).iloc[0]) for name in id_columns] or [0]
    blocks: list[sparse.csr_matrix] = []
    id_blocks, n_rows = [], 0
    options = {"dtype": dict.fromkeys(ids, str), "na_values": [""], "low_memory": False}
    chunk_rows = max(1, _CHUNK_VALUES // layout.width)
    with (
        reading(path, "a table of counts"),
        layout.read(path, True, chunksize=chunk_rows, **options) as chunks,
    ):
        for chunk in chunks:
            first = chunk[ids[0]].fillna("#").str.strip().str.lower()
            chunk = chunk[~first.str.startswith("#") & ~first.isin(_TOTALS)]
            if not blocks:  # descriptions beside the ids, or a spreadsheet's sum
                texts = chunk.select_dtypes(exclude="number").items()
                skipped = {*ids, *(name for name, cells in texts if not cells.str.match(r"[-\d]", na=False).any())}
                skipped |= {position for position, name in enumerate(header) if name.lower() in _TOTALS}
            values = chunk.drop(columns=list(skipped))
            for name in values.select_dtypes(exclude="number"):
                values[name] = numbers(values[name], path)
            dense = values.to_numpy(np.float32)
            if (gaps := np.isnan(dense).any(axis=1)).any():
                raise InputError(
                    f"{path.name} lacks values in the row {chunk[ids[0]][gaps].iloc[0]!r}: "
                    "copy the file again if it was cut short, or write 0 in empty cells."
                )
            blocks.append(sparse.csr_matrix(dense))
            id_blocks.append(chunk[ids].apply(lambda texts: texts.str.strip()))
            check_spots(n_rows := n_rows + len(dense))
            yield Progress(f"Reading {path.name}: {n_rows:,} rows")
    if not n_rows:
        raise InputError(f"{path.name} has a header and no rows: copy or download it again.")
    names = [name for position, name in enumerate(header) if position not in skipped]
    return NumberTable(sparse.vstack(blocks, format="csr"), pd.concat(id_blocks), names)


def write_table(table: pd.DataFrame, path: Path) -> None:
    """As CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def as_text(values: pd.Series) -> pd.Series:
        if pd.api.types.is_numeric_dtype(values):
            return values
        return values.astype("string").str.replace(rf"^(?='*{_FORMULA_START})", "'", regex=True)

    safe = pd.concat([as_text(values) for _, values in table.items()], axis=1)
    header = list(as_text(pd.Series(table.columns.astype(str))))
    write_text(path, safe.to_csv(index=False, header=header, float_format="%.7g", lineterminator="\n"))


def without_formula_guard(values: pd.Series) -> pd.Series:
    return values.str.replace(rf"^'(?='*{_FORMULA_START})", "", regex=True)
