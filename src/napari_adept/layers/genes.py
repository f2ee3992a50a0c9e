"""A gene's values for display. Every spot is brought to the median depth, so that depth does not show as a pattern."""

from typing import TYPE_CHECKING

import numpy as np

from napari_adept.layers.names import (
    IMPUTED,
    MEASURED,
    PAPER_IMPUTED,
)
from napari_adept.maps.colouring import Colouring, shared_limits
from napari_adept.sae.model import SaeModel

if TYPE_CHECKING:
    from napari_adept.layers.document import Document

_METHODS = {IMPUTED: "denoised", PAPER_IMPUTED: "eq7"}


def gene_values(document: "Document", gene: str, kind: str) -> tuple[str, np.ndarray]:
    """The gene's name as the sample spells it, and its values."""
    expression = document.expression
    column = expression.locate(gene)
    values = expression.columns(column)
    if kind != MEASURED:
        values = document.imputed_genes().estimate(values, _METHODS[kind])
    return expression.genes[column[0]], expression.at_median_depth(values)[:, 0]


def gene_colouring(document: "Document", gene: str, kind: str) -> Colouring:
    name, values = gene_values(document, gene, kind)
    return Colouring.of_values(f"{name} ({kind})", values, document.expression.unit)


def sae_colourings(document: "Document", gene: str, with_dropouts: bool) -> dict[str, Colouring]:
    """Measured and imputed on one colour scale, then the chance that each zero is a dropout."""
    expression, model = document.expression, SaeModel.read(document.adata)
    column = expression.locate(gene)
    name, counts, position = (
        expression.genes[column[0]],
        expression.columns(column),
        model.locate(expression.genes[column]),
    )
    series = [expression.at_median_depth(values)[:, 0] for values in (counts, model.impute(counts, position))]
    limits = shared_limits(*series)
    panels = {
        f"sae {kind}": Colouring.of_values(f"{name} ({kind})", values, expression.unit, limits)
        for kind, values in zip((MEASURED, IMPUTED), series)
    }
    if with_dropouts:
        chance = model.dropout_chance(counts, position)[:, 0]
        panels["sae dropout"] = Colouring.of_values(
            f"{name} (dropout chance)", chance, limits=(0, 1), colormap="plasma"
        )
    return panels
