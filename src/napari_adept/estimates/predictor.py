"""A sample's genes, scores and domains between its spots, each section by its own image."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from napari_adept.data.image_features import Grid, image_features
from napari_adept.data.images import Image, alignment_of
from napari_adept.data.sample import Sample
from napari_adept.errors import InputError
from napari_adept.estimates.between import Between, Check, check, likeness
from napari_adept.numerics.geometry import tiles
from napari_adept.numerics.ranks import one_hot
from napari_adept.progress import Progress, Steps, part

OpenImage = Callable[[Mapping[str, Any]], Image | None]
_MOST_PLACES, _FEWEST_SPOTS = 16_384, 10
_GENES, _EXAMPLES, _COMPONENTS = 1500, 100, 6
_LEAST_CONTRAST, _TOWARDS_THE_SPOTS = 0.25, 0.5
_LEAST_GAIN, _SPOTS_TO_SEE_IT = 0.005, 1000
_CHECKING = "Checking whether the image helps"


@dataclass(frozen=True, eq=False)
class SectionPredictor:
    rows: np.ndarray
    xy: np.ndarray
    pooling: Any
    """Places x the sample's spots. A place is a spot, or on a large slide a few neighbours."""
    components: np.ndarray
    """Places x the leading components of the genes, orthonormal."""
    with_image: Between | None
    without: Between
    check: Check | None
    is_tissue: np.ndarray

    @classmethod
    def of(cls, sample: Sample, rows: np.ndarray, image: Image | None) -> Steps["SectionPredictor"]:
        from sklearn.utils.extmath import randomized_svd

        expression, xy = sample.expression, sample.coordinates
        codes = np.full(len(sample), -1)
        codes[rows] = np.arange(len(rows)) if len(rows) <= _MOST_PLACES else tiles(xy[rows], _MOST_PLACES)
        pooling = one_hot(codes, codes.max() + 1) * expression.size_factors
        pooling = (pooling / pooling.sum(axis=1)[:, None]).tocsr().astype(np.float32)
        grid = Grid.over((pooling @ np.nan_to_num(xy - xy[rows[0]])) + xy[rows[0]])
        features = (yield from part(image_features(image, grid), 0, 0.5)) if image else None
        yield Progress(_CHECKING, 0.5)
        genes = expression.sparse_columns(np.sort(np.argsort(-expression.gene_totals, kind="stable")[:_GENES]))
        genes = ((pooling / expression.size_factors.clip(min=1e-9).astype(np.float32)).tocsr() @ genes).toarray()
        genes = genes if expression.is_logged else np.log1p(genes)
        genes = (genes - genes.mean(axis=0)) / (genes.std(axis=0) + np.float32(1e-6))
        components = randomized_svd(genes, min(_COMPONENTS, *genes.shape), n_iter=3, random_state=0)[0]
        nearest = KDTree(grid.xy).query(grid.xy, 3)[1]
        spatial = np.argsort(-sum(np.einsum("ij,ij->j", genes, genes[each]) for each in nearest.T[1:]), kind="stable")
        measured = genes[:, spatial[: min(_EXAMPLES, 1 + len(spatial) // 4)]]
        examples = _denoised(components, measured)
        without = Between(grid, np.empty((0, *grid.shape), np.float32), examples)
        if features is None:
            return cls(rows, xy[rows], pooling, components, None, without, None, grid.gaps < 1)
        yield Progress(_CHECKING, 0.7)
        with_image = Between(grid, likeness(features), examples)
        yield Progress(_CHECKING, 0.9)
        found = check(with_image, without, examples, measured)
        least = _LEAST_GAIN * min(1, len(rows) / _SPOTS_TO_SEE_IT)
        used = with_image if found.gain > least and with_image.are_planes_telling else None
        return cls(rows, xy[rows], pooling, components, used, without, found, features.is_tissue & (grid.gaps < 1))

    @property
    def grid(self) -> Grid:
        return self.without.grid

    @property
    def _model(self) -> Between:
        return self.with_image or self.without

    def score(self, scores: np.ndarray) -> np.ndarray:
        return self._model.plane(_denoised(self.components, self.pooling @ np.nan_to_num(scores)))

    def gene(self, measured: np.ndarray, imputed: np.ndarray, is_logged: bool) -> np.ndarray:
        """Imputed values are steady and measured ones are sharp, so both count. The map has the imputed ones' scale."""
        if np.isnan(imputed[self.rows]).any():
            return np.full(self.grid.shape, np.nan, np.float32)
        logged, unlogged = (np.asarray, np.asarray) if is_logged else (np.log1p, np.expm1)
        own, target = logged(self.pooling @ measured), logged(self.pooling @ imputed)
        plane = self._model.plane((target + _denoised(self.components, own)) / 2)
        at_places = self.grid.read(plane, self.grid.xy)
        slope = max(_LEAST_CONTRAST, np.cov(at_places, target)[0, 1] / (at_places.var(ddof=1) + 1e-20))
        plane = (plane - at_places.mean()) * np.float32(slope) + target.mean()
        plane += _TOWARDS_THE_SPOTS * self.grid.spread(
            logged(imputed[self.rows]) - self.grid.read(plane, self.xy), self.xy
        )
        plane = unlogged(plane.clip(0, logged(max(measured[self.rows].max(), imputed[self.rows].max()))))
        return plane * np.float32(imputed[self.rows].mean() / (self.grid.read(plane, self.xy).mean() + 1e-20))

    def check_of(self, values: np.ndarray) -> Check | None:
        if self.with_image is None or np.isnan(own := (self.pooling @ values)[:, None]).any():
            return None
        return check(self.with_image, self.without, _denoised(self.components, own), own)

    def labels_at(self, codes: np.ndarray, xy: np.ndarray) -> np.ndarray:
        """The label that each position belongs to most. `codes` are those of the sample's spots."""
        present = np.unique(codes[self.rows])
        members = (self.pooling @ one_hot(codes + 1, codes.max() + 2).tocsr()[present + 1].T).toarray()
        model = Between(self.grid, self._model.planes, members)
        labels, most = np.empty(len(xy), codes.dtype), np.full(len(xy), -np.inf, np.float32)
        for code, values in zip(present, members.T):
            plane = model.plane(values)
            plane += _TOWARDS_THE_SPOTS * self.grid.spread(values - self.grid.read(plane, self.grid.xy), self.grid.xy)
            share = self.grid.read(plane, xy)
            labels[share > most] = code
            np.maximum(most, share, out=most)
        return labels

    def is_tissue_at(self, xy: np.ndarray) -> np.ndarray:
        return self.grid.read(ndimage.gaussian_filter(self.is_tissue.astype(np.float32), 0.7), xy) > 0.5


def _denoised(components: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Halfway to what the other genes say of each spot. No neighbour has a say, so hidden spots stay hidden."""
    means = values.mean(axis=0)
    return (values + means + components @ (components.T @ (values - means))) / 2


class Predictor:
    """For one set of images and exclusions. Each section is prepared once, when it is first needed."""

    def __init__(self, sample: Sample, open_image: OpenImage) -> None:
        self._sample, self._open_image = sample, open_image
        self._sections: dict[str, SectionPredictor | None] = {}

    def section(self, name: str) -> Steps[SectionPredictor | None]:
        """None for one with too few spots."""
        if name not in self._sections:
            sample, entry = self._sample, self._sample.libraries[name]
            sample.expression.check()
            is_used = ~sample.excluded & (sample.expression.depth > 0) & np.isfinite(sample.coordinates).all(axis=1)
            rows, image = np.flatnonzero(is_used & (sample.sections == name)), self._open_image(entry)
            steps = SectionPredictor.of(sample, rows, image and image.aligned(alignment_of(entry)))
            self._sections[name] = (yield from steps) if len(rows) >= _FEWEST_SPOTS else None
        return self._sections[name]

    def sections(self) -> Steps[dict[str, SectionPredictor]]:
        names, found = list(self._sample.sections.categories), {}
        for done, name in enumerate(names):
            if section := (yield from part(self.section(name), done / len(names), (done + 1) / len(names))):
                found[name] = section
        if not found:
            raise InputError(f"No section has {_FEWEST_SPOTS} spots to predict from: include more of them.")
        return found


def verdict(sections: Mapping[str, SectionPredictor]) -> str:
    """Whether the image helps, in a sentence."""
    if not any(each.check for each in sections.values()):
        return "There is no image, so the map is a smooth one."
    if not (helping := [each.check for each in sections.values() if each.check and each.with_image]):
        return "The image does not help to predict hidden spots, so the map is a smooth one."
    found, where = Check.mean(helping), f" in {len(helping)} of {len(sections)} sections" * (len(sections) > 1)
    return f"The image {found.verb} to predict hidden spots{where}: for the most spatial genes, {found}."
