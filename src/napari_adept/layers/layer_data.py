"""napari's layer data for a session's images and maps."""

from collections.abc import Collection, Iterator
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from napari.utils.colormaps import Colormap

from napari_adept.data.domains import NO_DOMAIN_COLOR
from napari_adept.layers import panels
from napari_adept.layers.names import BACKDROP, CAPTIONS, IMAGE, LASSO, OVERVIEW, ROLE, SECTION_NAMES, SESSION, inert
from napari_adept.maps.colouring import Colouring, log_unstretch, ramp
from napari_adept.maps.layout import Layout, Raster
from napari_adept.session.session import Session

LayerData = tuple[Any, dict[str, Any], str]
SELECTED_COLOR = "#ff00c8"
_VALUE = "value"


def units(layout: Layout) -> tuple[str, str]:
    return ("um", "um") if layout.microns else ("pixel", "pixel")


def opening_layers(session: Session, with_images: Collection[str] | None = None) -> list[LayerData]:
    sections = session.images if with_images is None else with_images
    ((role, colouring),) = session.display.domains_view.maps().items()
    return [*(image_layer(session, section) for section in sections), *spot_layers(session, role, colouring)]


def image_layer(session: Session, section: str) -> LayerData:
    image = session.images[section]
    is_pyramid = len(image.levels) > 1
    options = {
        "name": inert(f"{session.sample.image_name(section)} {'H&E' if image.is_rgb else 'image'}"),
        "rgb": image.is_rgb,
        "multiscale": is_pyramid,
        "affine": session.layout.world_affine(image),
        "interpolation2d": "linear",
    }
    if not image.is_rgb:
        low, high = np.quantile(np.asarray(image.levels[-1][::4, ::4]), [0, 0.998])
        options["contrast_limits"] = (float(low), float(max(high, low + 1e-6)))
    return _tagged(session, IMAGE + section, (image.levels if is_pyramid else image.levels[0], options, "image"))


def spot_layers(session: Session, role: str, colouring: Colouring, is_empty: bool = False) -> Iterator[LayerData]:
    """A large sample starts as an overview image, and as a single point that carries the colour bar."""
    layout = session.layout
    if layout.raster:
        pixels = np.zeros((1, 1, 4), np.uint8) if is_empty else layout.raster.paint(colouring.rgba())
        yield _tagged(session, role + OVERVIEW, _raster_data(layout, layout.raster, colouring, pixels))
    rows = layout.placed[:1] if layout.raster else layout.placed
    yield _tagged(session, role, _points_data(layout, colouring, session.sample.barcodes, rows))


def lasso_layer(session: Session) -> LayerData:
    options = {
        "name": "Lasso",
        "ndim": 2,
        "scale": (session.layout.world_scale,) * 2,
        "edge_color": SELECTED_COLOR,
        "edge_width": session.layout.diameter / 3,
        "face_color": "#ffffff20",
    }
    return _tagged(session, LASSO, (None, options, "shapes"))


def picture_layer(session: Session, role: str, pixels: np.ndarray, areas: Raster) -> LayerData:
    world = session.layout.world_scale
    options = {
        "name": role,
        "rgb": True,
        "scale": (areas.pixel_size * world,) * 2,
        "interpolation2d": "linear",
    }
    return _tagged(session, role, (pixels, {**options, "translate": areas.origin_yx * world}, "image"))


def backdrop_layer(session: Session, pixels: np.ndarray) -> LayerData:
    """One layer holds the image and the colour bar of every panel."""
    layout = session.layout
    size = panels.pixel_size(layout)
    options = {
        "name": "Panel backgrounds",
        "rgb": True,
        "scale": (size * layout.world_scale,) * 2,
        "translate": (panels.corner_yx(layout) + size / 2) * layout.world_scale,
        "interpolation2d": "linear",
    }
    return _tagged(session, BACKDROP, (pixels, options, "image"))


def captions_layer(session: Session) -> LayerData:
    places, texts = panels.captions(session.layout, list(session.display.maps.values()))
    return _text_layer(session, CAPTIONS, "Captions", places, texts, "center")


