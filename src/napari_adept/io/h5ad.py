"""AnnData files, in and out. A saved result is one of these."""

import warnings
from pathlib import Path
from typing import Any

import anndata
import h5py
import pandas as pd
from anndata import AnnData

from napari_adept.data import keys
from napari_adept.data.fields import snapshot
from napari_adept.data.ids import are_row_numbers
from napari_adept.data.limits import check_memory, check_spots
from napari_adept.data.source import set_source, source
from napari_adept.data.upgrade import upgrade
from napari_adept.io.files import PathLike, atomic, file_stamp, reading, unzipped
from napari_adept.io.hdf5 import write_elements
from napari_adept.io.replacing import check_destination, check_nothing_is_lost
from napari_adept.progress import Progress, Steps, drain


def read_h5ad(path: Path) -> AnnData:
    with reading(path, "an AnnData file"), unzipped(path) as plain, warnings.catch_warnings():
        with h5py.File(plain) as file:
            _check_size(file)
        warnings.filterwarnings("ignore", message=".* names are not unique")
        adata = anndata.read_h5ad(plain)
    for table in adata.obsm.values():
        if isinstance(table, pd.DataFrame):  # or AnnData compares all its barcodes at every use of `obsm`
            table.index = adata.obs_names
    if adata.raw is not None:
        _restore_index(adata.raw.var)
    upgrade(adata)
    if "format_version" in source(adata):
        set_source(adata, file=file_stamp(path))
    return adata


def _restore_index(table: pd.DataFrame) -> None:
    """SeuratDisk leaves the names in a column called _index, under which AnnData cannot save one."""
    if "_index" in table and are_row_numbers(table.index):
        table.index = pd.Index(table.pop("_index").astype(str).to_numpy())
    elif "_index" in table:
        table.rename(columns={"_index": "original_index"}, inplace=True)


def _check_size(file: h5py.File) -> None:
    obs = file["obs"]
    check_spots(len(obs[obs.attrs["_index"]] if "_index" in obs.attrs else obs))
    sizes: list[int] = []
    file.visititems(lambda _, node: sizes.append(getattr(node, "nbytes", 0)))
    check_memory(sum(sizes))


def save(adata: AnnData, path: PathLike, *, overwrite: bool = False) -> None:
    """Write the data and its results to an .h5ad file.

    A save that fails or is interrupted leaves an existing file whole. A file that napari-adept did not write
    is never replaced, and an earlier result is replaced only when nothing in it would be lost.

    Args:
        adata: What to save. A column that mixes numbers and text is saved as text.
        path: Where. It must end in .h5ad.
        overwrite: Replace an earlier result whatever it holds.
    """
    set_source(adata, file=drain(save_steps(snapshot(adata), Path(path).expanduser(), overwrite)))


def save_steps(adata: AnnData, path: Path, overwrite: bool = False) -> Steps[str]:
    """`adata` is a snapshot, which this may change. Returns the stamp of the new file."""
    check_destination(path, source(adata).get("inputs", []))
    if not overwrite:
        check_nothing_is_lost(path, adata)
    with atomic(path) as scratch:
        yield from write_elements(scratch, _elements(adata), {"encoding-type": "anndata", "encoding-version": "0.1.0"})
        yield Progress("Saving", 1, is_final=True)
    return file_stamp(path)


def _elements(adata: AnnData) -> dict[str, Any]:
    """Each field by itself, so that a save can be cancelled between them, and a failure can name its field."""
    facts = {name: value for name, value in source(adata).items() if name != "file"}
    adata.uns[keys.SOURCE] = {**facts, "format_version": keys.FORMAT_VERSION}
    for table in (adata.obs, adata.var, *([] if adata.raw is None else [adata.raw.var])):
        _restore_index(table)
        _unify_types(table)
        adata.strings_to_categoricals(table)
    elements = {name: value for name in ("X", "raw", "obs", "var") if (value := getattr(adata, name)) is not None}
    for slot in ("obsm", "varm", "obsp", "varp", "layers", "uns"):
        elements[slot] = {}
        for name, value in getattr(adata, slot).items():
            if name is not None:
                elements[f"{slot}/{name}"] = _unify_types(value.copy()) if isinstance(value, pd.DataFrame) else value
    return elements


def _unify_types(table: pd.DataFrame) -> pd.DataFrame:
    """HDF5 holds one type in a column. Where there are several, all become text; missing values stay missing."""
    for name, column in table.items():
        values = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
        if values.dtype == object and (pd.api.types.infer_dtype(values, skipna=False) != "string" or values.hasnans):
            plain = column.astype(object).infer_objects()
            table[name] = plain if plain.dtype != object else plain.map(str, "ignore").astype("category")
    return table
