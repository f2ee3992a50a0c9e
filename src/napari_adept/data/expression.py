"""Find the counts in an AnnData, and read them without ever changing them."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from napari_adept.data import keys
from napari_adept.data.gene_names import gene_names, other_names
from napari_adept.data.source import source
from napari_adept.errors import ChoiceNeeded, InputError

GENE_FEATURE = "Gene Expression"
_USUAL_COUNT_LAYERS = ("counts", "count", "raw_counts", "raw", "umi", "umis")
_LARGEST_LOGGED_VALUE = 20
_VALUES_INSPECTED, _ROWS_INSPECTED = 200_000, 40


@dataclass(frozen=True)
class _PartialGenes:
    """Genes that only some of the combined samples list."""

    matrix: sparse.csc_array
    unlisted: np.ndarray
    """Samples x genes. A last row, for a spot whose sample has been renamed, is all True."""
    sample_of_spot: np.ndarray

    @classmethod
    def of(cls, adata: AnnData, matrix: Any, is_partial: np.ndarray, unlisted: pd.DataFrame) -> "_PartialGenes":
        samples = adata.obs.get(keys.SAMPLE, adata.obs_names)
        by_sample = np.vstack([unlisted.to_numpy(bool).T, np.ones(len(unlisted), bool)])
        return cls(sparse.csc_array(matrix[:, is_partial]), by_sample, unlisted.columns.get_indexer(samples))

    def __getitem__(self, spots: np.ndarray) -> "_PartialGenes":
        return _PartialGenes(self.matrix[spots], self.unlisted, self.sample_of_spot[spots])

    def columns(self, columns: np.ndarray) -> np.ndarray:
        return np.where(self.unlisted[:, columns][self.sample_of_spot], np.nan, _dense(self.matrix[:, columns]))


class Expression:
    """The spots x genes matrix that the methods work on.

    It holds counts where the AnnData has any, and otherwise `X`. `counts` names a matrix outright:
    "X", "raw" or a layer. Genes that only some of the combined samples list are not among `genes`, and so take
    no part in any method or test. They come last in `viewable`, and can be asked for by name.
    """

    def __init__(self, adata: AnnData, counts: str | None = None) -> None:
        if adata.n_obs == 0 or adata.n_vars == 0:
            raise InputError("The data holds no spots or no genes: check that the whole file was saved.")
        candidates = _matrices(adata)
        facts = source(adata)
        asked_for = facts.get("counts")
        self.name = counts or (asked_for if asked_for in candidates else _choose(candidates, facts.get("matrix", "")))
        if self.name not in candidates:
            raise ChoiceNeeded(f"There is no matrix called {self.name!r}.", "counts", list(candidates))
        matrix = candidates[self.name]
        var = adata.raw.var if self.name == "raw" and "raw" not in adata.layers else adata.var
        is_gene = gene_features(var)
        self.n_other_features = int((~is_gene).sum())
        unlisted = _unlisted(adata) if var is adata.var else pd.DataFrame(index=var.index)
        is_partial = is_gene & unlisted.to_numpy(bool).any(axis=1)
        is_shared = is_gene & ~is_partial
        self._matrix = matrix if is_shared.all() else matrix[:, is_shared]
        self._partial = _PartialGenes.of(adata, matrix, is_partial, unlisted[is_partial]) if is_partial.any() else None
        self.var: pd.DataFrame = var.iloc[np.r_[np.flatnonzero(is_shared), np.flatnonzero(is_partial)]]
        self.viewable: pd.Index = gene_names(adata, self.var)
        self.genes: pd.Index = self.viewable[: is_shared.sum()]
        self.is_counts = _looks_like_counts(matrix)
        self.is_logged = not self.is_counts and _looks_logged(matrix)
        has_lost_genes = facts.get("depth_of") == self.description and len(self.genes) < facts["n_genes"]
        recorded = adata.obs.get(keys.DEPTH) if has_lost_genes else None
        self._last_gene: tuple[int, np.ndarray] | None = None
        self._recorded_depth = None if recorded is None else recorded.to_numpy(np.float64, copy=True)

    def of_spots(self, spots: np.ndarray, keep_depth: bool = True) -> "Expression":
        """The marked spots as a matrix of their own. Without `keep_depth`, a spot's depth is its total."""
        if spots.all() and (keep_depth or self.depth is self.totals):
            return self
        chosen = copy(self)
        chosen._last_gene = None
        for name in ("n_values", "totals", "depth", "gene_totals", "size_factors"):
            vars(chosen).pop(name, None)
        chosen._matrix, chosen._recorded_depth = self._matrix[spots], self.depth[spots] if keep_depth else None
        chosen._partial = self._partial and self._partial[spots]
        return chosen

    @property
    def description(self) -> str:
        place = self.name if self.name in ("X", "raw") else f"layer {self.name!r}"
        if self.is_counts:
            return f"counts from {place}"
        return f"no counts; {place} is used as {'already logged' if self.is_logged else 'unlogged values'}"

    @property
    def in_words(self) -> str:
        place = "" if self.name == "X" else f" (stored as {self.name!r})"
        return ("raw counts" if self.is_counts else "log values" if self.is_logged else "normalised values") + place

    @property
    def unit(self) -> str:
        """Of values at the median depth."""
        return "log expression" if self.is_logged else "counts at the median depth"

    @cached_property
    def has_space(self) -> np.ndarray:
        """For each of `viewable`."""
        return np.asarray(self.viewable.str.contains(" ", regex=False))

    @cached_property
    def n_values(self) -> int:
        return self._matrix.nnz if sparse.issparse(self._matrix) else int(np.count_nonzero(self._matrix))

    def check(self) -> None:
        values = self._matrix.data if sparse.issparse(self._matrix) else self._matrix
        lowest, highest = values.min(initial=0), values.max(initial=0)
        if not np.isfinite([lowest, highest]).all():
            raise InputError(
                f"The matrix {self.name} holds NaN or infinite values: replace them, or supply the raw counts."
            )
        if lowest < 0:
            raise InputError(
                f"The matrix {self.name} has negative values, so it has been scaled, and no counts were "
                "found: put the raw counts in X or in a layer called 'counts'."
            )

    @cached_property
    def depth(self) -> np.ndarray:
        """How deeply each spot was sequenced: its total, counting any genes that were dropped after reading."""
        recorded = self._recorded_depth
        return recorded if recorded is not None and (recorded >= 0.9999 * self.totals).all() else self.totals

    @cached_property
    def totals(self) -> np.ndarray:
        dtype = np.result_type(self._matrix.dtype, np.float32)
        if sparse.issparse(self._matrix) and self._matrix.dtype.itemsize >= 4:
            dtype = self._matrix.dtype  # scipy would copy every value to convert it
        return np.asarray(self._matrix.sum(axis=1, dtype=dtype), dtype=np.float64).ravel()

    @cached_property
    def gene_totals(self) -> np.ndarray:
        return np.ones(self._matrix.shape[0], np.float32) @ self._matrix

    @cached_property
    def size_factors(self) -> np.ndarray:
        """Depth over the median depth; 0 for an empty spot. Logged data is taken as normalised."""
        filled = self.depth > 0
        if self.is_logged or not filled.any():
            return filled.astype(np.float64)
        return self.depth / np.median(self.depth[filled])

    def genes_per_spot(self) -> np.ndarray:
        return np.asarray((self._matrix != 0).sum(axis=1)).ravel()

    def rows(self, spots: np.ndarray | None = None) -> sparse.csr_array:
        """A float32 copy of the rows at the sorted positions `spots`, without stored zeros."""
        everything = spots is None or len(spots) == self._matrix.shape[0]
        chosen = self._matrix if everything else self._matrix[spots]
        rows = sparse.csr_array(chosen, dtype=np.float32, copy=everything)
        rows.sum_duplicates()
        rows.eliminate_zeros()
        return rows

    def viewable_rows(self) -> sparse.csr_array:
        """As `rows`, with a column for each of `viewable`."""
        partial = [self._partial.matrix.astype(np.float32).tocsr()] if self._partial else []
        return sparse.hstack([self.rows(), *partial], format="csr") if partial else self.rows()

    def listed_at(self, spot: int) -> np.ndarray:
        """Which of `viewable` the sample of this spot lists."""
        partial = ~self._partial.unlisted[self._partial.sample_of_spot[spot]] if self._partial else []
        return np.r_[np.ones(len(self.genes)), partial].astype(bool)

    def unlogged_rows(self, spots: np.ndarray) -> sparse.csr_array:
        rows = self.rows(spots)
        if self.is_logged:
            np.expm1(rows.data, out=rows.data)
        return rows

    def log_normalise(self, rows: sparse.csr_array, spots: np.ndarray | slice) -> sparse.csr_array:
        """Scale `rows`, which belong to `spots`, to the median depth and log, in place."""
        if not self.is_logged:
            rows.data /= np.repeat(self.size_factors[spots].astype(np.float32), np.diff(rows.indptr))
            np.log1p(rows.data, out=rows.data)
        return rows

    def find(self, names: Sequence[str]) -> np.ndarray:
        """Places in `viewable`, or -1, by name, id or everyday alias. Case counts only where two genes differ by it."""
        exact, loose = self._places
        spellings = ((name, [lowered := name.strip().lower(), *other_names().get(lowered, [])]) for name in names)
        found = (
            exact.get(name, next((loose[each] for each in others if each in loose), -1)) for name, others in spellings
        )
        return np.fromiter(found, int, len(names))

    @cached_property
    def _places(self) -> tuple[dict[str, int], dict[str, int]]:
        lowered, numbers = self.viewable.str.lower(), np.arange(len(self.viewable))
        ids = [self.var.index.astype(str), *([self.var["gene_ids"]] if "gene_ids" in self.var else [])]
        exact = {name: place for names in (*ids, self.viewable) for place, name in enumerate(names)}
        return exact, dict(zip(lowered, np.where(lowered.duplicated(keep=False), -1, numbers)))

    def locate(self, genes: str | Sequence[str]) -> np.ndarray:
        """As `find`, for genes that must be there."""
        names = [genes] if isinstance(genes, str) else [str(gene) for gene in genes]
        if ((columns := self.viewable.get_indexer(pd.Index(names, dtype=object))) < 0).any():
            columns = self.find(names)
        if (columns < 0).any():
            name, lowered = names[columns.argmin()], self.viewable.str.lower()
            similar = self.viewable[lowered.isin(get_close_matches(name.strip().lower(), lowered))]
            hint = f"did you mean {' or '.join(similar)}?" if len(similar) else "check the spelling."
            raise InputError(f"There is no gene called {name!r} in this sample: {hint}")
        return columns

    def columns(self, columns: np.ndarray) -> np.ndarray:
        """The stored values of some genes, as a dense spots x genes array. NaN where a sample does not list one."""
        if self._partial and (is_partial := columns >= len(self.genes)).any():
            values = np.empty((self._matrix.shape[0], len(columns)), np.float32)
            values[:, is_partial] = self._partial.columns(columns[is_partial] - len(self.genes))
            values[:, ~is_partial] = self.columns(columns[~is_partial])
            return values
        if len(columns) != 1:
            return _dense(self._matrix[:, columns])
        # One gene takes a whole pass over a CSR matrix (an index array takes two), and a map needs it several times.
        if (last := self._last_gene) is None or last[0] != columns[0]:
            self._last_gene = last = columns[0], _dense(self._matrix[:, columns[0] : columns[0] + 1])
        return last[1].copy()

    def sparse_columns(self, columns: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array(self._matrix[:, columns], dtype=np.float32)

    def normalised(self, genes: Sequence[str]) -> np.ndarray:
        return self.at_median_depth(self.columns(self.locate(genes)))

    def at_median_depth(self, values: np.ndarray) -> np.ndarray:
        """Spots x genes `values` as they would be if every spot had been sequenced equally."""
        return (values / np.where(self.size_factors > 0, self.size_factors, 1)[:, None]).astype(np.float32)


def gene_features(var: pd.DataFrame) -> np.ndarray:
    """Which features are genes, and not antibodies or controls."""
    if "feature_types" in var and (var["feature_types"] == GENE_FEATURE).any():
        return (var["feature_types"] == GENE_FEATURE).to_numpy()
    return np.ones(len(var), dtype=bool)


def _unlisted(adata: AnnData) -> pd.DataFrame:
    """Genes x the combined samples that are still there."""
    listed = adata.varm.get(keys.LISTED, pd.DataFrame(index=adata.var_names))
    present = set(adata.obs[keys.SAMPLE].unique()) if keys.SAMPLE in adata.obs and listed.shape[1] else set()
    return ~(listed[listed.columns.intersection(list(present))] if present and present <= set(listed) else listed)


def _dense(matrix: Any) -> np.ndarray:
    return np.array(matrix.toarray() if sparse.issparse(matrix) else matrix, dtype=np.float32)


def _matrices(adata: AnnData) -> dict[str, Any]:
    found = {"X": adata.X, "raw": None if adata.raw is None else adata.raw.X}
    found |= {name: layer for name, layer in adata.layers.items() if name not in (None, keys.SAE_IMPUTE)}
    if adata.isbacked:
        raise InputError("The AnnData is still on disk: call .to_memory() on it first.")
    return {name: m if sparse.issparse(m) else np.asarray(m) for name, m in found.items() if m is not None}


def _choose(candidates: dict[str, Any], settled: str) -> str:
    if not candidates:
        raise InputError("The data holds no expression matrix: put the counts in X.")
    with_counts = [name for name, matrix in candidates.items() if _looks_like_counts(matrix)]
    for usual in ("x", settled.lower(), *_USUAL_COUNT_LAYERS):
        for name in with_counts:
            if name.lower() == usual:
                return name
    if len(with_counts) > 1:
        raise ChoiceNeeded("Several layers look like counts. Which one holds them?", "counts", with_counts)
    unscaled = [name for name in ("X", "raw") if name in candidates and _not_scaled(candidates[name])]
    return (with_counts or unscaled or list(candidates))[0]


def _some_values(matrix: Any) -> np.ndarray:
    if sparse.issparse(matrix):
        values = matrix.data[:: max(1, matrix.nnz // _VALUES_INSPECTED)]
    else:
        values = matrix[:: max(1, matrix.size // _VALUES_INSPECTED)].ravel()
    return values[np.isfinite(values)].astype(np.float64)


def _not_scaled(matrix: Any) -> bool:
    return bool((_some_values(matrix) >= 0).all())


def _looks_like_counts(matrix: Any) -> bool:
    values = _some_values(matrix)
    return bool((values >= 0).all() and (values == np.round(values)).all())


def _looks_logged(matrix: Any) -> bool:
    """Small values are taken as logged, unless they are counts that were only divided by each spot's depth."""
    if _some_values(matrix).max(initial=0) > _LARGEST_LOGGED_VALUE:
        return False
    rows = _dense(matrix[:: max(1, matrix.shape[0] // _ROWS_INSPECTED)]).astype(np.float64)
    rows = rows[(rows >= 0).all(axis=1) & (rows <= _LARGEST_LOGGED_VALUE).all(axis=1) & rows.any(axis=1)]
    if len(rows) < 2:
        return True
    spreads, whole = [], []
    for values in (rows, np.expm1(rows)):
        spreads.append(values.sum(axis=1).std() / values.sum(axis=1).mean())
        multiples = values / np.where(values > 0, values, np.inf).min(axis=1, keepdims=True)
        multiples = multiples[multiples > 1.1]
        whole.append((abs(multiples - multiples.round()) < 0.01).mean() if multiples.size else 0)
    # Equal totals give it away. So do whole multiples of a spot's least value, even after genes were dropped.
    return not (spreads[0] < min(0.005, spreads[1] / 5) or whole[0] > whole[1] + 0.3)
