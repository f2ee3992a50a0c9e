import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from torch.nn.functional import elu
from torch_geometric.utils import spmm, to_torch_csr_tensor

from napari_adept.adept.autoencoder import AttentionAutoencoder, Edges
from napari_adept.adept.consensus import Votes, adjusted_rand, consensus, overlaps
from napari_adept.adept.degs import choose_deg_lists
from napari_adept.adept.fill_zeros import fill_zeros_by_cluster
from napari_adept.adept.genes import filter_by_nonzero_rate, most_variable
from napari_adept.adept.merge import merge_clusters, split_pieces
from napari_adept.adept.mixture import TiedGaussianMixtures, indicator, k_means
from napari_adept.numerics.geometry import neighbour_graph
from napari_adept.numerics.tensors import weighted_sums
from napari_adept.parameters.adept import AdeptParameters
from tests.tissues import square_grid


def random_graph(n_spots):
    xy = np.random.default_rng(0).random((n_spots, 2))
    return neighbour_graph(xy, np.zeros(n_spots, int), 4) + sparse.eye_array(n_spots, format="csr")


def blobs(n_each=150, spread=1.0):
    random = np.random.default_rng(0)
    truth = np.repeat([0, 1, 2], n_each)
    points = np.array([[0, 0, 0], [3, 1, 0], [0, 4, 2]])[truth] + spread * random.normal(size=(len(truth), 3))
    return points - points.mean(axis=0), truth


@pytest.mark.parametrize("n_features", [3, 12], ids=["messages before W", "messages after W"])
def test_autoencoder_matches_the_dense_equations(n_features):
    graph, random = random_graph(20), torch.Generator().manual_seed(0)
    model = AttentionAutoencoder(n_features, 6, 2, random).double()
    features = torch.randn(20, n_features, generator=random, dtype=torch.float64)

    projected = features @ model.outer
    pairs = torch.cat([projected[:, None].expand(-1, 20, -1), projected[None].expand(20, -1, -1)], dim=2)  # Eq. 2
    odds = torch.sigmoid(pairs @ model.vector.T.flatten()).exp() * torch.tensor(graph.toarray())
    alpha = odds / odds.sum(dim=1, keepdim=True)  # Eq. 3
    embedding = elu(alpha @ projected) @ model.inner  # Eq. 1
    expected = elu(alpha @ (embedding @ model.inner.T)) @ model.outer.T  # Eq. 4

    found = model(features, Edges.of(graph))
    torch.testing.assert_close(found, expected)
    gradients = [
        torch.autograd.grad((out - features).square().mean(), list(model.parameters())) for out in (found, expected)
    ]
    torch.testing.assert_close(*gradients)


@pytest.mark.filterwarnings("ignore:Sparse")
def test_aggregation_matches_torch_geometric():
    edges = Edges.of(random_graph(30))
    weights, features = torch.rand(len(edges.sources)), torch.rand(30, 5)
    matrix = to_torch_csr_tensor(torch.stack([edges.targets, edges.sources]), weights)
    torch.testing.assert_close(weighted_sums(edges.sources, edges.starts, weights, features), spmm(matrix, features))


def test_mixture_matches_scikit_learn():
    points, _ = blobs()
    reference = GaussianMixture(3, covariance_type="tied", tol=1e-9, max_iter=500, random_state=0).fit(points)
    batch = torch.tensor(points, dtype=torch.float32)[None]
    mixtures = TiedGaussianMixtures(batch, ridge=0)
    fitted = mixtures.fit(indicator(torch.tensor(reference.predict(points))[None], 3), 200)
    np.testing.assert_allclose(fitted[0].T, reference.predict_proba(points), atol=2e-3)
    assert mixtures.log_likelihood(fitted).item() == pytest.approx(reference.score(points), abs=1e-3)


def test_unused_dimensions_do_not_change_a_fit():
    points, truth = blobs()
    narrow = torch.tensor(points, dtype=torch.float32)[None]
    start = indicator(torch.tensor(truth)[None], 3)
    padded = torch.cat([narrow, torch.zeros(1, len(truth), 4)], dim=2)
    torch.testing.assert_close(
        *(TiedGaussianMixtures(each, 0).fit(start, 5) for each in (narrow, padded)), atol=1e-4, rtol=0
    )


