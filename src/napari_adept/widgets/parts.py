"""The pieces that the docks are built from: magicgui's controls, and Qt for layout and for text that wraps."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from magicgui.widgets import CheckBox, ComboBox, LineEdit, PushButton, Widget
from qtpy.QtCore import QObject, QSize, Qt, QTimer
from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QFrame,
    QHBoxLayout,
    QLabel,
    QMenu,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)
from superqt import QCollapsible

Item: TypeAlias = QWidget | Widget | str | None
"""In a layout, text becomes a label, and None a stretch."""


class Text(QLabel):
    """Wraps, is never taken as markup, and takes no room while empty."""

    def __init__(self, text: str = "") -> None:
        super().__init__(text)
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setWordWrap(True)
        self.setMinimumWidth(1)
        if not text:
            self.hide()

    def say(self, text: str, is_problem: bool = False) -> None:
        self.setText(text)
        if (style := "border-left: 3px solid #e69f00; padding-left: 4px" if is_problem else "") != self.styleSheet():
            self.setStyleSheet(style)
        self.setVisible(bool(text))


class Chooser(ComboBox):
    """Its slot hears only of the user's choices. A long entry does not widen the dock."""

    def __init__(self, on_choice: Callable[[], object] = int, tooltip: str = "") -> None:
        self._offered: list[tuple[str, Any]] = []
        super().__init__(choices=lambda _: self._offered, tooltip=tooltip or None)
        self.native.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.native.setMinimumContentsLength(6)
        self.native.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.native.setMaxVisibleItems(20)
        self.native.activated.connect(lambda: on_choice())

    def offer(self, choices: Sequence[str] | Mapping[str, str], chosen: str | None = None) -> "Chooser":
        """Values, or values with their titles. Keeps the current choice where it is still on offer."""
        chosen = chosen or self.value
        offered = [(choices[value] if isinstance(choices, Mapping) else value, value) for value in choices]
        if offered != self._offered:
            self._offered = offered
            self.native.clear()  # magicgui would keep the former order
            self.reset_choices()
        self.native.setCurrentIndex(next((n for n, value in enumerate(choices) if value == chosen), 0))
        return self


class Connections:
    """To signals that are not Qt's, which do not disconnect by themselves."""

    def __init__(self) -> None:
        self._pairs: list[tuple[Any, Callable[..., object]]] = []

    def add(self, signal: Any, slot: Callable[..., object]) -> None:
        signal.connect(slot)
        self._pairs.append((signal, slot))

    def clear(self) -> None:
        while self._pairs:
            signal, slot = self._pairs.pop()
            signal.disconnect(slot)


def timer(parent: QObject, milliseconds: int, slot: Callable[[], object]) -> QTimer:
    """It fires once after each start."""
    made = QTimer(parent)
    made.setSingleShot(True)
    made.setInterval(milliseconds)
    made.timeout.connect(slot)
    return made


def button(text: str, on_click: Callable[[], Any], tooltip: str = "") -> PushButton:
    made = PushButton(text=text, tooltip=tooltip or None)
    made.native.setAutoDefault(False)  # or Enter in a box of the same window would click it
    made.native.clicked.connect(lambda: on_click())
    return made


def menu_button(text: str) -> tuple[PushButton, QMenu]:
    made = button(text, int)
    made.native.setMenu(menu := QMenu(made.native))
    return made, menu


def check_box(text: str, on_click: Callable[[], Any] = int, tooltip: str = "", value: bool = False) -> CheckBox:
    made = CheckBox(text=text, value=value, tooltip=tooltip or None)
    made.native.clicked.connect(lambda: on_click())
    return made


def text_box(placeholder: str, on_typing: Callable[[], Any] = int) -> LineEdit:
    made = LineEdit()
    made.native.setPlaceholderText(placeholder)
    made.native.textEdited.connect(lambda: on_typing())
    return made


def fill(layout: QBoxLayout, *items: Item) -> QBoxLayout:
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(5)
    for item in items:
        if item is None:
            layout.addStretch()
        else:
            layout.addWidget(QLabel(item) if isinstance(item, str) else getattr(item, "native", item))
    return layout


def row(*items: Item) -> QWidget:
    holder = QWidget()
    fill(QHBoxLayout(holder), *items)
    return holder


def stack(*items: Item) -> QWidget:
    holder = QWidget()
    fill(QVBoxLayout(holder), *items)
    return holder


def scrolled(content: QWidget) -> QScrollArea:
    content.layout().setContentsMargins(4, 6, 4, 4)
    scroller = QScrollArea()
    scroller.setWidget(content)
    scroller.setWidgetResizable(True)
    scroller.setFrameShape(QFrame.Shape.NoFrame)
    scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    return scroller


def heading(text: str) -> QLabel:
    label = QLabel(text)
    label.setStyleSheet("font-weight: bold; padding-top: 4px")
    return label


def collapsed(title: str, content: QWidget) -> QCollapsible:
    section = QCollapsible(title)
    section.layout().setContentsMargins(0, 0, 0, 0)
    section.setDuration(0)
    section.addWidget(content)
    section.toggleButton().setIconSize(QSize(0, 0))  # its arrow ignores napari's theme

    def point(is_open: bool) -> None:
        section.setText(f"{'▾' if is_open else '▸'} {title}")

    section.toggled.connect(point)
    point(False)
    return section


def swatch(color: str) -> QIcon:
    square = QPixmap(14, 14)
    square.fill(QColor(color[:7]))
    icon = QIcon(square)
    icon.addPixmap(square, QIcon.Mode.Selected)
    return icon
