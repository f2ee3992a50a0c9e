"""An open sample. It travels in its layers' metadata, which is how every widget finds the same one."""

from typing import Any

import numpy as np
from anndata import AnnData
from psygnal import Signal

from napari_adept.adept.gene_estimates import GeneEstimates
from napari_adept.analysis.edits import History
from napari_adept.data import keys
from napari_adept.data.domains import Domains, excluded_spots, has_run
from napari_adept.data.expression import Expression
from napari_adept.data.images import library
from napari_adept.data.keys import RunKeys
from napari_adept.data.source import source
from napari_adept.data.space import coordinates, find_coordinates, sample_name
from napari_adept.io.scans import sharpest_image
from napari_adept.layers.layer_data import LayerData, image_data, points_data, raster_data
from napari_adept.layers.names import (
    DOCUMENT,
    DOMAINS,
    DOMAINS_TITLE,
    IMAGE,
    OVERVIEW,
    ROLE,
    SPOTS,
)
from napari_adept.maps.colouring import Colouring
from napari_adept.maps.layout import Layout
from napari_adept.progress import Progress, Steps

_SPOT_COLOR = "#0072b2b0"


class Document:
    domains_changed = Signal()
    """After a run, a re-cut or an edit."""
    selection_changed = Signal()

    def __init__(self, adata: AnnData) -> None:
        self.adata = adata
        self.expression = Expression(adata)
        self.layout = Layout(adata)
        self.history = History(adata)
        self.selection = np.zeros(adata.n_obs, dtype=bool)
        self.stage: Any = None
        """Its `Stage`, once it is in a viewer."""
        self._imputed: tuple[Any, GeneEstimates] | None = None

    @property
    def name(self) -> str:
        return sample_name(self.adata)

    @property
    def domains(self) -> Domains | None:
        return Domains.read(self.adata, keys.ADEPT) if has_run(self.adata, keys.ADEPT) else None

    @property
    def summary(self) -> str:
        facts = source(self.adata)
        kind = (
            "cells"
            if not self.layout.is_spatial
            or any(w in facts.get("platform", "") for w in ("cells", "Xenium", "MERSCOPE", "CosMx"))
            else "spots"
        )
        line = (
            f"{self.name}: {facts.get('platform', 'AnnData')}, {self.adata.n_obs:,} {kind}, "
            f"{len(self.expression.genes):,} genes, {self.expression.description}."
        )
        others = self.expression.n_other_features
        left_out = [f"{others:,} control or antibody features are left out."] if others else []
        return " ".join([line, *facts.get("notes", []), *left_out])

    def labels_replaced(self) -> None:
        """After a run or a re-cut, which keep any edits under another name."""
        self.history = History(self.adata)
        self.domains_changed.emit()

    def edit(self, domains: Domains) -> None:
        self.history.apply(domains)
        self.domains_changed.emit()

    def exclude(self, spots: np.ndarray) -> None:
        self.history.set_excluded(spots)
        self.domains_changed.emit()

    def select(self, spots: np.ndarray) -> None:
        self.selection = spots
        self.selection_changed.emit()

    def imputed_genes(self) -> GeneEstimates:
        record = self.adata.uns.get(keys.ADEPT)
        if self._imputed is None or self._imputed[0] is not record:
            self._imputed = record, GeneEstimates(self.adata, self.expression)
        return self._imputed[1]

    def spots_colouring(self) -> Colouring:
        title = f"{self.name} {'spots' if self.layout.is_spatial else 'UMAP'}"
        color = _SPOT_COLOR if self.layout.images() else "#56b4e9"
        return Colouring.of_spots(title, self.adata.n_obs, color).only(~excluded_spots(self.adata))

    def domains_colouring(self) -> Colouring | None:
        if (domains := self.domains) is None:
            return None
        confidence = self.adata.obs.get(RunKeys().confidence)
        details = {} if confidence is None else {"confidence": confidence.to_numpy(np.float64).round(2)}
        return Colouring(DOMAINS_TITLE, domains, details=details)

    def tagged(self, layer: LayerData, role: str) -> LayerData:
        data, options, kind = layer
        return data, {**options, "metadata": {"adata": self.adata, DOCUMENT: self, ROLE: role}}, kind

    def image_layers(self) -> list[LayerData]:
        layers = []
        for section in self.layout.sections if self.layout.is_spatial else []:
            if image := sharpest_image(library(self.adata, section.name)):
                name = f"{section.name} {'H&E' if image.is_rgb else 'image'}"
                layer = image_data(self.layout, self.layout.place(section, image), name)
                layers.append(self.tagged(layer, IMAGE + section.name))
        return layers

    def spot_layers(self, role: str, colouring: Colouring) -> list[LayerData]:
        """A large sample starts as an overview image, and as a single point that carries the colour bar."""
        rows = self.layout.placed[:1] if self.layout.is_large else self.layout.placed
        overview = [self.tagged(raster_data(self.layout, colouring), role + OVERVIEW)] if self.layout.is_large else []
        return [*overview, self.tagged(points_data(self.layout, colouring, self.adata.obs_names, rows), role)]

    def opening_colouring(self) -> tuple[str, Colouring]:
        domains = self.domains_colouring()
        return (DOMAINS, domains) if domains else (SPOTS, self.spots_colouring())

    def opening_layers(self) -> list[LayerData]:
        return [*self.image_layers(), *self.spot_layers(*self.opening_colouring())]


def prepare_document(adata: AnnData) -> Steps[Document]:
    """Does everything slow, so that adding the layers is quick."""
    yield Progress("Preparing the view")
    if find_coordinates(adata) is None and keys.UMAP not in adata.obsm:
        from napari_adept.analysis.manifold import expression_umap  # brings in torch

        adata.obsm[keys.UMAP] = yield from expression_umap(Expression(adata))
    document = Document(adata)
    if not len(document.layout.placed):
        coordinates(adata)
    _ = (
        document.expression.size_factors,
        document.expression.n_values,
        document.layout.is_large and document.layout.raster,
    )
    return document
