"""What is on view, and in what look. The maps, the legend and the widgets' controls all follow from it."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from zlib import crc32

import numpy as np
from psygnal import Signal

from napari_adept.analysis.agreement import differences
from napari_adept.data import keys
from napari_adept.data.domains import Domains
from napari_adept.data.earlier import short_title
from napari_adept.data.images import stored_image
from napari_adept.data.run import Run
from napari_adept.errors import InputError
from napari_adept.estimates.predictor import OpenImage
from napari_adept.maps.colouring import Colouring
from napari_adept.maps.genes import GeneMaps, gene_maps, spelled
from napari_adept.maps.layout import Layout
from napari_adept.maps.names import (
    BOTH,
    DOMAINS,
    DOMAINS_TITLE,
    IMPUTED,
    LABELS,
    MEASURED,
    MIXED,
    PANEL,
    SPOTS,
    VALUES,
    ZEROS_FILLED,
)
from napari_adept.maps.predicted import PredictedMaps, can_be_predicted
from napari_adept.maps.regions import Regions, smooth_regions
from napari_adept.maps.values import confidence_map, domains_map, included
from napari_adept.numerics.geometry import inside_outline
from napari_adept.parameters.look import Look
from napari_adept.progress import Progress, Steps, drain
from napari_adept.sae.model import SaeModel, required
from napari_adept.session.jobs import Job, JobQueue
from napari_adept.session.revision import Cached, Revision

MOST_SIDE_BY_SIDE = 6
_SAE = "SAE-Impute: "
_OVER_AN_IMAGE, _OVER_BLACK = "#0072b2b0", "#56b4e9"
_MAPPING, _OUTLINING = "Map", "Outline"
_KINDS_IN_FORMAT_1 = {"imputed by Eq. 7": ZEROS_FILLED}

Maps = dict[str, Colouring]
"""By role. Several stand side by side."""


@dataclass(frozen=True, eq=False)
class View:
    """A way to make maps from the sample as it is at any moment, so that none can be out of date."""

    maps: Callable[[], Maps]
    genes: tuple[str, ...] = ()
    kind: str = ""
    is_mixed: bool = False
    column: str = ""
    is_preview: bool = False
    slow_part: str = ""
    """What has to be worked out, where it is not genes."""

    @property
    def gene(self) -> str:
        return self.genes[0] if self.genes else ""


class Display:
    changed = Signal()
    selection_changed = Signal()

    def __init__(
        self,
        run: Run,
        sae: SaeModel | None,
        revision: Revision,
        labels_of: Callable[[str], Domains],
        layout: Layout,
        open_image: OpenImage,
        jobs: JobQueue,
    ) -> None:
        self._run, self._sae, self.revision, self._labels_of = run, sae, revision, labels_of
        self._layout, self._open_image, self._jobs = layout, open_image, jobs
        self._predicted: Cached[PredictedMaps] = Cached()
        self._genes: Cached[GeneMaps] = Cached()
        self._regions: Cached[Regions] = Cached()
        self._outlining: Hashable = None
        self._start: Callable[[Job], object] = jobs.start
        self.look = Look()
        self.selection = np.zeros(len(run.sample), dtype=bool)
        self.chosen: tuple[str, ...] = ()
        """The domains that are selected, in the table or by a click on the tissue."""
        self.hidden: frozenset[str] = frozenset()
        """Sections that are not drawn. They still take part in everything else."""
        self.outlined: tuple[Regions, Domains] | None = None
        """What is drawn as regions or outlines, once they are ready."""
        self.view = self.domains_view = View(self._domains_or_spots)
        self.maps = self._plain_maps = self.view.maps()

    def follow(self, run: Run, sae: SaeModel | None, revision: Revision) -> None:
        before, is_same = self._run.domains, revision.membership == self.revision.membership
        self._run, self._sae, self.revision = run, sae, revision
        renamed = dict(zip(before.names, run.domains.names)) if before and run.domains and is_same else {}
        self.chosen = tuple(renamed[name] for name in self.chosen if name in renamed)

    @property
    def saved_view(self) -> dict[str, Any]:
        view = self.view
        genes = {"gene": view.gene, "genes": list(view.genes), "kind": view.kind, "is_mixed": view.is_mixed}
        return {"look": self.look.model_dump_json(), **(genes if view.genes else {})}

    def restore(self, saved: Mapping[str, Any]) -> None:
        """This is part of the job of opening, so it starts no other."""
        self._start = lambda job: job.on_done(drain(job.steps()))
        self.look, kind = Look.restored(saved.get("look")) or self.look, str(saved.get("kind"))
        with suppress(InputError):
            if kind == keys.SAE_IMPUTE:
                self.show_sae_gene(saved["gene"])
            elif "gene" in saved:
                genes = list(saved.get("genes", [saved["gene"]]))
                self.show_genes(genes, _KINDS_IN_FORMAT_1.get(kind, kind), bool(saved.get("is_mixed")))
        self._present()
        self._start = self._jobs.start

    @property
    def genes(self) -> GeneMaps:
        key = self.revision.fit, self.revision.excluded
        return self._genes.get(key) or self._genes.keep(key, GeneMaps(self._run))

    @property
    def predicted(self) -> PredictedMaps | None:
        """While the maps follow the image."""
        if not (self.look.follows_image and self._layout.is_spatial):
            return None
        key, sources = self.revision.excluded, (self._run.sample, self._layout, self._open_image)
        return self._predicted.get(key) or self._predicted.keep(key, PredictedMaps(*sources))

    def forget_images(self) -> None:
        self._predicted = Cached()
        if self.look.follows_image:
            self.show(self.view)

    @property
    def regions_key(self) -> Hashable:
        return self.revision.membership, self.predicted

    @property
    def regions_of_domains(self) -> Regions | None:
        """If they have been drawn."""
        return self._regions.get(self.regions_key)

    def restyle(self, **changes: Any) -> None:
        before, self.look = self.look, self.look.changed(**changes)
        if before.follows_image == self.look.follows_image:
            self._present()
        else:
            self.show(self.view)

    def set_limits(self, subject: str, limits: tuple[float, float] | None) -> None:
        """None lets them follow the values again."""
        if limits and limits[0] >= limits[1]:
            raise InputError("The upper limit must be above the lower one: raise it.")
        others = {name: ends for name, ends in self.look.limits.items() if name != subject}
        self.restyle(limits=others | ({subject: limits} if limits else {}))

    def show(self, view: View) -> None:
        """A large sample's genes, and maps that follow the image, are worked out in the background."""
        self._jobs.drop(_MAPPING)
        is_slow, predicted = bool((view.genes or view.slow_part) and self._layout.raster), self.predicted
        known = {} if is_slow else view.maps()

        def steps() -> Steps[Maps]:
            yield Progress(f"Working out {view.slow_part or ', '.join(view.genes)}")
            maps = known or view.maps()
            for role in maps if predicted else ():
                maps[role] = yield from predicted.of(maps[role], is_judged=len(view.genes) < 2)  # type: ignore[union-attr]
            return maps

        if is_slow or (predicted and any(map(can_be_predicted, known.values()))):
            self._start(Job(_MAPPING, steps, partial(self._show, view)))
        else:
            self._show(view, known)

    def _show(self, view: View, maps: Maps) -> None:
        self.view, self._plain_maps = view, maps
        self._present()

    def styled(self, role: str, colouring: Colouring) -> Colouring:
        return (colouring.featuring(self.chosen) if role == DOMAINS else colouring).in_look(self.look)

    def _present(self) -> None:
        self.maps = {role: self.styled(role, colouring) for role, colouring in self._plain_maps.items()}
        domains, self.outlined = self._to_outline(), None
        if domains is not None:
            codes = np.where(self.spots_shown, domains.codes, -1) if self.hidden else domains.codes
            key = crc32(codes.tobytes()), (predicted := self.predicted)
            if (regions := self._regions.get(key)) is not None:
                self.outlined = regions, domains
                self.maps = {role: each.as_regions(regions) for role, each in self.maps.items()}
            elif key != self._outlining or not self._jobs.find(_OUTLINING):
                self._outlining, steps = key, predicted.regions if predicted else partial(smooth_regions, self._layout)
                self._start(Job(_OUTLINING, partial(steps, codes), partial(self._keep, key)))
        self.changed.emit()

    def _keep(self, key: Hashable, regions: Regions) -> None:
        self._regions.keep(key, regions)
        self._present()

    def _to_outline(self) -> Domains | None:
        (role, first), *_ = self.maps.items()
        if not self._layout.is_spatial or self.view.is_preview or role == SPOTS:
            return None
        if first.domains is not None:
            return first.domains if self.look.has_regions else None
        if self.look.outlines_over_genes and self._run.domains:
            return domains_map(self._run).domains
        return None

    def show_domains(self) -> None:
        self.show(self.domains_view)

    def choose(self, names: Iterable[str], shows_them: bool = False) -> None:
        """On the map of domains, the others fade."""
        self.chosen = tuple(names)
        if shows_them:
            self.show_domains()
        else:
            self._present()

    def choose_at(self, spot: int | None, adds: bool = False) -> None:
        """A click on the one chosen domain, or beside the tissue, chooses none."""
        domains = self._run.domains
        if domains is None or self.view.is_preview:
            return
        clicked = () if spot is None or domains.codes[spot] < 0 else (domains.names[domains.codes[spot]],)
        kept = self.chosen if adds or clicked == self.chosen else ()
        self.choose(name for name in domains.names if (name in kept) != (name in clicked))

    def describe(self, spot: int) -> str:
        """What hovering says."""
        lines = [line for colouring in self.maps.values() for line in colouring.describe(spot)]
        if DOMAINS not in self.maps and LABELS not in self.maps and self._run.domains:
            lines += Colouring("", self._run.domains).describe(spot)
        return "\n".join([*lines, self._run.sample.barcodes[spot]])

    def show_sections(self, names: Iterable[str], is_shown: bool) -> None:
        self.hidden = self.hidden.difference(names) if is_shown else self.hidden.union(names)
        self._present()

    @property
    def spots_shown(self) -> np.ndarray:
        return ~self._run.sample.sections.isin(self.hidden)

    def show_preview(self, codes: np.ndarray) -> None:
        def maps() -> Maps:
            domains = Domains.numbered(codes).without(self._run.sample.excluded)
            return {DOMAINS: Colouring(f"{DOMAINS_TITLE} (first pass)", domains)}

        self.chosen = ()
        self.show(View(maps, is_preview=True))

    def withdraw_preview(self) -> None:
        if self.view.is_preview:
            self.show_domains()

    def show_labels(self, column: str) -> None:
        self.show(View(lambda: {LABELS: Colouring(short_title(column), self._labels_of(column))}, column=column))

    def show_differences(self, column: str) -> None:
        def maps() -> Maps:
            codes = np.nan_to_num(differences(self._run.require_domains(), self._labels_of(column)), nan=-1)
            domains = Domains(codes.astype(np.int8), ["agree", "differ"], ["#b8f2e6", "#d55e00"])
            return {LABELS: Colouring("Differences", domains)}

        self.show(View(maps, column=column))

    def show_confidence(self) -> None:
        self.show(View(lambda: {VALUES: confidence_map(self._run)}))

    def show_values(self, title: str, values: np.ndarray, unit: str) -> None:
        self.show(View(lambda: {VALUES: Colouring.of_values(title, included(self._run.sample, values), unit)}))

    def show_genes(self, genes: Sequence[str], kind: str, is_mixed: bool = False) -> None:
        """Several stand side by side, unless they are mixed. `kind` may be `BOTH`, for measured beside imputed."""
        names, kinds = spelled(self._run.sample, genes), (MEASURED, IMPUTED) if kind == BOTH else (kind,)
        is_mixed = is_mixed and len(names) > 1
        if not is_mixed and len(names) * len(kinds) > MOST_SIDE_BY_SIDE:
            raise InputError(f"Up to {MOST_SIDE_BY_SIDE} maps can stand side by side: name fewer genes.")

        def maps() -> Maps:
            if is_mixed:
                return {f"{MIXED} {n}": self.genes.mixed(names, each) for n, each in enumerate(kinds)}
            found = [each for name in names for each in self.genes.of_gene(name, kinds, is_judged=len(names) == 1)]
            return {f"{PANEL} {n}" if n else VALUES: each for n, each in enumerate(found)}

        self.show(View(maps, tuple(names), kind, is_mixed))

    def show_sae_gene(self, gene: str, with_dropouts: bool = True) -> None:
        """Measured and imputed on one colour scale, then the chance that the gene is there at all."""
        (name,) = spelled(self._run.sample, [gene])

        def maps() -> Maps:
            sample, model = self._run.sample, required(self._sae)
            imputed = sample.expression.at_median_depth(model.table(sample.expression, name).to_numpy())[:, 0]
            series = {_SAE + MEASURED: self.genes.values(name, MEASURED), _SAE + IMPUTED: imputed}
            panels = dict(zip(series, gene_maps(sample, name, series, model.judge(sample.expression, name))))
            if with_dropouts:
                kind, chance = f"{_SAE}seen or dropout", model.table(sample.expression, name, dropout=True).fillna(1)
                chances = included(sample, chance.to_numpy()[:, 0])
                panel = Colouring.of_values(f"{name} ({kind})", chances, "chance that the gene is there", (0, 1))
                panels[kind] = replace(panel, note=panels[_SAE + IMPUTED].note, subject="", palette="plasma")
            return panels

        self.show(View(maps, (name,), keys.SAE_IMPUTE))

    def select(self, spots: np.ndarray) -> None:
        self.selection = spots
        self.selection_changed.emit()

    def select_inside(self, points: np.ndarray, outlines: Iterable[np.ndarray]) -> None:
        """`points` are the spots as they lie where the outlines were drawn."""
        inside = np.any([np.zeros(len(points), bool), *(inside_outline(points, each) for each in outlines)], axis=0)
        self.select(inside & self.spots_shown)

    def clear_selection(self) -> None:
        self.select(np.zeros_like(self.selection))

    def _domains_or_spots(self) -> Maps:
        if self._run.domains:
            return {DOMAINS: domains_map(self._run)}
        sample = self._run.sample
        title = f"{sample.name} {'UMAP' if sample.xy is None else sample.unit}"
        has_image = sample.xy is not None and any(map(stored_image, sample.libraries.values()))
        colouring = Colouring.of_spots(title, len(sample), _OVER_AN_IMAGE if has_image else _OVER_BLACK)
        return {SPOTS: colouring.only(~sample.excluded)}
