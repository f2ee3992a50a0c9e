"""The maps of a run. The window and the export both draw these, so that they cannot disagree."""

import numpy as np

from napari_adept.data.earlier import short_title
from napari_adept.data.run import Run
from napari_adept.data.sample import Sample
from napari_adept.errors import InputError
from napari_adept.maps.colouring import Colouring
from napari_adept.maps.names import DOMAINS_TITLE


def domains_map(run: Run) -> Colouring:
    details = {} if run.confidence is None else {"confidence": run.confidence.astype(np.float64).round(2)}
    return Colouring(short_title(run.origin) if run.origin else DOMAINS_TITLE, run.require_domains(), details=details)


def confidence_map(run: Run) -> Colouring:
    if run.confidence is None:
        raise InputError("These labels did not come from ADEPT, so they have no confidence.")
    return Colouring.of_values("Confidence", included(run.sample, run.confidence), "from 0 to 1", (0, 1))


def included(sample: Sample, values: np.ndarray) -> np.ndarray:
    """Excluded spots are not drawn, and do not set the colour scale."""
    return np.where(sample.excluded, np.nan, values) if sample.excluded.any() else values