def test_k_means_finds_separate_blobs():
    points, truth = blobs(spread=0.2)
    fits = k_means(torch.tensor(points).float().expand(4, -1, -1), 3, 5, torch.Generator().manual_seed(0))
    assert [adjusted_rand_score(truth, labels) for labels in fits] == [1] * 4


def test_merging_in_one_dimension_is_wards():
    values = np.random.default_rng(0).normal(size=(25, 1))
    merged = merge_clusters(np.arange(25), values, sparse.coo_array((25, 25)), 4, border_weight=0)
    assert adjusted_rand_score(merged, fcluster(linkage(values, "ward"), 4, "maxclust")) == 1


def test_separate_pieces_get_separate_labels():
    xy = square_grid(12)
    labels = ((xy[:, 0] // 4) == 1).astype(int)
    pieces = split_pieces(labels, neighbour_graph(xy, np.zeros(len(xy), int), 4).tocoo(), 2)
    assert adjusted_rand_score(pieces, xy[:, 0] // 4) == 1


@given(st.integers(0, 10_000))
def test_batched_ari_matches_scikit_learn(seed):
    labels = torch.tensor(np.random.default_rng(seed).integers(0, 4, (2, 40)))
    one_hot = indicator(labels, 4)
    assert adjusted_rand(overlaps(one_hot, one_hot))[0, 1].item() == pytest.approx(adjusted_rand_score(*labels))


@given(st.integers(0, 10_000))
def test_consensus_sees_through_renumbering_and_noise(seed):
    random = np.random.default_rng(seed)
    truth = np.repeat(np.arange(4), 30)
    noisy = np.where(random.random((15, 120)) < 0.1, random.integers(0, 4, (15, 120)), truth)
    fits = torch.tensor(np.array([random.permutation(4)[labels] for labels in noisy]))
    assert adjusted_rand_score(truth, consensus(Votes(fits, fits))) == 1


def test_equations_7_and_8_on_a_worked_case():
    matrix = sparse.csr_array(np.array([[2, 0], [0, 0], [4, 6], [0, 2]], dtype=np.float32))
    imputed = fill_zeros_by_cluster(matrix, [np.array([0, 0, 1, 1]), np.array([0, 0, 0, 1])])
    # First gene: spot 2 gets (2 + 3) / 2 and spot 4 gets (4 + 0) / 2. Second: spots 1 and 2 get (0 + 6) / 2.
    expected = torch.tensor([[2, 3], [2.5, 3], [4, 6], [2, 2]])
    torch.testing.assert_close(imputed.dense(), expected)
    torch.testing.assert_close(imputed.times(torch.eye(2)), expected)
    torch.testing.assert_close(imputed.transposed_times(torch.eye(4)), expected.T)


def test_gene_filter_stops_at_the_first_count_that_reaches_the_rate():
    totals = np.arange(10_000, dtype=float)
    rates = totals / 40_000
    curve = filter_by_nonzero_rate(totals, rates, 5, 0.14)
    cut = curve.minimum_counts[curve.chosen]
    assert rates[totals >= cut].mean() >= 0.14 > rates[totals >= cut - 1].mean()
    panel = filter_by_nonzero_rate(totals[:300], rates[:300], 5, 0.14)
    assert panel.n_genes[panel.chosen] == 295


def test_variable_genes_are_those_above_the_trend():
    random = np.random.default_rng(0)
    rates = np.tile(random.lognormal(0, 1, 200), (400, 1))
    rates[:200, :10] *= 5
    assert list(most_variable(sparse.csr_array(random.poisson(rates).astype(np.float32)), 10)) == list(range(10))


def test_deg_lists_are_chosen_by_non_zero_rate():
    random, labels = np.random.default_rng(0), np.repeat([0, 1], 200)
    rates = np.full((1000, 400), 0.05)
    rates[:25, :200] = rates[25:50, 200:] = 4
    by_gene = sparse.csr_array(random.poisson(rates).astype(np.float32))
    paper = AdeptParameters.build(preset="paper", deg_min_rate=0.15)
    lists = choose_deg_lists(by_gene, labels, paper)
    assert [each.top for each in lists] == [50, 75, 100]
    for each in lists:
        assert each.nonzero_rate == pytest.approx((by_gene[each.genes].toarray() > 0).mean())
        assert set(range(50)) <= set(each.genes)
    assert len(choose_deg_lists(by_gene, labels, paper.model_copy(update={"deg_min_rate": 0.39}))) == 2
