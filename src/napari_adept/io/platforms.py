"""Put one sample together: its counts, its positions and its images."""

import re
from dataclasses import dataclass

from anndata import AnnData

from napari_adept.data import keys
from napari_adept.data.ids import positions_in_ids
from napari_adept.data.images import stored_image, update_library
from napari_adept.data.sample import CELLS, SPOTS
from napari_adept.data.source import add_note, set_source
from napari_adept.data.space import find_coordinates, libraries
from napari_adept.errors import InputError, PartMissing
from napari_adept.io import survey, visium
from napari_adept.io.files import PathLike
from napari_adept.io.foreign import settle_coordinates
from napari_adept.io.h5ad import read_h5ad
from napari_adept.io.id_matching import Ids
from napari_adept.io.imaging import EXPERIMENT, add_merscope_frame, add_xenium_image
from napari_adept.io.locating import locate
from napari_adept.io.pairing import NONE, SampleFiles
from napari_adept.io.plain import CountsTable, read_cosmx, read_merscope
from napari_adept.io.positions import Positions
from napari_adept.io.stereoseq import read_stereoseq
from napari_adept.io.tenx import is_filtered, read_matrix
from napari_adept.io.zarr_store import read_spatialdata
from napari_adept.progress import Steps

VISIUM, XENIUM = "Visium", "Xenium"
_USUAL_POSITIONS = {
    VISIUM: "spatial/tissue_positions.csv",
    XENIUM: "cells.parquet or cells.csv.gz",
    survey.MERSCOPE: "cell_metadata.csv",
    survey.COSMX: "metadata_file.csv",
}


@dataclass(frozen=True)
class ReadOptions:
    sample: str | None = None
    bin_size: int | str | None = None
    counts: str | None = None
    sample_key: str | None = None
    coordinates: PathLike | None = None
    rows: str | None = None
    rows_of: str | None = None
    image: PathLike | None = None
    scale_factors: PathLike | None = None


def read_sample(sample: SampleFiles, options: ReadOptions, can_ask: bool) -> Steps[AnnData]:
    """With `can_ask`, someone is there to settle what a script only gets a note on."""
    path = sample.matrix.path
    match sample.kind:
        case survey.SPATIALDATA:
            return (yield from read_spatialdata(path, options.sample))
        case survey.STEREO_SEQ:
            adata = yield from read_stereoseq(path, sample.name, options.bin_size)
            yield from _add_given_image(adata, sample, options)
            return adata
        case survey.TABLE:
            table = yield from CountsTable.read(path)
            given = options.coordinates or (NONE if table.has_positions else None)
            sample, positions = locate(sample, table.sides, given, is_required=True)
            return (yield from _complete(table.oriented(positions, options.rows), sample, positions, options))
        case survey.ANNDATA:
            adata = read_h5ad(path)
            if not settle_coordinates(adata, options.coordinates, can_ask):
                yield from _add_given_image(adata, sample, options)
                return adata
        case survey.MERSCOPE:
            adata = yield from read_merscope(path)
        case survey.COSMX:
            adata = yield from read_cosmx(path)
        case _:
            adata = read_matrix(sample)
    is_required = _platform(sample, None) in _USUAL_POSITIONS
    sample, positions = locate(sample, [Ids(adata.obs_names)], options.coordinates, is_required)
    return (yield from _complete(adata, sample, positions, options))


def _platform(sample: SampleFiles, positions: Positions | None) -> str:
    if sample.kind != survey.TENX_MATRIX:
        return sample.kind
    axis = positions.axes[0].lower() if positions else ""
    is_called_xenium = "cell_feature_matrix" in "/".join(sample.matrix.place.parts[-2:]).lower()
    if is_called_xenium or axis == "x_centroid" or (not positions and sample.find(EXPERIMENT)):
        return XENIUM
    signs = visium.SCALE_FACTORS, *visium.IMAGES.values(), survey.SPATIAL_ARCHIVE
    has_own_folder = (sample.root / keys.SPATIAL).is_dir() and len(sample.rivals) < 2
    is_visium = sample.matrix.bin or re.search("pxl|image", axis) or has_own_folder or any(map(sample.find, signs))
    return VISIUM if is_visium else sample.kind


def _complete(adata: AnnData, sample: SampleFiles, positions: Positions | None, options: ReadOptions) -> Steps[AnnData]:
    platform, size = _platform(sample, positions), sample.matrix.bin
    set_source(adata, name=sample.name, platform=platform)
    if positions is None:
        _do_without_positions(adata, sample, platform, options)
        yield from _add_given_image(adata, sample, options)
        return adata
    if keys.SPATIAL in adata.obsm and platform == survey.ANNDATA:
        adata.obsm[f"{keys.SPATIAL}_original"] = adata.obsm[keys.SPATIAL]
    adata = positions.place(adata, options.sample or sample.name, options.rows_of, platform == survey.ANNDATA)
    if platform != survey.ANNDATA and not is_filtered(sample.matrix.place):
        adata = _on_tissue(adata, positions)
    if platform in (XENIUM, survey.MERSCOPE, survey.COSMX):
        set_source(adata, unit=CELLS)
    if platform in (XENIUM, survey.MERSCOPE):
        update_library(adata, sample.name, scalefactors={"microns_per_pixel": 1.0})
    if platform == XENIUM and options.image is None:
        yield from add_xenium_image(adata, sample)
    elif platform == survey.MERSCOPE and options.image is None:
        add_merscope_frame(adata, sample)
    elif options.image or not any(map(stored_image, libraries(adata).values())):
        yield from visium.add_images(adata, sample, options.image, options.scale_factors)
    if platform == VISIUM:
        detail = "" if size is None else " HD, cells" if size == CELLS else f" HD, {size} µm bins"
        set_source(adata, platform=VISIUM + detail, unit=CELLS if size == CELLS else SPOTS)
        set_source(adata, options=size and {"bin_size": size})
    return adata


def _add_given_image(adata: AnnData, sample: SampleFiles, options: ReadOptions) -> Steps[None]:
    if options.image is not None and find_coordinates(adata) is not None:
        yield from visium.add_images(adata, sample, options.image, options.scale_factors)


def _do_without_positions(adata: AnnData, sample: SampleFiles, platform: str, options: ReadOptions) -> None:
    if platform in _USUAL_POSITIONS and options.coordinates != NONE:
        usual = "cell_segmentations.geojson" if sample.matrix.bin == CELLS else _USUAL_POSITIONS[platform]
        raise PartMissing(
            f"{sample.name} has no {usual} of its own: put that file beside {sample.matrix.path.name}", "coordinates"
        )
    if keys.SPATIAL in adata.obsm:
        return
    if positions_in_ids(adata.obs_names) is not None:
        add_note(adata, f"The positions were taken from the spots' names, such as {adata.obs_names[0]}.")
    elif find_coordinates(adata) is None:
        add_note(adata, "No positions were found, so this is taken as single-cell data.")


def _on_tissue(adata: AnnData, positions: Positions) -> AnnData:
    if keys.IN_TISSUE not in positions.details or not (is_off := adata.obs[keys.IN_TISSUE] == 0).any():
        return adata
    if is_off.all():
        raise InputError(f"{positions.path.name} marks no spot as on the tissue: check that it belongs to this sample.")
    adata = adata[~is_off].copy()
    add_note(adata, f"{is_off.sum():,} spots off the tissue were left out.")
    return adata
