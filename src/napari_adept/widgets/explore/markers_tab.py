"""Markers of a domain, or between two, with a dot plot and violins of them or of any genes."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from qtpy.QtWidgets import QVBoxLayout

from napari_adept import analysis, figures, maps
from napari_adept.maps.names import IMPUTED, MEASURED
from napari_adept.widgets.explore.tab import Tab
from napari_adept.widgets.gene_box import GeneBox
from napari_adept.widgets.parts import Chooser, Text, fill, row
from napari_adept.widgets.plot import Plot
from napari_adept.widgets.tables import Table, marker_columns

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from napari_adept.session.session import Session
    from napari_adept.widgets.workspace import Workspace

_DOT_PLOT_GENES, _MOST_VIOLINS = 16, 4
_DOTS, _VIOLINS = "Dot plot", "Violins"


class MarkersTab(Tab):
    def __init__(self, workspace: Workspace, session: Session) -> None:
        super().__init__(workspace, session)
        self.domain, self.versus, self.section = (Chooser(lambda: self.attempt(self._test)) for _ in range(3))
        sections = session.sample.sections.categories
        self.section.offer({"": "In all samples", **{name: f"Only in {name}" for name in sections}})
        self.table = Table(4, self.domain, "against", self.versus)
        self.table.setFixedHeight(200)
        self.table.chosen.connect(self._show_gene)
        self.caveat, self.plot, self._gene = Text(), Plot(workspace, 260), ""
        self._markers: pd.DataFrame | None = None
        self.kind = Chooser(lambda: self.attempt(self._draw)).offer([_DOTS, _VIOLINS])
        self.kind.native.setMaximumWidth(110)
        self.genes = GeneBox(lambda: self.attempt(self._draw), "the top markers, or type genes")
        self.genes.set_genes([*session.sample.expression.viewable, *session.sample.antibodies])
        fill(
            QVBoxLayout(self), self.section, self.table, self.caveat, row(self.kind, "of", self.genes), self.plot, None
        )
        self.layout().setStretchFactor(self.plot, 1)
        self.section.visible = len(sections) > 1

    def refresh(self) -> None:
        self.domain.offer(self.domains.names, next(iter(self.session.display.chosen), None))
        self.versus.offer({"": "all the rest", **{name: name for name in self.domains.names}})
        self.plot.present(None)
        self.attempt(self._test)

    def on_markers(self) -> None:
        self._is_stale |= not self.isVisible()
        if self.isVisible():
            self.attempt(self._test)

    def _test(self) -> None:
        self.table.present(None)
        self.caveat.say("")
        if self.section.value or self.versus.value:
            against = self.versus.value or None, self.section.value or None
            self.session.analyses.markers_of(self.domain.value, *against, self._list)
        elif (markers := self.session.analyses.markers) is not None:
            self._list(markers)
        else:
            self.session.analyses.find_markers()

    def _list(self, markers: pd.DataFrame) -> None:
        markers = self.session.shown_markers(markers)
        self._markers, own = markers, markers[markers["domain"] == self.domain.value]
        self.caveat.say("" if own["within_samples"].all() else analysis.markers.ACROSS_SAMPLES, is_problem=True)
        others = "in the other" if self.versus.value else "elsewhere"
        self.table.present(own, marker_columns(self.session.sample.unit, others))
        self.attempt(self._draw)

    def _show_gene(self, gene: str) -> None:
        self._gene = gene
        self.attempt(self.session.display.show_genes, [gene], IMPUTED if self.session.run.fit else MEASURED)
        if self.kind.value == _VIOLINS:
            self.attempt(self._draw)

    def _draw(self) -> None:
        session, is_dots = self.session, self.kind.value == _DOTS
        genes = maps.typed_genes(session.sample, self.genes.value)
        if not genes and (markers := self._markers) is not None:
            panel = analysis.markers.marker_panel(markers, max(1, _DOT_PLOT_GENES // markers["domain"].nunique()))
            first = [self._gene] if self._gene else analysis.markers.top_markers(markers, 1).get(self.domain.value, [])
            genes = panel if is_dots else first
        genes = genes if is_dots else genes[:_MOST_VIOLINS]
        kinds = (MEASURED, IMPUTED) if session.run.fit and not is_dots else (MEASURED,)
        if genes:
            session.analyses.gene_tables(session.display.genes, genes, kinds, partial(self._present, genes, is_dots))
        else:
            self.plot.present(None)

    def _present(self, genes: list[str], is_dots: bool, series: dict[str, np.ndarray]) -> None:
        sample, domains = self.session.sample, self.domains
        if self.section.value:
            domains = domains.without(sample.sections != self.section.value)
        if is_dots:
            style = sample.unit, self.session.display.look.palette
            dots = partial(figures.draw_dot_plot, genes, series[MEASURED], domains, *style)
            self.plot.present(dots, _DOTS, len(domains.names) + 1)
        else:
            violins = partial(figures.draw_violins, genes, series, sample.expression.unit, domains)
            self.plot.present(violins, _VIOLINS, len(domains.names) * (len(series) if len(genes) > 1 else 1))
