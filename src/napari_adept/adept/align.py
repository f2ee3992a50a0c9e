"""Remove the differences between sections that are technical.

A batch effect shifts each kind of tissue a little differently, so, as in Harmony, it is estimated within
clusters. A cluster that one section has to itself has nothing to be shifted towards, and stays.
"""

import torch
from torch import Tensor

from napari_adept.adept.graph import SpatialGraph
from napari_adept.adept.mixture import indicator, k_means

_CLUSTERS = 8
_FITS = 6
_DOUBT = 0.1
"""A section's shift in a cluster is trusted once it has this share of the spots it would have by chance."""


def align_sections(components: Tensor, graph: SpatialGraph, random: torch.Generator) -> Tensor:
    """`components` arrive centred within each section."""
    if graph.n_sections == 1:
        return components
    codes, sample = torch.from_numpy(graph.section_codes), graph.sample
    in_section = indicator(codes[None, sample], graph.n_sections)[0]
    n_clusters = min(_CLUSTERS, len(sample))
    by_chance = in_section.sum(dim=1) / n_clusters
    smoothed = graph.local_mean @ (graph.local_mean @ components)
    fits = indicator(k_means(smoothed[sample].expand(_FITS, -1, -1), n_clusters, 5, random), n_clusters)
    shift = torch.zeros_like(components)
    for members in fits:
        cells = members[:, None] * in_section
        sizes, sums = cells.sum(dim=2, keepdim=True), cells @ components[sample]
        centres = members @ smoothed[sample] / sizes.sum(dim=1).clamp(min=1)
        trust = (sizes / by_chance[:, None] / _DOUBT).square()
        trust = trust / (1 + trust)
        means = sums / sizes.clamp(min=1)
        shared = (trust * means).sum(dim=1, keepdim=True) / trust.sum(dim=1, keepdim=True).clamp(min=1e-6)
        shift += (trust * (means - shared))[torch.cdist(smoothed, centres).argmin(dim=1), codes]
    return components - shift / _FITS
