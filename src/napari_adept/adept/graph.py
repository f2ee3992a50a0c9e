"""Step 1, continued: the spatial graph, at the scale that suits the data."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from scipy.spatial import KDTree
from torch import Tensor

from napari_adept.numerics.geometry import neighbour_graph, spacing
from napari_adept.numerics.tensors import SparseMatrix, row_means

MIXTURE_SPOTS = 8000
TRAINING_SPOTS = 8000
"""A larger sample trains on patches."""
_PATCHES, _PATCH_SPOTS = 32, 125
_COARSE_ARRAY_SPOTS = 1500
_DEEP, SHALLOW_DEPTH, _VERY_SHALLOW = 1000, 500, 100


@dataclass(frozen=True)
class Scale:
    neighbours: int
    own_weight: float
    """How many neighbours a spot's own expression counts for."""
    extra_hops: tuple[int, ...]
    """The mixtures see the embedding averaged over the graph each of these numbers of times."""
    border_weight: float
    """Pooling draws false bands along borders, so the broader it is, the more a long border favours a merge."""
    split_pieces: bool
    """Whether the separate pieces of a cluster may merge into different domains."""


SCALES = {
    "fine": Scale(6, 10, (0, 1), 0.0, split_pieces=False),
    "medium": Scale(6, 1, (0, 1), 0.5, split_pieces=False),
    "broad": Scale(12, 1, (0, 1), 0.6, split_pieces=True),
    "very broad": Scale(24, 1, (1, 3), 0.6, split_pieces=True),
}


def choose_scale(xy: np.ndarray, section_codes: np.ndarray, median_depth: float) -> str:
    """Single cells and shallow bins need pooling; a small array of deep spots has layers one spot thick."""
    largest = xy[section_codes == np.bincount(section_codes).argmax()]
    if not spacing(largest).on_grid:
        return "broad"
    if len(largest) < _COARSE_ARRAY_SPOTS:
        return "fine" if median_depth >= _DEEP else "medium"
    if median_depth < _VERY_SHALLOW:
        return "very broad"
    return "medium" if median_depth >= SHALLOW_DEPTH else "broad"


class SpatialGraph:
    """The spots to cluster, their neighbours, and the subsets that bound the cost of a large slide."""

    def __init__(self, xy: np.ndarray, section_codes: np.ndarray, scale: Scale, seed: int) -> None:
        self.xy, self.scale, self._seed = xy, scale, seed
        self.section_codes = np.unique(section_codes, return_inverse=True)[1]
        self.n_sections = int(self.section_codes.max()) + 1
        neighbours = neighbour_graph(xy, self.section_codes, scale.neighbours)
        self.with_self = neighbours + sparse.eye_array(len(xy), dtype=np.float32, format="csr") * scale.own_weight
        self.neighbour_mean: SparseMatrix = row_means(neighbours)
        self.local_mean: SparseMatrix = row_means(self.with_self)

    def __len__(self) -> int:
        return len(self.xy)

    def centre(self, features: Tensor) -> Tensor:
        """Subtract each section's mean."""
        if self.n_sections == 1:
            return features - torch.full((1, len(self)), 1 / len(self)) @ features  # quicker than mean()
        codes = torch.from_numpy(self.section_codes)
        sums = features.new_zeros(self.n_sections, features.shape[1]).index_add_(0, codes, features)
        return features - (sums / torch.bincount(codes)[:, None])[codes]

    def regions(self, count: int) -> Tensor:
        """Spots x regions: up to `count` compact regions of equal size, one-hot. One more is left unmarked."""
        n_regions, n_spots = min(count + 1, len(self)), len(self)
        strip = self._rank_along[0] * int(np.sqrt(n_regions)) // n_spots
        region = np.lexsort((self._rank_along[1], strip)).argsort() * n_regions // n_spots
        return torch.eye(n_regions)[:, 1:][region]

    @cached_property
    def _rank_along(self) -> list[np.ndarray]:
        return [np.lexsort((axis, self.section_codes)).argsort() for axis in self.xy.T]

    @cached_property
    def sample(self) -> np.ndarray:
        """The spots that mixtures are fitted to: an even sample, so that a small domain keeps its share."""
        return np.sort(np.random.default_rng(self._seed).permutation(len(self))[:MIXTURE_SPOTS])

    @cached_property
    def sample_neighbours(self) -> sparse.coo_array:
        if len(self.sample) == len(self):
            return self.neighbour_mean.scipy.tocoo()
        return neighbour_graph(self.xy[self.sample], self.section_codes[self.sample], 6).tocoo()

    @cached_property
    def patches(self) -> np.ndarray:
        """The spots that the autoencoder trains on: whole patches, so that they keep their neighbours."""
        if len(self) <= TRAINING_SPOTS:
            return np.arange(len(self))
        centres = np.random.default_rng(self._seed).permutation(len(self))[:_PATCHES]
        apart = np.column_stack([self.xy, self.section_codes * 2 * np.ptp(self.xy)])
        return np.unique(KDTree(apart, balanced_tree=False).query(apart[centres], _PATCH_SPOTS)[1])
