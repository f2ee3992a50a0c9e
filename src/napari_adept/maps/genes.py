"""The maps of genes and antibodies. The window and the figures both draw these, so that they cannot disagree."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from napari_adept.data.run import Run
from napari_adept.data.sample import Sample
from napari_adept.errors import InputError
from napari_adept.estimates.genes import GeneEstimates
from napari_adept.maps.colouring import TINTS, Colouring, near_the_top
from napari_adept.maps.names import IMPUTED, MEASURED, ZEROS_FILLED
from napari_adept.maps.values import included

_METHODS = {IMPUTED: "denoised", ZEROS_FILLED: "eq7"}
_FILLING = "The paper's filling of zeros mostly shows sequencing depth."
_SAMPLES_NAMED, _REMEMBERED = 4, 32


def spelled(sample: Sample, names: Sequence[str]) -> list[str]:
    """As the sample spells them, each once."""
    antibodies = {name.lower(): name for name in sample.antibodies}
    found = []
    for name in names:
        try:
            found.append(antibodies.get(name.lower()) or sample.expression.viewable[sample.expression.locate(name)[0]])
        except InputError:
            if not (marked := [each for each in antibodies if each.rpartition(" ")[0] == name.lower()]):
                raise
            found.append(antibodies[marked[0]])
    return list(dict.fromkeys(map(str, found)))


def typed_genes(sample: Sample, text: str) -> list[str]:
    """Parted by commas, or by spaces where that makes no name."""
    pieces = filter(None, (piece.strip() for piece in re.split(r"[,;\n]", text)))
    is_name = [*map(str.lower, sample.antibodies), *sample.expression.viewable[sample.expression.has_space].str.lower()]
    return spelled(
        sample, [name for piece in pieces for name in ([piece] if piece.lower() in is_name else piece.split())]
    )


class GeneMaps:
    """For one fit and one set of exclusions. The latest genes are remembered."""

    def __init__(self, run: Run) -> None:
        self._run, self._sample = run, run.sample
        self.values = lru_cache(_REMEMBERED)(self._values)
        self.note = lru_cache(_REMEMBERED)(self._note)

    @cached_property
    def estimates(self) -> GeneEstimates:
        return GeneEstimates(self._run)

    def table(self, genes: Sequence[str], kind: str) -> np.ndarray:
        if kind == MEASURED and not set(genes) & set(self._sample.antibodies):
            return self._sample.expression.normalised(genes)
        return np.column_stack([self.values(gene, kind) for gene in genes])

    def _values(self, gene: str, kind: str) -> np.ndarray:
        """At the median depth, so that depth does not show as a pattern."""
        if gene in self._sample.antibodies:
            return self._sample.antibodies[gene].to_numpy(np.float32)
        if kind == MEASURED:
            return self._sample.expression.normalised([gene])[:, 0]
        return self.estimates.table(gene, _METHODS[kind]).to_numpy()[:, 0]

    def _note(self, gene: str, kind: str) -> str:
        return self.estimates.judge(gene) if kind == IMPUTED else _FILLING if kind == ZEROS_FILLED else ""

    def of_gene(self, gene: str, kinds: Sequence[str], is_judged: bool = False) -> list[Colouring]:
        """One for each kind. An antibody has only its counts."""
        if gene in self._sample.antibodies:
            (counts,) = gene_maps(self._sample, gene, {MEASURED: self.values(gene, MEASURED)})
            return [replace(counts, title=gene, unit="counts")]
        note = self.note(gene, kinds[-1]) if is_judged else ""
        maps = gene_maps(self._sample, gene, {kind: self.values(gene, kind) for kind in kinds}, note)
        return [
            replace(each, is_predictable=True, measured=self.values(gene, MEASURED)) if kind == IMPUTED else each
            for kind, each in zip(kinds, maps)
        ]

    def mixed(self, genes: Sequence[str], kind: str) -> Colouring:
        if len(genes) > len(TINTS):
            raise InputError(f"One map can show up to {len(TINTS)} genes: name fewer, or show them side by side.")
        parts = tuple(self.of_gene(gene, [kind])[0] for gene in genes)
        return Colouring(f"{', '.join(genes)} ({kind})", parts=parts, shown=~self._sample.excluded)


def gene_maps(sample: Sample, gene: str, series: Mapping[str, np.ndarray], note: str = "") -> list[Colouring]:
    """One for each kind of value, all on the colour scale of the last, which is the least noisy."""
    shown = {kind: included(sample, values) for kind, values in series.items()}
    last = list(shown.values())[-1]
    # An even map is drawn in a middle colour, and not as if the gene were high everywhere.
    limits, unit = (0.0, max(near_the_top(last), 2 * float(np.nanmean(last))) or 1.0), sample.expression.unit
    maps = (Colouring.of_values(f"{gene} ({kind})", values, unit, limits) for kind, values in shown.items())
    if len(without := sample.sections[np.isnan(last) & ~sample.excluded].unique()):
        named = ", ".join(without) if len(without) <= _SAMPLES_NAMED else f"{len(without)} samples"
        note = f"The gene is not listed in {named}, shown in grey. {note}".strip()
    return [replace(each, note=note, subject=gene, shown=~sample.excluded) for each in maps]
