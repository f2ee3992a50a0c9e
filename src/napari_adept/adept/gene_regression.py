"""Any gene, denoised by regression on the run's embedding."""

import numpy as np

_FEWEST_COMPONENTS = 8
_FLOOR = 0.05
"""Of the gene's mean: no spot is given a rate of zero on the strength of a straight line."""


class GeneRegression:
    def __init__(self, embedding: np.ndarray, size_factors: np.ndarray, fitted: np.ndarray, n_domains: int) -> None:
        """`fitted` marks the spots that were clustered; the others get each gene's mean."""
        self._fitted = fitted & (size_factors > 0)
        self._size_factors = size_factors.astype(np.float32)
        self._weights = np.where(self._fitted, self._size_factors, 0)[:, None]
        # Beyond what the domains need, components mostly carry single genes' noise.
        features = embedding[:, : max(_FEWEST_COMPONENTS, n_domains + 1)]
        centred = (features - np.average(features, axis=0, weights=self._weights[:, 0])) * self._fitted[:, None]
        variances, directions = np.linalg.eigh((centred.T @ (centred * self._weights)).astype(np.float64))
        usable = variances > 1e-6 * variances.max()
        # Orthonormal when spots are weighted by depth, so that each coefficient is a single product.
        self._basis = centred @ (directions[:, usable] / np.sqrt(variances[usable])).astype(np.float32)

    def expected_counts(self, counts: np.ndarray) -> np.ndarray:
        """Spots x genes in, and out."""
        counts = counts * self._fitted[:, None]
        mean = counts.sum(axis=0, dtype=np.float64).astype(np.float32) / self._weights.sum()
        residuals = counts - self._weights * mean
        coefficients = self._basis.T @ residuals
        total = (residuals**2 / np.where(self._weights > 0, self._weights, 1)).sum(axis=0)
        explained = (coefficients**2).sum(axis=0)
        n_terms = self._basis.shape[1]
        noise = (total - explained).clip(min=0) / max(1, self._fitted.sum() - n_terms - 1)
        # James-Stein shrinkage, set two standard errors above what chance explains: no pattern comes out flat.
        by_chance = noise * (n_terms + 2 * np.sqrt(2 * n_terms))
        kept = (1 - by_chance / np.maximum(explained, 1e-20)).clip(min=0).astype(np.float32)
        rates = np.maximum(mean + self._basis @ (coefficients * kept), _FLOOR * mean)
        expected = rates * self._size_factors[:, None]
        fitted_totals = (rates * self._weights).sum(axis=0, dtype=np.float64)
        return expected * (mean * self._weights.sum() / np.maximum(fitted_totals, 1e-20)).astype(np.float32)
