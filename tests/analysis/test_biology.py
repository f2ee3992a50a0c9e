import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.gaussian_process.kernels import Matern

import napari_adept
from napari_adept import InputError, InputWarning
from napari_adept.data.expression import Expression
from napari_adept.numerics import trend_test as trends
from tests.benchmarks.biology import ASKED, names
from tests.tissues import smooth_random_genes, square_grid, stripes

IMMUNE, FAT = ["PTPRC", "CD3E", "MS4A1", "CD52", "CD3D"], ["ADIPOQ", "PLIN1", "FABP4", "LPL"]
EPITHELIAL = ["EPCAM", "KRT8", "KRT18", "KRT19", "CDH1", "ERBB2"]


def tumour(immune_share=0.2, seed=0):
    """Epithelium with an immune corner, in which depth is a quarter."""
    random, xy = np.random.default_rng(seed), square_grid(30)
    genes, is_immune = [*IMMUNE, *FAT, *EPITHELIAL, *(f"G{n}" for n in range(400))], xy[:, 0] < 30 * immune_share
    rates = pd.DataFrame(np.tile(random.lognormal(0, 1, len(genes)), (len(xy), 1)), columns=genes)
    rates[[*IMMUNE, *FAT]], rates[EPITHELIAL] = 0.1, 12.0
    rates.loc[is_immune, IMMUNE], rates.loc[is_immune, EPITHELIAL] = 8.0, 5.0
    rates = rates.div(rates.sum(axis=1), axis=0).to_numpy() * np.where(is_immune, 300, 1200)[:, None]
    obs = pd.DataFrame({"region": pd.Categorical(np.where(is_immune, "a", "b"))}).rename(index=str)
    return AnnData(random.poisson(rates).astype(np.float32), obs, pd.DataFrame(index=genes), obsm={"spatial": xy})


def test_scores_equal_the_plain_equation_and_ignore_case():
    adata = tumour()
    with pytest.warns(InputWarning, match="lacks NOPE"):
        scores = napari_adept.score_genes(adata, {"immune": [*map(str.title, IMMUNE), "NOPE"], "none": ["NIL"]})
    depth = adata.X.sum(axis=1) / np.median(adata.X.sum(axis=1))
    values = adata.to_df()[IMMUNE].to_numpy() / depth[:, None]
    values -= np.average(values, axis=0, weights=depth)
    expected = (values / np.sqrt(np.average(values**2, axis=0, weights=depth) + 0.02)).mean(axis=1)
    np.testing.assert_allclose(scores["immune"], expected, atol=1e-4)
    assert scores["none"].isna().all() and scores.index.equals(adata.obs_names)


def test_scores_do_not_follow_depth():
    random = np.random.default_rng(0)
    depth = random.lognormal(0, 0.8, 3000)
    adata = AnnData(random.poisson(np.outer(depth, random.lognormal(-0.5, 1, 300))).astype(np.float32))
    scores = napari_adept.score_genes(adata, {"some": list(adata.var_names[:40])})["some"]
    assert abs(stats.pearsonr(scores, np.log(depth))[0]) < 0.05


def test_a_gene_is_found_by_its_everyday_name():
    expression = Expression(tumour())
    assert list(expression.genes[expression.locate(["her2", "CD45"])]) == ["ERBB2", "PTPRC"]


@pytest.mark.parametrize("immune_share", [0.03, 0.5])
def test_names_come_with_their_genes_and_rename_nothing(immune_share):
    adata = tumour(immune_share)
    found = napari_adept.suggest_names(adata, key="region")
    assert found["name"].to_dict() == {"a": "Immune", "b": "Epithelial"}
    assert set(found.loc["a", "genes"].split(", ")) < set(IMMUNE) and list(adata.obs["region"].unique()) == ["a", "b"]


def test_a_panel_without_a_types_genes_never_gets_that_name():
    adata = tumour()
    assert pd.isna(napari_adept.suggest_names(adata[:, 4:].copy(), key="region").loc["a", "name"])


def test_own_lists_take_the_tables_place():
    found = napari_adept.suggest_names(tumour(), key="region", gene_sets={"TLS": IMMUNE, "other": ["G1", "G2", "G3"]})
    assert found.loc["a", "name"] == "TLS" and pd.isna(found.loc["b", "name"])


def test_published_regions_are_named(real_data):
    tally = names(real_data, ASKED, n_shuffles=3)
    assert tally["named"] >= tally["regions"] / 2 and tally["right"] >= 0.8 * tally["named"]
    assert tally["named when shuffled"] <= 0.05 * tally["shuffled"]


def test_markers_can_hide_mitochondrial_and_ribosomal_genes():
    adata, hidden = stripes(), ["MT-CO1", "mt-Nd1", "RPL13A", "Rps27"]
    adata.var_names = [*hidden, "RPS6KA1", "MT1G", *adata.var_names[6:]]
    table = napari_adept.markers(adata, key="truth", hide_mito_ribo=True)
    assert set(adata.var_names) - set(table["gene"]) == set(hidden)


