"""A searchable box for genes. A combo box would take a minute to fill with a whole transcriptome."""

import re
from collections.abc import Callable, Iterable

from magicgui.widgets import LineEdit
from qtpy.QtCore import QStringListModel, Qt
from qtpy.QtWidgets import QCompleter

_MOST_SUGGESTIONS = 200
_LAST_NAME = r"[^,;\s]*$"


class GeneBox(LineEdit):
    """It suggests names for the gene that is being typed, and leaves those before it."""

    def __init__(self, on_enter: Callable[[], object], placeholder: str = "One gene or several, then Enter") -> None:
        super().__init__()
        self.native.setPlaceholderText(placeholder)
        self._genes: list[str] = []
        self._on_enter, self._suggestions = on_enter, QStringListModel(self.native)
        self.completer = QCompleter(self._suggestions, self.native)
        self.completer.setCompletionMode(QCompleter.CompletionMode.UnfilteredPopupCompletion)
        self.completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        self.completer.setWidget(self.native)
        self.completer.activated[str].connect(self._accept)
        self.native.textEdited.connect(self._suggest)
        self.native.returnPressed.connect(self._enter)

    def set_genes(self, genes: Iterable[str]) -> None:
        self._genes, self.value = list(genes), ""

    def _suggest(self, text: str) -> None:
        """Names that start with the text come before names that only contain it."""
        typed = re.findall(_LAST_NAME, text)[0].lower()
        found = [(at, len(gene), gene) for gene in self._genes if typed and (at := gene.lower().find(typed)) >= 0]
        self._suggestions.setStringList([gene for *_, gene in sorted(found)[:_MOST_SUGGESTIONS]])
        if found:
            self.completer.complete()
            self.completer.popup().selectionModel().clear()  # Enter takes what was typed, until an arrow key chooses
        else:
            self.completer.popup().hide()

    def _enter(self) -> None:
        popup = self.completer.popup()
        if not (popup.isVisible() and popup.selectionModel().hasSelection()):
            popup.hide()
            self._on_enter()

    def _accept(self, gene: str) -> None:
        self.value = re.sub(_LAST_NAME, "", self.value, count=1) + gene
        self._on_enter()
