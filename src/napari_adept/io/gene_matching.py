"""Which gene of one sample is which of another: by id where both give one, and otherwise by name."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata.utils import make_index_unique

from napari_adept.data.gene_names import names_and_ids


def match_genes(tables: Sequence[pd.DataFrame]) -> tuple[pd.DataFrame, list[np.ndarray]]:
    """From each sample's `var`: all genes with their `gene_ids`, and the place of each sample's genes among them."""
    known, places = pd.DataFrame({"name": [], "id": []}, dtype=object), []
    for table in tables:
        genes, place = names_and_ids(table), np.full(len(table), -1)
        for key in (_ids, _names, _loose_names):
            free, open_rows = np.setdiff1d(np.arange(len(known)), place), np.flatnonzero(place < 0)
            theirs, ours = (_where_unique(key(t.iloc[rows]), rows) for t, rows in ((known, free), (genes, open_rows)))
            both = ours.index.intersection(theirs.index)
            place[ours[both].to_numpy()] = theirs[both].to_numpy()
        place[place < 0] = len(known) + np.arange((place < 0).sum())
        places.append(place)
        known = known.combine_first(genes.set_axis(place))
    names = make_index_unique(pd.Index(known["name"].fillna(known["id"]).to_numpy(object)))
    ids = {"gene_ids": known["id"].fillna("").to_numpy(object)} if known["id"].notna().any() else {}
    return pd.DataFrame(ids, index=names), places


def _ids(genes: pd.DataFrame) -> pd.Series:
    return genes["id"]


def _names(genes: pd.DataFrame) -> pd.Series:
    return genes["name"]


def _loose_names(genes: pd.DataFrame) -> pd.Series:
    """R writes HLA-A as HLA.A."""
    return genes["name"].astype("string").str.upper().str.replace(r"[._]", "-", regex=True)


def _where_unique(keys: pd.Series, rows: np.ndarray) -> pd.Series:
    is_usable = (keys.notna() & ~keys.duplicated(keep=False)).to_numpy()
    return pd.Series(rows[is_usable], index=keys.to_numpy(object)[is_usable])
