"""What Explore's tabs share."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from qtpy.QtWidgets import QWidget

from napari_adept.widgets.plot import Plot
from napari_adept.widgets.tables import Table
from napari_adept.widgets.workspace import Workspace

if TYPE_CHECKING:
    from napari_adept.data.domains import Domains
    from napari_adept.session.session import Session


class Tab(QWidget):
    """It belongs to one sample. It is refreshed when it comes into view, and while it is there."""

    needs_domains = True

    def __init__(self, workspace: Workspace, session: Session) -> None:
        super().__init__()
        self.workspace, self.session, self._is_stale = workspace, session, True
        self._signals: list[tuple[Any, Callable[[], None]]] = []
        self.follow(workspace.labels_changed, self._on_labels)
        self.follow(workspace.selection_changed, self._on_selection)
        self.follow(workspace.status_changed, self.on_status)
        self.follow(workspace.view_changed, self.on_view)
        self.follow(workspace.markers_found, self.on_markers)

    def follow(self, signal: Any, slot: Callable[[], None]) -> None:
        signal.connect(slot)
        self._signals.append((signal, slot))

    def retire(self) -> None:
        for signal, slot in self._signals:
            signal.disconnect(slot)
        self.hide()
        self.deleteLater()

    @property
    def domains(self) -> Domains:
        return self.session.run.require_domains()

    def refresh(self) -> None:
        """Show the current domains."""

    def on_selection(self) -> None:
        """The selected spots changed."""

    def on_status(self) -> None:
        """A job began or ended, or something was added to the sample."""

    def on_view(self) -> None:
        """Another map is on view."""

    def on_markers(self) -> None:
        """The markers of all domains have been found."""

    def include_all(self) -> None:
        self.attempt(self.session.exclude, self.session.sample.excluded & False)

    def attempt(self, action: Callable[..., object], *arguments: Any) -> None:
        self.session.jobs.attempt(partial(action, *arguments))

    def start_lasso(self) -> None:
        self.workspace.layers.start_lasso()

    def clear_selection(self) -> None:
        self.workspace.layers.end_lasso()
        self.session.display.clear_selection()

    def showEvent(self, event: Any) -> None:
        super().showEvent(event)
        if self._is_stale:
            self._on_labels()
        else:
            self._on_selection()

    def hideEvent(self, event: Any) -> None:
        super().hideEvent(event)
        self._is_stale |= self.session.analyses.is_busy  # the next tab's job may take its place

    def _on_labels(self) -> None:
        self._is_stale = not self.isVisible()
        if self._is_stale:
            return
        self.setEnabled(self.session.run.domains is not None or not self.needs_domains)
        if self.isEnabled():
            self.refresh()
            return
        for table in self.findChildren(Table):
            table.present(None)
        for plot in self.findChildren(Plot):
            plot.present(None)

    def _on_selection(self) -> None:
        if self.isVisible() and self.isEnabled():
            self.on_selection()
