import gc
import weakref
from unittest.mock import patch

import numpy as np
from napari._app_model import get_app_model
from qtpy.QtCore import QEvent, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QInputDialog

import napari_adept
from napari_adept.adept import pipeline
from napari_adept.session import methods
from napari_adept.widgets.domain_table import NAME
from tests import vendors
from tests.widgets.driving import (
    answer,
    cells,
    click,
    click_and_choose,
    click_row,
    dock,
    idle,
    legend,
    open_path,
    open_tab,
    rename,
    run,
    said,
    settle,
    show,
    type_gene,
    workers_stop,
)


def test_cancel_at_every_stage_leaves_things_as_they_were(adept, viewer, pause_at):
    adata = adept.session.adata
    stages = (
        "Checking",
        "Building",
        "Filtering",
        "Compressing",
        "Training",
        "Fitting",
        "Choosing DEG",
        "Clustering DEG",
        "Imputing",
        "Final",
    )
    for stage in stages:
        pause_at(adept, stage)
        click(adept, "Cancel")
        assert adept.run_button.enabled and said(adept) == "Cancelled."
        workers_stop()
        assert "adept" not in adata.obs and not adept.session.is_unsaved
        assert [layer.visible for layer in viewer.layers] == [True, True]
    run(adept)
    assert len(legend(adept)) == 7


def test_run_twice_is_one_run_and_a_later_one_keeps_it(adept):
    adept.run_button.native.click()
    adept.run_button.native.click()
    settle(adept)
    assert "adept_run1" not in adept.session.adata.obs
    run(adept)
    assert "kept as Earlier run 1" in said(adept)


def test_deleting_points_or_layers_mid_run(adept, viewer, pause_at):
    released, adata = pause_at(adept, "Imputing"), adept.session.adata
    preview = viewer.layers[-1]
    preview.selected_data = {0, 5}
    preview.remove_selected()
    del viewer.layers[:2]
    released.set()
    settle(adept)
    assert list(preview.features["barcode"]) == list(adata.obs_names)
    assert list(preview.features["domain"]) == list(adata.obs["adept"])
    np.testing.assert_array_equal(preview.data, adata.obsm["spatial"][:, ::-1])


def test_closing_the_sample_mid_run(adept, viewer, pause_at):
    pause_at(adept, "Imputing")
    viewer.layers.clear()
    settle(adept)
    workers_stop()
    assert not viewer.layers and not adept.run_button.enabled and "Cancelled" in said(adept)


def test_a_run_goes_on_while_another_sample_is_in_front(adept, viewer, pause_at, tmp_path):
    first, released = adept.session, pause_at(adept, "Imputing")
    viewer.open(vendors.visium(tmp_path / "second"), plugin="napari-adept")
    settle(adept)
    released.set()
    workers_stop()
    assert adept.session.sample.name == "second" and first.adata.obs["adept"].nunique() == 7
    assert [layer.name for layer in viewer.layers if layer.visible] == ["second H&E", "second spots"]
    assert not legend(adept) and not said(adept)
    viewer.layers.selection.active = viewer.layers[0]
    settle(adept)
    assert adept.session is first and len(legend(adept)) == 7 and "Found 7 domains" in said(adept)
    assert [layer.name for layer in viewer.layers if layer.visible] == ["simulated tissue H&E", "ADEPT domains"]


def test_a_run_outlives_its_dock(adept, viewer, pause_at):
    released = pause_at(adept, "Imputing")
    viewer.window.remove_dock_widget(adept)
    adept.deleteLater()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    again = dock(viewer, "ADEPT")
    assert not again.run_button.enabled
    released.set()
    settle(again)
    assert len(legend(again)) == 7


def test_closing_the_window_mid_run(adept, viewer, pause_at):
    adata = adept.session.adata
    pause_at(adept, "Imputing")
    viewer.close()
    workers_stop()
    assert "adept" not in adata.obs


def test_a_crash_in_the_run_is_a_sentence(adept):
    with patch.object(pipeline, "fill_zeros_by_cluster", side_effect=RuntimeError("can't allocate memory")):
        run(adept)
    assert "ran out of memory" in said(adept) and adept.run_button.enabled
    assert len(adept.viewer.layers) == 2 and not legend(adept)


def test_bad_files_genes_and_places(adept, viewer, tmp_path):
    (tmp_path / "broken.h5ad").write_text("not a file of that kind")
    open_path(adept, tmp_path / "broken.h5ad")
    assert "broken.h5ad cannot be read as an AnnData file" in said(adept) and len(viewer.layers) == 2
    type_gene(adept, "<b>nothing")
    assert "no gene called '<b>nothing'" in said(adept)
    click_and_choose(adept, "Save…", tmp_path / "broken.h5ad" / "result.h5ad")
    settle(adept)
    assert "could not be written" in said(adept)


