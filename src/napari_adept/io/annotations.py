"""Bring labels onto the spots, from a barcode-and-label table or from regions drawn in QuPath."""

import json
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from anndata import AnnData
from matplotlib.colors import is_color_like, to_hex

from napari_adept.data.domains import Domains, palette
from napari_adept.data.earlier import is_reserved
from napari_adept.data.fields import take
from napari_adept.data.keys import RunKeys
from napari_adept.data.sample import Sample
from napari_adept.data.source import set_source, source
from napari_adept.errors import ChoiceNeeded, InputError
from napari_adept.io.assemble import match_ids
from napari_adept.io.files import PathLike, open_binary, plain_name, reading
from napari_adept.io.regions import FRAME_FIELD, FULL_RESOLUTION, frames
from napari_adept.io.tables import read_rows, without_formula_guard

_USUAL_LABEL_COLUMNS = ("group", "annotation", "label")


@dataclass(frozen=True)
class Annotation:
    name: str
    domains: Domains
    n_unknown: int
    """Rows whose id is not in the sample."""

    def store(self, adata: AnnData) -> str:
        """Under a name that is still free, which is returned."""
        base = self.name.replace("/", "_")
        numbered = (base if number == 1 else f"{base} {number}" for number in count(1))
        name = next(n for n in numbered if not take(adata, RunKeys(n).label_fields) and not is_reserved(adata, n))
        self.domains.write(adata, name)
        set_source(adata, annotations=[*source(adata).get("annotations", []), name])
        return name

    @property
    def summary(self) -> str:
        text = f"{self.domains.sizes.sum():,} of {len(self.domains.codes):,} spots matched."
        return f"{text} {self.n_unknown:,} rows name spots that are not here." if self.n_unknown else text


def import_annotation(adata: AnnData, path: PathLike, **options: str) -> str:
    """Add labels from a CSV (Loupe, Seurat, Xenium Explorer) or from QuPath GeoJSON, and return their column.

    Args:
        adata: The sample. No existing column is replaced.
        path: The file.
        **options: `column`, where a table has several; `sample`, where the data has several sections; and
            `drawn_on`, the image that regions were drawn on: "full resolution", "hires" or "lowres".
    """
    return read_annotation(Sample.read(adata), Path(path), **options).store(adata)


def read_annotation(
    spots: Sample,
    path: Path,
    column: str | None = None,
    sample: str | None = None,
    drawn_on: str | None = None,
) -> Annotation:
    grouping = spots.sections
    names = list(grouping.categories)
    is_regions = plain_name(path).endswith((".geojson", ".json"))
    rows = None if is_regions else read_rows(path)
    if rows is not None and sample is None and spots.barcodes.is_unique and rows.isin(spots.barcodes).any(axis=None):
        return _from_table(spots.barcodes, np.ones(len(spots), dtype=bool), rows, path, column)
    if sample not in names and (sample or len(names) > 1):
        raise ChoiceNeeded(f"Which section does {path.name} describe?", "sample", names)
    members = np.asarray(grouping == (sample or names[0]))
    if rows is None:
        return _from_regions(spots, members, sample or names[0], path, drawn_on)
    return _from_table(spots.original_barcodes, members, rows, path, column)


