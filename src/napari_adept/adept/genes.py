"""Step 1: choose the genes, and normalise them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from napari_adept.adept.graph import SHALLOW_DEPTH
from napari_adept.data.expression import Expression
from napari_adept.errors import InputError
from napari_adept.parameters.adept import AdeptParameters

_MINIMUM_COUNT = 5
_FEWEST_GENES = 2000
"""The filter stops here, which spares targeted panels and very shallow bins."""


@dataclass(frozen=True)
class GeneFilter:
    """The paper's Figure 2: at each minimum count, the genes left and their non-zero rate."""

    minimum_counts: np.ndarray
    n_genes: np.ndarray
    rates: np.ndarray
    chosen: int


@dataclass(frozen=True)
class Genes:
    matrix: sparse.csr_array
    names: np.ndarray
    filter: GeneFilter


def prepare_genes(expression: Expression, spots: np.ndarray, params: AdeptParameters) -> Genes:
    counts = expression.rows(spots)
    totals = np.ones(len(spots), np.float32) @ counts
    detected = np.zeros(counts.shape[1], np.int64)
    np.add.at(detected, counts.indices, 1)
    lowest = _MINIMUM_COUNT if expression.is_counts else 1e-30
    gene_filter = filter_by_nonzero_rate(totals, detected / len(spots), lowest, params.nonzero_rate)
    kept = np.flatnonzero(totals >= gene_filter.minimum_counts[gene_filter.chosen])
    if len(kept) < len(totals):
        counts = counts[:, kept]
    if 0 < params.variable_genes < len(kept):
        variable = most_variable(counts, params.variable_genes)
        counts, kept = counts[:, variable], kept[variable]
    matrix = expression.log_normalise(counts, spots, params.target_depth)
    is_shallow = expression.is_counts and np.median(expression.depth[spots]) < SHALLOW_DEPTH
    if is_shallow and len(kept) >= _FEWEST_GENES and not params.target_depth:
        _level_totals(matrix)
    return Genes(matrix, expression.genes.to_numpy()[kept], gene_filter)


def _level_totals(matrix: sparse.csr_array) -> None:
    """Where most counts are 0 or 1, the logarithm brings depth back, and domains would follow it."""
    totals = matrix.sum(axis=1).clip(min=1e-6)
    matrix.data *= np.repeat((np.median(totals) / totals).astype(np.float32), np.diff(matrix.indptr))


def filter_by_nonzero_rate(totals: np.ndarray, gene_rates: np.ndarray, lowest: float, target_rate: float) -> GeneFilter:
    order = np.argsort(totals)
    order = order[totals[order] >= lowest]
    if len(order) < 2:
        raise InputError("Fewer than two genes have any counts to speak of: check that this is the right matrix.")
    minimum_counts, first = np.unique(totals[order], return_index=True)
    n_genes = len(order) - first
    rates = np.cumsum(gene_rates[order][::-1])[::-1][first] / n_genes
    enough = (rates >= target_rate) | np.r_[n_genes[1:] < _FEWEST_GENES, True]
    return GeneFilter(minimum_counts, n_genes, rates, int(enough.argmax()))


def most_variable(counts: sparse.csr_array, n_genes: int) -> np.ndarray:
    """Seurat v3's choice: variance after standardising by the mean-variance trend, with outliers clipped."""
    from statsmodels.nonparametric.smoothers_lowess import lowess

    n_spots, gene = counts.shape[0], counts.indices
    mean = np.bincount(gene, counts.data, counts.shape[1]) / n_spots

    def variance(values: np.ndarray) -> np.ndarray:
        return np.bincount(gene, values * (values - 2 * mean[gene]), len(mean)) / n_spots + mean**2

    log_variance = np.log(np.maximum(variance(counts.data), 1e-12))
    expected = np.exp(lowess(log_variance, np.log(mean), frac=0.3, it=0, delta=0.02, return_sorted=False))
    clipped = np.minimum(counts.data, (mean + np.sqrt(n_spots * expected))[gene])
    return np.sort(np.argsort(-variance(clipped) / expected, kind="stable")[:n_genes])
