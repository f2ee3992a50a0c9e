"""Keeps a session's layers up to date in a viewer.

Users can delete layers and points at any time, so layers are found by their role and refilled from the
session, never assumed to be as they were left.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from time import monotonic
from typing import Any

import numpy as np
from napari.layers import Layer
from psygnal import Signal

from napari_adept.errors import InputError
from napari_adept.layers import layer_data
from napari_adept.layers.camera import fit_camera, spots_in_view
from napari_adept.layers.layer_data import LayerData, overview_name
from napari_adept.layers.names import (
    BACKDROP,
    CAPTIONS,
    IMAGE,
    LASSO,
    OVERVIEW,
    REGIONS,
    ROLE,
    SECTION_NAMES,
    SELECTION,
    SESSION,
)
from napari_adept.layers.panels import backgrounds, panel_shift, tissue_picture
from napari_adept.layers.pointer import choose_by_click, spot_at
from napari_adept.layers.points import guard, refill
from napari_adept.maps.colouring import Colouring
from napari_adept.maps.layout import MOST_POINTS
from napari_adept.maps.names import DOMAINS, MIXED, PANEL, SPOTS, VALUES
from napari_adept.parameters.look import Look
from napari_adept.session.display import View
from napari_adept.session.revision import Revision
from napari_adept.session.session import Session

_LONGEST_TURN = 0.1
"""Seconds of drawing, after which the window gets a turn."""


@dataclass(frozen=True)
class _Drawn:
    colouring: Colouring
    panel: int
    view: View
    revision: Revision


def clear_the_way(viewer: Any, session: Session) -> None:
    """Hide other samples, and set the overlays for this one."""
    ours = [layer for layer in viewer.layers if layer.metadata.get(SESSION)]
    # napari drops the scale bar's unit unless every layer has the same, hidden ones too.
    for layer in ours:
        layer.units = layer_data.units(session.layout)
    for layer in ours:
        if layer.metadata[SESSION] is not session:
            layer.visible = False
    overlays = viewer.canvas.overlays
    overlays.scale_bar.visible, overlays.scale_bar.box = session.layout.microns is not None, True
    overlays.text.visible = False


class SampleLayers:
    on_view_changed = Signal()
    hovered = Signal(str)

    def __init__(self, session: Session, viewer: Any, later: Callable[[], object]) -> None:
        """`later` is to have `draw_on` called soon."""
        self.session, self.viewer, self.is_in_front, self._later = session, viewer, False, later
        self._unfinished: Iterator[None] | None = None
        self.on_view: Colouring | None = None
        """The uppermost map that is visible, which the legend describes. Users can show and hide layers too."""
        self.role_on_view = ""
        self._drawn: dict[str, _Drawn] = {}
        self._images = session.images
        self._n_panels, self._is_drawing, self._needs_fit = 0, False, False
        self._tissue: tuple[object, np.ndarray] | None = None
        self._pictured: dict[str, object] = {}
        """By role, what an image layer of ours was last made from."""
        self._hidden: frozenset[str] = frozenset()
        self._zoomed_rows: np.ndarray | None = None
        """Of a large sample, the spots drawn as points; None while the overview stands in for them."""
        self._connections: list[tuple[Any, Any]] = [
            (session.display.changed, self._show),
            (session.display.selection_changed, self._show_selection),
            (session.images_changed, self._show_images),
            (viewer.layers.events.inserted, self._on_inserted),
            (viewer.layers.events, self._on_layers),
            (viewer.events.reset_view, self._on_home),
        ]
        for signal, slot in self._connections:
            signal.connect(slot)
        viewer.mouse_drag_callbacks.append(self._on_press)
        viewer.mouse_move_callbacks.append(self._on_move)

    def disconnect(self) -> None:
        for signal, slot in self._connections:
            signal.disconnect(slot)
        self.viewer.mouse_drag_callbacks.remove(self._on_press)
        self.viewer.mouse_move_callbacks.remove(self._on_move)

    def _on_press(self, viewer: Any, event: Any) -> Iterator[None]:
        if self.is_in_front and self.on_view:
            yield from choose_by_click(self.session, viewer, event)

    def _on_move(self, viewer: Any, event: Any) -> None:
        if self.is_in_front and self.on_view and viewer.dims.ndisplay == 2:
            spot = None if event.is_dragging else spot_at(self.session, viewer, event.position)
            self.hovered.emit("" if spot is None else self.session.display.describe(spot))

    @property
    def layers(self) -> list[Layer]:
        return [layer for layer in self.viewer.layers if layer.metadata.get(SESSION) is self.session]

    def layer(self, role: str) -> Layer | None:
        return next((layer for layer in self.layers if layer.metadata.get(ROLE) == role), None)

    def open(self) -> None:
        clear_the_way(self.viewer, self.session)
        for data in layer_data.opening_layers(self.session):
            self._add(data)

    def bring_forward(self) -> None:
        clear_the_way(self.viewer, self.session)
        self.is_in_front, self._n_panels = True, 0
        self._show_images()
        self._show()
        self._show_selection()

    def fit(self, also: Sequence[Layer] = ()) -> None:
        """What is shown of this sample fills the canvas."""
        layout, roles = self.session.layout, (IMAGE, BACKDROP, CAPTIONS)
        pictures = [layer for layer in self.layers if layer.visible and _role_of(layer).startswith(roles)]
        margin = 0.05 if self._n_panels == len(layout.sections) == 1 else 0.1
        fit_camera(self.viewer, layout, self.session.display.hidden, [*pictures, *also], margin)
        self.follow_camera()

    def _on_home(self) -> None:
        if self.is_in_front and self.viewer.dims.ndisplay == 2 and not self.viewer.canvas.grid.enabled:
            self.fit([layer for layer in self.viewer.layers if layer.visible and not layer.metadata.get(SESSION)])

    def start_lasso(self) -> Layer:
        if (layer := self.layer(LASSO)) is None:
            layer = self._add(layer_data.lasso_layer(self.session))
            layer.events.data.connect(self._on_lasso)
        layer.visible, self.viewer.layers.selection.active, layer.mode = True, layer, "add_polygon_lasso"
        return layer

    def remove(self, *roles: str) -> None:
        for layer in filter(None, map(self.layer, roles)):
            self.viewer.layers.remove(layer)

    def follow_camera(self) -> None:
        """For a large sample: real points where few enough are in view, and otherwise the overview."""
        layout = self.session.layout
        if not layout.raster:
            return
        in_view = spots_in_view(self.viewer, layout)
        rows = in_view if 0 < len(in_view) <= MOST_POINTS and self._n_panels == 1 else None
        if rows is None and self._zoomed_rows is None:
            return
        self._zoomed_rows = rows
        with self._drawing():
            for role, drawn in self._drawn.items():
                if (layer := self.layer(role)) is not None and layer.visible:
                    self._draw(role, drawn.colouring, drawn.panel)

    def _show(self) -> None:
        self._unfinished = self._show_in_steps() if self.is_in_front and self.layers else None
        self.draw_on()

    def draw_on(self) -> None:
        """Adding a layer takes napari a tenth of a second, so several maps are drawn in turns."""
        steps, start = self._unfinished, monotonic()
        self._unfinished = None
        if steps is not None and self.is_in_front and self.layers:
            with self._drawing():
                if any(monotonic() > start + _LONGEST_TURN for _ in steps):
                    self._unfinished = steps
                    self._later()

    def _show_in_steps(self) -> Iterator[None]:
        """The session's maps, in place of whatever was on the spots."""
        display, maps = self.session.display, self.session.display.maps
        is_rearranged = len(maps) != self._n_panels or self._hidden != display.hidden
        self._n_panels, self._hidden, self._needs_fit = len(maps), display.hidden, self._needs_fit or is_rearranged
        dressing = (BACKDROP, CAPTIONS) if len(maps) > 1 else (SECTION_NAMES,)
        regions = [f"{REGIONS} {panel}" for panel in range(len(maps))] if display.outlined else []
        if len(maps) > 1:
            self._zoomed_rows = None
        for layer in self.layers:
            role = _role_of(layer)
            if role.startswith(IMAGE):
                if is_rearranged:  # panels have a backdrop of their own
                    is_hidden = role.removeprefix(IMAGE) in display.hidden and not self.session.sample.shares_image
                    layer.visible = len(maps) == 1 and not is_hidden
            elif role not in (*maps, *regions, SELECTION, LASSO, *dressing) and layer.visible:
                layer.visible = False
        for panel, (role, colouring) in enumerate(maps.items()):
            if panel:
                yield
            self._draw(role, colouring, panel)
            self._drawn[role] = _Drawn(colouring, panel, display.view, display.revision)
        for panel, role in enumerate(regions):
            yield
            self._draw_regions(role, panel)
        if len(maps) > 1:
            yield
            yield from self._dress_panels()
        elif self._needs_fit and len(self.session.layout.sections) > 1:
            self._write(layer_data.section_names_layer(self.session))
        self._raise(*regions, SELECTION + OVERVIEW, SELECTION, LASSO)
        if self.viewer.layers.selection.active is not self.layer(LASSO) or self.layer(LASSO) is None:
            self._activate_map()
        if self._needs_fit:
            self._needs_fit = False
            self.fit()
        unused = (PANEL, MIXED, REGIONS, *[DOMAINS] * (SPOTS in maps))  # as after a run that was cancelled or undone
        for layer in self.layers:
            if (role := _role_of(layer)).startswith(unused) and role not in (*maps, *regions):
                if not role.startswith(DOMAINS):
                    yield
                if layer in self.viewer.layers:
                    self.viewer.layers.remove(layer)

    def _draw_regions(self, role: str, panel: int) -> None:
        display, layout = self.session.display, self.session.layout
        assert display.outlined is not None
        (regions, domains), is_own = display.outlined, next(iter(display.maps.values())).domains is not None
        made_from = regions, domains.colors, is_own and display.look.domain_style == "filled regions"
        if (layer := self.layer(role)) is None or self._pictured.get(role) != made_from:
            first = self.layer(f"{REGIONS} 0") if panel else None
            pixels = regions.paint(*made_from[1:]) if first is None else first.data
            if layer is None:
                layer = self._add(layer_data.regions_layer(self.session, role, pixels, regions.areas))
            else:
                layer.data, layer.scale = pixels, (regions.areas.pixel_size * layout.world_scale,) * 2
            self._pictured[role] = made_from
        layer.translate = regions.areas.origin_yx * layout.world_scale + panel_shift(layout, panel)
        layer.opacity, layer.visible = display.look.opacity / 100 if is_own else 1, True

    def _show_images(self) -> None:
        if not self.is_in_front:
            return
        for section, image in self.session.images.items():
            layer, before = self.layer(IMAGE + section), self._images.get(section)
            if before is None or before.levels[0] is not image.levels[0]:
                added = self._add(layer_data.image_layer(self.session, section))
                self.viewer.layers.move(self.viewer.layers.index(added), 0)
                if layer is not None:
                    self.viewer.layers.remove(layer)
                self._activate_map()
            elif layer is not None and before is not image:
                layer.affine = self.session.layout.world_affine(image)
        self._images = self.session.images
        if self._n_panels > 1:
            self._show()

    def _show_selection(self) -> None:
        selection, active = self.session.display.selection, self.viewer.layers.selection.active
        if not selection.any() or not self.layers:
            self.remove(SELECTION, SELECTION + OVERVIEW)
        elif self.is_in_front:
            colouring = Colouring.of_spots("Selection", len(selection), layer_data.SELECTED_COLOR).only(selection)
            with self._drawing():
                self._draw(SELECTION, colouring, 0, as_points=False)
            self.viewer.layers.selection.active = active

    def _dress_panels(self) -> Iterator[None]:
        """Maps that stand side by side get their images, colour bars and captions."""
        session, maps = self.session, list(self.session.display.maps.values())
        if self._tissue is None or self._tissue[0] is not session.images:
            self._tissue = session.images, tissue_picture(session.layout, session.images.values())
            yield
        made_from = session.images, [(each.palette, each.is_log, bool(each.parts)) for each in maps]
        if (backdrop := self.layer(BACKDROP)) is None or self._pictured.get(BACKDROP) != made_from:
            pixels = backgrounds(session.layout, self._tissue[1], maps)
            if backdrop is None:
                backdrop = self._add(layer_data.backdrop_layer(session, pixels))
                self.viewer.layers.move(self.viewer.layers.index(backdrop), 0)
            else:
                backdrop.data = pixels
            self._pictured[BACKDROP] = made_from
        backdrop.visible = True
        yield
        self._write(layer_data.captions_layer(session))

    def _write(self, text_layer: LayerData) -> None:
        places, options, _ = text_layer
        if (layer := self.layer(role := options["metadata"][ROLE])) is not None and np.array_equal(layer.data, places):
            layer.text, layer.visible = options["text"], True
        else:
            self.remove(role)
            self._add(text_layer)

    @contextmanager
    def _drawing(self) -> Iterator[None]:
        was_drawing, self._is_drawing = self._is_drawing, True
        try:
            yield
        finally:
            self._is_drawing = was_drawing
        self._find_map_on_view()

    def _on_inserted(self, event: Any) -> None:
        """A duplicate of one of our layers is the user's own, and stays as it is."""
        if (layer := event.value).metadata.get(SESSION) is self.session and layer.source.parent is not None:
            layer.metadata = {"adata": self.session.adata, SESSION: None}

    def _on_layers(self, event: Any) -> None:
        """A hidden layer is not kept up to date, so one that the user shows again is drawn afresh."""
        if event.type not in ("visible", "reordered", "removed") or self._is_drawing or not self.is_in_front:
            return
        display = self.session.display
        with self._drawing():
            for layer in [layer for layer in self.layers if layer.visible]:
                drawn = self._drawn.get(role := _role_of(layer))
                if drawn is None or drawn.revision == display.revision or role in display.maps:
                    continue
                try:
                    if drawn.view.genes and self.session.layout.raster:  # too slow to do here
                        display.show(drawn.view)
                        continue
                    colouring = display.styled(role, drawn.view.maps()[role])
                except (InputError, KeyError):  # what it showed has been undone
                    layer.visible = False
                else:
                    self._draw(role, colouring, drawn.panel)
                    self._drawn[role] = _Drawn(colouring, drawn.panel, drawn.view, display.revision)

    def _on_lasso(self, event: Any) -> None:
        if event.action in ("added", "changed", "removed"):
            self.session.display.select_inside(self.session.layout.yx, event.source.data)

    def _find_map_on_view(self) -> None:
        visible = (_role_of(layer) for layer in reversed(self.layers) if layer.visible)
        self.role_on_view = next((role for role in visible if role in self._drawn), "")
        on_view = self._drawn[self.role_on_view].colouring if self.role_on_view else None
        text = self.viewer.canvas.overlays.text
        text.visible = bool(on_view and on_view.scales) and self._n_panels == 1
        if on_view and text.visible:
            text.text, text.position, text.box, text.font_size = (
                ": ".join(filter(None, (on_view.title, on_view.unit))),
                "top_left",
                True,
                10,
            )
        if on_view is not self.on_view:
            self.on_view = on_view
            self.on_view_changed.emit()

    def _activate_map(self) -> None:
        if layer := self.layer(next(iter(self.session.display.maps))):
            self.viewer.layers.selection.active = layer

    def _add(self, data: LayerData) -> Layer:
        layer = self.viewer.add_layer(Layer.create(*data))
        self._guard(layer)
        return layer

    def _guard(self, layer: Layer) -> None:
        if layer.editable and hasattr(layer, "current_size"):
            guard(layer, self._restyle, self.session.layout.diameter)

    def _restyle(self, **changes: int) -> None:
        display = self.session.display
        if not self._is_drawing and self.is_in_front and display.look != display.look.changed(**changes):
            display.restyle(**changes)

    def _raise(self, *roles: str) -> None:
        for layer in filter(None, map(self.layer, roles)):
            self.viewer.layers.move(self.viewer.layers.index(layer), len(self.viewer.layers))

    def _draw(self, role: str, colouring: Colouring, panel: int, as_points: bool = True) -> None:
        layout = self.session.layout
        shift = panel_shift(layout, panel)
        if self.session.display.hidden:
            colouring = colouring.only(self.session.display.spots_shown)
        is_fresh = self.layer(role) is None or (layout.raster and self.layer(role + OVERVIEW) is None)
        if is_fresh:
            leftovers = list(filter(None, map(self.layer, (role, role + OVERVIEW))))
            for data in layer_data.spot_layers(self.session, role, colouring):
                self._add(data)
            for layer in leftovers:
                self.viewer.layers.remove(layer)
        points, overview, rows = self.layer(role), self.layer(role + OVERVIEW), layout.placed
        assert points is not None
        self._guard(points)  # napari's reader adds the first layers itself
        display = self.session.display
        look = Look() if role == SELECTION else display.look
        has_regions = display.outlined is not None and colouring.domains is not None and role in display.maps
        diameter = layout.diameter * look.size / 100
        if overview is not None and layout.raster:
            zoomed = self._zoomed_rows if as_points else None
            rows = layout.placed[:1] if zoomed is None else zoomed
            if zoomed is None and not has_regions:
                overview.data = layout.raster.paint(colouring.rgba(), look.size / 100)
            overview.name, overview.opacity = overview_name(colouring), look.opacity / 100
            overview.translate = layout.raster.origin_yx * layout.world_scale + shift
            overview.visible = zoomed is None and not has_regions
        if not is_fresh or overview is not None or has_regions or look.size != 100:
            refill(points, self.session, colouring, rows, 0 if has_regions else diameter)
        if (points.current_size, points.opacity) != (diameter, look.opacity / 100):
            points.current_size, points.opacity = diameter, look.opacity / 100
        if not np.array_equal(points.translate, shift):
            points.translate = shift
        if role == VALUES and points.face_colorbar.visible != (self._n_panels == 1):
            points.face_colorbar.visible = points.face_colorbar.box = self._n_panels == 1
        if not points.visible:
            points.visible = True


def _role_of(layer: Layer) -> str:
    """A large sample's overview has the role of its points."""
    return str(layer.metadata.get(ROLE, "")).removesuffix(OVERVIEW)
