"""Large images as lazy pyramids. One that has no pyramid of its own gets one in the user's cache."""

import errno
import re
import shutil
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from napari_adept.data.limits import check_memory
from napari_adept.data.pixels import in_eight_bits, one_picture
from napari_adept.errors import InputError
from napari_adept.io.files import file_stamp, open_binary, reading, scratch_in
from napari_adept.io.owners import cache_folder, is_owned, owner_tag
from napari_adept.progress import Progress, Steps

MAX_SIDE = 250_000
_SMALL_SIDE = 4096
_STRIP_ROWS = 512
_CACHED_SCANS = 4


def open_pyramid(path: Path) -> Steps[list[Any]]:
    """Arrays of (y, x) or (y, x, RGB), largest first."""
    with reading(path, "a TIFF, PNG or JPEG image"):
        stamp = sha256(f"{path.resolve()} {file_stamp(path)}".encode())
        cached = cache_folder("scans") / stamp.hexdigest()[:20]
        is_lazy = path.is_dir() or path.suffix.lower() in (".tif", ".tiff", ".btf", ".svs")
        levels = lazy_levels(path) if is_lazy else []
        if not cached.exists():
            smallest = levels[-1] if levels else _decoded(path)
            if max(smallest.shape) <= _SMALL_SIDE:
                return levels or [smallest[: smallest.shape[0]]]
            try:
                yield from _build(smallest, cached, keep_first=not levels)
            except OSError as error:
                if error.errno not in (errno.ENOSPC, errno.EFBIG):
                    raise
                raise InputError(f"There is no room to prepare {path.name}: free some disk space.") from error
        with suppress(OSError):
            (cached / owner_tag()).touch()
        return levels + [np.load(file, mmap_mode="r") for file in sorted(cached.glob("*.npy"))]


def _check_side(path: Path, shape: tuple[int, ...]) -> None:
    if max(shape) > MAX_SIDE:
        raise InputError(f"{path.name} is over the limit of {MAX_SIDE:,} pixels a side: export a smaller copy.")


def lazy_levels(path: Path) -> list[Any]:
    import dask.array
    import tifffile
    import zarr

    from napari_adept.io.tiff_store import WholeTiles

    if path.is_dir():
        group = zarr.open_group(path, mode="r")
        arrays = sorted((array for _, array in group.arrays()), key=lambda array: -array.size)
        is_colour = re.findall(r"'label': '(\w+)'", str(dict(group.attrs)).lower())[:3] == ["r", "g", "b"]
        axes = "CS"[is_colour] + "ZYX"[1 - arrays[0].ndim :]
        return in_eight_bits([one_picture(dask.array.from_zarr(array), axes) for array in arrays])
    # Xenium spreads its channels over files that name each other; without OME each file stands alone.
    with tifffile.TiffFile(path, is_ome=False) as file:
        series, page = file.series[0], file.pages.first
        axes, n_levels, is_contiguous = series.axes, len(series.levels), series.dataoffset is not None
        _check_side(path, series.shape)
        palette = page.colormap if page.photometric == tifffile.PHOTOMETRIC.PALETTE else None
        n_unnamed = len(axes) - len(axes.lstrip("IQ"))
        stack = _stack_in(page.description, int(np.prod(series.shape[:n_unnamed]))) if n_unnamed else {}
    if is_contiguous and n_levels == 1:
        arrays = [tifffile.memmap(path, mode="r", is_ome=False)]
    else:
        stores = (tifffile.imread(path, aszarr=True, is_ome=False, level=level) for level in range(n_levels))
        arrays = [dask.array.from_zarr(zarr.open_array(WholeTiles(store), mode="r")) for store in stores]
    if stack:
        arrays = [each.reshape(*stack.values(), *each.shape[n_unnamed:]) for each in arrays]
        axes = "".join(stack) + axes[n_unnamed:]
    levels = [one_picture(array, axes) for array in arrays]
    if palette is None and (levels[0].ndim == 2 or levels[0].dtype == np.uint8):
        return levels
    levels = [
        dask.array.from_array(level, 2048, name=False) if isinstance(level, np.ndarray) else level for level in levels
    ]
    if palette is not None:
        colours = (palette.T >> 8 * (palette.max() > 255)).astype(np.uint8)
        levels = [
            each.map_blocks(colours.__getitem__, dtype=np.uint8, chunks=(*each.chunks, 3), new_axis=2)
            for each in levels
        ]
    return in_eight_bits(levels)


