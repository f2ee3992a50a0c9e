"""Domain labels and their colours, as stored in an AnnData."""

from collections.abc import Sequence
from colorsys import hsv_to_rgb
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import pandas as pd
from anndata import AnnData

from napari_adept.data.keys import ADEPT, EXCLUDED, IN_TISSUE, RunKeys
from napari_adept.errors import InputError
from napari_adept.numerics.contingency import best_matches, cross_counts

# The first six are from Okabe and Ito's colour-blind-safe set. None is H&E's purple, and each shows on black.
_PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#f0e442", "#56b4e9", "#d55e00", "#96fff0", "#696900", "#00f04b", "#c31e0f"),
    *("#ffd296", "#787878", "#007878", "#a5a578", "#5aa500", "#875a4b", "#e1f0c3", "#7896e1", "#0f781e", "#f0695a"),
    *("#5ab4b4", "#96784b", "#b4a500", "#3ce1ff", "#5a694b", "#87c396", "#d29669", "#b4d2ff", "#5a8796", "#ffb4a5"),
)
NO_DOMAIN_COLOR = "#b4b4b4"


def palette(n_colors: int, taken: Sequence[str] = ()) -> list[str]:
    """The first `n_colors` colours that are not taken."""
    hues = (hsv_to_rgb(i * 0.618 % 1 * 0.58, 0.75, 0.72 + i * 0.37 % 0.28) for i in range(n_colors + len(taken)))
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
        adata.obs[column] = self.labels.copy()
        adata.uns[RunKeys(column).colors] = np.array(self.colors, dtype=object)

    @property
    def labels(self) -> pd.Categorical:
        return pd.Categorical.from_codes(self.codes, pd.Index(self.names, dtype=object))

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.names))

    @property
    def own_names(self) -> list[str]:
        """The names that a person chose. Numbers count only where they were put out of order."""
        numbers = [int(name) for name in self.names if name.isdecimal()]
        return [name for name in self.names if not name.isdecimal()] if numbers == sorted(numbers) else self.names

    def is_like(self, other: "Domains") -> bool:
        """Whether every spot has the same name and colour in both."""
        theirs = {look: code for code, look in enumerate(zip(other.names, other.colors))}
        translated = [theirs.get(look, -2) for look in zip(self.names, self.colors)]
        return np.array_equal(np.array([*translated, -1])[self.codes], other.codes)

    def pruned(self) -> "Domains":
        """Without the domains that have no spots."""
        kept = np.flatnonzero(self.sizes)
        new_code = np.full(len(self.names) + 1, -1, dtype=np.int32)
        new_code[kept] = np.arange(len(kept))
        return Domains(new_code[self.codes], [self.names[i] for i in kept], [self.colors[i] for i in kept])

    def without(self, spots: np.ndarray) -> "Domains":
        if (self.codes[spots] < 0).all():
            return self
        return replace(self, codes=np.where(spots, -1, self.codes)).pruned()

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


def named_like(codes: np.ndarray, reference: Domains) -> Domains:
    """As `renumber_like`, and the names that the user gave follow their regions too."""
    domains = renumber_like(codes, reference)
    overlap, own_names = cross_counts(domains.codes, reference.codes), reference.own_names
    followed = {
        code: reference.names[match]
        for code, match in enumerate(best_matches(domains.codes, reference.codes))
        # A spare colour may go to a domain that barely touches its region, but a name would then be false.
        if match >= 0 and reference.names[match] in own_names and 2 * overlap[code, match] >= overlap[code].max()
    }
    taken = set(followed.values())
    spare = (name for number in count(len(domains.names) + 1) if (name := str(number)) not in taken)
    names = [followed.get(code) or (next(spare) if name in taken else name) for code, name in enumerate(domains.names)]
    return replace(domains, names=names)


def excluded_spots(adata: AnnData) -> np.ndarray:
    """Until the user excludes or includes any, those that are marked as off the tissue and have no domain."""
    if EXCLUDED in adata.obs:
        return adata.obs[EXCLUDED].eq(True).to_numpy(bool, na_value=False)
    if IN_TISSUE not in adata.obs or (is_off := adata.obs[IN_TISSUE].isin([0, "0", "FALSE", "False"])).all():
        return np.zeros(adata.n_obs, bool)
    return np.array(is_off & adata.obs[ADEPT].isna() if ADEPT in adata.obs else is_off, bool)


def included_labels(adata: AnnData, column: str) -> Domains:
    """For an analysis that needs nothing else of a run."""
    return Domains.read(adata, column).without(excluded_spots(adata))
