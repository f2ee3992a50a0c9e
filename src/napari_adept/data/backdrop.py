"""The sections' images as one upright picture of a part of the layout."""

from collections.abc import Iterable

import numpy as np
from PIL import Image as Pillow

from napari_adept.data.images import Image


def backdrop(images: Iterable[Image], box: np.ndarray, pixel: float, on_paper: bool = False) -> np.ndarray:
    """RGBA. `box` holds the lowest and the highest (x, y). `on_paper`, a grey image is dark on white."""
    whole = Pillow.new("RGBA", tuple(np.maximum(1, np.ceil(np.ptp(box, axis=0) / pixel)).astype(int)))
    to_canvas = np.array([[pixel, 0, box[0, 0]], [0, pixel, box[0, 1]], [0, 0, 1]])
    for part in filter(None, (image.within(box, pixel) for image in images)):
        to_pixels = (np.linalg.inv(part.to_coordinates) @ to_canvas)[:2]
        to_pixels[:, 2] += 0.5  # Pillow counts from a pixel's corner, and napari from its centre
        pixels = _as_bytes(part.levels[0])
        source = Pillow.fromarray(255 - pixels if on_paper and not part.is_rgb else pixels).convert("RGBA")
        affine = Pillow.Transform.AFFINE, to_pixels.ravel().tolist(), Pillow.Resampling.BILINEAR
        whole.alpha_composite(source.transform(whole.size, *affine))
    return np.asarray(whole)


def _as_bytes(pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim == 3 and pixels.dtype == np.uint8:
        return pixels
    top = np.quantile(pixels[::4, ::4], 0.998) if pixels.ndim == 2 else max(1, pixels.max())
    return (pixels * (255 / (top or 1))).clip(0, 255).astype(np.uint8)
