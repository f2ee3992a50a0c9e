"""Domain outlines as GeoJSON for QuPath."""

import json
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from matplotlib.colors import to_rgb

from napari_adept.data.domains import Domains
from napari_adept.data.images import FULL_FRAME, SCAN, alignment_of, image_scales, stored_image
from napari_adept.io.files import write_text
from napari_adept.numerics.geometry import transformed

FULL_RESOLUTION, MICROMETRES = "full resolution", "micrometres"
FRAME_FIELD = "napari_adept_image"


def frames(entry: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """For each image that regions can be drawn on, the matrix from its pixels to the spots' coordinates.

    The first is the one to export in.
    """
    image, metadata, correction = stored_image(entry), entry.get("metadata", {}), np.eye(3)
    if image is not None:
        correction = image.aligned(alignment_of(entry)).to_coordinates @ np.linalg.inv(image.to_coordinates)
    scan, scales = metadata.get("scan_to_coordinates"), image_scales(entry)
    full, found = metadata.get(FULL_FRAME, scan), {}
    is_in_microns = entry.get("scalefactors", {}).get("microns_per_pixel") == 1
    if full is not None or image is not None or not is_in_microns:
        found[FULL_RESOLUTION] = np.eye(3) if full is None else correction @ full
    for name in (name for name in scales if name != SCAN):
        found[name] = (correction if scan is None else np.eye(3)) @ np.diag([1 / scales[name], 1 / scales[name], 1])
    if scan is not None and not np.allclose(scan, full):  # a store's image is a reduced copy of the original
        found["hires"] = correction @ scan
    return found | ({MICROMETRES: np.eye(3)} if is_in_microns else {})


def write_regions(
    areas: Mapping[int, shapely.Geometry], domains: Domains, entry: Mapping[str, Any], path: Path
) -> None:
    """`areas` are in the spots' coordinates."""
    frame, to_coordinates = next(iter(frames(entry).items()))
    in_pixels = shapely.transform(list(areas.values()), partial(transformed, matrix=np.linalg.inv(to_coordinates)))
    precision = 10.0 ** np.floor(np.log10(np.ptp(shapely.total_bounds(in_pixels).reshape(2, 2), axis=0).max() / 1e5))
    features = [
        {
            "type": "Feature",
            "geometry": json.loads(shapely.to_geojson(outline)),
            "properties": {
                "objectType": "annotation",
                "classification": {
                    "name": domains.names[code],
                    "color": [round(255 * channel) for channel in to_rgb(domains.colors[code])],
                },
            },
        }
        for code, outline in zip(areas, shapely.set_precision(in_pixels, precision))
    ]
    write_text(path, json.dumps({"type": "FeatureCollection", FRAME_FIELD: frame, "features": features}))
