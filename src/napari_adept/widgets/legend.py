"""The domains' colours and names."""

from __future__ import annotations

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QListWidget, QListWidgetItem

from napari_adept.widgets import backend
from napari_adept.widgets.parts import swatch

_ROW_HEIGHT = 23
_MOST_ROWS = 6


class Legend(QListWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setFlow(QListWidget.Flow.LeftToRight)
        self.setWrapping(True)
        self.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.setSelectionMode(QListWidget.SelectionMode.NoSelection)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setStyleSheet("QListWidget { background: transparent } QListWidget::item { padding: 2px 4px 2px 0 }")

    def present(self, domains: backend.Domains | None) -> None:
        self.clear()
        self.setVisible(domains is not None)
        if domains is not None:
            for name, color in zip(domains.names, domains.colors):
                self.addItem(QListWidgetItem(swatch(color), name))
            width = sum(self.fontMetrics().horizontalAdvance(name) + 30 for name in domains.names)
            self.setFixedHeight(6 + _ROW_HEIGHT * min(_MOST_ROWS, 1 + width // 300))
