"""Write the simulated result that stands for a released format. Run it at the commit that releases the format.

python tests/saved/write_result.py tests/saved/format_1.h5ad    # as run at commit 3510656
"""

import sys

import anndata
import numpy as np

import napari_adept
from napari_adept.analysis import edits, manifold
from napari_adept.data.domains import Domains

left, right = (napari_adept.simulate(130, 42, seed=seed) for seed in (0, 1))
right.obsm["spatial"] += [2000, 0]
adata = anndata.concat([left, right], label="patient", keys=["A", "B"], index_unique="-")
(entry,) = left.uns["spatial"].values()
entry["images"]["hires"] = entry["images"]["hires"][::15, ::15].copy()
entry["scalefactors"]["tissue_hires_scalef"] /= 15
entry["metadata"] = {"alignment": {"shift_x": 12.0}}
adata.uns["spatial"] = {"A": entry}

napari_adept.cluster(adata, 4, sample_key="patient")
edits.History(adata).apply(edits.rename(Domains.read(adata, "adept"), "1", "First try"))
napari_adept.cluster(adata, 6, sample_key="patient", seed=1, epochs=12)
napari_adept.recut(adata, 5)
history = edits.History(adata)
history.apply(edits.rename(Domains.read(adata, "adept"), "2", "Größe / 2"))
history.apply(edits.recolor(Domains.read(adata, "adept"), "3", "#123456"))
history.set_excluded(np.arange(adata.n_obs) < 6)
adata.obsm["X_adept_umap"] = manifold.umap(adata)
napari_adept.sae_impute(adata)
adata.uns["napari_adept"] = {"name": "simulated pair", "view": {"gene": "TUM-1", "kind": "imputed"}}
napari_adept.save(adata, sys.argv[1])
