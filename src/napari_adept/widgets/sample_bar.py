"""The Open buttons, and the line on what was found."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from qtpy.QtWidgets import QFileDialog, QVBoxLayout, QWidget

import napari_adept.session
from napari_adept.io.recent import recent_inputs
from napari_adept.plugin.samples import download_mouse_brain
from napari_adept.progress import Steps, single
from napari_adept.widgets.parts import Text, button, fill, menu_button, row
from napari_adept.widgets.workspace import Workspace

if TYPE_CHECKING:
    from anndata import AnnData

    from napari_adept.session.session import Session

_DATA_FILES = "Data (*.h5ad *.h5 *.gem *.mtx *.csv *.tsv *.txt *.gz *.parquet *.xenium);;All files (*)"
_PARTS = {"Positions": "coordinates", "Tissue image": "image", "Scale factors": "scale_factors"}
_NOTHING_OPEN = "Open a sample's folder or file, or drop it on the window. Several together make a study."


class SampleBar(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.folder_button = button(
            "Open folder…", partial(self._ask, True), "Space Ranger, Xenium, MERSCOPE, CosMx, GEO or .zarr"
        )
        self.file_button = button(
            "Open file…", partial(self._ask, False), ".h5ad, 10x .h5, .gem or a table. Choose several for a study."
        )
        self.recent_button, self.recent_menu = menu_button("Recent")
        self.recent_menu.aboutToShow.connect(self._list_recent)
        self.more_button, menu = menu_button("More")
        self._adding = [
            menu.addAction("Add sections from a folder…", lambda: self._ask(True, adding=True)),
            menu.addAction("Add sections from files…", lambda: self._ask(False, adding=True)),
        ]
        self._sections = menu.addAction("Tell sections apart by…", workspace.asking(self._choose_sections))
        self.parts_menu = menu.addMenu("Point at a missing file")
        for title, option in _PARTS.items():
            self.parts_menu.addAction(f"{title}…", workspace.asking(partial(self._point_at, title, option)))
        menu.addSeparator()
        menu.addAction("Simulated tissue", lambda: self._open_made("Simulating", lambda: napari_adept.simulate()))
        menu.addAction("Visium mouse brain (download)", lambda: self._open_made("Downloading", download_mouse_brain))
        self.found = Text(_NOTHING_OPEN)
        fill(
            QVBoxLayout(self),
            row(self.folder_button, self.file_button, self.recent_button, self.more_button),
            self.found,
        )
        for signal in (workspace.session_changed, workspace.status_changed):
            signal.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        session = self._workspace.session
        self.found.say(session.sample.summary if session else _NOTHING_OPEN)
        for control in (self.folder_button, self.file_button, self.recent_button, self.more_button):
            control.enabled = not self._workspace.opening.running
        for action in self._adding:
            action.setEnabled(session is not None)
        self._sections.setEnabled(session is not None and session.run.fit is None)
        facts = session.sample.facts if session else {}
        self.parts_menu.setEnabled(len(facts.get("inputs", [])) == 1 and "format_version" not in facts)

    def _list_recent(self) -> None:
        self.recent_menu.clear()
        for paths in recent_inputs():
            first, others = Path(paths[0]), f" and {len(paths) - 1} more" * (len(paths) > 1)
            title = f"{first.name}{others}, in {first.parent.name}".replace("&", "&&")
            self.recent_menu.addAction(title, partial(self._workspace.open_paths, paths))
        if self.recent_menu.isEmpty():
            self.recent_menu.addAction("Nothing yet").setEnabled(False)

    def _point_at(self, title: str, option: str, session: Session) -> None:
        if path := QFileDialog.getOpenFileName(self, title, str(session.folder()))[0]:
            self._workspace.reopen_with(session, **{option: path})

    def _ask(self, wants_folder: bool, adding: bool = False) -> None:
        start = str(self._workspace.session.folder() if self._workspace.session else Path.cwd())
        if wants_folder:
            paths = [QFileDialog.getExistingDirectory(self, "Open the folder of a sample, or of several", start)]
        else:
            paths = QFileDialog.getOpenFileNames(self, "Open one sample or several", start, _DATA_FILES)[0]
        if any(paths):
            self._workspace.open_paths(paths, adding)

    def _choose_sections(self, session: Session) -> None:
        self._workspace.open(partial(napari_adept.session.open_with_sections, session.snapshot()), session)

    def _open_made(self, stage: str, make: Callable[[], AnnData]) -> None:
        def steps() -> Steps[Session]:
            return (yield from napari_adept.session.open_session((yield from single(stage, make))))

        self._workspace.open(steps)
