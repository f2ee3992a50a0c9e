"""What the three dock widgets share: following the sample in the viewer, and a runner."""

from __future__ import annotations

from typing import Any

from qtpy.QtCore import QSize, Qt, QTimer
from qtpy.QtWidgets import QFrame, QScrollArea, QVBoxLayout, QWidget

from napari_adept.layers.names import DOCUMENT
from napari_adept.widgets import backend
from napari_adept.widgets.loading import load_in_background
from napari_adept.widgets.parts import fill
from napari_adept.widgets.plot import Plot
from napari_adept.widgets.runner import Job, Runner

_WIDTH = 340
_LOADING_DELAY_MS = 200
_CAMERA_REST_MS = 200


class Panel(QWidget):
    """Works on the sample of the selected layer, or else on the one opened last."""

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        # napari hands plugins a proxy, through which `is` fails for the viewer and its layers.
        self.viewer = getattr(viewer, "__wrapped__", viewer)
        self.document: backend.Document | None = None
        self.runner = Runner()
        self.runner.busy_changed.connect(self.update_controls)
        self._layers_settled = self.timer(0, self._follow_layers)
        self._camera_rested = self.timer(_CAMERA_REST_MS, self._follow_camera)
        layers, camera = self.viewer.layers, self.viewer.scene.camera
        self._connections = [
            *(
                (event, self._on_layers)
                for event in (layers.events.inserted, layers.events.removed, layers.selection.events.active)
            ),
            *((event, self._on_camera) for event in (camera.events.zoom, camera.events.center)),
            (self.viewer.events.theme, self._on_theme),
        ]
        for event, slot in self._connections:
            event.connect(slot)
        self._document_connections: list[Any] = []
        groups = self._connections, self._document_connections
        self.destroyed.connect(lambda: _disconnect(*groups))

    def lay_out(self, *items: QWidget | None) -> None:
        """Call last in a subclass's constructor."""
        content, scroller = QWidget(), QScrollArea()
        fill(QVBoxLayout(content), *items).setContentsMargins(6, 4, 6, 4)
        scroller.setWidget(content)
        scroller.setWidgetResizable(True)
        scroller.setFrameShape(QFrame.Shape.NoFrame)
        scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        fill(QVBoxLayout(self), scroller)
        self.setMinimumWidth(_WIDTH)
        self._follow_layers()
        self.update_controls()

    def load_soon(self, module: str) -> None:
        """Once the widget is on screen: importing slows the main thread too."""
        self.timer(_LOADING_DELAY_MS, lambda: load_in_background(module)).start()

    def sizeHint(self) -> QSize:
        return QSize(_WIDTH, 640)

    @property
    def stage(self) -> backend.Stage:
        assert self.document is not None
        return backend.stage_of(self.document, self.viewer)

    def show_document(self, document: backend.Document) -> None:
        backend.stage_of(document, self.viewer).open()
        self._follow_layers()

    def on_document(self) -> None:
        """Another sample, or none."""

    def on_domains(self) -> None:
        """The domains changed."""

    def on_selection(self) -> None:
        """The selected spots changed."""

    def update_controls(self) -> None:
        """Enable what can be used now."""

    def timer(self, milliseconds: int, slot: Any) -> QTimer:
        timer = QTimer(self)
        timer.setSingleShot(True)
        timer.setInterval(milliseconds)
        timer.timeout.connect(slot)
        return timer

    def _on_layers(self) -> None:
        self._layers_settled.start()

    def _on_camera(self) -> None:
        self._camera_rested.start()

    def _on_theme(self) -> None:
        for plot in self.findChildren(Plot):
            plot.follow_theme()

    def _follow_camera(self) -> None:
        if self.document is not None:
            self.stage.follow_camera()

    def _follow_layers(self) -> None:
        layers = self.viewer.layers
        opened = [layer.metadata[DOCUMENT] for layer in layers if DOCUMENT in layer.metadata]
        active = layers.selection.active.metadata if layers.selection.active else {}
        wanted = active.get(DOCUMENT) or (self.document if self.document in opened else next(reversed(opened), None))
        if wanted is None and not self.runner.is_busy:
            self._adopt_foreign_data()
        if wanted is self.document:
            return
        _disconnect(self._document_connections)
        self.document = wanted
        if wanted is not None:
            self._document_connections += [
                (wanted.domains_changed, self.on_domains),
                (wanted.selection_changed, self.on_selection),
            ]
            self.stage.bring_forward()
            for signal, slot in self._document_connections:
                signal.connect(slot)
        self.runner.leave_sample()
        self.on_document()
        self.on_domains()
        self.update_controls()

    def _adopt_foreign_data(self) -> None:
        """An AnnData that a script or another plugin left in a layer's metadata."""
        for layer in reversed(self.viewer.layers):
            if hasattr(adata := layer.metadata.get("adata"), "obsm") and not layer.metadata.get("napari_adept_seen"):
                layer.metadata["napari_adept_seen"] = True
                self.runner.start(Job("Open", lambda adata=adata: backend.prepare_document(adata), self.show_document))
                return


def _disconnect(*groups: list[Any]) -> None:
    for connections in groups:
        while connections:
            signal, slot = connections.pop()
            signal.disconnect(slot)
