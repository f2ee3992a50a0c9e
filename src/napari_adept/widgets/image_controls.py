"""Attach the user's own scan, and line it up with the spots."""

from __future__ import annotations

from pathlib import Path

from magicgui.widgets import CheckBox, Container, FloatSpinBox
from qtpy.QtWidgets import QFileDialog, QVBoxLayout, QWidget

from napari_adept.widgets.parts import Chooser, button, fill, row
from napari_adept.widgets.workspace import Workspace

_IMAGES = "Images (*.tif *.tiff *.btf *.svs *.png *.jpg *.jpeg)"
_FAR = 1e7


class ImageControls(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.section = Chooser(self._read)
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
        workspace.session_changed.connect(self._on_session)
        workspace.images_changed.connect(self._read)
        self._on_session()

    def _on_session(self) -> None:
        session = self._workspace.session
        names = [each.name for each in session.layout.sections] if session and session.layout.is_spatial else []
        self.section.offer(names, next(iter(names), None))
        self.section.native.setVisible(len(names) > 1)
        self.setEnabled(bool(names))
        for shift in (self.alignment.shift_x, self.alignment.shift_y):
            shift.native.setSingleStep(session.layout.diameter / 2 if session else 1)
        self._read()

    def _read(self) -> None:
        session, section = self._workspace.session, self.section.value
        if session is None or section not in session.sample.libraries:
            return
        self.alignment.enabled = section in session.images
        with self.alignment.changed.blocked():
            for name, value in session.alignment(section).items():
                if self.alignment[name].value != value:
                    self.alignment[name].value = value

    def _write(self) -> None:
        if session := self._workspace.session:
            session.align_image(self.section.value, **self.alignment.asdict())

    def _attach(self) -> None:
        session = self._workspace.session
        assert session is not None
        if path := QFileDialog.getOpenFileName(self, "Attach a scan", str(session.folder()), _IMAGES)[0]:
            session.attach_scan(self.section.value, Path(path))
