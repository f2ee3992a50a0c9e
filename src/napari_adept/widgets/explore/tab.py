"""What Explore's tabs share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableWidget, QTableWidgetItem, QWidget

from napari_adept.progress import Steps
from napari_adept.widgets import backend
from napari_adept.widgets.runner import Job

if TYPE_CHECKING:
    from napari_adept.widgets.explore.panel import ExplorePanel


class Tab(QWidget):
    """Only the tab in view is refreshed."""

    needs_domains = True

    def __init__(self, panel: ExplorePanel) -> None:
        super().__init__()
        self.panel = panel

    @property
    def document(self) -> backend.Document:
        assert self.panel.document is not None
        return self.panel.document

    @property
    def domains(self) -> backend.Domains:
        domains = self.document.domains
        assert domains is not None
        return domains

    def refresh(self) -> None:
        """Show the current sample and domains."""

    def on_selection(self) -> None:
        """The selected spots changed."""

    def start(self, name: str, steps: Callable[..., Steps[Any]], on_done: Callable[[Any], object]) -> None:
        self.panel.runner.start(Job(name, steps, on_done))

    def edit(self, change: Callable[[backend.Domains], backend.Domains]) -> None:
        self.panel.runner.message.say("")
        self.panel.runner.attempt(lambda: self.document.edit(change(self.domains)))


class Table(QTableWidget):
    """Whole rows of plain text."""

    def __init__(self, height: int) -> None:
        super().__init__()
        self.setMinimumHeight(height)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.setWordWrap(False)
        self.setShowGrid(False)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(22)
        self.horizontalHeader().setStretchLastSection(True)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Interactive)
        self.horizontalHeader().setMinimumSectionSize(30)

    def present(self, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
        self.blockSignals(True)
        self.clear()
        self.blockSignals(False)
        self.setColumnCount(len(header))
        self.setHorizontalHeaderLabels(header)
        self.setRowCount(len(rows))
        for number, values in enumerate(rows):
            for column, value in enumerate(values):
                self.setItem(number, column, QTableWidgetItem(str(value)))
        self.fit_columns()

    def fit_columns(self) -> None:
        for column in range(self.columnCount() - 1):
            self.resizeColumnToContents(column)
            self.setColumnWidth(column, min(130, self.columnWidth(column)))
