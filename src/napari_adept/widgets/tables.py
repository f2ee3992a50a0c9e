"""Tables of plain text, which sort and search."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt, Signal
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QSizePolicy, QTableView, QTableWidget, QVBoxLayout, QWidget

from napari_adept.widgets.parts import Item, fill, row, text_box

if TYPE_CHECKING:
    import pandas as pd

Columns = Mapping[str, tuple[str, ...]]
"""For each column of a frame that is shown: its title, its format, and perhaps what it means."""
ROW_HEIGHT, HEADER_HEIGHT = 22, 28
SEARCHED_FROM = 10
"""A table of fewer rows needs no search."""


def _style(view: QTableView) -> None:
    view.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
    view.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
    view.setWordWrap(False)
    view.setShowGrid(False)
    view.setTabKeyNavigation(False)
    view.verticalHeader().hide()
    view.verticalHeader().setMinimumSectionSize(ROW_HEIGHT)
    view.verticalHeader().setDefaultSectionSize(ROW_HEIGHT)
    view.horizontalHeader().setStretchLastSection(True)
    view.horizontalHeader().setHighlightSections(False)
    view.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
    view.horizontalHeader().setMinimumSectionSize(24)


class ShortTable(QTableWidget):
    """A few rows that the user edits. Its owner places `search`, and sorts when asked to."""

    sort_asked = Signal(int, bool)
    """With the column, and whether it is to rise."""

    def __init__(self) -> None:
        super().__init__()
        _style(self)
        self.search, self._sorted_by = text_box("Search", self.filter), -1
        self.horizontalHeader().sectionClicked.connect(self._on_title)

    def filter(self) -> None:
        self.search.native.setVisible(self.rowCount() >= SEARCHED_FROM)
        wanted = self.search.value.lower() if self.rowCount() >= SEARCHED_FROM else ""
        for number in range(self.rowCount()):
            texts = (self.item(number, column).text().lower() for column in range(self.columnCount()))
            self.setRowHidden(number, not any(wanted in text for text in texts))

    def fit_columns(self) -> None:
        for column in range(self.columnCount() - 1):
            self.resizeColumnToContents(column)
            self.setColumnWidth(column, min(150, self.columnWidth(column)))

    def _on_title(self, column: int) -> None:
        is_rising, self._sorted_by = column != self._sorted_by, column if column != self._sorted_by else -1
        self.sort_asked.emit(column, is_rising)


class _FrameModel(QAbstractTableModel):
    def __init__(self, frame: pd.DataFrame, columns: Columns) -> None:
        super().__init__()
        self._whole, self._columns, self._wanted = frame[list(columns)], list(columns.values()), ""
        self.frame = self._whole

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.frame)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(self._columns)

    def headerData(self, column: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal:
            return None
        title, _, *meaning = self._columns[column]
        return {Qt.ItemDataRole.DisplayRole: title, Qt.ItemDataRole.ToolTipRole: "".join(meaning)}.get(role)

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        value, form = self.frame.iat[index.row(), index.column()], self._columns[index.column()][1]
        return "" if value != value else "<1e-300" if form == P_VALUE and not value else form.format(value)

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        if column >= 0:
            is_rising = order == Qt.SortOrder.AscendingOrder
            self._whole = self._whole.sort_values(self._whole.columns[column], ascending=is_rising, kind="stable")
            self.search(self._wanted)

    def search(self, wanted: str) -> None:
        self.beginResetModel()
        self._wanted, self.frame = wanted, self._whole
        if wanted:
            self.frame = self._whole[self._whole.iloc[:, 0].astype(str).str.contains(wanted, case=False, regex=False)]
        self.endResetModel()


P_VALUE = "{:.2g}"


class Table(QWidget):
    """Of any length. A click on a title sorts by the values, and the box above searches the first column."""

    chosen = Signal(str)
    """With the first cell of the row."""

    def __init__(self, n_rows: int, *beside_search: Item) -> None:
        super().__init__()
        self.view, self.model, self.search = QTableView(), None, text_box("Search", self._search)
        _style(self.view)
        self.view.setMinimumHeight(HEADER_HEIGHT + n_rows * ROW_HEIGHT)
        self.view.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.view.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.view.setSortingEnabled(True)
        self.view.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)  # it takes what room is left
        self.view.horizontalHeader().setStretchLastSection(False)
        self.view.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.search.native.setFixedWidth(110)
        fill(QVBoxLayout(self), row(*beside_search or [None], self.search), self.view).setStretch(1, 1)

    def present(self, frame: pd.DataFrame | None, columns: Columns | None = None) -> None:
        self.view.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        model: Any = None if frame is None else _FrameModel(frame, columns or {})
        self.view.setModel(model)
        self.model = model
        if model is not None:
            self.view.selectionModel().selectionChanged.connect(self._on_selection)
            self._search()

    def choose(self, first_cell: str) -> None:
        assert self.model is not None
        self.search.value = ""
        self._search()
        self.view.selectRow(number := int((self.model.frame.iloc[:, 0] == first_cell).to_numpy().argmax()))
        self.view.scrollTo(self.model.index(number, 0))

    def _search(self) -> None:
        if self.model is not None:
            self.model.search(self.search.value.strip())

    def _on_selection(self) -> None:
        if rows := self.view.selectionModel().selectedRows():
            self.chosen.emit(rows[0].data())


def marker_columns(unit: str, others: str = "elsewhere") -> Columns:
    return {
        "gene": ("Gene", "{}"),
        "log2_fold_change": ("log2 fold", "{:.2f}", "How much higher it is here. 1 is twice, and 2 four times."),
        "share_in": ("Seen here", "{:.0%}", f"The share of this domain's {unit} that have the gene."),
        "share_out": (others.capitalize(), "{:.0%}", f"The share of the other {unit} that have the gene."),
        "p_adjusted": ("Adjusted p", P_VALUE, "From measured counts, allowing for depth and sample."),
    }
