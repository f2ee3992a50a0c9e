"""The ADEPT dock widget: open, run, and the everyday loop of domains, markers and genes."""

from __future__ import annotations

from functools import partial
from typing import Any

from magicgui.widgets import Slider

from napari_adept import adept, figures
from napari_adept.errors import NO_STRUCTURE
from napari_adept.parameters.adept import RECUT_RANGE, AdeptParameters
from napari_adept.session import methods
from napari_adept.session.jobs import RECUT, RUN, SUGGEST
from napari_adept.widgets.domain_table import DomainTable
from napari_adept.widgets.form import ParameterForm, wait_for_enter
from napari_adept.widgets.gene_controls import GeneControls
from napari_adept.widgets.image_controls import ImageControls
from napari_adept.widgets.look_controls import LookControls
from napari_adept.widgets.panel import Panel
from napari_adept.widgets.parts import Text, button, row, scrolled, stack
from napari_adept.widgets.plot import Plot
from napari_adept.widgets.sample_bar import SampleBar
from napari_adept.widgets.samples_table import SamplesTable


class AdeptPanel(Panel):
    title = "ADEPT"

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        workspace = self.workspace
        self.sample_bar = SampleBar(workspace)
        self.form = ParameterForm(AdeptParameters, ("n_domains", "auto_domains"))
        for field in self.form.fields.values():
            field.changed.connect(self.update_controls)
        self.run_button, self.estimate, self.warning = button("Run", self.run), Text(), Text()
        self.run_button.native.setMinimumSize(150, 30)

        self.slider = wait_for_enter(Slider(min=RECUT_RANGE.start, max=RECUT_RANGE[-1], tracking=False))
        self.slider.tooltip = "Another number of domains from the same run"
        self.slider.changed.connect(self._recut)
        self.suggest_button = button("Suggest", workspace.asking(methods.suggest), "The number that is most stable")
        self.result_box = row("Fewer or more", self.slider, self.suggest_button)
        self.stability, self._curve = Plot(workspace, 140), None
        self.domains, self.genes = DomainTable(workspace), GeneControls(workspace)
        self.look, self.image_controls = LookControls(workspace), ImageControls(workspace)
        self.samples = SamplesTable(workspace)
        self._below_genes = stack(None)
        loop = stack(self.result_box, self.domains, self.genes, self.stability, self._below_genes)
        loop.layout().setStretchFactor(self.genes, 1)
        pages = {
            "Domains and genes": loop,
            "Look": self.look,
            "Samples": self.samples,
            "Image": stack(self.image_controls, None),
            "Advanced": stack(self.form.advanced, None),
        }
        self.pages = {name: scrolled(page) for name, page in pages.items()}
        for name, page in self.pages.items():
            self.tab_bar.addTab(page, name)
        self.lay_out(self.sample_bar, row(self.form.up_front, self.run_button), self.estimate, self.warning)
        self.load_soon("adept.pipeline")

    def on_session(self) -> None:
        is_study = self.session is not None and len(self.session.sample.sections.categories) > 1
        self.tab_bar.setTabVisible(self.tab_bar.indexOf(self.pages["Samples"]), is_study)

    def update_controls(self) -> None:
        session = self.session
        fit, domains = (session.run.fit, session.run.domains) if session else (None, None)
        is_running = bool(session and session.jobs.find(RUN))
        self.run_button.enabled = session is not None and not is_running
        self.form.fields["n_domains"].enabled = not self.form.fields["auto_domains"].value
        is_slow = self.form.fields["preset"].value == "paper"
        self.estimate.say(self._estimate() if not (is_running or fit) or is_slow else "")

        shows_noise = session and fit and fit.found_nothing and not session.run.origin
        self.warning.say(NO_STRUCTURE if shows_noise else "", is_problem=True)
        self.domains.setVisible(domains is not None)
        self._below_genes.setVisible(domains is None)
        self.genes.parent().layout().setStretchFactor(self.genes, int(domains is not None))
        self.result_box.setVisible(fit is not None)
        self.result_box.setEnabled(not is_running)
        self.suggest_button.enabled = bool(session and not session.jobs.find(SUGGEST))
        if session and domains and not session.jobs.find(RECUT) and self.slider.value != len(domains.names):
            with self.slider.changed.blocked():
                self.slider.max = max(RECUT_RANGE[-1], len(domains.names))
                self.slider.value = max(RECUT_RANGE.start, len(domains.names))
        if (curve := fit.record.get("stability") if fit else None) is not self._curve:
            self._curve = curve
            self.stability.present(curve and partial(figures.draw_stability, curve), "Number of domains")

    def _estimate(self) -> str:
        if self.session is None:
            return ""
        sample = self.session.sample
        cost = adept.estimate_cost(len(sample), sample.expression.n_values, self.form.value)
        time = f"{cost.seconds:.0f} s" if cost.seconds < 120 else f"{cost.seconds / 60:.0f} min"
        return f"Needs about {time} and {cost.n_bytes / 1e9:.1f} GB."

    def run(self) -> None:
        if self.session and not self.session.jobs.find(RUN):
            self.form.finish_typing()
            self.setFocus()  # in a text box, Ctrl+Z would undo the typing
            methods.cluster(self.session, self.form.value)

    def _recut(self, n_domains: int) -> None:
        if self.session and self.session.run.fit:
            methods.recut(self.session, n_domains)
