"""Attach the user's own scan, and line it up with the spots."""

from __future__ import annotations

from dataclasses import asdict
from functools import partial
from pathlib import Path

from magicgui.widgets import CheckBox, Container, FloatSpinBox
from qtpy.QtWidgets import QFileDialog, QVBoxLayout, QWidget

from napari_adept.widgets import backend
from napari_adept.widgets.panel import Panel
from napari_adept.widgets.parts import button, chooser, fill, row, set_choices
from napari_adept.widgets.runner import Job
from napari_adept.widgets.sample_bar import starting_folder

_IMAGES = "Images (*.tif *.tiff *.btf *.svs *.png *.jpg *.jpeg)"
_FAR = 1e7


class ImageControls(QWidget):
    def __init__(self, panel: Panel) -> None:
        super().__init__()
        self._panel = panel
        self.section = chooser()
        self.section.activated.connect(self._read)
        self.alignment = Container(
            widgets=[
                CheckBox(name="flip_x", text="Flip left to right"),
                CheckBox(name="flip_y", text="Flip top to bottom"),
                CheckBox(name="swap_axes", text="Swap x and y"),
                FloatSpinBox(name="scale", label="Scale", value=1, min=1e-4, max=1e4, step=1e-4),
                FloatSpinBox(name="shift_x", label="Shift right", min=-_FAR, max=_FAR),
                FloatSpinBox(name="shift_y", label="Shift down", min=-_FAR, max=_FAR),
            ]
        )
        self.alignment.margins = (0, 0, 0, 0)
        self.alignment.scale.native.setSingleStep(0.01)
        self.alignment.changed.connect(self._write)
        attach = button("Attach a scan…", self._attach, "Your full-resolution TIFF, OME-TIFF, PNG or JPEG")
        fill(QVBoxLayout(self), row(self.section, attach), self.alignment.native)

    def on_document(self) -> None:
        document = self._panel.document
        names = [each.name for each in document.layout.sections] if document and document.layout.is_spatial else []
        set_choices(self.section, names)
        self.section.setVisible(len(names) > 1)
        self.setEnabled(bool(names))
        if document and names:
            for shift in (self.alignment.shift_x, self.alignment.shift_y):
                shift.native.setSingleStep(document.layout.diameter / 2)
            self._read()

    def _read(self) -> None:
        assert self._panel.document is not None
        entry = backend.library(self._panel.document.adata, self.section.currentText())
        self.alignment.enabled = backend.stored_image(entry) is not None
        with self.alignment.changed.blocked():
            for name, value in asdict(backend.alignment_of(entry)).items():
                self.alignment[name].value = value

    def _write(self) -> None:
        if document := self._panel.document:
            backend.update_library(
                document.adata, self.section.currentText(), metadata={"alignment": self.alignment.asdict()}
            )
            self._panel.stage.realign_images()

    def _attach(self) -> None:
        document, section = self._panel.document, self.section.currentText()
        assert document is not None
        if not (path := QFileDialog.getOpenFileName(self, "Attach a scan", str(starting_folder(document)), _IMAGES)[0]):
            return

        def show(scan: backend.Scan) -> None:
            scan.store(document.adata, section)
            self._panel.stage.refresh_images()
            self._read()

        like = backend.stored_image(backend.library(document.adata, section))
        self._panel.runner.start(Job("Attach", partial(backend.load_scan, Path(path), like=like), show))
