"""Where napari's camera looks."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from napari.layers import Layer

from napari_adept.maps.layout import Layout

_VIEW_MARGIN = 1.3


def fit_camera(viewer: Any, layout: Layout, hidden: Collection[str], layers: Sequence[Layer], margin: float) -> None:
    """To `layers` and the sections that are shown. napari would count hidden layers and hidden spots too."""
    boxes = [each.box[:, ::-1] * layout.world_scale for each in layout.sections if each.name not in hidden]
    corners = np.vstack([np.empty((0, 2)), *boxes, *(layer.extent.world[:, -2:] for layer in layers)])
    if len(corners := corners[np.isfinite(corners).all(axis=1)]):
        size = np.ptp(corners, axis=0) + layout.diameter * layout.world_scale
        viewer.scene.camera.center = (corners.min(axis=0) + corners.max(axis=0)) / 2
        viewer.scene.camera.zoom = (1 - margin) * np.min(viewer.canvas.size / size)


def box_in_view(viewer: Any, layout: Layout, margin: float = 1) -> np.ndarray:
    """The lowest and the highest (x, y) of the layout."""
    camera = viewer.scene.camera
    reach = margin * np.array(viewer.canvas.size) / 2 / camera.zoom
    return (np.array(camera.center[-2:]) + np.array([-reach, reach]))[:, ::-1] / layout.world_scale


def spots_in_view(viewer: Any, layout: Layout) -> np.ndarray:
    """With a margin, so that a small move shows no gap."""
    low, high = box_in_view(viewer, layout, _VIEW_MARGIN)
    return np.flatnonzero(((layout.xy > low) & (layout.xy < high)).all(axis=1))
