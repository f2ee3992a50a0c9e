"""Genes at hidden spots against kriging without the image, and the image's effect on the domains.

python -m tests.benchmarks.histology DATA [--seeds N]
"""

import time
import warnings
from argparse import ArgumentParser
from itertools import product
from pathlib import Path

import numpy as np
from anndata import read_h5ad
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.stats import pearsonr
from sklearn.metrics import adjusted_rand_score

import napari_adept

SECTIONS = ("histology/her2st_B4", "histology/her2st_C2", "histology/her2st_C4", "histology/mob_st_rep12_he")
OTHERS = ("spatial/her2st_A1", "spatial/dlpfc_151675")
LABELLED = ("histology/mob_st_rep12_he", "spatial/her2st_A1")


def most_spatial(adata, n_genes=200):
    """Log-normalised, of the genes that a quarter of the spots have."""
    counts, xy = adata.to_df(), adata.obsm["spatial"]
    logged = np.log1p(counts.div(counts.sum(axis=1), axis=0) * counts.sum(axis=1).median())
    logged = logged.loc[:, (counts > 0).mean() >= 0.25]
    standard = ((logged - logged.mean()) / logged.std()).to_numpy()
    moran = (standard * standard[KDTree(xy).query(xy, 5)[1][:, 1:]].mean(axis=1)).mean(axis=0)
    return logged.iloc[:, np.argsort(-moran)[:n_genes]]


def mean_r(first, second):
    return np.nan_to_num(pearsonr(np.asarray(first), np.asarray(second))[0]).mean()


def best_kriging(xy, values, is_known):
    """Dense. Of 48 kernels and noise levels, the one that does best at the hidden spots themselves."""
    gaps, scores = cdist(xy, xy[is_known]) / np.median(KDTree(xy).query(xy, 2)[0][:, 1]), []
    for kernel, reach in product((lambda d: np.exp(-(d**2) / 2), lambda d: np.exp(-d)), (1, 2, 4, 8)):
        sizes, directions = np.linalg.eigh(kernel(gaps[is_known] / reach))
        turned = directions.T @ (values[is_known] - values[is_known].mean(axis=0))
        towards = kernel(gaps[~is_known] / reach) @ directions
        scores += [mean_r(towards / (sizes + noise) @ turned, values[~is_known]) for noise in (0.1, 0.3, 1, 2, 4, 10)]
    return max(scores)


def with_images(adata, change):
    changed = adata.copy()
    for entry in changed.uns["spatial"].values():
        entry["images"] = {name: change(pixels) for name, pixels in entry["images"].items() if change}
    return changed


def hidden_spots(adata, seed):
    """Mean r for kriging, and for ours with the image as it is, turned and absent."""
    truth, xy = most_spatial(adata), adata.obsm["spatial"]
    known = adata[is_known := np.random.default_rng(seed).random(len(adata)) < 0.5].copy()
    napari_adept.cluster(known, 6)
    kinds = known, with_images(known, lambda pixels: pixels[::-1, ::-1]), with_images(known, None)
    ours = (np.log1p(napari_adept.imputed(each, list(truth), at=xy[~is_known])) for each in kinds)
    return [best_kriging(xy, truth.to_numpy(), is_known), *(mean_r(each, truth[~is_known]) for each in ours)]


def agreement(adata):
    """Of the map's mean over each spot with the imputed values, for the 20 most spatial genes. And the seconds."""
    napari_adept.cluster(adata, 6)
    (entry,), genes, xy = adata.uns["spatial"].values(), list(most_spatial(adata, 20)), adata.obsm["spatial"]
    ring = np.exp(2j * np.pi * np.arange(6) / 6).view(float).reshape(-1, 2)
    offsets, times = np.vstack([(0, 0), 0.38 * entry["scalefactors"]["spot_diameter_fullres"] * ring]), [time.time()]
    for gene in genes[:2]:
        napari_adept.imputed(adata, gene, at=xy)
        times.append(time.time())
    means = np.mean([napari_adept.imputed(adata, genes, at=xy + offset) for offset in offsets], axis=0)
    r = pearsonr(means, napari_adept.imputed(adata, genes).to_numpy())[0]
    return f"agreement {np.median(r):.3f}, least {r.min():.3f}; seconds {np.diff(times).round(2)}"


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=4)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for section in SECTIONS + OTHERS:
        adata = read_h5ad(args.folder / f"{section}.h5ad")
        scores = np.mean([hidden_spots(adata, seed) for seed in range(args.seeds)], axis=0)
        print(section, "kriging {:.3f}, ours {:.3f}, turned {:.3f}, no image {:.3f};".format(*scores), agreement(adata))
    for section, uses_image in product(LABELLED, (False, True)):
        adata, scores = read_h5ad(args.folder / f"{section}.h5ad"), []
        truth = adata.obs["annotation"].dropna()
        for seed in range(args.seeds):
            napari_adept.cluster(adata, truth.nunique(), use_histology=uses_image, seed=seed)
            scores.append(adjusted_rand_score(truth, adata.obs["adept"][truth.index].astype(str)))
        print(f"{section}, use_histology={uses_image}: ARI {np.mean(scores):.3f}")


if __name__ == "__main__":
    main()
