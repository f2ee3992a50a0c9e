"""UMAP, PAGA, neighbourhoods, shares, spatial genes, and the run's own curves."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtWidgets import QVBoxLayout

from napari_adept import figures
from napari_adept.errors import InputError
from napari_adept.maps.names import MEASURED
from napari_adept.widgets.explore.tab import Tab
from napari_adept.widgets.parts import Chooser, Text, button, fill, row
from napari_adept.widgets.plot import Drag, Plot
from napari_adept.widgets.tables import Table

if TYPE_CHECKING:
    import pandas as pd

    from napari_adept.figures.style import Drawing
    from napari_adept.session.session import Session
    from napari_adept.widgets.workspace import Workspace


class PlotsTab(Tab):
    def __init__(self, workspace: Workspace, session: Session) -> None:
        super().__init__(workspace, session)
        analyses = session.analyses
        self._views: dict[str, Callable[[], None]] = {
            "UMAP": partial(analyses.umap, self._show_umap),
            "Which domains are alike (PAGA)": partial(analyses.umap, self._show_paga),
            "Which domains border which": partial(analyses.contacts, self._show_neighbours),
            "Shares of the domains": partial(analyses.shares, self._show_shares),
            "Spatially variable genes": partial(analyses.spatial_genes, self._show_spatial_genes),
            "The run's gene filter": self._show_gene_filter,
            "The run's marker lists": self._show_deg_lists,
            "The run's training": lambda: self._present(partial(figures.draw_losses, self._record["losses"], "Epoch")),
        }
        self.view = Chooser(self.refresh).offer(list(self._views))
        self.note, self.plot, self.table = Text(), Plot(workspace, 320), Table(10)
        self.plot.setMaximumHeight(560)
        self.plot.on_mouse(dragged=self._on_lasso)
        self.table.chosen.connect(lambda gene: self.attempt(session.display.show_genes, [gene], MEASURED))
        self._umap: np.ndarray | None = None
        self._selecting = row(
            button("Lasso on the tissue", self.start_lasso), button("Clear selection", self.clear_selection)
        )
        fill(QVBoxLayout(self), self.view, self.note, self.plot, self.table, self._selecting, None)
        for wide in (self.plot, self.table):
            self.layout().setStretchFactor(wide, 1)

    @property
    def _record(self) -> Mapping[str, Any]:
        return self.session.run.require_fit().record

    def refresh(self) -> None:
        self.session.analyses.stop()
        self._umap = None
        self.note.say("")
        self.plot.present(None)
        self.table.hide()
        self._selecting.hide()
        try:
            self._views[self.view.value]()
        except InputError as error:
            self.note.say(str(error))

    def on_selection(self) -> None:
        if self._umap is not None:
            self._show_umap(self._umap)

    def _present(self, drawing: Drawing, note: str = "", n_rows: int = 0, drag: Drag = None) -> None:
        self.note.say(note)
        self.plot.present(drawing, self.view.value, n_rows, drag)

    def _show_umap(self, layout: np.ndarray) -> None:
        self._umap = layout
        drawing = partial(figures.draw_umap, layout, self.domains, self.session.display.selection)
        self._present(drawing, "Draw round points to see them on the tissue.", drag="lasso")
        self._selecting.show()

    def _on_lasso(self, _: object, outline: np.ndarray) -> None:
        if self._umap is not None:
            self.session.display.select_inside(self._umap, [outline])

    def _show_paga(self, layout: np.ndarray) -> None:
        def show(links: pd.DataFrame) -> None:
            note = "Thicker lines join domains that are more alike."
            self._present(partial(figures.draw_paga, links, layout, self.domains), note)

        self.session.analyses.paga(show)

    def _show_neighbours(self, scores: pd.DataFrame) -> None:
        note = "Brighter pairs touch more. Zero is what shuffled labels would give."
        self._present(partial(figures.draw_neighbours, scores), note, len(scores))

    def _show_shares(self, table: pd.DataFrame) -> None:
        n_rows = max(len(self.domains.names), table["sample"].nunique())
        self._present(partial(figures.draw_shares, table, self.domains, self.session.sample.unit), n_rows=n_rows)

    def _show_spatial_genes(self, table: pd.DataFrame) -> None:
        self.note.say("Click a gene to see it on the tissue.")
        meaning = "From 0, for no pattern, to 1, where neighbours are always alike."
        self.table.present(table, dict(zip(table, [("Gene", "{}"), ("Pattern (Moran's I)", "{:.3f}", meaning)])))
        self.table.show()

    def _show_deg_lists(self) -> None:
        import pandas as pd

        lists = self._record["deg_lists"]
        lines = [f"The {name} of each domain: {len(each['genes']):,} genes." for name, each in lists.items()]
        self.note.say("\n".join(lines) or "This run chose no markers.")
        members = {name: set(each["genes"]) for name, each in lists.items()}
        genes = sorted(set().union(*members.values()))
        found = [", ".join(name for name in members if gene in members[name]) for gene in genes]
        self.table.present(pd.DataFrame({"gene": genes, "in": found}), {"gene": ("Gene", "{}"), "in": ("Lists", "{}")})
        self.table.setVisible(bool(genes))

    def _show_gene_filter(self) -> None:
        if "gene_filter" not in self._record:
            raise InputError("This run clustered an embedding, so it filtered no genes.")
        self._present(partial(figures.draw_gene_filter, self._record["gene_filter"]))
