"""Merge a mixture's surplus clusters into domains.

A mixture with exactly as many clusters as domains spends some on gradients and on borders, and misses
thin layers. Fitting more and merging finds the thin layers first.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from napari_adept.numerics.contingency import cross_counts
from napari_adept.numerics.ranks import one_hot

_RIDGE = 0.05
_SMALLEST_PIECE = 1 / 6
"""Of an average domain. Smaller pieces of a cluster stay together."""


def split_pieces(labels: np.ndarray, edges: sparse.coo_array, n_domains: int) -> np.ndarray:
    """Give each large connected piece of a cluster a label of its own."""
    inside = labels[edges.row] == labels[edges.col]
    kept = sparse.coo_array((edges.data[inside], (edges.row[inside], edges.col[inside])), edges.shape)
    piece = connected_components(kept, directed=False)[1]
    is_large = np.bincount(piece)[piece] > len(labels) / n_domains * _SMALLEST_PIECE
    return np.where(is_large, labels.max() + 1 + piece, labels)


def merge_clusters(
    labels: np.ndarray, features: np.ndarray, edges: sparse.coo_array, n_domains: int, border_weight: float
) -> np.ndarray:
    """Ward's merging in the within-cluster metric, with the cost divided by a power of the shared border."""
    labels = (np.cumsum(np.bincount(labels) > 0) - 1)[labels]
    sizes = np.bincount(labels).astype(np.float64)
    sums, scatter = one_hot(labels, len(sizes)) @ features, features.T @ features
    borders = np.zeros((len(sizes), len(sizes)))
    if edges.nnz:
        touching = cross_counts(labels[edges.row], labels[edges.col]) * len(labels) / edges.nnz
        borders[: touching.shape[0], : touching.shape[1]] = touching
    borders += borders.T
    domain_of = np.arange(len(sizes))
    while len(sizes) > n_domains:
        means = sums / sizes[:, None]
        within = scatter - sums.T @ means
        within += np.eye(len(within)) * (_RIDGE * np.trace(within) / len(within) + 1e-6)
        products = means @ np.linalg.solve(within, means.T)
        distances = products.diagonal()[:, None] + products.diagonal() - 2 * products
        cost = distances * np.outer(sizes, sizes) / np.add.outer(sizes, sizes) / (borders + 1) ** border_weight
        np.fill_diagonal(cost, np.inf)
        kept, absorbed = sorted(divmod(int(cost.argmin()), len(sizes)))
        join = np.delete(np.eye(len(sizes)), absorbed, axis=0)
        join[kept, absorbed] = 1
        sizes, sums, borders = join @ sizes, join @ sums, join @ borders @ join.T
        domain_of = join.argmax(axis=0)[domain_of]
    return domain_of[labels]
