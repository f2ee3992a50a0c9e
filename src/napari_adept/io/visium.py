"""What Space Ranger adds to a matrix and its positions: images, scale factors, bin sizes and aggregated samples."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from napari_adept.data import keys
from napari_adept.data.images import update_library
from napari_adept.data.sample import CELLS
from napari_adept.data.source import add_note, set_source
from napari_adept.errors import ChoiceNeeded, InputError
from napari_adept.io.files import PathLike, open_binary, reading
from napari_adept.io.names import Part
from napari_adept.io.pairing import NONE, SampleFiles
from napari_adept.io.pyramids import read_picture
from napari_adept.io.scans import load_scan
from napari_adept.io.tables import read_table, require_column
from napari_adept.io.tenx import count_barcodes
from napari_adept.numerics.geometry import spacing
from napari_adept.progress import Steps

SCALE_FACTORS = r"scale.?factors?.*\.json$"
IMAGES = {resolution: rf"{resolution}.*\.(png|jpe?g|tiff?)$" for resolution in ("hires", "lowres")}
_DEFAULT_BIN_UM = 16
_PITCH_IN_DIAMETERS = 100 / 65


def choose_bins(variants: list[SampleFiles], bin_size: int | str | None, ask: bool) -> SampleFiles:
    by_size = {sample.matrix.bin or "": sample for sample in variants}
    sizes = sorted(by_size, key=lambda size: abs(int(size) - _DEFAULT_BIN_UM) if size.isdigit() else np.inf)
    if bin_size is None and (len(sizes) == 1 or not ask):
        return by_size[sizes[0]]
    if (chosen := str(bin_size).split()[0]) in by_size:
        return by_size[chosen]
    counts = {size: count_barcodes(by_size[size].matrix) for size in sizes}
    offers = [f"{size}{'' if size == CELLS else ' µm bins'}{f' ({n:,})' if n else ''}" for size, n in counts.items()]
    raise ChoiceNeeded("Which bin size should be opened?", "bin_size", offers)


def add_images(
    adata: AnnData, sample: SampleFiles, image: PathLike | None = None, scale_factors: PathLike | None = None
) -> Steps[None]:
    """`image` and `scale_factors` are the files that the user pointed at."""
    if aggregation := sample.find(r"aggregation\.csv$"):
        names = _split_aggregated(adata, aggregation.path)
        folders = {name: Part(aggregation.place.parent / keys.SPATIAL / name / "positions") for name in names}
        for name, folder in folders.items():
            own = replace(sample, name=name, positions=folder, rivals=list(folders.values()))
            yield from _add_library(adata, own, None, None)
    else:
        yield from _add_library(adata, sample, image, scale_factors)


def _split_aggregated(adata: AnnData, path: Path) -> list[str]:
    """`spaceranger aggr` ends each barcode with the number of its sample's row in aggregation.csv."""
    table = read_table(path)
    names = table.iloc[:, require_column(table, path, "library_id", "sample_id")].str.replace("/", "_")
    numbers = pd.to_numeric(adata.obs_names.str.replace(r".*-", "", regex=True), errors="coerce")
    if not numbers.isin(range(1, len(names) + 1)).all() or names.duplicated().any():
        raise InputError(f"{path.name} does not list each sample of the matrix once: use the one that came with it.")
    adata.obs[keys.SAMPLE] = pd.Categorical.from_codes(numbers.astype(int) - 1, pd.Index(names))
    adata.obs[keys.BARCODE] = adata.obs_names.str.replace(r"-\d+$", "-1", regex=True)
    set_source(adata, sample_key=keys.SAMPLE)
    add_note(adata, f"{path.name} tells {len(names)} sections apart.")
    return list(names)


def _add_library(
    adata: AnnData, sample: SampleFiles, image: PathLike | None, scale_factors: PathLike | None
) -> Steps[None]:
    if image is None:
        chosen = (sample.choose("image", "image", pattern, of_any_bin=True) for pattern in IMAGES.values())
        pictures = list(filter(None, chosen))
    else:
        pictures = [] if image == NONE else [sample.given(str(image))]
    if scale_factors is None:
        file = sample.choose("scale factors", "scale_factors", SCALE_FACTORS)
    else:
        file = None if scale_factors == NONE else sample.given(str(scale_factors))
    factors, images = _read_factors(file.path) if file else {}, {}
    if sample.positions and keys.IN_TISSUE not in adata.obs:
        _undo_scaling(adata, factors)
    scan = None
    for part in pictures:
        resolution = next((name for name in IMAGES if name in part.name), None)
        if resolution and f"tissue_{resolution}_scalef" in factors:
            images[resolution] = read_picture(part.path)
        elif resolution:
            lack = (
                f"{file.path.name} has no tissue_{resolution}_scalef" if file else "no scalefactors_json.json was found"
            )
            add_note(adata, f"{part.path.name} was left out: {lack} to place it.")
        else:
            scan = yield from load_scan(part.path)
    if not pictures and image is None and (strays := next(sample.candidates(sample.named(*IMAGES.values())), None)):
        add_note(adata, f"{strays.parts[0].path.name} was left out, as it is named like another sample.")
    if factors or images:
        update_library(adata, sample.name, images=images, scalefactors=factors)
    if scan:
        scan.store(adata, sample.name)


def _read_factors(path: Path) -> dict[str, Any]:
    """R writes each number as a list of one."""
    with reading(path, "JSON"), open_binary(path) as stream:
        content = json.load(stream)
    found = content.items() if isinstance(content, dict) else ()
    single = ((name, value[0] if isinstance(value, list) and len(value) == 1 else value) for name, value in found)
    return {name: value for name, value in single if isinstance(value, int | float)}


def _undo_scaling(adata: AnnData, factors: dict[str, Any]) -> None:
    """Seurat exports positions in the pixels of a small image. The size of a spot gives that away."""
    scales = [value for name, value in factors.items() if re.fullmatch(r"tissue_(hi|low)res_scalef", name) and value]
    if scales and (diameter := factors.get("spot_diameter_fullres")) and "bin_size_um" not in factors:
        xy = np.asarray(adata.obsm[keys.SPATIAL], np.float64)
        found = spacing(xy).distance / (diameter * _PITCH_IN_DIAMETERS)
        if scale := next((each for each in scales if each < 0.5 and 0.8 < found / each < 1.25), None):
            adata.obsm[keys.SPATIAL] = xy / scale
            add_note(adata, "The positions were in the pixels of a reduced image, and were scaled to full resolution.")
