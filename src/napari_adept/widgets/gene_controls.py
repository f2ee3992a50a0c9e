"""Which genes are on view, with the chosen domain's markers to pick them from."""

from __future__ import annotations

from functools import partial
from typing import Any

from qtpy.QtWidgets import QSizePolicy, QVBoxLayout, QWidget

from napari_adept import analysis, maps
from napari_adept.maps.names import BOTH, IMPUTED, MEASURED, ZEROS_FILLED
from napari_adept.parameters.look import Look
from napari_adept.widgets.form import LiveForm
from napari_adept.widgets.gene_box import GeneBox
from napari_adept.widgets.legend import Legend
from napari_adept.widgets.parts import Chooser, Text, check_box, fill, row
from napari_adept.widgets.tables import Table, marker_columns
from napari_adept.widgets.workspace import Workspace

_KINDS = {
    IMPUTED: "Imputed",
    MEASURED: "Measured",
    BOTH: "Measured beside imputed",
    ZEROS_FILLED: "Zeros filled as in the paper",
}
_ARRANGEMENTS = {"apart": "Side by side", "mixed": "In separate colours"}


class GeneControls(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self.box = workspace, GeneBox(self.show_genes)
        self.kind = Chooser(
            self.show_genes, "Imputed values borrow from similar places nearby, as far as the counts agree"
        )
        self.arrangement = Chooser(self.show_genes, "Two or three genes can share one map").offer(_ARRANGEMENTS)
        self.legend, self.title, self.caveat = Legend(workspace), Text(), Text()
        self.hiding = check_box(
            "Hide mito and ribo",
            workspace.asking(lambda session: session.hide_mito_ribo(self.hiding.value)),
            "Leave mitochondrial and ribosomal genes out of the markers",
        )
        self.markers = Table(3, self.title, self.hiding)
        self.markers.chosen.connect(self._show_marker)
        self.markers.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self._had_fit: bool | None = None
        self._listed: Any = None
        self._view: Any = None
        self.following = LiveForm(Look, ("follows_image",), self._restyle)
        choices = row(self.kind, self.arrangement, self.following.fields["follows_image"])
        fill(QVBoxLayout(self), row("Genes", self.box), choices, self.legend, self.markers, self.caveat)
        workspace.session_changed.connect(self._on_session)
        for signal in (workspace.view_changed, workspace.labels_changed, workspace.markers_found):
            signal.connect(self._refresh)
        self._on_session()

    def _restyle(self, **changes: bool) -> None:
        if session := self._workspace.session:
            session.jobs.attempt(partial(session.display.restyle, **changes))

    def _on_session(self) -> None:
        session = self._workspace.session
        self.box.set_genes([*session.sample.expression.viewable, *session.sample.antibodies] if session else [])
        self._had_fit = self._view = None
        self.setEnabled(session is not None)
        self._refresh()

    def _refresh(self) -> None:
        session = self._workspace.session
        if (has_fit := bool(session and session.run.fit)) != self._had_fit:
            self._had_fit = has_fit
            self.kind.offer(_KINDS if has_fit else {MEASURED: _KINDS[MEASURED]}, IMPUTED)
        if session and (view := session.display.view) is not self._view and view.kind in self.kind.choices:
            self.box.value, self.kind.value = ", ".join(view.genes), view.kind
            if len(view.genes) > 1:
                self.arrangement.value = "mixed" if view.is_mixed else "apart"
        self._view = session and session.display.view
        self.following.show(session.display.look if session else Look())
        self._list_markers()

    def _list_markers(self) -> None:
        session = self._workspace.session
        table = session.analyses.markers if session and session.run.domains else None
        self.markers.setVisible(bool(session and session.run.domains))
        if session is None or table is None:
            self._listed = None
            self.markers.present(None)
            self.title.say("Markers")
            self.caveat.say("")
            return
        table, self.hiding.value = session.shown_markers(table), session.display.look.hides_mito_ribo
        name = (session.display.chosen or session.run.require_domains().names)[0]
        if self._listed is None or self._listed[0] is not table or self._listed[1] != name:
            self._listed, own = (table, name), table[table["domain"] == name]
            self.title.say(f"Markers of {'domain ' * name[0].isdigit()}{name}")
            self.caveat.say("" if own["within_samples"].all() else analysis.markers.ACROSS_SAMPLES, is_problem=True)
            self.markers.present(own, marker_columns(session.sample.unit))

    def _show_marker(self, gene: str) -> None:
        self.box.value = gene
        self.show_genes()

    def show_genes(self) -> None:
        def show() -> None:
            assert session is not None
            if genes := maps.typed_genes(session.sample, self.box.value):
                session.display.show_genes(genes, self.kind.value, self.arrangement.value == "mixed")
            elif session.display.view.genes:
                session.display.show_domains()

        if session := self._workspace.session:
            session.jobs.attempt(show)
