"""Marker genes, always tested on measured counts."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse
from scipy.special import ndtr

from napari_adept.data import keys
from napari_adept.data.domains import Domains, included_labels
from napari_adept.data.expression import Expression
from napari_adept.errors import InputError
from napari_adept.numerics.ranks import mann_whitney
from napari_adept.progress import Progress, Steps, drain

_BLOCK_VALUES = 2_000_000
_SIGNIFICANT = 0.05
_LEAST_LOG2_FOLD = 0.25


def markers(
    adata: AnnData, domain: str | None = None, versus: str | None = None, *, key: str = keys.ADEPT
) -> pd.DataFrame:
    """Mann-Whitney tests on log-normalised counts, one row per domain and gene, best markers first.

    The columns are `domain`, `gene`, `log2_fold_change`, `share_in` and `share_out` (of spots with the
    gene), `z`, `p` and `p_adjusted` (Benjamini-Hochberg within the domain).

    Args:
        adata: Clustered data.
        domain: One domain only. By default, every domain against all the others.
        versus: Compare `domain` with this one alone.
        key: The `obs` column of labels.
    """
    return drain(find_markers(Expression(adata), included_labels(adata, key), domain, versus))


def find_markers(
    expression: Expression, domains: Domains, domain: str | None = None, versus: str | None = None
) -> Steps[pd.DataFrame]:
    yield Progress("Finding markers")
    expression.check()
    n_groups = len(domains.names)
    reported = np.flatnonzero(domains.sizes) if domain is None else [domains.code_of(domain)]
    compared = np.arange(n_groups) if versus is None else [*reported, domains.code_of(versus)]
    spots = np.flatnonzero(np.isin(domains.codes, compared) & (expression.depth > 0))
    codes = domains.codes[spots]
    if (versus is not None and domain is None) or len(np.unique(codes)) < 2:
        raise InputError("Markers need two different domains with spots in them: choose another.")
    by_gene = expression.log_normalise(expression.rows(spots), spots).T.tocsr()

    z, sums, detected = np.zeros((3, n_groups, by_gene.shape[0]))
    step = max(1, by_gene.shape[0] * _BLOCK_VALUES // max(1, by_gene.nnz))
    members = sparse.csr_array(np.eye(n_groups, dtype=np.float32))[codes]
    for start in range(0, by_gene.shape[0], step):
        yield Progress("Finding markers", start, by_gene.shape[0])
        block, genes = by_gene[start : start + step], slice(start, start + step)
        z[:, genes] = mann_whitney(block, codes, n_groups).z
        sums[:, genes], detected[:, genes] = ((each @ members).toarray().T for each in (block.expm1(), block.sign()))

    sizes, tables = np.bincount(codes, minlength=n_groups).clip(min=1), []
    for code in reported:
        n_out = max(1, len(codes) - sizes[code])
        mean_in, mean_out = sums[code] / sizes[code], (sums.sum(axis=0) - sums[code]) / n_out
        # One count spread over all the spots keeps a gene that one side lacks finite.
        fold = (mean_in + 1 / len(codes)) / (mean_out.clip(min=0) + 1 / len(codes))
        p = 2 * ndtr(-np.abs(z[code]))
        table = {
            "domain": domains.names[code],
            "gene": expression.genes,
            "log2_fold_change": np.log2(fold),
            "share_in": detected[code] / sizes[code],
            "share_out": (detected.sum(axis=0) - detected[code]) / n_out,
            "z": z[code],
            "p": p,
            "p_adjusted": _benjamini_hochberg(p),
        }
        tables.append(pd.DataFrame(table).sort_values("z", ascending=False, kind="stable"))
    return pd.concat(tables, ignore_index=True)


def _benjamini_hochberg(p: np.ndarray) -> np.ndarray:
    from scipy.stats import false_discovery_control  # slow to import, and the widgets import this module

    return false_discovery_control(p)


def top_markers(table: pd.DataFrame, count: int) -> dict[str, list[str]]:
    """For each domain, its best genes that are clearly and significantly higher."""
    up = table[(table["z"] > 0) & (table["p_adjusted"] < _SIGNIFICANT) & (table["log2_fold_change"] > _LEAST_LOG2_FOLD)]
    return {str(name): list(genes[:count]) for name, genes in up.groupby("domain", sort=False)["gene"]}


def marker_panel(table: pd.DataFrame, per_domain: int) -> list[str]:
    return list(dict.fromkeys(gene for genes in top_markers(table, per_domain).values() for gene in genes))
