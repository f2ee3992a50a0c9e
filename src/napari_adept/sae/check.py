"""How well a run predicted the counts that were hidden from it."""

import numpy as np

from napari_adept.progress import Progress, Steps
from napari_adept.sae.cells import HIDDEN_SHARE, Cells
from napari_adept.sae.model import SaeModel

_BLOCK_ENTRIES = 1_000_000
_MOST_CELLS = 2000
_LITTLE_GAIN, _CLEAR_GAIN = 1.05, 1.15
_BLENDS = np.array([0.001, 0.01, 0.03, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9])
"""Shares of the average cell to mix in, since a hidden molecule of an unseen gene would have probability
zero: the first for the model, the second for no imputation, and the best of all for a simple rival."""


def check_on_hidden_counts(model: SaeModel, cells: Cells) -> Steps[dict[str, float]]:
    """Nats per hidden molecule, above giving every cell the average profile. `model` is of `cells` only."""
    average = (cells.counts.sum(axis=0) + 0.5) / (cells.counts.sum() + 0.5 * cells.counts.shape[1])
    n_cells, step = min(len(cells.rows), _MOST_CELLS), max(1, _BLOCK_ENTRIES // cells.counts.shape[1])
    imputed: list[np.ndarray] = []
    measured: list[np.ndarray] = []
    weights = []
    for start in range(0, n_cells, step):
        yield Progress("Checking against hidden counts", start, n_cells)
        rows = slice(start, start + step)
        counts, hidden = cells.counts[rows].toarray(), cells.hidden[rows].tocoo()
        estimate = model.of_cells(rows).impute(counts, slice(None))
        for ratios, matrix in (imputed, estimate), (measured, counts):
            shares = matrix[hidden.row, hidden.col] / matrix.sum(axis=1).clip(min=1e-9)[hidden.row]
            ratios.append(shares / average[hidden.col])
        weights.append(hidden.data)
    molecules = np.concatenate(weights).astype(np.float64)

    def gain(ratios: list[np.ndarray], blend: float) -> float:
        return float(molecules @ np.log((1 - blend) * np.concatenate(ratios) + blend) / max(1, molecules.sum()))

    return {
        "hidden_molecules": float(molecules.sum()),
        "imputed": gain(imputed, _BLENDS[0]),
        "measured": gain(measured, _BLENDS[1]),
        "blended": max(0.0, *(gain(measured, blend) for blend in _BLENDS)),
    }


def verdict(check: dict[str, float]) -> str:
    if check["hidden_molecules"] < 200:
        return "There are too few counts to check the imputation, so treat it with caution."
    over_measured, over_blend = (np.exp(check["imputed"] - check[name]).round(2) for name in ("measured", "blended"))
    if over_measured <= 1:
        advice = "Do not trust the imputed values on this sample."
    elif over_blend <= 1:
        advice = "It found little structure here, so imputing adds little."
    elif over_blend < _LITTLE_GAIN:
        advice = "That is close to 1, so imputing adds little to most genes."
    else:
        size = "clear" if over_blend >= _CLEAR_GAIN else "modest"
        advice = f"The imputed values are a {size} improvement on this sample."
    return (
        f"{HIDDEN_SHARE:.0%} of the counts were hidden from the model. It predicted them "
        f"{over_measured:.2f} times as well as no imputation, and {over_blend:.2f} times as well as "
        f"blending each cell with the average. {advice}"
    )
