"""10x Genomics count matrices: HDF5, or Matrix Market with its two lists."""

import re
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique
from scipy import sparse
from scipy.io import mmread

from napari_adept.data.expression import GENE_FEATURE, gene_features
from napari_adept.data.limits import check_memory, check_spots
from napari_adept.errors import InputError
from napari_adept.io.assemble import as_text, drop_features
from napari_adept.io.files import open_binary, plain_name, reading, unzipped


def read_matrix(path: Path) -> AnnData:
    adata = _read_market(path) if plain_name(path).endswith(".mtx") else _read_hdf5(path)
    return drop_features(adata, ~gene_features(adata.var))


def count_barcodes(path: Path) -> int:
    with reading(path, "a 10x matrix"):
        if plain_name(path).endswith(".mtx"):
            return len(_list_beside(path, "barcodes"))
        with unzipped(path) as plain, h5py.File(plain) as file:
            return len(_matrix_group(file)["barcodes"])


def _matrix_group(file: h5py.File) -> h5py.Group:
    """Before Cell Ranger 3 the group is named after the genome."""
    return file["matrix"] if "matrix" in file else next(iter(file.values()))


def _read_hdf5(path: Path) -> AnnData:
    # scanpy.read_10x_h5 gives the same, but importing scanpy takes longer than reading a whole slide.
    with reading(path, "a 10x matrix"), unzipped(path) as plain, h5py.File(plain) as file:
        group = _matrix_group(file)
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


def _read_market(path: Path) -> AnnData:
    barcodes, features = _list_beside(path, "barcodes"), _list_beside(path, "features", "genes")
    check_spots(len(barcodes))
    with reading(path, "a Matrix Market file"), open_binary(path) as stream:
        by_gene = mmread(stream, spmatrix=False)
    if by_gene.shape != (len(features), len(barcodes)):
        raise InputError(
            f"{path.name} is {by_gene.shape[0]:,} x {by_gene.shape[1]:,}, but {len(features):,} features and "
            f"{len(barcodes):,} barcodes are listed beside it: copy all three files again."
        )
    columns = [as_text(values) for _, values in features.items()]
    counts = sparse.csr_matrix(by_gene.T, dtype=np.float32)
    return _assemble(counts, barcodes[0], columns[:3] if len(columns) > 1 else columns * 2)


def _list_beside(matrix: Path, *kinds: str) -> pd.DataFrame:
    prefix = plain_name(matrix).removesuffix("matrix.mtx")
    for path in sorted(matrix.parent.iterdir()):
        if re.fullmatch(rf"{re.escape(prefix)}({'|'.join(kinds)})\.(tsv|txt)", plain_name(path)):
            with reading(path, f"a list of {kinds[0]}"):
                return pd.read_csv(path, sep="\t", header=None, dtype=str, keep_default_na=False)
    raise InputError(f"{matrix.name} has no {kinds[0]}.tsv beside it: put that file in the same folder.")


def _assemble(counts: sparse.csr_matrix, barcodes: np.ndarray | pd.Series, features: list[pd.Index]) -> AnnData:
    ids, names, *more = features
    columns = {"gene_ids": ids, "feature_types": GENE_FEATURE, **dict(zip(("feature_types", "genome"), more))}
    var = pd.DataFrame(columns, index=make_index_unique(names))
    return AnnData(counts, obs=pd.DataFrame(index=as_text(barcodes)), var=var)
