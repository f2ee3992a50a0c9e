"""SAE-Impute against no imputation, MAGIC and SAVER.

python -m tests.benchmarks.imputation SINGLE_CELL_FOLDER VISIUM.h5ad [--only ...] [--rscript PATH]
"""

import warnings
from argparse import ArgumentParser
from functools import partial
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from scipy import sparse, stats
from scipy.spatial.distance import cdist, pdist
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score, f1_score, roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import napari_adept
from tests.benchmarks.imputers import IMPUTERS, held_out_gain, none, saver, shares, tuned_magic, with_counts
from tests.benchmarks.measuring import Measured, in_fresh_process, show
from tests.tissues import stripes, thinned

WITH_REFERENCE = ("baron_saver", "lamanno_saver")


def load(args, name):
    """Sets with a reference keep it in a layer, and SAVER's published draw from it becomes X."""
    adata = anndata.read_h5ad(args.visium if name == args.visium.stem else args.folder / f"{name}.h5ad")
    if "saver_downsampled" in adata.layers:
        adata.layers["reference"], adata.X = adata.X, adata.layers.pop("saver_downsampled")
    adata.X = sparse.csr_matrix(adata.X, dtype=np.float32)
    return adata


def logged(matrix, depth=1000):
    return np.log1p(shares(matrix) * depth)


def components(matrix):
    return PCA(10, random_state=0).fit_transform(logged(matrix))


def held_out(args):
    rows = {}
    for name in [*sorted(path.stem for path in args.folder.glob("*.h5ad")), args.visium.stem]:
        adata = load(args, name)
        visible = with_counts(adata, thinned(adata.X, 0.8, seed=1))
        imputers = {**IMPUTERS, "MAGIC, tuned": tuned_magic}
        rows[name] = {key: held_out_gain(run(visible), visible.X, adata.X - visible.X) for key, run in imputers.items()}
    show("Held-out gain, nats per molecule", pd.DataFrame(rows).T)


def recovery(args):
    rows, imputers = {}, IMPUTERS | ({"SAVER": partial(saver, rscript=args.rscript)} if args.rscript else {})
    for name in WITH_REFERENCE:
        adata = load(args, name)
        reference = shares(adata.layers["reference"].toarray())
        for key, run in imputers.items():
            estimate = shares(run(adata).astype(float))
            per_gene, per_cell = (
                np.nan_to_num(stats.pearsonr(estimate, reference, axis=axis)[0]).mean() for axis in (0, 1)
            )
            distances = _distance_correlation(components(estimate), components(reference))
            rows[name, key] = {"per-gene r": per_gene, "per-cell r": per_cell, "distance correlation": distances}
        napari_adept.sae_impute(adata)
        chance, zeros = napari_adept.sae_imputed(adata, adata.var_names, dropout=True).to_numpy(), none(adata) == 0
        rows[name, "default"]["dropout AUC"] = roc_auc_score(reference[zeros] > 0, chance[zeros])
    show("Against the reference", pd.DataFrame(rows).T)


def _distance_correlation(first, second):
    distances = [cdist(points, points) for points in (first, second)]
    a, b = (d - d.mean(axis=0) - d.mean(axis=1)[:, None] + d.mean() for d in distances)
    return np.sqrt((a * b).mean() / np.sqrt((a * a).mean() * (b * b).mean()))


