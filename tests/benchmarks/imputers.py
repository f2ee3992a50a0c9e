"""The imputers under test. Each takes an AnnData of counts and returns cells x genes, up to a factor per cell."""

import subprocess
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from anndata import AnnData
from scipy.io import mmwrite

import napari_adept
from tests.tissues import thinned


def shares(matrix):
    return matrix / matrix.sum(axis=1, keepdims=True).clip(min=1e-12)


def with_counts(adata, counts):
    return AnnData(counts, var=adata.var[[]], obsm={name: adata.obsm[name] for name in adata.obsm if name == "spatial"})


def held_out_gain(estimate, visible, hidden):
    """Multinomial nats per hidden molecule above the average profile. 1% of it is mixed into every estimate."""
    average, hidden = shares(np.asarray(visible.sum(axis=0)) + 0.5)[0], hidden.tocoo()
    ratios = shares(estimate)[hidden.row, hidden.col] / average[hidden.col]
    return float(hidden.data @ np.log(0.99 * ratios + 0.01) / hidden.data.sum())


def none(adata):
    return adata.X.toarray().astype(np.float32)


def sae(adata, preset="default"):
    copy = with_counts(adata, adata.X)
    napari_adept.sae_impute(copy, preset=preset)
    return copy.layers["sae_impute"]


def magic(adata, power=1.0, **settings):
    """On normalised counts to this power. Its documentation has square roots, but some measures favour 1."""
    from magic import MAGIC

    counts = none(adata)
    estimate, detected = np.zeros_like(counts), counts.any(axis=0)
    values = (shares(counts[:, detected]) * np.median(counts.sum(axis=1))) ** power
    fitted = MAGIC(random_state=0, verbose=0, n_jobs=-1, **settings).fit_transform(values, genes="all_genes")
    estimate[:, detected] = fitted ** (1 / power)
    return estimate


def tuned_magic(adata):
    """Neighbours and diffusion steps chosen on a further split of the visible counts, on the linear scale."""
    part = thinned(adata.X, 0.9, seed=5)
    grid = [{"knn": knn, "t": steps} for knn, steps in product((5, 15, 40), (1, 3, 7))]
    best = max(grid, key=lambda each: held_out_gain(magic(with_counts(adata, part), **each), part, adata.X - part))
    return magic(adata, **best)


def saver(adata, rscript):
    with TemporaryDirectory() as folder:
        counts, estimate = Path(folder, "counts.mtx"), Path(folder, "estimate.csv")
        mmwrite(counts, adata.X.T)
        subprocess.run([rscript, Path(__file__).with_name("saver.R"), counts, estimate], check=True)
        return np.loadtxt(estimate, delimiter=",").T


IMPUTERS = {
    "none": none,
    "default": sae,
    "paper": partial(sae, preset="paper"),
    "MAGIC": magic,
    "MAGIC, root": partial(magic, power=0.5),
}
