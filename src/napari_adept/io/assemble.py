"""What the readers share: joining a matrix to its positions, and setting controls aside."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique
from scipy import sparse

from napari_adept.data import keys
from napari_adept.data.source import add_note
from napari_adept.errors import InputError


def as_text(ids: Any) -> pd.Index:
    return pd.Index([value.decode() if isinstance(value, bytes) else str(value) for value in ids], dtype=object)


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


def place(adata: AnnData, ids: Any, xy: np.ndarray, path: Path, details: pd.DataFrame | None = None) -> AnnData:
    """Join positions by id, never by order. Spots that the table lacks are left out, with a note."""
    table = pd.DataFrame({"id": as_text(ids), "x": xy[:, 0], "y": xy[:, 1]})[
        np.isfinite(xy).all(axis=1)
    ].drop_duplicates()
    if (repeated := table["id"].duplicated()).any():
        raise InputError(
            f"{path.name} gives {table['id'][repeated].iloc[0]!r} two positions: keep one sample in each file."
        )
    found = match_ids(adata.obs_names, pd.Index(table["id"]))
    if (found < 0).all():
        raise InputError(
            f"No id in {path.name} matches the matrix, whose first is {adata.obs_names[0]!r}: "
            "check that both files come from the same sample."
        )
    if n_missing := int((found < 0).sum()):
        adata = adata[found >= 0].copy()
        add_note(adata, f"{n_missing:,} spots that have no position in {path.name} were left out.")
    rows = table.index[found[found >= 0]]
    adata.obsm[keys.SPATIAL] = xy[rows]
    for name, values in () if details is None else details.items():
        adata.obs[name] = values.to_numpy()[rows]
    return adata


def match_ids(wanted: pd.Index, offered: pd.Index) -> np.ndarray:
    """For each wanted id, its position among the offered ones, or -1.

    Letter case, R's "." for "-" and a missing "-1" are overlooked where that leaves no doubt.
    """
    found = offered.get_indexer(wanted)
    if (found < 0).any():
        loose = [ids.str.upper().str.replace(r"[-.]1$", "", regex=True) for ids in (wanted, offered)]
        if loose[0].is_unique and loose[1].is_unique:
            return loose[1].get_indexer(loose[0])
    return found
