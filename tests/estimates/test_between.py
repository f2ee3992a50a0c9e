import json

import numpy as np
import pytest
import shapely
from anndata import read_h5ad
from scipy.spatial import KDTree
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

import napari_adept
from napari_adept import InputError
from napari_adept.data.images import stored_image
from napari_adept.data.sample import Sample
from napari_adept.data.source import set_source
from napari_adept.estimates import predictor
from napari_adept.io.combine import combine
from napari_adept.numerics import kriging
from napari_adept.parameters.look import Look
from napari_adept.progress import drain
from tests.benchmarks.histology import hidden_spots, mean_r, with_images
from tests.tissues import named, threaded_tissue, threads

pytestmark = pytest.mark.filterwarnings("ignore::napari_adept.errors.NoStructureWarning")
PLACES = np.random.default_rng(0).uniform(8, 23, (3000, 2))


@pytest.fixture(scope="module")
def threaded():
    napari_adept.cluster(adata := threaded_tissue(), 2, mixtures=4)
    return adata


def section_of(adata):
    (section,) = drain(predictor.Predictor(Sample.read(adata), stored_image).sections()).values()
    return section


def thread_genes(adata):
    means = adata.to_df().groupby(adata.obs["truth"], observed=True).mean()
    return list((means.loc["thread"] - means.loc["rest"]).nlargest(5).index)


def test_kriging_equals_a_gaussian_process_where_all_are_neighbours():
    random, field = np.random.default_rng(0), kriging.Field(3, 0.3)
    known, wanted, values = random.uniform(0, 6, (16, 2)), random.uniform(0, 6, (9, 2)), random.normal(size=16)
    reference = GaussianProcessRegressor(Matern(3, nu=1.5), alpha=0.3, optimizer=None).fit(known, values)
    np.testing.assert_allclose(field.interpolator(known, wanted) @ values, reference.predict(wanted), atol=1e-5)
    whitener, log_determinant = kriging.Places(known).whitener(field)
    misfit = ((whitener @ values) ** 2).sum() + log_determinant + 16 * np.log(2 * np.pi)
    assert -misfit / 2 == pytest.approx(reference.log_marginal_likelihood(), abs=1e-3)


def test_coefficients_are_those_of_dense_generalised_ridge_regression(monkeypatch):
    monkeypatch.setattr(kriging, "_PENALTIES", np.array([0.5]))
    random = np.random.default_rng(0)
    xy, features, values = random.uniform(0, 6, (16, 2)), random.normal(size=(16, 3)), random.normal(size=(16, 2))
    precision = np.linalg.inv(Matern(3, nu=1.5)(xy) + 0.3 * np.eye(16))
    towards = features.T @ precision
    expected = np.linalg.solve(towards @ features + 0.5 * np.eye(3), towards @ (values - values.mean(axis=0)))
    found = kriging.Kriging(kriging.Places(xy), kriging.Field(3, 0.3), features, values).fit(values)[1]
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_genes_follow_structures_narrower_than_a_spot_and_agree_with_the_spots(threaded):
    genes = thread_genes(threaded)
    between = napari_adept.imputed(threaded, genes, at=PLACES)
    assert mean_r(between, np.tile(threads(PLACES)[:, None], 5).astype(float)) > 0.7
    assert between.attrs["check"].startswith("The image helps to") and list(between) == genes
    at_spots, imputed = (napari_adept.imputed(threaded, genes, at=at) for at in (threaded.obsm["spatial"], None))
    assert mean_r(at_spots, imputed) > 0.9
    np.testing.assert_allclose(at_spots.mean(), imputed.mean(), rtol=0.01)
    assert np.isfinite(napari_adept.imputed(threaded, genes, at=[(6, 6), (-1e6, 3)])).all(axis=None)


def test_a_turned_image_gets_no_weight(threaded):
    turned, bare = (with_images(threaded, change) for change in (lambda pixels: pixels[::-1, ::-1], None))
    first, second = (napari_adept.imputed(each, thread_genes(threaded), at=PLACES) for each in (turned, bare))
    assert first.equals(second) and "does not help" in first.attrs["check"] and "no image" in second.attrs["check"]


def test_borders_are_nearer_the_truth_than_the_nearest_spots(threaded):
    codes, truth = threaded.obs["truth"].cat.codes.to_numpy(), threads(PLACES)
    followed = section_of(threaded).labels_at(codes, PLACES)
    nearest = codes[KDTree(threaded.obsm["spatial"]).query(PLACES)[1]]
    assert (followed != truth).mean() < (nearest != truth).mean() / 2


def test_glass_and_holes_are_no_tissue(threaded):
    section = section_of(threaded)
    assert (
        section.is_tissue_at(PLACES).all() and not section.is_tissue_at(np.array([(6, 6.8), (2.15, 12), (0, 0)])).any()
    )


def test_each_section_follows_its_own_image(threaded):
    parts = [
        named(with_images(threaded_tissue(), change), name) for name, change in {"a": np.flip, "b": np.array}.items()
    ]
    napari_adept.cluster(adata := combine(parts), 2, mixtures=4)
    checks = [napari_adept.imputed(adata, "1", at=PLACES, sample=name).attrs["check"] for name in "ab"]
    assert ["does not help" in each for each in checks] == [True, False]
    with pytest.raises(InputError, match="Which section"):
        napari_adept.imputed(adata, "1", at=PLACES)
    with pytest.raises(InputError, match="two finite numbers"):
        napari_adept.imputed(adata, "1", at=[1, 2, 3], sample="a")


def test_a_large_slide_is_pooled_and_still_agrees(clustered, monkeypatch):
    monkeypatch.setattr(predictor, "_MOST_PLACES", 256)
    section, imputed = section_of(clustered), napari_adept.imputed(clustered, "L4-1").to_numpy()[:, 0]
    plane = section.gene(Sample.read(clustered).expression.normalised(["L4-1"])[:, 0], imputed, is_logged=False)
    assert len(section.grid.xy) == 256 and np.corrcoef(section.grid.read(plane, section.xy), imputed)[0, 1] > 0.9


def test_qupath_gets_the_predicted_outlines(threaded, tmp_path):
    adata = threaded.copy()
    set_source(adata, view={"look": Look(follows_image=True).model_dump_json()})
    napari_adept.export(adata, tmp_path, key="truth", parts=["labels"])
    features = json.loads((tmp_path / "labels/qupath_predicted.geojson").read_text())["features"]
    (thread,) = [each["geometry"] for each in features if each["properties"]["classification"]["name"] == "thread"]
    assert (shapely.contains_xy(shapely.geometry.shape(thread), PLACES) == threads(PLACES)).mean() > 0.88


def test_a_real_image_beats_kriging(real_data):
    baseline, ours, turned, _ = hidden_spots(read_h5ad(real_data / "histology/mob_st_rep12_he.h5ad"), seed=0)
    assert ours > baseline + 0.05 and turned > baseline - 0.005
