"""The pixels of the imaging platforms: Xenium's H&E or morphology image, and the frame of MERSCOPE's mosaic."""

import json
from contextlib import suppress
from pathlib import Path

import numpy as np
from anndata import AnnData

from napari_adept.data.images import FULL_FRAME, update_library
from napari_adept.data.source import add_note
from napari_adept.errors import InputError
from napari_adept.io.files import open_binary, reading
from napari_adept.io.pairing import SampleFiles
from napari_adept.io.scans import load_scan
from napari_adept.io.tables import numbers, read_rows
from napari_adept.progress import Steps

EXPERIMENT = r"\.xenium$"
_MORPHOLOGY = (
    r"(focus_0000|ch0000_\w+)\.ome\.tif$",
    r"morphology_(focus|mip).*(?<!_000\d)\.ome\.tif$",
    r"morphology(?!_focus).*\.ome\.tif$",
)
_USUAL_PIXEL_UM = 0.2125


def add_xenium_image(adata: AnnData, sample: SampleFiles) -> Steps[None]:
    try:
        pixel_um = _USUAL_PIXEL_UM
        if experiment := sample.find(EXPERIMENT):
            with reading(experiment.path, "JSON"), open_binary(experiment.path) as stream:
                pixel_um = json.load(stream).get("pixel_size", pixel_um)
        to_microns = np.diag([pixel_um, pixel_um, 1])
        update_library(adata, sample.name, metadata={FULL_FRAME: to_microns})
        image, alignment = sample.find(r"he_image\.ome\.tiff?$"), sample.find(r"he_imagealignment\.csv$")
        if image and alignment:
            to_microns = to_microns @ _read_affine(alignment.path)
        else:
            image = sample.find(*_MORPHOLOGY)
        if image:
            scan = yield from load_scan(image.path, to_microns)
            scan.store(adata, sample.name)
    except InputError as error:
        add_note(adata, f"The image was left out. {error}")


def add_merscope_frame(adata: AnnData, sample: SampleFiles) -> None:
    """So that outlines can be given in the mosaic's pixels."""
    if transform := sample.find(r"micron_to_mosaic_pixel_transform\.csv$"):
        with suppress(InputError, np.linalg.LinAlgError):
            update_library(adata, sample.name, metadata={FULL_FRAME: np.linalg.inv(_read_affine(transform.path))})


def _read_affine(path: Path) -> np.ndarray:
    matrix = np.column_stack([numbers(values, path) for _, values in read_rows(path).items()])
    if matrix.shape != (3, 3):
        raise InputError(f"{path.name} is not a 3 x 3 matrix: use the file that came with the image.")
    return matrix
