"""A napari window with a sample and all three widgets."""

from typing import Any

import napari
from qtpy.QtWidgets import QApplication

from napari_adept.session.session import Session
from napari_adept.widgets.workspace import workspace_of


def furnish(viewer: Any, session: Session) -> None:
    workspace = workspace_of(viewer)
    workspace.show(session)
    docks = {
        name: viewer.window.add_plugin_dock_widget("napari-adept", name, tabify=True)[0]
        for name in ("ADEPT", "Explore", "SAE-Impute")
    }
    QApplication.processEvents()
    docks["ADEPT" if session.layout.is_spatial else "SAE-Impute"].raise_()
    QApplication.processEvents()
    workspace.layers.fit()


def show_window(session: Session) -> None:
    furnish(napari.Viewer(title="napari-adept"), session)
    napari.run()
