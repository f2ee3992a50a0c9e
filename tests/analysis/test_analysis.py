import numpy as np
import pandas as pd
import pytest
from anndata import AnnData, read_h5ad
from scipy import sparse, stats
from sklearn.manifold import TSNE, trustworthiness
from sklearn.neighbors import KNeighborsClassifier
from statsmodels.api import GLM, families

import napari_adept
from napari_adept import InputError
from napari_adept.analysis import edits, manifold
from napari_adept.analysis.markers import top_markers
from napari_adept.analysis.neighbourhoods import neighbourhood_enrichment, spatially_variable_genes
from napari_adept.analysis.summaries import composition, pseudobulk, quality
from napari_adept.data.domains import Domains
from napari_adept.errors import InputWarning
from napari_adept.io.combine import combine
from tests.tissues import stripes


@pytest.mark.parametrize("versus", [None, "Layer 3"])
def test_markers_match_a_poisson_regression(tissue, versus):
    """Over the larger of the dispersions that a plain dense form gives."""
    table = napari_adept.markers(tissue, "Tumour", versus, key="truth").set_index("gene")
    truth = tissue.obs["truth"]
    compared = tissue[(truth == "Tumour") | (truth == versus if versus else True)]
    inside, depth = (compared.obs["truth"] == "Tumour").to_numpy(), compared.X.sum(axis=1).A1.astype(float)
    for gene, counts in compared.to_df().iloc[:, ::15].astype(float).items():
        fit = GLM(counts, np.c_[np.ones(len(depth)), inside], families.Poisson(), exposure=depth).fit()
        squares, share = (counts - fit.mu) ** 2, depth[inside].sum() / depth.sum()
        sides = [squares[side].sum() / counts[side].sum() for side in (inside, ~inside)]
        dispersion = max(1, squares.sum() / counts.sum(), (1 - share) * sides[0] + share * sides[1])
        assert table["z"][gene] ** 2 == pytest.approx(
            (fit.null_deviance - fit.deviance) / dispersion, rel=1e-3, abs=1e-3
        )
        assert table["log2_fold_change"][gene] == pytest.approx(fit.params.iloc[1] / np.log(2), abs=0.03)
        assert table["share_in"][gene] == pytest.approx((counts[inside] > 0).mean())
    np.testing.assert_allclose(table["p_adjusted"], stats.false_discovery_control(table["p"]))


def null_tissue(rates, depth, labels, samples=0, dispersion=0.0):
    """`rates` is samples x genes: within a sample, only the depth differs."""
    random = np.random.default_rng(0)
    expected = depth[:, None] * (rates / rates.sum(axis=1, keepdims=True))[samples]
    expected *= random.gamma(1 / dispersion, dispersion, expected.shape) if dispersion else 1
    obs = pd.DataFrame({"adept": labels, "sample": samples}, index=np.arange(len(depth)).astype(str)).astype(str)
    return AnnData(sparse.csr_matrix(random.poisson(expected)), obs=obs)


@pytest.mark.parametrize(("dispersion", "logged"), [(0, False), (2, False), (0, True)])
def test_depth_alone_makes_no_markers(dispersion, logged):
    random, labels = np.random.default_rng(1), np.repeat(range(4), [900, 450, 135, 15])
    depth = np.array([400, 3000, 1000, 8000])[labels] * random.lognormal(0, 0.4, len(labels))
    adata = null_tissue(random.lognormal(0, 1.5, (1, 2000)), depth, labels, dispersion=dispersion)
    if logged:
        adata.X = adata.X.multiply(1e4 / adata.X.sum(axis=1)).tocsr().log1p()
    table = napari_adept.markers(adata)
    assert (table["p_adjusted"] < 0.05).mean() < 0.001 and 0.01 < (table["p"] < 0.05).mean() < 0.07


def test_a_difference_between_samples_makes_no_markers():
    random, samples = np.random.default_rng(1), np.repeat([0, 1, 2], 500)
    labels = np.where(samples == 2, 2, random.random(1500) < np.array([0.15, 0.85, 0])[samples])
    adata = null_tissue(random.lognormal(0, 1, (3, 500)), np.full(1500, 1000.0), labels, samples)
    counts = adata.X.toarray()
    counts[labels == 1, 7] = random.poisson(counts[labels == 1, 7] + 2)
    adata.X = counts
    table = napari_adept.markers(adata, sample_key="sample")
    assert top_markers(table, 5)["1"] == ["7"]
    assert table.groupby("domain")["within_samples"].all().to_dict() == {"0": True, "1": True, "2": False}
    assert len(top_markers(table, 5)["2"]) == len(top_markers(napari_adept.markers(adata), 5)["1"]) == 5


def test_real_layer_markers_come_first(real_data):
    best = top_markers(
        napari_adept.markers(read_h5ad(real_data / "spatial" / "dlpfc_151673.h5ad"), key="annotation"), 10
    )
    known = {"Layer2": "HPCAL1", "Layer3": "ENC1", "Layer4": "RORB", "Layer5": "PCP4", "Layer6": "KRT17", "WM": "MOBP"}
    assert all(gene in best[layer] for layer, gene in known.items())


def test_planted_markers_come_first(tissue):
    best = top_markers(napari_adept.markers(tissue, key="truth"), 3)
    assert all(gene.startswith("TUM") for gene in best["Tumour"]) and len(best) == 7


