"""Seeing the tissue, the table of domains, and the figure builder."""

import re

import numpy as np
import pytest
from qtpy.QtCore import QEvent, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QAbstractButton, QComboBox, QLabel, QToolTip

import napari_adept
from napari_adept.widgets.domain_table import SIZE
from napari_adept.widgets.figure_window import FigureWindow
from tests import vendors
from tests.tissues import stripes
from tests.widgets.driving import (
    cells,
    choose,
    click,
    click_and_choose,
    dock,
    drag,
    drag_row,
    legend,
    mouse,
    on_canvas,
    open_path,
    open_tab,
    settle,
    show,
    type_gene,
    type_into,
)

LEFT, NO_KEY = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


@pytest.fixture
def ready(viewer, clustered):
    show(viewer, clustered)
    settle(adept := dock(viewer, "ADEPT"))
    return adept


def visible(viewer):
    return [layer.name for layer in viewer.layers if layer.visible]


def test_domains_as_dots_regions_and_outlines(ready, viewer):
    points, look, domains = viewer.layers["ADEPT domains"], ready.look.tissue.fields, ready.session.run.domains
    full = points.size[0]
    look["size"].value, look["opacity"].value = 50, 40
    settle(ready)
    assert np.allclose(points.size, full / 2) and points.opacity == 0.4
    points.current_size = full * 0.8  # napari's own slider
    assert np.allclose(points.size, full * 0.8) and look["size"].value == 80

    choose(look["domain_style"], "filled regions")
    settle(ready)
    regions = viewer.layers["Domain regions"]
    pixels = np.array([regions.world_to_data(points.data_to_world(yx)) for yx in points.data]).round().astype(int)
    under = ["#" + bytes(rgba[:3]).hex() for rgba in regions.data[tuple(pixels.T)]]
    assert (np.take(domains.colors, domains.codes) == under).mean() > 0.97 and not points.size.any()
    filled = (regions.data[..., 3] > 0).mean()

    look["outlines_over_genes"].value = True
    type_gene(ready, "TUM-1")
    assert visible(viewer)[1:] == ["TUM-1 (imputed)", "Domain regions"]
    assert 0 < (regions.data[..., 3] > 0).mean() < filled / 4


def test_colour_scales_and_several_genes(ready, viewer):
    choose(ready.genes.kind, "Measured")
    type_gene(ready, "TUM-1")
    gene, scale = viewer.layers["TUM-1 (measured)"], ready.look.scale.fields
    values = gene.features["value"].to_numpy()
    type_into(ready.look.high, "12")
    scale["is_log"].value = scale["hides_zeros"].value = True
    choose(scale["palette"], "magma")
    settle(ready)
    assert gene.face_contrast_limits == (0, 12) and gene.shown.tolist() == (values > 0).tolist()
    in_figures = ready.session.display.maps["values"].rgba()
    np.testing.assert_allclose(gene.face_color[values > 0], in_figures[values > 0] / 255, atol=0.03)

    choose(ready.genes.kind, "Measured beside imputed")
    type_gene(ready, "tum-1 l2-1")
    names = [f"{gene} ({kind})" for gene in ("TUM-1", "L2-1") for kind in ("measured", "imputed")]
    assert len({tuple(viewer.layers[name].translate) for name in names}) == 4
    assert [viewer.layers[name].face_contrast_limits[1] == 12 for name in names] == [True, True, False, False]

    choose(ready.genes.arrangement, "In separate colours")
    choose(ready.genes.kind, "Imputed")
    settle(ready)
    assert visible(viewer)[1:] == ["TUM-1, L2-1 (imputed)"] and legend(ready) == ["TUM-1", "L2-1"]
    red, _, blue, _ = viewer.layers["TUM-1, L2-1 (imputed)"].face_color.T
    assert (red > blue)[ready.session.adata.obs["truth"] == "Tumour"].all() and (blue > red).any()
    choose(ready.genes.arrangement, "Side by side")
    settle(ready)
    assert list(viewer.layers["Captions"].text.values[::4]) == ["TUM-1 (imputed)", "L2-1 (imputed)"]


def test_the_mouse_and_stray_keys_on_a_large_samples_tissue(viewer, clustered, monkeypatch):
    monkeypatch.setattr("napari_adept.maps.layout.MOST_POINTS", 500)
    monkeypatch.setattr("napari_adept.layers.sample_layers.MOST_POINTS", 500)
    show(viewer, clustered)
    settle(adept := dock(viewer, "ADEPT"))
    points, name = viewer.layers["ADEPT domains"], clustered.obs["adept"].iloc[400]
    canvas, place = on_canvas(viewer, np.array(points.data_to_world(clustered.obsm["spatial"][400, ::-1])))
    mouse(canvas, QEvent.Type.MouseMove, place, Qt.MouseButton.NoButton)
    assert f"Domain: {name}" in QToolTip.text() and clustered.obs_names[400] in QToolTip.text()
    for n_dimensions in (3, 2):
        viewer.dims.ndisplay = n_dimensions
    for key in "2Pa":
        QTest.keyClick(canvas, key)
    QTest.keyClick(canvas, Qt.Key.Key_Delete)
    QTest.mouseClick(
        canvas, LEFT, NO_KEY, on_canvas(viewer, points.data_to_world(clustered.obsm["spatial"][400, ::-1]))[1]
    )
    assert len(points.data) == 1 and adept.genes.title.text() == f"Markers of domain {name}"
    assert [item.text() for item in adept.domains.table.selectedItems()][1] == name


