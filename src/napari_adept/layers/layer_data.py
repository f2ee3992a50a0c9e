"""napari's layer data for an image, and for a colouring of the spots."""

from typing import Any

import numpy as np
import pandas as pd

from napari_adept.data.pictures import Picture
from napari_adept.layers.colouring import VALUE, Colouring
from napari_adept.layers.names import inert
from napari_adept.layers.tissue import Tissue

LayerData = tuple[Any, dict[str, Any], str]


def units(tissue: Tissue) -> tuple[str, str]:
    return ("um", "um") if tissue.microns else ("pixel", "pixel")


def picture_data(tissue: Tissue, picture: Picture, name: str) -> LayerData:
    is_pyramid = len(picture.levels) > 1
    options = {
        "name": inert(name),
        "rgb": picture.is_rgb,
        "multiscale": is_pyramid,
        "affine": tissue.world_affine(picture),
        "units": units(tissue),
        "interpolation2d": "linear",
    }
    if not picture.is_rgb:
        low, high = np.quantile(np.asarray(picture.levels[-1][::4, ::4]), [0, 0.998])
        options["contrast_limits"] = (float(low), float(max(high, low + 1e-6)))
    return picture.levels if is_pyramid else picture.levels[0], options, "image"


def point_features(colouring: Colouring, barcodes: pd.Index, rows: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({**colouring.features(rows), "barcode": barcodes.to_numpy()[rows]})


def points_data(tissue: Tissue, colouring: Colouring, barcodes: pd.Index, rows: np.ndarray) -> LayerData:
    options = {
        "name": inert(colouring.title),
        "features": point_features(colouring, barcodes, rows),
        "size": tissue.diameter,
        "scale": (tissue.world_scale,) * 2,
        "units": units(tissue),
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
    return tissue.yx[rows], options, "points"


def raster_data(tissue: Tissue, colouring: Colouring) -> LayerData:
    raster = tissue.raster
    options = {
        "name": overview_name(colouring),
        "rgb": True,
        "scale": (raster.pixel_size * tissue.world_scale,) * 2,
        "translate": raster.origin_yx * tissue.world_scale,
        "units": units(tissue),
    }
    return raster.paint(colouring.rgba()), options, "image"


def overview_name(colouring: Colouring) -> str:
    return f"{inert(colouring.title)} overview"
