"""Gene lists by domain, and curves against the distance from a border."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from napari_adept.data.domains import palette
from napari_adept.figures.genes import slant
from napari_adept.figures.style import GREY, dot_key, font_size, literal, short_labels

MOST_LISTS_DRAWN, MOST_CURVE_PLOTS = 25, 4


def most_telling(scores: pd.DataFrame) -> pd.DataFrame:
    """Of many lists, those that differ most between the domains, in their own order."""
    return scores.iloc[np.sort(np.argsort(-np.ptp(scores.to_numpy(), axis=1), kind="stable")[:MOST_LISTS_DRAWN])]


def draw_list_scores(scores: pd.DataFrame, figure: Any) -> None:
    """`scores` is lists x domains."""
    axes, reach = figure.add_subplot(), float(np.abs(scores.to_numpy()).max()) or 1
    image = axes.imshow(scores, cmap="RdBu_r", vmin=-reach, vmax=reach, aspect="auto")
    figure.colorbar(image, shrink=0.7, label="Mean score")
    axes.set_xticks(range(scores.shape[1]), short_labels(scores.columns), rotation=slant(list(scores.columns)))
    axes.set_yticks(range(len(scores)), short_labels(scores.index))


def draw_curves(curves: pd.DataFrame, x_label: str, y_label: str, are_genes: bool, figure: Any) -> None:
    """A plot for each column of `curves`, with a line for each sample."""
    grid = figure.subplots(curves.shape[1], 1, sharex=True, squeeze=False)[:, 0]
    samples = list(curves.index.unique("sample"))
    for axes, (name, values) in zip(grid, curves.items()):
        for sample, color in zip(samples, palette(len(samples))):
            axes.plot(values[sample], color=color, lw=1.5 if len(samples) < 5 else 1)
        axes.set_title(literal(name), fontstyle="italic" if are_genes else "normal", loc="left", pad=3)
        _mark_the_edge(axes)
    grid[-1].set_xlabel(literal(x_label))
    grid[len(grid) // 2].set_ylabel(y_label)
    if len(samples) > 1:
        key = dot_key(grid[0], zip(samples, palette(len(samples))), loc="upper left", bbox_to_anchor=(1, 1))
        key.set_in_layout(False)  # it runs down beside all the plots, so it only needs its width
        figure.get_layout_engine().set(
            rect=(0, 0, 1 - min(0.4, key.get_window_extent().width / figure.bbox.width + 0.03), 1)
        )


def draw_share_curves(curves: pd.DataFrame, x_label: str, colors: Mapping[str, str], figure: Any) -> None:
    """A colour for each domain, and a line for each sample."""
    axes, samples = figure.add_subplot(xlabel=literal(x_label), ylabel="Share (%)"), curves.index.unique("sample")
    for name, values in curves.items():
        for sample in samples:
            axes.plot(100 * values[sample], color=colors[str(name)], lw=1.5 if len(samples) < 5 else 0.8)
    _mark_the_edge(axes)
    n_columns = max(1, int(72 * figure.get_figwidth() / font_size(figure) / (5 + 0.6 * max(map(len, colors)))))
    dot_key(axes, colors.items(), loc="lower left", bbox_to_anchor=(0, 1), ncols=n_columns)


def _mark_the_edge(axes: Any) -> None:
    axes.axvline(0, color=GREY, lw=0.8, ls="--")
    axes.spines[["top", "right"]].set_visible(False)