def _from_table(ids: pd.Index, members: np.ndarray, rows: pd.DataFrame, path: Path, column: str | None) -> Annotation:
    wanted = ids[members]
    rows = rows.apply(without_formula_guard)
    # Seurat puts a sample's name before or after the barcodes of a merged object.
    stripped = {
        key: values.str.replace(r"^.*_(?=[ACGT]{12})|(?<=-1)_\d+$", "", regex=True) for key, values in rows.items()
    }
    candidates = [*rows.items(), *stripped.items()]
    scores = [(match_ids(wanted, pd.Index(values.unique())) >= 0).sum() for _, values in candidates]
    id_column, offered = candidates[int(np.argmax(scores))]
    if not max(scores):
        raise InputError(
            f"No id in {path.name} matches this sample, whose first is {wanted[0]!r}: check the sample and bin size."
        )
    has_header = (match_ids(wanted, pd.Index(offered[:1])) < 0).all()
    header = rows.iloc[0] if has_header else pd.Series({key: f"{path.stem} {key}" for key in rows})
    table = rows.assign(id=offered).iloc[int(has_header) :]
    colors = [key for key in rows if header[key].lower() in ("color", "colour")]
    choices = {header[key]: key for key in rows if key != id_column and key not in colors}
    usual = [name for name in choices if name.lower() in _USUAL_LABEL_COLUMNS]
    column = column or (next(iter(choices)) if len(choices) == 1 else usual[0] if len(usual) == 1 else None)
    if column is None or column not in choices:
        raise ChoiceNeeded(f"Which column of {path.name} holds the labels?", "column", list(choices))

    blank = ["", "NA"] if header[id_column] == "" else [""]  # R writes NA, and no name over its row names
    table = table[~table[choices[column]].isin(blank)].drop_duplicates(["id", choices[column]])
    if table.empty:
        raise InputError(f"The column {column!r} of {path.name} holds no labels: fill it in.")
    if (repeated := table["id"].duplicated()).any():
        raise InputError(
            f"Line {table.index[repeated][0]} of {path.name} gives {table['id'][repeated].iloc[0]!r} "
            "a second label: keep one row for each spot."
        )
    found = match_ids(wanted, pd.Index(table["id"]))
    labels = np.full(len(ids), None, dtype=object)
    labels[np.flatnonzero(members)[found >= 0]] = table[choices[column]].to_numpy()[found[found >= 0]]
    given = dict(zip(table[choices[column]], table[colors[0]])) if colors else {}
    return Annotation(
        column if has_header else path.stem, _domains(labels, given), len(table) - int((found >= 0).sum())
    )


def _from_regions(sample: Sample, members: np.ndarray, section: str, path: Path, drawn_on: str | None) -> Annotation:
    with reading(path, "GeoJSON"), open_binary(path) as stream:
        content = json.load(stream)
        features = content if isinstance(content, list) else content.get("features", [content])
        shapes = [shapely.make_valid(shapely.geometry.shape(feature["geometry"])) for feature in features]
        classes = [_classification(feature.get("properties") or {}) for feature in features]
    available = frames(sample.libraries[section])
    ours = content.get(FRAME_FIELD) if isinstance(content, dict) else None
    drawn_on = drawn_on or ours or (FULL_RESOLUTION if len(available) == 1 else None)
    if drawn_on not in available:
        raise ChoiceNeeded(f"Which image were the regions in {path.name} drawn on?", "drawn_on", list(available))
    to_pixels = np.linalg.inv(available[drawn_on])
    spots = shapely.STRtree(shapely.points(sample.coordinates[members] @ to_pixels[:2, :2].T + to_pixels[:2, 2]))
    labels, rows = np.full(len(sample), None, dtype=object), np.flatnonzero(members)
    # Largest first, so that a region drawn inside another wins.
    for index in np.argsort([-shape.area for shape in shapes], kind="stable"):
        labels[rows[spots.query(shapes[index], predicate="intersects")]] = classes[index][0]
    if pd.isna(labels).all():
        raise InputError(f"No spot lies in a region of {path.name}: check which image they were drawn on.")
    return Annotation(path.name.partition(".")[0], _domains(labels, dict(classes)), 0)


def _classification(properties: dict[str, Any]) -> tuple[str, str]:
    found = properties.get("classification") or {}
    found = found if isinstance(found, dict) else {"name": found}
    name = found.get("name") or ": ".join(found.get("names", [])) or properties.get("name") or "Unclassified"
    return str(name), "#" + bytes(found["color"][:3]).hex() if "color" in found else ""


def _domains(labels: np.ndarray, given_colors: dict[str, str]) -> Domains:
    names = sorted(set(labels) - {None}, key=lambda name: (int(name) if name.isdecimal() else np.inf, name))
    colors = [given_colors.get(name, "") for name in names]
    colors = [
        to_hex(color) if color and is_color_like(color) else spare for color, spare in zip(colors, palette(len(names)))
    ]
    return Domains(pd.Index(names, dtype=object).get_indexer(labels).astype(np.int32), names, colors)
