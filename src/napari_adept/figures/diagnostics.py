"""Curves from a run's record."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from napari_adept.figures.style import ACCENT, open_axes

_MARK = "#d55e00"


def draw_gene_filter(curve: Mapping[str, Any], figure: Figure) -> None:
    """The paper's Figure 2."""
    axes, chosen = open_axes(figure, "Minimum count of a gene", "Non-zero rate"), int(curve["chosen"])
    axes.semilogx(curve["minimum_counts"], curve["rates"], color=ACCENT)
    axes.plot(curve["minimum_counts"][chosen], curve["rates"][chosen], "o", color=_MARK)
    axes.set_title(f"{curve['n_genes'][chosen]:,} genes kept, at a rate of {curve['rates'][chosen]:.2f}")


def draw_losses(losses: Mapping[str, Sequence[float]], x_label: str, figure: Figure) -> None:
    axes = open_axes(figure, x_label, "Training loss")
    for name, curve in losses.items():
        axes.plot(np.arange(len(curve)) + 1, curve, label=name)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    if len(losses) > 1:
        axes.legend(frameon=False, title="Round")


def draw_stability(curve: Mapping[str, Any], figure: Figure) -> None:
    axes = open_axes(figure, "Domains", "Agreement")
    axes.plot(curve["n_domains"], curve["agreement"], ".-", color=ACCENT)
    axes.axvline(curve["suggestion"], color=_MARK)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.set_title(f"Suggested: {curve['suggestion']} domains")
