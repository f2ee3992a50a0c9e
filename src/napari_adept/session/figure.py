"""What the figure builder and the plots ask of a session."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from napari_adept import exports, figures
from napari_adept.data.source import set_source, source
from napari_adept.errors import InputError
from napari_adept.maps.names import BOTH, IMPUTED
from napari_adept.parameters.figure import DOMAINS, IMPUTED_GENE, MEASURED_GENE, FigurePlan
from napari_adept.progress import Progress, Steps
from napari_adept.session.jobs import SAVE_FIGURE, Job
from napari_adept.session.loading import loading

if TYPE_CHECKING:
    from napari_adept.figures.page import Composition
    from napari_adept.figures.style import Drawing
    from napari_adept.session.session import Session

PREVIEW = "Preview"
_PREVIEW_DPI = 200


def plan_of(session: Session) -> FigurePlan:
    """The saved one, or else one of the domains and the genes on view."""
    if saved := FigurePlan.restored(source(session.adata).get("figure")):
        return saved
    view = session.display.view
    kinds = {BOTH: [MEASURED_GENE, IMPUTED_GENE], IMPUTED: [IMPUTED_GENE]}.get(view.kind, [MEASURED_GENE])
    maps = [view.genes] if view.is_mixed else [(gene,) for gene in view.genes]
    panels = [{"kind": DOMAINS}] * (session.run.domains is not None)
    return FigurePlan.model_validate({"panels": [*panels, *({"kind": k, "genes": g} for g in maps for k in kinds)]})


def keep_plan(session: Session, plan: FigurePlan) -> None:
    if (text := plan.model_dump_json()) != source(session.adata).get("figure"):
        session.add(lambda adata: set_source(adata, figure=text))


def _composed(session: Session, plan: FigurePlan) -> Callable[[], Steps[Composition]]:
    """Of the sample as it is now."""
    display = session.display
    held = session.run, session.layout, list(session.images.values()), display.genes, display.look
    lists, predicted = session.gene_lists, display.predicted
    regions, key = display.regions_of_domains, display.regions_key

    def steps() -> Steps[Composition]:
        yield from loading("exports.panels")
        known = regions or session.figure_regions.get(key), session.analyses.known_umap
        scene = exports.Scene(*held, lists, predicted, *known)
        composition = yield from exports.compose(scene, plan)
        if scene.regions is not None:
            session.figure_regions.keep(key, scene.regions)
        if scene.umap is not None:
            session.analyses.remember_umap(held[0], scene.umap)
        return composition

    return steps


def preview(session: Session, plan: FigurePlan, show: Callable[[Composition | InputError], object]) -> None:
    steps = _composed(session, plan.changed(dpi=min(plan.dpi, _PREVIEW_DPI)))

    def or_why_not() -> Steps[Composition | InputError]:
        try:
            return (yield from steps())
        except InputError as error:
            return error

    session.jobs.start(Job(PREVIEW, or_why_not, show))


def save_planned(session: Session, plan: FigurePlan, path: Path) -> None:
    keep_plan(session, plan)
    steps = _composed(session, plan)

    def composed() -> Steps[tuple[Drawing, tuple[float, float]]]:
        composition = yield from steps()
        return composition.draw, composition.size

    _save(session, composed, path, plan.dpi)


def save_plot(session: Session, drawing: Drawing, size: tuple[float, float], path: Path) -> None:
    def given() -> Steps[tuple[Drawing, tuple[float, float]]]:
        yield Progress("Drawing the figure")
        return drawing, size

    _save(session, given, path, None)


def _save(
    session: Session, make: Callable[[], Steps[tuple[Drawing, tuple[float, float]]]], path: Path, dpi: int | None
) -> None:
    scans = [entry.get("metadata", {}).get("scan_path") for entry in session.sample.libraries.values()]
    is_input = str(path.resolve()) in scans or (path.exists() and "res_image" in path.name.lower())

    def steps() -> Steps[None]:
        if is_input:
            raise InputError(f"{path.name} is an image of the tissue, which is never overwritten: choose another name.")
        drawn = figures.render(*(yield from make()))
        yield Progress(f"Saving {path.name}", 0.7, is_final=True)
        figures.save_figure(drawn, path, dpi)

    session.start(Job(f"{SAVE_FIGURE} {path}", steps, lambda _: session.jobs.say(f"Saved {path.name}.")))
