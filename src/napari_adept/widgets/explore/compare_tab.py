"""The domains against an annotation or an earlier run."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from qtpy.QtWidgets import QFileDialog, QVBoxLayout

from napari_adept import figures
from napari_adept.widgets.explore.tab import Tab
from napari_adept.widgets.legend import Legend
from napari_adept.widgets.parts import Chooser, Text, button, fill, row
from napari_adept.widgets.plot import Plot

if TYPE_CHECKING:
    from napari_adept.analysis.agreement import Agreement
    from napari_adept.session.session import Session
    from napari_adept.widgets.workspace import Workspace

_FILES = "Labels or regions (*.csv *.tsv *.txt *.gz *.geojson *.json)"


class CompareTab(Tab):
    needs_domains = False

    def __init__(self, workspace: Workspace, session: Session) -> None:
        super().__init__(workspace, session)
        self.reference = Chooser(self._on_choice)
        self.scores, self.plot, self.legend = Text(), Plot(workspace, 300), Legend(workspace)
        importing = button("Import…", self._import, "A barcode-and-label CSV, or QuPath GeoJSON")
        display = session.display
        self._labels_button = button("Show its labels", lambda: self.attempt(display.show_labels, self._column))
        self._differences_button = button(
            "Show differences", lambda: self.attempt(display.show_differences, self._column)
        )
        self._use_button = button(
            "Use as the current labels",
            lambda: self.attempt(session.make_current, self._column),
            "Markers, edits and the export will follow these. The labels until now are kept.",
        )
        fill(
            QVBoxLayout(self),
            row(self.reference, importing),
            self.scores,
            row(self._labels_button, self._differences_button),
            self._use_button,
            self.legend,
            self.plot,
            None,
        )
        self.layout().setStretchFactor(self.plot, 1)

    @property
    def _column(self) -> str:
        return str(self.reference.value or "")

    def refresh(self) -> None:
        self.reference.offer(self.session.label_titles, self.session.display.view.column)
        (popup := self.reference.native.view()).setMinimumWidth(popup.sizeHintForColumn(0) + 24)
        self._compare()

    def on_view(self) -> None:
        if self.isVisible() and self.session.display.view.column not in ("", self._column):
            self.refresh()

    def on_status(self) -> None:
        if self.isVisible() and len(self.reference) != len(self.session.label_titles):
            self.refresh()

    def _on_choice(self) -> None:
        if self.session.display.view.column:
            self.attempt(self.session.display.show_labels, self._column)
        self._compare()

    def _compare(self) -> None:
        column = self._column
        self.plot.present(None)
        self._labels_button.enabled = bool(column)
        self._use_button.enabled = bool(column)
        self._differences_button.enabled = False
        self.scores.say(
            "" if column else "Import an annotation, or run ADEPT again, to have something to compare with."
        )
        if column and self.session.run.domains:
            self.session.analyses.agreement(self.session.labels(column), self._show)

    def _show(self, agreement: Agreement) -> None:
        self._differences_button.enabled = True
        self.session.remember_reference(self._column)
        self.scores.say(agreement.summary)
        title = self.reference.current_choice.partition(": ")[0]
        self.plot.present(partial(figures.draw_cross_table, agreement.table, title), "Comparison", len(agreement.table))

    def _import(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Import an annotation", str(self.session.folder()), _FILES)[0]:
            self.session.import_annotation(Path(path))
