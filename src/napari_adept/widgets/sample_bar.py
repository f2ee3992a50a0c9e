"""Open, Save, and the line on what was found."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qtpy.QtWidgets import QFileDialog, QMenu, QPushButton, QVBoxLayout, QWidget

from napari_adept.progress import Steps, single
from napari_adept.widgets import backend
from napari_adept.widgets.panel import Panel
from napari_adept.widgets.parts import Text, button, fill, row
from napari_adept.widgets.runner import Job

if TYPE_CHECKING:
    from anndata import AnnData

_DATA_FILES = "Data (*.h5ad *.h5 *.gem *.mtx *.csv *.tsv *.txt *.gz *.xenium);;All files (*)"
_NOTHING_OPEN = "Open a sample's folder or file, or drop it on the window."


def starting_folder(document: backend.Document | None) -> Path:
    inputs = [] if document is None else backend.source(document.adata).get("inputs", [])
    return Path(inputs[0]).parent if len(inputs) else Path.cwd()


class SampleBar(QWidget):
    def __init__(self, panel: Panel) -> None:
        super().__init__()
        self._panel = panel
        self.folder_button = button(
            "Open folder…", partial(self._ask, True), "Space Ranger, Xenium, MERSCOPE, CosMx, GEO or .zarr"
        )
        self.file_button = button(
            "Open file…", partial(self._ask, False), ".h5ad, a saved result, 10x .h5, .gem or a table"
        )
        self.save_button = button(
            "Save…", partial(ask_and_save, panel), "An .h5ad with the image, the results and your edits"
        )
        self.more_button, menu = QPushButton("More"), QMenu(self)
        self.more_button.setMenu(menu)
        self._adding = [
            menu.addAction("Add a section from a folder…", lambda: self._ask(True, adding=True)),
            menu.addAction("Add a section from a file…", lambda: self._ask(False, adding=True)),
        ]
        menu.addSeparator()
        menu.addAction("Simulated tissue", lambda: self._open_made("Simulating", backend.simulate))
        menu.addAction(
            "Visium mouse brain (download)",
            lambda: self._open_made("Downloading", backend.download_mouse_brain),
        )
        self.found = Text(_NOTHING_OPEN)
        fill(
            QVBoxLayout(self),
            row(self.folder_button, self.file_button, self.save_button, self.more_button),
            self.found,
        )

    def update_controls(self) -> None:
        document, is_free = self._panel.document, not self._panel.runner.is_busy
        self.found.say(document.summary if document else _NOTHING_OPEN)
        for control in (self.folder_button, self.file_button, self.more_button):
            control.setEnabled(is_free)
        for control in (self.save_button, *self._adding):
            control.setEnabled(is_free and document is not None)

    def open(self, paths: list[str], adding: bool = False) -> None:
        current = self._panel.document.adata if adding and self._panel.document else None

        def steps(**answers: Any) -> Steps[backend.Document]:
            adata = yield from backend.read_steps(paths, backend.ReadOptions(**answers), ask_bin_size=True)
            return (
                yield from backend.prepare_document(adata if current is None else backend.combine([current, adata]))
            )

        self._panel.runner.start(Job("Open", steps, self._panel.show_document))

    def _ask(self, wants_folder: bool, adding: bool = False) -> None:
        start = str(starting_folder(self._panel.document))
        if wants_folder:
            path = QFileDialog.getExistingDirectory(self, "Open a sample's folder", start)
        else:
            path = QFileDialog.getOpenFileName(self, "Open a sample", start, _DATA_FILES)[0]
        if path:
            self.open([path], adding)

    def _open_made(self, stage: str, make: Callable[[], AnnData]) -> None:
        def steps() -> Steps[backend.Document]:
            return (yield from backend.prepare_document((yield from single(stage, make))))

        self._panel.runner.start(Job("Open", steps, self._panel.show_document))


def ask_and_save(panel: Panel) -> None:
    document, runner = panel.document, panel.runner
    assert document is not None
    suggested = starting_folder(document) / f"{backend.file_names([document.name])[0]}_adept.h5ad"
    if not (chosen := QFileDialog.getSaveFileName(panel, "Save", str(suggested), "AnnData (*.h5ad)")[0]):
        return
    path = Path(chosen if chosen.lower().endswith(".h5ad") else f"{chosen}.h5ad")
    if path != Path(chosen) and path.exists():  # the dialog only asked about the name as it was typed
        runner.message.say(f"{path.name} exists: choose it by its full name to replace it.", is_problem=True)
        return
    saving = partial(single, "Saving", partial(backend.save, document.adata, path))
    runner.start(Job("Save", saving, lambda _: runner.message.say(f"Saved {path.name}."), outlives_sample=True))
