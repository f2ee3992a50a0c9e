"""What differs between two groups of samples. Subjects are the replicates, and never spots or sections."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from napari_adept.analysis.markers import SIGNIFICANT, benjamini_hochberg
from napari_adept.analysis.summaries import summed_counts
from napari_adept.data import keys
from napari_adept.data.domains import Domains, included_labels
from napari_adept.data.expression import Expression
from napari_adept.data.groups import Groups
from napari_adept.data.sample import Sample
from napari_adept.errors import InputWarning
from napari_adept.numerics.moderated import moderated_t
from napari_adept.progress import Progress, Steps, drain

FEWEST_SPOTS = 5
"""That a subject needs in a domain, to take part in its gene tests."""
_FEWEST_COUNTS = 10
_FEWEST_GENES_FOR_A_MEDIAN = 10
_PRIOR_COUNT = 2
_GENE_COLUMNS = ["domain", "gene", "log2_fold_change", "mean_log2_cpm", "t", "p", "p_adjusted"]


@dataclass(frozen=True, eq=False)
class GroupComparison:
    """Fold changes are of the second of `groups.names` over the first. P-values are NaN without replicates.

    Attributes:
        abundance: For each `domain`, the mean `share_reference` and `share_other` over subjects,
            `log2_fold_change`, `p` and `p_adjusted`.
        genes: For each `domain` and each `gene` with enough counts there, `log2_fold_change`, `mean_log2_cpm`, `t`,
            `p`, and `p_adjusted` within the domain.
        shares: For each `sample` and `domain`, its `subject`, `group`, `spots` and `share`.
        replicates: For each `domain`, how many subjects of each group its genes were tested on, and if `paired`.
        notes: What was assumed or left out, and why there may be no p-values.
    """

    groups: Groups
    abundance: pd.DataFrame
    genes: pd.DataFrame
    shares: pd.DataFrame
    replicates: pd.DataFrame
    notes: list[str]
    is_paired: bool
    _levels: dict[str, pd.DataFrame]

    def genes_in(self, domain: str) -> pd.DataFrame:
        """The rows of `genes` for one domain, best first."""
        return self.genes[self.genes["domain"] == domain]

    @property
    def n_different(self) -> dict[str, int | None]:
        """For each domain that has genes, how many have an adjusted p under 0.05. None without p-values."""
        by_domain = self.genes.groupby("domain", sort=False)["p_adjusted"]
        return {str(name): int((p < SIGNIFICANT).sum()) if p.notna().any() else None for name, p in by_domain}

    def per_subject(self, domain: str, gene: str) -> pd.DataFrame:
        """The `log2_cpm` that the gene was tested on, with its `group` and `subject`."""
        table = self._levels[domain][gene].rename("log2_cpm").reset_index()
        return table.assign(group=np.take(self.groups.names, table["group"]))

    @property
    def summary(self) -> str:
        sizes = self.groups.units.groupby("group")["subject"].nunique()
        sides = [f"{name} ({size} subject{'s' * (size != 1)})" for name, size in zip(self.groups.names, sizes)]
        return f"{sides[1]} against {sides[0]}{', paired' if self.is_paired else ''}."


def compare_groups(
    adata: AnnData,
    group_key: str,
    *,
    subject_key: str | None = None,
    groups: Sequence[str] | None = None,
    key: str = keys.ADEPT,
) -> GroupComparison:
    """Test each domain's share, and each gene within each domain, between two groups of samples.

    Counts are summed for each subject, and subjects that are in both groups are paired. Without replicates there are
    effect sizes, no p-values, and a warning. The choice of groups is remembered, so that `export` includes it.

    Args:
        adata: Counts of several samples, with labels.
        group_key: The `obs` column of groups, such as a treatment.
        subject_key: The `obs` column of patients or animals. By default, one with a name such as "patient" or
            "mouse", or else each sample is its own subject.
        groups: The two to compare, with the reference first. By default one such as "control" is the reference, or
            else the column's first category.
        key: The `obs` column of labels.
    """
    domains, sample = included_labels(adata, key), Sample.read(adata)
    chosen = Groups.read(adata, sample, group_key, subject_key, groups)
    comparison = drain(run_comparison(sample, domains, chosen))
    chosen.remember(adata)
    for note in comparison.notes:
        warnings.warn(note, InputWarning, stacklevel=2)
    return comparison


def run_comparison(sample: Sample, domains: Domains, groups: Groups) -> Steps[GroupComparison]:
    yield Progress("Comparing the groups")
    units, n_domains = groups.units, len(domains.names)
    counted = (groups.unit_of_spot >= 0) & (domains.codes >= 0)
    cells = np.where(counted, groups.unit_of_spot * n_domains + domains.codes, -1)
    spots = np.bincount(cells[counted], minlength=len(units) * n_domains).reshape(-1, n_domains)
    by_subject = [units["group"], units["subject"]]
    spots_of_subject = pd.DataFrame(spots).groupby(by_subject).sum()
    design = _Design.of(spots_of_subject.index[spots_of_subject.sum(axis=1) > 0])
    notes = [*groups.notes, *design.notes(groups.names)]

    tables, levels, replicates = [], {}, []
    if not (expression := sample.expression).is_counts:
        notes.append("Genes were not compared, because that needs raw counts and the data holds none.")
    else:
        expression.check()
        subject_of_unit = spots_of_subject.index.get_indexer(pd.MultiIndex.from_arrays(by_subject))
        for code, name in enumerate(domains.names):
            yield Progress("Comparing the groups", code, n_domains)
            within = _Design.of(design.subjects[spots_of_subject.loc[design.subjects, code] >= FEWEST_SPOTS])
            replicates.append((name, *within.sizes, within.is_paired))
            if min(within.sizes):
                row_of_unit = within.subjects.get_indexer(spots_of_subject.index)[subject_of_unit]
                rows = np.where(counted & (domains.codes == code), row_of_unit[groups.unit_of_spot], -1)
                levels[name] = _log_cpm(expression, rows, within)
                tables.append(_test_genes(levels[name], within).assign(domain=name))
    return GroupComparison(
        groups,
        _test_shares(spots_of_subject.loc[design.subjects].to_numpy(), domains, design),
        pd.concat(tables or [pd.DataFrame(columns=_GENE_COLUMNS)], ignore_index=True)[_GENE_COLUMNS],
        _shares(groups, domains, spots),
        table := pd.DataFrame(replicates, columns=["domain", "n_reference", "n_other", "paired"]),
        notes + _notes_on_rare_domains(table, design),
        design.is_paired,
        levels,
    )


@dataclass(frozen=True)
class _Design:
    subjects: pd.MultiIndex
    """The groups and subjects that take part."""
    is_paired: bool
    n_left_out: int

    @classmethod
    def of(cls, subjects: pd.MultiIndex) -> "_Design":
        """Paired where most subjects of the smaller group are in both. A subject never counts as two replicates."""
        group, is_twice = subjects.get_level_values(0), subjects.get_level_values(1).duplicated(keep=False)
        sizes, n_pairs = np.bincount(group, minlength=2), is_twice.sum() // 2
        is_paired = bool(n_pairs and (n_pairs == sizes.max() or (n_pairs > 1 and 2 * n_pairs >= sizes.min())))
        kept = is_twice if is_paired else ~is_twice | (group == sizes.argmin())
        return cls(subjects[kept], is_paired, int((~kept).sum()))

    @property
    def group(self) -> np.ndarray:
        return self.subjects.get_level_values(0).to_numpy()

    @property
    def sizes(self) -> list[int]:
        return np.bincount(self.group, minlength=2).tolist()

    def means(self, values: np.ndarray) -> list[np.ndarray]:
        return [values[self.group == side].sum(axis=0) / (size or np.nan) for side, size in enumerate(self.sizes)]

    def test(self, values: np.ndarray, with_trend: bool) -> dict[str, np.ndarray]:
        if min(self.sizes) < 2 or not values.size:
            return dict.fromkeys(["t", "p", "p_adjusted"], np.full(values.shape[1], np.nan))
        blocks = pd.get_dummies(self.subjects.get_level_values(1)) if self.is_paired else np.ones(len(values))
        tested = moderated_t(values, np.column_stack([blocks, self.group]).astype(float), with_trend)
        return {"t": tested.t, "p": tested.p, "p_adjusted": benjamini_hochberg(tested.p)}

    def notes(self, names: Sequence[str]) -> list[str]:
        notes = []
        if self.n_left_out:
            why = (
                "in only one group were left out of the pairs" if self.is_paired else "in both groups count in only one"
            )
            notes.append(f"Subjects that are {why}: {self.n_left_out} of them.")
        if alone := [name for name, size in zip(names, self.sizes) if size < 2]:
            notes.append(
                f"There are no p-values, because {' and '.join(alone)} {'have' if alone[1:] else 'has'} fewer than two "
                "subjects. Spots and sections of one subject are not replicates."
            )
        return notes


def _shares(groups: Groups, domains: Domains, spots: np.ndarray) -> pd.DataFrame:
    table = groups.units[["sample", "subject"]].assign(group=np.take(groups.names, groups.units["group"]))
    table = table.merge(pd.DataFrame({"domain": domains.names}), how="cross")
    return table.assign(spots=spots.ravel(), share=(spots / spots.sum(axis=1, keepdims=True).clip(min=1)).ravel())


def _test_shares(spots: np.ndarray, domains: Domains, design: _Design) -> pd.DataFrame:
    """On the arcsine scale, where a share's variance depends least on its size, and zero needs no special care."""
    shares = spots / spots.sum(axis=1, keepdims=True)
    (reference, other), half_a_spot = design.means(shares), 0.5 / max(1, spots.sum())
    fold = np.log2((other + half_a_spot) / (reference + half_a_spot))
    tested = design.test(np.arcsin(np.sqrt(shares)), with_trend=False)
    columns = {"share_reference": reference, "share_other": other, "log2_fold_change": fold, **tested}
    return pd.DataFrame({"domain": domains.names, **columns}).drop(columns="t")


