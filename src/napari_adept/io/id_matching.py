"""Which row of a table belongs to which spot, whatever R or a merge has put around the ids."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from napari_adept.data.ids import ID_COLUMNS, instrument_form, some
from napari_adept.errors import ChoiceNeeded
from napari_adept.io.names import words
from napari_adept.io.tables import find_column

_PROBES, _MOST_SAMPLES = 2000, 500
_WRAPPINGS = (
    r"^(?P<tag>.*)[-_:](?P<core>.+)$",
    r"^(?P<tag>.*?)[-_:](?P<core>.+)$",
    r"^(?P<core>.+)[-_:.](?P<tag>.*)$",
    r"^(?P<core>.+?)[-_:](?P<tag>.*)$",
)


def as_text(ids: Any) -> pd.Index:
    if isinstance(ids, pd.Index | pd.Series) and pd.api.types.infer_dtype(ids.to_numpy(), skipna=False) == "string":
        return pd.Index(ids.to_numpy(), dtype=object)
    return pd.Index([value.decode() if isinstance(value, bytes) else str(value) for value in ids], dtype=object)


def _loosened(ids: pd.Index) -> pd.Index:
    """Without letter case, R's X before a digit and its "." for "-", a final "-1", or a spreadsheet's ".0"."""
    return ids.str.upper().str.replace(r"^X(?=\d)|[-.]1$|\.0$", "", regex=True).str.replace(r"[. ]", "-", regex=True)


class Ids:
    """Each can be read as a core, which tells spots apart, and a tag, which tells samples apart."""

    def __init__(self, texts: Any) -> None:
        self.texts = as_text(texts)

    def __len__(self) -> int:
        return len(self.texts)

    @cached_property
    def probes(self) -> "Ids":
        return Ids(some(self.texts, _PROBES).unique())

    @cached_property
    def tags(self) -> set[str]:
        """Those around an instrument's ids. Other ids have none that is certain."""
        if not instrument_form(self.texts):
            return set()
        counts = self.probes.readings[0]["tag"].value_counts()
        return set(counts.index[counts >= min(2, counts.max())])  # one stray id makes no sample

    @cached_property
    def readings(self) -> list[pd.DataFrame]:
        """The likeliest first."""
        if form := instrument_form(self.texts):
            parts = self.texts.str.extract(rf"^(?:X(?=\d))?(.*?)({form})(?:[-.]1(?!\d))?(.*)$")
            tags = (parts[0] + "_" + parts[2]).fillna("").str.strip("-_:. ")
            return [pd.DataFrame({"core": _loosened(pd.Index(parts[1].fillna(""))), "tag": tags})]
        found, most = [pd.DataFrame({"core": _loosened(self.texts), "tag": ""})], min(_MOST_SAMPLES, len(self) // 4)
        for wrapping in _WRAPPINGS:
            tags = some(self.texts, _PROBES).str.extract(wrapping)["tag"]
            if tags.notna().mean() > 0.9 and tags.nunique() <= max(1, most):
                parts = self.texts.str.extract(wrapping).fillna("")
                found.append(parts.assign(core=_loosened(pd.Index(parts["core"]))))
        return found

    @cached_property
    def _distinct(self) -> pd.Index:
        return self.texts if self.texts.is_unique else self.texts.unique()

    def share_as_written(self, other: "Ids") -> float:
        """Of the other's ids, the share that are distinct and among these."""
        return (self._distinct.get_indexer(other.probes.texts) >= 0).sum() / max(1, len(some(other.texts, _PROBES)))

    def share(self, other: "Ids") -> float:
        """As `share_as_written`, in the reading that finds most."""
        if (share := self.share_as_written(other)) > 0.5:
            return share
        pairs = product(self.readings, other.probes.readings)
        return max(share, max(_n_shared(*pair) for pair in pairs) / max(1, len(some(other.texts, _PROBES))))


def _n_shared(ours: pd.DataFrame, theirs: pd.DataFrame) -> int:
    return int(theirs["core"][theirs["core"] != ""].drop_duplicates().isin(ours["core"]).sum())


def id_column(wanted: Ids, columns: Sequence[Ids], titles: Sequence[str]) -> int | None:
    """Which column holds the wanted ids. Row numbers can fit as well as numbered cells, so a title counts too."""
    shares = [wanted.share_as_written(column) for column in columns]
    if max(shares, default=0) <= 0.5:
        shares = [wanted.share(column) for column in columns]
    weights = [1.25 if re.fullmatch(ID_COLUMNS, title, re.IGNORECASE) else 1 for title in titles]
    return int(np.argmax(np.multiply(shares, weights))) if any(shares) else None


def joined_ids(table: pd.DataFrame, titles: Any) -> dict[str, pd.Series]:
    """CosMx, and the first ST arrays, give the two numbers of an id a column each."""
    found = {}
    for first, joint, second in (("cell_ID", "_", "fov"), ("x", "x", "y")):
        columns = [table.iloc[:, at] for name in (first, second) if (at := find_column(titles, name)) is not None]
        if len(columns) == 2 and all(str(column.iloc[-1]).isdecimal() for column in columns):
            found[f"{first} and {second}"] = columns[0].astype(str) + joint + columns[1].astype(str)
    return found


def tagged(ids: pd.Series, table: pd.DataFrame) -> tuple[pd.Series, Any]:
    """Where ids repeat because a column names their sample: the ids with that name before them, and the column."""
    if ids.duplicated().mean() > 0.2:
        for name in table.nunique().loc[lambda n: n <= _MOST_SAMPLES].sort_values(kind="stable").index:
            if not (both := table[name].astype(str) + ":" + ids).duplicated().any():
                return both, name
    return ids, None


def match_as_written(wanted: Ids, offered: Ids) -> np.ndarray:
    """For each wanted id, its place among the offered ones, or -1. Only the spelling may differ."""
    found = offered.texts.get_indexer(wanted.texts)
    if (found >= 0).sum() < min(len(wanted), len(offered)):
        ours, theirs = _loosened(wanted.texts), _loosened(offered.texts)
        if ours.is_unique and theirs.is_unique:
            return np.maximum(found, theirs.get_indexer(ours))
    return found


def match_ids(wanted: Ids, offered: Ids, file: str, sample: str = "", rows_of: str | None = None) -> np.ndarray:
    """As `match_as_written`, where either side may also wrap its ids in a sample's name or number.

    Where the file holds several samples, or names another one, its rows are those of `rows_of`, or else those
    that are called like the wanted ids or like `sample`. Failing that, the user is asked.
    """
    is_one_of_several = wanted.tags == {""} and len(offered.tags) > 1
    if not is_one_of_several and not rows_of and ((found := match_as_written(wanted, offered)) >= 0).any():
        return found
    ours, theirs = max(product(wanted.readings, offered.readings), key=lambda pair: _n_shared(*pair))
    found = np.full(len(wanted), -1)
    theirs = theirs[theirs["core"].isin(ours["core"]) & (theirs["core"] != "")]
    groups = {tag or "no prefix or suffix": rows for tag, rows in theirs.groupby("tag", sort=False)}
    if not groups:
        return found
    is_alone = len(groups) == 1 and ours["core"].is_unique and not (ours["tag"].any() and theirs["tag"].any())
    for tag, rows in ours.groupby("tag"):
        named = (same_sample(name, list(groups)) for name in ([tag, sample] if ours["tag"].nunique() == 1 else [tag]))
        chosen = rows_of if rows_of in groups and len(rows) == len(ours) else next(filter(None, named), None)
        if (match := theirs if is_alone else groups.get(chosen or "")) is not None:
            match = match.drop_duplicates("core", keep=False)
            found[rows.index] = np.append(match.index, -1)[pd.Index(match["core"]).get_indexer(rows["core"])]
    if (found < 0).all() and ours["tag"].nunique() == 1:
        raise ChoiceNeeded(f"The ids in {file} name their samples. Which is {sample}?", "rows_of", list(groups))
    return found


def same_sample(name: str, tags: Sequence[str]) -> str | None:
    """The one tag that spells `name`, or that ends it, as D4 does GSM1_heart_D4. A bare number must be all of it."""
    ours = words(name)
    equal = [tag for tag in tags if ours and words(tag) == ours]
    ending = [tag for tag in tags if _ends(ours, words(tag)) or _ends(words(tag), ours)]
    return next((found[0] for found in (equal, ending) if len(found) == 1), None)


def _ends(longer: tuple[str, ...], shorter: tuple[str, ...]) -> bool:
    return len("".join(shorter)) > 1 + "".join(shorter).isdigit() and longer[-len(shorter) :] == shorter
