"""A searchable box for one gene. A combo box would take a minute to fill with a whole transcriptome."""

from collections.abc import Iterable

from qtpy.QtCore import QStringListModel, Qt, Signal
from qtpy.QtWidgets import QCompleter, QLineEdit

_MOST_SUGGESTIONS = 200


class GeneBox(QLineEdit):
    chosen = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setPlaceholderText("Type a gene, then Enter")
        self._genes: list[tuple[str, str]] = []
        self._suggestions = QStringListModel(self)
        completer = QCompleter(self._suggestions, self)
        completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        completer.setCompletionMode(QCompleter.CompletionMode.UnfilteredPopupCompletion)
        self.setCompleter(completer)
        completer.activated.connect(self._accept)
        self.textEdited.connect(self._suggest)
        self.returnPressed.connect(self.chosen)

    def set_genes(self, genes: Iterable[str]) -> None:
        self._genes = [(gene.lower(), gene) for gene in genes]
        self.clear()

    def _suggest(self, typed: str) -> None:
        """Names that start with the text come before names that only contain it."""
        typed = typed.strip().lower()
        found = [(lower.find(typed), len(lower), gene) for lower, gene in self._genes if typed and typed in lower]
        self._suggestions.setStringList([gene for *_, gene in sorted(found)[:_MOST_SUGGESTIONS]])

    def _accept(self, gene: str) -> None:
        self.setText(gene)
        self.chosen.emit()
