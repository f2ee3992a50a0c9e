"""Vizgen MERSCOPE: the cell-by-gene table and the cell metadata."""

import numpy as np
from anndata import AnnData

from napari_adept.data.images import update_library
from napari_adept.data.sample import CELLS
from napari_adept.data.source import set_source
from napari_adept.io.assemble import counts_table, drop_features, place
from napari_adept.io.survey import SampleFiles
from napari_adept.io.tables import column, numbers, read_number_table, read_table
from napari_adept.progress import Steps


def read_merscope(sample: SampleFiles) -> Steps[AnnData]:
    path = sample.require("cell_metadata.csv", r"cell_metadata\.csv")
    cells = read_table(path)
    table = yield from read_number_table(sample.matrix)
    adata = counts_table(table.values, table.row_ids.iloc[:, 0], table.column_names, sample.matrix)
    adata = drop_features(adata, np.asarray(adata.var_names.str.match("blank", case=False)))
    xy = np.column_stack([numbers(column(cells, path, name), path) for name in ("center_x", "center_y")])
    adata = place(adata, column(cells, path, "EntityID", cells.columns[0]), xy, path)
    set_source(adata, platform="MERSCOPE", unit=CELLS)
    update_library(adata, sample.name, scalefactors={"microns_per_pixel": 1.0})
    return adata
