"""A matplotlib canvas in napari's theme."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from napari.utils.theme import get_theme
from qtpy.QtWidgets import QVBoxLayout, QWidget

from napari_adept import figures
from napari_adept.widgets.parts import fill

if TYPE_CHECKING:
    from napari_adept.figures.style import Drawing


class Plot(QWidget):
    """Hidden, and without matplotlib, until there is something to draw."""

    def __init__(self, viewer: Any, height: int) -> None:
        super().__init__()
        self._viewer = viewer
        self.canvas: Any = None
        self.setFixedHeight(height)
        self.hide()

    def present(self, drawing: Drawing | None) -> None:
        self.setVisible(drawing is not None)
        if drawing is None:
            return
        if self.canvas is None:
            from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
            from matplotlib.figure import Figure

            self.canvas = FigureCanvasQTAgg(Figure(layout="constrained"))
            fill(QVBoxLayout(self), self.canvas)
        self.canvas.figure.clear()
        drawing(self.canvas.figure)
        self.follow_theme()

    def follow_theme(self) -> None:
        if self.canvas is not None:
            theme = get_theme(self._viewer.theme)
            figures.match_theme(self.canvas.figure, theme.background.as_hex(), theme.text.as_hex())
            self.canvas.draw_idle()
