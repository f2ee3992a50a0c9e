"""Stereo-seq GEM: one row per gene and point, summed into bins or cells chunk by chunk."""

import re
from pathlib import Path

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
from napari_adept.io.table_kinds import GEM_COUNTS
from napari_adept.io.tables import find_column, find_layout, require_column
from napari_adept.progress import Progress, Steps

_USUAL_PITCH_NM = 500
_PITCH_NM = {
    "DP84|SS84|V3|K2|S2|F3|P1": 715,
    "DP40|E1|G1": 700,
    "DP8": 850,
    "FP1|SS1": 600,
    "CL1|N1|S1": 900,
    "F1|V1": 800,
    "[UVWX]": 715,
}
"""By how a chip's serial number begins, as STOmics' own tools list it."""
_DEFAULT_BIN_UM = 25
_CHUNK_ROWS = 1_000_000
_ROW_STRIDE = 2**31


def read_stereoseq(path: Path, name: str, bin_size: int | str | None) -> Steps[AnnData]:
    layout = find_layout(path)
    header, facts = layout.header, "\n".join(layout.comments)
    cell, pitch_um = find_column(header, "CellID", "cell_id", "label", "cell"), _pitch_um(facts, path)
    by_cell = cell is not None and bin_size in (None, CELLS)
    size = CELLS if by_cell else str(bin_size or _DEFAULT_BIN_UM)
    if not by_cell and not (size.isdigit() and int(size)):
        raise InputError(f"bin_size cannot be {bin_size!r} for {path.name}: give a whole number of micrometres.")
    side = 0 if by_cell else round(int(size) / pitch_um)
    wanted = (("geneID", "geneName"), ("geneName", "geneID"), ("x",), ("y",), GEM_COUNTS)
    gene_id, gene_name, x, y, count = (require_column(header, path, *names) for names in wanted)
    offset = np.array([int(found[1]) if (found := re.search(rf"Offset{axis}=(-?\d+)", facts)) else 0 for axis in "XY"])

    genes: dict[str, int] = {}
    names: dict[str, str] = {}
    pieces, cell_sums, n_rows = [], [], 0
    types = {x: np.int64, y: np.int64, count: np.float32, gene_id: "category", gene_name: "category"}
    with reading(path, "a GEM table"), layout.read(path, True, dtype=types, chunksize=_CHUNK_ROWS) as chunks:
        for chunk in chunks:
            if by_cell:
                if cell == find_column(header, "label"):  # a mask's 0 is the space between the cells
                    chunk = chunk[chunk[cell] != 0]
                if chunk.empty:
                    continue
                spot = chunk[cell]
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
        ids, xy = list(spots), sums[:, :2] / sums[:, 2:] + offset
    else:
        corners = np.column_stack(np.divmod(spots, _ROW_STRIDE)) * side + offset
        ids, xy = [f"{left}_{top}" for left, top in corners], corners + side / 2
    adata = counts_table(counts, ids, [names.get(gene) or gene for gene in genes], path)
    adata.var["gene_ids"], adata.obsm[keys.SPATIAL] = list(genes), xy
    platform = f"Stereo-seq, {size}{'' if by_cell else ' µm bins'}"
    set_source(adata, platform=platform, unit=CELLS if by_cell else SPOTS, options={"bin_size": size})
    update_library(adata, name, scalefactors={"microns_per_pixel": pitch_um})
    return adata


def _pitch_um(facts: str, path: Path) -> float:
    """From the chip that the header names, or else from a whole serial number that begins the file's name."""
    chip = re.search(r"Chip=(\w+)", facts) or re.match(r"(?:GSM\d+_)?([A-Z]{2}\d{9,})", path.name)
    known = (pitch for start, pitch in _PITCH_NM.items() if chip and re.match(start, chip[1]))
    return next(known, _USUAL_PITCH_NM) / 1000