def test_explore_follows_a_rerun_and_a_closed_sample(explore, viewer):
    markers, adept = open_tab(explore, "Markers"), dock(viewer, "ADEPT")
    adept.form.fields["n_domains"].value = 3
    run(adept)
    settle(dock(viewer, "Explore"))
    assert markers.domain.choices == ("1", "2", "3") and cells(markers.table)
    assert open_tab(explore, "Compare").reference.native.itemText(1).startswith("Earlier run 1: 7 domains (")
    viewer.layers.clear()
    answer("Discard")
    assert not explore.tabs and explore.hint.isVisible()


def test_a_closed_sample_leaves_nothing_behind(viewer, tissue):
    session = weakref.ref(show(viewer, tissue.copy()))
    run(adept := dock(viewer, "ADEPT"))
    type_gene(adept, "TUM-1")
    settle(dock(viewer, "Explore"))
    viewer.layers.clear()
    answer("Discard")
    workers_stop()
    for _ in range(3):  # Qt deletes widgets, and then their slots, only in a real event loop
        idle(50)
        gc.collect()
    assert session() is None


def test_spots_excluded_during_a_run_get_no_label(adept, pause_at):
    released, excluded = pause_at(adept, "Imputing"), np.arange(adept.session.adata.n_obs) < 40
    adept.session.exclude(excluded)
    released.set()
    settle(adept)
    np.testing.assert_array_equal(adept.session.adata.obs["adept"].isna(), excluded)
    type_gene(adept, "TUM-1")
    np.testing.assert_array_equal(adept.viewer.layers["TUM-1 (imputed)"].shown, ~excluded)


def test_a_name_typed_while_a_run_finishes_does_not_land_on_the_new_domains(explore, viewer):
    def finish_a_recut(*_, **__):
        methods.recut(explore.session, 4)
        settle(explore)
        return 2, True

    click_row(table := (adept := dock(viewer, "ADEPT")).domains.table, 1)
    click(adept, "Rename")
    QTest.keyClicks(table.indexWidget(table.model().index(1, NAME)), "Tumour")
    methods.recut(explore.session, 3)
    settle(explore)
    QTest.keyClick(table, Qt.Key.Key_Return)
    assert explore.session.run.domains.names == legend(adept) == ["1", "2", "3"]
    click_row(table, 1)
    with patch.object(QInputDialog, "getInt", finish_a_recut):
        click(adept, "Split…")
    assert legend(adept) == list("1234") and "changed meanwhile" in said(explore)


def test_the_legend_describes_the_map_on_view(explore, viewer):
    adept, domains = dock(viewer, "ADEPT"), viewer.layers["ADEPT domains"]
    compare = open_tab(dock(viewer, "Explore"), "Compare")
    click(compare, "Show its labels")
    assert legend(adept) == legend(compare) == list(explore.session.adata.obs["truth"].cat.categories)
    type_gene(adept, "TUM-1")
    assert legend(compare) == [] and "pattern" in compare.legend.note.text()
    domains.visible, viewer.layers["TUM-1 (imputed)"].visible = True, False
    assert (
        legend(adept) == list("1234567") and not compare.legend.note.text() and not viewer.canvas.overlays.text.visible
    )


def test_a_hidden_layer_is_never_out_of_date_when_shown_again(explore, viewer):
    type_gene(adept := dock(viewer, "ADEPT"), "TUM-1")
    adept.form.fields["domain_scale"].value = "very broad"
    run(adept)
    (gene := viewer.layers["TUM-1 (imputed)"]).visible = True
    np.testing.assert_allclose(gene.features["value"], napari_adept.imputed(adept.session.adata, "TUM-1")["TUM-1"])


def test_nothing_of_one_sample_stays_on_screen_for_the_next(explore, viewer, tissue):
    open_tab(explore, "Export").genes.value = "TUM-1"
    open_tab(explore, "Compare")
    first = explore.session
    type_gene(adept := dock(viewer, "ADEPT"), "nothing")
    assert "no gene" in said(adept) and "They agree" in explore.tabs["Compare"].scores.text()
    dock(viewer, "Explore")
    show(viewer, tissue)
    assert not first.jobs.running
    settle(explore)
    assert not (said(adept) or said(explore) or adept.genes.box.value or legend(adept))
    assert not explore.tabs["Compare"].scores.text() and not open_tab(explore, "Export").genes.value
    assert adept.genes.kind.value == "measured" and adept.result_box.isHidden()


def test_a_wrong_memory_estimate_can_be_overruled(adept, monkeypatch):
    monkeypatch.setattr("napari_adept.data.limits.available_memory", lambda: 10_000_000)
    run(adept)
    assert "GB of memory" in said(adept) and "--ignore" not in said(adept)
    click(adept, "Try anyway")
    settle(adept)
    assert len(legend(adept)) == 7


def test_a_duplicated_layer_is_an_ordinary_layer(explore, viewer):
    get_app_model().commands.execute_command("napari.layer.duplicate").result()
    copy = viewer.layers["ADEPT domains copy"]
    rename(dock(viewer, "ADEPT"), 0, "Mine")
    assert copy.visible and "Mine" not in set(copy.features["domain"])
