"""Domains as smooth areas, to fill or to outline."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.colors import to_rgba_array
from matplotlib.path import Path
from PIL import Image as Pillow
from scipy import ndimage

from napari_adept.maps.layout import Layout, Raster
from napari_adept.numerics.geometry import spacing
from napari_adept.progress import Progress, Steps

FILL_OPACITY = 0.55
_COARSE_PIXELS, _FINE_PIXELS = 500_000, 2_500_000
_REACH, _BLUR = {True: 0.8, False: 3.0}, {True: 0.72, False: 1.8}
"""In spot spacings, on a grid and among cells. A layer that is one spot thick survives this blur."""
_EDGE_SHARE = 1 / 300
"""Of the longer side."""


@dataclass(frozen=True, eq=False)
class Regions:
    areas: Raster
    """With each pixel's domain in place of its spot."""
    is_edge: np.ndarray
    verdict: str = ""
    """Of regions that are predicted: whether the image helps."""

    @classmethod
    def of(cls, areas: Raster, verdict: str = "") -> "Regions":
        codes = areas.spot_at
        width = 2 * max(2, round(max(codes.shape) * _EDGE_SHARE)) + 1
        is_edge = (ndimage.minimum_filter(codes, width) != ndimage.maximum_filter(codes, width)) & (codes >= 0)
        return cls(areas, is_edge, verdict)

    def paint(self, colors: list[str], is_filled: bool) -> np.ndarray:
        solid = (255 * to_rgba_array(colors)).round().astype(np.uint8)
        inside = (solid * [1, 1, 1, FILL_OPACITY * is_filled]).astype(np.uint8)
        index = self.areas.spot_at + self.is_edge * np.int16(len(colors))
        return Raster(index, self.areas.origin_yx, self.areas.pixel_size).paint(np.vstack([inside, solid]))

    @cached_property
    def paths(self) -> dict[int, Path]:
        """Each domain's border, holes included, in the layout's (x, y)."""
        import shapely
        from contourpy import contour_generator

        found, codes = {}, self.areas.spot_at
        for code, window in enumerate(ndimage.find_objects(codes + 1)):
            if window is not None:
                softened = ndimage.gaussian_filter(np.pad(codes[window] == code, 4).astype(np.float32), 1)
                corner = np.array([window[1].start, window[0].start]) - 4
                lines = [line for line in contour_generator(z=softened).lines(0.5) if len(line) > 3]
                rings = (shapely.get_coordinates(shapely.simplify(shapely.LineString(line), 0.3)) for line in lines)
                placed = ((ring + corner) * self.areas.pixel_size + self.areas.origin_yx[::-1] for ring in rings)
                found[code] = Path.make_compound_path(*(Path(ring, closed=True) for ring in placed))
        return found


def smooth_regions(layout: Layout, codes: np.ndarray) -> Steps[Regions]:
    """Each place goes to the domain that most of its surroundings belong to, or to none."""
    yield Progress("Outlining the domains")
    gaps = spacing(layout.xy[layout.placed])
    reach, blur = gaps.distance * _REACH[gaps.on_grid], gaps.distance * _BLUR[gaps.on_grid]
    low, high = layout.box + np.array([[-reach], [reach]])
    pixel = max(gaps.distance / 4, np.sqrt((high - low).prod() / _COARSE_PIXELS), (high - low).max() / 4000)
    coarse = np.append(codes, -1)[layout.spots_on_grid(low, high, pixel, max(reach, pixel))[0]]
    zoom = max(1, round(np.sqrt(_FINE_PIXELS / coarse.size)))
    best = np.zeros(np.multiply(coarse.shape, zoom), np.float32)
    fine, windows, margin = np.full(best.shape, -1, np.int16), ndimage.find_objects(coarse + 2), int(blur / pixel) + 2
    for code, window in enumerate(windows, -1):
        yield Progress("Outlining the domains", code + 1, len(windows))
        if window is not None:
            around = tuple(slice(max(0, side.start - margin), side.stop + margin) for side in window)
            share = ndimage.gaussian_filter((coarse[around] == code).astype(np.float32), max(0.7, blur / pixel))
            size = share.shape[1] * zoom, share.shape[0] * zoom
            share = np.asarray(Pillow.fromarray(share).resize(size, Pillow.Resampling.BILINEAR))
            place = tuple(slice(side.start * zoom, side.stop * zoom) for side in around)
            fine[place][share > best[place]] = code
            np.maximum(best[place], share, out=best[place])
    yield Progress("Outlining the domains", 1)
    return Regions.of(Raster(fine, low[::-1] - pixel / 2 + pixel / zoom / 2, float(pixel / zoom)))
