import os
import subprocess
import sys
from functools import partial
from threading import Thread

import h5py
import numpy as np
import pandas as pd
import pytest

import napari_adept
from napari_adept.analysis import edits
from napari_adept.io.owners import owner_tag
from napari_adept.parameters.adept import AdeptParameters
from napari_adept.parameters.sae import SaeParameters
from napari_adept.progress import Progress
from napari_adept.session import methods, recovery, work
from napari_adept.session.jobs import Job
from napari_adept.session.session import Session
from tests import vendors
from tests.session.hosts import SteppedHost


def rename(session, old, new):
    session.edit(partial(edits.rename, old=old, new=new))


def stepped(adata):
    session = Session(adata)
    session.jobs.host = SteppedHost()
    return session, session.jobs.host


def kept_files(cache):
    recovery.wait_for_writes()
    return list(cache.glob("unsaved/*"))


def test_undo_goes_back_through_recuts_and_runs(tissue):
    session, seen = Session(tissue), []
    for step in (
        lambda: methods.cluster(session, AdeptParameters(deg_lists=0)),
        lambda: rename(session, "1", "Mine"),
        lambda: methods.recut(session, 4),
        lambda: methods.cluster(session, AdeptParameters(n_domains=3, seed=1, deg_lists=0)),
    ):
        seen.append((tissue.obs.copy(), tissue.obsm.get("X_adept")))
        step()
    for obs, embedding in reversed(seen):
        session.undo()
        assert tissue.obs.equals(obs[tissue.obs.columns]) and set(obs) == set(tissue.obs)
        assert tissue.obsm.get("X_adept") is embedding
    assert not session.is_unsaved and not session.history.can_undo


def test_an_earlier_run_comes_back_with_its_embedding(clustered):
    session, embedding = Session(clustered), clustered.obsm["X_adept"]
    rename(session, "1", "Mine")
    named = clustered.obs["adept"].copy()
    methods.cluster(session, AdeptParameters(n_domains=3, domain_scale="broad", deg_lists=0))
    assert session.label_titles["adept_run1"].startswith("Earlier run 1: 7 domains, with Mine (")
    for _ in range(2):
        session.make_current("adept_run1")
    assert clustered.obs["adept"].equals(named) and clustered.obsm["X_adept"] is embedding
    assert clustered.obs["adept_run2"].nunique() == 3 and "adept_run3" not in clustered.obs
    session.make_current("adept_model")
    assert session.run.domains.names == list("1234567") and not session.run.is_edited


@pytest.mark.parametrize("has_run", [False, True])
def test_an_annotation_can_be_the_current_labels(tissue, clustered, tmp_path, has_run):
    session = Session(clustered if has_run else tissue)
    tissue.obs["truth"].rename("Pathology").to_csv(tmp_path / "labels.csv")
    session.import_annotation(tmp_path / "labels.csv")
    session.make_current("Pathology")
    assert session.display.maps["domains"].title == "Pathology" and session.run.confidence is None
    rename(session, "Tumour", "Lesion")
    assert "Tumour" in set(session.adata.obs["Pathology"]) and (session.run.fit is not None) == has_run
    if not has_run:
        session.export(tmp_path / "out", ["TUM-1"], ["labels", "tables", "report"])
        assert "Lesion" in set(pd.read_csv(tmp_path / "out/tables/markers.csv")["domain"])
        assert "Repeat the run" not in (page := (tmp_path / "out/report.html").read_text("utf-8"))
        assert "“Pathology”" in page


def test_an_edit_during_a_split_is_kept(clustered):
    session, host = stepped(clustered)
    methods.split(session, "1", 2)
    rename(session, "1", "Mine")
    host.finish()
    assert {"Mine.1", "Mine.2"} < set(session.run.domains.names)
    methods.split(session, "2", 2)
    session.edit(partial(edits.merge, names=["2", "3"]))
    host.finish()
    assert "changed while it was being split" in session.jobs.message.text


def test_a_recut_of_a_run_that_has_been_replaced_is_dropped(clustered):
    session, host = stepped(clustered)
    methods.cluster(session, AdeptParameters(n_domains=3, seed=1, deg_lists=0))
    methods.recut(session, 9)
    host.finish()
    assert len(session.run.domains.names) == 3


@pytest.mark.parametrize("too_late", [False, True])
def test_a_save_is_either_cancelled_or_done(clustered, tmp_path, too_late):
    session, host = stepped(clustered)
    session.save_now(path := tmp_path / "r.h5ad")
    before = path.read_bytes()
    rename(session, "1", "Mine")
    session.save(path)
    host.advance(until=lambda progress: progress.is_final or not too_late)
    session.jobs.cancel(session.jobs.running[0])
    host.finish()
    assert session.jobs.message.text == ("Saved r.h5ad." if too_late else "Cancelled.")
    assert (path.read_bytes() == before) == session.is_unsaved == (not too_late)
    assert list(tmp_path.iterdir()) == [path]


def test_an_edit_during_a_save_is_still_unsaved(clustered, tmp_path):
    session, host = stepped(clustered)
    session.save(tmp_path / "r.h5ad")
    rename(session, "1", "Mine")
    host.finish()
    assert session.is_unsaved and "Mine" not in set(napari_adept.read(tmp_path / "r.h5ad").obs["adept"])


