"""The Explore dock widget."""

from typing import Any

from napari_adept.widgets.explore.borders_tab import BordersTab
from napari_adept.widgets.explore.compare_tab import CompareTab
from napari_adept.widgets.explore.edit_tab import EditTab
from napari_adept.widgets.explore.export_tab import ExportTab
from napari_adept.widgets.explore.groups_tab import GroupsTab
from napari_adept.widgets.explore.lists_tab import ListsTab
from napari_adept.widgets.explore.markers_tab import MarkersTab
from napari_adept.widgets.explore.plots_tab import PlotsTab
from napari_adept.widgets.explore.quality_tab import QualityTab
from napari_adept.widgets.panel import Panel
from napari_adept.widgets.parts import Text, scrolled, stack

_TABS = {
    "Markers": MarkersTab,
    "Lists": ListsTab,
    "Borders": BordersTab,
    "Plots": PlotsTab,
    "Quality": QualityTab,
    "Groups": GroupsTab,
    "Compare": CompareTab,
    "Edit": EditTab,
    "Export": ExportTab,
}
_NO_DOMAINS = "Open a sample and click Run in the ADEPT widget, or use labels of your own from the Compare tab."


class ExplorePanel(Panel):
    """Each sample gets new tabs, so that nothing shown or chosen for one can be taken for another's.

    A tab is made when it is first opened.
    """

    title = "Explore"

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.hint = Text()
        self.tabs: dict[str, Any] = {}
        self.pages = {name: scrolled(stack()) for name in _TABS}
        for name, page in self.pages.items():
            self.tab_bar.addTab(page, name)
        self.tab_bar.currentChanged.connect(self._make_tab)
        self.lay_out(self.hint)
        self.destroyed.connect(self.workspace.asking(lambda session: session.analyses.stop()))

    def on_session(self) -> None:
        while self.tabs:
            self.tabs.popitem()[1].retire()
        self._make_tab()

    def _make_tab(self) -> None:
        name = self.tab_bar.tabText(self.tab_bar.currentIndex())
        if self.session and name not in self.tabs:
            self.tabs[name] = _TABS[name](self.workspace, self.session)
            self.pages[name].widget().layout().addWidget(self.tabs[name])
            self.tabs[name].show()

    def update_controls(self) -> None:
        self.hint.say("" if self.session and self.session.run.domains else _NO_DOMAINS)
