"""Cut a finished run into another number of domains, without retraining."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from anndata import AnnData

from napari_adept.adept.consensus import consensus
from napari_adept.adept.ensemble import Ensemble
from napari_adept.adept.graph import SCALES, SpatialGraph
from napari_adept.adept.stability import Stability, measure_stability
from napari_adept.data import keys
from napari_adept.data.domains import Domains, excluded_spots, is_edited, keep_as_earlier_run, renumber_like, run_record
from napari_adept.data.keys import RunKeys
from napari_adept.data.space import coordinates, sections
from napari_adept.errors import InputError
from napari_adept.parameters.adept import AdeptParameters
from napari_adept.progress import Steps

_MIXTURES = 16


@dataclass(frozen=True)
class Cut:
    domains: Domains
    confidence: np.ndarray

    def store(self, adata: AnnData, key: str = keys.ADEPT) -> str | None:
        """Returns the name that edited labels were kept under, if there were any."""
        kept_as = keep_as_earlier_run(adata, key) if is_edited(adata, key) else None
        replace(self.domains, codes=np.where(excluded_spots(adata), -1, self.domains.codes)).write(adata, key)
        adata.obs[RunKeys(key).confidence] = self.confidence
        adata.uns[key]["cut_to"] = len(self.domains.names)
        return kept_as


class Recutter:
    """Holds the graph and the views of the embedding, which every cut shares."""

    def __init__(self, adata: AnnData, key: str = keys.ADEPT) -> None:
        record, names = run_record(adata, key), RunKeys(key)
        self._params = AdeptParameters(**{**record["params"], "mixtures": _MIXTURES})
        rounds = adata.obsm[names.rounds]
        original = Domains.numbered(rounds["final"].to_numpy(np.int32), [str(c) for c in record["colors"]])
        self._original = Cut(original, rounds["confidence"].to_numpy())
        self._rows = np.flatnonzero(original.codes >= 0)
        section_codes = sections(adata, record["sample_key"] or None).codes[self._rows]
        scale = SCALES[self._params.domain_scale]
        self._graph = SpatialGraph(coordinates(adata)[self._rows], section_codes, scale, self._params.seed)
        self._embedding = torch.as_tensor(np.asarray(adata.obsm[names.embedding], np.float32)[self._rows])
        self._ensemble = Ensemble(self._embedding, self._graph, self._params)

    def cut(self, n_domains: int, like: Domains) -> Cut:
        """Regions keep the colours they have in `like`. The run's own number gives the run's own labels."""
        AdeptParameters.build(n_domains=n_domains)
        if n_domains == self._params.n_domains:
            return self._original
        if n_domains > len(self._rows):
            raise InputError(f"{n_domains} domains is more than the {len(self._rows)} spots: ask for fewer.")
        random = torch.Generator().manual_seed(self._params.seed)
        votes = self._ensemble.vote(n_domains, random)
        labels, support = self._ensemble.label_all(consensus(votes), votes)
        codes, confidence = self._original.domains.codes.copy(), self._original.confidence.copy()
        codes[self._rows], confidence[self._rows] = labels.numpy(), self._ensemble.confidence(labels, support)
        return Cut(renumber_like(codes, like), confidence)

    def stability(self) -> Steps[Stability]:
        random = torch.Generator().manual_seed(self._params.seed)
        return measure_stability(self._embedding, self._graph, self._params, random)
