"""Corrections that act on lassoed spots."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from qtpy.QtWidgets import QVBoxLayout

from napari_adept import analysis
from napari_adept.widgets.explore.tab import Tab
from napari_adept.widgets.parts import Text, button, chooser, fill, row, set_choices, stack

if TYPE_CHECKING:
    from napari_adept.session.session import Session
    from napari_adept.widgets.workspace import Workspace


class EditTab(Tab):
    needs_domains = False

    def __init__(self, workspace: Workspace, session: Session) -> None:
        super().__init__(workspace, session)
        self.status, self.target = Text(), chooser()
        self.target.setEditable(True)
        self.target.setToolTip("A domain, or a new name")
        self._assigning = row(button("Assign to", self._assign), self.target)
        exclude = button(
            "Exclude them",
            lambda: self._exclude(self.session.display.selection),
            "A fold or debris: left out of every later run, map and table",
        )
        crop = button(
            "Keep only them", lambda: self._exclude(~self.session.display.selection), "Exclude everything else"
        )
        self._acting = stack(self._assigning, row(exclude, crop))
        self._restore = button("Include all spots again", partial(self._exclude, None))
        selecting = row(
            button("Lasso", self.start_lasso, "Draw round spots on the tissue"),
            button("Clear selection", self.clear_selection),
        )
        fill(QVBoxLayout(self), selecting, self.status, self._acting, self._restore, None)

    def refresh(self) -> None:
        domains = self.session.run.domains
        set_choices(self.target, domains.names if domains else [])
        self._assigning.setEnabled(domains is not None)
        self.on_selection()

    def on_selection(self) -> None:
        n_selected, n_excluded = self.session.display.selection.sum(), self.session.sample.excluded.sum()
        selected = (
            f"{n_selected:,} spots are selected." if n_selected else "Click Lasso, then draw round spots on the tissue."
        )
        self.status.say(f"{selected} {n_excluded:,} are excluded." if n_excluded else selected)
        self._acting.setEnabled(bool(n_selected))
        self._restore.setEnabled(bool(n_excluded))

    def _assign(self) -> None:
        if name := self.target.currentText().strip():
            change = partial(analysis.edits.reassign, spots=self.session.display.selection, name=name)
            self.attempt(self.session.edit, change, "assignment")
            self.clear_selection()

    def _exclude(self, spots: np.ndarray | None) -> None:
        already = self.session.sample.excluded
        self.attempt(self.session.exclude, np.zeros_like(already) if spots is None else already | spots)
        self.clear_selection()
