"""A plot that is drawn on a thread of its own, so that the window never waits for matplotlib."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from napari.utils.theme import get_theme
from qtpy.QtCore import QPointF, QRectF, Qt, Signal
from qtpy.QtGui import QColor, QImage, QPainter, QPen, QPolygonF
from qtpy.QtWidgets import QDialog, QSizePolicy, QVBoxLayout, QWidget

import napari_adept.session
from napari_adept import figures
from napari_adept.errors import explain
from napari_adept.widgets.parts import button, fill, row, timer
from napari_adept.widgets.saving import ask_for_figure_path

if TYPE_CHECKING:
    from napari_adept.figures.style import Drawing
    from napari_adept.widgets.workspace import Workspace

Drag = Literal["lasso", "box"] | None
_painter = ThreadPoolExecutor(1)
_DPI, _POINTS, _LINE_PIXELS = 96, 9, 15
_WINDOW = 1000, 720
_CLICK_PIXELS = 4


class Canvas(QWidget):
    clicked = Signal(object, object)
    """With the axes, and the place in their data."""
    dragged = Signal(object, object)
    """With the axes, and the path in their data."""

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.figure: Any = None
        self.drawing: Drawing | None = None
        self.drag: Drag = None
        self._viewer, self._image, self._text = viewer, QImage(), ""
        self._paper: tuple[float, float] | None = None
        self._future: Future[Any] | None = None
        self._path: list[QPointF] = []
        self._due, self._poll = timer(self, 30, self._begin), timer(self, 15, self._collect)

    @property
    def is_drawing(self) -> bool:
        return self._due.isActive() or self._future is not None

    def present(self, drawing: Drawing | None, drag: Drag = None, paper: tuple[float, float] | None = None) -> None:
        """On `paper` of so many inches, it looks as it would in print. Otherwise it fills the room, in the theme."""
        self.drawing, self.drag, self._paper, self.figure, self._text = drawing, drag, paper, None, ""
        if drawing is None:
            self._image = QImage()
            self.update()
        self.redraw()

    def say(self, text: str) -> None:
        self.present(None)
        self._text = text

    def redraw(self) -> None:
        if self._future is not None:
            self._future.cancel()
        self._future = None
        self._due.start()

    def resizeEvent(self, _: Any) -> None:
        self.redraw()

    def showEvent(self, _: Any) -> None:
        self.redraw()

    def _begin(self) -> None:
        if self.drawing is not None and self.isVisible():
            theme, room = get_theme(self._viewer.theme), np.array([self.width(), self.height()])
            size = self._paper or tuple(room / _DPI)
            colors = None if self._paper else (theme.background.as_hex(), theme.text.as_hex())
            dpi = self.devicePixelRatioF() * np.min(room / size)
            self._future = _painter.submit(_paint, self.drawing, size, dpi, colors)
            self._poll.start()

    def _collect(self) -> None:
        if (future := self._future) is None:
            return
        if not future.done():
            self._poll.start()
            return
        self._future = None
        if error := future.exception():
            self.say(explain(error))
            raise error
        self.figure, pixels = future.result()
        self._image = QImage(pixels.data, pixels.shape[1], pixels.shape[0], QImage.Format.Format_RGBA8888).copy()
        self.update()

    @property
    def _frame(self) -> QRectF:
        """Where the image is shown."""
        zoom = min(self.width() / max(1, self._image.width()), self.height() / max(1, self._image.height()))
        width, height = zoom * self._image.width(), zoom * self._image.height()
        return QRectF((self.width() - width) / 2, (self.height() - height) / 2, width, height)

    def paintEvent(self, _: Any) -> None:
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.drawImage(self._frame, self._image)
        painter.drawText(self.rect(), int(Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap), self._text)
        painter.setPen(QPen(QColor("#ff00c8"), 1.5))
        if self._path and self.drag == "box":
            painter.drawRect(QRectF(self._path[0], self._path[-1]).normalized())
        elif self._path and self.drag:
            painter.drawPolyline(QPolygonF(self._path))
        painter.end()

    def place_of(self, axes: Any, xy: Any) -> QPointF:
        """From an axes' data to this widget."""
        (x, y), frame = axes.transData.transform(xy) / self.figure.bbox.size, self._frame
        return QPointF(frame.left() + x * frame.width(), frame.bottom() - y * frame.height())

    def mousePressEvent(self, event: Any) -> None:
        self._path = [QPointF(event.pos())] if event.button() == Qt.MouseButton.LeftButton else []

    def mouseMoveEvent(self, event: Any) -> None:
        if self._path:
            self._path.append(QPointF(event.pos()))
            self.update()

    def mouseReleaseEvent(self, event: Any) -> None:
        path, self._path, frame = self._path, [], self._frame
        self.update()
        if not path or self.figure is None:
            return
        places = np.array([(point.x(), point.y()) for point in (*path, QPointF(event.pos()))])
        pixels = (places - (frame.left(), frame.bottom())) / (frame.width(), -frame.height()) * self.figure.bbox.size
        under = (axes for point in pixels for axes in self.figure.axes if axes.bbox.contains(*point))
        if (axes := next(under, None)) is not None:
            data = axes.transData.inverted().transform(pixels)
            if np.ptp(places, axis=0).max() <= _CLICK_PIXELS:
                self.clicked.emit(axes, data[0])
            elif self.drag:
                self.dragged.emit(axes, data)


