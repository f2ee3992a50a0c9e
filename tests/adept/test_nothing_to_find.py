import warnings

import numpy as np
import pytest

import napari_adept
from napari_adept import NoStructureWarning
from napari_adept.data.depth_domains import depth_note, depth_pairs
from napari_adept.data.domains import Domains
from napari_adept.data.sample import Sample
from napari_adept.errors import InputWarning
from napari_adept.io.combine import combine
from tests.tissues import stripes, thinned, uniform_tissue, with_batch_effect

DEPTHS = {
    "flat": lambda x, y: 1500 + 0 * x,
    "shallow rim": lambda x, y: np.where(np.hypot(x - 0.5, y - 0.5) > 0.42, 600, 1500),
    "gradient": lambda x, y: 800 * 3**x,
    "very shallow gradient": lambda x, y: 30 * 8**x,
}


def expect_nothing(adata, n_domains=7, **options):
    with pytest.warns(NoStructureWarning, match="do not interpret"):
        napari_adept.cluster(adata, n_domains, mixtures=24, **options)
    assert adata.obs["adept_confidence"].median() < 0.4


@pytest.mark.parametrize("n_genes", [60, 4000])
@pytest.mark.parametrize("depth", DEPTHS)
def test_depth_alone_is_no_structure(depth, n_genes):
    expect_nothing(uniform_tissue(DEPTHS[depth], n_genes=n_genes))


def test_a_recut_of_noise_stays_unsure():
    adata = uniform_tissue(DEPTHS["shallow rim"])
    expect_nothing(adata)
    napari_adept.recut(adata, 2)
    assert adata.obs["adept_confidence"].max() < 0.4


@pytest.mark.parametrize("form", ["logged", "mixed cell types", "two batches", "embedding"])
def test_noise_in_other_forms(form):
    adata, random = uniform_tissue(DEPTHS["gradient"]), np.random.default_rng(0)
    if form == "logged":
        adata.X = np.log1p(adata.X.toarray() / adata.X.toarray().sum(axis=1, keepdims=True) * 1e4)
    elif form == "mixed cell types":
        adata = stripes(30, 4)
        adata.obsm["spatial"] = random.permutation(adata.obsm["spatial"])
    elif form == "two batches":
        adata = combine([adata, with_batch_effect(uniform_tissue(DEPTHS["flat"], seed=1))])
    adata.obsm["X_mine"] = random.normal(5, 1, (adata.n_obs, 10))
    expect_nothing(adata, 3, use_rep="X_mine" if form == "embedding" else None)


def test_one_small_island_is_structure():
    adata = uniform_tissue(DEPTHS["gradient"], side=50)
    counts, inside = adata.X.toarray(), np.hypot(*(adata.obsm["spatial"] - 20).T) < 3
    counts[inside, :20] += 10
    adata.X = counts
    with warnings.catch_warnings(action="error", category=InputWarning):
        napari_adept.cluster(adata, 2)
    assert adata.obs["adept"][inside].nunique() == 1


def _stripes_with_a_shallow_part():
    adata = stripes(36, 2, depth=1500)
    x, y = adata.obsm["spatial"].T
    is_shallow = (x < 18) & (y < 14)
    adata.X = thinned(adata.X, by_spot=np.where(is_shallow, 0.05, 1))
    return adata, np.where(is_shallow, 2, x // 18).astype(np.int32)


def test_only_the_pair_that_differs_in_depth_alone_is_named():
    adata, codes = _stripes_with_a_shallow_part()
    (note,) = depth_note(Domains.numbered(codes), depth_pairs(Sample.read(adata), codes))
    assert note.startswith("Domains 1 and 3 differ in sequencing depth")


def test_a_run_and_a_recut_point_out_a_domain_of_depth():
    adata, _ = _stripes_with_a_shallow_part()
    with pytest.warns(InputWarning, match="differ in sequencing depth") as caught:
        napari_adept.cluster(adata, 3)
    assert not any(issubclass(each.category, NoStructureWarning) for each in caught)
    napari_adept.cluster(adata, 2)
    with pytest.warns(InputWarning, match="differ in sequencing depth"):
        napari_adept.recut(adata, 3)


@pytest.mark.parametrize("name", ["her2st_F1", "mob_st_rep12", "starmap_mpfc_BZ5"])
def test_real_tissue_with_the_faintest_structure_gets_no_warning(real_data, name):
    adata = napari_adept.read(real_data / "spatial" / f"{name}.h5ad")
    cluster = napari_adept.cluster  # importing it warns of torch's plans
    with warnings.catch_warnings(action="error"):
        cluster(adata, 4)
    assert adata.obs["adept_confidence"].median() > 0.4
