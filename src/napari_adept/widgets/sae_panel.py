"""The SAE-Impute dock widget."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from qtpy.QtWidgets import QCheckBox

from napari_adept.data import keys
from napari_adept.parameters.sae import DEEPER, SaeParameters
from napari_adept.widgets import backend
from napari_adept.widgets.form import ParameterForm
from napari_adept.widgets.gene_box import GeneBox
from napari_adept.widgets.loading import after_loading
from napari_adept.widgets.panel import Panel
from napari_adept.widgets.parts import Text, button, row, stack
from napari_adept.widgets.plot import Plot
from napari_adept.widgets.runner import Job
from napari_adept.widgets.sample_bar import SampleBar

if TYPE_CHECKING:
    from napari_adept.sae.result import SaeResult


class SaePanel(Panel):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.sample_bar, self.form = SampleBar(self), ParameterForm(SaeParameters)
        self.run_button = button("Run", self.run)
        self.run_button.setMinimumHeight(30)
        self.verdict, self.curve = Text(), Plot(self.viewer, 130)
        self.gene_box, self.dropouts = GeneBox(), QCheckBox("Show which zeros are dropouts")
        self.dropouts.setChecked(True)
        self.dropouts.setToolTip(f"The chance that sequencing {DEEPER} times deeper would have found the gene")
        self.gene_box.chosen.connect(self._show_gene)
        self.dropouts.clicked.connect(self._show_gene)
        self._gene_due = self.timer(50, self._show_gene)
        self.genes = stack(row("Gene", self.gene_box), self.dropouts)
        self.lay_out(
            self.sample_bar,
            self.run_button,
            self.runner,
            self.verdict,
            self.genes,
            self.curve,
            self.form.advanced,
            None,
        )
        self.load_soon("sae.pipeline")

    def on_document(self) -> None:
        self.gene_box.set_genes(self.document.expression.genes if self.document else [])
        if (
            self.document
            and (view := backend.source(self.document.adata).get("view", {})).get("kind") == keys.SAE_IMPUTE
        ):
            self.gene_box.setText(view["gene"])
            self._show_gene()
        self._show_record()

    def update_controls(self) -> None:
        self.sample_bar.update_controls()
        self.run_button.setEnabled(self.document is not None and not self.runner.is_busy)
        self.genes.setEnabled(self.document is not None and backend.has_model(self.document.adata))

    def run(self) -> None:
        if self.document is None or self.runner.is_busy:
            return
        adata, params = self.document.adata, self.form.value
        steps = partial(after_loading, "sae.pipeline", lambda module: module.run_sae_impute(adata, params))
        self.verdict.say("")
        self.runner.start(Job("Run", steps, self._store, self._draw_curve, self._show_record))

    def _draw_curve(self, losses: Any) -> None:
        self.curve.present(partial(backend.draw_losses, {"": losses}, "Step") if len(losses) else None)

    def _store(self, result: SaeResult) -> None:
        assert self.document is not None
        result.store(self.document.adata)
        self._show_record()
        self.update_controls()
        self.gene_box.setText(self.gene_box.text() or result.model.most_patterned_gene())
        self._gene_due.start()  # let the window draw before three layers are added

    def _show_record(self) -> None:
        has_result = self.document is not None and backend.has_model(self.document.adata)
        record = self.document.adata.uns[keys.SAE_IMPUTE] if self.document and has_result else None
        self.verdict.say(" ".join([record["verdict"], *record["notes"]]) if record else "")
        self._draw_curve(record["losses"] if record else [])

    def _show_gene(self) -> None:
        if self.document is None or not (gene := self.gene_box.text().strip()):
            return
        self.runner.message.say("")
        self.runner.attempt(lambda: self.stage.show_sae_gene(gene, self.dropouts.isChecked()))
