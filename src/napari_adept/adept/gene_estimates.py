"""Imputed genes from a saved run, computed on demand."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from napari_adept.adept.gene_regression import GeneRegression
from napari_adept.data.run import Run
from napari_adept.errors import InputError

_BLOCK_ENTRIES = 10_000_000


class GeneEstimates:
    def __init__(self, run: Run) -> None:
        fit, self._expression = run.require_fit(), run.sample.expression
        self._expression.check()
        fitted = fit.clustered & ~run.sample.excluded
        if not fitted.any():
            raise InputError("Every spot of the run is excluded: include some again, or run ADEPT again.")
        self._rows = np.flatnonzero(fitted)
        self._clusterings = [fit.rounds[name].to_numpy()[self._rows] for name in fit.record["deg_lists"] or ["final"]]
        self._regression = GeneRegression(fit.embedding, self._expression.size_factors, fitted, fit.params.n_domains)

    def table(self, genes: str | Sequence[str], method: str = "denoised", own_depth: bool = False) -> pd.DataFrame:
        """Spots x genes, a block at a time."""
        expression, n_spots = self._expression, len(self._expression.depth)
        columns, block = expression.locate(genes), max(1, _BLOCK_ENTRIES // n_spots)
        values = np.empty((n_spots, len(columns)), dtype=np.float32)
        for start in range(0, len(columns), block):
            estimate = self.estimate(expression.columns(columns[start : start + block]), method)
            values[:, start : start + block] = estimate if own_depth else expression.at_median_depth(estimate)
        return pd.DataFrame(values, columns=expression.genes[columns])

    def estimate(self, measured: np.ndarray, method: str = "denoised") -> np.ndarray:
        """Spots x genes in, and out, both on the scale of the stored values."""
        if method == "denoised":
            return self._regression.expected_counts(measured)
        if method != "eq7":
            raise InputError(f"There is no method {method!r}: choose 'denoised' or 'eq7'.")
        from napari_adept.adept.fill_zeros import fill_zeros_by_cluster  # torch is not needed for the default

        logged = self._expression.log_normalise(sparse.csr_array(measured[self._rows]), self._rows)
        filled = fill_zeros_by_cluster(logged, self._clusterings).dense().numpy()
        if not self._expression.is_logged:
            filled = np.expm1(filled) * self._expression.size_factors[self._rows, None]
        estimate = measured.copy()
        estimate[self._rows] = np.where(measured[self._rows] > 0, measured[self._rows], filled)
        return estimate
