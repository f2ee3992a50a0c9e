import warnings

import anndata
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn.linear_model import PoissonRegressor, Ridge
from sklearn.metrics import roc_auc_score

import napari_adept
from napari_adept import InputError
from napari_adept.data.expression import Expression
from napari_adept.errors import InputWarning
from napari_adept.progress import drain
from napari_adept.sae import decoder, result, smoothing
from napari_adept.sae.check import verdict
from napari_adept.sae.decoder import _Block, _poisson_slopes
from napari_adept.sae.dropout_test import run_dropout_test, tails
from napari_adept.sae.model import SaeModel
from napari_adept.sae.regression import RIDGE, fit_regression
from tests.tissues import stripes, thinned

pytestmark = pytest.mark.filterwarnings("ignore::napari_adept.errors.InputWarning")


def impute(adata, **options):
    napari_adept.sae_impute(adata, **options)
    return adata.layers["sae_impute"]


def cells(**options):
    adata = stripes(**{"depth": 300, **options})
    del adata.obsm["spatial"]
    return adata


def fisher(gene_zeros, cell_zeros, n_cells, n_genes, side):
    table = [[gene_zeros - 1, n_cells - gene_zeros], [cell_zeros, n_genes - cell_zeros]]
    return stats.fisher_exact(table, alternative=side)[1]


@given(st.integers(1, 50), st.integers(1, 80))
def test_tails_match_fishers_test(gene_zeros, cell_zeros):
    for upper, side in (True, "greater"), (False, "less"):
        assert tails(gene_zeros, cell_zeros, 50, 80, upper) == pytest.approx(
            fisher(gene_zeros, cell_zeros, 50, 80, side)
        )


def test_every_zero_is_judged_as_fishers_test_would():
    random = np.random.default_rng(0)
    values = random.poisson(np.outer(random.lognormal(0, 0.7, 30), random.lognormal(0, 1.2, 40)))
    test, zeros = run_dropout_test(torch.tensor(values), 0.01), values == 0
    for side, found in (
        ("greater", test.likely_dropouts(torch.tensor(values))),
        ("less", test.trusted(torch.tensor(values))),
    ):
        expected = [fisher(zeros[:, g].sum(), zeros[c].sum(), 30, 40, side) < 0.01 for c, g in zip(*np.nonzero(zeros))]
        assert list(found.numpy()[zeros]) == expected and any(expected)


def test_regression_matches_scikit_learn():
    values = torch.tensor(np.log2(1 + cells().X.toarray()))
    test = run_dropout_test(values, 0.01)
    regression = drain(fit_regression(values, test, 10, 0))
    fitted = np.flatnonzero(regression.slopes.any(dim=1))
    assert len(fitted) > 20
    for gene in fitted[:20]:
        used, inputs = (
            test.trusted(values)[:, gene],
            values[:, regression.predictors[gene][regression.slopes[gene] != 0]],
        )
        expected = Ridge(RIDGE).fit(inputs[used], values[used, gene]).predict(inputs).clip(min=0)
        np.testing.assert_allclose(regression.predict(values)[:, gene], expected, atol=1e-3)


def test_gene_slopes_match_scikit_learn(monkeypatch):
    monkeypatch.setattr(decoder, "_SETTLED", 1e-6)
    random = np.random.default_rng(0)
    basis, sizes = random.normal(size=(300, 3)), random.lognormal(0, 0.3, 300)
    counts = random.poisson(sizes * np.exp(basis @ [0.5, -0.3, 0]))
    tensors = [
        torch.tensor(each, dtype=torch.float32)
        for each in (counts[None], np.zeros((1, 300)), np.zeros((1, 3)), basis, sizes)
    ]
    slopes = _poisson_slopes(_Block(*tensors[:4]), tensors[4], torch.full((1, 3), 20.0))
    reference = PoissonRegressor(alpha=20 / sizes.sum(), tol=1e-8).fit(basis, counts / sizes, sample_weight=sizes)
    np.testing.assert_allclose(slopes[0], reference.coef_, atol=1e-3)


def test_recovers_hidden_counts_and_says_so():
    adata = cells(depth=3000)
    reference, adata.X = adata.X.toarray(), thinned(adata.X, 0.1)
    counts, estimate = adata.X.toarray(), impute(adata)
    np.testing.assert_array_equal(adata.X.toarray(), counts)
    hidden = (reference - counts) / 9
    assert ((estimate - hidden) ** 2).mean() < 0.3 * ((counts - hidden) ** 2).mean()
    np.testing.assert_allclose(estimate.sum(axis=1), counts.sum(axis=1), rtol=1e-4)
    assert "improvement on this sample" in adata.uns["sae_impute"]["verdict"]
    chance = napari_adept.sae_imputed(adata, adata.var_names, dropout=True).to_numpy()
    assert np.isnan(chance[counts > 0]).all()
    assert roc_auc_score(reference[counts == 0] > 0, chance[counts == 0]) > 0.7


def test_noise_is_left_without_a_pattern():
    adata = cells(n_domains=1)
    values = impute(adata) / adata.X.sum(axis=1).A
    assert np.median(values.std(axis=0) / values.mean(axis=0)) < 0.05
    assert "little structure" in adata.uns["sae_impute"]["verdict"]


