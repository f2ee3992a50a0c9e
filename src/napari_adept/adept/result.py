"""A run's result, and how it is written into the AnnData."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from anndata import AnnData

from napari_adept.adept.degs import DegList
from napari_adept.adept.genes import GeneFilter
from napari_adept.adept.rounds import Conclusion, Rounds
from napari_adept.adept.spots import Spots
from napari_adept.data import keys
from napari_adept.data.domains import Domains, has_run, is_edited, keep_as_earlier_run, renumber_like
from napari_adept.data.keys import RunKeys
from napari_adept.data.source import provenance
from napari_adept.errors import InputError

_CURVE_POINTS = 200


@dataclass
class AdeptResult:
    barcodes: pd.Index
    spots: Spots
    use_rep: str | None
    gene_filter: GeneFilter | None
    deg_lists: dict[str, dict[str, Any]] = field(default_factory=dict)
    per_spot: dict[str, np.ndarray] = field(default_factory=dict)
    domains: Domains = field(init=False)
    embedding: np.ndarray = field(init=False)
    record: dict[str, Any] = field(init=False)

    def on_all_spots(self, values: np.ndarray, missing: float = -1) -> np.ndarray:
        spread = np.full((len(self.barcodes), *values.shape[1:]), missing, dtype=values.dtype)
        spread[self.spots.rows] = values
        return spread

    def add_deg_round(self, deg_list: DegList, gene_names: np.ndarray, labels: np.ndarray) -> None:
        name = f"top {deg_list.top}"
        self.deg_lists[name] = {"genes": gene_names[deg_list.genes], "nonzero_rate": deg_list.nonzero_rate}
        self.per_spot[name] = self.on_all_spots(labels.astype(np.int16))

    def completed(self, rounds: Rounds, conclusion: Conclusion) -> Self:
        # Numbered like the first clustering, so that colours hold still while the preview is refined.
        preview = Domains.numbered(self.on_all_spots(conclusion.first_labels))
        self.domains = renumber_like(self.on_all_spots(conclusion.labels), preview)
        self.per_spot["final"] = self.domains.codes.astype(np.int16)
        self.per_spot["confidence"] = self.on_all_spots(conclusion.confidence, np.nan)
        self.embedding = self.on_all_spots(conclusion.embedding, 0)
        notes = [*self.spots.notes, *rounds.device.notes]
        if len(self.domains.names) < rounds.params.n_domains:
            notes.append(f"The data separates into only {len(self.domains.names)} domains.")
        expression = self.spots.expression
        self.record = {
            **provenance(rounds.params.seed),
            "params": rounds.params.model_dump(),
            "sample_key": self.spots.sample_key or "",
            "use_rep": self.use_rep or "",
            "input": expression.description if expression else f"the embedding {self.use_rep}",
            "device": rounds.device.name,
            "notes": notes,
            "excluded": self.spots.n_excluded,
            "colors": self.domains.colors,
            "deg_lists": self.deg_lists,
            "losses": {name: np.array(losses) for name, losses in rounds.losses.items()},
        }
        if self.gene_filter:
            self.record["gene_filter"] = _filter_record(self.gene_filter)
        if rounds.stability:
            self.record["stability"] = rounds.stability.record
        return self

    def store(self, adata: AnnData, key: str = keys.ADEPT, keep_earlier: bool = False) -> str | None:
        """Returns the name that earlier labels were kept under. Edited labels are always kept."""
        if not adata.obs_names.equals(self.barcodes):
            raise InputError("The spots changed while ADEPT was running: run it again.")
        names, kept_as = RunKeys(key), None
        if key in adata.obs and (keep_earlier or is_edited(adata, key) or not has_run(adata, key)):
            kept_as = keep_as_earlier_run(adata, key)
        self.domains.write(adata, key)
        adata.obs[names.confidence] = self.per_spot["confidence"].copy()
        adata.obsm[names.embedding] = self.embedding
        adata.obsm[names.rounds] = pd.DataFrame(self.per_spot, index=adata.obs_names)
        adata.obsm.pop(names.umap, None)
        adata.uns[key] = self.record
        return kept_as


def _filter_record(curve: GeneFilter) -> dict[str, Any]:
    shown = np.union1d(np.geomspace(1, len(curve.rates), _CURVE_POINTS).astype(int) - 1, [curve.chosen])
    return {
        "minimum_counts": curve.minimum_counts[shown],
        "n_genes": curve.n_genes[shown],
        "rates": curve.rates[shown],
        "chosen": int(np.searchsorted(shown, curve.chosen)),
    }
