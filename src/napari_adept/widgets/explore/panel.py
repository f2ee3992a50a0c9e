"""The Explore dock widget."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtWidgets import QTabWidget

from napari_adept.layers.names import LASSO
from napari_adept.widgets import backend
from napari_adept.widgets.explore.compare_tab import CompareTab
from napari_adept.widgets.explore.domains_tab import DomainsTab
from napari_adept.widgets.explore.edit_tab import EditTab
from napari_adept.widgets.explore.export_tab import EXPORT, ExportTab
from napari_adept.widgets.explore.markers_tab import MarkersTab
from napari_adept.widgets.explore.plots_tab import PlotsTab
from napari_adept.widgets.explore.tab import Tab, Table
from napari_adept.widgets.panel import Panel
from napari_adept.widgets.parts import Text, button, row
from napari_adept.widgets.plot import Plot
from napari_adept.widgets.runner import Job
from napari_adept.widgets.sample_bar import ask_and_save

if TYPE_CHECKING:
    import pandas as pd

_TABS = {
    "Domains": DomainsTab,
    "Markers": MarkersTab,
    "Plots": PlotsTab,
    "Compare": CompareTab,
    "Edit": EditTab,
    "Export": ExportTab,
}


class ExplorePanel(Panel):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self._markers: tuple[np.ndarray, list[str], pd.DataFrame] | None = None
        self._stale: set[Tab] = set()
        self.hint, self.tab_bar = Text(), QTabWidget()
        self.tabs: dict[str, Any] = {name: make(self) for name, make in _TABS.items()}
        for name, tab in self.tabs.items():
            tab.layout().setContentsMargins(4, 6, 4, 4)
            self.tab_bar.addTab(tab, name)
        self.tab_bar.setStyleSheet("QTabBar::tab { padding: 4px 3px; min-width: 0 }")
        self.tab_bar.currentChanged.connect(self._refresh_tab)
        self.undo_button, self.redo_button = (
            button(text, partial(self._step, text == "Undo")) for text in ("Undo", "Redo")
        )
        self.save_button = button("Save…", partial(ask_and_save, self))
        self.lay_out(self.hint, self.tab_bar, row(self.undo_button, self.redo_button, self.save_button), self.runner)

    def showEvent(self, event: Any) -> None:
        super().showEvent(event)
        self._refresh_tab()

    def on_document(self) -> None:
        self._markers = None

    def on_domains(self) -> None:
        self.runner.drop("Markers", "Plot", "Compare", "Split")
        self._stale = set(self.tabs.values())
        self.update_controls()
        self._refresh_tab()

    def on_selection(self) -> None:
        for tab in set(self.tabs.values()) - self._stale:
            tab.on_selection()

    def update_controls(self) -> None:
        document = self.document
        has_domains = document is not None and document.domains is not None
        # An export reads the labels as it goes, so they must hold still.
        is_open = document is not None and not self.runner.has(EXPORT) and not self.runner.has("Save")
        self.hint.say("" if has_domains else "Open a sample and click Run in the ADEPT widget, then come back here.")
        for tab in self.tabs.values():
            tab.setEnabled(is_open and (has_domains or not tab.needs_domains))
        self.undo_button.setEnabled(is_open and document is not None and document.history.can_undo)
        self.redo_button.setEnabled(is_open and document is not None and document.history.can_redo)
        self.save_button.setEnabled(is_open)

    def with_markers(self, show: Callable[[pd.DataFrame], None]) -> None:
        """Markers are tested again only when spots have changed domain."""
        if self.document is None or (domains := self.document.domains) is None or len(domains.names) < 2:
            return
        if self._markers is not None and np.array_equal(self._markers[0], domains.codes):
            _, names, table = self._markers
            show(
                table
                if names == domains.names
                else table.assign(domain=table["domain"].map(dict(zip(names, domains.names))))
            )
            return

        def keep(table: pd.DataFrame) -> None:
            self._markers = domains.codes, domains.names, table
            show(table)

        self.runner.start(Job("Markers", partial(backend.find_markers, self.document.expression, domains), keep))

    def start_lasso(self) -> None:
        self.stage.start_lasso().events.data.connect(self._on_lasso)

    def clear_selection(self) -> None:
        if self.document is not None:
            self.stage.remove(LASSO)
            self.document.select(np.zeros_like(self.document.selection))

    def _on_lasso(self, event: Any) -> None:
        if self.document is not None and event.action in ("added", "changed", "removed"):
            inside = [backend.inside_outline(self.document.layout.yx, outline) for outline in event.source.data]
            self.document.select(np.any([np.zeros_like(self.document.selection), *inside], axis=0))

    def _step(self, back: bool) -> None:
        assert self.document is not None
        (self.document.history.undo if back else self.document.history.redo)()
        self.document.domains_changed.emit()

    def _refresh_tab(self) -> None:
        tab = self.tab_bar.currentWidget()
        if self.document is None or (tab.needs_domains and self.document.domains is None):
            for table in self.findChildren(Table):
                table.present([], [])
            for plot in self.findChildren(Plot):
                plot.present(None)
        elif self.isVisible() and (
            tab in self._stale or (tab in (self.tabs["Domains"], self.tabs["Markers"]) and self._markers is None)
        ):
            self._stale.discard(tab)
            tab.refresh()
