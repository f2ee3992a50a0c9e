"""The cells and genes that the model learns from, with some counts hidden to judge it by."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from napari_adept.data.expression import Expression
from napari_adept.errors import InputError

HIDDEN_SHARE = 0.05
_FEWEST_CELLS = 10
_MOST_CELLS = 20_000
_MOST_ENTRIES = 100_000_000


@dataclass(frozen=True)
class Cells:
    rows: np.ndarray
    """Positions in the AnnData, in random order."""
    counts: sparse.csr_array
    hidden: sparse.csr_array
    size_factors: np.ndarray
    """Of `counts`, against the median depth of the whole sample."""

    @cached_property
    def by_gene(self) -> sparse.csr_array:
        return self.counts.T.tocsr()


def split_cells(expression: Expression, random: np.random.Generator) -> Cells:
    if not expression.is_counts:
        raise InputError(
            "SAE-Impute needs raw counts, and none were found in X, a layer or raw: "
            "open the data as it was before normalising."
        )
    filled = np.flatnonzero(expression.depth > 0)
    if len(filled) < _FEWEST_CELLS or len(expression.genes) < 2:
        raise InputError(f"SAE-Impute needs two or more genes, and {_FEWEST_CELLS} or more cells with counts.")
    rows = np.sort(random.permutation(filled)[: min(_MOST_CELLS, _MOST_ENTRIES // len(expression.genes))])
    order = random.permutation(len(rows))
    rows, measured = rows[order], expression.rows(rows)[order]
    hidden = measured.copy()
    hidden.data = random.binomial(measured.data.astype(np.int64), HIDDEN_SHARE).astype(np.float32)
    hidden.eliminate_zeros()
    counts = measured - hidden
    size_factors = counts.sum(axis=1).clip(min=1) / np.median(expression.depth[filled])
    return Cells(rows, counts, hidden, size_factors.astype(np.float32))


def variable_genes(cells: Cells, count: int) -> np.ndarray:
    """The genes that vary most beyond what sampling explains."""
    weights = 1 / cells.size_factors / len(cells.rows)
    mean = weights @ cells.counts
    variance = (weights / cells.size_factors) @ cells.counts.power(2) - mean**2
    excess = (variance - mean * weights.sum()) / (mean + 0.05)
    detected = np.flatnonzero(mean > 0)
    return np.sort(detected[np.argsort(-excess[detected], kind="stable")[:count]])


def dense(matrix: sparse.csr_array | sparse.csc_array) -> Tensor:
    return torch.from_numpy(matrix.toarray(order="C"))


def log_normalised(counts: Tensor, size_factors: np.ndarray) -> Tensor:
    """log2(1 + counts at the median depth)."""
    return (counts / torch.from_numpy(size_factors).float().clamp(min=1e-9)[:, None]).add_(1).log2_()
