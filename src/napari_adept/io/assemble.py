"""What the readers of counts share."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique
from scipy import sparse

from napari_adept.data.source import add_note
from napari_adept.errors import InputError
from napari_adept.io.id_matching import as_text


def counts_table(values: sparse.csr_matrix, spots: Any, genes: Any, path: Path) -> AnnData:
    spots = as_text(spots)
    if spots.has_duplicates:
        raise InputError(f"{path.name} lists {spots[spots.duplicated()][0]!r} twice: give each spot its own id.")
    return AnnData(values, obs=pd.DataFrame(index=spots), var=pd.DataFrame(index=make_index_unique(as_text(genes))))


def drop_features(adata: AnnData, unwanted: np.ndarray) -> AnnData:
    if not unwanted.any():
        return adata
    kept = adata[:, ~unwanted].copy()
    add_note(kept, f"{unwanted.sum():,} control or antibody features were left out.")
    return kept
