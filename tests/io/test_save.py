import errno
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import napari_adept
from napari_adept import InputError
from napari_adept.io.files import file_names
from napari_adept.io.tables import read_rows, without_formula_guard, write_table


def test_a_result_reopens_whole(clustered, tmp_path):
    clustered.obs["note"] = "text stays text"
    kind = clustered.obs["note"].dtype
    napari_adept.save(clustered, tmp_path / "r.h5ad")
    reopened = napari_adept.read(tmp_path / "r.h5ad")
    assert clustered.obs["note"].dtype == kind
    for adata in (clustered, reopened):
        napari_adept.recut(adata, 4)
    assert list(reopened.obs["adept"]) == list(clustered.obs["adept"])
    for method in ("denoised", "eq7"):
        np.testing.assert_array_equal(*(napari_adept.imputed(a, "L3-1", method=method) for a in (clustered, reopened)))
    napari_adept.save(reopened, tmp_path / "r.h5ad")


def test_format_1_keeps_its_fields(clustered, tmp_path):
    """Changing any of these needs a new format version and a migration."""
    napari_adept.sae_impute(clustered, predictors=1)
    napari_adept.save(clustered, tmp_path / "r.h5ad")
    saved = anndata.read_h5ad(tmp_path / "r.h5ad")
    assert {saved.uns[name]["format_version"] for name in ("adept", "sae_impute", "napari_adept")} == {1}
    assert set(saved.obsm) == {"spatial", "X_adept", "adept_rounds", "X_sae_impute", "sae_impute_cells"}
    assert {"final", "confidence"} < set(saved.obsm["adept_rounds"])
    assert set(saved.uns["adept"]) == {
        *("format_version", "seed", "versions", "params", "sample_key", "use_rep", "input", "device", "notes"),
        *("excluded", "colors", "deg_lists", "losses", "gene_filter"),
    }
    assert set(saved.uns["sae_impute"]["model"]) == {"genes", "slopes", "own_effects", "intercepts", "dispersions"}
    assert list(saved.obsm["sae_impute_cells"]) == ["size_factor", "balance"]


@pytest.mark.filterwarnings("ignore")
def test_scanpy_and_squidpy_plot_a_result(clustered, tmp_path):
    import matplotlib
    import scanpy
    import squidpy

    matplotlib.use("agg")
    napari_adept.save(clustered, tmp_path / "r.h5ad")
    saved = anndata.read_h5ad(tmp_path / "r.h5ad")
    for axes in (
        scanpy.pl.spatial(saved, color="adept", show=False)[0],
        squidpy.pl.spatial_scatter(saved, color="adept", return_ax=True),
    ):
        assert len(axes.images) == 1 and len(axes.get_legend().texts) == 7
    matplotlib.pyplot.close("all")


def test_the_input_is_never_overwritten(tissue, tmp_path):
    tissue.write_h5ad(tmp_path / "mine.h5ad")
    for opened in (tmp_path / "mine.h5ad", tmp_path):
        with pytest.raises(InputError, match="never overwritten"):
            napari_adept.save(napari_adept.read(opened), tmp_path / "mine.h5ad")


@pytest.mark.parametrize(
    "failure", [OSError(errno.ENOSPC, "full"), PermissionError(errno.EACCES, "no"), KeyboardInterrupt()]
)
def test_a_failed_save_leaves_the_old_file(tissue, tmp_path, monkeypatch, failure):
    def write_half(_, path):
        Path(path).write_bytes(b"half")
        raise failure

    (tmp_path / "r.h5ad").write_bytes(b"old")
    monkeypatch.setattr(anndata.AnnData, "write_h5ad", write_half)
    with pytest.raises(InputError if isinstance(failure, OSError) else KeyboardInterrupt):
        napari_adept.save(tissue, tmp_path / "r.h5ad")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_newer_format_is_not_guessed_at(clustered, tmp_path):
    clustered.uns["adept"]["format_version"] = 99
    clustered.write_h5ad(tmp_path / "r.h5ad")
    with pytest.raises(InputError, match="newer napari-adept"):
        napari_adept.read(tmp_path / "r.h5ad")


@given(st.text("=+-@',;\"ab ß$<", min_size=1).map(str.strip).filter(bool))
def test_any_label_survives_a_csv_and_is_no_formula(tmp_path_factory, label):
    path = tmp_path_factory.getbasetemp() / "labels.csv"
    write_table(pd.DataFrame({"id": list("abc"), "label": label}), path)
    written = read_rows(path)[1]
    assert written.iloc[1][0] not in "=+-@" and without_formula_guard(written).iloc[1] == label


@given(st.lists(st.one_of(st.text(max_size=5), st.sampled_from(["CON", "a", "A", "..", "x/y"]))))
def test_file_names_are_safe_and_distinct(texts):
    names = file_names(texts)
    assert len({name.lower() for name in names}) == len(texts)
    assert not any(set(name) & set('/\\:*?"<>|') or name.startswith(".") or name == "CON" for name in names)
