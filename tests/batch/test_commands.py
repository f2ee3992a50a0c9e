import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import napari_adept
from napari_adept.analysis import edits
from napari_adept.batch.run import output_paths
from napari_adept.cli import main
from napari_adept.data.domains import Domains
from tests.tissues import ari, stripes


def command(*arguments):
    return main([str(each) for each in arguments])


@pytest.fixture
def inputs(tmp_path):
    paths = [tmp_path / f"{name}.h5ad" for name in "abcd"]
    for path in paths:
        stripes().write_h5ad(path)
    return paths


def statuses(folder):
    return list(pd.read_csv(folder / "summary.csv")["status"])


def test_cluster_one_or_several_together(inputs, tmp_path):
    assert (
        command("cluster", *inputs[:2], "--domains", 3, "--output", tmp_path / "r.h5ad", "--epochs", 9, "--no-use-gpu")
        == 0
    )
    result = napari_adept.read(tmp_path / "r.h5ad")
    assert ari(result) > 0.9 and set(result.obs["sample"]) == {"a", "b"}
    assert result.uns["adept"]["params"]["epochs"] == 9


@pytest.mark.filterwarnings("ignore::napari_adept.errors.InputWarning")
def test_impute(inputs, tmp_path, capsys):
    assert command("impute", inputs[0], "--output", tmp_path / "r.h5ad") == 0
    assert "hidden from the model" in capsys.readouterr().out
    assert napari_adept.read(tmp_path / "r.h5ad").layers["sae_impute"].min() > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("cluster a.h5ad --output a.h5ad", "never overwritten"),
        ("cluster a.h5ad b.h5ad --output .", "never overwritten"),
        ("impute a.h5ad --output a.h5ad", "never overwritten"),
        ("impute a.h5ad --output r.csv", "must end in .h5ad"),
        ("cluster absent --output r.h5ad", "does not exist"),
        ("cluster a.h5ad --domains many --output r.h5ad", "cannot be 'many'"),
        ("cluster a.h5ad --output b.h5ad/r.h5ad", "could not be written"),
        ("export a.h5ad --output out", "run ADEPT first"),
    ],
)
def test_bad_input_exits_2_with_one_line(inputs, tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    before = inputs[0].read_bytes()
    assert main(arguments.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and inputs[0].read_bytes() == before


def test_hand_edits_in_an_output_are_not_overwritten(inputs, clustered, tmp_path, capsys):
    edits.History(clustered).apply(edits.rename(Domains.read(clustered, "adept"), "1", "mine"))
    napari_adept.save(clustered, tmp_path / "r.h5ad")
    assert command("cluster", inputs[0], "--output", tmp_path / "r.h5ad") == 2
    assert "edited by hand" in capsys.readouterr().err


def test_a_batch_outlives_a_bad_sample_and_skips_what_is_done(inputs, tmp_path):
    out, good = tmp_path / "out", inputs[1].read_bytes()
    inputs[1].write_bytes(good[:100])
    assert command("cluster", *inputs[:3], "--domains", 3, "--output", out) == 2
    assert statuses(out) == ["done", "failed", "done"]
    inputs[1].write_bytes(good)
    os.utime(inputs[2], (0, 0))
    assert command("cluster", *inputs[:3], "--domains", 3, "--output", out, "--jobs", 1) == 0
    assert statuses(out) == ["skipped", "done", "done"]
    assert command("cluster", inputs[0], "--domains", 2, "--output", out) == 0
    assert statuses(out) == ["done"]


def test_outputs_of_namesakes_differ(tmp_path):
    inputs = [tmp_path / name for name in ("a/outs", "b/outs", "x/s.h5ad", "y/s.h5ad")]
    assert [path.stem for path in output_paths(inputs, tmp_path)] == ["a", "b", "x_s", "y_s"]


def test_no_result_is_lost_when_a_dask_worker_dies(inputs, tmp_path):
    import distributed

    out, options = tmp_path / "out", {"host": "127.0.0.1", "dashboard_address": None, "n_workers": 0}
    with (
        distributed.LocalCluster(**options) as cluster,
        distributed.Client(cluster) as client,
        ThreadPoolExecutor(1) as pool,
    ):
        start = [
            sys.executable,
            "-m",
            "distributed.cli.dask_worker",
            cluster.scheduler_address,
            "--host=127.0.0.1",
            "--nthreads=1",
            "--no-nanny",
            "--no-dashboard",
        ]
        workers = [
            subprocess.Popen([*start, f"--name={name}"], env={**os.environ, "OMP_NUM_THREADS": "1"})
            for name in ("doomed", "other")
        ]
        try:
            client.wait_for_workers(2, timeout=60)
            doomed = next(
                address for address, facts in client.scheduler_info()["workers"].items() if facts["name"] == "doomed"
            )
            running = pool.submit(
                command, "cluster", *inputs, "--domains", 3, "--output", out, "--scheduler", cluster.scheduler_address
            )
            while not client.processing()[doomed] and not running.done():
                time.sleep(0.02)
            time.sleep(0.5)
            assert client.processing()[doomed]
            workers[0].kill()
            assert running.result(180) == 0
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert statuses(out) == ["done"] * 4
    assert all(ari(napari_adept.read(out / path.name)) > 0.9 for path in inputs)


def loaded_by(code):
    listing = subprocess.check_output([sys.executable, "-c", f"{code}\nimport sys; print(*sys.modules)"], text=True)
    return set(listing.split())


def test_help_and_widgets_import_nothing_heavy():
    heavy = {"torch", "anndata", "matplotlib.figure", "sklearn"}
    assert not loaded_by("from napari_adept.cli import build_parser; build_parser()") & (heavy | {"numpy"})
    assert (
        not loaded_by(
            "from napari_adept.widgets import adept_panel, sae_panel; import napari_adept.widgets.explore.panel"
        )
        & heavy
    )


def test_the_api_needs_no_qt():
    code = "import napari_adept as n, napari_adept.batch.run; [getattr(n, name) for name in n.__all__]"
    code += "; assert callable(n.sae_impute)"
    assert not loaded_by(code) & {"qtpy", "PyQt6", "PySide6", "napari", "magicgui"}