def _log_cpm(expression: Expression, rows: np.ndarray, design: _Design) -> pd.DataFrame:
    """Subjects x the genes that have enough counts in as many subjects as the smaller group has."""
    counts = summed_counts(expression, rows, len(design.subjects))
    totals = counts.sum(axis=1, keepdims=True).clip(min=1)
    is_enough = (counts / totals * np.median(totals) >= _FEWEST_COUNTS).sum(axis=0) >= min(design.sizes)
    counts = counts[:, is_enough]
    sizes = totals * _composition_factors(counts / totals)
    prior = _PRIOR_COUNT * sizes / sizes.mean()
    return pd.DataFrame(
        np.log2((counts + prior) / (sizes + 2 * prior) * 1e6), design.subjects, expression.genes[is_enough]
    )


def _composition_factors(shares: np.ndarray) -> np.ndarray:
    """The median of ratios, since a few genes that rise steeply would make every other seem to fall."""
    logs = np.log(shares[:, (shares > 0).all(axis=0)])
    if logs.shape[1] < _FEWEST_GENES_FOR_A_MEDIAN:
        return np.ones((len(shares), 1))
    return np.exp(np.median(logs - logs.mean(axis=0), axis=1, keepdims=True))


def _test_genes(levels: pd.DataFrame, design: _Design) -> pd.DataFrame:
    values = levels.to_numpy()
    reference, other = design.means(values)
    columns = {"gene": levels.columns, "log2_fold_change": other - reference, "mean_log2_cpm": values.mean(axis=0)}
    table = pd.DataFrame({**columns, **design.test(values, with_trend=True)})
    return table.iloc[np.lexsort((-np.abs(other - reference), table["p"]))]


def _notes_on_rare_domains(replicates: pd.DataFrame, design: _Design) -> list[str]:
    rare = replicates["domain"][replicates[["n_reference", "n_other"]].min(axis=1) < min(2, *design.sizes)]
    few = f"too few subjects of a group have {FEWEST_SPOTS} spots or cells there"
    return [f"Genes have no p-values in domain{'s' * (len(rare) > 1)} {', '.join(rare)}: {few}."] if len(rare) else []
