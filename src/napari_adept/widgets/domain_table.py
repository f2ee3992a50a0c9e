"""The table of domains, which is also their legend, and the corrections that act on whole domains."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from qtpy.QtCore import QItemSelection, QItemSelectionModel, Qt, Signal
from qtpy.QtGui import QColor, QPainter, QPen
from qtpy.QtWidgets import QColorDialog, QInputDialog, QSizePolicy, QTableWidgetItem, QVBoxLayout, QWidget

from napari_adept import analysis
from napari_adept.layers.names import inert
from napari_adept.session import methods
from napari_adept.widgets.parts import button, fill, row, swatch
from napari_adept.widgets.tables import HEADER_HEIGHT, ROW_HEIGHT, ShortTable
from napari_adept.widgets.workspace import Workspace

if TYPE_CHECKING:
    from napari_adept.data.domains import Domains

COLOUR, NAME, SIZE, MARKERS = range(4)
_FEWEST_ROWS, _MOST_ROWS = 4, 8
_HELP = (
    "Click a domain to see its markers, with Ctrl or Shift for several. Double-click its name or its colour to "
    "change it. Drag it, or press Alt with an arrow key, to change the order."
)


def _is_numbered(name: str) -> bool:
    return name.replace(".", "").isdecimal()


class _Rows(ShortTable):
    """Qt's own dragging would move the cells, and not the domains."""

    moved = Signal(int, int)

    def __init__(self) -> None:
        super().__init__()
        self._held = self._over = -1

    def mousePressEvent(self, event: Any) -> None:
        self._held = self._over = self.rowAt(event.pos().y())
        super().mousePressEvent(event)

    def mouseMoveEvent(self, event: Any) -> None:
        if self._held >= 0 and event.buttons() & Qt.MouseButton.LeftButton:
            over = self.rowAt(y := max(-1, min(event.pos().y(), self.viewport().height())))
            self._over = over if over >= 0 else 0 if y < 0 else self.rowCount() - 1
            self.scrollToItem(self.item(self._over, 0))
            self.viewport().update()

    def mouseReleaseEvent(self, event: Any) -> None:
        held, over, self._held = self._held, self._over, -1
        if held >= 0 and held != over:
            self.moved.emit(held, over)
        else:
            super().mouseReleaseEvent(event)

    def keyPressEvent(self, event: Any) -> None:
        step = {Qt.Key.Key_Up: -1, Qt.Key.Key_Down: 1}.get(event.key())
        if step and event.modifiers() & Qt.KeyboardModifier.AltModifier:
            if 0 <= self.currentRow() + step < self.rowCount() and self.currentRow() >= 0:
                self.moved.emit(self.currentRow(), self.currentRow() + step)
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: Any) -> None:
        super().paintEvent(event)
        if self._held >= 0 and self._held != self._over:
            y = self.rowViewportPosition(self._over) + (ROW_HEIGHT - 1 if self._over > self._held else 1)
            painter = QPainter(self.viewport())
            painter.setPen(QPen(QColor("#e69f00"), 2))
            painter.drawLine(0, y, self.viewport().width(), y)
            painter.end()


