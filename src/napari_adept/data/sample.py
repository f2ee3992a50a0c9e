"""A sample as a frozen value, and the facts about it that are settled once, on reading."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from hashlib import sha256
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from napari_adept.data import keys
from napari_adept.data.antibodies import antibody_counts
from napari_adept.data.domains import excluded_spots
from napari_adept.data.expression import Expression
from napari_adept.data.ids import ID_COLUMNS, instrument_form
from napari_adept.data.images import is_one_image_for, library
from napari_adept.data.sections import ONE_SECTION, find_sections
from napari_adept.data.source import add_note, set_source, source
from napari_adept.data.space import checked, find_coordinates, sample_name
from napari_adept.numerics.geometry import spacing

SPOTS, CELLS = "spots", "cells"
_VISIUM_PITCH_UM = 100


@dataclass(frozen=True, eq=False)
class Sample:
    """What a job needs of the input. Later changes to the AnnData do not reach it."""

    name: str
    barcodes: pd.Index
    original_barcodes: pd.Index
    """The ids that the input gave, without the sample name that combining puts before them."""
    xy: np.ndarray | None
    sample_key: str | None
    sections: pd.Categorical
    excluded: np.ndarray
    libraries: Mapping[str, Mapping[str, Any]]
    """Each section's entry of `uns["spatial"]`."""
    facts: Mapping[str, Any]
    read_expression: Callable[[], Expression]
    """Deferred, since labels and embeddings can be used without any counts."""
    read_antibodies: Callable[[], pd.DataFrame]
    shares_image: bool = False
    """Whether several sections lie on one image, as the cores of a tissue microarray do."""
    decision: str = ""
    """What was decided of the sections just now, if anything."""

    @classmethod
    def read(cls, adata: AnnData, sample_key: str | None = None) -> "Sample":
        xy, sections = find_coordinates(adata), find_sections(adata, sample_key)
        shares_image = xy is not None and is_one_image_for(adata, xy, sections.groups)
        return cls(
            sample_name(adata),
            adata.obs_names,
            _original_barcodes(adata),
            None if xy is None else xy.copy(),
            sections.key,
            sections.groups,
            excluded_spots(adata),
            _libraries(adata, sections.groups, shares_image),
            source(adata),
            cache(partial(Expression, adata)),
            cache(partial(antibody_counts, adata)),
            shares_image,
            sections.note,
        )

    def refreshed(self, adata: AnnData) -> "Sample":
        """With the exclusions and the images as they are now. The settled facts stay."""
        libraries = _libraries(adata, self.sections, self.shares_image)
        return replace(self, excluded=excluded_spots(adata), libraries=libraries, facts=source(adata))

    def __len__(self) -> int:
        return len(self.barcodes)

    @property
    def expression(self) -> Expression:
        return self.read_expression()

    @property
    def antibodies(self) -> pd.DataFrame:
        return self.read_antibodies()

    @property
    def coordinates(self) -> np.ndarray:
        """`xy`, for work that cannot do without it."""
        return checked(self.xy)

    @property
    def unit(self) -> str:
        """Whether the rows are called spots or cells."""
        return str(self.facts.get("unit", SPOTS))

    def image_name(self, section: str) -> str:
        """The name under which a section's image is kept."""
        return self.name if self.shares_image else section

    def microns(self, section: str) -> float | None:
        """The length of one coordinate unit, where it is known."""
        factors = self.libraries[section].get("scalefactors", {})
        settled = dict(zip(self.facts.get("sections", []), self.facts.get("microns", [])))
        if known := factors.get("microns_per_pixel") or settled.get(section):
            return float(known)
        if self.xy is None or "fiducial_diameter_fullres" not in factors:
            return None
        gaps = spacing(self.xy[self.sections == section])
        return _VISIUM_PITCH_UM / gaps.distance if gaps.on_grid else None

    @cached_property
    def digest(self) -> str:
        """Differs when the spots, the genes, the counts, the positions or the sections do."""
        expression = self.expression
        digest = sha256("\n".join(expression.genes).encode())
        for values in (expression.totals, expression.depth, self.sections.codes, () if self.xy is None else self.xy):
            digest.update(np.asarray(values, dtype=np.float32).tobytes())
        return digest.hexdigest()[:32]

    @property
    def summary(self) -> str:
        line = (
            f"{self.name}: {self.facts.get('platform', 'AnnData')}, {len(self):,} {self.unit}, "
            f"{len(self.expression.genes):,} genes, {self.expression.in_words}."
        )
        others, n_antibodies = self.expression.n_other_features, self.antibodies.shape[1]
        left_out = [f"{others:,} control or antibody features are left out."] if others else []
        viewable = [f"The {n_antibodies:,} antibodies can be viewed like genes."] if n_antibodies > 1 else []
        return " ".join([line, *self.facts.get("notes", []), *left_out, *viewable])


def _original_barcodes(adata: AnnData) -> pd.Index:
    """A table whose rows are only numbered may keep the ids in a column."""
    if keys.BARCODE in adata.obs:
        return pd.Index(adata.obs[keys.BARCODE].astype(str))
    for name in adata.obs.columns[adata.obs.columns.astype(str).str.fullmatch(ID_COLUMNS, case=False)]:
        if not instrument_form(adata.obs_names) and instrument_form(ids := pd.Index(adata.obs[name])):
            return ids.astype(str)
    return adata.obs_names


def _libraries(adata: AnnData, grouping: pd.Categorical, shares_image: bool) -> dict[str, Mapping[str, Any]]:
    return {name: library(adata, sample_name(adata) if shares_image else name) for name in grouping.categories}


def settle(adata: AnnData, sample_key: str | None = None) -> Sample:
    """Record the matrix, each spot's depth, spots or cells, the sections and the pixel size."""
    sample = Sample.read(adata, sample_key)
    settle_sections(adata, sample, sample_key)
    settle_depth(adata, sample.expression)
    names = list(sample.sections.categories)
    set_source(
        adata,
        unit=source(adata).get("unit") or _spots_or_cells(sample),
        sections=names,
        microns=[sample.microns(name) or 0.0 for name in names],
    )
    return sample.refreshed(adata)


def settle_sections(adata: AnnData, sample: Sample, asked_for: str | None) -> None:
    """One section is recorded as "none" where the user said so, and as "" where the data showed it."""
    was_chosen = ONE_SECTION in (asked_for, source(adata).get("sample_key"))
    set_source(adata, sample_key=sample.sample_key or (ONE_SECTION if was_chosen else ""), n_spots=len(sample))
    if sample.sample_key == keys.SECTION:
        adata.obs[keys.SECTION] = sample.sections.copy()
    if asked_for and len(notes := source(adata).get("notes", [])):
        set_source(adata, notes=[note for note in notes if "sections apart" not in note])
    if sample.decision:
        add_note(adata, sample.decision)


def settle_depth(adata: AnnData, expression: Expression) -> None:
    if expression.depth is expression.totals:  # otherwise genes were dropped since, and the record is the better one
        adata.obs[keys.DEPTH] = expression.totals
        set_source(adata, matrix=expression.name, depth_of=expression.description, n_genes=len(expression.genes))


def _spots_or_cells(sample: Sample) -> str:
    if sample.xy is None:
        return CELLS
    has_diameter = any("spot_diameter_fullres" in entry.get("scalefactors", {}) for entry in sample.libraries.values())
    return SPOTS if has_diameter or spacing(sample.xy[sample.sections.codes == 0]).on_grid else CELLS
