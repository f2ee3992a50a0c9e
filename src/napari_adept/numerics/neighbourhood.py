"""Weighted sums over the spots around each spot, without a search for neighbours.

Each spot is spread over the four nearest nodes of a square grid, and gathered back from them. Two spots' weight
is the overlap of their spreads: 1 for a spot with itself, falling smoothly to 0 within two grid steps.
"""

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

_RING = 6
_PROBES = 20_000
_MOST_NODES_PER_SPOT = 16


def ring_radius(xy: np.ndarray) -> float:
    """The usual distance to the sixth nearest spot. A large section's is scaled from that of a random sample."""
    probes = xy if len(xy) <= _PROBES else xy[np.random.default_rng(0).choice(len(xy), _PROBES, replace=False)]
    asked = probes[:: 1 + len(probes) // 1000]
    distances = KDTree(probes, balanced_tree=False).query(asked, [min(_RING + 1, len(probes))])[0]
    return float(np.median(distances) * np.sqrt(len(probes) / len(xy))) or float(np.ptp(xy)) or 1.0


class Neighbourhood:
    def __init__(self, positions: np.ndarray, section_codes: np.ndarray) -> None:
        """`positions` are 2 x spots, in grid steps, and not negative. Sections share no node."""
        corner = positions.astype(np.int64)
        width, height = (int(last) + 2 for last in corner.max(axis=1))
        nodes = ((section_codes * height + corner[1]) * width + corner[0])[:, None] + [0, 1, width, width + 1]
        n_nodes = (int(section_codes.max()) + 1) * height * width
        if n_nodes > _MOST_NODES_PER_SPOT * len(nodes):  # most of the grid is empty
            used, nodes = np.unique(nodes, return_inverse=True)
            n_nodes = len(used)
        far = (positions - corner).astype(np.float32)
        length = np.sqrt(far**2 + (1 - far) ** 2)
        (left, top), (right, bottom) = (1 - far) / length, far / length
        weights = np.stack([left * top, right * top, left * bottom, right * bottom], axis=1)
        starts = np.arange(0, weights.size + 1, 4, dtype=np.int32)
        self._spread = sparse.csr_array(
            (weights.ravel(), nodes.ravel().astype(np.int32), starts), (len(weights), n_nodes)
        )

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Spots x columns in, and out. A spot's own value is in its sum, with a weight of 1."""
        return self._spread @ (self._spread.T @ values)
