"""How two labellings of the same spots agree."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from napari_adept.data import keys
from napari_adept.data.domains import Domains
from napari_adept.errors import InputError
from napari_adept.numerics.contingency import best_matches, cross_counts


@dataclass(frozen=True)
class Agreement:
    """Over the spots that have both labels."""

    ari: float
    fms: float
    purity: float
    table: pd.DataFrame
    """Spots per domain (rows) and reference label (columns)."""
    differs: np.ndarray
    """Per spot: 1 where its label is not the one matched to its domain, 0 where it is, else NaN."""


def compare(adata: AnnData, reference: str, *, key: str = keys.ADEPT) -> Agreement:
    """Compare the domains with an annotation or an earlier run.

    The result has `ari`, `fms`, `purity`, the cross-`table`, and per spot whether it `differs`.

    Args:
        adata: Clustered data.
        reference: The `obs` column to compare with.
        key: The `obs` column of domains.
    """
    from sklearn.metrics import adjusted_rand_score, fowlkes_mallows_score

    ours, theirs = Domains.read(adata, key), Domains.read(adata, reference)
    both = (ours.codes >= 0) & (theirs.codes >= 0)
    if not both.any():
        raise InputError(f"No spot has both a domain and a label in {reference!r}: choose another column.")
    counts = cross_counts(ours.codes, theirs.codes)
    # Pair domains with labels one to one; a domain left over goes with the label that it overlaps most.
    matches = best_matches(ours.codes, theirs.codes)
    matches = np.where(matches >= 0, matches, counts.argmax(axis=1))
    return Agreement(
        adjusted_rand_score(theirs.codes[both], ours.codes[both]),
        fowlkes_mallows_score(theirs.codes[both], ours.codes[both]),
        float(counts.max(axis=1).sum() / both.sum()),
        pd.DataFrame(counts, index=ours.names[: len(counts)], columns=theirs.names[: counts.shape[1]]),
        np.where(both, matches[ours.codes] != theirs.codes, np.nan),
    )


def label_columns(adata: AnnData, besides: str) -> list[str]:
    """The `obs` columns that could be an annotation or a run."""
    return [
        str(name)
        for name, column in adata.obs.items()
        if name not in (besides, keys.EXCLUDED, "array_row", "array_col")
        and not pd.api.types.is_float_dtype(column)
        and 1 < column.nunique() <= 200
    ]
