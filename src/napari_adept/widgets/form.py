"""A magicgui form made from a parameter model."""

from collections.abc import Sequence
from typing import Any, Generic, TypeVar

from magicgui.widgets import Container, create_widget
from pydantic.fields import FieldInfo

from napari_adept.parameters.base import Parameters
from napari_adept.widgets.parts import button, collapsed, stack

P = TypeVar("P", bound=Parameters)


class ParameterForm(Generic[P]):
    """`up_front` holds the named fields, and `advanced` all the rest."""

    def __init__(self, model: type[P], up_front: Sequence[str] = ()) -> None:
        self._model, self._first_names = model, up_front
        self.fields = {name: _widget(name, field) for name, field in model.model_fields.items()}
        self._first = Container(widgets=[self.fields[name] for name in up_front], layout="horizontal")
        self._rest = Container(widgets=[widget for name, widget in self.fields.items() if name not in up_front])
        self._first.margins = self._rest.margins = (0, 0, 0, 0)
        self._rest.native.layout().setSpacing(2)
        self.up_front = self._first.native
        self.advanced = collapsed("Advanced", stack(self._rest.native, button("Reset to defaults", self.reset)))
        self.fields["preset"].changed.connect(self._apply_preset)

    @property
    def value(self) -> P:
        return self._model.build(**{name: widget.value for name, widget in self.fields.items()})

    def reset(self) -> None:
        for name, default in self._model():
            if name not in self._first_names:
                self.fields[name].value = default

    def _apply_preset(self, preset: str) -> None:
        values = self._model.build(preset=preset)
        for name in self._model.paper_values:
            self.fields[name].value = getattr(values, name)


def _widget(name: str, field: FieldInfo) -> Any:
    options: dict[str, Any] = {"tooltip": field.description}
    for bound in field.metadata:
        options |= {
            option: getattr(bound, key) for key, option in (("ge", "min"), ("le", "max")) if hasattr(bound, key)
        }
    if field.annotation is float:
        # The step sets how many decimals the box keeps.
        options["step"] = 1e-5 if 0 < options["min"] < 0.01 else 0.01
    return create_widget(field.default, field.annotation, name=name, label=field.title, options=options)
