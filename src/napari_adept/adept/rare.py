"""Small but very distinct regions, which hold too little variance to reach the leading components."""

import torch
from torch import Tensor

from napari_adept.adept.graph import SpatialGraph
from napari_adept.adept.mixture import indicator, k_means

_FEWEST_SPOTS = 100
_LARGEST_SHARE = 0.02
_DISTINCTNESS = 0.75
"""The share of the variance along its own direction that a region must explain."""
_PROBES = 48
_MOST_REGIONS = 3
_EMPHASIS = 0.7


def rare_features(embedding: Tensor, graph: SpatialGraph) -> Tensor:
    """Spots x regions: a unit-variance score that sets each such region apart. Most tissues have none."""
    directions = _rare_directions((graph.local_mean @ embedding)[graph.sample], len(graph))
    return (embedding - embedding.mean(dim=0)) @ directions


def with_rare(embedding: Tensor, rare: Tensor) -> Tensor:
    """Adds the scores, large enough to be among the leading components."""
    if not rare.numel():
        return embedding
    return torch.cat([embedding, rare * _EMPHASIS * torch.linalg.eigvalsh(embedding.T.cov())[-1].sqrt()], dim=1)


def _rare_directions(sampled: Tensor, n_spots: int) -> Tensor:
    found = torch.zeros(sampled.shape[1], 0)
    if n_spots * _LARGEST_SHARE < _FEWEST_SPOTS:
        return found
    centred = sampled - sampled.mean(dim=0)
    variances, axes = torch.linalg.eigh(centred.T.cov().double())
    whitening = (axes / variances.clamp(min=1e-6 * variances.max()).sqrt()).float()
    white = centred @ whitening
    members = indicator(k_means(white[None], _PROBES, 5, torch.Generator().manual_seed(0)), _PROBES)[0]
    for _ in range(3):  # k-means may have cut a region in two, so gather whatever lies beyond halfway to it
        centres = members @ white / members.sum(dim=1, keepdim=True).clamp(min=1)
        members = (centres @ white.T > centres.square().sum(dim=1, keepdim=True) / 2).float()
    shares = members.mean(dim=1)
    centres = members @ white / members.sum(dim=1, keepdim=True).clamp(min=1)
    explained = shares / (1 - shares) * centres.square().sum(dim=1)
    explained *= (shares <= _LARGEST_SHARE) & (shares * n_spots >= _FEWEST_SPOTS)
    for region in explained.argsort(descending=True, stable=True):
        direction = centres[region] / centres[region].norm()
        if explained[region] > _DISTINCTNESS and ((direction @ found).abs() < 0.5).all():
            found = torch.cat([found, direction[:, None]], dim=1)
    return whitening @ found[:, :_MOST_REGIONS]
