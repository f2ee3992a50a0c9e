"""From a figure's plan to its panels."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from napari_adept.analysis.manifold import run_umap
from napari_adept.analysis.summaries import composition_of
from napari_adept.data.backdrop import backdrop
from napari_adept.data.domains import Domains
from napari_adept.data.gene_lists import GeneSets
from napari_adept.data.images import Image
from napari_adept.data.run import Run
from napari_adept.data.sample import CELLS
from napari_adept.errors import InputError
from napari_adept.figures.genes import draw_dot_plot, draw_violins
from napari_adept.figures.maps import TissueMap
from napari_adept.figures.page import LETTER_WIDTH, Composition, Tile
from napari_adept.figures.relations import draw_shares, draw_umap
from napari_adept.maps.biology import score_map
from napari_adept.maps.colouring import Colouring, ramp
from napari_adept.maps.genes import GeneMaps, spelled
from napari_adept.maps.layout import Layout
from napari_adept.maps.names import IMPUTED, MEASURED
from napari_adept.maps.predicted import PredictedMaps
from napari_adept.maps.regions import Regions, smooth_regions
from napari_adept.maps.values import domains_map
from napari_adept.parameters import figure as kinds
from napari_adept.parameters.figure import FigurePanel, FigurePlan
from napari_adept.parameters.look import Look
from napari_adept.progress import Progress, Steps, part

_GENE_KINDS = {kinds.MEASURED_GENE: MEASURED, kinds.IMPUTED_GENE: IMPUTED}
_MARGIN, _ROOM_FOR_NAMES = 0.03, 0.15
_MOST_BACKDROP_SIDE = 5000


@dataclass(eq=False)
class Scene:
    """What figures of one run are drawn from. Whatever is slow to make is made once."""

    run: Run
    layout: Layout
    images: Collection[Image]
    genes: GeneMaps
    look: Look
    lists: GeneSets
    predicted: PredictedMaps | None
    regions: Regions | None = None
    umap: np.ndarray | None = None

    def find_regions(self, domains: Domains) -> Steps[Regions]:
        is_own = self.run.domains is not None and np.array_equal(domains.codes, self.run.domains.codes)
        if is_own and self.regions:
            return self.regions
        find = self.predicted.regions if self.predicted else partial(smooth_regions, self.layout)
        regions = yield from find(domains.codes)
        self.regions = regions if is_own else self.regions
        return regions

    def find_umap(self) -> Steps[np.ndarray]:
        if self.umap is None:
            self.umap = yield from run_umap(self.run.require_fit())
        return self.umap

    def whole_tissue(self) -> np.ndarray:
        box = self.layout.box + np.outer([-_MARGIN, _MARGIN], np.ptp(self.layout.box, axis=0))
        if len(self.layout.sections) > 1:
            box[0, 1] -= _ROOM_FOR_NAMES * max(np.ptp(each.box[:, 1]) for each in self.layout.sections)
        return box


def compose(scene: Scene, plan: FigurePlan, given: Mapping[int, Colouring] | None = None) -> Steps[Composition]:
    """`given` has, by the number of a panel, a map to draw in place of the one that the plan names."""
    if not plan.panels:
        raise InputError("The figure has no panels: add one.")
    box = scene.whole_tissue() if plan.crop is None else np.reshape(plan.crop, (2, 2))
    maps = [panel for panel in plan.panels if panel.kind in kinds.MAPS]
    widest = max((min(panel.span / min(plan.columns, len(plan.panels)), 1) for panel in maps), default=1)
    has_image = any(panel.shows_image or panel.kind == kinds.IMAGE for panel in maps)
    yield Progress("Drawing the figure")
    picture = _backdrop(scene.images, box, widest * plan.width_mm / 25.4 * plan.dpi) if has_image else None
    tiles, spans_with_bar = [], set()
    for number, panel in enumerate(plan.panels):
        yield Progress("Drawing the figure", number, len(plan.panels))
        try:
            genes = _genes_of(scene, panel)
            if panel.kind in kinds.MAPS:
                colouring = (given or {}).get(number) or _colouring(scene, panel, genes, plan)
                has_bar = plan.has_scale_bar and panel.span not in spans_with_bar
                steps = _map_tile(scene, panel, genes, colouring, box, picture, has_bar)
                spans_with_bar.add(panel.span)
            else:
                steps = _plot_tile(scene, panel, genes)
            tiles.append((yield from part(steps, number / len(plan.panels), (number + 1) / len(plan.panels))))
        except InputError as error:
            raise InputError(f"Panel {chr(ord('A') + number)} of the figure cannot be drawn. {error}") from error
    return Composition(tiles, plan)


def _genes_of(scene: Scene, panel: FigurePanel) -> list[str]:
    if panel.kind in kinds.WITH_GENES and not panel.genes:
        raise InputError("It has no genes: type some.")
    return spelled(scene.run.sample, panel.genes) if panel.kind in kinds.WITH_GENES else []


def _backdrop(images: Collection[Image], box: np.ndarray, n_pixels: float) -> np.ndarray | None:
    """As fine as the print, but not much finer than the sharpest image."""
    if not images:
        return None
    own, (width, height) = min(image.pixel_size for image in images), np.ptp(box, axis=0)
    return backdrop(
        images, box, max(width / n_pixels, own / 3, max(width, height) / _MOST_BACKDROP_SIDE), on_paper=True
    )


def _colouring(scene: Scene, panel: FigurePanel, genes: Sequence[str], plan: FigurePlan) -> Colouring | None:
    if panel.kind == kinds.IMAGE:
        if not scene.images:
            raise InputError("The sample has no image: attach one, or remove the panel.")
        return None
    if panel.kind == kinds.DOMAINS:
        return domains_map(scene.run)
    if panel.kind == kinds.GENE_LIST:
        if panel.gene_list not in scene.lists:
            raise InputError("It has no gene list: add one in Explore > Lists, and choose it.")
        return score_map(scene.run.sample, panel.gene_list, scene.lists[panel.gene_list])
    if len(genes) > 1:
        return scene.genes.mixed(genes, _GENE_KINDS[panel.kind])
    # A gene that is shown both measured and imputed has one colour scale.
    alike = {other.kind for other in plan.panels if other.kind in _GENE_KINDS and other.genes == panel.genes}
    shown = [kind for name, kind in _GENE_KINDS.items() if name in alike]
    maps = scene.genes.of_gene(genes[0], shown)
    return maps[min(shown.index(_GENE_KINDS[panel.kind]), len(maps) - 1)]


def _map_tile(
    scene: Scene,
    panel: FigurePanel,
    genes: Sequence[str],
    colouring: Colouring | None,
    box: np.ndarray,
    picture: np.ndarray | None,
    has_bar: bool,
) -> Steps[Tile]:
    look, domains, outlined = scene.look, scene.run.domains, None
    if colouring and colouring.domains and look.has_regions:
        outlined = (yield from scene.find_regions(colouring.domains)), colouring.domains
        colouring = colouring.as_regions(outlined[0])
    elif colouring and not colouring.domains and domains and look.outlines_over_genes:
        outlined = (yield from scene.find_regions(domains)), domains
    if colouring and scene.predicted:
        colouring = yield from scene.predicted.of(colouring)
    under = picture if panel.shows_image or colouring is None else None
    styled = colouring and colouring.in_look(look)
    # Cells leave gaps, and white between them would outshine the bright end of the colours.
    is_bright = bool(styled and styled.scales and (styled.parts or ramp(styled.palette)[-1, :3].mean() > 0.6))
    is_on_black = under is None and is_bright and scene.run.sample.unit == CELLS
    tissue = TissueMap(scene.layout, box, look, styled, under, outlined, has_bar, is_on_black)
    usual = colouring.label if colouring else "H&E" if next(iter(scene.images)).is_rgb else "Image"
    return Tile(usual if panel.title is None else panel.title, genes, panel.span, tissue.draw, tissue.height, False)


def _plot_tile(scene: Scene, panel: FigurePanel, genes: Sequence[str]) -> Steps[Tile]:
    sample, domains = scene.run.sample, scene.run.require_domains()
    drawing: Any
    n_lines = max(14, 1.3 * len(domains.names) + 7)
    if panel.kind == kinds.DOT_PLOT:
        values = scene.genes.table(genes, MEASURED)
        usual, drawing = (
            "Measured expression",
            partial(draw_dot_plot, genes, values, domains, sample.unit, scene.look.palette),
        )
        n_lines += LETTER_WIDTH * min(24, max(map(len, genes))) - 3
    elif panel.kind == kinds.VIOLINS:
        series = {MEASURED: scene.genes.table(genes, MEASURED)}
        usual, drawing = "Measured expression", partial(draw_violins, genes, series, sample.expression.unit, domains)
    elif panel.kind == kinds.UMAP:
        usual, drawing = "UMAP", partial(draw_umap, (yield from scene.find_umap()), domains, None)
        n_lines = 16
    else:
        usual, drawing = "Shares of the domains", partial(draw_shares, composition_of(scene.run), domains, sample.unit)
        n_lines = max(n_lines, 1.4 * len(sample.sections.categories) + 4)
    title = usual if panel.title is None else panel.title
    return Tile(title, genes, panel.span, drawing, lambda _, em: n_lines * em)
