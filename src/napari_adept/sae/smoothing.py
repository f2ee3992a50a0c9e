"""Take the sampling noise out of the hidden layer, by drawing each cell towards the cells that are like it.

A cell's few hundred molecules place it only roughly, and every gene decoded from that place inherits the error. One
width serves all cells, so a cell of a rare kind has no one within reach, and stays where it is.
"""

import numpy as np
import torch
from torch import Tensor

from napari_adept.progress import Progress, Steps

_LANDMARKS = 2000
_DIMENSIONS = 10
_NEIGHBOURS = 15
_WIDTH = 0.6
"""Of the usual distance to the last of those neighbours."""
_DIFFUSION_STEPS = 3
_CELLS_AT_ONCE = 500
_FARTHEST = 30
"""Smaller weights would underflow to denormal numbers, which are many times slower."""


def smooth_cells(basis: Tensor, slopes: Tensor, gene_means: np.ndarray, shuffled_rows: np.ndarray) -> Steps[Tensor]:
    """Cells are alike when their genes decode alike. A gene counts less while it has under one molecule in a cell."""
    landmarks = torch.from_numpy(shuffled_rows[:_LANDMARKS])
    effects, directions = torch.linalg.eigh(
        (slopes.T * torch.from_numpy(gene_means).clamp(max=1)).double() @ slopes.double()
    )
    places = basis @ (directions * effects.clamp(min=0).sqrt())[:, -_DIMENSIONS:].float()
    between = torch.cdist(places[landmarks], places[landmarks])
    width = _WIDTH * between.kthvalue(min(_NEIGHBOURS, 1 + len(landmarks) // 10), dim=1).values.median() + 1e-6
    places = places / width
    anchors, among = places[landmarks], _kernel(between / width)
    diffused = basis[landmarks]
    for _ in range(_DIFFUSION_STEPS - 1):
        diffused = among @ diffused / among.sum(dim=1, keepdim=True)
    own_weight, smoothed = torch.ones(len(basis), 1).index_fill_(0, landmarks, 0), torch.empty_like(basis)
    for start in range(0, len(basis), _CELLS_AT_ONCE):
        yield Progress("Comparing the cells", start, len(basis))
        rows = slice(start, start + _CELLS_AT_ONCE)
        weights = _kernel(torch.cdist(places[rows], anchors))
        total = weights.sum(dim=1, keepdim=True) + own_weight[rows]
        smoothed[rows] = (weights @ diffused + own_weight[rows] * basis[rows]) / total
    return smoothed


def _kernel(distances: Tensor) -> Tensor:
    return distances.square_().clamp_(max=_FARTHEST).neg_().exp_()
