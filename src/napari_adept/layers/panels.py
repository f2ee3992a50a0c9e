"""Maps side by side: where each stands, and the image, colour bar and captions that go with it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from napari_adept.data.backdrop import backdrop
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
    ends = [("", "") if each.parts else [f"{end:.3g}" for end in each.limits] for each in maps]
    texts = [text for each, pair in zip(maps, ends) for text in (each.label, *pair, each.unit)]
    return np.vstack([first + panel_shift(layout, panel) for panel in range(len(maps))]), texts


def tissue_picture(layout: Layout, images: Iterable[Image]) -> np.ndarray:
    """What lies under each panel."""
    corner = corner_yx(layout)
    return backdrop(images, np.array([corner, corner + _size_yx(layout)])[:, ::-1], pixel_size(layout))


def pixel_size(layout: Layout) -> float:
    return float(_size_yx(layout).max() / _PANEL_PIXELS)


def backgrounds(layout: Layout, tissue: np.ndarray, maps: Sequence[Colouring]) -> np.ndarray:
    """RGBA from the first panel's corner, with the tissue and a colour bar for each panel."""
    height, width = tissue.shape[:2]
    shifts = [panel_shift(layout, n) / layout.world_scale / pixel_size(layout) for n in range(len(maps))]
    corners = np.round(shifts).astype(int)
    bar_rows, margin = np.round(np.array([_BAR_TOP, _BAR_BOTTOM]) * height).astype(int), round(_BAR_MARGIN * width)
    whole = np.zeros((*(np.max(corners, axis=0) + np.array([bar_rows[1], width])), 4), np.uint8)
    for (top, left), each in zip(corners, maps):
        whole[top : top + height, left : left + width] = tissue
        if each.values is not None:
            bar = replace(each, values=np.linspace(*each.limits, width - 2 * margin), shown=None).rgba()
            whole[top + bar_rows[0] : top + bar_rows[1], left + margin : left + width - margin] = bar
    return whole
