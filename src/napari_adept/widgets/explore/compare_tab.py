"""The domains against an annotation or an earlier run."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from qtpy.QtWidgets import QFileDialog, QVBoxLayout

from napari_adept.data import keys
from napari_adept.progress import Steps, single
from napari_adept.widgets import backend
from napari_adept.widgets.explore.tab import Tab
from napari_adept.widgets.legend import Legend
from napari_adept.widgets.parts import Text, button, chooser, fill, row, set_choices
from napari_adept.widgets.plot import Plot
from napari_adept.widgets.sample_bar import starting_folder

if TYPE_CHECKING:
    from napari_adept.widgets.explore.panel import ExplorePanel

_FILES = "Labels or regions (*.csv *.tsv *.txt *.gz *.geojson *.json)"


class CompareTab(Tab):
    needs_domains = False

    def __init__(self, panel: ExplorePanel) -> None:
        super().__init__(panel)
        self.reference = chooser()
        self.reference.activated.connect(self.refresh)
        self.scores, self.plot, self.legend = Text(), Plot(panel.viewer, 270), Legend()
        self._agreement: backend.Agreement | None = None
        importing = button("Import…", self._import, "A barcode-and-label CSV, or QuPath GeoJSON")
        self._labels_button = button("Show its labels", self._show_labels)
        self._differences_button = button("Show differences", self._show_differences)
        fill(
            QVBoxLayout(self),
            row(self.reference, importing),
            self.scores,
            row(self._labels_button, self._differences_button),
            self.legend,
            self.plot,
            None,
        )

    def refresh(self) -> None:
        set_choices(self.reference, backend.label_columns(self.document.adata, besides=keys.ADEPT))
        reference = self.reference.currentText()
        self.panel.runner.drop("Compare")
        self.plot.present(None)
        self.legend.present(None)
        self._labels_button.setEnabled(bool(reference))
        self._differences_button.setEnabled(False)
        self.scores.say(
            "" if reference else "Import an annotation, or run ADEPT again, to have something to compare with."
        )
        if reference and self.document.domains is not None:
            self.start(
                "Compare",
                partial(single, "Comparing", partial(backend.compare, self.document.adata, reference)),
                self._show,
            )

    def _show(self, agreement: backend.Agreement) -> None:
        self._agreement = agreement
        self._differences_button.setEnabled(True)
        self.scores.say(f"ARI {agreement.ari:.3f}    FMS {agreement.fms:.3f}    Purity {agreement.purity:.3f}")
        self.plot.present(partial(backend.draw_cross_table, agreement.table, self.reference.currentText()))

    def _paint(self, title: str, domains: backend.Domains) -> None:
        self.legend.present(domains)
        self.panel.stage.show({"labels": backend.Colouring(title, domains)})

    def _show_labels(self) -> None:
        self._paint(
            self.reference.currentText(),
            backend.Domains.read(self.document.adata, self.reference.currentText()),
        )

    def _show_differences(self) -> None:
        assert self._agreement is not None
        codes = np.nan_to_num(self._agreement.differs, nan=-1).astype(np.int8)
        self._paint("Differences", backend.Domains(codes, ["agree", "differ"], ["#b8f2e6", "#d55e00"]))

    def _import(self) -> None:
        adata, folder = self.document.adata, str(starting_folder(self.document))
        if not (path := QFileDialog.getOpenFileName(self, "Import an annotation", folder, _FILES)[0]):
            return

        def steps(**answers: str) -> Steps[backend.Annotation]:
            return single("Importing", partial(backend.read_annotation, adata, Path(path), **answers))

        def store(annotation: backend.Annotation) -> None:
            set_choices(self.reference, [annotation.store(adata)])
            self.refresh()
            self._show_labels()
            self.panel.runner.message.say(annotation.summary)

        self.start("Import", steps, store)
