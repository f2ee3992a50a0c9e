"""Label images, a piece at a time."""

from typing import Any

import numpy as np
import pandas as pd

from napari_adept.progress import Progress, Steps

_TILE, _PROBES = 2048, 20


def centroids(mask: Any) -> Steps[pd.DataFrame]:
    """The (x, y) of each label, measured from the corner of the image."""
    corners = [(top, left) for top in range(0, mask.shape[0], _TILE) for left in range(0, mask.shape[1], _TILE)]
    sums = []
    for done, (top, left) in enumerate(corners):
        yield Progress("Finding the cells in the label image", done, len(corners))
        tile = np.asarray(mask[top : top + _TILE, left : left + _TILE])
        rows, columns = np.nonzero(tile)
        pixels = pd.DataFrame({"x": columns + left + 0.5, "y": rows + top + 0.5, "n": 1})
        sums.append(pixels.groupby(tile[rows, columns]).sum())
    total = pd.concat(sums).groupby(level=0).sum()
    return total[["x", "y"]].div(total["n"], axis=0)


def n_cells_hit(mask: Any, xy: np.ndarray, ids: pd.Index) -> int:
    """Of a few cells that lie together, how many distinct labels are under them. Their own count twice."""
    distances = np.nan_to_num(np.abs(xy - xy[len(xy) // 2]).sum(axis=1), nan=np.inf)
    near = np.argsort(distances)[:_PROBES]
    near = near[((xy[near] >= 0) & (xy[near] < mask.shape[::-1])).all(axis=1)]
    if not len(near):
        return -1
    labels = np.asarray(mask.vindex[xy[near, 1].astype(int), xy[near, 0].astype(int)])
    return len(set(labels) - {0}) + int((labels.astype(str) == ids[near].to_numpy()).sum())
