import gc
import weakref
from threading import Event
from unittest.mock import patch

import numpy as np
import pytest
from qtpy.QtCore import QEvent, QThreadPool
from qtpy.QtWidgets import QApplication

from napari_adept.adept import pipeline
from napari_adept.progress import Progress
from tests import vendors
from tests.widgets.driving import (
    click,
    click_and_choose,
    dock,
    open_path,
    open_tab,
    run,
    settle,
    type_gene,
    wait_until,
)


@pytest.fixture
def pause_at():
    """Holds the next run at a stage until it is stopped or released."""
    real = pipeline.run_adept

    def start(panel, stage):
        released = Event()

        def held(*arguments):
            steps = real(*arguments)
            while True:
                try:
                    progress = next(steps)
                except StopIteration as end:
                    return end.value
                yield progress
                while progress.stage.startswith(stage) and not released.wait(0.01):
                    yield Progress(progress.stage)

        with patch.object(pipeline, "run_adept", held):
            click(panel, "Run")
            wait_until(lambda: panel.runner.stage.text().startswith(stage))
        return released

    return start


def workers_stop():
    wait_until(lambda: not QThreadPool.globalInstance().activeThreadCount())
    QApplication.processEvents()


def test_cancel_at_every_stage_leaves_things_as_they_were(adept, viewer, pause_at):
    adata = adept.document.adata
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
        assert adept.run_button.isEnabled() and adept.runner.message.text() == "Cancelled."
        workers_stop()
        assert list(adata.obs) == ["truth"] and [layer.visible for layer in viewer.layers] == [True, True]
    run(adept)
    assert adept.legend.count() == 7


def test_run_twice_is_one_run_and_a_later_one_keeps_it(adept):
    adept.run_button.click()
    adept.run_button.click()
    settle(adept)
    assert "adept_run1" not in adept.document.adata.obs
    run(adept)
    assert "kept as adept_run1" in adept.runner.message.text()


def test_deleting_points_or_layers_mid_run(adept, viewer, pause_at):
    released, adata = pause_at(adept, "Imputing"), adept.document.adata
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
    assert not viewer.layers and not adept.run_button.isEnabled() and "Cancelled" in adept.runner.message.text()


def test_a_second_sample_mid_run_and_back_again(adept, viewer, pause_at, tmp_path):
    first = adept.document
    pause_at(adept, "Imputing")
    viewer.open(vendors.visium(tmp_path / "second"), plugin="napari-adept")
    settle(adept)
    assert adept.document.name == "second" and "adept" not in first.adata.obs
    assert [layer.name for layer in viewer.layers if layer.visible] == ["second H&E", "second spots"]
    viewer.layers.selection.active = viewer.layers[0]
    settle(adept)
    assert adept.document is first and [layer.visible for layer in viewer.layers] == [True, True, False, False]


def test_closing_the_dock_mid_run_and_reopening_it(adept, viewer, pause_at):
    pause_at(adept, "Imputing")
    viewer.window.remove_dock_widget(adept)
    adept.deleteLater()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    workers_stop()
    run(again := dock(viewer, "ADEPT"))
    assert again.legend.count() == 7


def test_closing_the_window_mid_run(adept, viewer, pause_at):
    adata = adept.document.adata
    pause_at(adept, "Imputing")
    viewer.close()
    workers_stop()
    assert "adept" not in adata.obs


def test_a_crash_in_the_run_is_a_sentence(adept):
    with patch.object(pipeline, "fill_zeros_by_cluster", side_effect=RuntimeError("can't allocate memory")):
        run(adept)
    assert "ran out of memory" in adept.runner.message.text() and adept.run_button.isEnabled()
    assert len(adept.viewer.layers) == 2 and not adept.legend.isVisible()


def test_bad_files_genes_and_places(adept, viewer, tmp_path):
    (tmp_path / "broken.h5ad").write_text("not a file of that kind")
    open_path(adept, tmp_path / "broken.h5ad")
    assert "broken.h5ad is cut short" in adept.runner.message.text() and len(viewer.layers) == 2
    type_gene(adept, "<b>nothing")
    assert "no gene called '<b>nothing'" in adept.runner.message.text()
    click_and_choose(adept, "Save…", tmp_path / "broken.h5ad" / "result.h5ad")
    settle(adept)
    assert "could not be written" in adept.runner.message.text()


def test_explore_follows_a_rerun_and_a_closed_sample(explore, viewer):
    table = open_tab(explore, "Domains").table
    adept = dock(viewer, "ADEPT")
    adept.form.fields["n_domains"].value = 3
    run(adept)
    settle(dock(viewer, "Explore"))
    assert table.rowCount() == 3 and table.item(0, 2).text()
    assert "adept_run1" in [(box := open_tab(explore, "Compare").reference).itemText(0), box.itemText(1)]
    viewer.layers.clear()
    settle(explore)
    assert table.rowCount() == 0 and explore.hint.isVisible()


def test_runs_leave_nothing_behind(adept, viewer):
    adept.form.fields["deg_lists"].value = 0
    embeddings = []
    for _ in range(4):
        run(adept)
        embeddings.append(weakref.ref(adept.document.adata.obsm["X_adept"]))
    workers_stop()
    gc.collect()
    assert [embedding() is None for embedding in embeddings] == [True, True, True, False] and len(viewer.layers) == 3
