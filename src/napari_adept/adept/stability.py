"""Suggest a number of domains from how well the mixtures agree."""

from dataclasses import dataclass
from math import comb
from typing import Any

import numpy as np
import torch
from anndata import AnnData

from napari_adept.adept.consensus import adjusted_rand, overlaps
from napari_adept.adept.ensemble import Ensemble
from napari_adept.adept.graph import SpatialGraph
from napari_adept.data import keys
from napari_adept.parameters.adept import RECUT_RANGE, AdeptParameters
from napari_adept.progress import Progress, Steps

_EM_STEPS = 12
_MIXTURES = 8
_COST_OF_A_DOMAIN = 0.008


@dataclass(frozen=True)
class Stability:
    n_domains: np.ndarray
    agreement: np.ndarray
    """The mean ARI between two mixtures."""

    @property
    def suggestion(self) -> int:
        """Two or three domains are nearly always stable, and smoothing makes many small patches stable too."""
        worth = self.agreement * (1 - 1 / self.n_domains) - _COST_OF_A_DOMAIN * self.n_domains
        return int(self.n_domains[worth.argmax()])

    @property
    def record(self) -> dict[str, Any]:
        return {"n_domains": self.n_domains, "agreement": self.agreement, "suggestion": self.suggestion}

    def store(self, adata: AnnData, key: str = keys.ADEPT) -> None:
        adata.uns[key] = {**adata.uns[key], "stability": self.record}


def measure_stability(
    embedding: torch.Tensor, graph: SpatialGraph, params: AdeptParameters, random: torch.Generator
) -> Steps[Stability]:
    ensemble = Ensemble(embedding, graph, params.model_copy(update={"mixtures": _MIXTURES}))
    candidates = [count for count in RECUT_RANGE if count <= max(2, len(graph) // 10)]
    agreement = []
    for done, n_domains in enumerate(candidates):
        yield Progress("Choosing the number of domains", done, len(candidates))
        one_hot = ensemble.vote(n_domains, random, _EM_STEPS).one_hot
        agreement.append(adjusted_rand(overlaps(one_hot, one_hot)).triu(1).sum().item() / comb(_MIXTURES, 2))
    return Stability(np.array(candidates), np.array(agreement))
