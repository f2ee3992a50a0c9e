"""Keeps a session's layers up to date in a viewer: which maps are drawn, when, and what the user does to them."""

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
from napari_adept.layers.map_layers import MapLayers
from napari_adept.layers.names import (
    BACKDROP,
    CAPTIONS,
    IMAGE,
    LASSO,
    OVERVIEW,
    REGIONS,
    SECTION_NAMES,
    SELECTION,
    SESSION,
    SURFACE,
)
from napari_adept.layers.own_layers import role_of
from napari_adept.layers.pointer import choose_by_click, spot_at
from napari_adept.maps.colouring import Colouring
from napari_adept.maps.layout import MOST_POINTS
from napari_adept.maps.names import DOMAINS, SPOTS
from napari_adept.session.display import View
from napari_adept.session.revision import Revision
from napari_adept.session.session import Session

_IMAGES_AT_ONCE = 2
_LONGEST_TURN = 0.08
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


class SampleLayers(MapLayers):
    on_view_changed = Signal()
    hovered = Signal(str)

    def __init__(self, session: Session, viewer: Any, later: Callable[[], object]) -> None:
        """`later` is to have `draw_on` called soon."""
        super().__init__(session, viewer)
        self._later, self._needs_fit = later, False
        self._unfinished: Iterator[None] | None = None
        self.on_view: Colouring | None = None
        """The uppermost map that is visible, which the legend describes. Users can show and hide layers too."""
        self.role_on_view = ""
        self._drawn: dict[str, _Drawn] = {}
        self._images, self._images_to_add = session.images, list[str]()
        self._selected: np.ndarray | None = None
        self._hidden: frozenset[str] = frozenset()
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

    def open(self) -> None:
        clear_the_way(self.viewer, self.session)
        self._images_to_add = list(self.session.images)[:-_IMAGES_AT_ONCE]
        for data in layer_data.opening_layers(self.session, list(self.session.images)[-_IMAGES_AT_ONCE:]):
            self._add(data)

    def bring_forward(self) -> None:
        clear_the_way(self.viewer, self.session)
        self.is_in_front, self._n_panels = True, 0
        self._show_images()
        self._selected = None
        self._show()

    def fit(self, also: Sequence[Layer] = ()) -> None:
        """What is shown of this sample fills the canvas."""
        layout, roles = self.session.layout, (IMAGE, BACKDROP, CAPTIONS)
        pictures = [layer for layer in self.layers if layer.visible and role_of(layer).startswith(roles)]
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

    def end_lasso(self) -> None:
        if (layer := self.layer(LASSO)) is not None:
            layer.mode, layer.data, layer.visible = "pan_zoom", [], False
            self._activate_map()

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
        while self._images_to_add:
            self._add_underneath(layer_data.image_layer(self.session, self._images_to_add.pop()))
            yield
        display, maps = self.session.display, self.session.display.maps
        is_rearranged = len(maps) != self._n_panels or self._hidden != display.hidden
        self._n_panels, self._hidden, self._needs_fit = len(maps), display.hidden, self._needs_fit or is_rearranged
        dressing = (BACKDROP, CAPTIONS) if len(maps) > 1 else (SECTION_NAMES,)
        regions = [f"{REGIONS} {panel}" for panel in range(len(maps))] if display.outlined else []
        surfaces = {f"{SURFACE} {n}": (each, n) for n, each in enumerate(maps.values()) if each.surface}
        if len(maps) > 1:
            self._zoomed_rows = None
        for layer in self.layers:
            role = role_of(layer)
            if role.startswith(IMAGE):
                if is_rearranged:  # panels have a backdrop of their own
                    is_hidden = role.removeprefix(IMAGE) in display.hidden and not self.session.sample.shares_image
                    layer.visible = len(maps) == 1 and not is_hidden
            elif role not in (*maps, *surfaces, *regions, SELECTION, LASSO, *dressing) and layer.visible:
                layer.visible = False
        for panel, (role, colouring) in enumerate(maps.items()):
            if panel:
                yield
            yield from self._add_missing(role, colouring)
            self._draw(role, colouring, panel)
            self._drawn[role] = _Drawn(colouring, panel, display.view, display.revision)
        for role, (colouring, panel) in surfaces.items():
            yield
            self._draw_surface(role, colouring, panel)
        for panel, role in enumerate(regions):
            yield
            self._draw_regions(role, panel)
        if len(maps) > 1:
            yield
            yield from self._dress_panels()
        elif self._needs_fit and len(self.session.layout.sections) > 1:
            self._write(layer_data.section_names_layer(self.session))
        self._raise(*surfaces, *regions, SELECTION + OVERVIEW, SELECTION, LASSO)
        if self.viewer.layers.selection.active is not self.layer(LASSO) or self.layer(LASSO) is None:
            self._activate_map()
        if self._needs_fit:
            self._needs_fit = False
            self.fit()
        if SPOTS in maps:  # the run was cancelled or undone
            self._remove(DOMAINS, DOMAINS + OVERVIEW)
        yield from self._draw_selection()

    def _show_images(self) -> None:
        if not self.is_in_front:
            return
        for section, image in self.session.images.items():
            layer, before = self.layer(IMAGE + section), self._images.get(section)
            if before is None or before.levels[0] is not image.levels[0]:
                self._add_underneath(layer_data.image_layer(self.session, section))
                if layer is not None:
                    self.viewer.layers.remove(layer)
                self._activate_map()
            elif layer is not None and before is not image:
                layer.affine = self.session.layout.world_affine(image)
        self._images = self.session.images
        if self._n_panels > 1:
            self._show()

    def _show_selection(self) -> None:
        self._unfinished = self._unfinished or self._draw_selection()
        self.draw_on()

    def _draw_selection(self) -> Iterator[None]:
        while (selection := self.session.display.selection) is not self._selected:
            if selection.any():
                active = self.viewer.layers.selection.active
                colouring = Colouring.of_spots("Selection", len(selection), layer_data.SELECTED_COLOR).only(selection)
                yield from self._add_missing(SELECTION, colouring)
                self._draw(SELECTION, colouring, 0, as_points=False)
                self._raise(SELECTION + OVERVIEW, SELECTION, LASSO)
                self.viewer.layers.selection.active = active
            else:
                self._hide(SELECTION, SELECTION + OVERVIEW)
            self._selected = selection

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
                drawn = self._drawn.get(role := role_of(layer))
                is_stale = {
                    SELECTION: not display.selection.any(),
                    REGIONS: not display.outlined,
                    SURFACE: not any(each.surface for each in display.maps.values()),
                }
                if is_stale.get(role.partition(" ")[0]):
                    layer.visible = False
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
        visible = (role_of(layer) for layer in reversed(self.layers) if layer.visible)
        self.role_on_view = next((role for role in visible if role in self._drawn), "")
        on_view = self._drawn[self.role_on_view].colouring if self.role_on_view else None
        text = self.viewer.canvas.overlays.text
        text.visible = bool(on_view and on_view.scales) and self._n_panels == 1
        if on_view and text.visible:
            text.text, text.position, text.box, text.font_size = (
                ": ".join(filter(None, (on_view.label, on_view.unit))),
                "top_left",
                True,
                10,
            )
        if on_view is not self.on_view:
            self.on_view = on_view
            self.on_view_changed.emit()

    def _activate_map(self) -> None:
        if (layer := self.layer(next(iter(self.session.display.maps)))) is not None:
            self.viewer.layers.selection.active = layer
