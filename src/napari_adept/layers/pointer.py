"""What the mouse does on the tissue, whichever layer is selected and however far the view is zoomed out."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from napari_adept.layers.panels import panel_shift
from napari_adept.session.session import Session

_REACH_PIXELS, _CLICK_PIXELS = 6, 4


def spot_at(session: Session, viewer: Any, world_yx: Any) -> int | None:
    layout, display = session.layout, session.display
    reach = max(layout.diameter, _REACH_PIXELS / viewer.scene.camera.zoom / layout.world_scale)
    for panel in range(len(display.maps)):
        xy = ((np.array(world_yx[-2:]) - panel_shift(layout, panel)) / layout.world_scale)[::-1]
        if (spot := layout.spot_near(xy, reach)) is not None and session.sample.sections[spot] not in display.hidden:
            return spot
    return None


def choose_by_click(session: Session, viewer: Any, event: Any) -> Iterator[None]:
    """A mouse drag callback. A drag pans, and a click with a drawing tool belongs to that tool."""
    active, start, moved = viewer.layers.selection.active, np.array(event.pos), 0.0
    if event.button != 1 or viewer.dims.ndisplay != 2 or (active is not None and active.mode != "pan_zoom"):
        return
    yield
    while event.type == "mouse_move":
        moved = max(moved, np.abs(event.pos - start).max())
        yield
    if moved <= _CLICK_PIXELS:
        adds = any(key in event.modifiers for key in ("Control", "Shift", "Meta"))
        session.display.choose_at(spot_at(session, viewer, event.position), adds)
