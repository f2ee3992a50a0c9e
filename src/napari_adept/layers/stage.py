"""Keeps a document's layers up to date in a viewer.

Users can delete layers and points at any time, so layers are found by their role and refilled from the
AnnData, never assumed to be as they were left.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from napari.layers import Layer

from napari_adept.data import keys
from napari_adept.data.source import set_source, source
from napari_adept.layers.document import Document
from napari_adept.layers.genes import gene_colouring, sae_colourings
from napari_adept.layers.layer_data import LayerData, overview_name, point_features, units
from napari_adept.layers.names import (
    CAPTIONS,
    DOCUMENT,
    DOMAINS,
    IMAGE,
    LASSO,
    OVERVIEW,
    ROLE,
    SELECTION,
    SPOTS,
    inert,
)
from napari_adept.maps.colouring import Colouring
from napari_adept.maps.layout import MOST_POINTS

_VALUES = "values"
_PANEL_GAP = 1.15
_VIEW_MARGIN = 1.3
_SELECTED_COLOR = "#ff00c8"


def stage_of(document: Document, viewer: Any) -> "Stage":
    if document.stage is None or document.stage.viewer is not viewer:
        document.stage = Stage(document, viewer)
    return document.stage


class Stage:
    def __init__(self, document: Document, viewer: Any) -> None:
        self.document, self.viewer = document, viewer
        self._showing: dict[str, Colouring] = dict([document.opening_colouring()])
        self._zoomed_rows: np.ndarray | None = None
        """Of a large sample, the spots drawn as points; None while the overview stands in for them."""
        self.is_in_front = False
        self._missed_a_change = False
        document.domains_changed.connect(self.show_domains)
        document.selection_changed.connect(self._show_selection)

    @property
    def layers(self) -> list[Layer]:
        return [layer for layer in self.viewer.layers if layer.metadata.get(DOCUMENT) is self.document]

    def layer(self, role: str) -> Layer | None:
        return next((layer for layer in self.layers if layer.metadata.get(ROLE) == role), None)

    def open(self) -> None:
        self.clear_the_way()
        for data in self.document.opening_layers():
            self._add(data)
        self.is_in_front = True
        self.fit()

    def clear_the_way(self) -> None:
        """Hide other samples, and set the overlays for this one."""
        ours = [layer for layer in self.viewer.layers if DOCUMENT in layer.metadata]
        # napari drops the scale bar's unit unless every layer has the same, hidden ones too.
        for layer in ours:
            layer.units = units(self.document.layout)
        for layer in ours:
            if (other := layer.metadata[DOCUMENT]) is not self.document:
                stage_of(other, self.viewer).is_in_front = layer.visible = False
        overlays = self.viewer.canvas.overlays
        overlays.scale_bar.visible, overlays.scale_bar.box = self.document.layout.microns is not None, True
        overlays.text.visible, self.viewer.tooltip.visible = False, True

    def bring_forward(self) -> None:
        if self.is_in_front:
            return
        self.clear_the_way()
        self.is_in_front = True
        if self._missed_a_change:
            self.show(self._showing)
        for layer in self.layers:
            role = layer.metadata.get(ROLE, "")
            if (role.startswith(IMAGE) and len(self._showing) == 1) or role.removesuffix(OVERVIEW) in self._showing:
                layer.visible = True
        self._caption()
        self.fit()

    def fit(self) -> None:
        if visible := [layer for layer in self.layers if layer.visible]:
            self.viewer.fit_to_view(layers=visible, margin=0.05 if len(self._showing) == 1 else 0.2)
        self.follow_camera()

    def show_domains(self) -> None:
        colouring = self.document.domains_colouring()
        self.show({DOMAINS: colouring} if colouring else {SPOTS: self.document.spots_colouring()})

    def withdraw_preview(self) -> None:
        self.show_domains()
        if self.document.domains is None and self.layer(SPOTS) is not None:
            self.remove(DOMAINS, DOMAINS + OVERVIEW)

    def show_values(self, colouring: Colouring) -> None:
        self.show({_VALUES: colouring})

    def show_gene(self, gene: str, kind: str) -> None:
        self.show({_VALUES: gene_colouring(self.document, gene, kind)}, {"gene": gene, "kind": kind})

    def show_sae_gene(self, gene: str, with_dropouts: bool) -> None:
        self.show(sae_colourings(self.document, gene, with_dropouts), {"gene": gene, "kind": keys.SAE_IMPUTE})

    def show(self, colourings: Mapping[str, Colouring], view: dict[str, str] | None = None) -> None:
        """Show these in place of whatever was on the spots; several stand side by side.

        `view` is saved with the result, so that it reopens on the same gene.
        """
        if not self.layers:
            return
        if view or source(self.document.adata).get("view"):
            set_source(self.document.adata, view=view or {})
        rearranged = len(colourings) != len(self._showing)
        self._showing, self._missed_a_change = dict(colourings), not self.is_in_front
        if not self.is_in_front:
            return
        if len(colourings) > 1:
            self._zoomed_rows = None
        for layer in self.layers:
            role = layer.metadata.get(ROLE, "").removesuffix(OVERVIEW)
            if role.startswith(IMAGE):
                if rearranged:  # an image under one panel only would make them hard to compare
                    layer.visible = len(colourings) == 1
            elif role not in (*colourings, SELECTION, LASSO) and layer.visible:
                layer.visible = False
        for panel, (role, colouring) in enumerate(colourings.items()):
            self._draw(role, colouring, panel)
        self._caption()
        self._raise(SELECTION + OVERVIEW, SELECTION, LASSO)
        if self.viewer.layers.selection.active is not self.layer(LASSO) or self.layer(LASSO) is None:
            self.viewer.layers.selection.active = self.layer(next(iter(colourings)))
        if rearranged:
            self.fit()

    def refresh_images(self) -> None:
        for layer in self.layers:
            if layer.metadata.get(ROLE, "").startswith(IMAGE):
                self.viewer.layers.remove(layer)
        for data in self.document.image_layers():
            self.viewer.layers.move(self.viewer.layers.index(self._add(data)), 0)
        self.viewer.layers.selection.active = self.layer(next(iter(self._showing)))

    def realign_images(self) -> None:
        for _, options, _ in self.document.image_layers():
            if (layer := self.layer(options["metadata"][ROLE])) is not None:
                layer.affine = options["affine"]

    def start_lasso(self) -> Layer:
        if (layer := self.layer(LASSO)) is None:
            layout = self.document.layout
            options = {"name": "Lasso", "scale": (layout.world_scale,) * 2, "units": units(layout), "ndim": 2}
            style = {
                "edge_color": _SELECTED_COLOR,
                "edge_width": layout.diameter / 3,
                "face_color": "#ffffff20",
            }
            layer = self._add(self.document.tagged((None, options | style, "shapes"), LASSO))
        layer.visible, self.viewer.layers.selection.active, layer.mode = True, layer, "add_polygon_lasso"
        return layer

    def remove(self, *roles: str) -> None:
        for layer in filter(None, map(self.layer, roles)):
            self.viewer.layers.remove(layer)

    def follow_camera(self) -> None:
        """For a large sample: real points where few enough are in view, and otherwise the overview."""
        layout = self.document.layout
        if not layout.is_large:
            return
        camera, centres = self.viewer.scene.camera, layout.yx[layout.placed]
        reach = _VIEW_MARGIN * np.array(self.viewer.canvas.size) / 2 / camera.zoom / layout.world_scale
        in_view = layout.placed[
            (np.abs(centres - np.array(camera.center[-2:]) / layout.world_scale) < reach).all(axis=1)
        ]
        rows = in_view if 0 < len(in_view) <= MOST_POINTS and len(self._showing) == 1 else None
        if rows is None and self._zoomed_rows is None:
            return
        self._zoomed_rows = rows
        for panel, (role, colouring) in enumerate(self._showing.items()):
            if (layer := self.layer(role)) is not None and layer.visible:
                self._draw(role, colouring, panel)

    def _add(self, data: LayerData) -> Layer:
        return self.viewer.add_layer(Layer.create(*data))

    def _raise(self, *roles: str) -> None:
        for layer in filter(None, map(self.layer, roles)):
            self.viewer.layers.move(self.viewer.layers.index(layer), len(self.viewer.layers))

    def _panel_shift(self, panel: int) -> np.ndarray:
        """In world (y, x). Panels stand two to a row."""
        layout = self.document.layout
        return np.array(divmod(panel, 2)) * np.ptp(layout.box, axis=0)[::-1] * _PANEL_GAP * layout.world_scale

    def _draw(self, role: str, colouring: Colouring, panel: int, as_points: bool = True) -> None:
        layout, shift = self.document.layout, self._panel_shift(panel)
        is_fresh = self.layer(role) is None or (layout.is_large and self.layer(role + OVERVIEW) is None)
        if is_fresh:
            leftovers = list(filter(None, map(self.layer, (role, role + OVERVIEW))))
            for data in self.document.spot_layers(role, colouring):
                self._add(data)
            for layer in leftovers:
                self.viewer.layers.remove(layer)
        points, overview, rows = self.layer(role), self.layer(role + OVERVIEW), layout.placed
        assert points is not None
        if overview is not None:
            zoomed = self._zoomed_rows if as_points else None
            rows = layout.placed[:1] if zoomed is None else zoomed
            overview.data, overview.name = layout.raster.paint(colouring.rgba()), overview_name(colouring)
            overview.translate = layout.raster.origin_yx * layout.world_scale + shift
            overview.visible = zoomed is None
        if not is_fresh or overview is not None:
            self._refill(points, colouring, rows)
        if not np.array_equal(points.translate, shift):
            points.translate = shift
        if colouring.values is not None and panel != 1 and not points.face_colorbar.visible:
            points.face_colorbar.position = "bottom_right" if panel else "top_right"
            points.face_colorbar.visible = points.face_colorbar.box = True
        if not points.visible:
            points.visible = True

    def _refill(self, points: Layer, colouring: Colouring, rows: np.ndarray) -> None:
        layout = self.document.layout
        if not np.array_equal(points.data, layout.yx[rows]):
            points.selected_data = set()
            points.data = layout.yx[rows]
            points.selected_data, points.size = set(), layout.diameter
        points.name = inert(colouring.title)
        points.features = point_features(colouring, self.document.adata.obs_names, rows)
        if colouring.values is None:
            points.face_color = colouring.rgba()[rows] / 255
        else:
            points.face_contrast_limits = colouring.limits
            points.refresh_colors(update_color_mapping=False)
        shown = np.ones(len(rows), bool) if colouring.shown is None else colouring.shown[rows]
        if not np.array_equal(points.shown, shown):
            points.shown = shown

    def _caption(self) -> None:
        colourings, text = list(self._showing.values()), self.viewer.canvas.overlays.text
        text.visible, text.box, text.font_size = bool(colourings[0].unit) and len(colourings) == 1, True, 10
        text.position = "top_left"
        text.text = f"{colourings[0].title}: {colourings[0].unit}"
        layout = self.document.layout
        if len(colourings) > 1:
            above = np.array([layout.box[0, 1] - 0.05 * np.ptp(layout.box[:, 1]), layout.box[:, 0].mean()])
            places = [above * layout.world_scale + self._panel_shift(panel) for panel in range(len(colourings))]
            titles = [colouring.title for colouring in colourings]
            style = {"string": titles, "color": "#e69f00", "size": 9}
            options = {
                "name": "Captions",
                "text": style,
                "size": 0,
                "face_color": "transparent",
                "border_width": 0,
                "units": units(layout),
            }
            if (layer := self.layer(CAPTIONS)) is not None and np.array_equal(layer.data, places):
                layer.text, layer.visible = style, True
            else:
                self.remove(CAPTIONS)
                self._add(self.document.tagged((np.array(places), options, "points"), CAPTIONS))

    def _show_selection(self) -> None:
        selection, active = self.document.selection, self.viewer.layers.selection.active
        if not selection.any() or not self.layers:
            self.remove(SELECTION, SELECTION + OVERVIEW)
            return
        colouring = Colouring.of_spots("Selection", len(selection), _SELECTED_COLOR).only(selection)
        self._draw(SELECTION, colouring, 0, as_points=False)
        self.viewer.layers.selection.active = active
