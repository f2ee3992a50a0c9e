"""napari's layer data for an image, and for a colouring of the spots."""

from typing import Any

import numpy as np
import pandas as pd

from napari_adept.data.images import Image
from napari_adept.layers.names import inert
from napari_adept.maps.colouring import VALUE, Colouring
from napari_adept.maps.layout import Layout

LayerData = tuple[Any, dict[str, Any], str]


def units(layout: Layout) -> tuple[str, str]:
    return ("um", "um") if layout.microns else ("pixel", "pixel")


def image_data(layout: Layout, image: Image, name: str) -> LayerData:
    is_pyramid = len(image.levels) > 1
    options = {
        "name": inert(name),
        "rgb": image.is_rgb,
        "multiscale": is_pyramid,
        "affine": layout.world_affine(image),
        "units": units(layout),
        "interpolation2d": "linear",
    }
    if not image.is_rgb:
        low, high = np.quantile(np.asarray(image.levels[-1][::4, ::4]), [0, 0.998])
        options["contrast_limits"] = (float(low), float(max(high, low + 1e-6)))
    return image.levels if is_pyramid else image.levels[0], options, "image"


def point_features(colouring: Colouring, barcodes: pd.Index, rows: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({**colouring.features(rows), "barcode": barcodes.to_numpy()[rows]})


def points_data(layout: Layout, colouring: Colouring, barcodes: pd.Index, rows: np.ndarray) -> LayerData:
    options = {
        "name": inert(colouring.title),
        "features": point_features(colouring, barcodes, rows),
        "size": layout.diameter,
        "scale": (layout.world_scale,) * 2,
        "units": units(layout),
        "border_width": 0,
        # napari gives a point that it enlarges to its smallest size a grey border.
        "canvas_size_limits": (0, 10_000),
        "shown": True if colouring.shown is None else colouring.shown[rows],
    }
    if colouring.values is None:
        options["face_color"] = colouring.rgba()[rows] / 255
    else:
        options |= {
            "face_color": VALUE,
            "face_colormap": colouring.colormap,
            "face_contrast_limits": colouring.limits,
        }
    return layout.yx[rows], options, "points"


def raster_data(layout: Layout, colouring: Colouring) -> LayerData:
    raster = layout.raster
    options = {
        "name": overview_name(colouring),
        "rgb": True,
        "scale": (raster.pixel_size * layout.world_scale,) * 2,
        "translate": raster.origin_yx * layout.world_scale,
        "units": units(layout),
    }
    return raster.paint(colouring.rgba()), options, "image"


def overview_name(colouring: Colouring) -> str:
    return f"{inert(colouring.title)} overview"
