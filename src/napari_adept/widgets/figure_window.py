"""The figure builder: a list of panels, the page's settings, and a preview."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QDialog, QHBoxLayout, QListWidget

import napari_adept.layers
import napari_adept.session
from napari_adept import figures, maps
from napari_adept.errors import InputError
from napari_adept.parameters import figure as kinds
from napari_adept.parameters.figure import MOST_PANELS, FigurePanel, FigurePlan
from napari_adept.widgets.form import LiveForm
from napari_adept.widgets.gene_box import GeneBox
from napari_adept.widgets.parts import Chooser, Text, button, fill, heading, menu_button, row, stack, text_box, timer
from napari_adept.widgets.plot import Canvas
from napari_adept.widgets.saving import ask_for_figure_path
from napari_adept.widgets.workspace import Workspace

if TYPE_CHECKING:
    from napari_adept.figures.page import Composition
    from napari_adept.session.session import Session

_PAGE_FIELDS = ("columns", "width_mm", "font_size", "dpi", "has_letters", "has_scale_bar")
_KINDS = (*kinds.MAPS, kinds.DOT_PLOT, kinds.VIOLINS, kinds.UMAP, kinds.SHARES)
_HINT = "Drag a box on a map to crop all the maps. Colours and style follow the Look tab."


def open_figure_window(workspace: Workspace, session: Session) -> FigureWindow:
    window = workspace.window.findChild(FigureWindow) or FigureWindow(workspace, session)
    window.show()
    window.raise_()
    return window


class FigureWindow(QDialog):
    """It belongs to one sample, and closes when another comes to the front."""

    def __init__(self, workspace: Workspace, session: Session) -> None:
        super().__init__(workspace.window)
        self.setWindowTitle(f"Figure of {session.sample.name}")
        self.resize(1180, 740)
        self._workspace, self._session, self._requests = workspace, session, napari_adept.session.figure
        self.plan, self._is_changed = self._requests.plan_of(session), False
        self._due = timer(self, 150, self._preview)

        self.panels = QListWidget()
        self.panels.currentRowChanged.connect(self._show_panel)
        self.add_button, self.add_menu = menu_button("Add")
        for kind in _KINDS:
            self.add_menu.addAction(kind, partial(self._add, kind))
        moves = button("Up", partial(self._move, -1)), button("Down", partial(self._move, 1))
        self.panel_form = LiveForm(FigurePanel, ("kind", "span", "shows_image"), self._change_panel)
        self.genes = GeneBox(self._set_genes, "Such as PCP4, MBP")
        self.genes.set_genes([*session.sample.expression.viewable, *session.sample.antibodies])
        self.genes.native.editingFinished.connect(self._set_genes)
        self.title = text_box("Automatic. Type a space for none.", self._set_title)
        self._genes_row = row("Genes", self.genes)
        self.gene_list = Chooser(lambda: self._change_panel(gene_list=self.gene_list.value))
        self._list_row = row("List", self.gene_list)
        self._one_panel = stack(self.panel_form.container, self._genes_row, self._list_row, row("Title", self.title))
        self.page_form = LiveForm(FigurePlan, _PAGE_FIELDS, self._change)
        self._whole = button("Whole tissue", lambda: self._change(crop=None))
        cropping = row(button("Crop to the view", self._crop_to_view, "As far as napari is zoomed in"), self._whole)
        self.message, self.size_note = Text(), Text(_HINT)
        save = button("Save figure…", self._save, "As PDF or SVG with editable text, or as PNG or TIFF")
        save.native.setMinimumHeight(30)
        controls = stack(
            heading("Panels"),
            self.panels,
            row(self.add_button, button("Remove", self._remove), *moves),
            self._one_panel,
            heading("Page"),
            self.page_form.container,
            cropping,
            self.message,
            save,
        )
        controls.setFixedWidth(320)
        self.canvas = Canvas(workspace.viewer)
        self.canvas.dragged.connect(self._crop_to_box)
        fill(QHBoxLayout(self), controls, stack(self.canvas, self.size_note)).setContentsMargins(10, 6, 10, 10)

        workspace.session_changed.connect(self._leave)
        for signal in (workspace.labels_changed, workspace.view_changed, workspace.images_changed):
            signal.connect(self._on_sample)
        workspace.lists_changed.connect(self._show_panel)
        workspace.status_changed.connect(self._on_status)
        self._drawn_from: Any = None
        self._message_before = session.jobs.message
        self._list(0)

    @property
    def is_drawing(self) -> bool:
        return self._due.isActive() or self.canvas.is_drawing

    def showEvent(self, event: Any) -> None:
        super().showEvent(event)
        if not self._is_changed:
            self.plan = self._requests.plan_of(self._session)
            self._list(0)
        self._due.start()

    def hideEvent(self, event: Any) -> None:
        super().hideEvent(event)
        if self._due.isActive():
            self._due.stop()
            self._keep()

    def keyPressEvent(self, event: Any) -> None:
        if event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            super().keyPressEvent(event)

    def _leave(self) -> None:
        self.hide()
        self.setParent(None)
        self.deleteLater()

    def _on_sample(self) -> None:
        if self.isVisible() and self._drawn_from != self._sources:
            self._due.start()

    @property
    def _sources(self) -> tuple[object, ...]:
        session, domains = self._session, self._session.run.domains
        return session.display.look, session.revision[:3], domains and (domains.names, domains.colors), session.images

    def _on_status(self) -> None:
        if (message := self._session.jobs.message) is not self._message_before:
            self._message_before = message
            self.message.say(message.text, message.is_problem)

    def _change(self, **changes: Any) -> None:
        self.plan, self._is_changed = self.plan.changed(**changes), True
        self._list(self.panels.currentRow())
        self._due.start()

    def _change_panel(self, **changes: Any) -> None:
        panels, number = list(self.plan.panels), self.panels.currentRow()
        if number >= 0 and panels[number] != (changed := panels[number].changed(**changes)):
            self._change(panels=[*panels[:number], changed, *panels[number + 1 :]])

    def _list(self, current: int) -> None:
        self.panels.blockSignals(True)
        self.panels.clear()
        for number, panel in enumerate(self.plan.panels):
            genes = f": {', '.join(panel.genes)}" if panel.genes and panel.kind in kinds.WITH_GENES else ""
            self.panels.addItem(f"{chr(ord('A') + number)}   {panel.kind}{genes}")
        self.panels.setCurrentRow(max(0, min(current, len(self.plan.panels) - 1)))
        self.panels.blockSignals(False)
        self.add_button.enabled, self._whole.enabled = len(self.plan.panels) < MOST_PANELS, self.plan.crop is not None
        self.page_form.show(self.plan)
        self._show_panel()

    def _show_panel(self) -> None:
        self._one_panel.setEnabled(bool(self.plan.panels))
        panel = self.plan.panels[self.panels.currentRow()] if self.plan.panels else FigurePanel()
        self.panel_form.show(panel)
        self.panel_form.fields["shows_image"].enabled = panel.kind in kinds.MAPS and panel.kind != kinds.IMAGE
        self._genes_row.setEnabled(panel.kind in kinds.WITH_GENES)
        self.genes.value = ", ".join(panel.genes)
        self._genes_row.setVisible(panel.kind != kinds.GENE_LIST)
        self._list_row.setVisible(panel.kind == kinds.GENE_LIST)
        self.gene_list.offer(list(self._session.gene_lists), panel.gene_list)
        if panel.kind == kinds.GENE_LIST and self.gene_list.value not in (None, panel.gene_list):
            self._change_panel(gene_list=self.gene_list.value)
        if self.title.value != (panel.title or ""):
            self.title.value = panel.title or ""

    def _add(self, kind: str) -> None:
        """It starts with the genes of the panel before it, or else those on view."""
        last = next(
            (panel.genes for panel in reversed(self.plan.panels) if panel.genes), self._session.display.view.genes
        )
        genes = (last[-1:] if kind in kinds.MAPS else last) if kind in kinds.WITH_GENES else ()
        self._change(panels=[*self.plan.panels, {"kind": kind, "genes": genes}])
        self._list(len(self.plan.panels))
        if kind in kinds.WITH_GENES:
            self.genes.native.setFocus()
            self.genes.native.selectAll()

    def _remove(self) -> None:
        self._change(panels=[panel for n, panel in enumerate(self.plan.panels) if n != self.panels.currentRow()])

    def _move(self, step: int) -> None:
        panels, number = list(self.plan.panels), self.panels.currentRow()
        if 0 <= number + step < len(panels) and number >= 0:
            panels.insert(number + step, panels.pop(number))
            self._change(panels=panels)
            self._list(number + step)

    def _set_genes(self) -> None:
        try:
            self._change_panel(genes=maps.typed_genes(self._session.sample, self.genes.value))
            self.message.say("")
        except InputError as error:
            self.message.say(str(error), is_problem=True)

    def _set_title(self) -> None:
        self._change_panel(title=self.title.value or None)

    def _crop_to_box(self, axes: Any, path: np.ndarray) -> None:
        if axes.get_gid() == figures.MAP_AXES:
            (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
            self._crop(np.sort(path[[0, -1]], axis=0).clip((left, top), (right, bottom)))

    def _crop_to_view(self) -> None:
        layout = self._session.layout
        self._crop(napari_adept.layers.box_in_view(self._workspace.viewer, layout).clip(*layout.box))

    def _crop(self, box: np.ndarray) -> None:
        if np.ptp(box, axis=0).min() > self._session.layout.diameter:
            self._change(crop=box.ravel().tolist())

    def _keep(self) -> None:
        if self._is_changed:
            self._requests.keep_plan(self._session, self.plan)

    def _preview(self) -> None:
        self._keep()
        self._drawn_from = self._sources
        self._requests.preview(self._session, self.plan, self._show)

    def _show(self, drawn: Composition | InputError) -> None:
        if self._workspace.session is not self._session:
            return
        if isinstance(drawn, InputError):
            self.canvas.say(str(drawn))
        else:
            self.canvas.present(drawn.draw, "box", drawn.size)
            self.size_note.say(f"{drawn.size[0] * 25.4:.0f} × {drawn.size[1] * 25.4:.0f} mm. {_HINT}")

    def _save(self) -> None:
        self.setFocus()  # what is being typed counts
        if path := ask_for_figure_path(self, self._session, "figure"):
            self._requests.save_planned(self._session, self.plan, path)
