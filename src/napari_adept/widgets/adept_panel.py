"""The ADEPT dock widget."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QButtonGroup, QLabel, QRadioButton, QSlider

from napari_adept.data import keys
from napari_adept.layers.names import DOMAINS, DOMAINS_TITLE, IMPUTED, MEASURED, PAPER_IMPUTED
from napari_adept.parameters.adept import RECUT_RANGE, AdeptParameters
from napari_adept.progress import Progress, Steps
from napari_adept.widgets import backend
from napari_adept.widgets.form import ParameterForm
from napari_adept.widgets.gene_box import GeneBox
from napari_adept.widgets.image_controls import ImageControls
from napari_adept.widgets.legend import Legend
from napari_adept.widgets.loading import after_loading, load
from napari_adept.widgets.panel import Panel
from napari_adept.widgets.parts import Text, button, collapsed, row, stack
from napari_adept.widgets.plot import Plot
from napari_adept.widgets.runner import Job
from napari_adept.widgets.sample_bar import SampleBar

if TYPE_CHECKING:
    from napari_adept.adept.recut import Cut, Recutter
    from napari_adept.adept.result import AdeptResult

_RUN, _RECUT = "Run", "Re-cut"
_VALUE_CHOICES = {
    IMPUTED: ("Imputed", "Denoised, from the run's embedding"),
    MEASURED: ("Measured", "The counts, with every spot scaled to the same depth"),
    PAPER_IMPUTED: ("Eq. 7", "The paper's filling of zeros, which mostly reflects sequencing depth"),
}


class AdeptPanel(Panel):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.sample_bar, self.image_controls = SampleBar(self), ImageControls(self)
        self.form = ParameterForm(AdeptParameters, ("n_domains", "auto_domains"))
        for field in self.form.fields.values():
            field.changed.connect(self.update_controls)
        self.run_button, self.estimate = button("Run", self.run), Text()
        self.run_button.setMinimumHeight(30)

        self.slider, self._slider_value = QSlider(Qt.Orientation.Horizontal), QLabel()
        self.slider.setToolTip("Another number of domains, without retraining")
        self.slider.setPageStep(1)
        self.slider.setTracking(False)
        self.slider.valueChanged.connect(self._recut)
        self.slider.sliderMoved.connect(lambda count: self._slider_value.setText(str(count)))
        self.suggest_button = button("Suggest", self._suggest, "The number that the mixtures agree on best")
        self.legend, self.stability = Legend(), Plot(self.viewer, 130)
        self._recutter: tuple[Any, Recutter] | None = None
        self.result_box = stack(row("Re-cut", self.slider, self._slider_value, self.suggest_button), self.stability)

        self.gene_box, self.kinds, self._kind_group = GeneBox(), {}, QButtonGroup(self)
        self.gene_box.chosen.connect(self._show_gene)
        for kind, (text, tooltip) in _VALUE_CHOICES.items():
            self.kinds[kind] = QRadioButton(text)
            self.kinds[kind].setToolTip(tooltip)
            self._kind_group.addButton(self.kinds[kind])
        self._kind_group.buttonClicked.connect(self._show_gene)
        self.back_button = button("Show domains", self._show_domains)
        self.genes = stack(row("Gene", self.gene_box, self.back_button), row(*self.kinds.values()))

        self.lay_out(
            self.sample_bar,
            self.form.up_front,
            self.run_button,
            self.estimate,
            self.runner,
            self.legend,
            self.result_box,
            self.genes,
            self.form.advanced,
            collapsed("Image", self.image_controls),
            None,
        )
        self.load_soon("adept.pipeline")

    def on_document(self) -> None:
        self._recutter = None
        self.gene_box.set_genes(self.document.expression.genes if self.document else [])
        self.image_controls.on_document()
        view = backend.source(self.document.adata).get("view", {}) if self.document else {}
        usual = IMPUTED if self.document and self.document.domains else MEASURED
        self.kinds.get(view.get("kind", ""), self.kinds[usual]).setChecked(True)
        self.gene_box.setText(view.get("gene", ""))
        if view.get("kind") in self.kinds:
            self._show_gene()

    def on_domains(self) -> None:
        domains = self.document.domains if self.document else None
        self.legend.present(domains)
        curve = self.document.adata.uns[keys.ADEPT].get("stability") if self.document and domains else None
        self.stability.present(curve and partial(backend.draw_stability, curve))
        if domains and not self.runner.has(_RECUT):
            self.slider.blockSignals(True)
            self.slider.setRange(RECUT_RANGE.start, max(RECUT_RANGE[-1], len(domains.names)))
            self.slider.setValue(len(domains.names))
            self.slider.blockSignals(False)
            self._slider_value.setText(str(len(domains.names)))
        self.update_controls()

    def update_controls(self) -> None:
        document, is_free = self.document, not self.runner.is_busy
        has_domains = document is not None and document.domains is not None
        self.sample_bar.update_controls()
        self.run_button.setEnabled(document is not None and is_free)
        self.form.fields["n_domains"].enabled = not self.form.fields["auto_domains"].value
        self.result_box.setVisible(has_domains)
        self.slider.setEnabled(is_free or self.runner.has(_RECUT))
        self.suggest_button.setEnabled(is_free)
        self.genes.setEnabled(document is not None)
        for control in (self.kinds[IMPUTED], self.kinds[PAPER_IMPUTED], self.back_button):
            control.setEnabled(has_domains)
        self.estimate.say(
            self._estimate() if (is_free and not has_domains) or self.form.value.preset == "paper" else ""
        )

    def _estimate(self) -> str:
        if self.document is None:
            return ""
        cost = backend.estimate_cost(self.document.adata.n_obs, self.document.expression.n_values, self.form.value)
        time = f"{cost.seconds:.0f} s" if cost.seconds < 120 else f"{cost.seconds / 60:.0f} min"
        return f"Needs about {time} and {cost.n_bytes / 1e9:.1f} GB."

    def run(self) -> None:
        if self.document is None or self.runner.is_busy:
            return
        adata, params, stage = self.document.adata, self.form.value, self.stage

        def steps(**answers: str) -> Steps[AdeptResult]:
            return after_loading("adept.pipeline", lambda pipeline: pipeline.run_adept(adata, params, **answers))

        def preview(codes: np.ndarray) -> None:
            stage.show({DOMAINS: backend.Colouring(f"{DOMAINS_TITLE} (first pass)", backend.Domains.numbered(codes))})
            self.legend.present(backend.Domains.numbered(codes))

        def restore() -> None:
            stage.withdraw_preview()
            self.on_domains()

        self.runner.start(Job(_RUN, steps, self._store_run, preview, restore))

    def _store_run(self, result: AdeptResult) -> None:
        assert self.document is not None
        kept_as = result.store(self.document.adata, keep_earlier=True)
        self.kinds[IMPUTED].setChecked(True)
        self.document.labels_replaced()
        earlier = [f"The earlier labels are kept as {kept_as}."] if kept_as else []
        self.runner.message.say(
            " ".join([f"Found {len(result.domains.names)} domains.", *result.record["notes"], *earlier])
        )

    def _prepare_recutter(self, adata: Any) -> Steps[Recutter]:
        record = adata.uns[keys.ADEPT]
        if self._recutter is None or self._recutter[0] is not record:
            module = yield from load("adept.recut")
            self._recutter = record, module.Recutter(adata)
        return self._recutter[1]

    def _recut(self, n_domains: int) -> None:
        if self.document is None or (current := self.document.domains) is None:
            return
        adata = self.document.adata

        def steps() -> Steps[Cut]:
            recutter = yield from self._prepare_recutter(adata)
            yield Progress(f"Cutting into {n_domains} domains", 0.3)
            return recutter.cut(n_domains, current)

        self._slider_value.setText(str(n_domains))
        self.runner.start(Job(_RECUT, steps, self._store_cut, on_stopped=self.on_domains))

    def _store_cut(self, cut: Cut) -> None:
        assert self.document is not None
        kept_as = cut.store(self.document.adata)
        self.document.labels_replaced()
        self.runner.message.say(f"Your edited labels are kept as {kept_as}." if kept_as else "")

    def _suggest(self) -> None:
        assert self.document is not None
        adata = self.document.adata

        def steps() -> Steps[Any]:
            return (yield from (yield from self._prepare_recutter(adata)).stability())

        def show(stability: Any) -> None:
            adata.uns[keys.ADEPT]["stability"] = stability.record
            self.on_domains()
            self.slider.setValue(stability.suggestion)

        self.runner.start(Job("Suggest", steps, show))

    def _show_domains(self) -> None:
        self.stage.show_domains()

    def _show_gene(self) -> None:
        if self.document is None or not (gene := self.gene_box.text().strip()):
            return
        kind = next(kind for kind, radio in self.kinds.items() if radio.isChecked())
        self.runner.message.say("")
        self.runner.attempt(lambda: self.stage.show_gene(gene, kind))
