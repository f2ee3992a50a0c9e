"""Any stack of pixels as one picture that can be drawn: grey, or 8-bit colour."""

from typing import Any

import numpy as np

_INSPECTED_SIDE = 256


def one_picture(array: Any, axes: str) -> Any:
    """(y, x) or (y, x, RGB). Of a stack, take the middle focus and the first channel.

    `axes` has a letter for each: Y, X, Z, S for the samples of a colour, and any other for channels, which are
    colour where there are three or four of 8 bits.
    """
    others = [axis for axis, letter in enumerate(axes) if letter not in "YX"]
    chosen: list[int | slice] = [array.shape[axis] // 2 if axes[axis] == "Z" else 0 for axis in others]
    for place, axis in reversed(list(enumerate(others))):
        if array.shape[axis] in (3, 4) and (axes[axis] == "S" or (axes[axis] != "Z" and array.dtype == np.uint8)):
            chosen[place] = slice(3)
            break
    return array.transpose(axes.index("Y"), axes.index("X"), *others)[:, :, *chosen]


def in_eight_bits(levels: list[Any]) -> list[Any]:
    """Colour that is neither 8-bit nor from 0 to 1, scaled by the depth that its values show."""
    smallest = levels[-1]
    if smallest.ndim == 2 or smallest.dtype == np.uint8:
        return levels
    step = max(1, max(smallest.shape) // _INSPECTED_SIDE)
    brightest = np.nanmax(np.asarray(smallest[::step, ::step]))
    if brightest <= 1 and smallest.dtype.kind == "f":
        return levels
    white = next((top for top in (1, 2**8 - 1, 2**12 - 1, 2**14 - 1, 2**16 - 1) if brightest <= top * 1.02), brightest)
    return [(level * np.float32(255 / white) + 0.5).clip(0, 255).astype(np.uint8) for level in levels]


def stored_picture(image: Any) -> np.ndarray | None:
    """An array whose axes have no names, so that only their lengths tell them apart."""
    array = np.squeeze(image)
    if array.dtype.kind not in "buif" or not 2 <= array.ndim <= 4 or not array.size:
        return None
    if array.ndim == 2:
        return array.astype(np.uint8) if array.dtype == bool else array
    if array.shape[-1] <= 4:
        axes = "ZYXS"[-array.ndim :]
    else:
        axes = "".join("S" if size in (3, 4) else "C" if size == 2 else "Z" for size in array.shape[:-2]) + "YX"
    return in_eight_bits([one_picture(array, axes)])[0]
