"""UMAP, PAGA, neighbourhoods, spatial genes and quality."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtWidgets import QVBoxLayout

from napari_adept.data import keys
from napari_adept.data.keys import RunKeys
from napari_adept.errors import InputError
from napari_adept.layers.names import MEASURED
from napari_adept.progress import Progress, Steps, single
from napari_adept.widgets import backend
from napari_adept.widgets.explore.tab import Tab, Table
from napari_adept.widgets.loading import load
from napari_adept.widgets.parts import Text, button, chooser, fill, row
from napari_adept.widgets.plot import Plot

if TYPE_CHECKING:
    import pandas as pd

    from napari_adept.widgets.explore.panel import ExplorePanel

_JOB = "Plot"
_ROWS = 200


class PlotsTab(Tab):
    def __init__(self, panel: ExplorePanel) -> None:
        super().__init__(panel)
        self._views: dict[str, Callable[[], None]] = {
            "UMAP": partial(self._with_layout, self._show_umap),
            "PAGA graph": partial(self._with_layout, self._show_paga),
            "Confidence": self._show_confidence,
            "Which domains border which": self._show_neighbours,
            "Spatially variable genes": self._show_spatial_genes,
            "Counts per spot": partial(self._show_quality, "counts"),
            "Genes per spot": partial(self._show_quality, "genes"),
            "Mitochondrial share": partial(self._show_quality, "mitochondrial share"),
            "Gene filter": self._show_gene_filter,
            "DEG lists": self._show_deg_lists,
            "Training loss": lambda: self.plot.present(partial(backend.draw_losses, self._record["losses"], "Epoch")),
        }
        self.view = chooser()
        self.view.addItems(list(self._views))
        self.view.setMaxVisibleItems(len(self._views))
        self.view.activated.connect(self.refresh)
        self.note, self.plot, self.table = Text(), Plot(panel.viewer, 320), Table(320)
        self.table.itemSelectionChanged.connect(self._show_gene)
        self._lasso: Any = None
        self._selecting = row(
            button("Lasso on the tissue", panel.start_lasso), button("Clear selection", panel.clear_selection)
        )
        fill(QVBoxLayout(self), self.view, self.note, self.plot, self.table, self._selecting, None)

    @property
    def _record(self) -> dict[str, Any]:
        return self.document.adata.uns[keys.ADEPT]

    def refresh(self) -> None:
        self.panel.runner.drop(_JOB)
        if self._lasso is not None:
            self._lasso.disconnect_events()
        self._lasso = None
        self.note.say("")
        self.plot.present(None)
        self.table.hide()
        self._selecting.hide()
        self.panel.runner.attempt(self._views[self.view.currentText()])

    def on_selection(self) -> None:
        if self._lasso is not None:
            self.refresh()

    def _with_layout(self, show: Callable[[np.ndarray], None]) -> None:
        adata, record, name = self.document.adata, self._record, RunKeys().umap

        def steps() -> Steps[np.ndarray]:
            return (yield from (yield from load("analysis.manifold")).run_umap(adata, keys.ADEPT))

        def keep(layout: np.ndarray) -> None:
            if adata.uns[keys.ADEPT] is record:
                adata.obsm[name] = layout
                show(layout)

        if name in adata.obsm:
            show(adata.obsm[name])
        else:
            self.start(_JOB, steps, keep)

    def _compute(self, stage: str, module: str, function: str, on_done: Callable[[Any], None]) -> None:
        adata = self.document.adata

        def steps() -> Steps[Any]:
            analysis = yield from load(f"analysis.{module}")
            yield Progress(stage, 0.3)
            return getattr(analysis, function)(adata)

        self.start(_JOB, steps, on_done)

    def _show_umap(self, layout: np.ndarray) -> None:
        from matplotlib.widgets import LassoSelector

        document = self.document
        self.note.say("Draw round points to see them on the tissue.")
        self.plot.present(partial(backend.draw_umap, layout, self.domains, document.selection, legend=False))
        self._lasso = LassoSelector(
            self.plot.canvas.figure.axes[0],
            lambda outline: document.select(backend.inside_outline(layout, outline)),
            props={"color": "#ff00c8"},
            useblit=False,
        )
        self._selecting.show()

    def _show_paga(self, layout: np.ndarray) -> None:
        self.note.say("Thicker lines join domains that are more alike.")
        self._compute(
            "PAGA",
            "manifold",
            "paga",
            lambda links: self.plot.present(partial(backend.draw_paga, links, layout, self.domains)),
        )

    def _show_neighbours(self) -> None:
        self.note.say("Brighter pairs touch more. Zero is what shuffled labels would give.")
        self._compute(
            "Counting contacts",
            "neighbourhoods",
            "neighbourhood_enrichment",
            lambda scores: self.plot.present(partial(backend.draw_neighbours, scores)),
        )

    def _show_spatial_genes(self) -> None:
        def show(table: pd.DataFrame) -> None:
            self.note.say("Click a gene to see it on the tissue.")
            self.table.present(
                ["Gene", "Moran's I"], [(gene, f"{i:.3f}") for gene, i, _ in table.head(_ROWS).to_numpy()]
            )
            self.table.show()

        self._compute("Computing Moran's I", "neighbourhoods", "spatially_variable_genes", show)

    def _show_deg_lists(self) -> None:
        lists = self._record["deg_lists"]
        lines = [
            f"The {name} of each domain: {len(each['genes']):,} genes, non-zero rate {each['nonzero_rate']:.2f}."
            for name, each in lists.items()
        ]
        self.note.say("\n".join(lines) or "This run had no DEG rounds.")
        members = {name: set(each["genes"]) for name, each in lists.items()}
        genes = sorted(set().union(*members.values()))
        self.table.present(
            ["Gene", "Lists"],
            [(gene, ", ".join(name for name in members if gene in members[name])) for gene in genes],
        )
        self.table.setVisible(bool(genes))

    def _show_gene(self) -> None:
        if rows := self.table.selectionModel().selectedRows():
            self.panel.stage.show_gene(self.table.item(rows[0].row(), 0).text(), MEASURED)

    def _show_gene_filter(self) -> None:
        if "gene_filter" not in self._record:
            raise InputError("This run clustered an embedding, so it filtered no genes.")
        self.plot.present(partial(backend.draw_gene_filter, self._record["gene_filter"]))

    def _show_confidence(self) -> None:
        self.note.say("How far the mixtures agree on each spot's domain. Dark spots are doubtful.")
        values = self.document.adata.obs[RunKeys().confidence].to_numpy()
        self.panel.stage.show_values(backend.Colouring.of_values("Confidence", values, "from 0 to 1", (0, 1)))

    def _show_quality(self, column: str) -> None:
        def show(table: pd.DataFrame) -> None:
            if column not in table:
                raise InputError("This sample has no gene whose name starts with MT-.")
            values = table[column].to_numpy(np.float64)
            self.note.say(f"Shown on the tissue. The median is {np.median(values):,.4g}.")
            self.panel.stage.show_values(backend.Colouring.of_values(column.capitalize(), values, "per spot"))

        self.start(_JOB, partial(single, "Counting", partial(backend.quality, self.document.adata)), show)
