"""How domains relate: UMAP, PAGA, shares, and tables of domain against domain."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from napari_adept.data.domains import Domains
from napari_adept.figures.genes import slant
from napari_adept.figures.style import GREY, OWN_COLOUR, add_legend, inches, literal, open_axes, short_labels
from napari_adept.maps.colouring import Colouring

_MOST_DRAWN = 20_000
_WEAKEST_LINK = 0.03
_MOST_NUMBERED_CELLS = 150


def draw_umap(layout: np.ndarray, domains: Domains, selection: np.ndarray | None, figure: Figure) -> None:
    axes = open_axes(figure, "UMAP 1", "UMAP 2")
    drawn = np.random.default_rng(0).permutation(len(layout))[:_MOST_DRAWN]
    colors = Colouring("", domains).rgba()[drawn] / 255
    if selection is not None and selection.any():
        colors[~selection[drawn], 3] = 0.05
    size = np.clip(700 * min(inches(figure)) ** 2 / len(drawn), 0.6, 20)
    axes.scatter(layout[drawn, 0], layout[drawn, 1], size, colors, linewidths=0, rasterized=True)
    axes.set(xticks=[], yticks=[])
    axes.set_aspect("equal", "datalim")
    add_legend(figure, domains)


def draw_paga(connectivity: pd.DataFrame, layout: np.ndarray, domains: Domains, figure: Figure) -> None:
    """Each domain sits at its place in the UMAP."""
    axes = figure.add_subplot(title="PAGA")
    placed = np.isfinite(layout).all(axis=1)
    spots = [layout[placed & (domains.codes == code)] for code in range(len(domains.names))]
    centres = np.array([np.median(each, axis=0) if len(each) else (np.nan, np.nan) for each in spots])
    for first, second in zip(*np.nonzero(np.triu(connectivity) > _WEAKEST_LINK)):
        strength = connectivity.to_numpy()[first, second]
        axes.plot(*centres[[first, second]].T, color=GREY, lw=0.5 + 12 * strength, zorder=1)
    axes.scatter(
        centres[:, 0],
        centres[:, 1],
        120 + 400 * domains.sizes / domains.sizes.max(),
        domains.colors,
        ec=GREY,
        zorder=2,
    )
    outline = [withStroke(linewidth=2.5, foreground="white")]
    for name, (x, y) in zip(domains.names, centres):
        if np.isfinite(x):
            axes.text(x, y, literal(name), ha="center", va="center", path_effects=outline, gid=OWN_COLOUR)
    axes.margins(0.15)
    axes.set_axis_off()


def draw_shares(composition: pd.DataFrame, domains: Domains, unit: str, figure: Figure) -> None:
    """A bar for each domain, or for several samples a stacked one for each."""
    axes, shares = open_axes(figure, f"Share of the {unit} (%)", ""), composition["share"].to_numpy()
    shares = 100 * shares.reshape(-1, len(domains.names))
    if len(shares) == 1:
        names = domains.names
        axes.barh(range(len(names)), shares[0], color=domains.colors, ec=GREY, lw=0.3)
    else:
        names = list(composition["sample"][:: len(domains.names)])
        for share, end, color in zip(shares.T, shares.cumsum(axis=1).T, domains.colors):
            axes.barh(range(len(names)), share, left=end - share, color=color)
        axes.set_xlim(0, 100)
        add_legend(figure, domains)
    axes.set_yticks(range(len(names)), short_labels(names))
    axes.set_ylim(len(names) - 0.4, -0.6)


def draw_neighbours(scores: pd.DataFrame, figure: Figure) -> None:
    """A domain always borders itself, which would swamp the scale."""
    between = scores.mask(np.eye(len(scores), dtype=bool) | ~np.isfinite(scores))
    _draw_table(between, figure, "Contact against chance (z)", "viridis")


def draw_cross_table(table: pd.DataFrame, reference: str, figure: Figure) -> None:
    shares = table.div(table.sum(axis=1).clip(lower=1), axis=0)
    _draw_table(shares, figure, "Share of the domain", "Blues", 1)
    axes = figure.axes[0]
    axes.set(xlabel=literal(reference), ylabel="Domain")
    for row, column in zip(*np.nonzero(table)) if table.size <= _MOST_NUMBERED_CELLS else ():
        color = "white" if shares.to_numpy()[row, column] > 0.55 else "black"
        axes.text(
            column,
            row,
            table.iloc[row, column],
            ha="center",
            va="center",
            color=color,
            size=7,
            gid=OWN_COLOUR,
        )


def _draw_table(table: pd.DataFrame, figure: Figure, label: str, cmap: str, top: float | None = None) -> None:
    axes = figure.add_subplot()
    figure.colorbar(axes.imshow(table, cmap=cmap, vmax=top, aspect="auto"), shrink=0.7, label=label)
    axes.set_xticks(range(table.shape[1]), short_labels(table.columns), rotation=slant(list(table.columns)))
    axes.set_yticks(range(len(table)), short_labels(table.index))
