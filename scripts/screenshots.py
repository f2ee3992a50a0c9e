"""Make the docs' pictures by doing the tutorial on the simulated tissue.

xvfb-run --server-args="-screen 0 1600x1000x24" python -m scripts.screenshots
"""

from pathlib import Path

import napari
from qtpy.QtWidgets import QWidget

from napari_adept import simulate
from napari_adept.session.session import Session
from napari_adept.widgets.domain_table import MARKERS
from napari_adept.widgets.figure_window import open_figure_window
from napari_adept.widgets.window import furnish
from tests.widgets import driving as ui

IMAGES = Path(__file__).parents[1] / "docs" / "images"


def main() -> None:
    viewer = napari.Viewer()
    viewer.window.resize(1440, 900)

    def shoot(name: str, window: QWidget | None = None) -> None:
        ui.idle(1500)
        (window or viewer.window._qt_window).grab().save(str(IMAGES / f"{name}.jpg"), quality=85)

    furnish(viewer, Session(simulate()))
    shoot("opened")
    ui.run(adept := ui.dock(viewer, "ADEPT"))
    shoot("domains")
    table = adept.domains.table
    tumour = next(row for row in range(table.rowCount()) if ": TUM" in table.item(row, MARKERS).text())
    ui.rename(adept, tumour, "Tumour")
    adept.look.tissue.fields["outlines_over_genes"].value = True
    ui.type_gene(adept, "L2-1")
    shoot("gene")
    ui.open_tab(ui.dock(viewer, "Explore"), "Markers")
    shoot("markers")

    builder = open_figure_window(adept.workspace, adept.session)
    next(action for action in builder.add_menu.actions() if action.text() == "Dot plot").trigger()
    ui.type_into(builder.genes, "L2-1, L4-1, TUM-1")
    ui.settle(adept)
    shoot("figure", builder)
    builder.hide()

    ui.run(sae := ui.dock(viewer, "SAE-Impute"))
    ui.type_gene(sae, "TUM-2")
    shoot("sae-impute")
    adept.session.close(discard=True)
    viewer.close()


if __name__ == "__main__":
    main()
