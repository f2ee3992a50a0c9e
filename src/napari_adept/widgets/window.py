"""A napari window with a sample and all three widgets."""

from typing import Any

import napari
from qtpy.QtWidgets import QApplication

from napari_adept.layers.document import Document
from napari_adept.layers.stage import stage_of


def furnish(viewer: Any, document: Document) -> None:
    stage_of(document, viewer).open()
    docks = {
        name: viewer.window.add_plugin_dock_widget("napari-adept", name, tabify=True)[0]
        for name in ("ADEPT", "Explore", "SAE-Impute")
    }
    QApplication.processEvents()
    docks["ADEPT" if document.layout.is_spatial else "SAE-Impute"].raise_()
    QApplication.processEvents()
    stage_of(document, viewer).fit()


def show_window(document: Document) -> None:
    furnish(napari.Viewer(title="napari-adept"), document)
    napari.run()
