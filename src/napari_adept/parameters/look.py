"""How maps are drawn, in the window and in figures alike."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

SLIDER: dict[str, Any] = {"widget_type": "Slider"}


class Choices(BaseModel):
    """What a user has chosen, kept with a result as JSON."""

    model_config = ConfigDict(frozen=True)

    @classmethod
    def restored(cls, saved: object) -> Self | None:
        try:
            return cls.model_validate_json(saved) if isinstance(saved, str) else None
        except ValidationError:
            return None

    def changed(self, **changes: Any) -> Self:
        return self.model_validate({**dict(self), **changes})


class Look(Choices):
    follows_image: bool = Field(
        False,
        title="Follow the H&&E",
        description="Predict the domains, imputed genes and gene lists between the spots, by the image where it helps.",
    )
    domain_style: Literal["dots", "filled regions", "outlines"] = Field(
        "dots", title="Domains as", description="Regions and outlines are smoothed, and leave out single specks."
    )
    outlines_over_genes: bool = Field(
        False, title="Outline the domains over genes", description="Also over any other map of values."
    )
    size: int = Field(
        100, ge=10, le=300, title="Dot size (%)", description="Smaller dots show more tissue.", json_schema_extra=SLIDER
    )
    opacity: int = Field(
        100, ge=0, le=100, title="Opacity (%)", description="At 0, only the image shows.", json_schema_extra=SLIDER
    )
    palette: Literal[
        "teal to yellow", "viridis", "magma", "white to red", "yellow to blue", "blue to red", "rainbow"
    ] = Field("teal to yellow", title="Colours", description="From the lower limit to the upper one.")
    is_log: bool = Field(False, title="Log scale", description="Spreads the colours over the low values.")
    hides_zeros: bool = Field(
        False, title="Transparent zeros", description="Nothing is drawn at or below the lower limit."
    )
    hides_mito_ribo: bool = False
    """Among the markers."""
    limits: dict[str, tuple[float, float]] = {}
    """By gene, or by the title of another map. Those that are not here follow their values."""

    @property
    def has_regions(self) -> bool:
        return self.follows_image or self.domain_style != "dots"

    @property
    def fills_regions(self) -> bool:
        return self.has_regions and self.domain_style != "outlines"
