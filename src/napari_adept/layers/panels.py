"""Maps side by side: where each stands, and the image, colour bar and captions that go with it."""

from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib import colormaps
from PIL import Image as Pillow

from napari_adept.data.images import Image
from napari_adept.maps.colouring import Colouring
from napari_adept.maps.layout import Layout

_PITCH_YX = np.array([1.32, 1.12])
_BAR_TOP, _BAR_BOTTOM, _BAR_MARGIN = 1.03, 1.06, 0.2
_TITLE_Y, _LABEL_Y = -0.06, 1.12
"""All as shares of a panel's height or width."""
_PANEL_PIXELS = 1000


def _size_yx(layout: Layout) -> np.ndarray:
    """A narrow or flat tissue is given room, so that its captions do not collide."""
    width, height = np.ptp(layout.box, axis=0)
    return np.array([max(height, width / 2), max(width, height)])


def corner_yx(layout: Layout) -> np.ndarray:
    """Of the first panel, which has the tissue in its middle."""
    return layout.box.mean(axis=0)[::-1] - _size_yx(layout) / 2


def panel_shift(layout: Layout, panel: int) -> np.ndarray:
    """In world (y, x). Panels stand two to a row."""
    return np.array(divmod(panel, 2)) * _size_yx(layout) * _PITCH_YX * layout.world_scale


def captions(layout: Layout, maps: Sequence[Colouring]) -> tuple[np.ndarray, list[str]]:
    """Places in world (y, x), and their texts: each panel's title, and its colour bar's ends and unit."""
    middle = (_BAR_TOP + _BAR_BOTTOM) / 2
    shares = np.array([(_TITLE_Y, 0.5), (middle, _BAR_MARGIN / 2), (middle, 1 - _BAR_MARGIN / 2), (_LABEL_Y, 0.5)])
    first = (corner_yx(layout) + shares * _size_yx(layout)) * layout.world_scale
    texts = [text for each in maps for text in (each.title, *(f"{end:.3g}" for end in each.limits), each.unit)]
    return np.vstack([first + panel_shift(layout, panel) for panel in range(len(maps))]), texts


def backdrop(layout: Layout, images: Iterable[Image], colormap_names: Sequence[str]) -> tuple[np.ndarray, float]:
    """RGBA from the first panel's corner, with the tissue and a colour bar for each panel; and its pixel size."""
    pixel = _size_yx(layout).max() / _PANEL_PIXELS
    height, width = np.ceil(_size_yx(layout) / pixel).astype(int)
    tissue = Pillow.new("RGBA", (width, height))
    y, x = corner_yx(layout)
    to_canvas = np.array([[pixel, 0, x], [0, pixel, y], [0, 0, 1]])
    for image in images:
        overview = image.overview(2 * _PANEL_PIXELS)
        to_pixels = (np.linalg.inv(overview.to_coordinates) @ to_canvas)[:2]
        to_pixels[:, 2] += 0.5  # Pillow counts from a pixel's corner, and napari from its centre
        bytes_ = Pillow.fromarray(_as_bytes(overview.levels[0])).convert("RGBA")
        tissue.alpha_composite(
            bytes_.transform(
                tissue.size, Pillow.Transform.AFFINE, to_pixels.ravel().tolist(), Pillow.Resampling.BILINEAR
            )
        )
    corners = [
        np.round(panel_shift(layout, n) / layout.world_scale / pixel).astype(int) for n in range(len(colormap_names))
    ]
    bar_rows, margin = np.round(np.array([_BAR_TOP, _BAR_BOTTOM]) * height).astype(int), round(_BAR_MARGIN * width)
    whole = np.zeros((*(np.max(corners, axis=0) + np.array([bar_rows[1], width])), 4), np.uint8)
    for (top, left), name in zip(corners, colormap_names):
        whole[top : top + height, left : left + width] = tissue
        ramp = colormaps[name](np.linspace(0, 1, width - 2 * margin), bytes=True)
        whole[top + bar_rows[0] : top + bar_rows[1], left + margin : left + width - margin] = ramp
    return whole, float(pixel)


def _as_bytes(pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim == 3 and pixels.dtype == np.uint8:
        return pixels
    top = np.quantile(pixels[::4, ::4], 0.998) if pixels.ndim == 2 else max(1, pixels.max())
    return (pixels * (255 / (top or 1))).clip(0, 255).astype(np.uint8)