def false_signal(args):
    """Depth-normalised values of a tenth of the genes are shuffled across cells, and counts drawn from them."""
    rows = {}
    for name in ("baron_saver", "pbmc_zheng_sorted"):
        adata, random = load(args, name), np.random.default_rng(0)
        counts, types = none(adata), adata.obs["annotation"].to_numpy()
        depth, detected = counts.sum(axis=1, keepdims=True), np.flatnonzero((counts > 0).mean(axis=0) > 0.05)
        genes = random.choice(detected, len(detected) // 10, replace=False)
        counts[:, genes] = random.poisson(random.permuted(counts[:, genes] / depth, axis=0) * depth)
        common = [kind for kind in pd.unique(types) if (types == kind).sum() >= 30]
        for key, run in IMPUTERS.items():
            values = shares(run(with_counts(adata, sparse.csr_matrix(counts))))[:, genes]
            groups = [values[types == kind] for kind in common]
            significant = stats.false_discovery_control(np.nan_to_num(stats.kruskal(*groups)[1], nan=1)) < 0.05
            effect = np.abs(
                np.log2(np.array([group.mean(axis=0) for group in groups]) / values.mean(axis=0) + 1e-3)
            ).max(axis=0)
            rows[name, key] = {
                "significant": significant.mean(),
                "and 1.5-fold": (significant & (effect > np.log2(1.5))).mean(),
                "median largest log2 fold": np.nanmedian(effect),
            }
    show("Share of shuffled genes that differ between cell types", pd.DataFrame(rows).T)


def cell_types(args):
    rows = {}
    for name in ("baron_saver", "pbmc_zheng_sorted"):
        adata = load(args, name)
        types = adata.obs["annotation"]
        truth = (
            {"the reference": lambda each: each.layers["reference"].toarray()} if "reference" in adata.layers else {}
        )
        for key, run in (IMPUTERS | truth).items():
            estimate = run(adata)
            points = components(estimate)
            fits = [KMeans(types.nunique(), n_init=3, random_state=seed).fit_predict(points) for seed in range(20)]
            rows[name, key] = {"ARI": np.mean([adjusted_rand_score(types, labels) for labels in fits])}
            if "reference" in adata.layers:
                pair = [(types == kind).to_numpy() for kind in types.value_counts().index[:2]]
                found, true = (_top_differences(m, *pair) for m in (estimate, adata.layers["reference"].toarray()))
                rows[name, key]["top 200 DE genes recovered"] = len(found & true) / len(true)
    show("Cell types", pd.DataFrame(rows).T)


def _top_differences(matrix, first, second):
    """By Welch's t between the two largest cell types."""
    values = logged(matrix)
    return set(
        np.argsort(-np.nan_to_num(np.abs(stats.ttest_ind(values[first], values[second], equal_var=False)[0])))[:200]
    )


def masking(args):
    """Non-zero counts of the reference are set to zero. A zero is called a dropout where the estimate reaches 0.5."""
    adata, rows = load(args, WITH_REFERENCE[0]), {}
    reference = adata.layers["reference"].toarray().astype(np.float32)
    for share in (0.3, 0.4, 0.5):
        masked = (reference > 0) & (np.random.default_rng(0).random(reference.shape) < share)
        counts = np.where(masked, 0, reference)
        for key, run in IMPUTERS.items():
            estimate = shares(run(with_counts(adata, sparse.csr_matrix(counts)))) * counts.sum(axis=1, keepdims=True)
            error = np.abs(np.log1p(estimate[masked]) - np.log1p(reference[masked])).mean()
            rows[share, key] = {
                "F1": f1_score(masked[counts == 0], estimate[counts == 0] >= 0.5),
                "MAE of log1p": error,
            }
    show("Masking Baron's reference", pd.DataFrame(rows).T)


def trajectories(args):
    """Order: rank correlation of distances in the embedding with those between mixing proportions, along the path.

    Overlap: how often a cell past the branch point has its five nearest cells mostly in the other branch.
    """
    rows = []
    for path in sorted(args.folder.glob("mixology*.h5ad")):
        adata = load(args, path.stem)
        on_path = (adata.obs["traj"] == "YES").to_numpy()
        mix = adata.obs[["H2228_prop", "H1975_prop", "HCC827_prop"]].to_numpy(float)[on_path]
        branch = np.sign(mix[:, 1] - mix[:, 2])
        for key, run in IMPUTERS.items():
            points = components(run(adata))[on_path, :2]
            overlap = 1 - cross_val_score(KNeighborsClassifier(), points[branch != 0], branch[branch != 0]).mean()
            rows.append(
                {"method": key, "order": stats.spearmanr(pdist(points), pdist(mix))[0], "branch overlap": overlap}
            )
    show("Mixology, mean of the sets", pd.DataFrame(rows).groupby("method", sort=False).mean())


def _time(args, name, copies, key):
    adata = load(args, name)
    adata = with_counts(
        adata, sparse.vstack([thinned(adata.X, 0.95, seed=n) for n in range(copies)]) if copies > 1 else adata.X
    )
    IMPUTERS[key](stripes())  # warm
    with Measured() as cost:
        IMPUTERS[key](adata) if key == "MAGIC" else napari_adept.sae_impute(adata)
    return {"seconds": cost.seconds, "GB": cost.gigabytes}


def speed(args):
    cases = ("baron_saver", 1), ("baron_saver", 10), ("pbmc_zheng_sorted", 1), (args.visium.stem, 1)
    runs = [*((*case, key) for case in cases for key in ("default", "MAGIC")), ("pbmc_zheng_sorted", 10, "default")]
    show("Time and memory", pd.DataFrame({run: in_fresh_process(_time, args, *run) for run in runs}).T)


def main():
    measures = {
        each.__name__: each for each in (held_out, recovery, false_signal, cell_types, masking, trajectories, speed)
    }
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("visium", type=Path)
    parser.add_argument("--only", nargs="+", choices=list(measures), default=list(measures))
    parser.add_argument("--rscript", help="an Rscript that has SAVER, which takes minutes for each set")
    parser.add_argument("--skip", nargs="+", choices=list(IMPUTERS), default=[], help="imputers to leave out")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in args.skip:
        del IMPUTERS[name]
    for name in args.only:
        measures[name](args)


if __name__ == "__main__":
    main()
