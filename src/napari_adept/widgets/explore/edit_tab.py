"""Corrections that act on lassoed spots."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from qtpy.QtWidgets import QVBoxLayout

from napari_adept.widgets import backend
from napari_adept.widgets.explore.tab import Tab
from napari_adept.widgets.parts import Text, button, chooser, fill, row, set_choices, stack

if TYPE_CHECKING:
    from napari_adept.widgets.explore.panel import ExplorePanel


class EditTab(Tab):
    needs_domains = False

    def __init__(self, panel: ExplorePanel) -> None:
        super().__init__(panel)
        self.status, self.target = Text(), chooser()
        self.target.setEditable(True)
        self.target.setToolTip("A domain, or a new name")
        self._assigning = row(button("Assign to", self._assign), self.target)
        exclude = button(
            "Exclude them",
            lambda: self._exclude(self.document.selection),
            "A fold or debris: left out of every later run",
        )
        crop = button("Keep only them", lambda: self._exclude(~self.document.selection), "Exclude everything else")
        self._acting = stack(self._assigning, row(exclude, crop))
        self._restore = button("Include all spots again", partial(self._exclude, None))
        selecting = row(
            button("Lasso", panel.start_lasso, "Draw round spots on the tissue"),
            button("Clear selection", panel.clear_selection),
        )
        fill(QVBoxLayout(self), selecting, self.status, self._acting, self._restore, None)

    def refresh(self) -> None:
        domains = self.document.domains
        set_choices(self.target, domains.names if domains else [])
        self._assigning.setEnabled(domains is not None)
        self.on_selection()

    def on_selection(self) -> None:
        n_selected, n_excluded = (
            self.document.selection.sum(),
            backend.excluded_spots(self.document.adata).sum(),
        )
        selected = (
            f"{n_selected:,} spots are selected." if n_selected else "Click Lasso, then draw round spots on the tissue."
        )
        self.status.say(f"{selected} {n_excluded:,} are excluded." if n_excluded else selected)
        self._acting.setEnabled(bool(n_selected))
        self._restore.setEnabled(bool(n_excluded))

    def _assign(self) -> None:
        if name := self.target.currentText().strip():
            self.edit(partial(backend.reassign, spots=self.document.selection, name=name))
            self.panel.clear_selection()

    def _exclude(self, spots: np.ndarray | None) -> None:
        already = backend.excluded_spots(self.document.adata)
        self.panel.runner.attempt(
            partial(self.document.exclude, np.zeros_like(already) if spots is None else already | spots)
        )
        self.panel.clear_selection()
