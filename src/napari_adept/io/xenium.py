"""Xenium: the matrix and the cell table, with the aligned H&E or the morphology image if there is one."""

import json

import numpy as np
from anndata import AnnData

from napari_adept.data.images import update_library
from napari_adept.data.sample import CELLS
from napari_adept.data.source import add_note, set_source
from napari_adept.errors import InputError
from napari_adept.io.assemble import place
from napari_adept.io.files import reading
from napari_adept.io.scans import load_scan
from napari_adept.io.survey import SampleFiles
from napari_adept.io.tables import column, numbers, read_table
from napari_adept.io.tenx import read_matrix
from napari_adept.progress import Steps

_CELL_TABLES = (r"cells\.parquet", r"cells\.csv")
SIGNS = (r"experiment\.xenium", *_CELL_TABLES)
_MORPHOLOGY = (r"(_0000|ch0000_\w+)\.ome\.tif", r"morphology_(focus|mip)\.ome\.tif", r"morphology\.ome\.tif")
_USUAL_PIXEL_UM = 0.2125


def read_xenium(sample: SampleFiles) -> Steps[AnnData]:
    path = sample.require("cells.parquet or cells.csv.gz", *_CELL_TABLES)
    cells = read_table(path)
    xy = np.column_stack([numbers(column(cells, path, name), path) for name in ("x_centroid", "y_centroid")])
    adata = place(read_matrix(sample.matrix), column(cells, path, "cell_id"), xy, path)
    set_source(adata, platform="Xenium", unit=CELLS)
    update_library(adata, sample.name, scalefactors={"microns_per_pixel": 1.0})
    try:
        yield from _add_image(adata, sample)
    except InputError as error:
        add_note(adata, f"The image was left out. {error}")
    return adata


def _add_image(adata: AnnData, sample: SampleFiles) -> Steps[None]:
    pixel_um = _USUAL_PIXEL_UM
    if path := sample.find(r"experiment\.xenium"):
        with reading(path, "JSON"):
            pixel_um = json.loads(path.read_bytes()).get("pixel_size", pixel_um)
    to_microns = np.diag([pixel_um, pixel_um, 1])
    image, alignment = sample.find(r"he_image\.ome\.tiff?"), sample.find(r"he_imagealignment\.csv")
    if image and alignment:
        with reading(alignment, "a 3 x 3 matrix"):
            to_microns = to_microns @ np.loadtxt(alignment, delimiter=",", encoding="utf-8-sig")
    else:
        image = sample.find(*_MORPHOLOGY)
    if image:
        scan = yield from load_scan(image, to_microns)
        scan.store(adata, sample.name)
