"""Suggested names against published regions, and the genes at a border.

python -m tests.benchmarks.biology DATA [--details]
"""

import re
import time
import warnings
from argparse import ArgumentParser
from collections import Counter
from pathlib import Path

import numpy as np
from anndata import AnnData
from scipy.stats import spearmanr

import napari_adept
from tests.benchmarks.scaling import tile
from tests.tissues import smooth_random_genes

ASKED = ("her2st_A1", "her2st_B1", "her2st_F1", "her2st_H1", "xenium_breast_idc", "dlpfc_151673", "dlpfc_151675")
OTHERS = ("dlpfc_151674", "pdac_A_st", "starmap_BY3_1k", "starmap_mpfc_BZ5", "osmfish_sscortex")
COMPARTMENTS = {
    "cancer|dcis|tumor|glands|epithelium|pancreatic": "Epithelial",
    "connective|stroma": "Stroma",
    "adipose": "Fat",
    "immune": "Immune",
    "vessels": "Blood vessels",
    "wm|cc|white|capsule": "White matter",
    "layer ?1|l1": "Astrocytes",
    "layer|l[2-6]|hpc|hippocampus": "Neurons",
}
"""By the words of a published label, how a right name begins."""
LAYER_MARKERS = ("MBP", "PLP1", "KRT17", "CCK", "PCP4", "NEFM", "ENC1", "HPCAL1", "CUX2")


def names(folder, sections, n_shuffles=20, shows_details=False):
    tally = Counter()
    for section in sections:
        adata = napari_adept.read(folder / "spatial" / f"{section}.h5ad")
        sizes, suggested = adata.obs["annotation"].value_counts(), napari_adept.suggest_names(adata, key="annotation")
        for region, (name, genes, z) in suggested.iterrows():
            right = next((v for words, v in COMPARTMENTS.items() if re.search(words, region.lower())), None)
            if sizes[region] >= 10 and right:
                tally.update(regions=1, named=bool(genes), right=bool(genes) and name.startswith(right))
                if shows_details:
                    print(f"{section} {region}: {name} ({genes}) {z:.1f}")
        for seed in range(n_shuffles):
            adata.var_names = np.random.default_rng(seed).permutation(adata.var_names)
            shuffled = napari_adept.suggest_names(adata, key="annotation")["name"]
            tally.update({"shuffled": len(shuffled), "named when shuffled": int(shuffled.notna().sum())})
    return tally


def borders(folder):
    for section in ("dlpfc_151673", "dlpfc_151675"):
        adata, start = napari_adept.read(folder / "spatial" / f"{section}.h5ad"), time.perf_counter()
        genes = napari_adept.border_genes(adata, "WM", key="annotation").set_index("gene")
        seconds, distances = time.perf_counter() - start, napari_adept.distance_to(adata, "WM", key="annotation")
        layers = adata.obs["annotation"].astype(str).str[-1].replace("M", "7")
        order = spearmanr(distances[layers.str.isdigit()], -layers[layers.str.isdigit()].astype(int))[0]
        called = list(genes.index[genes["p_adjusted"] < 0.05])
        ranks = {
            gene: called.index(gene) + 1 if gene in called else None for gene in LAYER_MARKERS if gene in genes.index
        }
        print(f"{section}: {seconds:.2f} s, Spearman {order:.3f}, {len(called)} of {len(genes)} called, ranks {ranks}")
    for section, domain in ("dlpfc_151673", "WM"), ("her2st_H1", "invasive cancer"), ("xenium_breast_idc", "DCIS"):
        real = napari_adept.read(folder / "spatial" / f"{section}.h5ad")
        for reach in (0.02, 0.05, 0.15, 0.4):
            counts = smooth_random_genes(real.obsm["spatial"], 500, reach, real.obs["adept_depth"].to_numpy())
            null = AnnData(counts, obs=real.obs[["annotation"]], obsm={"spatial": real.obsm["spatial"]})
            genes = napari_adept.border_genes(null, domain, key="annotation")
            shares = (genes[["p", "p_adjusted"]] < 0.05).mean()
            print(f"{section}, smooth over {reach}: p {shares['p']:.1%}, adjusted {shares['p_adjusted']:.1%}")
    slide = napari_adept.read(folder / "vendor/xenium_mouse_brain_ctx_hp")
    napari_adept.cluster(slide, 12)
    slide = tile(slide)
    slide.uns["napari_adept"] = {"sample_key": "none"}
    for call in (napari_adept.distance_to, napari_adept.border_genes):
        start = time.perf_counter()
        call(slide, "5")
        print(f"{slide.n_obs:,} cells, {call.__name__}: {time.perf_counter() - start:.1f} s")


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--details", action="store_true")
    parser.add_argument("--only", choices=("names", "borders"))
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for sections in (ASKED, OTHERS) if args.only != "borders" else ():
        print(names(args.folder, sections, shows_details=args.details))
    if args.only != "names":
        borders(args.folder)


if __name__ == "__main__":
    main()
