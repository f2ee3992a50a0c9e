"""The samples of a study: which are shown, and columns such as patient and group."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog, QInputDialog, QTableWidgetItem, QVBoxLayout, QWidget

import napari_adept.session
from napari_adept.widgets.parts import button, fill, row
from napari_adept.widgets.tables import HEADER_HEIGHT, ROW_HEIGHT, ShortTable
from napari_adept.widgets.workspace import Workspace

_FIXED_COLUMNS = 2


class SamplesTable(QWidget):
    def __init__(self, workspace: Workspace, most_rows: int = 18) -> None:
        super().__init__()
        self._most_rows = most_rows
        self._workspace, self.table = workspace, ShortTable()
        self._order: tuple[int, bool] | None = None
        self.table.sort_asked.connect(self._sort)
        self._drawn: tuple[Any, Any] = None, None
        self.table.setSelectionBehavior(ShortTable.SelectionBehavior.SelectItems)
        self.table.setEditTriggers(ShortTable.EditTrigger.AnyKeyPressed | ShortTable.EditTrigger.DoubleClicked)
        self.table.setToolTip("Untick a sample to hide it. Select several cells and type, to fill them all.")
        self.table.itemChanged.connect(self._on_item)
        buttons = row(
            button("Import…", self._import, "A sample sheet: a CSV with a row for each sample"),
            button("Add column…", self._add_column),
            button("Remove", self._remove_column, "Remove the selected column"),
        )
        fill(QVBoxLayout(self), self.table.search, self.table, buttons, None)
        for signal in (workspace.session_changed, workspace.status_changed, workspace.view_changed):
            signal.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        session = self._workspace.session
        if session is None or (self._drawn[0] is session.samples and self._drawn[1] == session.display.hidden):
            return
        self._drawn, columns = (session.samples, session.display.hidden), session.sample_columns
        sizes, texts = session.sample.sections.value_counts(), session.samples.reindex(columns=columns, fill_value="")
        if self._order and self._order[0] < _FIXED_COLUMNS + len(columns):
            by = [texts.index.to_series(), sizes, *(values for _, values in texts.items())][self._order[0]]
            texts = texts.loc[by.sort_values(ascending=self._order[1], kind="stable").index]
        self.table.blockSignals(True)
        self.table.setColumnCount(_FIXED_COLUMNS + len(columns))
        self.table.setHorizontalHeaderLabels(["Sample", session.sample.unit.capitalize(), *columns])
        self.table.setRowCount(len(texts))
        for number, (name, values) in enumerate(texts.iterrows()):
            cells = zip([name, f"{sizes[name]:,}", *values], [False, False, *columns.values()])
            for column, (text, is_editable) in enumerate(cells):
                # Items are reused, since this also runs while one reports its change.
                if (item := self.table.item(number, column)) is None:
                    self.table.setItem(number, column, item := QTableWidgetItem())
                item.setText(text)
                flags = item.flags() & ~Qt.ItemFlag.ItemIsEditable
                item.setFlags(flags | Qt.ItemFlag.ItemIsEditable if is_editable else flags)
            is_hidden = name in session.display.hidden
            self.table.item(number, 0).setCheckState(Qt.CheckState.Unchecked if is_hidden else Qt.CheckState.Checked)
        self.table.blockSignals(False)
        self.table.fit_columns()
        self.table.filter()
        self.table.setFixedHeight(HEADER_HEIGHT + ROW_HEIGHT * min(len(texts), self._most_rows))

    def _sort(self, column: int, is_rising: bool) -> None:
        self._order, self._drawn = (column, is_rising), (None, None)
        self.table.clearSelection()
        self._refresh()

    def _on_item(self, item: QTableWidgetItem) -> None:
        session, column = self._workspace.session, item.column()
        assert session is not None
        selected = {each.row() for each in self.table.selectedItems() if each.column() == column}
        selected = {row for row in selected if not self.table.isRowHidden(row)}
        names = [self.table.item(row, 0).text() for row in (selected if item.row() in selected else [item.row()])]
        if column == 0:
            session.display.show_sections(names, item.checkState() == Qt.CheckState.Checked)
        else:
            self._ask("set_column", self.table.horizontalHeaderItem(column).text(), dict.fromkeys(names, item.text()))

    def _import(self) -> None:
        if session := self._workspace.session:
            tables = "Tables (*.csv *.tsv *.txt);;All files (*)"
            if path := QFileDialog.getOpenFileName(self, "Import a sample sheet", str(session.folder()), tables)[0]:
                self._ask("import_sheet", Path(path))

    def _add_column(self) -> None:
        name, is_accepted = QInputDialog.getText(self, "Add a column", "Its name, such as treatment:")
        if is_accepted:
            self._ask("set_column", name, {})

    def _remove_column(self) -> None:
        header = self.table.horizontalHeaderItem(max(0, self.table.currentColumn()))
        self._ask("remove_column", header.text())

    def _ask(self, request: str, *arguments: object) -> None:
        if session := self._workspace.session:
            session.jobs.attempt(partial(getattr(napari_adept.session.study, request), session, *arguments))