def test_saving_over_other_work_needs_a_second_click(clustered, tmp_path):
    rename(first := Session(clustered.copy()), "1", "Yesterday")
    first.save(tmp_path / "r.h5ad")
    (second := Session(clustered)).save(tmp_path / "r.h5ad")
    assert "edited by hand" in second.jobs.message.text
    second.jobs.overrule()
    assert "Yesterday" not in set(napari_adept.read(tmp_path / "r.h5ad").obs["adept"])


def test_all_unsaved_work_is_recovered_and_holds_no_counts(tissue, tmp_path, private_cache):
    tissue.write_h5ad(tmp_path / "in.h5ad")
    tissue.obs["truth"].rename("Pathology").to_csv(tmp_path / "labels.csv")
    vendors.Image.fromarray(vendors.picture(1)).save(tmp_path / "scan.png")
    inputs, first = set(tmp_path.iterdir()), Session(napari_adept.read(tmp_path / "in.h5ad"))
    methods.cluster(first, AdeptParameters(deg_lists=0))
    methods.impute(first, SaeParameters(steps=2))
    first.import_annotation(tmp_path / "labels.csv")
    first.attach_scan(section := "simulated tissue", tmp_path / "scan.png")
    first.align_image(section, flip_x=True)
    rename(first, "1", "Größe / 1")
    assert Session(napari_adept.read(tmp_path / "in.h5ad")).offer is None  # while it is still open
    first.close()

    (kept,) = kept_files(private_cache)
    with h5py.File(kept) as file:
        sizes = []
        file.visititems(lambda _, node: sizes.append(getattr(node, "size", 0)))
    assert not {tissue.X.nnz, np.prod(tissue.shape)} & set(sizes) and set(tmp_path.iterdir()) == inputs

    second = Session(napari_adept.read(tmp_path / "in.h5ad"))
    assert "7 domains, with Größe / 1" in second.offer.description
    second.recover()
    pd.testing.assert_frame_equal(
        *(each.adata.obs.astype(object) for each in (first, second)), check_like=True, check_column_type=False
    )
    for estimate in (napari_adept.imputed, napari_adept.sae_imputed):
        pd.testing.assert_frame_equal(estimate(second.adata, "TUM-1"), estimate(first.adata, "TUM-1"))
    np.testing.assert_array_equal(second.images[section].to_coordinates, first.images[section].to_coordinates)
    assert second.is_unsaved and len(kept_files(private_cache)) == 1
    second.save(tmp_path / "r.h5ad")
    assert not kept_files(private_cache)


def test_work_is_offered_only_where_it_belongs(clustered, tissue, tmp_path, private_cache):
    napari_adept.save(clustered.copy(), tmp_path / "other.h5ad")
    (session := Session(clustered)).save(tmp_path / "mine.h5ad")
    rename(session, "1", "Mine")
    session.close()
    assert Session(napari_adept.read(tmp_path / "mine.h5ad")).offer
    assert not Session(napari_adept.read(tmp_path / "other.h5ad")).offer
    assert not Session(napari_adept.simulate(900, 300, seed=1)).offer
    (raw := Session(tissue)).decline_offer()
    assert raw.offer is None and not kept_files(private_cache)


def test_a_damaged_copy_is_not_offered(clustered, private_cache):
    rename(session := Session(clustered), "1", "Mine")
    session.close()
    kept_files(private_cache)[0].write_bytes(b"cut short")
    assert Session(clustered).offer is None


def test_the_cache_is_bounded_and_labels_go_last(clustered, tissue, private_cache, monkeypatch):
    monkeypatch.setattr(work, "LARGEST_WORK_BYTES", 50_000)
    monkeypatch.setattr(recovery, "LARGEST_CACHE_BYTES", 400_000)
    for number in range(8):
        rename(session := Session(clustered.copy()), "1", f"Try {number}")
        session.close()
    assert sum(path.stat().st_size for path in kept_files(private_cache)) <= 400_000
    (session := Session(tissue)).recover()
    assert "Try 7" in session.run.domains.names and session.run.fit is None


def test_a_scan_that_is_open_is_never_evicted(tissue, tmp_path, private_cache, monkeypatch):
    monkeypatch.setattr("napari_adept.io.pyramids._SMALL_SIDE", 400)

    def attach(number):
        vendors.Image.fromarray(vendors.picture(1)).save(tmp_path / f"{number}.png")
        napari_adept.attach_image(tissue, tmp_path / f"{number}.png")

    for number in range(7):
        attach(number)
    marks = list(private_cache.glob(f"scans/*/{owner_tag()}"))
    assert len(marks) == 7
    for mark in marks:  # as if an earlier program had opened them
        mark.rename(mark.with_name(f"pid{os.getpid()}t1"))
    attach(7)
    assert len(list(private_cache.glob("scans/*"))) == 5


def test_jobs_take_turns_and_never_overlap():
    order, inside = [], []

    def steps(name):
        for _ in range(200):
            inside.append(name)
            sum(range(20_000))
            order.append(inside.pop() if len(inside) == 1 else "overlap")
            yield Progress(name)

    threads = [Thread(target=list, args=(Job(name, partial(steps, name), print).work(),)) for name in "ab"]
    for action in (Thread.start, Thread.join):
        for thread in threads:
            action(thread)
    assert set(order) == {"a", "b"} and sorted(order) != order


def test_a_session_needs_no_qt():
    code = "import sys, napari_adept.session.opening, napari_adept.session.methods; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"qtpy", "napari", "torch"}
