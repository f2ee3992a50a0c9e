"""Stereo-seq GEM: one row per gene and point, summed into bins or cells chunk by chunk."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from napari_adept.data import keys
from napari_adept.data.images import update_library
from napari_adept.data.limits import check_spots
from napari_adept.data.sample import CELLS, SPOTS
from napari_adept.data.source import set_source
from napari_adept.errors import InputError
from napari_adept.io.assemble import counts_table
from napari_adept.io.files import reading
from napari_adept.io.survey import SampleFiles
from napari_adept.io.tables import column, find_layout
from napari_adept.progress import Progress, Steps

_POINT_UM = 0.5
_DEFAULT_BIN_UM = 25
_CHUNK_ROWS = 1_000_000
_ROW_STRIDE = 2**31


def read_stereoseq(sample: SampleFiles, bin_size: int | str | None) -> Steps[AnnData]:
    path = sample.matrix
    layout = find_layout(path)
    header = pd.DataFrame([range(layout.width)], columns=[name.lower() for name in layout.header])
    by_cell = "cellid" in header and bin_size in (None, "cells")
    if not by_cell and not (str(bin_size or _DEFAULT_BIN_UM).isdigit() and int(bin_size or _DEFAULT_BIN_UM)):
        raise InputError(f"bin_size cannot be {bin_size!r} for {path.name}: give a whole number of micrometres.")
    side = 0 if by_cell else round(int(bin_size or _DEFAULT_BIN_UM) / _POINT_UM)
    wanted = (
        ("geneID", "geneName"),
        ("geneName", "geneID"),
        ("x",),
        ("y",),
        ("MIDCount", "MIDCounts", "UMICount"),
    )
    gene_id, gene_name, x, y, count = (int(column(header, path, *names).iloc[0]) for names in wanted)

    genes: dict[str, int] = {}
    names: dict[str, str] = {}
    pieces, cell_sums, n_rows = [], [], 0
    types = {x: np.int64, y: np.int64, count: np.float32, gene_id: "category", gene_name: "category"}
    with reading(path, "a GEM table"), layout.read(path, True, dtype=types, chunksize=_CHUNK_ROWS) as chunks:
        for chunk in chunks:
            if by_cell:
                spot = chunk[header["cellid"][0]].astype(np.int64)
                cell_sums.append(chunk[[x, y]].assign(n=1).groupby(spot).sum())
            else:
                spot = chunk[x] // side * _ROW_STRIDE + chunk[y] // side
            first = chunk.drop_duplicates(gene_id)
            names |= dict(zip(first[gene_id], first[gene_name]))
            numbers = np.array([genes.setdefault(gene, len(genes)) for gene in chunk[gene_id].cat.categories])
            codes, spots = pd.factorize(spot)
            summed = sparse.csr_array((chunk[count], (codes, numbers[chunk[gene_id].cat.codes]))).tocoo()
            pieces.append((summed.data, spots.to_numpy()[summed.row], summed.col))
            n_rows += len(chunk)
            yield Progress(f"Reading {path.name}: {n_rows:,} rows")
        values, spot_of_value, gene_of_value = map(np.concatenate, zip(*pieces))

    rows, spots = pd.factorize(spot_of_value, sort=True)
    check_spots(len(spots))
    counts = sparse.csr_matrix((values, (rows, gene_of_value)), shape=(len(spots), len(genes)))
    if by_cell:
        sums = pd.concat(cell_sums).groupby(level=0).sum().to_numpy()
        ids, xy = list(spots), sums[:, :2] / sums[:, 2:]
    else:
        corners = np.column_stack(np.divmod(spots, _ROW_STRIDE)) * side
        ids, xy = [f"{left}_{top}" for left, top in corners], corners + side / 2
    adata = counts_table(counts, ids, [names[gene] or gene for gene in genes], path)
    adata.var["gene_ids"], adata.obsm[keys.SPATIAL] = list(genes), xy
    size = CELLS if by_cell else f"{side * _POINT_UM:g}"
    platform = f"Stereo-seq, {size}{'' if by_cell else ' µm bins'}"
    set_source(adata, platform=platform, unit=CELLS if by_cell else SPOTS, options={"bin_size": size})
    update_library(adata, sample.name, scalefactors={"microns_per_pixel": _POINT_UM})
    return adata
