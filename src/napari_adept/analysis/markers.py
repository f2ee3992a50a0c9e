"""Marker genes, always tested on measured counts."""

from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.special import ndtr

from napari_adept.data import keys
from napari_adept.data.domains import Domains, included_labels
from napari_adept.data.expression import Expression
from napari_adept.data.sample import Sample
from napari_adept.errors import InputError
from napari_adept.numerics.rate_test import Contrast, Sums
from napari_adept.progress import Progress, Steps, drain, part

ACROSS_SAMPLES = (
    "This domain hardly shares a sample with what it is compared to, so its markers may be differences between samples."
)
_BLOCK_VALUES = 1_000_000
_LEAST_WITHIN = 0.05
"""Of the evidence across samples. A domain with less within them has nothing beside it to be compared with."""
SIGNIFICANT = 0.05
_LEAST_LOG2_FOLD = 0.25
_MITO_RIBO = r"MT[-.].*|MTRNR2L\d+|M?RP[LS]\d+[ABLXY]?\d?|RPLP\d|RPSA"


def markers(
    adata: AnnData,
    domain: str | None = None,
    versus: str | None = None,
    *,
    key: str = keys.ADEPT,
    sample_key: str | None = None,
    sample: str | None = None,
    hide_mito_ribo: bool = False,
) -> pd.DataFrame:
    """Tests of each gene's share of the measured counts, one row per domain and gene, best markers first.

    The test allows for each spot's depth, and compares spots within their own sample. The columns are `domain`,
    `gene`, `log2_fold_change`, `share_in` and `share_out` (of spots with the gene), `z`, `p`, `p_adjusted`
    (Benjamini-Hochberg within the domain) and `within_samples`. That is False for a domain that has its samples
    almost to itself: it is compared across samples, so its markers may be differences between those.

    Args:
        adata: Clustered data.
        domain: One domain only. By default, every domain against all the others.
        versus: Compare `domain` with this one alone.
        key: The `obs` column of labels.
        sample_key: The `obs` column that tells samples apart, or "none", where that is not yet settled.
        sample: Test within this one sample alone.
        hide_mito_ribo: Leave mitochondrial and ribosomal genes out of the table.
    """
    domains = included_labels(adata, key)
    table = drain(find_markers(Sample.read(adata, sample_key), domains, domain, versus, sample))
    return without_mito_ribo(table) if hide_mito_ribo else table


def without_mito_ribo(table: pd.DataFrame) -> pd.DataFrame:
    genes = pd.Index(table["gene"].unique())
    return table[~table["gene"].isin(genes[genes.str.fullmatch(_MITO_RIBO, case=False)])].reset_index(drop=True)


def find_markers(
    sample: Sample, domains: Domains, domain: str | None = None, versus: str | None = None, only: str | None = None
) -> Steps[pd.DataFrame]:
    """`only` names the one section to test in."""
    yield Progress("Finding markers")
    if only is not None:
        if only not in sample.sections.categories:
            raise InputError(f"There is no sample {only!r}: choose from {', '.join(sample.sections.categories)}.")
        domains = replace(domains, codes=np.where(sample.sections == only, domains.codes, -1))
        if absent := [name for name in (domain, versus) if name and not domains.sizes[domains.code_of(name)]]:
            raise InputError(f"{only} has no spots of domain {absent[0]}: choose another domain or sample.")
    expression, n_groups = sample.expression, len(domains.names)
    expression.check()
    reported = np.flatnonzero(domains.sizes) if domain is None else [domains.code_of(domain)]
    compared = np.arange(n_groups) if versus is None else [*reported, domains.code_of(versus)]
    spots = np.flatnonzero(np.isin(domains.codes, compared) & (expression.depth > 0))
    if (versus is not None and domain is None) or len(np.unique(domains.codes[spots])) < 2:
        raise InputError("Markers need two different domains with spots in them: choose another.")

    section_codes = sample.sections.codes[spots]
    for done, section in enumerate(sections := np.unique(section_codes)):
        steps = _sums(expression, domains, spots[section_codes == section])
        sums = yield from part(steps, done / len(sections), (done + 1) / len(sections))
        if done == 0:
            inside, within = sums, Contrast.of(sums, expression.is_counts)
        else:
            inside, within = inside + sums, within + Contrast.of(sums, expression.is_counts)
    across, outside = Contrast.of(inside, expression.is_counts), inside.others
    is_within = (within.exposure >= _LEAST_WITHIN * across.exposure)[:, 0]
    contrast = within.where(is_within, across)

    # One count spread over all the spots keeps a gene that one side lacks finite.
    one_count = contrast.exposure / len(spots) + 1e-20
    fold, z, tables = (contrast.inside + one_count) / (contrast.outside + one_count), contrast.z, []
    for code in reported:
        p = 2 * ndtr(-np.abs(z[code]))
        table = {
            "domain": domains.names[code],
            "gene": expression.genes,
            "log2_fold_change": np.log2(fold[code]),
            "share_in": inside.detected[code] / inside.n_spots[code].clip(min=1),
            "share_out": outside.detected[code] / outside.n_spots[code].clip(min=1),
            "z": z[code],
            "p": p,
            "p_adjusted": benjamini_hochberg(p),
            "within_samples": is_within[code],
        }
        tables.append(pd.DataFrame(table).sort_values("z", ascending=False, kind="stable"))
    return pd.concat(tables, ignore_index=True)


def _sums(expression: Expression, domains: Domains, spots: np.ndarray) -> Steps[Sums]:
    n_blocks = 1 + len(spots) * expression.n_values // len(domains.codes) // _BLOCK_VALUES
    total = None
    for done, block in enumerate(np.array_split(spots, min(n_blocks, len(spots)))):
        yield Progress("Finding markers", done, n_blocks)
        rows = expression.rows(block)
        rows = rows.expm1() if expression.is_logged else rows
        sums = Sums.of(rows, expression.size_factors[block], domains.codes[block], len(domains.names))
        total = sums if total is None else total + sums
    assert total is not None
    return total


def benjamini_hochberg(p: np.ndarray) -> np.ndarray:
    from scipy.stats import false_discovery_control  # slow to import, and the widgets import this module

    return false_discovery_control(p)


def top_markers(table: pd.DataFrame, count: int) -> dict[str, list[str]]:
    """For each domain, its best genes that are clearly and significantly higher."""
    up = table[(table["z"] > 0) & (table["p_adjusted"] < SIGNIFICANT) & (table["log2_fold_change"] > _LEAST_LOG2_FOLD)]
    return {str(name): list(genes[:count]) for name, genes in up.groupby("domain", sort=False)["gene"]}


def marker_panel(table: pd.DataFrame, per_domain: int) -> list[str]:
    return list(dict.fromkeys(gene for genes in top_markers(table, per_domain).values() for gene in genes))
