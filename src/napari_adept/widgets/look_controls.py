"""How the domains and the genes are drawn."""

from __future__ import annotations

from functools import partial
from typing import Any

from magicgui.widgets import FloatSpinBox
from qtpy.QtWidgets import QVBoxLayout, QWidget

from napari_adept.parameters.look import Look
from napari_adept.widgets.form import LiveForm, labelled, wait_for_enter
from napari_adept.widgets.legend import Legend
from napari_adept.widgets.parts import Chooser, button, fill, heading, row, stack, timer
from napari_adept.widgets.workspace import Workspace

_FAR = 1e9


class LookControls(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self._changes = workspace, dict[str, Any]()
        self._due = timer(self, 20, self._apply)  # a slider reports faster than a map is drawn
        self.tissue = LiveForm(
            Look, ("follows_image", "domain_style", "size", "opacity", "outlines_over_genes"), self._change
        )
        self.scale = LiveForm(Look, ("palette", "is_log", "hides_zeros"), self._change)
        self.subject = Chooser(self._refresh)
        self.low, self.high = (
            wait_for_enter(FloatSpinBox(label=label, min=-_FAR, max=_FAR, step=0.001)) for label in ("From", "to")
        )
        for end in (self.low, self.high):
            end.native.setStepType(end.native.StepType.AdaptiveDecimalStepType)
            end.native.setMinimumWidth(90)
            end.changed.connect(self._set_limits)
        self._automatic = button("Automatic", partial(self._ask_for, None), "Let the limits follow the values")
        ends = labelled([self.low, self.high], "horizontal")
        self._limits = stack(row("Limits of", self.subject, self._automatic), ends)
        fill(
            QVBoxLayout(self),
            self.tissue.container,
            Legend(workspace),
            heading("Colour scale"),
            self.scale.container,
            self._limits,
            None,
        )
        for signal in (workspace.session_changed, workspace.view_changed):
            signal.connect(self._refresh)
        self._refresh()

    def _change(self, **changes: Any) -> None:
        self._changes |= changes
        if not self._due.isActive():
            self._due.start()

    def _apply(self) -> None:
        changes, self._changes = self._changes, {}
        if session := self._workspace.session:
            display = session.display
            display.restyle(**changes)
            if "domain_style" in changes and next(iter(display.maps.values())).domains is None:
                display.show_domains()

    def _refresh(self) -> None:
        session = self._workspace.session
        self.setEnabled(session is not None)
        look = (session.display.look if session else Look()).changed(**self._changes)
        for form in (self.tissue, self.scale):
            form.show(look)
        maps = session.display.maps.values() if session else ()
        limits = {each.subject: each.limits for shown in maps for each in shown.scales if each.subject}
        self.subject.offer(list(limits))
        self._limits.setEnabled(bool(limits))
        self._automatic.enabled = self.subject.value in look.limits
        for end, value in zip((self.low, self.high), limits.get(self.subject.value, (0, 1))):
            with end.changed.blocked():
                end.value = value

    def _set_limits(self) -> None:
        self._ask_for((self.low.value, self.high.value))

    def _ask_for(self, limits: tuple[float, float] | None) -> None:
        if session := self._workspace.session:
            session.jobs.attempt(partial(session.display.set_limits, self.subject.value, limits))
