"""Make the docs' pictures by doing the tutorial on the simulated tissue.

xvfb-run --server-args="-screen 0 1600x1000x24" python -m scripts.screenshots
"""

from pathlib import Path

import napari
from PIL import Image

from napari_adept import simulate
from napari_adept.session.session import Session
from napari_adept.widgets.window import furnish
from tests.widgets import driving as ui

IMAGES = Path(__file__).parents[1] / "docs" / "images"


def main() -> None:
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)

    def shoot(name: str) -> None:
        ui.idle(1000)
        window = viewer.screenshot(canvas_only=False, flash=False)
        Image.fromarray(window[..., :3]).save(IMAGES / f"{name}.jpg", quality=85)

    furnish(viewer, Session(simulate()))
    shoot("opened")
    ui.run(adept := ui.dock(viewer, "ADEPT"))
    shoot("domains")
    ui.type_gene(adept, "L2-1")
    shoot("gene")

    table = ui.open_tab(explore := ui.dock(viewer, "Explore"), "Domains").table
    tumour = next(row for row in range(table.rowCount()) if table.item(row, 2).text().startswith("TUM"))
    ui.rename(explore, tumour, "Tumour")
    ui.choose(ui.open_tab(explore, "Markers").domain, "Tumour")
    shoot("markers")

    ui.run(sae := ui.dock(viewer, "SAE-Impute"))
    ui.type_gene(sae, "TUM-2")
    shoot("sae-impute")
    adept.session.close(discard=True)
    viewer.close()


if __name__ == "__main__":
    main()