class DomainTable(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self.table = workspace, _Rows()
        self._shown: Any = None
        self._suggestions: Any = None
        self.table.setColumnCount(4)
        self.table.setToolTip(_HELP)
        self.table.setEditTriggers(_Rows.EditTrigger.DoubleClicked | _Rows.EditTrigger.EditKeyPressed)
        self.table.itemSelectionChanged.connect(self._on_selection)
        self.table.itemChanged.connect(self._on_name)
        self.table.cellDoubleClicked.connect(lambda _, column: self._recolor() if column == COLOUR else None)
        self.table.moved.connect(self._move)
        self.table.sort_asked.connect(self._sort)
        self._for_one = [
            button("Rename", self._rename),
            button("Colour…", self._recolor),
            button("Split…", self._split, "Run ADEPT inside this domain"),
        ]
        self._merge = button("Merge", self._merge_chosen, "Join the selected domains")
        show_all = button("Show all", self._show_all, "The map of all the domains")
        self._take = button(
            "Take its name", lambda: self._take_names(self._chosen), "Name it as it looks. A first guess."
        )
        self._take_all = button(
            "Take all names",
            lambda: self._take_names(list(filter(_is_numbered, self._names))),
            "For the domains you have not named",
        )
        naming, editing = row(self._take, self._take_all, self.table.search), row(*self._for_one, self._merge, show_all)
        fill(QVBoxLayout(self), self.table, editing, naming)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        for signal in (
            workspace.session_changed,
            workspace.labels_changed,
            workspace.markers_found,
            workspace.lists_changed,
        ):
            signal.connect(self._refresh)
        workspace.view_changed.connect(self._follow_choice)

    def showEvent(self, _: Any) -> None:
        self._refresh()

    @property
    def _names(self) -> list[str]:
        return [self.table.item(number, NAME).data(Qt.ItemDataRole.UserRole) for number in range(self.table.rowCount())]

    @property
    def _chosen(self) -> list[str]:
        rows = sorted(index.row() for index in self.table.selectionModel().selectedRows())
        return [self._names[number] for number in rows]

    def _refresh(self) -> None:
        session, table = self._workspace.session, self.table
        domains = session.run.domains if session else None
        markers = session.analyses.markers if session and domains else None
        best = (
            analysis.markers.top_markers(session.shown_markers(markers), 4) if session and markers is not None else {}
        )
        self._suggestions = session.suggestions if session and self.isVisible() else None
        looks = {} if self._suggestions is None else analysis.names.in_words(self._suggestions, best)
        shown = session and (id(session), session.revision.membership)
        table.blockSignals(True)
        if shown != self._shown:  # a name that is being typed belongs to the domains that were there
            table.setRowCount(0)
        self._shown = shown
        table.setRowCount(len(domains.names) if domains else 0)
        if session and domains:
            table.setHorizontalHeaderLabels(["", "Domain", session.sample.unit.capitalize(), "Looks like"])
            for number, (name, color, size) in enumerate(zip(domains.names, domains.colors, domains.sizes)):
                self._fill(number, name, color, f"{size:,}", looks.get(name, ""))
        table.blockSignals(False)
        table.fit_columns()
        table.setColumnWidth(COLOUR, 24)
        table.setColumnWidth(NAME, max(90, table.columnWidth(NAME)))
        table.setFixedHeight(HEADER_HEIGHT + ROW_HEIGHT * max(_FEWEST_ROWS, min(table.rowCount(), _MOST_ROWS)))
        table.filter()
        self._follow_choice()
        if session and self.isVisible():
            session.analyses.find_markers()

    def _fill(self, number: int, name: str, color: str, *texts: str) -> None:
        """Items are reused, and left alone where they are right, since one may be in the middle of an edit."""
        for column, text in enumerate(("", name, *texts)):
            if (item := self.table.item(number, column)) is None:
                self.table.setItem(number, column, item := QTableWidgetItem())
                if column != NAME:
                    item.setFlags(item.flags() & ~Qt.ItemFlag.ItemIsEditable)
            if item.text() != text:
                item.setText(text)
                item.setToolTip(inert(text) if column == MARKERS else "")
        self.table.item(number, COLOUR).setIcon(swatch(color))
        self.table.item(number, NAME).setData(Qt.ItemDataRole.UserRole, name)

    def _follow_choice(self) -> None:
        chosen = self._workspace.session.display.chosen if self._workspace.session else ()
        rows, model = [number for number, name in enumerate(self._names) if name in chosen], self.table.model()
        if set(chosen) != set(self._chosen):
            selection, flags = QItemSelection(), QItemSelectionModel.SelectionFlag
            for number in rows:
                selection.select(model.index(number, 0), model.index(number, MARKERS))
            self.table.blockSignals(True)
            self.table.selectionModel().select(selection, flags.ClearAndSelect)
            if rows:
                self.table.selectionModel().setCurrentIndex(model.index(rows[0], NAME), flags.NoUpdate)
            self.table.blockSignals(False)
        for control in self._for_one:
            control.enabled = len(rows) == 1
        self._merge.enabled = len(rows) > 1
        named = [] if self._suggestions is None else self._suggestions["name"].dropna().index
        self._take.enabled = any(name in named for name in chosen)
        self._take_all.enabled = any(map(_is_numbered, named))

    def _on_selection(self) -> None:
        if session := self._workspace.session:
            session.display.choose(self._chosen)

    def _show_all(self) -> None:
        if session := self._workspace.session:
            session.display.choose((), shows_them=True)

    def _edit(self, change: Callable[[Domains], Domains], action: str) -> None:
        if session := self._workspace.session:
            session.jobs.attempt(partial(session.edit, change, action))
            self._refresh()

    def _take_names(self, names: list[str]) -> None:
        if self._suggestions is not None:
            self._edit(partial(analysis.names.take_names, suggestions=self._suggestions.loc[names]), "renaming")

    def _rename(self) -> None:
        self.table.editItem(self.table.item(self._names.index(self._chosen[0]), NAME))

    def _on_name(self, item: QTableWidgetItem) -> None:
        if item.column() == NAME and item.text() != (old := self._names[item.row()]):
            self._edit(partial(analysis.edits.rename, old=old, new=item.text()), "renaming")

    def _recolor(self) -> None:
        session, shown = self._workspace.session, self._shown
        if session and len(chosen := self._chosen) == 1:
            domains = session.run.require_domains()
            color = QColorDialog.getColor(QColor(domains.colors[domains.code_of(chosen[0])]), self)
            if color.isValid() and self._still_shows(shown):
                self._edit(partial(analysis.edits.recolor, name=chosen[0], color=color.name()), "new colour")

    def _move(self, start: int, end: int) -> None:
        names = self._names
        names.insert(end, moved := names.pop(start))
        self._edit(partial(analysis.edits.reorder, names=names), "new order")
        if session := self._workspace.session:
            session.display.choose([moved])

    def _sort(self, column: int, is_rising: bool) -> None:
        def key(number: int) -> list[tuple[int, str]]:
            pieces = re.findall(r"\d+|\D+", self.table.item(number, column).text().replace(",", "").lower())
            return [(int(piece), "") if piece.isdecimal() else (2**62, piece) for piece in pieces]

        order = sorted(range(self.table.rowCount()), key=key, reverse=not is_rising)
        if column in (NAME, SIZE) and order != sorted(order):
            self._edit(partial(analysis.edits.reorder, names=[self._names[number] for number in order]), "new order")

    def _merge_chosen(self) -> None:
        self._edit(partial(analysis.edits.merge, names=self._chosen), "merge")

    def _split(self) -> None:
        session, name, shown = self._workspace.session, self._chosen[0], self._shown
        n_parts, accepted = QInputDialog.getInt(self, "Split", "Into how many parts?", 2, 2, 20)
        if session and accepted and self._still_shows(shown):
            session.jobs.attempt(partial(methods.split, session, name, n_parts))

    def _still_shows(self, shown: object) -> bool:
        """A run may finish while a dialog is open, and its domain of the same number is another region."""
        if shown != self._shown and (session := self._workspace.session):
            session.jobs.say("The domains changed meanwhile: choose the domain again.", is_problem=True)
        return shown == self._shown
