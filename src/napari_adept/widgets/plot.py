"""A matplotlib canvas in napari's theme."""

from typing import Any

from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
from matplotlib.figure import Figure
from napari.utils.theme import get_theme
from qtpy.QtCore import QSize

from napari_adept.figures.style import Drawing, recolor


class Plot(FigureCanvasQTAgg):
    """Hidden until there is something to draw."""

    def __init__(self, viewer: Any, height: int) -> None:
        super().__init__(Figure(layout="constrained"))
        self._viewer, self._height = viewer, height
        self.setMinimumHeight(height)
        self.hide()

    def sizeHint(self) -> QSize:
        return QSize(200, self._height)

    def present(self, drawing: Drawing | None) -> None:
        self.figure.clear()
        self.setVisible(drawing is not None)
        if drawing is not None:
            drawing(self.figure)
            self.follow_theme()

    def follow_theme(self) -> None:
        theme = get_theme(self._viewer.theme)
        recolor(self.figure, theme.background.as_hex(), theme.text.as_hex())
        self.draw_idle()
