"""Antibody counts, which can be viewed but take no part in any method or test."""

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique

from napari_adept.data import keys

_FEATURE_TYPES = ("Antibody Capture", "Protein Expression")
_MARK = " (antibody)"


def antibody_counts(adata: AnnData) -> pd.DataFrame:
    """Spots x antibodies, from where reading put them or from among the features of `X`."""
    if isinstance(kept := adata.obsm.get(keys.ANTIBODIES), pd.DataFrame):
        return kept
    columns = np.flatnonzero(adata.var.get("feature_types", pd.Series()).isin(_FEATURE_TYPES))
    if not len(columns) or adata.X is None or len(columns) == adata.n_vars:
        return pd.DataFrame(index=adata.obs_names)
    names = make_index_unique(adata.var_names[columns].str.replace("/", "_")) + _MARK
    return adata[:, columns].to_df().set_axis(names, axis=1).astype(np.float32)
