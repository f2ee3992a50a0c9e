"""The layers of one session, found by their roles.

Users can delete layers at any time, so none is assumed to be as it was left. One that is not needed is hidden and
used again later, because napari collects all garbage on removing a layer, which holds the window for half a second.
"""

from typing import Any

import numpy as np
from napari.layers import Layer

from napari_adept.layers.layer_data import LayerData
from napari_adept.layers.names import (
    OVERVIEW,
    ROLE,
    SESSION,
)
from napari_adept.layers.points import guard
from napari_adept.session.session import Session


def role_of(layer: Layer) -> str:
    """A large sample's overview has the role of its points."""
    return str(layer.metadata.get(ROLE, "")).removesuffix(OVERVIEW)


class OwnLayers:
    def __init__(self, session: Session, viewer: Any) -> None:
        self.session, self.viewer, self.is_in_front, self._is_drawing = session, viewer, False, False

    @property
    def layers(self) -> list[Layer]:
        return [layer for layer in self.viewer.layers if layer.metadata.get(SESSION) is self.session]

    def layer(self, role: str) -> Layer | None:
        return next((layer for layer in self.layers if layer.metadata.get(ROLE) == role), None)

    def _add(self, data: LayerData) -> Layer:
        layer = self.viewer.add_layer(Layer.create(*data))
        self._guard(layer)
        return layer

    def _add_underneath(self, data: LayerData) -> Layer:
        self.viewer.layers.move(self.viewer.layers.index(layer := self._add(data)), 0)
        return layer

    def _guard(self, layer: Layer) -> None:
        if layer.editable and hasattr(layer, "current_size"):
            guard(layer, self._restyle, self.session.layout.diameter)

    def _restyle(self, **changes: int) -> None:
        display = self.session.display
        if not self._is_drawing and self.is_in_front and display.look != display.look.changed(**changes):
            display.restyle(**changes)

    def _hide(self, *roles: str) -> None:
        for layer in filter(None, map(self.layer, roles)):
            layer.visible = False

    def _remove(self, *roles: str) -> None:
        for layer in filter(None, map(self.layer, roles)):
            self.viewer.layers.remove(layer)

    def _raise(self, *roles: str) -> None:
        layers = [layer for layer in map(self.layer, roles) if layer is not None and layer.visible]
        for layer in layers if layers != list(self.viewer.layers)[-len(layers) :] else ():
            self.viewer.layers.move(self.viewer.layers.index(layer), len(self.viewer.layers))

    def _write(self, text_layer: LayerData) -> None:
        places, options, _ = text_layer
        if (layer := self.layer(options["metadata"][ROLE])) is None:
            self._add(text_layer)
            return
        layer.visible = True  # first, or napari would look for the texts of the former places
        if not np.array_equal(layer.data, places):
            layer.text = {"string": {"constant": ""}}
            layer.data, layer.size = places, 0
        layer.text = options["text"]
