"""Draws one map into its layers: as points, as an overview, as regions, or as one of several panels."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from napari_adept.layers import layer_data
from napari_adept.layers.layer_data import overview_name
from napari_adept.layers.names import (
    BACKDROP,
    OVERVIEW,
    REGIONS,
    ROLE,
    SELECTION,
    inert,
)
from napari_adept.layers.own_layers import OwnLayers, role_of
from napari_adept.layers.panels import backgrounds, panel_shift, tissue_picture
from napari_adept.layers.points import refill
from napari_adept.maps.colouring import SURFACE_OPACITY, Colouring
from napari_adept.maps.layout import Raster
from napari_adept.maps.names import PREDICTED, VALUES
from napari_adept.parameters.look import Look
from napari_adept.session.session import Session


class MapLayers(OwnLayers):
    def __init__(self, session: Session, viewer: Any) -> None:
        super().__init__(session, viewer)
        self._n_panels = 0
        self._zoomed_rows: np.ndarray | None = None
        """Of a large sample, the spots drawn as points; None while the overview stands in for them."""
        self._tissue: tuple[object, np.ndarray] | None = None
        self._pictured: dict[str, object] = {}
        """By role, what an image layer was last made from."""

    def _add_missing(self, role: str, colouring: Colouring) -> Iterator[None]:
        """A large sample's two layers are added in turns, and are empty until they are drawn."""
        is_large = self.session.layout.raster is not None
        if self.layer(role) is None or (is_large and self.layer(role + OVERVIEW) is None):
            for data in layer_data.spot_layers(self.session, role, colouring, is_empty=is_large):
                if self.layer(data[1]["metadata"][ROLE]) is None:
                    self._make_way_for(inert(colouring.title), overview_name(colouring), role=role)
                    self._add(data)
                    yield from [None] * is_large

    def _make_way_for(self, *names: str, role: str) -> None:
        """napari would number a layer whose name a hidden one has."""
        for other in self.layers:
            if role_of(other) != role and other.name in names:
                other.name = f"{other.name}, earlier"

    def _draw(self, role: str, colouring: Colouring, panel: int, as_points: bool = True) -> None:
        layout = self.session.layout
        shift = panel_shift(layout, panel)
        if self.session.display.hidden:
            colouring = colouring.only(self.session.display.spots_shown)
        self._make_way_for(inert(colouring.title), overview_name(colouring), role=role)
        points, overview, rows = self.layer(role), self.layer(role + OVERVIEW), layout.placed
        if points is None:
            return
        self._guard(points)  # napari's reader adds the first layers itself
        display = self.session.display
        look = Look() if role == SELECTION else display.look
        has_regions = display.outlined is not None and colouring.domains is not None
        is_covered = (has_regions or colouring.surface is not None) and role in display.maps
        diameter = layout.diameter * look.size / 100
        if overview is not None and layout.raster:
            zoomed = self._zoomed_rows if as_points else None
            rows = layout.placed[:1] if zoomed is None else zoomed
            if zoomed is None and not is_covered:
                overview.data = layout.raster.paint(colouring.rgba(), look.size / 100)
            overview.name, overview.opacity = overview_name(colouring), look.opacity / 100
            overview.translate = layout.raster.origin_yx * layout.world_scale + shift
            overview.visible = zoomed is None and not is_covered
        refill(points, self.session, colouring, rows, 0 if is_covered else diameter)
        if (points.current_size, points.opacity) != (diameter, look.opacity / 100):
            points.current_size, points.opacity = diameter, look.opacity / 100
        if not np.array_equal(points.translate, shift):
            points.translate = shift
        if role == VALUES and points.face_colorbar.visible != (self._n_panels == 1):
            points.face_colorbar.visible = points.face_colorbar.box = self._n_panels == 1
        if not points.visible:
            points.visible = True

    def _draw_regions(self, role: str, panel: int) -> None:
        display = self.session.display
        assert display.outlined is not None
        (regions, domains), is_own = display.outlined, next(iter(display.maps.values())).domains is not None
        made_from = regions, domains.colors, is_own and display.look.fills_regions

        def paint() -> np.ndarray:
            first = self.layer(f"{REGIONS} 0") if panel else None
            return regions.paint(*made_from[1:]) if first is None else first.data

        layer = self._picture(role, made_from, paint, regions.areas, panel)
        layer.name = f"Domain regions{f' ({PREDICTED})' * bool(regions.verdict)}{f' {panel + 1}' * bool(panel)}"
        layer.opacity = display.look.opacity / 100 if is_own else 1

    def _draw_surface(self, role: str, colouring: Colouring, panel: int) -> None:
        display, surface = self.session.display, colouring.surface
        assert surface is not None
        hidden = [n for n, section in enumerate(self.session.layout.sections) if section.name in display.hidden]
        layer = self._picture(role, (surface, hidden), partial(surface.paint, hidden), surface.raster, panel)
        self._make_way_for(inert(colouring.label), role=role)
        layer.name, layer.opacity = inert(colouring.label), SURFACE_OPACITY * display.look.opacity / 100

    def _picture(self, role: str, made_from: object, paint: Callable[[], np.ndarray], areas: Raster, panel: int) -> Any:
        layout = self.session.layout
        if (layer := self.layer(role)) is None:
            layer = self._add(layer_data.picture_layer(self.session, role, paint(), areas))
        elif self._pictured.get(role) != made_from:
            layer.data, layer.scale = paint(), (areas.pixel_size * layout.world_scale,) * 2
        self._pictured[role] = made_from
        layer.translate, layer.visible = areas.origin_yx * layout.world_scale + panel_shift(layout, panel), True
        return layer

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
                backdrop = self._add_underneath(layer_data.backdrop_layer(session, pixels))
            else:
                backdrop.data = pixels
            self._pictured[BACKDROP] = made_from
        backdrop.visible = True
        yield
        self._write(layer_data.captions_layer(session))