def _stack_in(description: str, n_planes: int) -> dict[str, int]:
    """The axes that an OME-TIFF's planes run through, slowest first, where this file holds them all."""
    order = re.search(r'DimensionOrder="XY(\w{3})"', description)
    sizes = {axis: int(size) for axis, size in reversed(re.findall(r' Size([ZCT])="(\d+)"', description))}
    if order and len(sizes) == 3 and np.prod(list(sizes.values())) == n_planes:
        return {axis: sizes[axis] for axis in reversed(order[1])}
    return {"Z": n_planes} if sizes.get("Z") == n_planes else {}


def read_picture(path: Path) -> np.ndarray:
    """A small image, whole."""
    with reading(path, "an image"), open_binary(path) as stream:
        return _pixels(Image.open(stream))


def _pixels(image: Image.Image) -> np.ndarray:
    return np.asarray(image if image.mode in ("L", "I", "I;16", "F", "RGB") else image.convert("RGB"))


class _Strips:
    """A decoded PNG or JPEG, handed out by rows so that it is never held twice."""

    def __init__(self, image: Image.Image) -> None:
        self._image = image
        self.shape = (image.height, *self[:1].shape[1:])
        self.dtype = self[:1].dtype

    def __getitem__(self, rows: slice) -> np.ndarray:
        top, bottom, _ = rows.indices(self._image.height)
        return _pixels(self._image.crop((0, top, self._image.width, bottom)))


def _decoded(path: Path) -> _Strips:
    usual_limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
    try:
        with Image.open(path) as image:
            _check_side(path, image.size)
            check_memory(4 * image.width * image.height, "save the scan as a tiled TIFF")
            image.load()
    finally:
        Image.MAX_IMAGE_PIXELS = usual_limit
    return _Strips(image)


def _make_room(cache: Path) -> None:
    """The pyramids used longest ago go, but never one that a running program has opened."""
    for old in sorted(cache.glob("[!.]*"), key=lambda folder: -folder.stat().st_mtime)[_CACHED_SCANS:]:
        if not any(map(is_owned, old.iterdir())):
            shutil.rmtree(old, ignore_errors=True)


def _build(image: Any, destination: Path, keep_first: bool) -> Steps[None]:
    _make_room(destination.parent)
    height, width, *channels = image.shape
    n_levels = int(np.ceil(np.log2(max(height, width) / (_SMALL_SIDE // 2)))) + 1
    with scratch_in(destination.parent) as folder:
        folder.mkdir()
        files = {level: folder / f"{level:02}.npy" for level in range(not keep_first, n_levels)}
        for level, file in files.items():
            with file.open("wb") as stream:
                shape = (height >> level, width >> level, *channels)
                header = {"descr": np.dtype(image.dtype).str, "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(stream, header)
        for top in range(0, height, _STRIP_ROWS):
            yield Progress("Preparing the image for fast viewing", top, height)
            strip = np.asarray(image[top : top + _STRIP_ROWS])
            for level in range(n_levels):
                if level in files:
                    with files[level].open("ab") as stream:
                        stream.write(strip.tobytes())
                strip = _halved(strip)
        folder.rename(destination)


def _halved(strip: np.ndarray) -> np.ndarray:
    even = strip[: len(strip) // 2 * 2, : strip.shape[1] // 2 * 2]
    if strip.dtype == np.uint8 and even.size:
        return np.asarray(Image.fromarray(np.ascontiguousarray(even)).reduce(2))
    rows = even[::2].astype(np.float32) + even[1::2]
    return ((rows[:, ::2] + rows[:, 1::2]) / 4).astype(strip.dtype)
