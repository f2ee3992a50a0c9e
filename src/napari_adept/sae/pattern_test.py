"""Whether a gene differs between kinds of cell at all, judged by other genes alone.

The encoder cannot be the judge. It was trained to predict each gene in these same cells, so it finds a pattern in one
shuffled gene out of ten. Here the genes are dealt into folds, and each is tested against components of the other folds.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import stats
from torch import Tensor

from napari_adept.numerics.tensors import SparseMatrix, truncated_svd
from napari_adept.sae.cells import Cells
from napari_adept.sae.inputs import Inputs

_FOLDS = 4
_COMPONENTS = 8
_SIGNIFICANCE = 0.005


@dataclass(frozen=True)
class PatternTest:
    depth_terms: Tensor
    """Cells x 3, orthonormal. A gene is found more often in a deep cell, which is no pattern."""
    components: list[Tensor]
    """For each fold, cells x components, orthonormal to each other and to the depth terms."""

    @classmethod
    def build(cls, values: Tensor, genes: np.ndarray, inputs: Inputs, cells: Cells) -> "PatternTest":
        """`values` are those of the input `genes` in the training cells."""
        spread = (values.std(dim=0) + 0.05).sqrt()
        scaled, directions = (values - values.mean(dim=0)).div_(spread), []
        for fold in range(_FOLDS):
            others = torch.from_numpy(genes % _FOLDS != fold)
            leading = truncated_svd(scaled[:, others], _COMPONENTS)[1] if others.any() else torch.zeros(0, 0)
            directions.append(torch.zeros(len(genes), leading.shape[1]))
            directions[-1][others] = leading / spread[others, None]
        scores = SparseMatrix(inputs.values()) @ torch.cat(directions, dim=1)
        views = [scores] if inputs.neighbour_mean is None else [scores, inputs.neighbour_mean @ scores]
        by_fold = zip(*(view[cells.rows].split([each.shape[1] for each in directions], dim=1) for view in views))
        depth_terms = torch.linalg.qr(torch.from_numpy(cells.size_factors).log()[:, None] ** torch.arange(3))[0]
        return cls(depth_terms, [torch.linalg.qr(torch.cat([depth_terms, *each], dim=1))[0][:, 3:] for each in by_fold])

    def finds_pattern(self, values: Tensor, genes: Tensor) -> Tensor:
        """`values` is genes x cells, logged. An F test of their regression on the components."""
        residuals = values - values @ self.depth_terms @ self.depth_terms.T
        found = torch.zeros(len(genes), dtype=torch.bool)
        for fold, components in enumerate(self.components):
            own, (n_cells, n_terms) = residuals[genes % _FOLDS == fold], components.shape
            by_chance = stats.beta.isf(_SIGNIFICANCE, n_terms / 2, (n_cells - 3 - n_terms) / 2)
            found[genes % _FOLDS == fold] = (own @ components).square().sum(dim=1) > by_chance * own.square().sum(dim=1)
        return found
