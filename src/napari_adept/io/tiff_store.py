"""Lets zarr read a TIFF's tiles."""

from typing import Any

from zarr.storage import WrapperStore


class WholeTiles(WrapperStore):
    """Newer zarr asks for byte ranges of a tile, and tifffile only hands out whole ones."""

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        tile = await self._store.get(key, prototype)
        return tile if tile is None or byte_range is None else tile[byte_range.start : byte_range.end]
