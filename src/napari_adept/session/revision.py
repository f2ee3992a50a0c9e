"""What has changed in a sample. Every cache is keyed on the parts that its value depends on."""

from collections.abc import Hashable
from typing import Generic, NamedTuple, TypeVar
from zlib import crc32

from anndata import AnnData

from napari_adept.data import keys
from napari_adept.data.domains import Domains, excluded_spots
from napari_adept.data.run import Run
from napari_adept.data.source import saved_record

T = TypeVar("T")


class Revision(NamedTuple):
    fit: int
    excluded: int
    membership: int
    """Which spots are together, whatever the domains are called."""
    work: tuple[int, int]
    """All that a save holds: the steps that can be undone, and the rest."""

    @classmethod
    def of(cls, run: Run, work: tuple[int, int]) -> "Revision":
        membership = crc32(run.domains.codes.tobytes()) if run.domains else 0
        return cls(run.fit.stamp if run.fit else 0, crc32(run.sample.excluded.tobytes()), membership, work)


class Cached(Generic[T]):
    """The latest value, for as long as its key holds."""

    def __init__(self) -> None:
        self._entry: tuple[Hashable, T] | None = None

    def get(self, key: Hashable) -> T | None:
        entry = self._entry
        return entry[1] if entry is not None and entry[0] == key else None

    def keep(self, key: Hashable, value: T) -> T:
        self._entry = key, value
        return value


def outward_signs(adata: AnnData) -> Hashable:
    """Quick to take, and different after any change to the labels, the exclusions or either method's result."""
    records = [saved_record(adata, name) or {} for name in (keys.ADEPT, keys.SAE_IMPUTE)]
    results = [(record.get("stamp"), record.get("time")) for record in records]
    domains = Domains.read(adata, keys.ADEPT) if keys.ADEPT in adata.obs else None
    labels = domains and (crc32(domains.codes.tobytes()), *domains.names, *domains.colors)
    return labels, crc32(excluded_spots(adata).tobytes()), *results
