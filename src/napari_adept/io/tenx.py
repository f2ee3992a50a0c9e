"""10x Genomics count matrices: HDF5, or Matrix Market with its two lists."""

import csv
import io
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique
from scipy import sparse
from scipy.io import mmread

from napari_adept.data import keys
from napari_adept.data.antibodies import antibody_counts
from napari_adept.data.expression import GENE_FEATURE, gene_features
from napari_adept.data.ids import are_row_numbers
from napari_adept.data.limits import check_memory, check_spots
from napari_adept.errors import InputError
from napari_adept.io.assemble import drop_features
from napari_adept.io.files import open_binary, reading, unzipped
from napari_adept.io.id_matching import as_text
from napari_adept.io.names import Part
from napari_adept.io.pairing import SampleFiles
from napari_adept.io.tables import text_encoding

_LISTS = {"barcodes": ("barcodes?", "cells?|spots?|col_?names|obs"), "features": ("features?|genes?", "row_?names|var")}


def is_raw(matrix: Path) -> bool:
    return any(re.search(r"raw[_.-](feature|gene)[_.-]", name.lower()) for name in matrix.parts[-3:])


def is_filtered(matrix: Path) -> bool:
    return any(re.search(r"filtered[_.-](feature|gene)[_.-]", name.lower()) for name in matrix.parts[-3:])


def kind_of_hdf5(path: Path) -> str:
    """ "10x", "AnnData", or nothing for a file of another program. One that cannot be opened may be either."""
    with suppress(OSError), h5py.File(path) as file:
        return "AnnData" if "obs" in file and "var" in file else "10x" if _matrix_group(file) else ""
    return "10x"


def read_matrix(sample: SampleFiles) -> AnnData:
    if re.search(r"\.(tar|tgz)$", (archive := sample.matrix).name):
        sample = replace(sample, around=[], rivals=[]).with_contents(archive)
        if len(matrices := sample.named(r"\.mtx$")) != 1:
            raise InputError(f"{archive.path.name} does not hold just one matrix: unpack it, and open the folder.")
        sample = replace(sample, matrix=matrices[0])
    adata = _read_market(sample) if sample.matrix.name.endswith(".mtx") else _read_hdf5(sample.matrix.path)
    if (antibodies := antibody_counts(adata)).shape[1]:
        adata.obsm[keys.ANTIBODIES] = antibodies
    return drop_features(adata, ~gene_features(adata.var))


def count_barcodes(matrix: Part) -> int | None:
    """None where that would take long."""
    with reading(matrix.path, "a 10x matrix"):
        if matrix.name.endswith(".mtx"):
            with open_binary(matrix.path) as stream:
                return int(next(line for line in stream if not line.startswith(b"%")).split()[1])
        if not matrix.name.endswith(".h5"):
            return None
        with unzipped(matrix.path) as plain, h5py.File(plain) as file:
            return len(_require_matrix(file, matrix.path)["barcodes"])


def _matrix_group(file: h5py.File) -> h5py.Group | None:
    """Before Cell Ranger 3 the group is named after the genome."""
    groups = [file["matrix"]] if "matrix" in file else file.values()
    return next((group for group in groups if isinstance(group, h5py.Group) and "barcodes" in group), None)


def _require_matrix(file: h5py.File, path: Path) -> h5py.Group:
    if (group := _matrix_group(file)) is None:
        raise InputError(f"{path.name} is an HDF5 file without a 10x count matrix: open filtered_feature_bc_matrix.h5.")
    return group


def _read_hdf5(path: Path) -> AnnData:
    # scanpy.read_10x_h5 gives the same, but importing scanpy takes longer than reading a whole slide.
    with reading(path, "a 10x matrix"), unzipped(path) as plain, h5py.File(plain) as file:
        group = _require_matrix(file, path)
        n_genes, n_spots = group["shape"][:]
        check_spots(n_spots)
        check_memory(16 * group["data"].size)
        stored = group["data"].astype(np.float32)[:], group["indices"].astype(np.int32)[:], group["indptr"][:]
        counts = sparse.csr_matrix(stored, shape=(n_spots, n_genes))
        counts.check_format()
        fields = ("features/id", "features/name", "features/feature_type", "features/genome")
        columns = [
            group[name] for name in (fields if "features" in group else ("genes", "gene_names")) if name in group
        ]
        return _assemble(counts, group["barcodes"][:], [as_text(values[:]) for values in columns])


def _read_market(sample: SampleFiles) -> AnnData:
    """The lists are known by their lengths as well as by their names, and so is which way round the matrix lies."""
    path = sample.matrix.path
    check_spots(count_barcodes(sample.matrix) or 0)
    with reading(path, "a Matrix Market file"), open_binary(path) as stream:
        matrix = mmread(stream, spmatrix=False)
    barcodes = _list_of(sample, "barcodes", matrix.shape[::-1])
    matrix = matrix.T if len(barcodes) == matrix.shape[1] else matrix
    features = _list_of(sample, "features", matrix.shape[1:])
    columns = [as_text(values) for _, values in features.items()]
    has_types = len(columns) > 2 and (columns[2] == GENE_FEATURE).any()
    has_names = len(columns) > 1 and 4 * columns[1].nunique() > len(features) and not columns[1].str.isdecimal().all()
    named = columns[: 2 + has_types] if has_names else columns[:1] * 2
    return _assemble(sparse.csr_matrix(matrix, dtype=np.float32), barcodes.iloc[:, 0], named)


def _list_of(sample: SampleFiles, what: str, lengths: tuple[int, ...]) -> pd.DataFrame:
    """A header, and R's row numbers, are dropped."""
    named = sample.named(*(rf"(?<![a-z])({words})(?![a-z]).*\.(tsv|txt|csv)$" for words in _LISTS[what]))
    misfits = []
    for candidates in sample.candidates([part for part in named if not re.search("fluorescence|posi", part.name)]):
        beside_first = sorted(candidates.parts, key=lambda part: part.place.parent != sample.matrix.place.parent)
        for path in (part.path for part in beside_first if what == "features" or not candidates.is_doubtful):
            with reading(path, f"a list of {what}"):
                rows = _rows(path)
            if n_rows := next((n for extra in (0, 1) for n in lengths if len(rows) == n + extra), None):
                rows = rows.iloc[-n_rows:]
                return rows.iloc[:, 1:] if rows.shape[1] > 1 and are_row_numbers(pd.Index(rows[0])) else rows
            misfits.append(f"{path.name} lists {len(rows):,}")
        if misfits:
            break
    matrix = sample.matrix.path.name
    if misfits:
        raise InputError(f"{matrix} has {lengths[0]:,} {what}, but {misfits[0]}: use the list that came with it.")
    raise InputError(f"No {what}.tsv is named like {matrix}: put that file beside it, with the same prefix.")


def _rows(path: Path) -> pd.DataFrame:
    """Lists may have one column only, and R's header is a field short, so this is not read as a table."""
    with io.TextIOWrapper(open_binary(path), text_encoding(path), newline="") as text:
        rows = csv.reader(text, delimiter="," if ".csv" in path.name.lower() else "\t")
        return pd.DataFrame([row for row in rows if any(row)]).fillna("")


def _assemble(counts: sparse.csr_matrix, barcodes: np.ndarray | pd.Series, features: list[pd.Index]) -> AnnData:
    ids, names, *more = features
    columns = {"gene_ids": ids, "feature_types": GENE_FEATURE, **dict(zip(("feature_types", "genome"), more))}
    var = pd.DataFrame(columns, index=make_index_unique(names))
    return AnnData(counts, obs=pd.DataFrame(index=as_text(barcodes)), var=var)
