import json
import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import napari
import pytest
from napari.settings import get_settings
from qtpy.QtCore import Qt, QTimer
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QFileDialog

import napari_adept
from napari_adept.session.recovery import wait_for_writes
from tests.widgets.driving import (
    answer,
    cells,
    choose,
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
    wait_until,
)


def kept_files(cache):
    wait_for_writes()
    return list(cache.glob("unsaved/*"))


def choosing(path):
    return patch.object(QFileDialog, "getSaveFileName", return_value=(str(path), ""))


def close_by_hand(window, *choices):
    """As a click on the window's cross does. Returns what was asked."""
    asked, left = [], list(choices)

    def answer_next():
        asked.append(answer(left.pop(0)))
        if left:
            QTimer.singleShot(0, answer_next)

    QTimer.singleShot(0, answer_next)
    window.windowHandle().close()
    return asked


def test_every_dock_marks_unsaved_work(explore, viewer, tmp_path):
    marks = [panel.work_bar.unsaved_mark for panel in (dock(viewer, "ADEPT"), dock(viewer, "SAE-Impute"), explore)]
    assert all(mark.isHidden() for mark in marks)
    rename(dock(viewer, "ADEPT"), 0, "Mine")
    assert not any(mark.isHidden() for mark in marks)
    click_and_choose(explore, "Save…", tmp_path / "r.h5ad")
    settle(explore)
    assert all(mark.isHidden() for mark in marks)


@pytest.mark.parametrize("choice", ["Save", "Discard", "Cancel"])
def test_closing_the_window_asks(explore, viewer, tmp_path, private_cache, choice):
    rename(dock(viewer, "ADEPT"), 0, "<b>Mine")
    with choosing(tmp_path / "r.h5ad"):
        (question,) = close_by_hand(explore.workspace.window, choice)
    assert "Save your work on simulated tissue" in question and "<b>Mine" in question
    if choice == "Cancel":
        settle(explore)
        assert napari.current_viewer() is viewer and explore.session.is_unsaved and kept_files(private_cache)
        return
    wait_until(lambda: napari.current_viewer() is not viewer)
    assert not kept_files(private_cache) and (tmp_path / "r.h5ad").exists() == (choice == "Save")


def test_with_nothing_to_save_the_window_closes_as_napari_does(explore, viewer, monkeypatch):
    monkeypatch.setattr(get_settings().application, "confirm_close_window", False)
    explore.workspace.window.windowHandle().close()
    idle(50)
    assert napari.current_viewer() is not viewer
    viewer.layers.clear()  # nothing of ours is left to hear of it


def test_the_window_stays_open_when_the_save_fails_or_is_called_off(explore, viewer, tmp_path, tissue, private_cache):
    rename(dock(viewer, "ADEPT"), 0, "Mine")
    show(viewer, tissue).exclude(tissue.obsm["spatial"][:, 0] < 500)
    (tmp_path / "file").touch()
    for path in ("", tmp_path / "file" / "r.h5ad"):
        with choosing(path):
            assert len(close_by_hand(explore.workspace.window, "Discard", "Save")) == 2
        settle(explore)
    assert napari.current_viewer() is viewer and "could not be written" in said(explore)
    assert len(kept_files(private_cache)) == 2


@pytest.mark.parametrize("choice", ["Save", "Discard", "Cancel"])
def test_deleting_a_samples_layers_asks(explore, viewer, tmp_path, private_cache, choice):
    rename(dock(viewer, "ADEPT"), 0, "Mine")
    viewer.layers.clear()
    with choosing(tmp_path / "r.h5ad"):
        answer(choice)
    if choice == "Save":
        wait_until(lambda: not kept_files(private_cache))
        assert "Mine" in set(napari_adept.read(tmp_path / "r.h5ad").obs["adept"])
    settle(explore)
    assert bool(viewer.layers) == bool(kept_files(private_cache)) == (choice == "Cancel")
    if choice == "Cancel":
        assert "Mine" in set(viewer.layers["ADEPT domains"].features["domain"]) and explore.session.history.can_undo


def test_ctrl_z_goes_back_through_a_recut_and_a_run(adept, viewer):
    def press(modifiers=Qt.KeyboardModifier.NoModifier):
        QTest.keyClick(adept, Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier | modifiers)
        QTest.keyClick(adept, Qt.Key.Key_F15)  # or Qt takes Ctrl to be held down in later tests
        return legend(adept)

    adept.window().activateWindow()
    wait_until(QApplication.activeWindow, 5)
    run(adept)
    rename(dock(viewer, "ADEPT"), 0, "Mine")
    dock(viewer, "ADEPT").slider.value = 8
    settle(adept)
    assert "Mine" in legend(adept) and len(legend(adept)) == 8
    assert [press(), adept.slider.value] == [["Mine", *"234567"], 7]
    assert [press(), press()] == [list("1234567"), []] and "ADEPT domains" not in viewer.layers
    assert press(Qt.KeyboardModifier.ShiftModifier) == list("1234567")


def test_an_annotation_is_made_current_by_a_click(viewer, tissue):
    show(viewer, tissue)
    compare = open_tab(explore := dock(viewer, "Explore"), "Compare")
    choose(compare.reference, "truth")
    click(compare, "Use as the current labels")
    choose((markers := open_tab(explore, "Markers")).domain, "Tumour")
    assert cells(markers.table)[0].startswith("TUM")
    click_row(markers.table, 0)
    assert viewer.layers[-1].name.endswith("(measured)") and "run ADEPT first" in open_tab(explore, "Plots").note.text()


KILLED = """
import json, os, signal, sys, napari, platformdirs
from pathlib import Path
from napari_adept.session.recovery import wait_for_writes
from tests.widgets import driving as ui

platformdirs.user_cache_path = lambda _: Path(sys.argv[2])
viewer = napari.Viewer()
ui.open_path(adept := ui.dock(viewer, "ADEPT"), Path(sys.argv[1]))
ui.run(adept)
for row in range(7):
    ui.rename(adept, row, f"Region {row}")
wait_for_writes()
print(json.dumps(list(viewer.layers["ADEPT domains"].features["domain"])), flush=True)
os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
"""


def test_named_domains_come_back_after_the_window_is_killed(viewer, tissue, tmp_path, private_cache):
    path = Path(__file__).parents[3] / "shared/data/vendor/visium_dlpfc_151673"
    if not path.exists():
        tissue.write_h5ad(path := tmp_path / "simulated.h5ad")
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])}
    killed = subprocess.run([sys.executable, "-c", KILLED, path, private_cache], env=environment, capture_output=True)
    assert killed.returncode and killed.stdout, killed.stderr.decode()
    open_path(adept := dock(viewer, "ADEPT"), path)
    assert "7 domains, with Region 0, Region 1 and more" in adept.work_bar.notice.text()
    click(adept, "Recover")
    settle(adept)
    assert list(viewer.layers["ADEPT domains"].features["domain"]) == json.loads(killed.stdout)
    assert adept.work_bar.notice.isHidden() and adept.slider.visible and adept.session.is_unsaved
