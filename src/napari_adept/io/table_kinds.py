"""What a table holds, as told from its first rows."""

import re
from enum import Enum, auto
from functools import lru_cache
from pathlib import Path

from napari_adept.data.space import EMBEDDINGS, coordinate_columns
from napari_adept.errors import InputError
from napari_adept.io.files import file_stamp, plain_name
from napari_adept.io.tables import Layout, find_column, find_layout, is_number

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
GEM_COUNTS = ("MIDCount", "MIDCounts", "UMICount", "UMICounts")
POSITION_NAMES = r"position|coord|location"
SPOT_DETAILS = (
    r"(new|pixel|array|pxl|image|min|max|center)?[_.]?([xyz]|row|col)(_in_fullres|_centroid)?|(in_)?tissue|selected"
    r"|fov|(slide|cell|spot)_?id|(\w+_)?(area|volume|counts?)|n(count|feature)_\w+|n_genes|(seurat_)?clusters?"
)
"""Columns of numbers that are no genes."""
_SIDE_TABLES = (
    r"transcripts|boundaries|polygons|tx_file|fov_positions|spatial_enrichment|fluorescence|metrics_summary"
    r"|alignment|_transform|aggregation|differential_expression"
)
"""Vendors' tables that hold neither counts nor the places of spots."""
_FEWEST_GENES, _SURELY_GENES = 5, 100


class Kind(Enum):
    COUNTS = auto()
    POSITIONS = auto()
    EITHER = auto()
    """Positions, with a few more columns of numbers that may be genes."""
    GEM = auto()
    OTHER = auto()


def is_table(path: Path) -> bool:
    return plain_name(path).endswith(TABLE_SUFFIXES) and path.is_file() and not path.name.startswith(".")


def is_side_table(path: Path) -> bool:
    return re.search(_SIDE_TABLES, path.name.lower()) is not None


def kind_of(path: Path) -> Kind:
    return _kind_of(path, file_stamp(path)) if is_table(path) and not is_side_table(path) else Kind.OTHER


@lru_cache(1024)
def _kind_of(path: Path, _stamp: str) -> Kind:
    try:
        layout = find_layout(path)
    except InputError:
        return Kind.OTHER
    header, name = layout.header, path.name.lower()
    if all(find_column(header, *names) is not None for names in (("geneID", "geneName"), ("x",), GEM_COUNTS)):
        return Kind.GEM
    numeric = [title for title, is_so in list(zip(header, layout.holds_numbers))[1:] if is_so]
    n_genes = sum(not re.fullmatch(SPOT_DETAILS, title, re.IGNORECASE) for title in numeric)
    if n_genes >= _SURELY_GENES:
        return Kind.COUNTS
    if re.search(EMBEDDINGS, "/".join(path.parts[-3:]).lower() if "projection" in name else name):
        return Kind.OTHER
    if coordinate_columns(header) or has_bare_positions(layout) or re.search(POSITION_NAMES, name):
        is_vendors = re.search(r"tissue.positions|metadata", name)
        return (
            Kind.EITHER
            if n_genes >= _FEWEST_GENES and not is_vendors and not has_bare_positions(layout)
            else Kind.POSITIONS
        )
    return Kind.COUNTS if n_genes > 1 and 2 * len(numeric) >= layout.width else Kind.OTHER


def has_bare_positions(layout: Layout) -> bool:
    """Without a header: an id, x and y, or the six columns of Space Ranger 1."""
    first = layout.header
    is_data = bool(first[0]) and all(map(is_number, first[1:]))
    return is_data and (
        len(first) == 3 or (len(first) == 6 and {row[1] for row in (first, *layout.head)} <= {"0", "1"})
    )
