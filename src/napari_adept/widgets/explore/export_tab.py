"""Figures, labels, tables and the report, into a folder."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from qtpy.QtWidgets import QCheckBox, QFileDialog, QLineEdit, QVBoxLayout

from napari_adept.data import keys
from napari_adept.exports import PARTS
from napari_adept.widgets import backend
from napari_adept.widgets.explore.tab import Tab
from napari_adept.widgets.loading import after_loading
from napari_adept.widgets.parts import button, fill, row
from napari_adept.widgets.runner import Job
from napari_adept.widgets.sample_bar import starting_folder

if TYPE_CHECKING:
    from napari_adept.widgets.explore.panel import ExplorePanel

EXPORT = "Export"
_TEXTS = (
    "Figures as PDF, SVG and PNG",
    "Labels for Loupe, Seurat, Xenium, QuPath",
    "Tables of markers, genes and counts",
    "One HTML report",
)


class ExportTab(Tab):
    def __init__(self, panel: ExplorePanel) -> None:
        super().__init__(panel)
        self.parts = {part: QCheckBox(text) for part, text in zip(PARTS, _TEXTS)}
        for box in self.parts.values():
            box.setChecked(True)
        self.genes = QLineEdit()
        self.genes.setPlaceholderText("Top markers, or type: PCP4, MBP")
        fill(
            QVBoxLayout(self),
            *self.parts.values(),
            row("Genes", self.genes),
            button("Export…", self._export),
            None,
        )

    def _export(self) -> None:
        adata, runner = self.document.adata, self.panel.runner
        if not (parent := QFileDialog.getExistingDirectory(self, "Export into", str(starting_folder(self.document)))):
            return
        folder = backend.unused_path(Path(parent, f"{backend.file_names([self.document.name])[0]}_export"))
        genes, parts = (
            self.genes.text().replace(",", " ").split(),
            [part for part, box in self.parts.items() if box.isChecked()],
        )
        steps = partial(
            after_loading, "exports.folder", lambda m: m.export_steps(adata, folder, genes, parts, keys.ADEPT)
        )
        runner.start(Job(EXPORT, steps, lambda _: runner.message.say(f"Exported to {folder}"), outlives_sample=True))
