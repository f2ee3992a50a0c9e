"""Named lists of genes: their scores on the tissue and by domain."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from qtpy.QtWidgets import QFileDialog, QVBoxLayout

import napari_adept.session
from napari_adept import analysis, figures
from napari_adept.maps.names import MEASURED
from napari_adept.widgets.explore.tab import Tab
from napari_adept.widgets.legend import Legend
from napari_adept.widgets.parts import Chooser, button, check_box, fill, row, text_box
from napari_adept.widgets.plot import Plot
from napari_adept.widgets.tables import Table

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from napari_adept.session.session import Session
    from napari_adept.widgets.workspace import Workspace

_HEAT_MAP, _DOTS = "Heat map of the lists", "Dot plot of the chosen list"
_FILES = "Gene lists (*.gmt *.csv *.tsv *.txt *.gz)"


class ListsTab(Tab):
    needs_domains = False

    def __init__(self, workspace: Workspace, session: Session) -> None:
        super().__init__(workspace, session)
        self._requests, self._chosen = napari_adept.session.biology, ""
        self.name, self.genes = text_box("Name"), text_box("Paste genes, from a column or with commas")
        self.name.native.setFixedWidth(110)
        self.genes.native.setMaxLength(1_000_000)
        self.genes.native.returnPressed.connect(partial(self.attempt, self._add))
        self._remove = button("Remove", lambda: self._requests.remove_list(session, self._chosen))
        importing = button("Import…", self._import, "A GMT file, or Loupe's feature-list CSV")
        self.table = Table(4, importing, self._remove, None)
        self.table.setFixedHeight(150)
        self.table.chosen.connect(self._choose)
        self.for_names = check_box(
            "Suggest the domains' names from these lists",
            lambda: self._requests.name_by_own_lists(session, self.for_names.value),
            "In place of the built-in markers",
        )
        self.kind, self.plot = Chooser(self._draw).offer([_HEAT_MAP, _DOTS]), Plot(workspace, 240)
        adding = row(self.name, self.genes, button("Add", partial(self.attempt, self._add)))
        fill(QVBoxLayout(self), adding, self.table, Legend(workspace), self.for_names, self.kind, self.plot, None)
        self.layout().setStretchFactor(self.plot, 1)
        self.follow(workspace.lists_changed, self._on_labels)

    def refresh(self) -> None:
        import pandas as pd

        lists = self.session.gene_lists
        frame = pd.DataFrame({"list": list(lists), "size": [len(genes) for genes in lists.values()]})
        self.table.present(frame, {"list": ("List", "{}"), "size": ("Genes", "{:,}")})
        self._chosen = self._chosen if self._chosen in lists else ""
        self._remove.enabled, self.for_names.value = bool(self._chosen), self.session.names_from_lists
        self.for_names.enabled = self.kind.enabled = bool(lists)
        self._draw()

    def _add(self) -> None:
        genes = self.genes.value.replace(",", " ").replace(";", " ").split()
        self._requests.add_lists(self.session, {self.name.value.strip() or "My genes": list(dict.fromkeys(genes))})
        self.name.value = self.genes.value = ""
        self.table.choose(list(self.session.gene_lists)[-1])

    def _import(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Import gene lists", str(self.session.folder()), _FILES)[0]:
            self._requests.import_lists(self.session, Path(path))

    def _choose(self, name: str) -> None:
        self._chosen, self._remove.enabled = name, True
        self.attempt(self._requests.show_list, self.session, name)
        if self.kind.value == _DOTS:
            self._draw()

    def _draw(self) -> None:
        session, lists, expression = self.session, self.session.gene_lists, self.session.sample.expression
        self.plot.present(None)
        if not lists or session.run.domains is None:
            return
        if self.kind.value == _HEAT_MAP:
            session.analyses.list_scores(lists, self._show_scores)
            return
        members = analysis.scores.Members.of(expression, lists[self._chosen or next(iter(lists))])
        if genes := list(expression.genes[members.columns[: figures.MOST_DOTTED_GENES]]):
            session.analyses.gene_tables(session.display.genes, genes, [MEASURED], partial(self._show_dots, genes))

    def _show_scores(self, scores: pd.DataFrame) -> None:
        if len(scores):
            shown = figures.most_telling(scores)
            self.plot.present(partial(figures.draw_list_scores, shown), "Gene lists", len(shown) + 3)

    def _show_dots(self, genes: list[str], series: dict[str, np.ndarray]) -> None:
        style = self.session.sample.unit, self.session.display.look.palette
        dots = partial(figures.draw_dot_plot, genes, series[MEASURED], self.domains, *style)
        self.plot.present(dots, "Dot plot", len(self.domains.names) + 1)