def test_shuffled_genes_are_given_no_pattern():
    adata, random = cells(n_genes=1500, depth=500, n_domains=6), np.random.default_rng(0)
    counts, shuffled = adata.X.toarray(), np.arange(0, 1500, 5)
    depth = counts.sum(axis=1, keepdims=True)
    counts[:, shuffled] = random.poisson(random.permuted(counts[:, shuffled] / depth, axis=0) * depth)
    adata.X = counts
    values = (impute(adata) / counts.sum(axis=1, keepdims=True))[:, shuffled]
    p = stats.kruskal(*(values[adata.obs["truth"] == kind] for kind in "012345"))[1]
    assert (stats.false_discovery_control(np.nan_to_num(p, nan=1)) < 0.05).mean() <= 0.02
    model, expression = SaeModel.read(adata), Expression(adata)
    busiest = [adata.var_names[each[counts[:, each].sum(axis=0).argmax()]] for each in (shuffled, np.arange(1, 5))]
    assert [model.judge(expression, gene).startswith("No clear") for gene in busiest] == [True, False]


def test_smoothing_tightens_common_kinds_and_leaves_a_rare_one(monkeypatch):
    monkeypatch.setattr(smoothing, "_LANDMARKS", 400)
    centres = torch.tensor([[0.0, 0, 0], [9, 0, 0], [0, 12, 0]]).repeat_interleave(torch.tensor([400, 400, 1]), dim=0)
    basis = centres + torch.randn(801, 3, generator=torch.Generator().manual_seed(0))
    smoothed = drain(smoothing.smooth_cells(basis, torch.eye(3), np.ones(3), np.random.default_rng(0).permutation(800)))
    assert (smoothed - centres)[:800].square().mean() < 0.7 * (basis - centres)[:800].square().mean()
    torch.testing.assert_close(smoothed[800], basis[800])


@pytest.mark.parametrize(("times", "words"), [(1.04, "adds little"), (1.1, "a modest improvement"), (1.4, "a clear")])
def test_a_gain_near_one_is_not_called_an_improvement(times, words):
    assert words in verdict({"hidden_molecules": 1e4, "imputed": np.log(times), "measured": -1, "blended": 0})


def test_the_papers_loss_is_reported_as_worse():
    default, paper = cells(), cells()
    impute(default)
    assert np.isfinite(impute(paper, preset="paper", steps=150)).all()
    assert paper.uns["sae_impute"]["check"]["imputed"] < 0 < default.uns["sae_impute"]["check"]["imputed"]
    assert set(napari_adept.sae_imputed(paper, paper.var_names, dropout=True).stack().dropna()) == {0, 1}


def test_neighbours_help_on_shallow_tissue():
    gains = []
    for use in (False, True):
        impute(adata := stripes(50, 5, depth=40), use_neighbours=use)
        gains.append(adata.uns["sae_impute"]["check"]["imputed"])
    assert gains[1] > gains[0] + 0.01


def test_empty_cells_and_genes_and_antibodies_pass_through():
    adata = cells()
    counts = adata.X.toarray()
    counts[3], counts[:, 7] = 0, 0
    adata.X, adata.var["feature_types"] = counts, ["Gene Expression"] * (adata.n_vars - 1) + ["Antibody Capture"]
    estimate = impute(adata)
    assert np.isfinite(estimate).all() and not estimate[3].any() and not estimate[:, 7].any()
    np.testing.assert_array_equal(estimate[:, -1], counts[:, -1])


def test_the_same_seed_gives_the_same_values():
    np.testing.assert_array_equal(impute(cells()), impute(cells()))


def test_a_small_panel_says_that_it_topped_up():
    with pytest.warns(InputWarning, match="also served as predictors"):
        assert np.isfinite(impute(cells(n_genes=12, depth=8))).all()


def test_saved_model_gives_the_layer_again(tmp_path):
    adata = cells()
    estimate = impute(adata)
    napari_adept.save(adata, tmp_path / "r.h5ad")
    reopened = napari_adept.read(tmp_path / "r.h5ad")
    np.testing.assert_array_equal(reopened.layers["sae_impute"], estimate)
    np.testing.assert_allclose(napari_adept.sae_imputed(reopened, adata.var_names[:9]), estimate[:, :9], rtol=1e-4)


def test_a_layer_too_large_is_left_to_the_model(monkeypatch):
    adata = cells()
    estimate = impute(adata)
    monkeypatch.setattr(result, "LARGEST_LAYER_BYTES", 1000)
    with pytest.warns(InputWarning, match="on demand"):
        napari_adept.sae_impute(adata)
    assert "sae_impute" not in adata.layers
    assert np.corrcoef(napari_adept.sae_imputed(adata, "D0-1")["D0-1"], estimate[:, 0])[0, 1] > 0.95


def test_data_without_counts_is_refused():
    adata = cells()
    adata.X = adata.X.log1p()
    with pytest.raises(InputError, match="needs raw counts"):
        napari_adept.sae_impute(adata)


@pytest.mark.parametrize("name", ["baron_saver", "lamanno_saver"])
def test_real_genes_and_cells_correlate_better_than_the_counts(real_data, name):
    adata = anndata.read_h5ad(real_data / "single_cell" / f"{name}.h5ad")
    sample = anndata.AnnData(sparse.csr_matrix(adata.layers["saver_downsampled"]))
    reference, counts, estimate = (
        m / m.sum(axis=1, keepdims=True) for m in (adata.X.toarray(), sample.X.toarray(), impute(sample))
    )
    with warnings.catch_warnings(action="ignore"):
        for axis in (0, 1):
            before, after = (np.nanmean(stats.pearsonr(m, reference, axis=axis)[0]) for m in (counts, estimate))
            assert after > before + 0.02
