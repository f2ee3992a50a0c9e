"""Totals per spot, and per sample and domain."""

import numpy as np
import pandas as pd
from anndata import AnnData

from napari_adept.data import keys
from napari_adept.data.expression import Expression
from napari_adept.data.run import Run
from napari_adept.errors import InputError
from napari_adept.numerics.ranks import one_hot


def quality(adata: AnnData) -> pd.DataFrame:
    """Each spot's `counts`, `genes` and, where there are MT- genes, `mitochondrial share`.

    Args:
        adata: Counts.
    """
    return quality_of(Expression(adata)).set_axis(adata.obs_names)


def quality_of(expression: Expression) -> pd.DataFrame:
    table = {"counts": expression.depth, "genes": expression.genes_per_spot()}
    if len(mitochondrial := np.flatnonzero(expression.genes.str.match("mt-", case=False))):
        table["mitochondrial share"] = expression.columns(mitochondrial).sum(axis=1) / expression.depth.clip(min=1e-9)
    return pd.DataFrame(table)


def composition(adata: AnnData, *, key: str = keys.ADEPT) -> pd.DataFrame:
    """One row per sample and domain: its `id`, its number of `spots`, and its `share` of the sample.

    Args:
        adata: Clustered data.
        key: The `obs` column of labels.
    """
    return composition_of(Run.read(adata, key))


def composition_of(run: Run) -> pd.DataFrame:
    return _groups(run)[1]


def pseudobulk(adata: AnnData, *, key: str = keys.ADEPT) -> pd.DataFrame:
    """Summed counts for edgeR or DESeq2: genes by the `id`s of `composition` that have spots.

    Args:
        adata: Clustered counts.
        key: The `obs` column of labels.
    """
    return pseudobulk_of(Run.read(adata, key))


def pseudobulk_of(run: Run) -> pd.DataFrame:
    expression, (codes, table) = run.sample.expression, _groups(run)
    if not expression.is_counts:
        raise InputError("Summed counts need raw counts, and none were found in X, a layer or raw.")
    sums = summed_counts(expression, codes, len(table))
    whole = pd.DataFrame(np.transpose(sums).astype(np.int64), index=expression.genes, columns=table["id"])
    return whole.loc[:, table["spots"].to_numpy() > 0]


def summed_counts(expression: Expression, codes: np.ndarray, n_groups: int) -> np.ndarray:
    """Groups x genes. A spot whose code is -1 is in none. Logged values are unlogged first."""
    members, spots = one_hot(codes, n_groups).astype(np.float64).tocsc(), np.flatnonzero(codes >= 0)
    blocks = np.array_split(spots, 1 + expression.n_values * len(spots) // len(codes) // 10_000_000)
    return sum(((members[:, rows] @ expression.unlogged_rows(rows)).toarray() for rows in blocks), np.zeros(1))


def _groups(run: Run) -> tuple[np.ndarray, pd.DataFrame]:
    domains, grouping = run.require_domains(), run.sample.sections
    codes = np.where(domains.codes >= 0, grouping.codes.astype(np.int64) * len(domains.names) + domains.codes, -1)
    table = pd.MultiIndex.from_product([grouping.categories, domains.names], names=["sample", "domain"]).to_frame(
        index=False
    )
    table.insert(0, "id", table["sample"] + "_" + table["domain"])
    table["spots"] = np.bincount(codes[codes >= 0], minlength=len(table))
    table["share"] = table["spots"] / table.groupby("sample")["spots"].transform("sum").clip(lower=1)
    return codes, table