def test_agreement_on_a_worked_case():
    adata = AnnData(obs={"adept": list("aaabbb"), "truth": ["x", "x", "y", "y", "y", None]})
    found = napari_adept.compare(adata, "truth")
    assert (found.purity, found.fms, found.ari) == pytest.approx((0.8, 0.5, 1 / 6))
    assert found.table.to_numpy().tolist() == [[2, 1], [0, 2]]
    np.testing.assert_array_equal(found.differs, [0, 0, 1, 0, 0, np.nan])


def test_paga_matches_scanpy(clustered):
    import scanpy

    nearest = manifold._nearest(clustered.obsm["X_adept"])[1]
    graph = sparse.csr_matrix((np.ones(nearest.size), nearest.ravel(), np.arange(len(nearest) + 1) * nearest.shape[1]))
    clustered.obsp["distances"] = clustered.obsp["connectivities"] = graph
    clustered.uns["neighbors"] = {"params": {"n_neighbors": 15}}
    scanpy.tl.paga(clustered, "adept")
    expected = clustered.uns["paga"]["connectivities"].toarray()
    np.testing.assert_allclose(manifold.paga(clustered), expected)
    assert expected.any()


@pytest.mark.filterwarnings("ignore")
def test_umap_keeps_neighbours_nearly_as_well_as_t_sne(clustered):
    embedding = clustered.obsm["X_adept"]
    reference = TSNE(random_state=0, max_iter=400).fit_transform(embedding)
    assert trustworthiness(embedding, manifold.umap(clustered)) > trustworthiness(embedding, reference) - 0.02


def test_spots_beyond_the_landmarks_join_their_kind(clustered, monkeypatch):
    monkeypatch.setattr(manifold, "_LANDMARKS", 300)
    layout, labels = manifold.umap(clustered), clustered.obs["adept"]
    assert KNeighborsClassifier().fit(layout[::2], labels[::2]).score(layout[1::2], labels[1::2]) > 0.9


def test_neighbours_and_spatial_genes():
    adata = stripes()
    scores = neighbourhood_enrichment(adata, key="truth")
    assert scores.loc["0", "1"] > scores.loc["0", "2"]
    assert spatially_variable_genes(adata)["gene"][:20].str.startswith("D").all()


def test_sums_per_spot_and_per_sample(tissue):
    tissue.var_names = ["mt-Co1", *tissue.var_names[1:]]
    counts = tissue.to_df()
    np.testing.assert_allclose(quality(tissue)["mitochondrial share"], counts["mt-Co1"] / counts.sum(axis=1), rtol=1e-5)
    both = combine([tissue, tissue[tissue.obs["truth"] != "Tumour"].copy()])
    shares, sums = composition(both, key="truth"), pseudobulk(both, key="truth")
    np.testing.assert_allclose(shares.groupby("sample")["share"].sum(), 1)
    assert sums.shape[1] == 13
    np.testing.assert_array_equal(sums["simulated tissue_Tumour"], counts[tissue.obs["truth"] == "Tumour"].sum())


def test_edits_undo_and_redo(clustered):
    history, states = edits.History(clustered), [clustered.obs.copy()]
    changes = [
        lambda d: edits.rename(d, "1", "Größe"),
        lambda d: edits.merge(d, ["2", "3"]),
        lambda d: edits.reassign(d, np.arange(len(d.codes)) < 9, "fold"),
        lambda d: edits.split(d, "4", np.arange(len(d.codes)) % 2),
    ]
    for change in changes:
        history.apply(change(Domains.read(clustered, "adept")))
        states.append(clustered.obs.copy())
    assert set(clustered.obs["adept"]) == {"Größe", "2", "4.1", "4.2", "5", "6", "7", "fold"}
    assert list(clustered.obs["adept_model"]) == list(states[0]["adept"])
    for step, expected in (history.undo, states[-2::-1]), (history.redo, states[1:]):
        for state in expected:
            step()
            assert clustered.obs.equals(state)
    with pytest.raises(InputError, match="name of its own"):
        edits.rename(Domains.read(clustered, "adept"), "5", "6")


@pytest.mark.parametrize("again", [lambda a: napari_adept.cluster(a, 4), lambda a: napari_adept.recut(a, 4)])
def test_a_rerun_keeps_edits(clustered, again):
    edits.History(clustered).apply(edits.rename(Domains.read(clustered, "adept"), "1", "mine"))
    edited = clustered.obs["adept"].copy()
    again(clustered)
    assert list(clustered.obs["adept_run1"]) == list(edited) and clustered.obs["adept"].nunique() == 4
    assert "adept_model" not in clustered.obs and "adept_run1_model" in clustered.obs


def test_excluded_spots_stay_out_of_a_recut(clustered):
    edits.History(clustered).set_excluded(np.arange(clustered.n_obs) < 9)
    napari_adept.recut(clustered, 4)
    assert clustered.obs["adept"].isna().sum() == 9


def test_excluded_spots_stay_out_of_a_run(tissue):
    edits.History(tissue).set_excluded((tissue.obs["truth"] == "Tumour").to_numpy())
    with pytest.warns(InputWarning, match="excluded by you"):
        napari_adept.cluster(tissue, 6)
    assert (tissue.obs["adept"].isna() == (tissue.obs["truth"] == "Tumour")).all()
