"""Curves from a run's record, and the spread of a measure of quality."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter

from napari_adept.figures.style import ACCENT, open_axes

_MARK = "#d55e00"
_BARS = 60


def draw_gene_filter(curve: Mapping[str, Any], figure: Figure) -> None:
    """The paper's Figure 2."""
    axes, chosen = open_axes(figure, "Minimum count of a gene", "Non-zero rate"), int(curve["chosen"])
    axes.semilogx(curve["minimum_counts"], curve["rates"], color=ACCENT)
    axes.xaxis.set(major_formatter="{x:,g}", minor_formatter=NullFormatter())  # mathematical text is not thread-safe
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


def draw_histogram(values: np.ndarray, title: str, unit: str, limit: float, keeps_high: bool, figure: Figure) -> None:
    """What lies beyond `limit` is marked. The last bar also holds the few values above it."""
    axes, top = open_axes(figure, title, unit.capitalize()), float(np.quantile(values, 0.999)) or 1
    counts, edges = np.histogram(values.clip(max=top), _BARS, (min(0, values.min()), top))
    axes.stairs(counts, edges, fill=True, color=ACCENT)
    axes.axvspan(
        *sorted((np.clip(limit, edges[0], top), edges[0] if keeps_high else top)), color=_MARK, alpha=0.3, lw=0
    )
    axes.axvline(np.clip(limit, edges[0], top), color=_MARK)
