"""ADEPT's imputed genes and its markers, against the counts.

python -m tests.benchmarks.genes DATA [--only ...]
"""

import warnings
from argparse import ArgumentParser
from itertools import product
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial import KDTree
from sklearn.metrics import roc_auc_score

import napari_adept
from napari_adept.io.combine import combine
from tests.benchmarks.imputers import held_out_gain
from tests.benchmarks.measuring import show
from tests.tissues import thinned

SECTIONS = ("dlpfc_151673", "dlpfc_151675", "xenium_breast_idc", "her2st_H1", "pdac_A_st")
LAYERS = {"RASGRF2": "Layer2", "PCP4": "Layer5", "NTNG2": "Layer6", "MBP": "WM", "RORB": "Layer4"}


def load(data, name):
    adata = anndata.read_h5ad(data / "spatial" / f"{name}.h5ad")
    adata.X = sparse.csr_matrix(adata.X, dtype=np.float32)
    return adata


def with_genes(adata, counts):
    """The sample with further genes, and their names."""
    names = [f"planted {number}" for number in range(counts.shape[1])]
    matrix = sparse.hstack([adata.X, counts.astype(np.float32)], format="csr")
    var = pd.DataFrame(index=[*adata.var_names, *names])
    return anndata.AnnData(matrix, var=var, obsm={"spatial": adata.obsm["spatial"]}), names


def held_out(data):
    gains = {}
    for name in SECTIONS:
        adata = load(data, name)
        whole, adata.X = adata.X, thinned(adata.X, 0.8, seed=1)
        napari_adept.cluster(adata, adata.obs["annotation"].nunique())
        estimate = napari_adept.imputed(adata, adata.var_names, own_depth=True).to_numpy()
        gains[name] = 1000 * held_out_gain(estimate, adata.X, whole - adata.X)
    show("Held-out gain, thousandths of a nat per molecule", {"gain": gains})


def foci(data):
    """Each is a gene of its own, added after the run: on five places, over a background of so many counts a spot."""
    adata, random = load(data, SECTIONS[0]), np.random.default_rng(0)
    napari_adept.cluster(adata, 7)
    xy, depth, rows = adata.obsm["spatial"], adata.X.sum(axis=1).A1, []
    for background, n_spots, count, _ in product((0, 0.1, 0.5, 2), (10, 30, 60), (4, 20), range(5)):
        focus, counts = (
            KDTree(xy).query(random.choice(xy), n_spots)[1],
            random.poisson(background * depth / np.median(depth)),
        )
        counts[focus] += random.poisson(count, n_spots)
        planted, names = with_genes(adata, counts[:, None])
        planted.obs, planted.obsm, planted.uns = adata.obs, dict(adata.obsm), adata.uns
        estimate = napari_adept.imputed(planted, names, own_depth=True).to_numpy()
        rows.append({"background": background, "kept": estimate[focus].sum() / counts[focus].sum()})
    show("Share of a planted focus that is kept", pd.DataFrame(rows).groupby("background")["kept"].agg(["min", "mean"]))


def samples(data):
    knockout = load(data, "dlpfc_151675")
    knockout.X = sparse.csr_matrix(knockout.X.multiply(np.asarray(knockout.var_names != "MBP")[None]))
    studies = {
        "MBP": [load(data, "dlpfc_151673"), knockout],
        "ERBB2": [load(data, f"her2st_{name}") for name in ("A1", "B1", "F1", "H1")],
    }
    for gene, parts in studies.items():
        napari_adept.cluster(adata := combine(parts), 7)
        estimate = napari_adept.imputed(adata, adata.var_names, own_depth=True)
        measured, imputed = (each.groupby(adata.obs["sample"].array).sum() for each in (adata.to_df(), estimate))
        worst = (imputed / measured - 1).abs()[measured >= 100].max(axis=None)
        show(
            f"Totals of {gene}. The worst gene's is off by {worst:.2%}",
            {"measured": measured[gene], "imputed": imputed[gene]},
        )


def layers(data):
    adata, random = load(data, "dlpfc_151675"), np.random.default_rng(0)
    counts, depth = adata[:, list(LAYERS)].X.toarray(), adata.X.sum(axis=1).A
    labels, nearest = adata.obs["annotation"], KDTree(adata.obsm["spatial"]).query(adata.obsm["spatial"], 7)[1][:, 1:]
    adata, shuffled = with_genes(adata, random.poisson(random.permuted(counts / depth, axis=0) * depth))
    napari_adept.cluster(adata, 7)
    values, known = napari_adept.imputed(adata, [*LAYERS, *shuffled]), labels.notna().to_numpy()
    smoothness = values.apply(lambda gene: np.corrcoef(np.repeat(gene, 6), gene.to_numpy()[nearest].ravel())[0, 1])
    rows = {
        gene: {
            "AUC": roc_auc_score(labels[known] == layer, values[gene][known]),
            "r with neighbours": smoothness[gene],
            "shuffled": smoothness[twin],
        }
        for (gene, layer), twin in zip(LAYERS.items(), shuffled)
    }
    show("Layer markers of DLPFC 151675", pd.DataFrame(rows).T)


def null_markers(data):
    """Every spot draws from the section's mean profile at its own depth, and the annotated regions are tested."""
    rows = {}
    for name, dispersion in product(SECTIONS, (0, 0.5)):
        adata, random = load(data, name), np.random.default_rng(0)
        expected = adata.X.sum(axis=1).A * adata.X.sum(axis=0).A / adata.X.sum(dtype=float)
        expected = expected * random.gamma(1 / dispersion, dispersion, expected.shape) if dispersion else expected
        adata.X = sparse.csr_matrix(random.poisson(expected))
        table = napari_adept.markers(adata, key="annotation")
        rows[name, dispersion] = {column: 100 * (table[column] < 0.05).mean() for column in ("p", "p_adjusted")}
    show("Per cent of null tests under .05, by dispersion", pd.DataFrame(rows).T)


def main():
    measures = {each.__name__: each for each in (held_out, foci, samples, layers, null_markers)}
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=list(measures), default=list(measures))
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in args.only:
        measures[name](args.data)


if __name__ == "__main__":
    main()
