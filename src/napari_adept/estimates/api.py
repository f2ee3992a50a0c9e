"""Imputed genes for scripts."""

from collections.abc import Sequence
from typing import Literal
from zlib import crc32

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from napari_adept.data import keys
from napari_adept.data.images import lie_apart, stored_image
from napari_adept.data.run import Run
from napari_adept.data.sample import Sample
from napari_adept.errors import ChoiceNeeded, InputError
from napari_adept.estimates.genes import GeneEstimates
from napari_adept.estimates.predictor import Predictor, verdict
from napari_adept.io.scans import ScanCache
from napari_adept.progress import drain

_LAST: dict[str, Predictor] = {}


def imputed(
    adata: AnnData,
    genes: str | Sequence[str],
    *,
    key: str = keys.ADEPT,
    method: Literal["denoised", "eq7"] = "denoised",
    own_depth: bool = False,
    at: ArrayLike | None = None,
    sample: str | None = None,
) -> pd.DataFrame:
    """ADEPT's estimate of any genes, as spots x genes on the scale of the counts.

    Every spot is given the sample's median depth, so that sequencing depth does not show as a pattern. A spot
    that is excluded, or was not in the run, keeps its measured value.

    Args:
        adata: The result of `cluster`.
        genes: One gene name, or several.
        key: The run's `key_added`.
        method: "denoised" borrows from similar and nearby spots, as far as the counts agree.
            "eq7" is the paper's filling of zeros, which mostly reflects sequencing depth.
        own_depth: Give each spot's expected count at its own depth, to compare with its measured count.
        at: Positions (x, y) in the units of `obsm["spatial"]`, to predict the genes between the spots, with a row for
            each. The prediction follows the image where that helps; `attrs["check"]` says whether it does.
        sample: The section that the positions lie in, where sections overlap.
    """
    run = Run.read(adata, key, needs_fit=True)
    table = GeneEstimates(run).table(genes, method, own_depth)
    if at is None:
        return table.set_axis(adata.obs_names)
    if method != "denoised" or own_depth:
        raise InputError("Between the spots there is only the denoised estimate: leave out method and own_depth.")
    return _between(run.sample, table, _positions(at), sample)


def _positions(at: ArrayLike) -> np.ndarray:
    xy = np.atleast_2d(np.asarray(at, dtype=np.float64))
    if xy.ndim != 2 or xy.shape[1] != 2 or not np.isfinite(xy).all():
        raise InputError("at must have a row of two finite numbers, x and y, for each position: check its shape.")
    return xy


def _between(sample: Sample, table: pd.DataFrame, xy: np.ndarray, section: str | None) -> pd.DataFrame:
    expression, predictor, homes = sample.expression, _predictor_of(sample), _sections_at(sample, xy, section)
    measured, values = expression.normalised(list(table)), np.empty((len(xy), table.shape[1]), np.float32)
    used = {}
    for name in pd.unique(homes):
        if (own := drain(predictor.section(name))) is None:
            raise InputError(f"{name} has too few spots to predict from: choose another section.")
        used[name] = own
        for column, series in enumerate(zip(measured.T, table.to_numpy().T)):
            values[homes == name, column] = own.grid.read(own.gene(*series, expression.is_logged), xy[homes == name])
    found = pd.DataFrame(values, columns=table.columns)
    found.attrs["check"] = verdict(used)
    return found


def _sections_at(sample: Sample, xy: np.ndarray, section: str | None) -> np.ndarray:
    names, spots = list(sample.sections.categories), sample.coordinates
    if section in names or (section is None and len(names) == 1):
        return np.full(len(xy), section or names[0], dtype=object)
    if section is not None or not lie_apart(spots, sample.sections):
        raise ChoiceNeeded("Which section are the positions in?", "sample", names)
    placed = np.flatnonzero(np.isfinite(spots).all(axis=1))
    return np.asarray(sample.sections, dtype=object)[placed[KDTree(spots[placed]).query(xy)[1]]]


def _predictor_of(sample: Sample) -> Predictor:
    """The last one is kept, so that asking for one gene after another reads the image once."""
    images = [(stored_image(entry), entry.get("metadata")) for entry in sample.libraries.values()]
    pictures = [(crc32(each.levels[0][::3, ::3].tobytes()), each.to_coordinates) for each, _ in images if each]
    key = repr([sample.digest, crc32(sample.excluded.tobytes()), pictures, [facts for _, facts in images]])
    if key not in _LAST:
        _LAST.clear()
        _LAST[key] = Predictor(sample, ScanCache().sharpest_image)
    return _LAST[key]
