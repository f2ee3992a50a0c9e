import html
import json
import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import napari_adept
from napari_adept import InputError
from napari_adept.analysis.edits import History
from napari_adept.cli import main
from napari_adept.data.domains import Domains
from napari_adept.data.run import Run
from napari_adept.exports.report import repeat_script
from napari_adept.exports.staging import MANIFEST
from napari_adept.io.combine import combine
from napari_adept.io.outlines import outlines
from napari_adept.numerics.geometry import spacing
from tests.tissues import square_grid, stripes

NAMES = ["=1+1", "<b>x", "$a_b$", "L2/3", "Größe", "_six", 'a,"b"']


@pytest.fixture(scope="module")
def exported(_simulated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    _simulated.write_h5ad(folder / "it's mine.h5ad")
    adata = napari_adept.read(folder / "it's mine.h5ad")
    napari_adept.cluster(adata, 6, seed=3, epochs=15)
    napari_adept.recut(adata, 7)
    History(adata).apply(replace(Domains.read(adata, "adept"), names=NAMES))
    napari_adept.save(adata, folder / "result.h5ad")
    assert main(["export", str(folder / "result.h5ad"), "--output", str(folder), "--genes", "tum-1"]) == 0
    return adata, folder


def test_figures_keep_names_as_editable_text(exported):
    figures = exported[1] / "figures"
    for name in ("domains", "dot_plot", "violins", "umap", "neighbours"):
        texts = {
            node.text for node in ElementTree.parse(figures / f"{name}.svg").iter("{http://www.w3.org/2000/svg}text")
        }
        assert set(NAMES) <= texts
    assert "mm</text>" in (figures / "domains.svg").read_text("utf-8") or "µm</text>" in (
        figures / "domains.svg"
    ).read_text("utf-8")
    assert b"/FontFile2" in (figures / "domains.pdf").read_bytes()
    assert all(
        f" ({kind})</text>" in (figures / "gene_TUM-1.svg").read_text("utf-8") for kind in ("measured", "imputed")
    )
    with Image.open(figures / "gene_TUM-1.png") as image:
        assert round(image.info["dpi"][0]) >= 300


@pytest.mark.parametrize(
    "name", ["loupe.csv", "seurat.csv", "xenium_explorer.csv", "xenium_explorer_colors.csv", "qupath.geojson"]
)
def test_labels_survive_export_and_import(exported, name):
    adata = exported[0].copy()
    column = napari_adept.import_annotation(adata, exported[1] / "labels" / name)
    assert list(adata.obs[column]) == list(adata.obs["adept"])


def test_no_table_holds_a_formula(exported):
    tables = [pd.read_csv(path, header=None, dtype=str) for path in exported[1].rglob("*.csv")]
    assert len(tables) == 12
    assert not any(table[column].str.startswith("=").any() for table in tables for column in table)


def test_the_report_stands_alone_and_its_script_repeats_the_run(exported, monkeypatch):
    adata, folder = exported
    page = (folder / "report.html").read_text("utf-8")
    assert "<b>x" not in page and all(name in html.unescape(page) for name in NAMES)
    assert not re.search(r'(src|href)="(?!data:)', page) and str(folder) not in page
    monkeypatch.chdir(folder)
    exec(html.unescape(re.search(r"<pre>(.*)</pre>", page, re.DOTALL)[1]), {})
    assert list(napari_adept.read("repeated.h5ad").obs["adept"]) == list(adata.obs["adept_model"])


def test_each_section_gets_its_own_labels(tissue, tmp_path):
    both = combine([tissue, tissue])
    napari_adept.cluster(both, 3)
    napari_adept.export(both, tmp_path, parts=["labels"])
    path = tmp_path / "labels" / "loupe_simulated tissue-1.csv"
    assert list(pd.read_csv(path)["Barcode"]) == list(tissue.obs_names)
    column = napari_adept.import_annotation(both, path, sample="simulated tissue-1")
    assert list(both.obs[column].notna()) == list(both.obs["sample"] == "simulated tissue-1")
    assert len(json.loads((tmp_path / "labels" / "qupath_simulated tissue.geojson").read_text())["features"]) == 3


@given(st.integers(0, 1000), st.booleans())
def test_outlines_are_valid_and_hold_their_own_spots(seed, on_grid):
    random = np.random.default_rng(seed)
    xy = square_grid(9) if on_grid else random.random((81, 2)) * 5000
    codes = random.integers(-1, 3, 81)
    for code, outline in outlines(xy, codes, spacing(xy)).items():
        assert outline.is_valid and outline.geom_type in ("Polygon", "MultiPolygon")
        np.testing.assert_array_equal(shapely.contains_xy(outline, *xy.T), codes == code)


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_an_export_replaces_the_last_one_and_nothing_else(clustered, tissue, tmp_path):
    napari_adept.export(clustered, tmp_path, parts=["labels"])
    napari_adept.export(clustered, tmp_path, parts=["tables"])
    assert {"labels/loupe.csv", "tables/markers.csv"} < set(files_in(tmp_path))
    (tmp_path / "labels" / "notes.txt").write_text("mine")
    napari_adept.export(combine([tissue, tissue]), tmp_path, parts=["labels"], key="truth")
    left = {name for name in files_in(tmp_path) if "simulated tissue" not in name}
    assert left == {"labels/notes.txt", MANIFEST} and not (tmp_path / "tables").exists()


@pytest.mark.parametrize("was_ours", [False, True])
def test_a_file_of_the_users_is_never_replaced(clustered, tmp_path, was_ours):
    if was_ours:
        napari_adept.export(clustered, tmp_path, parts=["labels"])
    (tmp_path / "labels").mkdir(exist_ok=True)
    (tmp_path / "labels" / "seurat.csv").write_text("mine")
    before = files_in(tmp_path)
    with pytest.raises(InputError, match=r"labels/seurat\.csv that is yours"):
        napari_adept.export(clustered, tmp_path, parts=["labels"])
    assert files_in(tmp_path) == before


def test_an_export_is_whole_or_absent(clustered, tmp_path, monkeypatch):
    def interrupt(progress):
        if progress.is_final:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        napari_adept.export(clustered, tmp_path / "out", parts=["labels"], progress=interrupt)
    assert not list(tmp_path.iterdir())

    napari_adept.export(clustered, tmp_path, parts=["labels"])
    before, real = files_in(tmp_path / "labels"), Path.replace

    def locked(source, destination):
        if source == tmp_path / "labels" / "seurat.csv":
            raise PermissionError(13, "in use by another process")
        return real(source, destination)

    napari_adept.recut(clustered, 3)
    with monkeypatch.context() as patched, pytest.raises(InputError, match="could not be written"):
        patched.setattr(Path, "replace", locked)
        napari_adept.export(clustered, tmp_path, parts=["labels"])
    assert files_in(tmp_path / "labels") == before
    napari_adept.export(clustered, tmp_path, parts=["labels"])
    assert pd.read_csv(tmp_path / "labels" / "seurat.csv")["adept"].nunique() == 3


def test_a_recut_during_an_export_does_not_reach_it(clustered, tmp_path):
    napari_adept.export(
        clustered, tmp_path, parts=["labels", "tables"], progress=lambda _: napari_adept.recut(clustered, 3)
    )
    columns = {"labels/seurat.csv": "adept", "tables/markers.csv": "domain", "tables/domain_shares.csv": "domain"}
    assert [pd.read_csv(tmp_path / name)[column].nunique() for name, column in columns.items()] == [7, 7, 7]


def _exclude(adata, n_spots):
    History(adata).set_excluded(np.arange(adata.n_obs) < n_spots)
    return adata


def _rescale(adata):
    adata.obsm["spatial"] = adata.obsm["spatial"] * [1, 3]
    return adata


@pytest.mark.filterwarnings("ignore::napari_adept.errors.InputWarning")
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (lambda a: a[40:].copy(), lambda a: a),
        (lambda a: a[:, 30:].copy(), lambda a: a),
        (_rescale, lambda a: a),
        (lambda a: _exclude(a, 30), lambda a: _exclude(a, 60)),
    ],
    ids=["fewer spots", "fewer genes", "other positions", "more excluded afterwards"],
)
def test_the_script_repeats_a_run_on_data_that_was_changed_first(tmp_path, monkeypatch, before, after):
    monkeypatch.chdir(tmp_path)
    stripes(14, n_genes=60, depth=60).write_h5ad("in.h5ad")
    napari_adept.cluster(adata := before(napari_adept.read("in.h5ad")), 5, deg_lists=0)
    found = adata.obs["adept"].copy()
    napari_adept.save(after(adata), "result.h5ad")
    exec(repeat_script(Run.read(adata)), {})
    assert napari_adept.read("repeated.h5ad").obs["adept"].equals(found)


def test_no_script_is_offered_for_data_that_was_changed_afterwards(clustered):
    assert repeat_script(Run.read(clustered)) and repeat_script(Run.read(clustered[10:])) is None
