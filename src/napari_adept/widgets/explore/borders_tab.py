"""What changes with the distance from a domain or a selection."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from magicgui.widgets import FloatSpinBox
from qtpy.QtWidgets import QVBoxLayout

import napari_adept.session
from napari_adept import analysis, figures, maps
from napari_adept.data import keys
from napari_adept.errors import InputError
from napari_adept.maps.names import MEASURED
from napari_adept.widgets.explore.tab import Tab
from napari_adept.widgets.form import wait_for_enter
from napari_adept.widgets.gene_box import GeneBox
from napari_adept.widgets.parts import Chooser, Text, button, fill, row, stack
from napari_adept.widgets.plot import Plot
from napari_adept.widgets.tables import P_VALUE, Table

if TYPE_CHECKING:
    import pandas as pd

    from napari_adept.analysis.borders import Border
    from napari_adept.session.session import Session
    from napari_adept.widgets.workspace import Workspace

_GENES, _LISTS, _SHARES = "Genes", "Gene lists", "Domains' shares"
_LASSO = ""


class BordersTab(Tab):
    needs_domains = False

    def __init__(self, workspace: Workspace, session: Session) -> None:
        super().__init__(workspace, session)
        self._requests = napari_adept.session.biology
        self.border: Border | None = None
        self._ranked: list[str] = []
        self.domain, self.summary, self.unit = Chooser(), Text(), Text("µm")
        measure = button("Measure", partial(self.attempt, self._measure))
        self.width = wait_for_enter(FloatSpinBox(min=0, max=1e6, step=0.1))
        self.width.native.setStepType(self.width.native.StepType.AdaptiveDecimalStepType)
        bands = button(
            "Use as labels", partial(self.attempt, self._make_bands), "Core, two rims and outside. Undo goes back."
        )
        self.table = Table(3, button("Show the distance", self._show_distance), None)
        self.table.setFixedHeight(160)
        self.table.chosen.connect(self._show_gene)
        self.kind = Chooser(partial(self.attempt, self._draw)).offer([_GENES, _LISTS, _SHARES])
        self.genes = GeneBox(partial(self.attempt, self._draw), "those that change most, or type genes")
        self.genes.set_genes([*session.sample.expression.viewable, *session.sample.antibodies])
        self.kind.native.setMaximumWidth(150)
        self.plot = Plot(workspace, 260)
        self._results = stack(
            row("Bands of", self.width, self.unit, bands), self.table, row(self.kind, self.genes), self.plot
        )
        choosing = row("Edge of", self.domain, button("Lasso", self._lasso), measure)
        fill(QVBoxLayout(self), choosing, self.summary, self._results, None)
        self.layout().setStretchFactor(self._results, 1)
        self._results.layout().setStretchFactor(self.plot, 1)

    def refresh(self) -> None:
        domains = self.session.run.domains
        offered = {name: name for name in domains.names} if domains else {}
        self.domain.offer({**offered, _LASSO: "the lasso selection"}, next(iter(self.session.display.chosen), None))
        self.border = None
        self._results.hide()
        self.summary.say("Choose a domain, or draw round a region, and click Measure.")

    def _lasso(self) -> None:
        self.domain.value = _LASSO
        self.start_lasso()

    def _measure(self) -> None:
        key, name = keys.ADEPT, self.domain.value
        if name == _LASSO:
            key, name = self._requests.keep_selection(self.session)
            self.clear_selection()
        self._requests.measure_border(self.session, key, name, self._show)

    def _show(self, border: Border, genes: pd.DataFrame | InputError) -> None:
        self.border, self.width.value = border, float(f"{max(2 * border.spacing, 50 * (border.unit == 'µm')):.1g}")
        self.unit.say(border.unit)
        if isinstance(genes, InputError):
            self._ranked = []
            self.summary.say(str(genes), is_problem=True)
            self.table.present(None)
        else:
            self._ranked, n_called = list(genes["gene"][:2]), (genes["p_adjusted"] < analysis.markers.SIGNIFICANT).sum()
            self.summary.say(f"{n_called:,} of {len(genes):,} genes change with the distance from {border.name}.")
            columns = {
                "gene": ("Gene", "{}"),
                "highest_at": (f"Highest at ({border.unit})", "{:,.0f}", "Negative is inside."),
                "log2_fold_change": ("log2 fold", "{:.2f}", "The highest level over the lowest."),
                "p_adjusted": ("Adjusted p", P_VALUE, "It allows for neighbouring places being alike."),
            }
            self.table.present(genes, columns)
        self._results.show()
        self.attempt(self._draw)

    def _show_distance(self) -> None:
        if self.border:
            self._requests.show_border(self.session, self.border)

    def _make_bands(self) -> None:
        if self.border:
            self._requests.make_bands(self.session, self.border, self.width.value)

    def _show_gene(self, gene: str) -> None:
        self.genes.value, self.kind.value = gene, _GENES
        self.attempt(self.session.display.show_genes, [gene], MEASURED)
        self.attempt(self._draw)

    def _draw(self) -> None:
        session, kind, most = self.session, self.kind.value, figures.MOST_CURVE_PLOTS
        self.plot.present(None)
        self.genes.enabled = kind != _SHARES
        if (border := self.border) is None:
            return
        sample, label, profiles, gene_maps = session.sample, border.axis_label, analysis.profiles, session.display.genes
        if kind == _SHARES:
            domains = self.domains
            colors = dict(zip(domains.names, domains.colors))
            self._plot(
                partial(profiles.share_curves, sample, border, domains), figures.draw_share_curves, label, colors
            )
        elif kind == _LISTS:
            wanted = [name.strip().lower() for name in self.genes.value.split(",")]
            lists = {name: genes for name, genes in session.gene_lists.items() if name.lower() in wanted}
            if not (lists := dict(list((lists or session.gene_lists).items())[:most])):
                raise InputError("There are no gene lists yet: add one in the Lists tab.")
            self._plot(partial(profiles.list_curves, sample, border, lists), figures.draw_curves, label, "Score", False)
        elif genes := maps.typed_genes(sample, self.genes.value)[:most] or self._ranked:
            unit = sample.expression.unit.capitalize()
            self._plot(
                lambda: profiles.gene_curves(sample, border, genes, gene_maps.table(genes, MEASURED)),
                figures.draw_curves,
                label,
                unit,
                True,
            )

    def _plot(self, curves: Callable[[], pd.DataFrame], draw: Callable[..., None], *details: object) -> None:
        self.session.analyses.curves(curves, lambda found: self.plot.present(partial(draw, found, *details), "Border"))
