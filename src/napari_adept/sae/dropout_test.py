"""Stage 1: the hypergeometric test of each zero (Eq. 3)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from scipy.stats import hypergeom
from torch import Tensor


@dataclass(frozen=True)
class DropoutTest:
    """A gene's p-values change steadily with the cell's number of zeros, so two limits per gene say it all."""

    dropout_below: Tensor
    trusted_from: Tensor

    def likely_dropouts(self, values: Tensor) -> Tensor:
        is_zero = values == 0
        return is_zero & (is_zero.sum(dim=1, keepdim=True) < self.dropout_below)

    def trusted(self, values: Tensor) -> Tensor:
        is_zero = values == 0
        return ~is_zero | (is_zero.sum(dim=1, keepdim=True) >= self.trusted_from)


def tails(gene_zeros: np.ndarray, cell_zeros: np.ndarray, n_cells: int, n_genes: int, upper: bool) -> np.ndarray:
    shape = n_cells + n_genes - 1, gene_zeros + cell_zeros - 1, n_cells - 1
    return hypergeom.sf(gene_zeros - 2, *shape) if upper else hypergeom.cdf(gene_zeros - 1, *shape)


def run_dropout_test(values: Tensor, significance: float) -> DropoutTest:
    n_cells, n_genes = values.shape
    distinct, which = np.unique((values == 0).sum(dim=0).clamp(min=1).numpy(), return_inverse=True)

    def first_where(holds: Callable[[np.ndarray], np.ndarray]) -> Tensor:
        low, high = np.ones_like(distinct), np.full_like(distinct, n_genes + 1)
        while (open_range := low < high).any():
            middle = np.minimum((low + high) // 2, n_genes)
            found = holds(middle)
            low, high = (
                np.where(open_range & ~found, middle + 1, low),
                np.where(open_range & found, middle, high),
            )
        return torch.from_numpy(low[which])

    return DropoutTest(
        first_where(lambda zeros: tails(distinct, zeros, n_cells, n_genes, upper=True) >= significance),
        first_where(lambda zeros: tails(distinct, zeros, n_cells, n_genes, upper=False) < significance),
    )
