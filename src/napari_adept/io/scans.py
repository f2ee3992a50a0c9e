"""A full-resolution scan under the spots. The AnnData keeps its path, its place and an overview."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from anndata import AnnData

from napari_adept.data.images import FULL_FRAME, SCAN, Alignment, Image, library, stored_image, update_library
from napari_adept.data.sample import Sample
from napari_adept.data.source import add_note
from napari_adept.errors import ChoiceNeeded, InputError
from napari_adept.io.files import PathLike, file_stamp
from napari_adept.io.pyramids import lazy_levels, open_pyramid
from napari_adept.progress import Progress, Steps, drain

_OVERVIEW_SIDE, _MOSAIC_SIDE = 1500, 3000


@dataclass(frozen=True)
class Scan:
    path: Path
    to_coordinates: np.ndarray
    overview: Image

    def store(self, adata: AnnData, section: str) -> None:
        placed, names = self.overview.to_coordinates, [SCAN]
        factor = 1 / self.overview.pixel_size
        # scanpy and squidpy look for "hires", and can only scale it.
        if not library(adata, section).get("images") and np.allclose(placed, np.diag([1 / factor] * 2 + [1])):
            names.append("hires")
        update_library(
            adata,
            section,
            images=dict.fromkeys(names, self.overview.levels[0]),
            scalefactors={f"tissue_{name}_scalef": factor for name in names},
            metadata={
                "scan_path": str(self.path.resolve()),
                "scan_to_coordinates": self.to_coordinates,
                FULL_FRAME: self.to_coordinates,
                "overview_to_coordinates": placed,
                "alignment": asdict(Alignment()),
            },
        )


def load_scan(path: Path, to_coordinates: np.ndarray | None = None, like: Image | None = None) -> Steps[Scan]:
    """Without a matrix, a scan of the same shape as `like` covers the same area; else a pixel is one unit."""
    levels = yield from open_pyramid(path)
    if to_coordinates is None:
        to_coordinates = np.eye(3)
        ratios = np.divide(like.levels[0].shape[:2], levels[0].shape[:2]) if like else None
        if like and ratios is not None and np.isclose(ratios[0], ratios[1], rtol=0.01):
            fitted = like.to_coordinates @ np.diag([ratios.mean(), ratios.mean(), 1])
            to_coordinates = to_coordinates if np.allclose(fitted, to_coordinates, atol=0.005) else fitted
    return Scan(path, to_coordinates, Image(levels, to_coordinates).overview(_OVERVIEW_SIDE))


def store_mosaic(adata: AnnData, section: str, tiles: Mapping[Path, np.ndarray]) -> Steps[None]:
    """One small image from those of many fields of view, each with its matrix to the spots' coordinates."""
    from skimage.transform import warp

    pieces = []
    for done, (path, to_coordinates) in enumerate(tiles.items()):
        yield Progress("Putting the fields of view together", done, len(tiles))
        pieces.append(Image(lazy_levels(path), to_coordinates).overview(int(_MOSAIC_SIDE / np.sqrt(len(tiles)))))
    boxes = [np.array([piece.corners.min(axis=0), piece.corners.max(axis=0)]) for piece in pieces]
    low, high = np.min(boxes, axis=(0, 1)), np.max(boxes, axis=(0, 1))
    pixel, first = (
        max((high - low).max() / _MOSAIC_SIDE, pieces[0].pixel_size),
        pieces[0].levels[0],
    )
    mosaic = np.zeros((*np.ceil((high - low)[::-1] / pixel + 1).astype(int), *first.shape[2:]), first.dtype)
    placed = np.array([[pixel, 0, low[0]], [0, pixel, low[1]], [0, 0, 1]])
    for piece, box in zip(pieces, boxes):
        (left, top), (right, bottom) = np.round((box - low) / pixel).astype(int)
        to_piece = np.linalg.inv(piece.to_coordinates) @ placed @ [[1, 0, left], [0, 1, top], [0, 0, 1]]
        shape = bottom - top, right - left
        mosaic[top:bottom, left:right] = warp(piece.levels[0], to_piece, output_shape=shape, order=0, mode="edge")
    metadata = {"overview_to_coordinates": placed}
    update_library(
        adata, section, images={SCAN: mosaic}, scalefactors={"tissue_scan_scalef": 1 / pixel}, metadata=metadata
    )


class ScanCache:
    """Opens each of a sample's scans once."""

    def __init__(self) -> None:
        self._levels: dict[tuple[str, str], list[Any]] = {}

    def sharpest_image(self, entry: Mapping[str, Any]) -> Image | None:
        """The scan where its file can still be read, and otherwise the image kept in the AnnData."""
        metadata = entry.get("metadata", {})
        if path := metadata.get("scan_path"):
            with suppress(InputError, OSError):
                if (key := (path, file_stamp(Path(path)))) not in self._levels:
                    self._levels[key] = drain(open_pyramid(Path(path)))
                return Image(self._levels[key], metadata["scan_to_coordinates"])
        return stored_image(entry)


def prepare_scans(adata: AnnData, section_names: list[str]) -> Steps[None]:
    """Do now whatever would make `sharpest_image` slow."""
    for section in section_names:
        if path := library(adata, section).get("metadata", {}).get("scan_path"):
            try:
                yield from open_pyramid(Path(path))
            except InputError:
                add_note(adata, f"The scan {Path(path).name} has moved, so its overview is shown.")


def attach_image(adata: AnnData, path: PathLike, *, sample: str | None = None, **alignment: Any) -> None:
    """Put your own TIFF, OME-TIFF, PNG or JPEG scan under the spots.

    Args:
        adata: The sample.
        path: The scan. It stays where it is; an overview is kept in `uns["spatial"]`.
        sample: The section that it shows, where there are several.
        **alignment: `flip_x`, `flip_y`, `swap_axes`, `scale`, `shift_x` and `shift_y`.
    """
    spots = Sample.read(adata)
    names = list(spots.libraries)
    if sample not in names and (sample or (len(names) > 1 and not spots.shares_image)):
        raise ChoiceNeeded("Which section does the image show?", "sample", names)
    section, placement = spots.image_name(sample or names[0]), Alignment(**alignment)
    drain(load_scan(Path(path), like=stored_image(library(adata, section)))).store(adata, section)
    update_library(adata, section, metadata={"alignment": asdict(placement)})
