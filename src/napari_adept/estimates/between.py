"""Values between one section's spots: kriging, with the image's features where hidden spots show that they help."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from napari_adept.data.image_features import Grid, ImageFeatures, resized
from napari_adept.numerics.kriging import Field, Kriging, Places

_LANDMARKS, _LIKENESS = 64, 4
_FIELD_SIDE = 160
_FOLDS, _ENOUGH_HIDDEN = 8, 600
_LEAST_EVIDENCE, _EVIDENCE_OF_A_SPOT = 3, 0.02
"""In twice the log likelihood of a series."""
_SLIGHT_GAIN = 0.02


@dataclass(frozen=True)
class Check:
    """Mean correlations with the values of hidden spots."""

    with_image: float
    without: float

    @classmethod
    def mean(cls, checks: Sequence["Check"]) -> "Check":
        return cls(*np.mean([astuple(each) for each in checks], axis=0))

    @property
    def gain(self) -> float:
        return self.with_image - self.without

    @property
    def verb(self) -> str:
        return "does not help" if self.gain <= 0 else "helps a little" if self.gain < _SLIGHT_GAIN else "helps"

    def __str__(self) -> str:
        return f"r is {self.with_image:.2f} with it and {self.without:.2f} without"


def likeness(features: ImageFeatures) -> np.ndarray:
    """Planes whose products are a Gaussian kernel of the features, by Nyström's method with some spots as landmarks."""
    spots, width = features.at_spots, _LIKENESS * len(features.planes)
    chosen, gaps = [0], np.full(len(spots), np.inf)
    random = np.random.default_rng(0)
    while len(chosen) < _LANDMARKS:  # as k-means++ chooses, so that a rare structure has one
        if not (gaps := np.minimum(gaps, ((spots - spots[chosen[-1]]) ** 2).sum(axis=1))).any():
            break
        chosen.append(random.choice(len(spots), p=gaps / gaps.sum()))
    landmarks, flat = spots[chosen], features.planes.reshape(len(features.planes), -1)
    sizes, directions = np.linalg.eigh(np.exp(-cdist(landmarks, landmarks, "sqeuclidean") / width))
    kernel = 2 * landmarks @ flat
    kernel -= np.einsum("ij,ij->j", flat, flat)
    kernel -= (landmarks**2).sum(axis=1)[:, None]
    np.exp(kernel / np.float32(width), out=kernel)
    mixing = (directions / np.sqrt(sizes.clip(min=0) + 1e-3)).T.astype(np.float32)
    return (mixing @ kernel).reshape(-1, *features.planes.shape[1:])


class Between:
    """For series like the `examples`, which are spots x series. `planes` are those of `likeness`, or none."""

    def __init__(self, grid: Grid, planes: np.ndarray, examples: np.ndarray, field: Field | None = None) -> None:
        self.grid, self.planes, self._examples = grid, planes, examples
        self._places = Places((grid.xy - grid.corner) / grid.pitch)
        features = np.array([grid.read(plane, grid.xy) for plane in planes]).reshape(len(planes), len(grid.xy)).T
        self._centre = features.mean(axis=0)
        self._features = features - self._centre
        self.field = field or self._places.likeliest_field(examples, self._features)
        self._step = max(1, round(grid.pitch / grid.pixel / 2), -(-max(grid.shape) // _FIELD_SIDE))

    @cached_property
    def _kriging(self) -> Kriging:
        return Kriging(self._places, self.field, self._features, self._examples)

    @property
    def are_planes_telling(self) -> bool:
        """By the likelihood, in which every spot is predicted from some of the others."""
        misfit = self._kriging.usual_misfit
        return misfit[-1] - misfit.min() > max(_LEAST_EVIDENCE, _EVIDENCE_OF_A_SPOT * len(self.grid.xy))

    @cached_property
    def _interpolator(self) -> tuple[sparse.csr_array, np.ndarray]:
        """The field is smooth, so it is worked out on a coarser grid."""
        centres = (self.grid.centres(self._step) - self.grid.corner) / self.grid.pitch
        return self.field.interpolator(self._places.xy, centres.reshape(-1, 2)), np.array(centres.shape[:2])

    def plane(self, values: np.ndarray) -> np.ndarray:
        """One series, at every pixel of the grid."""
        (mean,), coefficients, left = self._kriging.fit(values[:, None])
        (weights, shape), (height, width) = self._interpolator, self.grid.shape
        field = resized((weights @ left).reshape(shape), tuple(shape * self._step))[:height, :width]
        level = np.float32(mean - self._centre @ coefficients[:, 0])
        return field + level + np.tensordot(coefficients[:, 0], self.planes, 1)

    @cached_property
    def _folds(self) -> list[tuple[np.ndarray, Kriging, sparse.csr_array]]:
        xy, folds = self._places.xy, []
        fold_of = np.random.default_rng(0).permutation(len(xy)) % _FOLDS
        for fold in range(min(_FOLDS, -(-_FOLDS * _ENOUGH_HIDDEN // len(xy)))):
            is_known = fold_of != fold
            kriging = Kriging(Places(xy[is_known]), self.field, self._features[is_known], self._examples[is_known])
            folds.append((is_known, kriging, self.field.interpolator(xy[is_known], xy[~is_known])))
        return folds

    def when_hidden(self, values: np.ndarray) -> np.ndarray:
        """Spots are hidden a share at a time, and predicted from the others. NaN for those that are never hidden."""
        predicted = np.full_like(values, np.nan)
        for is_known, kriging, weights in self._folds:
            means, coefficients, left = kriging.fit(values[is_known])
            predicted[~is_known] = means + self._features[~is_known] @ coefficients + weights @ left
        return predicted


def check(with_image: Between, without: Between, given: np.ndarray, measured: np.ndarray) -> Check:
    """Both are spots x series. `given` is what the predictions start from."""
    first, second = (each.when_hidden(given) for each in (with_image, without))
    is_hidden = ~np.isnan(first[:, 0])
    truth = _standard(measured[is_hidden])
    return Check(*(float((_standard(each[is_hidden]) * truth).mean()) for each in (first, second)))


def _standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-9)
