"""Figures, labels, tables and the report, into a folder."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from qtpy.QtWidgets import QFileDialog, QVBoxLayout

from napari_adept import maps
from napari_adept.exports.parts import PARTS
from napari_adept.io.files import file_names, unused_path
from napari_adept.session.jobs import EXPORT
from napari_adept.widgets.explore.tab import Tab
from napari_adept.widgets.gene_box import GeneBox
from napari_adept.widgets.parts import button, check_box, fill, row

if TYPE_CHECKING:
    from napari_adept.session.session import Session
    from napari_adept.widgets.workspace import Workspace

_TEXTS = (
    "Figures, your own too, as PDF, SVG and PNG",
    "Labels for Loupe, Seurat, Xenium, QuPath",
    "Tables of markers, genes and counts",
    "The last comparison of groups",
    "One HTML report",
)


class ExportTab(Tab):
    def __init__(self, workspace: Workspace, session: Session) -> None:
        super().__init__(workspace, session)
        self.parts = {part: check_box(text, value=True) for part, text in zip(PARTS, _TEXTS)}
        self.genes = GeneBox(int, "The top markers, or type: PCP4, MBP")
        self.genes.set_genes([*session.sample.expression.viewable, *session.sample.antibodies])
        self._button = button("Export…", lambda: self.attempt(self._export))
        fill(QVBoxLayout(self), *self.parts.values(), row("Genes", self.genes), self._button, None)
        self.on_status()

    def on_status(self) -> None:
        self._button.enabled = not self.session.jobs.find(EXPORT)

    def _export(self) -> None:
        genes = maps.typed_genes(self.session.sample, self.genes.value)
        if parent := QFileDialog.getExistingDirectory(self, "Export into", str(self.session.folder())):
            folder = unused_path(Path(parent, f"{file_names([self.session.sample.name])[0]}_export"))
            parts = [part for part, box in self.parts.items() if box.value]
            self.session.export(folder, genes, parts)
