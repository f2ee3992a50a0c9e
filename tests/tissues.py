"""Simulated tissues with a planted answer, for tests and benchmarks."""

import numpy as np
import pandas as pd
from anndata import AnnData, read_h5ad
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from napari_adept.data.simulate import simulate_counts
from napari_adept.io.combine import combine

RAISED, DEEP = "GENE-7", ["WM", "Layer6"]


def square_grid(side):
    return np.indices((side, side)).reshape(2, -1).T.astype(float)


def planted(xy, truth, n_genes=300, depth=600, seed=0):
    prefixes = tuple(f"D{code}" for code in range(truth.max() + 1))
    counts, genes = simulate_counts(truth, prefixes, n_genes, depth, np.random.default_rng(seed))
    obs = pd.DataFrame({"truth": pd.Categorical(truth.astype(str))}, index=[f"s{i}" for i in range(len(xy))])
    return AnnData(counts, obs=obs, var=pd.DataFrame(index=genes), obsm={"spatial": xy})


def stripes(side=24, n_domains=3, **options):
    xy = square_grid(side)
    return planted(xy, (xy[:, 0] * n_domains // side).astype(int), **options)


def slide_with_island(side, n_genes, depth, island_share=0.005, seed=0):
    """Five wavy bands and one round island. Depth varies fourfold, in bands that cross the true ones."""
    xy = square_grid(side)
    x, y = xy.T / side
    truth = (5 * (x + 0.04 * np.sin(9 * y))).clip(0, 4).astype(int)
    truth[np.hypot(x - 0.5, y - 0.3) < np.sqrt(island_share / np.pi)] = 5
    adata = planted(xy, truth, n_genes, depth / 0.625, seed)
    adata.X = thinned(adata.X, by_spot=0.625 + 0.375 * np.sin(14 * y))
    return adata


def thinned(counts, by_spot=1.0, by_gene=1.0, seed=0):
    """Each molecule is kept with the product of its spot's and its gene's chance."""
    counts, random, blocks = sparse.csr_matrix(counts), np.random.default_rng(seed), []
    by_spot, by_gene = np.broadcast_to(by_spot, counts.shape[0]), np.broadcast_to(by_gene, counts.shape[1])
    for start in range(0, counts.shape[0], 20_000):
        block = counts[start : start + 20_000].astype(np.float32)
        chance = np.repeat(by_spot[start : start + 20_000], np.diff(block.indptr)) * by_gene[block.indices]
        block.data = random.binomial(block.data.astype(int), chance.clip(max=1)).astype(np.float32)
        block.eliminate_zeros()
        blocks.append(block)
    return sparse.vstack(blocks, format="csr")


def with_batch_effect(adata, spread=0.3):
    """Half the depth, and a log-normal factor on each gene."""
    changed = adata.copy()
    changed.X = thinned(adata.X, by_gene=0.5 * np.random.default_rng(1).lognormal(0, spread, adata.n_vars))
    return changed


def ari(adata, reference="truth", key="adept"):
    both = adata.obs[[reference, key]].dropna()
    return adjusted_rand_score(both[reference], both[key])


def overlap_with_best_domain(adata, label):
    """The Jaccard index of a planted structure and the domain that covers most of it."""
    wanted = adata.obs["truth"] == label
    found = adata.obs["adept"] == adata.obs["adept"][wanted].mode()[0]
    return (wanted & found).sum() / (wanted | found).sum()


def uniform_tissue(depth_at, side=30, n_genes=500, seed=0):
    """Every spot draws from one profile. `depth_at` takes x and y from 0 to 1."""
    xy, profile = square_grid(side), np.random.default_rng(0).lognormal(0, 1.5, n_genes)
    counts = np.random.default_rng(seed).poisson(np.outer(depth_at(*xy.T / side), profile / profile.sum()))
    return AnnData(sparse.csr_matrix(counts.astype(np.float32)), obsm={"spatial": xy})


def named(adata, name):
    adata.uns["napari_adept"] = {"name": name}
    if "spatial" in adata.uns:
        adata.uns["spatial"] = dict(zip([name], adata.uns["spatial"].values()))
    return adata


def microarray():
    """Thirty uniform cores of three kinds."""
    core = np.repeat(np.arange(30), 49)
    adata = planted(np.tile(square_grid(7), (30, 1)) + 12 * np.c_[core % 6, core // 6], core % 3)
    adata.obs["core"] = core.astype(str)
    return adata


def study(patients_and_groups, fold=1, spread=0.3):
    """Two stripes in each section. Patients differ in every gene, and treatment raises one in the first stripe."""
    parts, random = [], np.random.default_rng(0)
    base = stripes(10, 2, n_genes=150, depth=3000)
    rates = base.to_df().groupby(base.obs["truth"], observed=True).transform("mean")
    effects = {patient: random.lognormal(0, spread, base.n_vars) for patient, _ in patients_and_groups}
    for number, (patient, group) in enumerate(patients_and_groups):
        own = rates * effects[patient]
        own.loc[base.obs["truth"] == "0", RAISED] *= fold if group == "treated" else 1
        parts.append(part := named(base.copy(), f"s{number}"))
        part.X, part.obs["patient"], part.obs["group"] = sparse.csr_matrix(random.poisson(own)), patient, group
    return combine(parts)


def with_a_deep_piece(real_data):
    """A whole section of cortex, and the white matter and layer 6 of another."""
    whole, other = (read_h5ad(real_data / "spatial" / f"dlpfc_{number}.h5ad") for number in (151673, 151675))
    return combine([named(whole, "whole"), named(other[other.obs["annotation"].isin(DEEP)].copy(), "piece")])


def misplaced_share(adata):
    whole, piece = (adata.obs[adata.obs["sample"] == name] for name in ("whole", "piece"))
    meaning = pd.crosstab(whole["adept"], whole["annotation"]).idxmax(axis=1)
    return 1 - piece["adept"].isin(meaning.index[meaning.isin(DEEP)]).mean()


def smooth_random_genes(xy, n_genes, reach, depth=None, seed=0):
    """Counts whose rates are noise, blurred over `reach` of the tissue's size."""
    random, places = np.random.default_rng(seed), (xy - xy.min(axis=0)) / np.ptp(xy, axis=0).max()
    knots = np.arange(-2 * reach, 1 + 2.5 * reach, reach / 2)
    across, down = (np.exp(-(((axis[:, None] - knots) / reach) ** 2)) for axis in places.T)
    noise = random.normal(size=(n_genes, len(knots), len(knots)))
    fields = np.column_stack([(across @ each * down).sum(axis=1) for each in noise])
    fields /= np.sqrt((across**2).sum(axis=1) * (down**2).sum(axis=1))[:, None]
    sizes = 1 if depth is None else (depth / np.median(depth))[:, None]
    return random.poisson(np.exp(0.6 * fields + random.normal(0.5, 1, n_genes)) * sizes).astype(np.float32)


def threads(xy):
    """Which positions lie in wavy threads that are a third of a spacing wide. A spot is half a spacing wide."""
    return (xy[..., 0] + 0.37 * xy[..., 1] + np.sin(xy[..., 1] / 2)) % 2.3 < 0.35


def threaded_tissue(side=22, pixels=16, seed=0):
    """With a simulated H&E, in which the threads are dark. It has glass around it and a round hole at (6, 6)."""
    random, xy = np.random.default_rng(seed), square_grid(side) + 3
    at = np.indices((pixels * (side + 5),) * 2, np.float32)[::-1].transpose(1, 2, 0) / pixels
    image = np.where(threads(at)[..., None], (90, 50, 130), (225, 150, 195)) + random.normal(0, 12, (*at.shape[:2], 1))
    image[(np.hypot(*(at - 6).transpose(2, 0, 1)) < 1.3) | (abs(at - side / 2 - 2.5).max(axis=2) > side / 2)] = 240
    xy = xy[np.hypot(*(xy - 6).T) > 1]
    offsets = square_grid(7) / 12 - 0.25
    shares = threads(xy[:, None] + offsets[np.hypot(*offsets.T) <= 0.25]).mean(axis=1)
    rates = random.lognormal(0.5, 0.7, (2, 200))
    counts = random.poisson(np.c_[1 - shares, shares] @ rates).astype(np.float32)
    obs = pd.DataFrame({"truth": pd.Categorical(np.where(shares > 0.4, "thread", "rest"))}).rename(index=str)
    entry = {"images": {"hires": image.clip(0, 255).astype(np.uint8)}, "scalefactors": {"tissue_hires_scalef": pixels}}
    return AnnData(counts, obs, obsm={"spatial": xy}, uns={"spatial": {"threads": entry}})
