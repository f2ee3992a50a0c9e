"""Stage 2: predict each gene's dropouts from the genes of its subspace."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import torch
from scipy.cluster.vq import kmeans, vq
from sklearn.metrics import adjusted_rand_score
from torch import Tensor

from napari_adept.numerics.tensors import truncated_svd, weighted_sums
from napari_adept.progress import Progress, Steps
from napari_adept.sae.dropout_test import DropoutTest

RIDGE = 1.0
_TRAINABLE_PER_PREDICTOR = 5
_SUBSPACE_COUNTS = range(2, 6)
_GENE_COMPONENTS = 10
_RESTARTS = 3
_GENES_AT_ONCE = 128


@dataclass(frozen=True)
class Regression:
    """For each gene, its predictor genes and their slopes; zeros for a gene with no likely dropouts."""

    predictors: Tensor
    slopes: Tensor
    intercepts: Tensor
    n_trainable: int
    n_topped_up: int
    n_subspaces: int

    def predict(self, values: Tensor) -> Tensor:
        starts = torch.arange(len(self.slopes)) * self.slopes.shape[1]
        sums = weighted_sums(self.predictors.flatten(), starts, self.slopes.flatten(), values.T)
        return (sums.T + self.intercepts).clamp_(min=0)


def fit_regression(values: Tensor, test: DropoutTest, n_predictors: int, seed: int) -> Steps[Regression]:
    n_genes, trusted = values.shape[1], test.trusted(values)
    is_trainable = trusted.all(dim=0)
    n_trainable = int(is_trainable.sum())
    fewest = min(_TRAINABLE_PER_PREDICTOR * n_predictors, max(1, n_genes // 2))
    ranking = (is_trainable + (values > 0).float().mean(dim=0) / 2).argsort(descending=True, stable=True)
    trainable = ranking[: max(n_trainable, fewest)]
    is_trainable[trainable] = True
    imputable = (test.likely_dropouts(values).any(dim=0) & ~is_trainable).nonzero()[:, 0]
    subspace = _subspaces(values, trainable, seed)

    width = min(n_predictors, len(trainable))
    predictors, slopes = torch.zeros(n_genes, width, dtype=torch.int64), torch.zeros(n_genes, width)
    intercepts, by_gene, trusted_by_gene = torch.zeros(n_genes), values.T.contiguous(), trusted.T.contiguous()
    for number in subspace[trainable].unique():
        yield Progress("Subspace regression", int(number), int(subspace.max()) + 1)
        candidates = trainable[subspace[trainable] == number]
        for genes in imputable[subspace[imputable] == number].split(_GENES_AT_ONCE):
            targets, used = by_gene[genes], trusted_by_gene[genes].float()
            strength = _correlations(targets, used, by_gene[candidates]).abs()
            chosen = candidates[strength.topk(min(width, len(candidates)), dim=1).indices]
            predictors[genes, : chosen.shape[1]] = chosen
            slopes[genes, : chosen.shape[1]], intercepts[genes] = ridge_fits(targets, used, by_gene[chosen])
    return Regression(
        predictors, slopes, intercepts, n_trainable, len(trainable) - n_trainable, int(subspace.max()) + 1
    )


def ridge_fits(targets: Tensor, used: Tensor, inputs: Tensor) -> tuple[Tensor, Tensor]:
    """One ridge regression per row of `targets`, on the cells it uses. `inputs` is fits x predictors x cells."""
    n_used = used.sum(dim=1, keepdim=True).clamp(min=1)
    input_means = (inputs @ used[..., None]) / n_used[..., None]
    centred = (inputs - input_means).mul_(used[:, None])
    gram = centred @ centred.mT + RIDGE * torch.eye(inputs.shape[1])
    slopes = torch.linalg.solve(gram, centred @ targets[..., None])
    return slopes[..., 0], (targets * used).sum(dim=1) / n_used[:, 0] - (slopes * input_means).sum(dim=(1, 2))


def _correlations(targets: Tensor, used: Tensor, candidates: Tensor) -> Tensor:
    """Over each target's own cells, up to a factor per target; 0 for a candidate that is constant there."""
    n_used = used.sum(dim=1, keepdim=True).clamp(min=1)
    centred = (targets - (targets * used).sum(dim=1, keepdim=True) / n_used) * used
    candidates = candidates - candidates.mean(dim=1, keepdim=True)
    squares = used @ candidates.square().T - (used @ candidates.T).square() / n_used
    return torch.where(squares > 1e-3, centred @ candidates.T / squares.clamp(min=1e-3).sqrt(), 0)


def _subspaces(values: Tensor, trainable: Tensor, seed: int) -> Tensor:
    """k-means on the trainable genes' components, at the k whose restarts agree best; all genes join the nearest."""
    known = values[:, trainable].T
    directions = truncated_svd(known - known.mean(dim=0), _GENE_COMPONENTS)[1]
    points, random = (values.T @ directions).numpy(), np.random.default_rng(seed)
    best_agreement, best = -np.inf, np.zeros(len(points), dtype=np.int32)
    for k in _SUBSPACE_COUNTS[: max(0, len(trainable) // _GENE_COMPONENTS - 1)]:
        fits = [vq(points, kmeans(points[trainable], k, iter=1, rng=random)[0])[0] for _ in range(_RESTARTS)]
        agreement = np.mean([adjusted_rand_score(a[trainable], b[trainable]) for a, b in combinations(fits, 2)])
        if agreement > best_agreement:
            best_agreement, best = agreement, fits[0]
    return torch.from_numpy(best).long()
