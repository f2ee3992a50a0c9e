"""How strongly each spot expresses a list of genes."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from napari_adept.data.domains import Domains
from napari_adept.data.expression import Expression
from napari_adept.data.gene_lists import GeneSets
from napari_adept.data.limits import check_memory
from napari_adept.data.sample import Sample
from napari_adept.errors import InputError, InputWarning
from napari_adept.numerics.ranks import one_hot

_GENES_NAMED = 12
_LEAST_VARIANCE = 0.02
"""At the median depth. Without it, one count of a rare gene would outweigh all the others."""


@dataclass(frozen=True)
class Members:
    """The genes of a list that a sample has."""

    columns: np.ndarray
    missing: list[str]

    @classmethod
    def of(cls, expression: Expression, genes: Sequence[str]) -> "Members":
        names = genes.replace(",", " ").split() if isinstance(genes, str) else [str(gene) for gene in genes]
        columns = expression.find(names)
        is_found = (columns >= 0) & (columns < len(expression.genes))
        return cls(pd.unique(columns[is_found]), [name for name, is_so in zip(names, is_found) if not is_so])

    def note(self, name: str) -> str:
        more = f" and {len(self.missing) - _GENES_NAMED:,} more" * (len(self.missing) > _GENES_NAMED)
        named = f"Of {name}, the sample lacks {', '.join(self.missing[:_GENES_NAMED])}{more}."
        return named if self.missing else ""


def score_genes(adata: AnnData, gene_sets: GeneSets) -> pd.DataFrame:
    """Spots x lists: the mean of each list's genes, scaled to one depth and standardised.

    0 is the sample's average. A spot's expected score does not depend on its depth. Letter case is ignored, and
    missing genes are named in an `InputWarning`. A list without any gene here, and an excluded spot, get NaN.

    Args:
        adata: Counts, which need not be clustered.
        gene_sets: Each list's genes, by its name.
    """
    sample = Sample.read(adata, "none")
    members = {name: Members.of(sample.expression, genes) for name, genes in gene_sets.items()}
    if not any(len(each.columns) for each in members.values()):
        raise InputError("The sample has none of these genes: check that the lists use its kind of gene names.")
    if notes := [each.note(name) for name, each in members.items() if each.missing]:
        warnings.warn(" ".join(notes[:_GENES_NAMED]), InputWarning, stacklevel=2)
    return pd.DataFrame(spot_scores(sample, list(members.values())), adata.obs_names, list(members))


def _standardised(sample: Sample, lists: Sequence[Members]) -> tuple[sparse.csr_array, sparse.csr_array, np.ndarray]:
    """The genes at one depth, their weights in each list, and each list's average.

    No logarithm is taken, since the mean of logged counts rises with depth.
    """
    expression = sample.expression
    columns, places = np.unique(np.concatenate([each.columns for each in lists]).astype(int), return_inverse=True)
    values, depth = expression.sparse_columns(columns), expression.size_factors * ~sample.excluded
    values = values.expm1() if expression.is_logged else values
    values = sparse.diags_array(np.divide(1, depth, np.zeros_like(depth), where=depth > 0)) @ values
    means = depth @ values / depth.sum()
    spreads = np.sqrt((depth @ values.power(2) / depth.sum() - means**2).clip(min=0) + _LEAST_VARIANCE)
    sizes = np.array([len(each.columns) for each in lists])
    owners = np.repeat(np.arange(len(lists)), sizes)
    weights = sparse.csr_array((1 / spreads[places] / sizes[owners], (places, owners)), (len(columns), len(lists)))
    return values, weights, np.where(sizes > 0, means @ weights, np.nan)


def spot_scores(sample: Sample, lists: Sequence[Members]) -> np.ndarray:
    check_memory(24 * len(sample) * len(lists), "score fewer lists at a time")
    values, weights, averages = _standardised(sample, lists)
    scores = ((values @ weights).toarray() - averages).astype(np.float32)
    scores[sample.excluded | (sample.expression.depth == 0)] = np.nan
    return scores


def domain_scores(sample: Sample, domains: Domains, gene_sets: GeneSets) -> pd.DataFrame:
    """Lists x domains: mean scores, in which a spot counts by its depth. Lists without any gene here are left out."""
    values, weights, averages = _standardised(
        sample, [Members.of(sample.expression, each) for each in gene_sets.values()]
    )
    members = one_hot(domains.codes, len(domains.names)) * sample.expression.size_factors
    means = (members @ values @ weights).toarray() / members.sum(axis=1).clip(min=1e-9)[:, None] - averages
    return pd.DataFrame(means.T, list(gene_sets), domains.names)[np.isfinite(averages)]
