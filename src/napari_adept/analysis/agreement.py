"""How two labellings of the same spots agree."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from napari_adept.data import keys
from napari_adept.data.domains import Domains, included_labels
from napari_adept.data.source import set_source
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

    @property
    def summary(self) -> str:
        return (
            f"They agree at {self.ari:.2f}, where 1 is identical and 0 is chance (adjusted Rand index). "
            f"{self.purity:.0%} carry the label that is commonest in their domain."
        )


def compare(adata: AnnData, reference: str, *, key: str = keys.ADEPT) -> Agreement:
    """Compare the domains with an annotation or an earlier run.

    The result has `ari`, `fms`, `purity`, the cross-`table`, and per spot whether it `differs`. The next
    export includes the comparison.

    Args:
        adata: Clustered data.
        reference: The `obs` column to compare with.
        key: The `obs` column of domains.
    """
    agreement = agreement_of(included_labels(adata, key), included_labels(adata, reference))
    set_source(adata, reference=reference)
    return agreement


def agreement_of(ours: Domains, theirs: Domains) -> Agreement:
    from sklearn.metrics import adjusted_rand_score, fowlkes_mallows_score

    both, counts = _labelled_in_both(ours, theirs), cross_counts(ours.codes, theirs.codes)
    return Agreement(
        adjusted_rand_score(theirs.codes[both], ours.codes[both]),
        fowlkes_mallows_score(theirs.codes[both], ours.codes[both]),
        float(counts.max(axis=1).sum() / both.sum()),
        pd.DataFrame(counts, index=ours.names[: len(counts)], columns=theirs.names[: counts.shape[1]]),
        differences(ours, theirs),
    )


def differences(ours: Domains, theirs: Domains) -> np.ndarray:
    """Domains are paired with labels one to one; a domain left over goes with the label that it overlaps most."""
    both, matches = _labelled_in_both(ours, theirs), best_matches(ours.codes, theirs.codes)
    matches = np.where(matches >= 0, matches, cross_counts(ours.codes, theirs.codes).argmax(axis=1))
    return np.where(both, matches[ours.codes] != theirs.codes, np.nan)


def _labelled_in_both(ours: Domains, theirs: Domains) -> np.ndarray:
    both = (ours.codes >= 0) & (theirs.codes >= 0)
    if not both.any():
        raise InputError("No spot has both a domain and one of those labels: choose other labels to compare with.")
    return both