def test_the_order_of_the_table_is_that_of_every_file(ready, tmp_path):
    adata, table = ready.session.adata, ready.domains.table
    before = adata.obs["adept"].astype(str)
    drag_row(table, 4, 1)
    QTest.keyClick(table, Qt.Key.Key_Up, Qt.KeyboardModifier.AltModifier)
    QTest.keyClick(table, Qt.Key.Key_F15)
    assert legend(ready) == list("5123467") == list(adata.obs["adept"].cat.categories)
    assert adata.obs["adept"].astype(str).equals(before)
    assert list(napari_adept.markers(adata)["domain"].unique()) == legend(ready)
    table.horizontalHeader().sectionClicked.emit(SIZE)
    assert (np.diff(ready.session.run.domains.sizes) >= 0).all()
    settle(ready)
    QTest.keyClicks(ready.genes.markers.search.native, "tum-")
    assert cells(ready.genes.markers) and all(gene.startswith("TUM-") for gene in cells(ready.genes.markers))
    domains = ready.form.fields["n_domains"].native
    domains.selectAll()
    QTest.keyClicks(domains, "15")
    ready.form.finish_typing()
    assert ready.form.value.n_domains == 15


def test_a_threshold_excludes_and_cells_are_called_cells(viewer):
    adata = stripes()
    adata.uns["napari_adept"], adata.obs["adept"] = {"unit": "cells"}, adata.obs["truth"]
    totals = np.asarray(adata.X.sum(axis=1)).ravel()
    show(viewer, adata)
    panels = [dock(viewer, name) for name in ("ADEPT", "Explore")]
    for name in panels[1].pages:
        if name != "Plots":
            open_tab(panels[1], name)
    quality = open_tab(panels[1], "Quality")
    canvas = quality.plot.canvas
    QTest.mouseClick(canvas, LEFT, NO_KEY, canvas.place_of(canvas.figure.axes[0], (np.median(totals), 1)).toPoint())
    settle(panels[1])
    is_low = totals < quality.threshold.value
    assert 0.3 < is_low.mean() < 0.7 and viewer.layers["Selection"].shown.tolist() == is_low.tolist()
    click(quality, f"Exclude {is_low.sum()} cells")
    settle(panels[1])
    assert adata.obs["adept_excluded"].tolist() == is_low.tolist() and "Selection" not in visible(viewer)
    texts = [each.text() for panel in panels for each in panel.findChildren((QLabel, QAbstractButton))]
    texts += [box.itemText(n) for panel in panels for box in panel.findChildren(QComboBox) for n in range(box.count())]
    assert not [text for text in texts if re.search(r"\bspots?\b|Eq\. 7|from X|FMS|adept_", text, re.IGNORECASE)]


def test_an_antibody_can_be_viewed(viewer, tmp_path):
    open_path(adept := dock(viewer, "ADEPT"), vendors.visium(tmp_path))
    type_gene(adept, "cd3_totalseq")
    assert viewer.layers["CD3_TotalSeq (antibody)"].features["value"].tolist() == vendors.COUNTS[:, 5].tolist()


def test_a_figure_is_built_saved_and_opened_again(ready, viewer, tmp_path):
    def add(kind, genes):
        next(action for action in window.add_menu.actions() if action.text() == kind).trigger()
        type_into(window.genes, genes)

    click(ready, "Make a figure…")
    window = ready.workspace.window.findChild(FigureWindow)
    add("Imputed gene", "nothing")
    settle(ready)
    assert "no gene called 'nothing'" in window.message.text() and window.canvas.figure is None
    type_into(window.genes, "tum-1")
    add("Dot plot", "L2-1, TUM-2")
    type_into(window.title, "Mine")
    click(window, "Up")
    type_into(window.page_form.fields["width_mm"], "120")
    settle(ready)
    canvas = window.canvas
    drag(canvas, *(canvas.place_of(canvas.figure.axes[0], xy) for xy in [(900, 900), (1500, 1500), (2000, 1800)]))
    settle(ready)
    np.testing.assert_allclose(canvas.figure.axes[0].get_xlim(), (900, 2000), atol=30)
    click_and_choose(window, "Save figure…", tmp_path / "figure.svg")
    settle(ready)
    assert "Saved figure.svg" in window.message.text() and ">Mine</text>" in (tmp_path / "figure.svg").read_text()

    plan = window.plan
    assert [panel.genes for panel in plan.panels] == [(), ("L2-1", "TUM-2"), ("TUM-1",)] and ready.session.is_unsaved
    click_and_choose(ready, "Save…", tmp_path / "saved.h5ad")
    settle(ready)
    open_path(ready, tmp_path / "saved.h5ad")
    click(ready, "Make a figure…")
    assert ready.workspace.window.findChild(FigureWindow).plan == plan
