"""Maps of quality, each with a histogram and a threshold that excludes."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from magicgui.widgets import FloatSpinBox
from qtpy.QtWidgets import QVBoxLayout

from napari_adept import figures
from napari_adept.widgets.explore.tab import Tab
from napari_adept.widgets.form import wait_for_enter
from napari_adept.widgets.parts import Chooser, Text, button, fill, row
from napari_adept.widgets.plot import Plot

if TYPE_CHECKING:
    import pandas as pd

    from napari_adept.session.session import Session
    from napari_adept.widgets.workspace import Workspace

_MITOCHONDRIAL, _CONFIDENCE = "mitochondrial share", "confidence"
_FAR = 1e9


class QualityTab(Tab):
    needs_domains = False

    def __init__(self, workspace: Workspace, session: Session) -> None:
        super().__init__(workspace, session)
        self._unit, self._values, self._is_marking = session.sample.unit, np.empty(0), False
        self.measure, self.side = Chooser(self.refresh), Chooser(self._mark).offer(["below", "above"])
        self.threshold = wait_for_enter(FloatSpinBox(min=0, max=_FAR, step=0.01))
        self.threshold.native.setStepType(self.threshold.native.StepType.AdaptiveDecimalStepType)
        self.threshold.changed.connect(self._mark)
        self.note, self.plot = Text(), Plot(workspace, 240)
        self.plot.setMaximumHeight(380)
        self.plot.on_mouse(clicked=self._on_click)
        self.exclude_button = button("Exclude", self._exclude, "They are left out of every later run, map and table")
        self._restore = button(f"Include all {self._unit} again", self.include_all)
        choosing = row(f"Mark the {self._unit}", self.side, self.threshold)
        fill(
            QVBoxLayout(self),
            self.measure,
            self.plot,
            choosing,
            self.note,
            row(self.exclude_button, self._restore),
            None,
        )
        self.layout().setStretchFactor(self.plot, 1)

    def refresh(self) -> None:
        self._restore.enabled = bool(self.session.sample.excluded.any())
        self.session.analyses.quality(self._show)

    def hideEvent(self, event: Any) -> None:
        super().hideEvent(event)
        self._is_stale = True
        self._unmark()

    def _show(self, table: pd.DataFrame) -> None:
        one, confidence = self._unit[:-1], self.session.run.confidence
        titles = {
            "counts": f"Counts per {one}",
            "genes": f"Genes per {one}",
            _MITOCHONDRIAL: "Mitochondrial counts (%)",
        }
        offered = {name: titles[name] for name in table} | ({} if confidence is None else {_CONFIDENCE: "Confidence"})
        name, before = self.measure.offer(offered).value, self._values
        if name == _CONFIDENCE and confidence is not None:
            self._values = confidence
            self.session.display.show_confidence()
        else:
            self._values = table[name].to_numpy(np.float64) * (100 if name == _MITOCHONDRIAL else 1)
            self.session.display.show_values(offered[name], self._values, "")
        if not np.array_equal(before, self._values, equal_nan=True):  # it starts where it marks nothing
            self.side.value = "above" if name == _MITOCHONDRIAL else "below"
            with self.threshold.changed.blocked():
                self.threshold.value = np.ceil(np.nanmax(self._values)) if name == _MITOCHONDRIAL else 0
        self._mark()

    def _on_click(self, _: object, place: np.ndarray) -> None:
        self.threshold.value = float(f"{max(0, place[0]):.3g}")

    @property
    def _marked(self) -> np.ndarray:
        is_beyond = np.less if self.side.value == "below" else np.greater
        return is_beyond(self._values, self.threshold.value) & ~self.session.sample.excluded

    def _mark(self) -> None:
        if not len(self._values):
            return
        marked, title = self._marked, self.measure.current_choice
        included = self._values[~self.session.sample.excluded & np.isfinite(self._values)]
        cut = self.threshold.value, self.side.value == "below"
        self.plot.present(partial(figures.draw_histogram, included, title, self._unit, *cut), title)
        self.exclude_button.enabled = bool(marked.any())
        self.exclude_button.text = f"Exclude {marked.sum():,} {self._unit}"
        self.note.say(f"The median is {np.median(included):,.4g}. Click in the histogram to set the threshold.")
        if marked.any() and self.isVisible():
            self._is_marking = True
            self.session.display.select(marked)
        else:
            self._unmark()

    def _unmark(self) -> None:
        if self._is_marking:
            self._is_marking = False
            self.session.display.clear_selection()

    def _exclude(self) -> None:
        self.attempt(self.session.exclude, self.session.sample.excluded | self._marked)
