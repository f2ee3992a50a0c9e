"""Take fields out of an AnnData and put them back, without copying any array.

This relies on every writer replacing a field, and never changing one in place.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from anndata import AnnData

from napari_adept.data.keys import Field

Fields = dict[Field, Any]


def take(adata: AnnData, fields: Iterable[Field]) -> Fields:
    """Those of the fields that exist."""
    return {(slot, name): getattr(adata, slot)[name] for slot, name in fields if name in getattr(adata, slot)}


def put(adata: AnnData, values: Mapping[Field, Any], in_place_of: Iterable[Field] = ()) -> None:
    for slot, name in take(adata, in_place_of).keys() - values.keys():
        del getattr(adata, slot)[name]
    for (slot, name), value in values.items():
        getattr(adata, slot)[name] = value


def snapshot(adata: AnnData) -> AnnData:
    """The AnnData as it is now, for a job to read while the user goes on editing."""
    return AnnData(
        adata.X,
        obs=adata.obs.copy(),
        var=adata.var.copy(),
        uns=dict(adata.uns),
        layers={name: layer for name, layer in adata.layers.items() if name is not None},
        raw=None if adata.raw is None else {"X": adata.raw.X, "var": adata.raw.var.copy(), "varm": adata.raw.varm},
        **{name: dict(getattr(adata, name)) for name in ("obsm", "varm", "obsp", "varp")},
    )
