"""The table of domains, and the corrections that act on whole domains."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QColorDialog, QInputDialog, QVBoxLayout

from napari_adept.data import keys
from napari_adept.layers.names import DOMAINS
from napari_adept.parameters.adept import AdeptParameters
from napari_adept.widgets import backend
from napari_adept.widgets.explore.tab import Tab, Table
from napari_adept.widgets.loading import after_loading
from napari_adept.widgets.parts import button, fill, row, swatch

if TYPE_CHECKING:
    import pandas as pd

    from napari_adept.widgets.explore.panel import ExplorePanel


class DomainsTab(Tab):
    def __init__(self, panel: ExplorePanel) -> None:
        super().__init__(panel)
        self.table = Table(260)
        self.table.setToolTip("Click to show a domain alone, with Ctrl or Shift for several. Double-click to rename.")
        self.table.itemSelectionChanged.connect(self._isolate)
        self.table.itemDoubleClicked.connect(self._rename)
        self._for_one = [
            button("Rename…", self._rename),
            button("Colour…", self._recolor),
            button("Split…", self._split, "Run ADEPT inside this domain"),
        ]
        self._merge = button(
            "Merge",
            lambda: self.edit(partial(backend.merge, names=self._chosen)),
            "Join the selected domains",
        )
        show_all = button("Show all", self._show_all)
        fill(QVBoxLayout(self), self.table, row(*self._for_one, self._merge), show_all)

    @property
    def _chosen(self) -> list[str]:
        return [self.table.item(index.row(), 0).text() for index in self.table.selectionModel().selectedRows()]

    def refresh(self) -> None:
        domains = self.domains
        self.table.present(
            ["Domain", "Spots", "Top markers"],
            [(name, f"{size:,}", "") for name, size in zip(domains.names, domains.sizes)],
        )
        for number, color in enumerate(domains.colors):
            self.table.item(number, 0).setIcon(swatch(color))
        self.table.fit_columns()
        self._enable()
        self.panel.with_markers(self._show_markers)

    def _show_markers(self, markers: pd.DataFrame) -> None:
        best = backend.top_markers(markers, 4)
        for number in range(self.table.rowCount()):
            self.table.item(number, 2).setText(", ".join(best.get(self.table.item(number, 0).text(), [])))

    def _enable(self) -> None:
        for control in self._for_one:
            control.setEnabled(len(self._chosen) == 1)
        self._merge.setEnabled(len(self._chosen) > 1)

    def _isolate(self) -> None:
        self._enable()
        colouring, domains = self.document.domains_colouring(), self.domains
        if colouring and self._chosen:
            shown = np.isin(domains.codes, [domains.code_of(name) for name in self._chosen])
            self.panel.stage.show({DOMAINS: colouring.only(shown)})

    def _show_all(self) -> None:
        self.table.clearSelection()
        self.panel.stage.show_domains()

    def _rename(self) -> None:
        old = self._chosen[0]
        new, accepted = QInputDialog.getText(self, "Rename", "New name", text=old)
        if accepted and new != old:
            self.edit(partial(backend.rename, old=old, new=new))

    def _recolor(self) -> None:
        name = self._chosen[0]
        color = QColorDialog.getColor(QColor(self.domains.colors[self.domains.code_of(name)]), self)
        if color.isValid():
            self.edit(partial(backend.recolor, name=name, color=color.name()))

    def _split(self) -> None:
        name, adata = self._chosen[0], self.document.adata
        n_parts, accepted = QInputDialog.getInt(self, "Split", "Into how many parts?", 2, 2, 20)
        if not accepted:
            return
        record, inside = adata.uns[keys.ADEPT], self.domains.codes == self.domains.code_of(name)
        params = AdeptParameters(**{**record["params"], "n_domains": n_parts, "auto_domains": False})
        inputs = record["sample_key"] or None, record["use_rep"] or None

        def apply(result: Any) -> None:
            self.edit(partial(backend.split, name=name, parts=result.domains.codes))

        self.start(
            "Split",
            partial(after_loading, "adept.pipeline", lambda m: m.run_adept(adata, params, *inputs, inside)),
            apply,
        )
