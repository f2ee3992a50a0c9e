"""Find the samples at a path, whichever way the pipeline, a download or GEO laid them out."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from napari_adept.errors import InputError
from napari_adept.io.files import DEEPEST, advice_on, plain_name, walk
from napari_adept.io.names import AGREES, BIN, DOUBTFUL, INNER_FOLDERS, TENX, Part
from napari_adept.io.pairing import SampleFiles
from napari_adept.io.table_kinds import Kind, is_side_table, is_table, kind_of
from napari_adept.io.tables import find_layout
from napari_adept.io.tenx import is_raw, kind_of_hdf5

TENX_MATRIX, MERSCOPE, COSMX, STEREO_SEQ = "10x matrix", "MERSCOPE", "CosMx", "Stereo-seq"
SPATIALDATA, ANNDATA, TABLE = "SpatialData", "AnnData", "Tables"
SPATIAL_ARCHIVE = r"spatial[^.]*\.(tar|tgz|zip)$"
_MATRICES = {
    rf"(.*?){TENX}(.*)\.(?:h5|tar|tgz)": TENX_MATRIX,
    rf"(.*?)(?:{TENX}(?:[._-]matrix)?|matrix)(.*)\.mtx": TENX_MATRIX,
    r"(.*)()\.mtx": TENX_MATRIX,
    r"(.*?)cell_by_gene(.*)\.[ct]sv": MERSCOPE,
    r"(.*?)exprmat_file(.*)\.[ct]sv": COSMX,
    r"(.*)()\.gem(?:\.tsv|\.txt)?": STEREO_SEQ,
    r"(?!.*(?:molecule_info|feature_slice|probe_bc|feature_data))(.*)()\.h5": TENX_MATRIX,
    r"(.*)()\.zarr": SPATIALDATA,
    r"(.*)()\.h5ad": ANNDATA,
}
"""The two groups hold the sample's name."""
_FINISHED = (SPATIALDATA, ANNDATA)
_VENDORS_PARTS = (
    rf"tissue.positions|scalefactors|res.image|{SPATIAL_ARCHIVE}|\.xenium$|cells\.(parquet|csv)|cell_metadata"
    r"|metadata_file|barcodes|features|genes\.tsv"
)
_MOST_TABLES = 300


def survey(path: Path) -> list[SampleFiles]:
    """The samples that a folder holds, or that a file is part of. Each bin size of Visium HD is one."""
    is_file = path.is_file() or (path.suffix.lower() == ".zarr" and _is_zarr(path))
    top = outermost(path.parent if is_file else path)
    depth = 2 if is_file and top == path.parent else DEEPEST
    around = [Part(file) for file in dict.fromkeys([*walk(top, depth), *[path] * is_file])]
    found = _by_name(around, path)
    # A result saved into a vendor's folder must not get in the way of opening that folder.
    vendors = [sample for sample in found if sample.kind not in _FINISHED]
    if is_file:
        chosen, others = _holding(path, found, vendors, around)
    else:
        others = vendors or found or _by_content(around)
        inside = [sample for sample in others if path in sample.matrix.path.parents]
        chosen = inside or _best_named(Part(path / "spatial"), others)
    rivals = [sample.matrix for sample in others]
    return [replace(sample, around=around, rivals=rivals) for sample in chosen]


def is_sample(path: Path) -> bool:
    """Whether this is surely meant for us. Other plugins' folders hold tables too, beside their images."""
    with suppress(InputError, OSError):
        if path.suffix.lower() == ".zarr":
            return (path / "tables").is_dir()
        if path.suffix.lower() == ".h5" and not re.search(TENX, path.name.lower()):
            return bool(kind_of_hdf5(path))
        if path.is_file():
            return bool(_sample_of(Part(path))) or path.suffix.lower() == ".xenium"
        if not (samples := survey(path)):
            return any(re.search(r"tissue_positions|\.xenium$", plain_name(file)) for file in walk(path, 2))
        has_images = samples[0].named(r"(?<!res_image)\.(tiff?|png|jpe?g|czi|nd2|lif)$")
        has_positions = (kind_of(part.path) == Kind.POSITIONS for part in samples[0].around[:_MOST_TABLES])
        return samples[0].kind != TABLE or not has_images or any(has_positions)
    return False


def _holding(
    path: Path, found: list[SampleFiles], vendors: list[SampleFiles], around: list[Part]
) -> tuple[list[SampleFiles], list[SampleFiles]]:
    """The samples that a file is the matrix or another part of, and all those that compete for parts."""
    part, kind = Part(path), kind_of(path)
    if named := _sample_of(part, is_asked_for=True):
        same = [sample for sample in vendors if _identity(sample) == _identity(named) and not is_raw(path)]
        return same or [named], found if named.kind in _FINISHED else vendors
    is_vendors = re.search(_VENDORS_PARTS, part.name) or is_side_table(path)
    if not is_vendors and advice_on(path) and not part.name.endswith(".cloupe"):
        return [], []
    if not is_vendors and is_table(path):
        find_layout(path)  # a damaged table must not pass for a stray file of the sample beside it
    if kind not in (Kind.COUNTS, Kind.GEM):
        is_known = is_vendors or is_table(path)
        near = [sample for sample in vendors if sample.root in path.parents or is_vendors]
        if owners := _best_named(part, near, DOUBTFUL if is_known else AGREES + 1):
            return owners, vendors
    others = [*found, *_by_content(around)]
    if kind in (Kind.POSITIONS, Kind.EITHER):
        beside = [sample for sample in others if sample.root in path.parents and sample.matrix != part]
        counts = [sample for sample in beside if kind_of(sample.matrix.path) == Kind.COUNTS]
        if owners := _best_named(part, counts or (beside if kind == Kind.POSITIONS else [])):
            return owners, others
    return [_table_sample(part)] if kind in (Kind.COUNTS, Kind.EITHER, Kind.GEM) else [], others


