"""Drive the widgets as a user does: by clicks and keys, with the dialogs answered."""

import time
from unittest.mock import patch

import numpy as np
from qtpy.QtCore import QEvent, QEventLoop, QPoint, QPointF, Qt, QThreadPool, QTimer
from qtpy.QtGui import QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QAbstractButton, QApplication, QFileDialog, QMessageBox

from napari_adept.session.session import Session
from napari_adept.widgets.domain_table import NAME, DomainTable
from napari_adept.widgets.legend import Legend
from napari_adept.widgets.workspace import workspace_of


def show(viewer, adata):
    workspace_of(viewer).show(session := Session(adata))
    return session


def said(panel):
    return panel.status.message.text()


def legend(panel):
    """The key to an annotation or to mixed genes, or else the table of domains."""
    entries, table = panel.findChild(Legend).entries, panel.findChild(DomainTable)
    if entries.count() or table is None:
        return [entries.item(row).text() for row in range(entries.count())]
    return [table.table.item(row, NAME).text() for row in range(table.table.rowCount())]


def cells(table, column=0):
    return [table.model.index(row, column).data() for row in range(table.model.rowCount())]


def dock(viewer, name):
    holder, panel = viewer.window.add_plugin_dock_widget("napari-adept", name, tabify=True)
    QApplication.processEvents()
    holder.raise_()
    QApplication.processEvents()
    return panel


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited too long"
        QApplication.processEvents()
        time.sleep(0.005)


def idle(milliseconds):
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


def settle(panel, seconds=120):
    for _ in range(2):
        QApplication.processEvents()
        wait_until(lambda: not panel.workspace.is_busy and not is_drawing(panel.workspace.window), seconds)


def is_drawing(window):
    """Whether a plot is on its way, or a control waits for more input."""
    timers = (each for each in window.findChildren(QTimer) if type(each.parent()).__module__.startswith("napari_adept"))
    return any(each.isActive() and each.isSingleShot() and each.interval() < 200 for each in timers)


def click(parent, text):
    (found,) = [
        each for each in parent.findChildren(QAbstractButton) if each.text() == text and each.isVisibleTo(parent)
    ]
    assert found.isEnabled(), f"{text} is disabled"
    found.click()


def click_and_choose(parent, text, path, *more):
    """Click a button that opens a file dialog, and choose `path` in it."""
    with (
        patch.object(QFileDialog, "getExistingDirectory", return_value=str(path)),
        patch.object(QFileDialog, "getOpenFileName", return_value=(str(path), "")),
        patch.object(QFileDialog, "getOpenFileNames", return_value=([str(each) for each in (path, *more)], "")),
        patch.object(QFileDialog, "getSaveFileName", return_value=(str(path), "")),
    ):
        click(parent, text)


def open_path(panel, path):
    click_and_choose(panel, "Open folder…" if path.is_dir() else "Open file…", path)
    settle(panel)


def run(panel):
    click(panel, "Run")
    settle(panel, 400)


def type_into(box, text):
    """In place of what is there, and then Enter."""
    box = getattr(box, "native", box)
    box.setFocus()
    box.selectAll()
    QTest.keyClicks(box, text)
    QTest.keyClick(box, Qt.Key.Key_Return)


def type_gene(panel, text):
    type_into(panel.gene_box if hasattr(panel, "gene_box") else panel.genes.box, text)
    settle(panel)


def rename(adept, row, name):
    click_row(table := adept.domains.table, row)
    click(adept, "Rename")
    type_into(table.indexWidget(table.model().index(row, NAME)), name)
    QApplication.processEvents()


def open_tab(panel, name):
    panel.tab_bar.setCurrentWidget(panel.pages[name])
    settle(panel)
    return getattr(panel, "tabs", panel.pages)[name]


def choose(box, text):
    box.native.setCurrentText(text)
    assert box.native.currentText() == text
    box.native.activated.emit(box.native.currentIndex())


def row_centre(view, row, column=NAME):
    view.scrollTo(index := view.model().index(row, column))
    return view.visualRect(index).center()


def click_row(table, row, modifier=Qt.KeyboardModifier.NoModifier):
    view = getattr(table, "view", table)
    QTest.mouseClick(view.viewport(), Qt.MouseButton.LeftButton, modifier, row_centre(view, row))


def mouse(widget, kind, point, buttons=Qt.MouseButton.LeftButton):
    button = Qt.MouseButton.NoButton if kind == QEvent.Type.MouseMove else Qt.MouseButton.LeftButton
    point = QPointF(point)
    QApplication.sendEvent(
        widget, QMouseEvent(kind, point, widget.mapToGlobal(point), button, buttons, Qt.KeyboardModifier.NoModifier)
    )


def drag(widget, *points):
    mouse(widget, QEvent.Type.MouseButtonPress, points[0])
    for point in points[1:]:
        mouse(widget, QEvent.Type.MouseMove, point)
    mouse(widget, QEvent.Type.MouseButtonRelease, points[-1], Qt.MouseButton.NoButton)


def drag_row(table, start, end):
    drag(table.viewport(), row_centre(table, start), row_centre(table, end))


def on_canvas(viewer, world_yx):
    """napari's canvas widget, and a place on it."""
    canvas, camera = viewer.window._qt_viewer.canvas.native, viewer.scene.camera
    y, x = (world_yx - np.array(camera.center[-2:])) * camera.zoom
    return canvas, QPoint(round(canvas.width() / 2 + x), round(canvas.height() / 2 + y))


def workers_stop():
    wait_until(lambda: not QThreadPool.globalInstance().activeThreadCount())
    QApplication.processEvents()


def answer(choice):
    """Click Save, Discard or Cancel in the question about unsaved work, and return its text."""
    wait_until(lambda: isinstance(QApplication.activeModalWidget(), QMessageBox), 5)
    box = QApplication.activeModalWidget()
    text = box.text()
    box.button(getattr(QMessageBox.StandardButton, choice)).click()
    return text
