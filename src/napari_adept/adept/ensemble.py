"""Step 3, continued: many mixtures are fitted, because any single fit is erratic."""

from math import ceil

import numpy as np
import torch
from torch import Tensor

from napari_adept.adept.consensus import Votes, vote_shares
from napari_adept.adept.graph import SpatialGraph
from napari_adept.adept.merge import merge_clusters, split_pieces
from napari_adept.adept.mixture import TiedGaussianMixtures, indicator, k_means, likeliest
from napari_adept.numerics.tensors import principal_components
from napari_adept.parameters.adept import AdeptParameters

_DIMENSIONS = (8, 20)
_MERGE_DIMENSIONS = 10
_EM_STEPS = 40
_SINGLE_EM_STEPS = 200
_SINGLE_STARTS = 10
_FINAL_EM_STEPS = 8
_RIDGE = 0.03
_SINGLE_RIDGE = 1e-4


class Ensemble:
    """Mixtures on one embedding, each seeing a different number of its components and amount of smoothing."""

    def __init__(self, embedding: Tensor, graph: SpatialGraph, params: AdeptParameters) -> None:
        self._graph, self._params = graph, params
        self._is_single = params.mixtures == 1
        hops = (0,) if self._is_single else graph.scale.extra_hops
        width = embedding.shape[1] if self._is_single else min(_DIMENSIONS[1], embedding.shape[1])
        smoothed = [embedding]
        for _ in range(max(hops)):
            smoothed.append(graph.local_mean @ smoothed[-1])
        views = [principal_components(smoothed[hop], width) for hop in hops]
        self.features = views[0]
        sampled = [view[graph.sample] for view in views]
        self._points = torch.stack([sampled[fit % len(views)] for fit in range(params.mixtures)])
        for fit, used in enumerate(np.linspace(width, min(_DIMENSIONS[0], width), params.mixtures)):
            self._points[fit, :, round(used) :] = 0
        self._ridge = _SINGLE_RIDGE if self._is_single else _RIDGE

    def vote(self, n_domains: int, random: torch.Generator, steps: int = _EM_STEPS) -> Votes:
        n_clusters = min(ceil(n_domains * self._params.overcluster), self._points.shape[1])
        points = self._points.expand(_SINGLE_STARTS, -1, -1) if self._is_single else self._points
        mixtures, start = TiedGaussianMixtures(points, self._ridge), k_means(points, n_clusters, 4, random)
        fitted = mixtures.fit(indicator(start, n_clusters), _SINGLE_EM_STEPS if self._is_single else steps)
        if self._is_single:
            fitted = fitted[mixtures.log_likelihood(fitted).argmax(), None]
        clusters = likeliest(fitted)
        features = self.features[self._graph.sample, :_MERGE_DIMENSIONS].double().numpy()
        edges, scale = self._graph.sample_neighbours, self._graph.scale
        domains = []
        for labels in clusters.numpy():
            if scale.split_pieces and n_clusters > n_domains:
                labels = split_pieces(labels, edges, n_domains)
            domains.append(merge_clusters(labels, features, edges, n_domains, scale.border_weight))
        return Votes(torch.from_numpy(np.stack(domains)), clusters)

    def label_all(self, sample_labels: Tensor, votes: Votes) -> tuple[Tensor, Tensor]:
        """Carry the sample's domains to every spot, with the share of the votes that each domain would get."""
        support = vote_shares(sample_labels, votes)
        if len(sample_labels) == len(self.features):
            return sample_labels, support
        # A merged domain is not one Gaussian, so classify its parts.
        parts = torch.unique(sample_labels * len(sample_labels) + votes.clusters[0], return_inverse=True)[1]
        members = indicator(parts[None], int(parts.max()) + 1)
        offsets, slopes = TiedGaussianMixtures(self._points[:1], self._ridge).discriminant(members)
        scores = (torch.addmm(offsets[0], slopes[0], chunk.T) for chunk in self.features.split(50_000))
        part_support = support @ members[0].T / members[0].sum(dim=1)
        domain_of_part = torch.zeros(members.shape[1], dtype=torch.int64).scatter_(0, parts, sample_labels)
        chosen = [(likeliest(odds), part_support @ odds.softmax(dim=0)) for odds in scores]
        return domain_of_part[torch.cat([part for part, _ in chosen])], torch.cat([s for _, s in chosen], 1)

    def refine(self, labels: Tensor) -> Tensor:
        """One last mixture over every spot, started from `labels`. Returns its memberships."""
        start = indicator(labels[None], int(labels.max()) + 1)
        mixture = TiedGaussianMixtures(self.features[None], self._ridge)
        return mixture.fit(start, _FINAL_EM_STEPS, self._graph.neighbour_mean, self._params.neighbour_prior)[0]

    def confidence(self, labels: Tensor, support: Tensor) -> np.ndarray:
        """The support for each spot's domain, at the spot and among its neighbours."""
        pooled = self._graph.local_mean @ support.T
        return pooled.gather(1, labels[:, None])[:, 0].clamp(0, 1).numpy()
