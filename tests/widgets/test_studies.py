from unittest.mock import patch

import numpy as np
import pytest
from qtpy.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from qtpy.QtGui import QDragEnterEvent, QDropEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QFileDialog, QInputDialog

from napari_adept.analysis import edits
from napari_adept.figures.groups import volcano_points
from napari_adept.session import study as requests
from napari_adept.session.recovery import wait_for_writes
from napari_adept.session.work import Work
from tests.tissues import RAISED, microarray, named, study
from tests.widgets.driving import cells, choose, click, click_and_choose, dock, open_tab, run, said, settle, show

PATIENTS = [(f"p{number}", "treated" if number < 3 else "control") for number in range(6)]
LEFT, NO_KEY = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


@pytest.fixture
def files(tmp_path):
    """The last lacks a gene."""
    adata = study(PATIENTS, fold=12)
    adata.obs[["sample", "patient"]].drop_duplicates().to_csv(tmp_path / "samples.csv", index=False)
    for name in adata.obs["sample"].cat.categories:
        part = adata[adata.obs["sample"] == name, int(name == "s5") :].copy()
        part.obs, part.uns = part.obs[["truth"]], {}
        part.write_h5ad(tmp_path / f"{name}.h5ad")
    return sorted(tmp_path.glob("*.h5ad"))


def menu_action(adept, text):
    next(action for action in adept.sample_bar.more_button.native.menu().actions() if action.text() == text).trigger()
    settle(adept)


def test_from_files_to_a_volcano_plot_by_clicks(viewer, files, tmp_path):
    explore, adept = dock(viewer, "Explore"), dock(viewer, "ADEPT")
    click_and_choose(adept, "Open file…", *files)
    settle(adept)
    assert list(viewer.layers["Sample names"].text.values) == [f"s{number}" for number in range(6)]
    adept.form.fields["n_domains"].value = 2
    run(adept)
    groups = open_tab(dock(viewer, "Explore"), "Groups")
    assert "Type each sample's group" in groups.summary.text()
    click_and_choose(groups, "Import…", tmp_path / "samples.csv")
    settle(explore)
    table = groups.samples.table
    for rows, text in ((range(3), "treated"), (range(3, 6), "control")):
        table.clearSelection()
        for row in rows:
            table.item(row, 3).setSelected(True)
        table.item(rows[0], 3).setText(text)
        settle(explore)
    assert groups.summary.text() == "treated (3 subjects) against control (3 subjects)." and not groups.notes.text()

    domain = adept.session.adata.obs["adept"].iloc[0]
    choose(groups.view, f"Genes in domain {domain} (1 differ)")
    settle(explore)
    canvas, point = groups.plot.canvas, volcano_points(groups.comparison.genes_in(domain))[0]
    QTest.mouseClick(canvas, LEFT, NO_KEY, canvas.place_of(canvas.figure.axes[0], point).toPoint())
    assert viewer.layers[f"{RAISED} (measured)"].visible and groups.detail.isVisible()
    groups.table.view.sortByColumn(1, Qt.SortOrder.AscendingOrder)
    folds = [float(text) for text in cells(groups.table, 1)]
    assert folds == sorted(folds) and folds[0] < 0

    adept.session.display.show_genes(["D0-1"], "measured")
    grey = np.isclose(viewer.layers["D0-1 (measured)"].face_color, (*[180 / 255] * 3, 1), atol=0.01).all(axis=1)
    assert grey.tolist() == (adept.session.sample.sections == "s5").tolist()
    markers = open_tab(explore, "Markers")
    choose(markers.domain, domain)
    for section, is_treated in (("s0", True), ("s4", False)):
        choose(markers.section, f"Only in {section}")
        settle(explore)
        assert (RAISED in cells(markers.table)[:16]) == is_treated
    wait_for_writes()
    assert {("obs", "patient"), ("obs", "group")} < set(Work.read(adept.session.recovery.path).fields)


def test_a_drop_of_many_and_home_on_those_shown(viewer, files, tmp_path):
    adept, data = dock(viewer, "ADEPT"), QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(path)) for path in (*files, tmp_path / "samples.csv")])
    target, copy = viewer.window._qt_viewer, Qt.DropAction.CopyAction
    QApplication.sendEvent(target, QDragEnterEvent(QPoint(5, 5), copy, data, LEFT, NO_KEY))
    QApplication.sendEvent(target, QDropEvent(QPointF(5, 5), copy, data, LEFT, NO_KEY))
    settle(adept)
    assert list(adept.session.samples["patient"]) == [patient for patient, _ in PATIENTS]
    whole, spots = viewer.scene.camera.zoom, viewer.layers["6 sections spots"]
    for row in range(5):
        adept.samples.table.item(row, 0).setCheckState(Qt.CheckState.Unchecked)
    assert (spots.size > 0).tolist() == (adept.session.sample.sections == "s5").tolist()
    viewer.scene.camera.zoom = 1
    viewer.reset_view()
    assert viewer.scene.camera.zoom > 1.8 * whole
    np.testing.assert_allclose(viewer.scene.camera.center[-2:], spots.data[spots.shown].mean(axis=0))


def test_adding_a_section_keeps_the_work_and_leaves_no_old_layers(viewer, clustered, tissue, tmp_path):
    old, adept = show(viewer, clustered), dock(viewer, "ADEPT")
    old.edit(lambda domains: edits.rename(domains, "1", "Cortex"))
    old.exclude(np.arange(clustered.n_obs) < 5)
    requests.set_column(old, "group", {old.sample.name: "control"})
    named(tissue, "second").write_h5ad(tmp_path / "second.h5ad")
    with patch.object(QFileDialog, "getOpenFileNames", return_value=([str(tmp_path / "second.h5ad")], "")):
        menu_action(adept, "Add sections from files…")
    new = adept.session
    names = ["simulated tissue H&E", "second H&E", "ADEPT domains", "Sample names"]
    assert [layer.name for layer in viewer.layers] == names and "labels are kept" in said(adept)
    assert new.run.domains.codes.tolist() == [*old.run.domains.codes, *[-1] * tissue.n_obs]
    assert new.run.domains.colors == old.run.domains.colors and new.sample.excluded.sum() == 5
    assert list(new.samples["group"]) == ["control", ""] and new.is_unsaved
    run(adept)
    assert "with Cortex" in new.label_titles["adept_run1"]
    adept.samples.table.setCurrentCell(0, adept.samples.table.columnCount() - 2)
    click(open_tab(adept, "Samples"), "Remove")
    assert "group" not in new.adata.obs


def test_the_sections_can_be_chosen_before_a_run(viewer):
    adata = microarray()
    del adata.obs["core"]
    show(viewer, adata)
    adept = dock(viewer, "ADEPT")
    assert "30 separate pieces" in adept.sample_bar.found.text()
    with patch.object(QInputDialog, "getItem", return_value=("pieces", True)):
        menu_action(adept, "Tell sections apart by…")
    assert adept.samples.table.rowCount() == 30 and len(viewer.layers) == 2


def test_sections_of_one_patient_get_no_p_values(viewer):
    show(viewer, study([("p0", group) for group in ("control", "treated") * 2])).make_current("truth")
    groups = open_tab(dock(viewer, "Explore"), "Groups")
    assert groups.subject.current_choice == "patient" and "There are no p-values" in groups.notes.text()
    choose(groups.view, "Genes in domain 0")
    assert cells(groups.table, 2)[0] == "" and groups.plot.isVisible()
