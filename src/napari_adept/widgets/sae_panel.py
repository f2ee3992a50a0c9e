"""The SAE-Impute dock widget."""

from __future__ import annotations

from functools import partial
from typing import Any

from napari_adept import figures
from napari_adept.data import keys
from napari_adept.parameters.sae import DEEPER, SaeParameters
from napari_adept.session import methods
from napari_adept.session.jobs import IMPUTE
from napari_adept.widgets.form import ParameterForm
from napari_adept.widgets.gene_box import GeneBox
from napari_adept.widgets.legend import Legend
from napari_adept.widgets.look_controls import LookControls
from napari_adept.widgets.panel import Panel
from napari_adept.widgets.parts import Text, button, check_box, row, scrolled, stack
from napari_adept.widgets.plot import Plot
from napari_adept.widgets.sample_bar import SampleBar

_DROPOUTS = f"1 where the gene was seen, else the chance that sequencing {DEEPER} times deeper would find it"


class SaePanel(Panel):
    title = "SAE-Impute"

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.sample_bar, self.form = SampleBar(self.workspace), ParameterForm(SaeParameters)
        self.run_button = button("Run", self.run)
        self.run_button.native.setMinimumHeight(30)
        self.verdict, self.curve = Text(), Plot(self.workspace, 160)
        self.curve.setMaximumHeight(260)
        self.gene_box = GeneBox(self._show_gene, "A gene, then Enter")
        self.dropouts = check_box("Show which zeros are dropouts", self._show_gene, _DROPOUTS, value=True)
        self._losses: Any = None
        self.workspace.progressed.connect(self.update_controls)
        self.legend = Legend(self.workspace)
        self.genes = stack(row("Gene", self.gene_box), self.dropouts, self.legend)
        pages = {
            "Genes": stack(self.verdict, self.genes, self.curve, None),
            "Look": LookControls(self.workspace),
            "Advanced": stack(self.form.advanced, None),
        }
        for name, page in pages.items():
            self.tab_bar.addTab(scrolled(page), name)
        self.lay_out(self.sample_bar, self.run_button)
        self.load_soon("sae.pipeline")

    def on_session(self) -> None:
        self.gene_box.set_genes(self.session.sample.expression.genes if self.session else [])

    def on_view(self) -> None:
        if self.session and (view := self.session.display.view).kind == keys.SAE_IMPUTE:
            self.gene_box.value, self.dropouts.value = view.gene, len(self.session.display.maps) > 2

    def update_controls(self) -> None:
        session = self.session
        job, model = (session.jobs.find(IMPUTE), session.sae) if session else (None, None)
        self.run_button.enabled = session is not None and job is None
        self.genes.setEnabled(model is not None)
        self.verdict.say(" ".join([model.record["verdict"], *model.record["notes"]]) if model and not job else "")
        losses = job.preview if job else model.record["losses"] if model else None
        if losses is not self._losses and not (job and self.curve.canvas.is_drawing):
            self._losses, curve = losses, [] if losses is None else list(losses)
            self.curve.present(partial(figures.draw_losses, {"": curve}, "Step") if curve else None, "Training")

    def run(self) -> None:
        if self.session and not self.session.jobs.find(IMPUTE):
            self.form.finish_typing()
            methods.impute(self.session, self.form.value)

    def _show_gene(self) -> None:
        if (session := self.session) and (gene := self.gene_box.value.strip()):
            session.jobs.attempt(partial(session.display.show_sae_gene, gene, self.dropouts.value))
