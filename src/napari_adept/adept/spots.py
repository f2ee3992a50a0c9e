"""Check the input, and find the spots that can be clustered."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from napari_adept.data.domains import excluded_spots
from napari_adept.data.expression import Expression
from napari_adept.data.limits import check_memory, check_spots
from napari_adept.data.space import coordinates, find_sample_key, sections
from napari_adept.errors import InputError
from napari_adept.parameters.adept import AdeptParameters

_FEWEST_SPOTS = 10


@dataclass(frozen=True)
class Spots:
    rows: np.ndarray
    """Their positions in the AnnData."""
    xy: np.ndarray
    sections: pd.Categorical
    sample_key: str | None
    expression: Expression | None
    given_features: np.ndarray | None
    """The user's own embedding, which takes the place of the expression."""
    notes: list[str]
    n_excluded: int


@dataclass(frozen=True)
class Cost:
    seconds: float
    n_bytes: float


def estimate_cost(n_spots: int, n_values: int, params: AdeptParameters) -> Cost:
    """Rough time on two cores, and memory on top of the data. Fitted to the scaling benchmark."""
    seconds = 1 + n_spots * 4e-5 + n_values * 1e-7
    n_bytes = 1.5e8 + n_spots * (3800 + 30 * params.n_domains) + n_values * 22
    if not params.components:
        n_genes = params.variable_genes or 20_000
        seconds += min(n_spots, 8000) * n_genes * params.hidden_width * params.epochs * 2e-10
        n_bytes += n_spots * (n_genes * 16 + params.hidden_width * 40)
    return Cost(seconds, n_bytes)


def usable_spots(
    adata: AnnData,
    params: AdeptParameters,
    sample_key: str | None,
    use_rep: str | None,
    within: np.ndarray | None,
) -> Spots:
    check_spots(adata.n_obs)
    xy = coordinates(adata)
    problems = {"no coordinates": ~np.isfinite(xy).all(axis=1)}
    problems["excluded by you"] = excluded = excluded_spots(adata)
    expression, features = None, None
    if use_rep is None:
        expression = Expression(adata)
        expression.check()
        problems["no counts"] = expression.depth == 0
    else:
        features = _representation(adata, use_rep)
        problems[f"NaN in {use_rep}"] = ~np.isfinite(features).all(axis=1)

    usable, notes = np.ones(adata.n_obs, dtype=bool) if within is None else within.copy(), []
    for reason, affected in problems.items():
        if count := int((affected & usable).sum()):
            notes.append(f"{count:,} of {adata.n_obs:,} spots got no domain: {reason}.")
        usable &= ~affected
    rows = np.flatnonzero(usable)
    if len(rows) < _FEWEST_SPOTS:
        raise InputError(f"Only {len(rows)} spots have counts and a position: ADEPT needs {_FEWEST_SPOTS} or more.")
    if len(rows) < params.n_domains and not params.auto_domains:
        raise InputError(f"{params.n_domains} domains is more than the {len(rows)} usable spots: ask for fewer.")
    sample_key = find_sample_key(adata, sample_key)
    n_values = expression.n_values * len(rows) // adata.n_obs if expression else 0
    check_memory(estimate_cost(len(rows), n_values, params).n_bytes)
    features = None if features is None else features[rows]
    return Spots(
        rows,
        xy[rows],
        sections(adata, sample_key)[rows],
        sample_key,
        expression,
        features,
        notes,
        int(excluded.sum()),
    )


def _representation(adata: AnnData, name: str) -> np.ndarray:
    if name != "X" and name not in adata.obsm:
        raise InputError(f"There is no embedding {name!r}: use_rep can be {', '.join(['X', *adata.obsm])}.")
    features = adata.X if name == "X" else adata.obsm[name]
    if np.ndim(features) != 2 or features.shape[1] > 5000:
        raise InputError(f"{name} is no embedding: use_rep needs a table of at most 5,000 columns.")
    return np.array(features.toarray() if hasattr(features, "toarray") else features, dtype=np.float32)
