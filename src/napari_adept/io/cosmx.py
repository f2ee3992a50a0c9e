"""NanoString CosMx flat files. A cell is a field of view and a number within it."""

import numpy as np
from anndata import AnnData

from napari_adept.data.sample import CELLS
from napari_adept.data.source import set_source
from napari_adept.io.assemble import counts_table, drop_features, place
from napari_adept.io.survey import SampleFiles
from napari_adept.io.tables import column, numbers, read_number_table, read_table
from napari_adept.progress import Steps

_CONTROLS = r"NegPrb|Negative|SystemControl|FalseCode"
_BACKGROUND = "0"


def read_cosmx(sample: SampleFiles) -> Steps[AnnData]:
    path = sample.require("metadata_file.csv", r"metadata_file\.csv")
    cells = read_table(path)
    table = yield from read_number_table(sample.matrix, ["cell_ID", "fov"])
    number, fov = (table.row_ids.iloc[:, position] for position in (0, 1))
    is_cell = (number != _BACKGROUND).to_numpy()
    adata = counts_table(table.values[is_cell], (number + "_" + fov)[is_cell], table.column_names, sample.matrix)
    adata = drop_features(adata, np.asarray(adata.var_names.str.match(_CONTROLS, case=False)))
    xy = np.column_stack([numbers(column(cells, path, f"Center{axis}_global_px"), path) for axis in "XY"])
    ids = column(cells, path, "cell_ID") + "_" + column(cells, path, "fov")
    adata = place(adata, ids, xy, path, cells[["fov"]])
    set_source(adata, platform="CosMx", unit=CELLS)
    return adata
