"""The tissue as a figure: image, spots, legend and scale bar."""

from collections.abc import Collection, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import EllipseCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.transforms import Affine2D
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from napari_adept.data.images import Image
from napari_adept.figures.style import add_legend, literal
from napari_adept.maps.colouring import Colouring
from napari_adept.maps.layout import Layout

_MARGIN = 0.04
_WIDEST_SIDE_BY_SIDE = 1.8
_MOST_VECTOR_SPOTS = 6000


def _grid(layout: Layout, n_maps: int) -> tuple[int, int]:
    """Rows and columns. A wide tissue's maps stand above each other."""
    width, height = np.ptp(layout.box, axis=0)
    return (n_maps, 1) if width > _WIDEST_SIDE_BY_SIDE * height else (1, n_maps)


def map_size(layout: Layout, n_maps: int = 1) -> tuple[float, float]:
    rows, columns = _grid(layout, n_maps)
    width, height = np.ptp(layout.box, axis=0) * (columns, rows)
    inches = min((6 if columns == 1 else 4.5) / height, 11 / width)
    return max(4.5, width * inches + 1.6), max(3, height * inches + 0.5 * rows)


def draw_maps(layout: Layout, images: Collection[Image], maps: Sequence[Colouring], figure: Figure) -> None:
    """They share the legend or the colour bar of the first."""
    grid = figure.subplots(*_grid(layout, len(maps)), squeeze=False, subplot_kw={"aspect": "equal"}).ravel()
    for axes, colouring in zip(grid, maps):
        _draw_map(axes, layout, images, colouring)
    first = maps[0]
    if first.domains is not None:
        add_legend(figure, first.domains)
    else:
        is_cut = any(each.values is not None and np.nanmax(each.values) > first.limits[1] for each in maps)
        colors = ScalarMappable(Normalize(*first.limits), first.colormap)
        figure.colorbar(
            colors, ax=grid, shrink=0.5, label=first.unit.capitalize(), extend="max" if is_cut else "neither"
        )


def _draw_map(axes: Axes, layout: Layout, images: Collection[Image], colouring: Colouring) -> None:
    axes.set_title(literal(colouring.title))
    for image in images:
        overview = image.overview(2000)
        pixels = overview.levels[0]
        grey = {} if overview.is_rgb else {"cmap": "gray_r", "vmax": np.quantile(pixels, 0.998)}
        axes.imshow(pixels, transform=Affine2D(overview.to_coordinates) + axes.transData, **grey)
    _draw_spots(axes, layout, colouring.rgba())
    (left, top), (right, bottom) = layout.box + np.outer([-_MARGIN, _MARGIN], np.ptp(layout.box, axis=0))
    axes.set(xlim=(left, right), ylim=(bottom, top))
    axes.set_axis_off()
    for section in layout.sections if len(layout.sections) > 1 else []:
        label = {"ha": "center", "va": "bottom", "bbox": {"fc": "white", "ec": "none", "pad": 1}}
        axes.text(section.box[:, 0].mean(), section.box[0, 1], literal(section.name), **label)  # type: ignore[arg-type]
    if layout.microns:
        _draw_scale_bar(axes, layout.microns, right - left)


def _draw_spots(axes: Axes, layout: Layout, rgba: np.ndarray) -> None:
    if raster := layout.raster:
        top, left = raster.origin_yx - raster.pixel_size / 2
        height, width = np.multiply(raster.spot_at.shape, raster.pixel_size)
        # Without interpolation, PDF and SVG take the pixels as they are, several times sooner.
        axes.imshow(raster.paint(rgba), extent=(left, left + width, top + height, top), interpolation="none")
        return
    spots = EllipseCollection(
        layout.diameter,
        layout.diameter,
        0,
        units="xy",
        offsets=layout.xy[layout.placed],
        offset_transform=axes.transData,
        facecolors=rgba[layout.placed] / 255,
        linewidths=0,
        rasterized=len(layout.placed) > _MOST_VECTOR_SPOTS,
    )
    axes.add_collection(spots)


def _draw_scale_bar(axes: Axes, microns_per_unit: float, width: float) -> None:
    room = width * microns_per_unit / 5
    decade = 10 ** np.floor(np.log10(room))
    length = decade * max(step for step in (1, 2, 5) if step * decade <= room)
    label = f"{length / 1000:g} mm" if length >= 1000 else f"{length:g} µm"
    bar = AnchoredSizeBar(axes.transData, length / microns_per_unit, label, "lower right", pad=0.3, sep=3)
    bar.size_bar.get_children()[0].set_linewidth(2.5)
    bar.patch.set(edgecolor="none", alpha=0.8)
    axes.add_artist(bar)
