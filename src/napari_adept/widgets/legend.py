"""The key to a map that the table of domains does not explain, or how far its values can be trusted."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QListWidget, QListWidgetItem, QSizePolicy, QVBoxLayout, QWidget

from napari_adept.maps.names import DOMAINS
from napari_adept.widgets.parts import Text, fill, swatch
from napari_adept.widgets.workspace import Workspace

_ROW_HEIGHT = 23
_MOST_ROWS = 5


class Legend(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self.note, self.entries = workspace, Text(), QListWidget()
        self.entries.setFlow(QListWidget.Flow.LeftToRight)
        self.entries.setWrapping(True)
        self.entries.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.entries.setSelectionMode(QListWidget.SelectionMode.NoSelection)
        self.entries.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setStyleSheet("QListWidget { background: transparent } QListWidget::item { padding: 2px 4px 2px 0 }")
        fill(QVBoxLayout(self), self.note, self.entries).setSpacing(0)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        for signal in (workspace.session_changed, workspace.view_changed):
            signal.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        layers = self._workspace.layers if self._workspace.session else None
        on_view = layers and layers.on_view
        entries = on_view.legend if layers and on_view and layers.role_on_view != DOMAINS else {}
        self.note.say((on_view.title if entries and on_view.domains else on_view.note) if on_view else "")
        self.entries.clear()
        self.entries.setVisible(bool(entries))
        for name, color in entries.items():
            self.entries.addItem(QListWidgetItem(swatch(color), name))
        width = sum(self.fontMetrics().horizontalAdvance(name) + 30 for name in entries)
        self.entries.setFixedHeight(6 + _ROW_HEIGHT * min(_MOST_ROWS, 1 + width // 360))
