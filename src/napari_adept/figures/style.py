"""What all figures share: literal text, colours and saving."""

from collections.abc import Callable, Iterable
from io import BytesIO
from pathlib import Path

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text

from napari_adept.data.domains import Domains
from napari_adept.io.files import atomic

Drawing = Callable[[Figure], None]
ACCENT = "#0072b2"
FORMATS = ("pdf", "svg", "png")
_PRINT_DPI = 300
_EDITABLE_TEXT = {"pdf.fonttype": 42, "svg.fonttype": "none"}


def literal(text: object) -> str:
    """matplotlib would take text between dollar signs as mathematics."""
    return str(text).replace("$", r"\$")


def literals(texts: Iterable[object]) -> list[str]:
    return [literal(text) for text in texts]


def open_axes(figure: Figure, x_label: str, y_label: str) -> Axes:
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def add_legend(figure: Figure, domains: Domains) -> None:
    dots = [Line2D([], [], ls="", marker="o", mfc=color, mec="#888888", mew=0.5, ms=8) for color in domains.colors]
    figure.legend(dots, literals(domains.names), loc="outside right upper", frameon=False, ncols=1 + len(dots) // 21)


def match_theme(figure: Figure, background: str, text: str) -> None:
    """Match a viewer's theme."""
    figure.set_facecolor(background)
    for axes in figure.axes:
        axes.set_facecolor(background)
        axes.tick_params(colors=text, which="both", labelsize=8)
        axes.spines[:].set_color(text)
    for label in figure.findobj(Text):
        if label.get_gid() != "own colour":
            label.set(color=text, fontsize=min(9, float(label.get_fontsize())))


def render(drawing: Drawing, size: tuple[float, float]) -> Figure:
    figure = Figure(size, layout="constrained")
    drawing(figure)
    return figure


def save_figure(figure: Figure, path: Path) -> None:
    with atomic(path) as scratch, rc_context(_EDITABLE_TEXT):  # type: ignore[arg-type]
        figure.savefig(scratch, dpi=_PRINT_DPI)


def png_bytes(figure: Figure, dpi: int) -> bytes:
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=dpi)
    return buffer.getvalue()
