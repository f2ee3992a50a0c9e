"""Kriging with features, from each place's nearest neighbours, so that the cost grows with the number of places.

Values are a linear function of the features, plus a smooth random field, plus noise. The likelihood is Vecchia's:
in a random order, each place is conditioned on its nearest earlier ones. Positions are in spacings.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

_REACHES, _NOISES = (1.5, 3, 6), (0.03, 0.1, 0.3, 1, 3, 8)
_PENALTIES = np.array([0.01, 0.03, 0.1, 0.3, 1, 3, 10, 1e9])
"""On the features' coefficients. The last one leaves the features out."""
_EARLIER, _AROUND = 16, 24
_ROWS_TO_CHOOSE_BY, _ROWS_AT_ONCE = 500, 4000


@dataclass(frozen=True)
class Field:
    reach: float
    noise: float
    """As a multiple of the field's variance."""

    def covariance(self, gaps: np.ndarray) -> np.ndarray:
        """Matérn's, of order 3/2."""
        steps = gaps * np.float32(np.sqrt(3) / self.reach)
        return (1 + steps) * np.exp(-steps)

    def weights(self, known: np.ndarray, wanted: np.ndarray, near: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
        """Wanted x known, and the variance that is left. `near` has each wanted place's neighbours, or -1."""
        weights, explained = np.empty(near.shape, np.float32), np.empty(len(near))
        for start in range(0, len(near), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            offsets = (known[near[rows]] - wanted[rows, None]).astype(np.float32).view(np.complex64)[..., 0]
            # Those that are missing are put far from everything.
            offsets = np.where(near[rows] < 0, 1e4 * np.arange(1, near.shape[1] + 1, dtype=np.float32), offsets)
            among = self.covariance(abs(offsets[:, :, None] - offsets[:, None]))
            among += self.noise * np.eye(near.shape[1], dtype=np.float32)
            towards = self.covariance(abs(offsets))
            weights[rows] = np.linalg.solve(among, towards[..., None])[..., 0]
            explained[rows] = (weights[rows] * towards).sum(axis=1)
        parts = weights.ravel(), near.clip(min=0).ravel(), np.arange(0, near.size + 1, near.shape[1])
        return sparse.csr_array(parts, (len(near), len(known))), 1 + self.noise - explained

    def interpolator(self, known: np.ndarray, wanted: np.ndarray) -> sparse.csr_array:
        nearest = KDTree(known).query(wanted, range(1, min(_AROUND, len(known)) + 1))[1]
        return self.weights(known, wanted, nearest)[0]


class Places:
    def __init__(self, xy: np.ndarray) -> None:
        self.xy, self._order = xy, np.random.default_rng(0).permutation(len(xy))
        self._earlier, start = np.full((len(xy), _EARLIER), -1), 0
        while start < len(xy):
            end = min(len(xy), max(3 * _EARLIER, start * 3 // 2))
            ordered, n_found = xy[self._order[:end]], min(end, 3 * _EARLIER)
            found = KDTree(ordered).query(ordered[start:], range(1, n_found + 1))[1]
            is_later = found >= np.arange(start, end)[:, None]
            first = np.argsort(is_later, axis=1, kind="stable")[:, :_EARLIER]
            earlier = np.take_along_axis(np.where(is_later, -1, self._order[found]), first, axis=1)
            self._earlier[self._order[start:end], : earlier.shape[1]], start = earlier, end

    def whitener(self, field: Field, step: int = 1) -> tuple[sparse.csr_array, float]:
        """What makes every `step`th place's value independent of the others, and the covariance's log determinant."""
        rows = self._order[::step]
        weights, variances = field.weights(self.xy, self.xy[rows], self._earlier[rows])
        own = sparse.eye_array(len(self.xy), format="csr")[rows]
        return sparse.diags_array(variances**-0.5) @ (own - weights), float(np.log(variances).sum())

    def likeliest_field(self, values: np.ndarray, features: np.ndarray) -> Field:
        step = -(-len(self.xy) // _ROWS_TO_CHOOSE_BY)
        fits = (Kriging(self, Field(*each), features, values, step) for each in product(_REACHES, _NOISES))
        return min(fits, key=lambda fit: fit.usual_misfit.min()).field


class Kriging:
    """`examples` are places x series of the kind to be predicted. They tell how much the features are usually worth."""

    def __init__(self, places: Places, field: Field, features: np.ndarray, examples: np.ndarray, step: int = 1) -> None:
        self.field, self._features = field, features
        self._whitener, self._log_determinant = places.whitener(field, step)
        whitened = self._whitener @ features
        spectrum, self._directions = np.linalg.eigh(whitened.T @ whitened)
        self._shrinkage = 1 / (spectrum.clip(min=0)[:, None] + _PENALTIES)
        self._turned = whitened @ self._directions
        self.usual_misfit = self._misfit(examples - examples.mean(axis=0))[1].mean(axis=1)

    def _misfit(self, centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The series' products with the features, and minus twice their log likelihood under each penalty."""
        whitened = self._whitener @ centred
        products = self._turned.T @ whitened
        left = ((whitened**2).sum(axis=0) - self._shrinkage.T @ products**2).clip(min=1e-12)
        complexity = self._log_determinant - np.log(self._shrinkage * _PENALTIES).sum(axis=0)
        return products, len(whitened) * np.log(left) + complexity[:, None]

    def fit(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each series' mean, its coefficients, and what is left for the field. Penalties count by their likelihood."""
        means = values.mean(axis=0)
        products, misfit = self._misfit(values - means)
        misfit += self.usual_misfit[:, None]
        chances = np.exp((misfit.min(axis=0) - misfit) / 2)
        coefficients = self._directions @ (products * (self._shrinkage @ (chances / chances.sum(axis=0))))
        return means, coefficients.astype(np.float32), values - means - self._features @ coefficients
