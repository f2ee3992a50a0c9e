"""Imputed genes from a saved run, computed on demand."""

import numpy as np
from anndata import AnnData
from scipy import sparse

from napari_adept.adept.gene_regression import GeneRegression
from napari_adept.data import keys
from napari_adept.data.domains import run_record
from napari_adept.data.expression import Expression
from napari_adept.data.keys import RunKeys
from napari_adept.errors import InputError


class GeneEstimates:
    def __init__(self, adata: AnnData, expression: Expression, key: str = keys.ADEPT) -> None:
        record, rounds = run_record(adata, key), adata.obsm[RunKeys(key).rounds]
        expression.check()
        self._expression = expression
        self._rows = np.flatnonzero(rounds["final"] >= 0)
        self._clusterings = [rounds[name].to_numpy()[self._rows] for name in record["deg_lists"] or ["final"]]
        embedding = np.asarray(adata.obsm[RunKeys(key).embedding], dtype=np.float32)
        fitted, n_domains = rounds["final"].to_numpy() >= 0, int(record["params"]["n_domains"])
        self._regression = GeneRegression(embedding, expression.size_factors, fitted, n_domains)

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
