"""Domain outlines as GeoJSON for QuPath."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from matplotlib.colors import to_rgb

from napari_adept.data.domains import Domains
from napari_adept.data.images import SCAN, alignment_of, stored_image
from napari_adept.data.sample import Sample
from napari_adept.io.files import write_text
from napari_adept.io.outlines import outlines
from napari_adept.numerics.geometry import spacing

FULL_RESOLUTION = "full resolution"
FRAME_FIELD = "napari_adept_image"


def frames(entry: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """For each image that regions can be drawn on, the matrix from its pixels to the spots' coordinates."""
    image, found = stored_image(entry), {FULL_RESOLUTION: np.eye(3)}
    if image is None:
        return found
    correction = image.aligned(alignment_of(entry)).to_coordinates @ np.linalg.inv(image.to_coordinates)
    if SCAN in entry["images"]:
        found[FULL_RESOLUTION], correction = correction @ entry["metadata"]["scan_to_coordinates"], np.eye(3)
    for name in ("hires", "lowres"):
        if (factor := entry["scalefactors"].get(f"tissue_{name}_scalef")) and name in entry["images"]:
            found[name] = correction @ np.diag([1 / factor, 1 / factor, 1])
    return found


def write_regions(sample: Sample, domains: Domains, section: str, path: Path) -> None:
    members = sample.sections == section
    xy, codes = sample.coordinates[members], domains.codes[members]
    to_pixels = np.linalg.inv(frames(sample.libraries[section])[FULL_RESOLUTION])
    placed = np.isfinite(xy).all(axis=1)
    pixels = xy[placed] @ to_pixels[:2, :2].T + to_pixels[:2, 2]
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
        for code, outline in outlines(pixels, codes[placed], spacing(pixels)).items()
    ]
    write_text(path, json.dumps({"type": "FeatureCollection", FRAME_FIELD: FULL_RESOLUTION, "features": features}))
