"""The maps of a gene list's score and of the distance from a border."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_adept.analysis.borders import Border
from napari_adept.analysis.scores import Members, spot_scores
from napari_adept.data.sample import Sample
from napari_adept.errors import InputError
from napari_adept.maps.colouring import Colouring, near_the_top


def score_map(sample: Sample, name: str, genes: Sequence[str]) -> Colouring:
    if not len((members := Members.of(sample.expression, genes)).columns):
        raise InputError(f"The sample has none of the genes of {name}: check that it uses the same kind of gene names.")
    scores = spot_scores(sample, [members])[:, 0]
    low = -near_the_top(-scores)
    shown = Colouring.of_values(
        name, scores, "score, where 0 is the average", (low, max(near_the_top(scores), low + 1e-3))
    )
    return replace(shown, note=members.note(name), is_predictable=True)


def distance_map(border: Border) -> Colouring:
    """Its colours are fixed, so that the edge is always in the middle."""
    reach = float(np.nanquantile(np.abs(border.distances), 0.95))
    shown = Colouring.of_values(border.title, border.distances, border.unit, (-reach, reach))
    return replace(shown, subject="", palette="RdBu", note="Distances are negative inside.")