def section_names_layer(session: Session) -> LayerData:
    sections = session.layout.sections
    images = {} if session.sample.shares_image else session.images
    extents = (
        np.vstack([each.box, images[each.name].corners if each.name in images else each.box]) for each in sections
    )
    above = np.array([extent.min(axis=0)[::-1] for extent in extents]) - (session.layout.diameter, 0)
    names = ["" if each.name in session.display.hidden else each.name for each in sections]
    return _text_layer(session, SECTION_NAMES, "Sample names", above * session.layout.world_scale, names, "upper_left")


def _text_layer(session: Session, role: str, name: str, places: np.ndarray, texts: list[str], anchor: str) -> LayerData:
    text = {"string": texts, "color": "#d98200", "size": 9, "anchor": anchor}
    options = {"name": name, "text": text, "size": 0, "canvas_size_limits": (0, 1), "border_width": 0}
    return _tagged(session, role, (places, options, "points"))


def point_features(colouring: Colouring, barcodes: pd.Index, rows: np.ndarray) -> pd.DataFrame:
    """What hovering over a spot says."""
    features: dict[str, np.ndarray] = {}
    if colouring.values is not None:
        features[_VALUE] = colouring.values[rows]
    elif colouring.domains is not None and any(colouring.domains.names):
        names = [inert(name) for name in (*colouring.domains.names, "none")]
        features["domain"] = np.array(names, dtype=object)[colouring.domains.codes[rows]]
    features |= {part.subject: part.values[rows] for part in colouring.parts if part.values is not None}
    features |= {name: values[rows] for name, values in colouring.details.items()}
    return pd.DataFrame({**features, "barcode": barcodes[rows].to_numpy()})


def _tagged(session: Session, role: str, layer: LayerData) -> LayerData:
    """The session travels in its layers' metadata, which is how every widget finds the same one."""
    data, options, kind = layer
    metadata = {"adata": session.adata, SESSION: session, ROLE: role}
    return data, {**options, "units": units(session.layout), "metadata": metadata}, kind


def _points_data(layout: Layout, colouring: Colouring, barcodes: pd.Index, rows: np.ndarray) -> LayerData:
    shown = True if colouring.shown is None else colouring.shown[rows]
    options = {
        "name": inert(colouring.title),
        "features": point_features(colouring, barcodes, rows),
        "size": layout.diameter * shown,  # in two dimensions, napari draws points that are not "shown" all the same
        "scale": (layout.world_scale,) * 2,
        "border_width": 0,
        # napari gives a point that it enlarges to its smallest size a grey border.
        "canvas_size_limits": (0, 10_000),
        "shown": shown,
    }
    if colouring.values is None:
        options["face_color"] = colouring.rgba()[rows] / 255
    else:
        options |= {
            "face_color": _VALUE,
            "face_colormap": napari_colormap(colouring.palette, colouring.is_log),
            "face_contrast_limits": colouring.limits,
        }
    return layout.yx[rows], options, "points"


@cache
def napari_colormap(palette: str, is_log: bool) -> Colormap:
    """A log scale bends the colours, so that the values on the colour bar and on hovering stay as they are."""
    steps = np.linspace(0, 1, 52)
    controls = np.r_[log_unstretch(steps[:-1]), 1] if is_log else steps
    name = f"ADEPT {palette}{', log' * is_log}"
    return Colormap(ramp(palette)[::5], controls=controls, name=name, nan_color=NO_DOMAIN_COLOR)


def _raster_data(layout: Layout, raster: Raster, colouring: Colouring, pixels: np.ndarray) -> LayerData:
    options = {
        "name": overview_name(colouring),
        "rgb": True,
        "scale": (raster.pixel_size * layout.world_scale,) * 2,
        "translate": raster.origin_yx * layout.world_scale,
    }
    return pixels, options, "image"


def overview_name(colouring: Colouring) -> str:
    return f"{inert(colouring.title)} overview"
