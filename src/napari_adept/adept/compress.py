"""Compress the genes to the few directions in which a spot resembles its neighbours."""

from dataclasses import dataclass

import torch
from scipy import sparse
from torch import Tensor

from napari_adept.adept.graph import SpatialGraph
from napari_adept.numerics.tensors import SparseMatrix, leading_directions
from napari_adept.progress import Progress, Steps

_POWER_STEPS = 2


@dataclass(frozen=True)
class GeneMatrix:
    """Spots x genes, held as `stored + left @ right`, so that an imputed matrix is never dense."""

    stored: SparseMatrix
    left: Tensor
    right: Tensor
    is_standardised: bool = False
    """Whether compression weighs every gene alike. Otherwise the strongest genes lead."""

    @classmethod
    def of(cls, matrix: sparse.csr_array, is_standardised: bool = False) -> "GeneMatrix":
        return cls(
            SparseMatrix(matrix), torch.zeros(matrix.shape[0], 0), torch.zeros(0, matrix.shape[1]), is_standardised
        )

    def times(self, directions: Tensor) -> Tensor:
        return (self.stored @ directions).addmm_(self.left, self.right @ directions)

    def transposed_times(self, scores: Tensor) -> Tensor:
        return (self.stored.T @ scores).addmm_(self.right.T, self.left.T @ scores)

    def dense(self) -> Tensor:
        return torch.from_numpy(self.stored.scipy.toarray()).addmm_(self.left, self.right)

    @property
    def weights(self) -> Tensor:
        """Genes x 1."""
        if not self.is_standardised:
            return torch.ones(self.right.shape[1], 1)
        by_gene, n_spots = self.stored.T.scipy, len(self.left)
        squared = sparse.csr_array((by_gene.data**2, by_gene.indices, by_gene.indptr), by_gene.shape)
        variance = torch.from_numpy(squared.sum(axis=1) / n_spots - (by_gene.sum(axis=1) / n_spots) ** 2).float()
        return torch.where(variance > 1e-6, variance.rsqrt(), 0)[:, None]


def spatial_components(genes: GeneMatrix, graph: SpatialGraph, count: int) -> Steps[Tensor]:
    """Principal directions of the locally averaged genes, narrowed by `most_spatial`."""
    weights = genes.weights
    if len(weights) <= 2 * count:
        directions = torch.eye(len(weights))
    else:
        # Regional means start nearer the answer than random directions, and do not vary with the seed.
        scores = graph.regions(2 * count)
        for step in range(_POWER_STEPS + 1):
            yield Progress("Compressing genes", step, _POWER_STEPS + 1)
            directions = torch.linalg.qr(weights * genes.transposed_times(graph.centre(scores)))[0]
            if step < _POWER_STEPS:
                yield Progress("Compressing genes", step + 0.5, _POWER_STEPS + 1)
                smoothed = graph.local_mean @ graph.centre(genes.times(weights * directions))
                scores = graph.local_mean.T @ smoothed
    return most_spatial(genes.times(weights * directions), graph, count)


def most_spatial(features: Tensor, graph: SpatialGraph, count: int) -> Tensor:
    """The directions of highest covariance between a spot and its neighbours, where noise cancels."""
    features = graph.centre(features)
    covariance = features.T @ (graph.neighbour_mean @ features)
    return features @ leading_directions(covariance + covariance.T, count)


def radial_sqrt(components: Tensor) -> Tensor:
    """Take the square root of each spot's distance from the centre, then scale to unit variance.

    A very distinct region, such as white matter, is also the most variable, and would otherwise take
    several clusters for itself.
    """
    shrunk = components / components.norm(dim=1, keepdim=True).clamp(min=1e-6).sqrt()
    shrunk -= shrunk.mean(dim=0)
    return shrunk / shrunk.std().clamp(min=1e-6)
