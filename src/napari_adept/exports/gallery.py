"""The figures of a result, each with a caption."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import pandas as pd
from anndata import AnnData

from napari_adept.adept.gene_estimates import GeneEstimates
from napari_adept.analysis.manifold import paga, run_umap
from napari_adept.analysis.markers import marker_panel
from napari_adept.analysis.neighbourhoods import neighbourhood_enrichment
from napari_adept.data.domains import Domains
from napari_adept.data.expression import Expression
from napari_adept.data.keys import RunKeys
from napari_adept.figures.diagnostics import draw_gene_filter, draw_losses, draw_stability
from napari_adept.figures.genes import draw_dot_plot, draw_violins
from napari_adept.figures.maps import draw_map, map_size
from napari_adept.figures.relations import draw_neighbours, draw_paga, draw_umap
from napari_adept.figures.style import Drawing
from napari_adept.io.files import file_names
from napari_adept.maps.colouring import Colouring
from napari_adept.maps.layout import Layout
from napari_adept.progress import Progress, Steps

MOST_GENE_FIGURES = 8
_SQUARE, _CURVE = (5.5, 4.5), (4.5, 3.2)


@dataclass(frozen=True)
class Figure:
    name: str
    caption: str
    drawing: Drawing
    size: tuple[float, float]


def gather_figure_specs(
    adata: AnnData,
    key: str,
    expression: Expression | None,
    markers: pd.DataFrame | None,
    genes: Sequence[str],
) -> Steps[list[Figure]]:
    domains, record, tissue = Domains.read(adata, key), adata.uns[key], Layout(adata)

    def on_tissue(name: str, caption: str, colouring: Colouring) -> Figure:
        return Figure(name, caption, partial(draw_map, tissue, colouring), map_size(tissue))

    confidence = Colouring.of_values("Confidence", adata.obs[RunKeys(key).confidence].to_numpy(), limits=(0, 1))
    figure_specs = [
        on_tissue("domains", "Tissue domains.", Colouring("ADEPT domains", domains)),
        on_tissue("confidence", "How far the mixtures agree on each spot's domain.", confidence),
    ]
    if expression and markers is not None and (panel := marker_panel(markers, 3)):
        dots = partial(draw_dot_plot, panel, expression.normalised(panel), domains)
        size = (2.8 + 0.3 * len(domains.names), 1.8 + 0.2 * len(panel))
        figure_specs.append(Figure("dot_plot", "Top markers, on measured counts.", dots, size))
    if expression and (shown := list(genes[:MOST_GENE_FIGURES])):
        measured = expression.columns(expression.locate(shown))
        imputed = expression.at_median_depth(GeneEstimates(adata, expression, key).estimate(measured))
        series = {"Measured": expression.at_median_depth(measured), "Imputed": imputed}
        violins = partial(draw_violins, shown, series, expression.unit, domains)
        size = (3 + 0.55 * len(domains.names), 1.6 + 0.95 * len(shown))
        figure_specs.append(Figure("violins", "Measured and imputed values by domain. Dots are means.", violins, size))
        for gene, safe_name, values in zip(shown, file_names(shown), imputed.T):
            colouring = Colouring.of_values(f"{gene} (imputed)", values, expression.unit.capitalize())
            figure_specs.append(on_tissue(f"gene_{safe_name}", f"{gene}, imputed.", colouring))

    layout = yield from run_umap(adata, key)
    figure_specs.append(Figure("umap", "UMAP of the embedding.", partial(draw_umap, layout, domains, None), _SQUARE))
    if (domains.sizes > 0).sum() > 1:
        yield Progress("Relating the domains", 1)
        graph, contacts = (
            partial(draw_paga, paga(adata, key=key), layout, domains),
            neighbourhood_enrichment(adata, key=key),
        )
        figure_specs.append(Figure("paga", "PAGA: thicker lines join more similar domains.", graph, _SQUARE))
        figure_specs.append(
            Figure("neighbours", "Which domains border which.", partial(draw_neighbours, contacts), _SQUARE)
        )
    if "gene_filter" in record:
        figure_specs.append(
            Figure("gene_filter", "The gene filter.", partial(draw_gene_filter, record["gene_filter"]), _CURVE)
        )
    if "stability" in record:
        curve = partial(draw_stability, record["stability"])
        figure_specs.append(Figure("stability", "Agreement between mixtures at each number of domains.", curve, _CURVE))
    losses = partial(draw_losses, record["losses"], "Epoch")
    return [*figure_specs, Figure("training_loss", "The autoencoder's loss in each round.", losses, _CURVE)]