def _paint(drawing: Drawing, size: Any, dpi: float, colors: tuple[str, str] | None) -> tuple[Any, np.ndarray]:
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    figure = figures.render(drawing, size, _POINTS, dpi)
    if colors:
        figures.match_theme(figure, *colors)
    (canvas := FigureCanvasAgg(figure)).draw()
    return figure, np.array(canvas.buffer_rgba())


class Plot(QWidget):
    """Hidden until there is something to draw. It can be saved, and opened in a window of its own."""

    def __init__(self, workspace: Workspace, height: int) -> None:
        super().__init__()
        self._workspace, self._height, self._name = workspace, height, "plot"
        self.canvas, self.large = Canvas(workspace.viewer), Canvas(workspace.viewer)
        self._window = QDialog(self)
        self._window.resize(*_WINDOW)
        fill(QVBoxLayout(self._window), self.large, row(None, self._save_button(self.large))).setContentsMargins(
            8, 8, 8, 8
        )
        enlarge = button("Enlarge", self._window.show, "In a window of its own")
        fill(QVBoxLayout(self), self.canvas, row(None, enlarge, self._save_button(self.canvas))).setSpacing(0)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.hide()

    def present(self, drawing: Drawing | None, name: str = "plot", n_rows: int = 0, drag: Drag = None) -> None:
        """It grows to give each of `n_rows` a line of text."""
        self._name = name
        self._window.setWindowTitle(name)
        self.canvas.setMinimumHeight(max(self._height, 70 + _LINE_PIXELS * n_rows))
        self.setVisible(drawing is not None)
        for canvas in (self.canvas, self.large):
            canvas.present(drawing, drag)

    def on_mouse(
        self, clicked: Callable[..., object] | None = None, dragged: Callable[..., object] | None = None
    ) -> None:
        for canvas in (self.canvas, self.large):
            for signal, slot in (canvas.clicked, clicked), (canvas.dragged, dragged):
                if slot:
                    signal.connect(slot)

    def _save_button(self, canvas: Canvas) -> Any:
        return button("Save plot…", lambda: self._save(canvas), "On white, as PDF, SVG, PNG or TIFF")

    def _save(self, canvas: Canvas) -> None:
        session, drawing, size = (
            self._workspace.session,
            canvas.drawing,
            (canvas.width() / _DPI, canvas.height() / _DPI),
        )
        if session and drawing and (path := ask_for_figure_path(self, session, self._name)):
            napari_adept.session.figure.save_plot(session, drawing, (max(size[0], 5), max(size[1], 3)), path)
