"""ADEPT for scripts."""

import warnings
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from napari_adept.adept.gene_estimates import GeneEstimates
from napari_adept.adept.pipeline import run_adept
from napari_adept.adept.recut import Recutter
from napari_adept.data import keys
from napari_adept.data.domains import Domains
from napari_adept.data.expression import Expression
from napari_adept.errors import InputWarning
from napari_adept.parameters.adept import AdeptParameters
from napari_adept.progress import Listener, drain


def cluster(
    adata: AnnData,
    n_domains: int | Literal["auto"] = 7,
    *,
    preset: str = "default",
    seed: int = 0,
    sample_key: str | None = None,
    key_added: str = keys.ADEPT,
    use_rep: str | None = None,
    progress: Listener | None = None,
    **options: Any,
) -> None:
    """Find tissue domains with ADEPT, in place.

    Writes `obs[key_added]`, `obs[key_added + "_confidence"]`, `obsm["X_" + key_added]`,
    `obsm[key_added + "_rounds"]`, `uns[key_added + "_colors"]` and `uns[key_added]`. A spot that cannot
    be clustered gets a missing label, with a warning that says how many and why.

    Args:
        adata: Counts, with (x, y) in `obsm["spatial"]`.
        n_domains: How many domains to find, or "auto" for the most stable number from 2 to 30.
        preset: "default", or "paper" for the publication's much slower settings.
        seed: The same input and seed give the same labels on a CPU.
        sample_key: The `obs` column that tells sections apart. Found by itself where that is clear.
        key_added: The name of the result.
        use_rep: An `obsm` key, or "X", to cluster in place of the genes. Skips the DEG and imputation rounds.
        progress: Called at each step with an object that has `stage` and `fraction`.
        **options: Any other ADEPT parameter, such as `domain_scale` or `use_histology`.
    """
    count = {"auto_domains": True} if n_domains == "auto" else {"n_domains": n_domains}
    params = AdeptParameters.build(preset=preset, seed=seed, **{**count, **options})
    result = drain(run_adept(adata, params, sample_key, use_rep), progress)
    result.store(adata, key_added)
    for note in result.record["notes"]:
        warnings.warn(note, InputWarning, stacklevel=2)


def recut(adata: AnnData, n_domains: int, *, key: str = keys.ADEPT) -> None:
    """Cut a finished run into another number of domains without retraining, in place.

    Regions keep their colours. Edited labels are kept in a new `obs` column.

    Args:
        adata: The result of `cluster`.
        n_domains: The new number of domains.
        key: The run's `key_added`.
    """
    Recutter(adata, key).cut(n_domains, Domains.read(adata, key)).store(adata, key)


def imputed(
    adata: AnnData,
    genes: str | Sequence[str],
    *,
    key: str = keys.ADEPT,
    method: Literal["denoised", "eq7"] = "denoised",
    own_depth: bool = False,
) -> pd.DataFrame:
    """ADEPT's estimate of any genes, as spots x genes on the scale of the counts.

    Every spot is given the sample's median depth, so that sequencing depth does not show as a pattern.

    Args:
        adata: The result of `cluster`.
        genes: One gene name, or several.
        key: The run's `key_added`.
        method: "denoised" regresses each gene on the embedding. "eq7" is the paper's filling of zeros,
            which mostly reflects sequencing depth.
        own_depth: Give each spot's expected count at its own depth, to compare with its measured count.
    """
    expression = Expression(adata)
    columns = expression.locate(genes)
    model = GeneEstimates(adata, expression, key)
    values = np.empty((adata.n_obs, len(columns)), dtype=np.float32)
    block = max(1, 10_000_000 // adata.n_obs)
    for start in range(0, len(columns), block):
        estimate = model.estimate(expression.columns(columns[start : start + block]), method)
        values[:, start : start + block] = estimate if own_depth else expression.at_median_depth(estimate)
    return pd.DataFrame(values, index=adata.obs_names, columns=expression.genes[columns])
