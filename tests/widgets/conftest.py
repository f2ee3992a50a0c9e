import napari
import pytest
from qtpy.QtCore import QEvent, QThreadPool
from qtpy.QtWidgets import QApplication

from napari_adept.layers.document import Document
from napari_adept.layers.stage import stage_of
from tests.widgets.driving import dock, wait_until


@pytest.fixture
def viewer(qtbot):
    """A real window. With `qtbot`, an exception in any slot fails the test."""
    made = napari.Viewer()
    made.window.resize(1366, 768)
    yield made
    if made is napari.current_viewer():
        made.close()
    wait_until(lambda: not QThreadPool.globalInstance().activeThreadCount())
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


@pytest.fixture
def adept(viewer, tissue):
    stage_of(Document(tissue), viewer).open()
    return dock(viewer, "ADEPT")


@pytest.fixture
def explore(viewer, clustered):
    stage_of(Document(clustered), viewer).open()
    return dock(viewer, "Explore")
