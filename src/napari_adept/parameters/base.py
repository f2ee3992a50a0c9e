"""The base of each method's parameters. Forms, command flags and saved records all come from these."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from napari_adept.errors import InputError


class Parameters(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    paper_values: ClassVar[Mapping[str, Any]] = {}
    former_names: ClassVar[Mapping[str, str]] = {}
    """When a parameter is renamed, its old name and its new one go here, so that saved results still open."""

    preset: Literal["default", "paper"] = Field(
        "default",
        title="Preset",
        description="'paper' follows the publication; 'default' is our improvement.",
    )
    seed: int = Field(0, ge=0, le=2**31 - 1, title="Seed", description="The same seed repeats a run exactly on a CPU.")
    use_gpu: bool = Field(True, title="Use a GPU", description="Train on CUDA or MPS where there is one.")

    @classmethod
    def build(cls, **chosen: Any) -> Self:
        """The preset's values, overridden by whatever is chosen."""
        preset = cls.paper_values if chosen.get("preset") == "paper" else {}
        try:
            return cls(**{**preset, **chosen})
        except ValidationError as error:
            problem = error.errors()[0]
            name, message = problem["loc"][0], problem["msg"].lower()
            if problem["type"] == "extra_forbidden":
                message = f"the options are {', '.join(cls.model_fields)}"
            raise InputError(f"{name} cannot be {problem['input']!r}: {message}.") from None

    @classmethod
    def from_record(cls, saved: Mapping[str, Any]) -> Self:
        """A saved run's parameters, whichever release saved them. What no longer applies gets the preset's value."""
        values = {cls.former_names.get(name, name): value for name, value in saved.items()}
        values = {name: value.item() if hasattr(value, "item") else value for name, value in values.items()}
        try:
            cls(**values)
        except ValidationError as error:
            outdated = {problem["loc"][0] for problem in error.errors()}
            values = {name: value for name, value in values.items() if name not in outdated}
        return cls.build(**values)

    def changed(self) -> dict[str, Any]:
        """What `build` needs to be given to make these parameters again."""
        preset = self.build(preset=self.preset)
        differing = {name: value for name, value in self if value != getattr(preset, name)}
        return {"preset": self.preset, **differing}
