"""Jobs that answer a question about the current labels. They change nothing, and stop when the labels change."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np
import pandas as pd
from psygnal import Signal

from napari_adept import analysis
from napari_adept.analysis.agreement import Agreement, agreement_of
from napari_adept.analysis.groups import GroupComparison, run_comparison
from napari_adept.analysis.markers import find_markers
from napari_adept.analysis.names import names_for
from napari_adept.analysis.scores import domain_scores
from napari_adept.analysis.summaries import composition_of, quality_of
from napari_adept.data.domains import Domains
from napari_adept.data.gene_lists import GeneSets
from napari_adept.data.groups import Groups
from napari_adept.data.run import Run
from napari_adept.maps.genes import GeneMaps
from napari_adept.progress import Progress, Steps, single
from napari_adept.session.jobs import BORDER, Job, JobQueue
from napari_adept.session.loading import loading
from napari_adept.session.revision import Cached, Revision

T = TypeVar("T")
Show = Callable[[T], object]
_NAMES = "Names"
_MARKERS, _TEST, _PLOT, _COMPARE = "Markers", "Test", "Plot", "Compare"


class Analyses:
    """Each method hands its answer to `show`, at once if it is known."""

    markers_found = Signal()

    def __init__(self, jobs: JobQueue, run: Run, revision: Revision, keep_umap: Show[np.ndarray]) -> None:
        self._jobs, self._run, self._revision, self._keep_umap = jobs, run, revision, keep_umap
        self._markers: Cached[tuple[list[str], pd.DataFrame]] = Cached()
        self._umap: Cached[np.ndarray] = Cached()
        self._names: Cached[pd.DataFrame] = Cached()
        self._naming: tuple[object, GeneSets | None] | None = None
        self._quality: pd.DataFrame | None = None

    def follow(self, run: Run, revision: Revision) -> None:
        self.stop()
        if revision.membership != self._revision.membership:
            self._jobs.drop(_MARKERS, _NAMES)
            self._naming = None
        self._run, self._revision = run, revision

    @property
    def is_busy(self) -> bool:
        return self._jobs.find(_TEST, _PLOT, _COMPARE, BORDER) is not None

    def stop(self) -> None:
        """All but the search for markers, which several widgets wait for."""
        self._jobs.drop(_TEST, _PLOT, _COMPARE, BORDER)

    @property
    def markers(self) -> pd.DataFrame | None:
        """Of each domain against the rest, once they are found. A new name or colour needs no new test."""
        if not (known := self._markers.get(self._revision.membership)):
            return None
        if known[0] != (names := self._run.require_domains().names):
            table = known[1].assign(domain=known[1]["domain"].map(dict(zip(known[0], names))))
            known = self._markers.keep(self._revision.membership, (names, table))
        return known[1]

    def find_markers(self) -> None:
        """`markers_found` tells when they are there."""
        run, key, domains = self._run, self._revision.membership, self._run.domains

        def keep(table: pd.DataFrame) -> None:
            assert domains is not None
            self._markers.keep(key, (domains.names, table))
            self.markers_found.emit()

        if domains and len(domains.names) > 1 and self.markers is None and not self._jobs.find(_MARKERS):
            self._jobs.start(Job(_MARKERS, lambda: find_markers(run.sample, domains), keep))

    def names(self, lists: GeneSets | None) -> pd.DataFrame | None:
        """Suggested from `lists` or the built-in table. None until `markers_found` tells of them."""
        run, domains, key = self._run, self._run.domains, (self._revision.membership, id(lists))

        def keep(table: pd.DataFrame) -> None:
            self._names.keep(key, table)
            self.markers_found.emit()

        if domains is None:
            return None
        if self._names.get(key) is None and (self._naming is None or self._naming[0] != key):
            self._naming = key, lists  # so that no other lists get the same id
            self._jobs.start(
                Job(_NAMES, partial(single, "Suggesting names", partial(names_for, run.sample, domains, lists)), keep)
            )
        return None if (known := self._names.get(key)) is None else known.set_axis(domains.names)

    def list_scores(self, lists: GeneSets, show: Show[pd.DataFrame]) -> None:
        self._plot(
            "Scoring", "analysis.scores", lambda run: domain_scores(run.sample, run.require_domains(), lists), show
        )

    def curves(self, compute: Callable[[], pd.DataFrame], show: Show[pd.DataFrame]) -> None:
        self._plot("Averaging", "analysis.profiles", lambda _: compute(), show)

    def gene_tables(
        self, maps: GeneMaps, genes: Sequence[str], kinds: Sequence[str], show: Show[dict[str, np.ndarray]]
    ) -> None:
        """Spots x genes for each kind of value."""
        self._plot("Reading the genes", "maps.genes", lambda _: {kind: maps.table(genes, kind) for kind in kinds}, show)

    def markers_of(self, domain: str, versus: str | None, section: str | None, show: Show[pd.DataFrame]) -> None:
        """Against one other domain, or within one section, or both."""
        sample, domains = self._run.sample, self._run.require_domains()
        self._jobs.start(Job(_TEST, lambda: find_markers(sample, domains, domain, versus, section), show))

    def groups(self, groups: Groups, show: Show[GroupComparison]) -> None:
        sample, domains = self._run.sample, self._run.require_domains()
        self._jobs.start(Job(_COMPARE, lambda: run_comparison(sample, domains, groups), show))

    def agreement(self, reference: Domains, show: Show[Agreement]) -> None:
        domains = self._run.require_domains()
        self._jobs.start(Job(_COMPARE, lambda: single("Comparing", lambda: agreement_of(domains, reference)), show))

    @property
    def known_umap(self) -> np.ndarray | None:
        fit = self._run.fit
        return None if fit is None else self._umap.get(fit.stamp) if fit.umap is None else fit.umap

    def remember_umap(self, run: Run, layout: np.ndarray) -> None:
        self._umap.keep(run.require_fit().stamp, layout)

    def umap(self, show: Show[np.ndarray]) -> None:
        fit = self._run.require_fit()

        def steps() -> Steps[np.ndarray]:
            yield from loading("analysis.manifold")
            return (yield from analysis.manifold.run_umap(fit))

        def keep(layout: np.ndarray) -> None:
            self._keep_umap(self._umap.keep(fit.stamp, layout))
            show(layout)

        if (known := self.known_umap) is not None:
            keep(known)
        else:
            self._jobs.start(Job(_PLOT, steps, keep))

    def paga(self, show: Show[pd.DataFrame]) -> None:
        self._plot("PAGA", "analysis.manifold", lambda run: analysis.manifold.run_paga(run), show)

    def contacts(self, show: Show[pd.DataFrame]) -> None:
        module = "analysis.neighbourhoods"
        self._plot("Counting contacts", module, lambda run: analysis.neighbourhoods.enrichment_of(run), show)

    def spatial_genes(self, show: Show[pd.DataFrame]) -> None:
        module = "analysis.neighbourhoods"
        self._plot("Computing Moran's I", module, lambda run: analysis.neighbourhoods.morans_i(run.sample), show)

    def shares(self, show: Show[pd.DataFrame]) -> None:
        self._plot("Counting", "analysis.summaries", composition_of, show)

    def quality(self, show: Show[pd.DataFrame]) -> None:
        def keep(table: pd.DataFrame) -> None:
            self._quality = table
            show(table)

        if self._quality is None:
            self._plot("Counting", "analysis.summaries", lambda run: quality_of(run.sample.expression), keep)
        else:
            show(self._quality)

    def _plot(self, stage: str, module: str, compute: Callable[[Run], T], show: Show[T]) -> None:
        run = self._run

        def steps() -> Steps[T]:
            yield from loading(module)
            yield Progress(stage, 0.3)
            return compute(run)

        self._jobs.start(Job(_PLOT, steps, show))
