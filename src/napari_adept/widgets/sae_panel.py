"""The SAE-Impute dock widget."""

from __future__ import annotations

from functools import partial
from typing import Any

from qtpy.QtWidgets import QCheckBox

from napari_adept import figures
from napari_adept.data import keys
from napari_adept.parameters.sae import DEEPER, SaeParameters
from napari_adept.session import methods
from napari_adept.session.jobs import IMPUTE
from napari_adept.widgets.form import ParameterForm
from napari_adept.widgets.gene_box import GeneBox
from napari_adept.widgets.legend import Legend
from napari_adept.widgets.panel import Panel
from napari_adept.widgets.parts import Text, button, row, stack
from napari_adept.widgets.plot import Plot
from napari_adept.widgets.sample_bar import SampleBar


class SaePanel(Panel):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.sample_bar, self.form = SampleBar(self.workspace), ParameterForm(SaeParameters)
        self.run_button = button("Run", self.run)
        self.run_button.setMinimumHeight(30)
        self.verdict, self.curve = Text(), Plot(self.viewer, 130)
        self.gene_box, self.dropouts = GeneBox(), QCheckBox("Show which zeros are dropouts")
        self.dropouts.setChecked(True)
        self.dropouts.setToolTip(
            f"1 where the gene was seen, else the chance that sequencing {DEEPER} times deeper would find it"
        )
        self.gene_box.chosen.connect(self._show_gene)
        self.dropouts.clicked.connect(self._show_gene)
        self._losses: Any = None
        self.workspace.progressed.connect(self.update_controls)
        self.legend = Legend(self.workspace, with_domains=False)
        self.genes = stack(row("Gene", self.gene_box), self.dropouts, self.legend)
        self.lay_out(
            self.sample_bar,
            self.run_button,
            self.status,
            self.work_bar,
            self.verdict,
            self.genes,
            self.curve,
            self.form.advanced,
            None,
        )
        self.load_soon("sae.pipeline")

    def on_session(self) -> None:
        self.gene_box.set_genes(self.session.sample.expression.genes if self.session else [])

    def on_view(self) -> None:
        if self.session and (view := self.session.display.view).kind == keys.SAE_IMPUTE:
            self.gene_box.setText(view.gene)
            self.dropouts.setChecked(len(self.session.display.maps) > 2)

    def update_controls(self) -> None:
        session = self.session
        job, model = (session.jobs.find(IMPUTE), session.sae) if session else (None, None)
        self.run_button.setEnabled(session is not None and job is None)
        self.genes.setEnabled(model is not None)
        self.verdict.say(" ".join([model.record["verdict"], *model.record["notes"]]) if model and not job else "")
        if (losses := job.preview if job else model.record["losses"] if model else None) is not self._losses:
            self._losses = losses
            self.curve.present(
                partial(figures.draw_losses, {"": losses}, "Step") if losses is not None and len(losses) else None
            )

    def run(self) -> None:
        if self.session and not self.session.jobs.find(IMPUTE):
            methods.impute(self.session, self.form.value)

    def _show_gene(self) -> None:
        if (session := self.session) and (gene := self.gene_box.text().strip()):
            session.jobs.attempt(partial(session.display.show_sae_gene, gene, self.dropouts.isChecked()))
