"""Domain labels and their colours, as stored in an AnnData."""

from collections.abc import Sequence
from colorsys import hsv_to_rgb
from copy import deepcopy
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from napari_adept.data.keys import EXCLUDED, RunKeys
from napari_adept.data.source import saved_record
from napari_adept.errors import InputError
from napari_adept.numerics.contingency import best_matches

# The first six are from Okabe and Ito's colour-blind-safe set. None is the pink or purple of H&E.
_PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#f0e442", "#56b4e9", "#d55e00", "#7a5200", "#b8f2e6", "#2b3a8c"),
    *("#9acd32", "#00474a", "#ffd9a0", "#1f3fff", "#8c1500", "#00e5ff", "#707070", "#2eff9b", "#a39a5c"),
    *("#c49a00", "#9d9dff", "#3d7a00", "#ff8a5c", "#6c8ea0", "#c8ff00", "#003c8f", "#b36b00", "#7fc8a9"),
    *("#ff2a00", "#b9ccff", "#3b3b1f"),
)
NO_DOMAIN_COLOR = "#b4b4b4"


def palette(n_colors: int, taken: Sequence[str] = ()) -> list[str]:
    """The first `n_colors` colours that are not taken."""
    hues = (hsv_to_rgb(i * 0.618 % 1 * 0.68, 0.9, 0.5 + i * 0.37 % 0.5) for i in range(n_colors + len(taken)))
    more = ["#" + bytes(int(255 * channel) for channel in rgb).hex() for rgb in hues]
    return [color for color in (*_PALETTE, *more) if color not in taken][:n_colors]


@dataclass(frozen=True)
class Domains:
    """One labelling of the spots. A code of -1 is a spot without a label."""

    codes: np.ndarray
    names: list[str]
    colors: list[str]

    @classmethod
    def numbered(cls, codes: np.ndarray, colors: list[str] | None = None) -> "Domains":
        n_domains = int(codes.max()) + 1
        return cls(codes, [str(number + 1) for number in range(n_domains)], colors or palette(n_domains))

    @classmethod
    def read(cls, adata: AnnData, column: str) -> "Domains":
        if column not in adata.obs:
            raise InputError(f"The data has no labels called {column!r}: run ADEPT, or import an annotation.")
        labels = pd.Categorical(adata.obs[column])
        names = [str(name) for name in labels.categories]
        colors = [str(color) for color in adata.uns.get(RunKeys(column).colors, [])]
        return cls(labels.codes.astype(np.int32), names, colors if len(colors) == len(names) else palette(len(names)))

    def write(self, adata: AnnData, column: str) -> None:
        adata.obs[column] = self.labels
        adata.uns[RunKeys(column).colors] = np.array(self.colors, dtype=object)

    @property
    def labels(self) -> pd.Categorical:
        return pd.Categorical.from_codes(self.codes, pd.Index(self.names, dtype=object))

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.names))

    def code_of(self, name: str) -> int:
        if str(name) not in self.names:
            raise InputError(f"There is no domain {name!r}: choose from {', '.join(self.names)}.")
        return self.names.index(str(name))


def renumber_like(codes: np.ndarray, reference: Domains) -> Domains:
    """Number and colour new domains so that regions keep the order and colour they have in `reference`."""
    matches, used = best_matches(codes, reference.codes), np.unique(codes[codes >= 0])
    order = used[np.argsort(np.where(matches < 0, np.inf, matches)[used], kind="stable")]
    fresh = iter(palette(len(order), taken=[reference.colors[match] for match in matches if match >= 0]))
    colors = [reference.colors[matches[code]] if matches[code] >= 0 else next(fresh) for code in order]
    new_code = np.full(len(matches) + 1, -1, dtype=np.int32)
    new_code[order] = np.arange(len(order))
    return Domains.numbered(new_code[codes], colors)


def run_record(adata: AnnData, key: str) -> dict[str, Any]:
    record = saved_record(adata, key)
    if record is None or key not in adata.obs or RunKeys(key).embedding not in adata.obsm:
        raise InputError(f"The data holds no ADEPT result called {key!r}: run ADEPT first.")
    return record


def has_run(adata: AnnData, key: str) -> bool:
    return saved_record(adata, key) is not None and key in adata.obs and RunKeys(key).embedding in adata.obsm


def excluded_spots(adata: AnnData) -> np.ndarray:
    return adata.obs[EXCLUDED].eq(True).to_numpy() if EXCLUDED in adata.obs else np.zeros(adata.n_obs, bool)


def is_edited(adata: AnnData, key: str) -> bool:
    return RunKeys(key).model_labels in adata.obs


def keep_as_earlier_run(adata: AnnData, key: str) -> str:
    """Copy the labels under `key`, edits included, to a new name, which is returned."""
    old = RunKeys(key)
    new = RunKeys(next(name for number in count(1) if (name := f"{key}_run{number}") not in adata.obs))
    adata.obs[new.name] = adata.obs[key].copy()
    if is_edited(adata, key):
        adata.obs[new.model_labels] = adata.obs.pop(old.model_labels)
    if old.confidence in adata.obs:
        adata.obs[new.confidence] = adata.obs[old.confidence].copy()
    for before, after in (old.name, new.name), (old.colors, new.colors):
        if before in adata.uns:
            adata.uns[after] = deepcopy(adata.uns[before])
    return new.name