@given(st.integers(0, 99))
def test_distances_equal_those_of_all_pairs(seed):
    xy = np.random.default_rng(seed).permutation(square_grid(9)) * 3
    inside = np.hypot(*(xy - xy[0]).T) < 8
    obs = pd.DataFrame({"region": pd.Categorical(np.where(inside, "in", "out"))}).rename(index=str)
    nearest = np.where(inside[:, None] != inside, cdist(xy, xy), np.inf).min(axis=1)
    distances = napari_adept.distance_to(AnnData(obs=obs, obsm={"spatial": xy}), "in", key="region")
    np.testing.assert_allclose(distances, np.where(inside, -1, 1) * (nearest - 1.5), atol=1e-5)


def test_distances_are_micrometres_within_each_section():
    adata = stripes(12)
    adata.obs["sample"] = pd.Categorical(np.where((adata.obsm["spatial"][:, 1] < 6), "one", "two"))
    adata.obs.loc[(adata.obs["sample"] == "two") & (adata.obs["truth"] == "0"), "truth"] = "1"
    adata.uns["spatial"] = {name: {"scalefactors": {"microns_per_pixel": 50.0}} for name in ("one", "two")}
    distances, is_first = napari_adept.distance_to(adata, "0", key="truth"), adata.obs["sample"] == "one"
    np.testing.assert_allclose(distances[is_first], 50 * (adata.obsm["spatial"][is_first, 0] - 3.5))
    assert distances[~is_first].isna().all() and distances.attrs["unit"] == "µm"
    bands = napari_adept.border_bands(adata, "0", 100, key="truth")[is_first].value_counts()
    assert bands.to_dict() == {"core": 12, "inner rim": 12, "outer rim": 12, "outside": 36}
    with pytest.raises(InputError, match="no domain '9'"):
        napari_adept.distance_to(adata, "9", key="truth")


def test_only_genes_that_follow_the_border_are_called_at_any_scale():
    xy, random = square_grid(32), np.random.default_rng(0)
    edge = np.hypot(*(xy - (12, 14)).T) - 8
    rim = random.poisson(1 + 4 * np.exp(-(edge**2) / 4))
    counts = np.column_stack([rim, *(smooth_random_genes(xy, 100, reach, seed=1) for reach in (0.05, 0.1, 0.3))])
    obs = pd.DataFrame({"region": pd.Categorical(np.where(edge < 0, "in", "out"))}).rename(index=str)
    first, second = (
        napari_adept.border_genes(AnnData(counts, obs, obsm={"spatial": xy * scale + 7}), "in", key="region")
        for scale in (1, 137.5)
    )
    assert first["gene"][0] == "0" and abs(first["highest_at"][0]) < 1.5 and first["p_adjusted"][0] < 1e-6
    assert (first["p_adjusted"][1:] < 0.05).mean() < 0.02 and (first["p"][1:] < 0.05).mean() < 0.08
    np.testing.assert_allclose(first["F"], second["F"], rtol=1e-3)


def test_the_trend_test_is_dense_generalised_least_squares_or_more_careful(monkeypatch):
    monkeypatch.setattr(trends, "_NOISE_SHARES", (0.4,))
    monkeypatch.setattr(trends, "_FIELDS", [(trends._matern, 0.2)])
    random = np.random.default_rng(0)
    places, groups = random.random((120, 2)), np.eye(4)[np.arange(120) % 4]
    root = np.linalg.cholesky(0.4 * np.eye(120) + 0.6 * Matern(0.2, nu=2.5)(places))
    values = root @ random.normal(size=(120, 40))
    flat, full = (
        np.linalg.lstsq(np.linalg.solve(root, design), np.linalg.solve(root, values))[1]
        for design in (np.ones((120, 1)), groups)
    )
    ratios = trends.trend_test(values, np.ones(120), [places], groups)[0] / ((flat - full) / 3 / (full / 116))
    assert 0.7 < ratios.min() < ratios.max() < 1.001 and np.isclose(ratios, 1, atol=1e-3).mean() > 0.3


def test_distance_from_white_matter_orders_the_layers(real_data):
    adata = napari_adept.read(real_data / "spatial/dlpfc_151675.h5ad")
    order = adata.obs["annotation"].astype(str).str[-1].map({**{str(n): -n for n in range(1, 7)}, "M": -7})
    assert napari_adept.distance_to(adata, "WM", key="annotation").corr(order, "spearman") > 0.9
    genes = napari_adept.border_genes(adata, "WM", key="annotation").set_index("gene")
    markers = genes.loc[["MBP", "KRT17", "PCP4", "CUX2"]]
    assert (markers["p_adjusted"] < 0.05).all() and markers["highest_at"].is_monotonic_increasing
