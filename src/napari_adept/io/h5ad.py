"""AnnData files, in and out. A saved result is one of these."""

import warnings
from contextlib import suppress
from copy import deepcopy
from pathlib import Path

import anndata
import h5py
from anndata import AnnData

from napari_adept.data import keys
from napari_adept.data.limits import check_memory, check_spots
from napari_adept.data.source import saved_record, source
from napari_adept.errors import InputError
from napari_adept.io.files import PathLike, atomic, reading, unzipped


def read_h5ad(path: Path) -> AnnData:
    with reading(path, "an AnnData file"), unzipped(path) as plain, warnings.catch_warnings():
        with h5py.File(plain) as file:
            _check_size(file)
        warnings.filterwarnings("ignore", message=".* names are not unique")
        adata = anndata.read_h5ad(plain)
    for name in (keys.SOURCE, keys.ADEPT, keys.SAE_IMPUTE):
        saved_record(adata, name)
    return adata


def _check_size(file: h5py.File) -> None:
    obs = file["obs"]
    check_spots(len(obs[obs.attrs["_index"]] if "_index" in obs.attrs else obs))
    sizes: list[int] = []
    file.visititems(lambda _, node: sizes.append(getattr(node, "nbytes", 0)))
    check_memory(sum(sizes))


def save(adata: AnnData, path: PathLike) -> None:
    """Write the data and its results to an .h5ad file.

    An interrupted save leaves an existing file whole, and the file that the data came from is refused.

    Args:
        adata: What to save.
        path: Where. It must end in .h5ad.
    """
    path = Path(path)
    check_destination(path, [Path(name) for name in source(adata).get("inputs", [])])
    # A shallow stand-in: writing turns text columns into categories, which must not happen to the user's.
    stand_in = AnnData(
        adata.X,
        obs=adata.obs.copy(),
        var=adata.var.copy(),
        uns={**adata.uns, keys.SOURCE: {**deepcopy(source(adata)), "format_version": keys.FORMAT_VERSION}},
        layers={name: layer for name, layer in adata.layers.items() if name is not None},
        raw=None if adata.raw is None else {"X": adata.raw.X, "var": adata.raw.var.copy(), "varm": adata.raw.varm},
        **{name: dict(getattr(adata, name)) for name in ("obsm", "varm", "obsp", "varp")},
    )
    with atomic(path) as scratch, anndata.settings.override(allow_write_nullable_strings=True):
        stand_in.write_h5ad(scratch)


def check_destination(path: Path, inputs: list[Path]) -> None:
    if path.suffix.lower() != ".h5ad":
        raise InputError(f"{path.name} must end in .h5ad: change the name.")
    for given in inputs:
        with suppress(OSError):
            if path.samefile(given):
                raise InputError(f"{path.name} is the input, which is never overwritten: choose another name.")
