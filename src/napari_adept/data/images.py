"""The images under the spots, and the length of a coordinate unit."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from napari_adept.data import keys
from napari_adept.data.pixels import stored_picture
from napari_adept.data.source import source
from napari_adept.data.space import libraries, sample_name
from napari_adept.numerics.geometry import transformed

SCAN = "scan"
"""The image key of an attached scan's overview. The scan itself stays in its own file."""
FULL_FRAME = "full_resolution_to_coordinates"
"""In a library's metadata: the matrix from the pixels of the original image, which need not be at hand."""


@dataclass(frozen=True)
class Alignment:
    """A user's correction to where an image lies, about the image's centre."""

    flip_x: bool = False
    flip_y: bool = False
    swap_axes: bool = False
    scale: float = 1.0
    shift_x: float = 0.0
    shift_y: float = 0.0

    def matrix(self, centre: np.ndarray) -> np.ndarray:
        linear = np.diag([-1.0 if self.flip_x else 1.0, -1.0 if self.flip_y else 1.0]) * self.scale
        if self.swap_axes:
            linear = linear[:, ::-1]
        offset = centre - linear @ centre + (self.shift_x, self.shift_y)
        return np.block([[linear, offset[:, None]], [0, 0, 1]])


@dataclass(frozen=True, eq=False)
class Image:
    levels: list[Any]
    """The image at full size, then ever smaller. Large ones are read lazily."""
    to_coordinates: np.ndarray
    """3 x 3: from an (x, y) pixel of the full-size image to the spots' (x, y)."""

    @property
    def is_rgb(self) -> bool:
        return self.levels[0].ndim == 3

    @property
    def corners(self) -> np.ndarray:
        height, width = self.levels[0].shape[:2]
        return transformed(np.array([[0, 0], [width, 0], [0, height], [width, height]]), self.to_coordinates)

    def aligned(self, alignment: Alignment) -> "Image":
        height, width = self.levels[0].shape[:2]
        centre = (self.to_coordinates @ [(width - 1) / 2, (height - 1) / 2, 1])[:2]
        return Image(self.levels, alignment.matrix(centre) @ self.to_coordinates)

    @property
    def pixel_size(self) -> float:
        return float(np.sqrt(abs(np.linalg.det(self.to_coordinates))))

    def within(self, box: np.ndarray, pixel: float) -> "Image | None":
        """In memory: the part between two corners (x, y), with pixels no larger than `pixel` if it can."""
        factors = [self.levels[0].shape[1] / level.shape[1] for level in self.levels]
        chosen = max([0, *(n for n, factor in enumerate(factors) if factor * self.pixel_size <= pixel)])
        level, to_coordinates = self.levels[chosen], self.to_coordinates @ np.diag([factors[chosen]] * 2 + [1])
        corners = transformed(np.array([(x, y) for x in box[:, 0] for y in box[:, 1]]), np.linalg.inv(to_coordinates))
        ends = np.array([corners.min(axis=0) - 2, corners.max(axis=0) + 3]).clip(0, level.shape[1::-1])
        (left, top), (right, bottom) = ends.astype(int)
        if left >= right or top >= bottom:
            return None
        step = max(1, int(pixel / (factors[chosen] * self.pixel_size)))
        moved = np.array([[step, 0, left], [0, step, top], [0, 0, 1]])
        return Image([np.asarray(level[top:bottom:step, left:right:step])], to_coordinates @ moved)

    def overview(self, longest_side: int) -> "Image":
        """In memory, and about `longest_side` pixels long at most."""
        level = next((lv for lv in self.levels[::-1] if max(lv.shape) >= longest_side), self.levels[0])
        step = max(1, max(level.shape) // longest_side)
        factor = step * self.levels[0].shape[1] / level.shape[1]
        return Image([np.asarray(level[::step, ::step])], self.to_coordinates @ np.diag([factor, factor, 1]))


def library_name(adata: AnnData, section: str) -> str | None:
    """The entry of `uns["spatial"]` that belongs to a section."""
    names = list(libraries(adata))
    if section in names:
        return section
    return names[0] if len(names) == 1 and section == source(adata).get("name", names[0]) else None


def is_one_image_for(adata: AnnData, xy: np.ndarray, sections: pd.Categorical) -> bool:
    """Whether the data's only image belongs to no one section, and the sections lie beside each other on it."""
    name = library_name(adata, sample_name(adata))
    is_shared = len(sections.categories) > 1 and name is not None and name not in sections.categories
    return is_shared and lie_apart(xy, sections)


def lie_apart(xy: np.ndarray, sections: pd.Categorical) -> bool:
    by_section = pd.DataFrame(xy).groupby(sections.codes)
    low, high = by_section.quantile(0.1).to_numpy(), by_section.quantile(0.9).to_numpy()
    return bool(((low[:, None] <= high) & (high[:, None] >= low)).all(axis=2).sum() <= len(low))


def library(adata: AnnData, section: str) -> Mapping[str, Any]:
    name = library_name(adata, section)
    return {} if name is None else libraries(adata)[name]


def update_library(adata: AnnData, section: str, **parts: Mapping[str, Any]) -> None:
    """Add to a section's `images`, `scalefactors` or `metadata`."""
    entry = library(adata, section)
    entry = {**entry, **{name: {**entry.get(name, {}), **additions} for name, additions in parts.items()}}
    name, entries = library_name(adata, section) or section, adata.uns.get(keys.SPATIAL, {})
    if not isinstance(entries, Mapping):
        adata.uns[f"{keys.SPATIAL}_original"], entries = entries, {}
    elif entries is libraries(adata).get(name):
        entries = {}
    adata.uns[keys.SPATIAL] = {**entries, name: entry}


def alignment_of(entry: Mapping[str, Any]) -> Alignment:
    return Alignment(**entry.get("metadata", {}).get("alignment", {}))


def stored_image(entry: Mapping[str, Any]) -> Image | None:
    """The sharpest image kept inside the AnnData, before the user's alignment."""
    for name, factor in image_scales(entry).items():
        if (picture := stored_picture(entry["images"][name])) is not None:
            placed = entry.get("metadata", {}).get("overview_to_coordinates") if name == SCAN else None
            return Image([picture], np.diag([1 / factor, 1 / factor, 1]) if placed is None else np.asarray(placed))
    return None


def image_scales(entry: Mapping[str, Any]) -> dict[str, float]:
    """Pixels to a coordinate unit, for each stored image that can be placed. The one to draw comes first."""
    images = entry.get("images")
    names = list(images) if isinstance(images, Mapping) else []
    factors = {
        name.removeprefix("tissue_").removesuffix("_scalef"): float(np.ravel(value)[0])
        for name, value in entry.get("scalefactors", {}).items()
        if name.endswith("_scalef") and np.size(value) and np.all(value)
    }
    scales = {name: factors[name] for name in (SCAN, "hires", "lowres", *names) if name in names and name in factors}
    for name in (name for name in names if name not in scales):
        spare = [factor for key, factor in factors.items() if key in name.lower()] or list(factors.values())
        if "fullres" in name.lower() or not (factors or name in ("hires", "lowres")):
            scales[name] = 1.0
        elif len(spare) == 1 and (len(names) == 1 or len(factors) > 1) and name not in ("hires", "lowres"):
            scales[name] = spare[0]
    return scales
