"""magicgui forms made from pydantic models."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Generic, TypeVar

from magicgui.widgets import Container, create_widget
from pydantic import BaseModel
from pydantic.fields import FieldInfo
from qtpy.QtCore import QEvent
from qtpy.QtGui import QFocusEvent
from qtpy.QtWidgets import QAbstractSpinBox, QApplication

from napari_adept.parameters.base import Parameters
from napari_adept.widgets.parts import button, stack

P = TypeVar("P", bound=Parameters)


class ParameterForm(Generic[P]):
    """`up_front` holds the named fields, and `advanced` all the rest."""

    def __init__(self, model: type[P], up_front: Sequence[str] = ()) -> None:
        self._model, self._first_names = model, up_front
        self.fields = {name: _widget(name, field) for name, field in model.model_fields.items()}
        self.up_front = labelled([self.fields[name] for name in up_front], "horizontal")
        rest = labelled([widget for name, widget in self.fields.items() if name not in up_front])
        self.advanced = stack(rest, button("Reset to defaults", self.reset))
        self.fields["preset"].changed.connect(self._apply_preset)

    @property
    def value(self) -> P:
        return self._model.build(**{name: widget.value for name, widget in self.fields.items()})

    def finish_typing(self) -> None:
        """On some systems, a click on a button leaves the cursor in the box."""
        for box in (widget.native for widget in self.fields.values() if isinstance(widget.native, QAbstractSpinBox)):
            QApplication.sendEvent(box, QFocusEvent(QEvent.Type.FocusOut))

    def reset(self) -> None:
        for name, default in self._model():
            if name not in self._first_names:
                self.fields[name].value = default

    def _apply_preset(self, preset: str) -> None:
        values = self._model.build(preset=preset)
        for name in self._model.paper_values:
            self.fields[name].value = getattr(values, name)


class LiveForm:
    """Some fields of a model. Each change that the user makes goes to `on_change` at once, as a keyword."""

    def __init__(self, model: type[BaseModel], names: Sequence[str], on_change: Callable[..., object]) -> None:
        self.fields = {name: _widget(name, model.model_fields[name]) for name in names}
        self.container, self._on_change, self._is_showing = labelled(list(self.fields.values())), on_change, False
        for name, widget in self.fields.items():
            widget.changed.connect(partial(self._changed, name))

    def show(self, values: BaseModel) -> None:
        self._is_showing = True
        for name, widget in self.fields.items():
            if widget.value != getattr(values, name):
                widget.value = getattr(values, name)
        self._is_showing = False

    def _changed(self, name: str, value: object) -> None:
        if not self._is_showing:
            self._on_change(**{name: value})


def labelled(widgets: Sequence[Any], layout: str = "vertical") -> Container:
    made = Container(layout=layout)
    made.extend(widgets)  # unlike the constructor, this lines up the labels
    made.margins = (0, 0, 0, 0)
    made.native.layout().setSpacing(4)
    return made


def wait_for_enter(widget: Any) -> Any:
    """A number counts once it is typed in full. On the way to 15, a box that starts at 2 would turn the 1 into a 2."""
    for box in [widget.native, *widget.native.findChildren(QAbstractSpinBox)]:
        if isinstance(box, QAbstractSpinBox):
            box.setKeyboardTracking(False)
    return widget


def _widget(name: str, field: FieldInfo) -> Any:
    options: dict[str, Any] = {"tooltip": field.description}
    for bound in field.metadata:
        options |= {
            option: getattr(bound, key) for key, option in (("ge", "min"), ("le", "max")) if hasattr(bound, key)
        }
    if field.annotation is float:
        # The step sets how many decimals the box keeps.
        options["step"] = 1e-5 if 0 < options["min"] < 0.01 else 0.01
    if isinstance(field.json_schema_extra, dict):
        options |= field.json_schema_extra
    return wait_for_enter(create_widget(field.default, field.annotation, name=name, label=field.title, options=options))
