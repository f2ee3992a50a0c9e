"""Dropped samples open as one study. napari would ask which reader to use, and hand them over one by one."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import QWidget

_TABLES = (".csv", ".tsv", ".txt")
_NAPARIS_TARGETS = ("QtViewer", "QtWelcomeWidget")


class Drops(QObject):
    def __init__(self, window: QWidget, open_together: Callable[[list[str]], object]) -> None:
        super().__init__(window)
        self._open_together = open_together
        for target in window.findChildren(QWidget):
            if type(target).__name__ in _NAPARIS_TARGETS:
                target.installEventFilter(self)

    def eventFilter(self, _: QObject, event: Any) -> bool:
        if event.type() != QEvent.Type.Drop or event.modifiers() & Qt.KeyboardModifier.AltModifier:
            return False
        from napari_adept.io.survey import is_sample  # slow to import

        paths = sorted(Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile())
        samples = [path for path in paths if path.suffix.lower() not in _TABLES]
        if not samples or not all(map(is_sample, samples)):
            return False
        event.accept()
        self._open_together([str(path) for path in paths])
        return True
