"""A run's result, and how it is written into the AnnData."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique
from scipy import sparse

from napari_adept.data import keys
from napari_adept.data.expression import Expression
from napari_adept.data.limits import available_memory
from napari_adept.errors import InputError
from napari_adept.progress import Progress, Steps
from napari_adept.sae.model import SaeModel

LARGEST_LAYER_BYTES = 2_000_000_000
_BLOCK_ENTRIES = 500_000


@dataclass(frozen=True)
class SaeResult:
    barcodes: pd.Index
    model: SaeModel
    layer: np.ndarray | None
    record: dict[str, Any]

    def store(self, adata: AnnData) -> None:
        if not adata.obs_names.equals(self.barcodes):
            raise InputError("The cells changed while SAE-Impute was running: run it again.")
        self.model.store(adata, self.record)
        if self.layer is not None:
            adata.layers[keys.SAE_IMPUTE] = self.layer
        elif keys.SAE_IMPUTE in adata.layers:
            del adata.layers[keys.SAE_IMPUTE]


def dense_layer(adata: AnnData, expression: Expression, model: SaeModel) -> Steps[np.ndarray | None]:
    """Every gene of every cell, or None where that would not fit. Features that are not genes pass through.

    Sets the model's `balance` on the way, so that genes on demand match the layer.
    """
    if 4 * adata.n_obs * adata.n_vars > min(LARGEST_LAYER_BYTES, available_memory() / 2):
        return None
    layer, counts = np.zeros(adata.shape, dtype=np.float32), expression.rows()
    columns = expression.genes.get_indexer(make_index_unique(adata.var_names.astype(str)))
    is_same = np.array_equal(columns, np.arange(len(expression.genes)))
    step = max(1, _BLOCK_ENTRIES // len(expression.genes))
    for start in range(0, adata.n_obs, step):
        yield Progress("Imputing", start, adata.n_obs)
        rows = slice(start, start + step)
        imputed, model.balance[rows] = model.of_cells(rows).rebalanced(counts[rows].toarray())
        layer[rows] = imputed if is_same else imputed[:, columns]
    if (columns < 0).any():
        others = adata.layers.get(expression.name, adata.X)[:, columns < 0]
        layer[:, columns < 0] = others.toarray() if sparse.issparse(others) else others
    return layer
