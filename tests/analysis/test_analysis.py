import numpy as np
import pytest
from anndata import AnnData
from scipy import sparse, stats
from sklearn.manifold import trustworthiness
from sklearn.neighbors import KNeighborsClassifier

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
def test_markers_match_scipy(tissue, versus):
    table = napari_adept.markers(tissue, "Tumour", versus, key="truth").set_index("gene").loc[tissue.var_names]
    counts, truth = tissue.X.toarray(), tissue.obs["truth"]
    sizes = (counts.sum(axis=1, dtype=float) / np.median(counts.sum(axis=1))).astype(np.float32)
    values = counts / sizes[:, None]
    inside, outside = values[truth == "Tumour"], values[truth == versus if versus else truth != "Tumour"]
    p = stats.mannwhitneyu(inside.astype(float), outside.astype(float), use_continuity=False)[1]
    np.testing.assert_allclose(np.log(table["p_adjusted"]), np.log(stats.false_discovery_control(p)), atol=0.02)
    np.testing.assert_allclose(table["share_in"], (inside > 0).mean(axis=0), rtol=1e-5)
    np.testing.assert_allclose(table["log2_fold_change"], np.log2(inside.mean(axis=0) / outside.mean(axis=0)), atol=0.2)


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
def test_umap_keeps_neighbours_as_well_as_umap_learn(clustered):
    from umap import UMAP

    embedding = clustered.obsm["X_adept"]
    reference = UMAP(min_dist=0.5, random_state=0).fit_transform(embedding)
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
