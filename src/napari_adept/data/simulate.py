"""A simulated tissue with known domains, for trying the plugin offline and for tests."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import ndimage, sparse

from napari_adept.data import keys
from napari_adept.data.source import set_source

NAME = "simulated tissue"
DOMAINS = ("Layer 1", "Layer 2", "Layer 3", "Layer 4", "Layer 5", "Deep zone", "Tumour")
_MARKER_PREFIXES = ("L1", "L2", "L3", "L4", "L5", "DEEP", "TUM")
_LAYER_BORDERS = (0.16, 0.24, 0.46, 0.62, 0.8)
_NUCLEUS_DENSITY = (0.002, 0.03, 0.01, 0.02, 0.012, 0.005, 0.06)
_EOSIN = np.array([0.05, 0.42, 0.22])
_HAEMATOXYLIN = np.array([0.9, 1.25, 0.5])
_IMAGE_PIXELS = 900
_SPOT_PITCH_UM = 100


def simulate(n_spots: int = 2500, n_genes: int = 600, depth: float = 1200, seed: int = 0) -> AnnData:
    """Simulate a Visium-like section: curved layers, a tumour-like island and an H&E-like image.

    `obs["truth"]` holds the planted domains. Genes such as `L2-1` and `TUM-1` mark them.
    """
    random = np.random.default_rng(seed)
    pitch = np.sqrt(0.68 / n_spots / np.sin(np.pi / 3))
    row, column = np.indices((int(1.16 / pitch), int(1 / pitch))).reshape(2, -1)
    unit_xy = np.column_stack([(column + row % 2 / 2) * pitch, row * pitch * np.sin(np.pi / 3)])
    unit_xy = unit_xy[_domain_at(*unit_xy.T) >= 0]
    truth = _domain_at(*unit_xy.T)
    counts, genes = simulate_counts(truth, _MARKER_PREFIXES, n_genes, depth, random)

    adata = AnnData(
        counts,
        obs=pd.DataFrame(
            {"truth": pd.Categorical.from_codes(truth, pd.Index(DOMAINS))},
            index=[f"spot-{number}" for number in range(len(truth))],
        ),
        var=pd.DataFrame(index=genes),
    )
    width_um = _SPOT_PITCH_UM / pitch
    adata.obsm[keys.SPATIAL] = unit_xy * width_um
    factors = {
        "tissue_hires_scalef": _IMAGE_PIXELS / width_um,
        "spot_diameter_fullres": 65.0,
        "microns_per_pixel": 1.0,
    }
    adata.uns[keys.SPATIAL] = {NAME: {"images": {"hires": _stain(random)}, "scalefactors": factors}}
    set_source(adata, name=NAME, platform="Simulated")
    return adata


def simulate_counts(
    truth: np.ndarray, prefixes: tuple[str, ...], n_genes: int, depth: float, random: np.random.Generator
) -> tuple[sparse.csr_matrix, list[str]]:
    """Poisson counts at uneven depth. A fifth of the genes are four times higher in one domain each."""
    markers_each = max(1, n_genes // 5 // len(prefixes))
    genes = [f"{prefix}-{number + 1}" for prefix in prefixes for number in range(markers_each)]
    profiles = np.tile(random.lognormal(0, 1, n_genes), (len(prefixes), 1))
    profiles[np.arange(len(genes)) // markers_each, np.arange(len(genes))] *= 4
    genes += [f"GENE-{number + 1}" for number in range(n_genes - len(genes))]
    totals = random.poisson(depth * random.lognormal(-0.06, 0.35, len(truth)))
    blocks, spots = [], []
    # Drawing molecules rather than matrix entries keeps a large, shallow slide sparse throughout.
    for code, profile in enumerate(profiles):
        members = np.flatnonzero(truth == code)
        for chunk in np.array_split(members, 1 + totals[members].sum() // 5_000_000):
            drawn = np.repeat(
                np.arange(n_genes, dtype=np.int32),
                random.multinomial(totals[chunk].sum(), profile / profile.sum()),
            )
            random.shuffle(drawn)
            entries = np.ones(len(drawn), np.float32), drawn, np.r_[0, np.cumsum(totals[chunk])]
            blocks.append(sparse.csr_matrix(entries, shape=(len(chunk), n_genes)))
            blocks[-1].sum_duplicates()
            spots.append(chunk)
    return sparse.vstack(blocks, format="csr")[np.argsort(np.concatenate(spots))], genes


def _domain_at(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """On the unit square; -1 off the tissue."""
    domain = np.digitize(y - 0.06 * np.sin(5 * x) + 0.03, _LAYER_BORDERS)
    domain[np.hypot(x - 0.68, y - 0.56) < 0.11] = len(DOMAINS) - 1
    domain[np.abs(x - 0.5) ** 3 + np.abs(y - 0.5) ** 3 > 0.44**3] = -1
    return domain


def _stain(random: np.random.Generator) -> np.ndarray:
    y, x = np.indices((_IMAGE_PIXELS, _IMAGE_PIXELS)) / _IMAGE_PIXELS
    domain = _domain_at(x, y)
    nuclei = ndimage.gaussian_filter(1.0 * (random.random(x.shape) < np.take(_NUCLEUS_DENSITY, domain)), 1)
    cytoplasm = 1 + 2.5 * ndimage.gaussian_filter(random.normal(size=x.shape), 3)
    density = cytoplasm[..., None] * _EOSIN + 5 * nuclei[..., None] * _HAEMATOXYLIN
    return (246 * np.exp(-density.clip(0) * ndimage.gaussian_filter(1.0 * (domain >= 0), 2)[..., None])).astype(
        np.uint8
    )
