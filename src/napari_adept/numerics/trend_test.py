"""Whether values follow a variable, where neighbouring places are alike anyway.

Each feature is modelled as a smooth random field, plus noise, plus a curve in the variable. The curve is tested by
generalised least squares, under the least favourable of the fields that fit the feature about as well as the best.
No field fits exactly, so the noise is also measured at the curve's own spatial frequencies, and the larger one counts.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag
from scipy.spatial.distance import cdist
from scipy.special import fdtrc


def _matern(gaps: np.ndarray) -> np.ndarray:
    return (1 + np.sqrt(5) * gaps + 5 / 3 * gaps**2) * np.exp(-np.sqrt(5) * gaps)


def _gaussian(gaps: np.ndarray) -> np.ndarray:
    return np.exp(-(gaps**2) / 2)


_FIELDS = [(_matern, reach) for reach in (0.04, 0.1, 0.25, 0.6)] + [
    (_gaussian, reach) for reach in (0.03, 0.05, 0.08, 0.14)
]
"""Rough and smooth ones, with their reach as a share of a section's size."""
_NOISE_SHARES = (1, 0.9, 0.7, 0.4, 0.15, 0.04, 0.008, 0.001)
_ABOUT_AS_WELL = 4
"""In twice the log likelihood."""


def hats(values: np.ndarray, n_knots: int) -> np.ndarray:
    """A basis for curves that are straight between even quantiles."""
    knots = np.unique(np.quantile(values, np.linspace(0, 1, n_knots)).round(6))
    return np.column_stack([np.interp(values, knots, peak) for peak in np.eye(len(knots))])


def trend_test(
    values: np.ndarray, precision: np.ndarray, places: Sequence[np.ndarray], basis: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """F and p for each column of `values`, whose rows lie at `places`, section after section.

    `precision` is each row's, such as its depth. Each section has its own mean, and its places span about 1.
    """
    root = np.sqrt(precision / precision.mean())[:, None]
    means = block_diag(*(np.ones((len(each), 1)) for each in places))
    centred = values - means @ (means.T @ values / means.sum(axis=0)[:, None])
    scaled = (root * centred / centred.std(axis=0).clip(min=1e-30)).astype(np.float32)
    left, sizes, _ = np.linalg.svd(basis - means @ np.linalg.lstsq(means, basis)[0], full_matrices=False)
    design = root * np.hstack([means, left[:, sizes > 1e-6 * max(sizes.max(), 1)]])
    n_curve, n_left = design.shape[1] - len(places), len(values) - design.shape[1]
    if n_curve < 1 or n_left < 3:
        return np.full(values.shape[1], np.nan), np.full(values.shape[1], np.nan)
    ends, fits, ratios = np.cumsum([len(each) for each in places])[:-1], [], []
    gaps = [cdist(each, each) for each in places]
    for kernel, reach in _FIELDS:
        fields = [np.linalg.eigh(r * kernel(each / reach) * r.T) for each, r in zip(gaps, np.split(root, ends))]
        spectrum = np.concatenate([field.eigenvalues for field in fields]).clip(min=0)
        turned, turned_design = (
            np.vstack(
                [field.eigenvectors.T.astype(each.dtype) @ rows for field, rows in zip(fields, np.split(each, ends))]
            )
            for each in (scaled, design)
        )
        for noise in _NOISE_SHARES:
            weights = 1 / (noise + (1 - noise) * spectrum)
            directions, triangle = np.linalg.qr(np.sqrt(weights)[:, None] * turned_design)
            directions, whitened = directions.astype(np.float32), np.sqrt(weights, dtype=np.float32)[:, None] * turned
            effects = directions.T @ whitened
            whitened -= directions @ effects
            leverage = (directions[:, len(places) :] ** 2).sum(axis=1) / (1.001 - (directions**2).sum(axis=1))
            everywhere, nearby = np.stack([np.ones_like(leverage), leverage]) @ np.square(whitened, out=whitened) + 1e-6
            fits.append(n_left * np.log(everywhere) - np.log(weights).sum() + 2 * np.log(abs(np.diag(triangle))).sum())
            ratios.append((effects[len(places) :] ** 2).sum(axis=0) / np.maximum(everywhere * n_curve / n_left, nearby))
    f = np.where(fits <= np.min(fits, axis=0) + _ABOUT_AS_WELL, ratios, np.inf).min(axis=0).astype(np.float64)
    return f, fdtrc(n_curve, n_left, f)
