"""Cut a finished run into another number of domains, without retraining."""

from dataclasses import dataclass

import numpy as np
import torch
from anndata import AnnData

from napari_adept.adept.consensus import consensus
from napari_adept.adept.ensemble import Ensemble
from napari_adept.adept.graph import SCALES, SpatialGraph
from napari_adept.adept.stability import Stability, measure_stability
from napari_adept.data import keys
from napari_adept.data.domains import Domains, excluded_spots, named_like, renumber_like
from napari_adept.data.earlier import can_be_made_again, keep_as_earlier_run
from napari_adept.data.fields import put
from napari_adept.data.keys import RunKeys
from napari_adept.data.run import Fit, Run, write_domains
from napari_adept.errors import InputError
from napari_adept.parameters.adept import AdeptParameters
from napari_adept.progress import Steps

_MIXTURES = 16


@dataclass(frozen=True)
class Cut:
    n_domains: int
    """As asked for."""
    codes: np.ndarray
    confidence: np.ndarray

    def store(self, adata: AnnData, key: str = keys.ADEPT) -> str | None:
        """Regions keep their names and colours. Returns the name that edited labels were kept under.

        Names follow from the labels as the user last left them, so those that one cut loses return in the next.
        """
        fit, names = Fit.read(adata, key), RunKeys(key)
        kept_as = None if can_be_made_again(adata, key) or key not in adata.obs else keep_as_earlier_run(adata, key)
        named_after = kept_as or fit.record.get("named_after", "")
        if named_after in adata.obs:
            domains = named_like(self.codes, Domains.read(adata, named_after))
        elif self.n_domains == fit.params.n_domains:
            domains = fit.domains
        else:
            domains = renumber_like(self.codes, Domains.read(adata, key) if key in adata.obs else fit.domains)
        put(adata, {}, [*RunKeys(names.model_labels).label_fields, ("uns", names.origin)])
        record = {**fit.record, "cut_to": self.n_domains, "named_after": named_after}
        write_domains(adata, key, domains.without(excluded_spots(adata)), self.confidence, record)
        return kept_as


class Recutter:
    """Holds the graph and the views of the embedding, which every cut shares."""

    def __init__(self, run: Run) -> None:
        self._fit = fit = run.require_fit()
        self._params = fit.params.model_copy(update={"mixtures": _MIXTURES})
        self._rows = np.flatnonzero(fit.clustered)
        xy, section_codes = run.sample.coordinates[self._rows], run.sample.sections.codes[self._rows]
        self._graph = SpatialGraph(xy, section_codes, SCALES[fit.params.domain_scale], fit.params.seed)
        self._embedding = torch.as_tensor(fit.embedding[self._rows])
        self._ensemble = Ensemble(self._embedding, self._graph, self._params)

    def cut(self, n_domains: int) -> Cut:
        """The run's own number gives the run's own domains."""
        AdeptParameters.build(n_domains=n_domains)
        codes, confidence = self._fit.domains.codes.copy(), self._fit.confidence.copy()
        if n_domains > len(self._rows):
            raise InputError(f"{n_domains} domains is more than the {len(self._rows)} spots: ask for fewer.")
        if n_domains != self._params.n_domains:
            votes = self._ensemble.vote(n_domains, torch.Generator().manual_seed(self._params.seed))
            labels, support = self._ensemble.label_all(consensus(votes), votes)
            codes[self._rows], confidence[self._rows] = labels.numpy(), self._ensemble.confidence(labels, support)
        return Cut(n_domains, codes, confidence)

    def stability(self) -> Steps[Stability]:
        random = torch.Generator().manual_seed(self._params.seed)
        return measure_stability(self._embedding, self._graph, self._params, random)