def _best_named(part: Part, samples: Sequence[SampleFiles], below: int = DOUBTFUL) -> list[SampleFiles]:
    fits = [(sample.matrix.fit(part), sample) for sample in samples if part.bin in (None, sample.matrix.bin)]
    return [sample for fit, sample in fits if fit.level < below and fit == min(fit for fit, _ in fits)]


def _by_name(around: Sequence[Part], asked_for: Path) -> list[SampleFiles]:
    """Of a sample's matrices, filtered comes before raw, then HDF5 before text, and text before an archive."""

    def preference(sample: SampleFiles) -> tuple[bool, int]:
        return is_raw(sample.matrix.path), {".h5": 0, ".mtx": 1}.get(Path(sample.matrix.name).suffix, 2)

    samples: dict[tuple[object, ...], list[SampleFiles]] = {}
    for sample in filter(None, (_sample_of(part, part.path == asked_for) for part in around)):
        samples.setdefault(_identity(sample), []).append(sample)
    return [min(forms, key=preference) for forms in samples.values()]


def _by_content(around: Sequence[Part]) -> list[SampleFiles]:
    tables = sorted((part for part in around if is_table(part.path)), key=lambda part: len(part.path.parts))
    kinds = {part: kind_of(part.path) for part in islice(tables, _MOST_TABLES)}
    sure = [part for part, kind in kinds.items() if kind in (Kind.COUNTS, Kind.GEM)]
    return [_table_sample(part) for part in sure or (part for part, kind in kinds.items() if kind == Kind.EITHER)]


def _table_sample(part: Part) -> SampleFiles:
    name = part.path.name[: len(Path(part.name).stem)]
    return SampleFiles(STEREO_SEQ if kind_of(part.path) == Kind.GEM else TABLE, name, part, part.path.parent)


def _identity(sample: SampleFiles) -> tuple[object, ...]:
    return sample.kind, sample.root, sample.name.lower(), sample.matrix.bin


def _sample_of(part: Part, is_asked_for: bool = False) -> SampleFiles | None:
    """Other programs write .h5 and .zarr too, so those are looked into."""
    file = part.path
    for pattern, kind in _MATRICES.items():
        if match := re.fullmatch(pattern, part.name):
            home, pieces = file.parent, [file.name[slice(*match.span(group))] for group in (1, 2)]
            for folder in file.parents[:2] if part.name.endswith(".mtx") else []:
                if outer := re.fullmatch(rf"(.*?){TENX}(.*)", folder.name, re.IGNORECASE):
                    home, pieces = folder.parent, list(outer.groups()) if any(outer.groups()) else pieces
            if part.name.endswith(".h5") and not re.search(TENX, part.name):
                kind = {"10x": TENX_MATRIX, "AnnData": ANNDATA, "": TENX_MATRIX * is_asked_for}[kind_of_hdf5(file)]
            if not kind or (kind == SPATIALDATA and not is_asked_for and not (file / "tables").is_dir()):
                return None
            root = outermost(home)
            trimmed = (re.sub(rf"({BIN}|segmented_outputs)[._-]?", "", each, flags=re.IGNORECASE) for each in pieces)
            name = "_".join(filter(None, (each.strip("._- ") for each in trimmed)))
            return SampleFiles(kind, name or root.name, part, root)
    return None


def outermost(folder: Path) -> Path:
    while re.fullmatch(INNER_FOLDERS, folder.name.lower()) and not _stands_alone(folder):
        folder = folder.parent
    return folder


def _stands_alone(folder: Path) -> bool:
    """A folder that only happens to be called "spatial" holds its own matrices, and no positions of another's."""
    files = walk(folder, 2) if folder.name.lower().endswith("spatial") else ()
    return any(re.fullmatch("|".join(_MATRICES), plain_name(file)) or kind_of(file) == Kind.COUNTS for file in files)


def _is_zarr(path: Path) -> bool:
    return any((path / marker).exists() for marker in ("zarr.json", ".zgroup"))


def why_no_sample(path: Path) -> InputError:
    files = [path] if path.is_file() else list(walk(outermost(path)))
    is_part = [bool(re.search(_VENDORS_PARTS, plain_name(file))) or kind_of(file) == Kind.POSITIONS for file in files]
    advice = (advice_on(file) for file, is_so in zip(files, is_part) if not is_so and file.suffix != ".cloupe")
    if text := next(filter(None, advice), None) or advice_on(path):
        return InputError(text)
    if any(is_part):
        return InputError(
            f"No count matrix goes with {path.name}: add filtered_feature_bc_matrix.h5, "
            "cell_feature_matrix.h5 for Xenium, or a table of counts."
        )
    return InputError(
        f"{path.name} is not a sample that napari-adept knows: open a Space Ranger, Xenium, MERSCOPE or "
        "CosMx folder, an .h5ad, .h5, .gem or .zarr, or a table of counts."
    )
