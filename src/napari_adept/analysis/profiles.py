"""Genes, lists and the domains' shares against the distance from a border."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from napari_adept.analysis.borders import Border
from napari_adept.analysis.scores import Members, spot_scores
from napari_adept.data.domains import Domains
from napari_adept.data.gene_lists import GeneSets
from napari_adept.data.sample import Sample
from napari_adept.numerics.ranks import one_hot

_POINTS, _FEWEST_IN_A_POINT = 24, 3


def gene_curves(sample: Sample, border: Border, genes: Sequence[str], values: np.ndarray) -> pd.DataFrame:
    """`values` is spots x genes, at the median depth."""
    return _curves(sample, border, values, genes, sample.expression.size_factors)


def list_curves(sample: Sample, border: Border, lists: GeneSets) -> pd.DataFrame:
    scores = spot_scores(sample, [Members.of(sample.expression, genes) for genes in lists.values()])
    return _curves(sample, border, scores, list(lists), sample.expression.size_factors)


def share_curves(sample: Sample, border: Border, domains: Domains) -> pd.DataFrame:
    return _curves(
        sample, border, domains.codes[:, None] == np.arange(len(domains.names)), domains.names, domains.codes >= 0
    )


def _curves(
    sample: Sample, border: Border, values: np.ndarray, names: Sequence[str], weights: np.ndarray
) -> pd.DataFrame:
    """Weighted means in even steps of distance, indexed by `sample` and `distance`."""
    distances, sections = border.distances, sample.sections
    low, high = np.nanquantile(distances, [0.005, 0.995])
    step, is_used = max(border.spacing, (high - low) / _POINTS), (distances >= low) & (distances <= high)
    steps = (np.floor(np.where(is_used, distances, low) / step) - np.floor(low / step)).astype(int)
    n_steps = steps.max() + 1
    members = one_hot(
        np.where(is_used, sections.codes.astype(int) * n_steps + steps, -1), len(sections.categories) * n_steps
    )
    weighted, is_known, sizes = members * weights, ~np.isnan(values), members.sum(axis=1)
    totals = weighted @ is_known
    means = weighted @ np.where(is_known, values, np.float32(0)) / np.where(totals > 0, totals, np.nan)
    centres = members @ np.nan_to_num(distances) / sizes.clip(min=1)
    index = pd.MultiIndex.from_arrays([np.repeat(sections.categories, n_steps), centres], names=["sample", "distance"])
    return pd.DataFrame(means, index, list(names))[sizes >= min(_FEWEST_IN_A_POINT, sizes.max())]
