"""Seconds for every feature, through the widgets, the API and the command.

xvfb-run python -m tests.benchmarks.interface INPUT... [--only widgets api command reruns]
"""

import gc
import subprocess
import sys
import time
from argparse import ArgumentParser
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import psutil

from tests.benchmarks.measuring import in_fresh_process, show


@contextmanager
def timed(seconds, name):
    start = time.perf_counter()
    yield
    seconds[name] = time.perf_counter() - start


def widgets(path, scratch):
    """Drawing is left out: under Xvfb it is done in software."""
    import napari
    from qtpy.QtCore import QTimer

    from napari_adept.session.loading import load_in_background
    from tests.widgets import driving as ui

    viewer, seconds, beats, shown = napari.Viewer(), {}, [], []
    viewer.window.resize(1366, 768)
    ui.QApplication.processEvents()
    with timed(seconds, "open the widget"):
        adept = ui.dock(viewer, "ADEPT")
    pulse = QTimer(interval=10, timeout=lambda: beats.append(time.perf_counter()))
    pulse.start()

    @contextmanager
    def action(name, panel):
        ui.settle(panel, 900)
        beats[:] = [time.perf_counter()]
        with timed(seconds, name):
            yield
            if panel.workspace.is_busy:
                ui.settle(panel, 900)
        stalls[name] = pd.Series([*beats, time.perf_counter()]).diff().max()

    stalls = {}
    with action("load libraries", adept):
        ui.wait_until(load_in_background("adept.pipeline").done)
    with action("read", adept):
        ui.open_path(adept, path)
    viewer.layers.events.inserted.connect(lambda _: shown.append(time.perf_counter()))
    with action("cluster", adept):
        clicked = time.perf_counter()
        ui.click(adept, "Run")
    seconds["first domains"] = shown[0] - clicked
    genes = adept.session.sample.expression.genes[adept.session.sample.expression.gene_totals.argsort()[-2:]]
    for name, gene in zip(("first gene", "gene"), genes):
        adept.gene_box.setText(gene)
        with action(name, adept):
            adept.gene_box.chosen.emit()
    for name, count in ("first re-cut", 9), ("re-cut", 12), ("re-cut to 30", 30), ("re-cut back", 7):
        with action(name, adept):
            adept.slider.setValue(count)
    with action("suggest", adept):
        ui.click(adept, "Suggest")
    adept.slider.setValue(7)
    with action("save", adept):
        ui.settle(adept)
        ui.click_and_choose(adept, "Save…", scratch / "widget.h5ad")

    with action("markers", adept):
        ui.settle(explore := ui.dock(viewer, "Explore"), 900)
    for row in (0, 1):
        with action("isolate a domain", explore):
            explore.tabs["Domains"].table.selectRow(row)
    with action("UMAP", explore):
        explore.tab_bar.setCurrentWidget(plots := explore.tabs["Plots"])
    for name in ("PAGA graph", "Which domains border which", "Spatially variable genes", "Counts per spot"):
        with action(name, explore):
            ui.choose(plots.view, name)
    export = ui.open_tab(explore, "Export")
    with action("export", explore):
        ui.click_and_choose(export, "Export…", scratch)
    assert "Exported" in ui.said(explore), ui.said(explore)
    with action("SAE-Impute", sae := ui.dock(viewer, "SAE-Impute")):
        ui.click(sae, "Run")
    sae.gene_box.setText(genes[0])
    with action("SAE-Impute gene", sae):
        sae.gene_box.chosen.emit()
    viewer.close()
    return {"widget": seconds, "longest stall": stalls}


def api(path, scratch):
    import napari_adept

    seconds = {}
    with timed(seconds, "load libraries"):
        for name in ("read", "cluster", "sae_impute", "markers"):
            getattr(napari_adept, name)
    with timed(seconds, "read"):
        adata = napari_adept.read(path)
    calls = {
        "cluster": lambda: napari_adept.cluster(adata),
        "gene": lambda: napari_adept.imputed(adata, adata.var_names[0]),
        "markers": lambda: napari_adept.markers(adata),
        "save": lambda: napari_adept.save(adata, scratch / "api.h5ad"),
        "export": lambda: napari_adept.export(adata, scratch / "api"),
        "re-cut": lambda: napari_adept.recut(adata, 12),
        "SAE-Impute": lambda: napari_adept.sae_impute(adata),
    }
    for name, call in calls.items():
        with timed(seconds, name):
            call()
    return {"API": seconds}


def command(path, scratch):
    seconds, result = {}, scratch / "command.h5ad"
    calls = {
        "help": ["--help"],
        "cluster": ["cluster", path, "--output", result],
        "export": ["export", result, "--output", scratch / "command"],
        "SAE-Impute": ["impute", path, "--output", scratch / "imputed.h5ad"],
    }
    for name, arguments in calls.items():
        with timed(seconds, name):
            subprocess.run([sys.executable, "-m", "napari_adept", *arguments], check=True, capture_output=True)
    return {"command": seconds}


def reruns(path, _):
    import napari

    from tests.widgets import driving as ui

    viewer, memory = napari.Viewer(), {}
    ui.open_path(adept := ui.dock(viewer, "ADEPT"), path)
    for number in range(1, 21):
        ui.run(adept)
        gc.collect()
        if number in (2, 5, 10, 15, 20):
            memory[f"after run {number}"] = psutil.Process().memory_info().rss / 1e9
    viewer.close()
    return {"GB": memory}


def main():
    ways = {way.__name__: way for way in (widgets, api, command, reruns)}
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="+", type=Path)
    parser.add_argument("--only", nargs="+", choices=list(ways), default=list(ways)[:3])
    args = parser.parse_args()
    for path in args.inputs:
        columns = {}
        for name in args.only:
            with TemporaryDirectory() as scratch:
                columns |= in_fresh_process(ways[name], path.resolve(), Path(scratch))
        show(path.name, columns)


if __name__ == "__main__":
    main()
