"""Fills the layers of a map, and keeps napari's own tools from changing the spots."""

from collections.abc import Callable
from typing import Any

import numpy as np
from napari.layers import Layer

from napari_adept.layers.layer_data import napari_colormap, point_features
from napari_adept.layers.names import inert
from napari_adept.maps.colouring import Colouring
from napari_adept.session.session import Session


def refill(points: Layer, session: Session, colouring: Colouring, rows: np.ndarray, diameter: float) -> None:
    yx = session.layout.yx[rows]
    if not np.array_equal(points.data, yx):
        points.data = yx
    points.name = inert(colouring.title)
    points.features = point_features(colouring, session.sample.barcodes, rows)
    if colouring.values is None:
        points.face_color = colouring.rgba()[rows] / 255
    else:
        if (colormap := napari_colormap(colouring.palette, colouring.is_log)).name != points.face_colormap.name:
            points.face_colormap = colormap
        points.face_contrast_limits = colouring.limits
        points.refresh_colors(update_color_mapping=False)
    shown = np.ones(len(rows), bool) if colouring.shown is None else colouring.shown[rows]
    if not np.array_equal(points.shown, shown):
        points.shown = shown
    if not np.allclose(points.size, diameter * shown):
        points.size = diameter * shown


def guard(points: Layer, restyle: Callable[..., object], full_diameter: float) -> None:
    """No key adds, moves or deletes a spot, and napari's sliders for size and opacity act as ours do."""

    def lock(_: Any = None) -> None:
        if points.editable:  # napari unlocks a layer on returning from 3D
            points.editable = False
        points.help = "Click the tissue to choose a domain"

    def deselect() -> None:
        if points.selected_data:
            points.selected_data = set()

    def resize(_: Any) -> None:
        restyle(size=int(np.clip(round(100 * points.current_size / full_diameter), 10, 300)))

    lock()
    points.events.editable.connect(lock)
    points.selected_data.events.items_changed.connect(deselect)
    points.events.current_size.connect(resize)
    points.events.opacity.connect(lambda _: restyle(opacity=round(100 * points.opacity)))
