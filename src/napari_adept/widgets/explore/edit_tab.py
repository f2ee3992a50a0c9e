"""Corrections that act on lassoed spots."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from qtpy.QtWidgets import QVBoxLayout

from napari_adept import analysis
from napari_adept.widgets.explore.tab import Tab
from napari_adept.widgets.parts import Chooser, Text, button, fill, row, stack, text_box

if TYPE_CHECKING:
    from napari_adept.session.session import Session
    from napari_adept.widgets.workspace import Workspace


class EditTab(Tab):
    needs_domains = False

    def __init__(self, workspace: Workspace, session: Session) -> None:
        super().__init__(workspace, session)
        self.status, self.target, self.new_name = Text(), Chooser(), text_box("Its name")
        self.new_name.native.returnPressed.connect(self._make_domain)
        self._assigning = stack(
            row(button("Move them to the domain", lambda: self._assign(self.target.value)), self.target),
            row(button("Make them a new domain", self._make_domain), self.new_name),
        )
        exclude = button(
            "Exclude them",
            lambda: self._exclude(self.session.display.selection),
            "A fold or debris: left out of every later run, map and table",
        )
        crop = button(
            "Keep only them", lambda: self._exclude(~self.session.display.selection), "Exclude everything else"
        )
        self._acting = stack(self._assigning, row(exclude, crop))
        self._restore = button(f"Include all {session.sample.unit} again", self.include_all)
        selecting = row(button("Lasso", self.start_lasso), button("Clear selection", self.clear_selection))
        fill(QVBoxLayout(self), selecting, self.status, self._acting, self._restore, None)

    def refresh(self) -> None:
        domains = self.session.run.domains
        self.target.offer(domains.names if domains else [])
        self._assigning.setEnabled(domains is not None)
        self.on_selection()

    def on_selection(self) -> None:
        sample = self.session.sample
        n_selected, n_excluded = self.session.display.selection.sum(), sample.excluded.sum()
        how = f"Click Lasso, then draw round {sample.unit} on the tissue."
        selected = f"{n_selected:,} {sample.unit} are selected." if n_selected else how
        self.status.say(f"{selected} {n_excluded:,} are excluded." if n_excluded else selected)
        self._acting.setEnabled(bool(n_selected))
        self._restore.enabled = bool(n_excluded)

    def _make_domain(self) -> None:
        if name := self.new_name.value.strip():
            self.new_name.value = ""
            self._assign(name)
        else:
            self.session.jobs.say("The new domain needs a name: type one beside the button.", is_problem=True)

    def _assign(self, name: str) -> None:
        change = partial(analysis.edits.reassign, spots=self.session.display.selection, name=name)
        self.attempt(self.session.edit, change, "assignment")
        self.clear_selection()

    def _exclude(self, spots: np.ndarray) -> None:
        self.attempt(self.session.exclude, self.session.sample.excluded | spots)
        self.clear_selection()
