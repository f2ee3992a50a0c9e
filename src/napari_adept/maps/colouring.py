"""What colour each spot has, and what hovering over it says."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import LinearSegmentedColormap, to_hex, to_rgba_array

from napari_adept.data.domains import NO_DOMAIN_COLOR, Domains
from napari_adept.maps.layout import Raster
from napari_adept.maps.names import IMPUTED, PREDICTED
from napari_adept.maps.regions import Regions
from napari_adept.parameters.look import Look

_TOP_QUANTILE = 0.995
_HIGHEST = 10
_RAMPS = {
    # It grows lighter throughout, as viridis does, but holds no purple that H&E would swallow.
    "teal to yellow": LinearSegmentedColormap.from_list("", ["#0a3a45", "#0f6f6c", "#2aa363", "#9ad53c", "#fff23a"]),
    "white to red": colormaps["Reds"],
    "yellow to blue": colormaps["YlGnBu"],
    "blue to red": colormaps["coolwarm"],
    "rainbow": colormaps["turbo"],
}
TINTS = ("#ff8000", "#0080ff", "#00ff00")
"""For genes on one map. The first two add up to white, and are told apart with any colour vision."""
_LOG_RANGE = 100
_FADED = 0.15
SURFACE_OPACITY = 0.85
"""A little of the image shows through."""


@cache
def ramp(palette: str) -> np.ndarray:
    """256 x RGBA, from 0 to 1."""
    return (_RAMPS.get(palette) or colormaps[palette])(np.linspace(0, 1, 256))


def log_stretch(shares: np.ndarray) -> np.ndarray:
    """From a share of the range to a share of the colours: two decades, and zero."""
    return np.log1p((_LOG_RANGE - 1) * np.maximum(shares, 0)) / np.log(np.float32(_LOG_RANGE))


def log_unstretch(shares: np.ndarray) -> np.ndarray:
    return np.expm1(shares * np.log(_LOG_RANGE)) / (_LOG_RANGE - 1)


@dataclass(frozen=True, eq=False)
class Surface:
    """A map that goes on between the spots."""

    pixels: "Colouring"
    raster: Raster
    """With each pixel's number in place of its spot."""
    section_codes: np.ndarray
    """Each pixel's place among the layout's sections."""

    def paint(self, hidden_sections: Sequence[int] = ()) -> np.ndarray:
        pixels = self.pixels.only(~np.isin(self.section_codes, hidden_sections)) if hidden_sections else self.pixels
        return self.raster.paint(pixels.rgba())


@dataclass(frozen=True)
class Colouring:
    """One of `domains`, `values` and `parts`. A spot that is shown and has no value is grey."""

    title: str
    domains: Domains | None = None
    values: np.ndarray | None = None
    parts: tuple["Colouring", ...] = ()
    """Maps of values that are mixed, each in one of the `TINTS`."""
    limits: tuple[float, float] = (0, 1)
    unit: str = ""
    subject: str = ""
    """What the values are of. Maps of one subject share the limits that the user sets. Empty for a fixed scale."""
    palette: str = "teal to yellow"
    is_log: bool = False
    shown: np.ndarray | None = None
    details: dict[str, np.ndarray] = field(default_factory=dict)
    """More to say on hovering."""
    note: str = ""
    """How far the map can be trusted."""
    is_predictable: bool = False
    measured: np.ndarray | None = None
    """Of an imputed gene."""
    surface: Surface | None = None
    """Drawn in place of the spots."""

    has_predicted_regions: bool = False

    @property
    def label(self) -> str:
        """The title of what is drawn."""
        return f"{self.title.removesuffix(f' ({IMPUTED})')} ({PREDICTED})" if self.is_predicted else self.title

    @property
    def is_predicted(self) -> bool:
        return self.has_predicted_regions or self.surface is not None

    def as_regions(self, regions: Regions) -> "Colouring":
        is_so = self.domains is not None and bool(regions.verdict)
        return replace(self, has_predicted_regions=True, note=regions.verdict) if is_so else self

    @classmethod
    def of_values(
        cls, title: str, values: np.ndarray, unit: str = "", limits: tuple[float, float] | None = None
    ) -> "Colouring":
        limits = limits or (0.0, near_the_top(values) or 1.0)
        return cls(title, values=values, limits=limits, unit=unit, subject=title, shown=np.isfinite(values))

    @classmethod
    def of_spots(cls, title: str, n_spots: int, color: str) -> "Colouring":
        return cls(title, Domains(np.zeros(n_spots, np.int8), [""], [color]))

    def only(self, shown: np.ndarray) -> "Colouring":
        return replace(self, shown=shown if self.shown is None else shown & self.shown)

    def in_look(self, look: Look) -> "Colouring":
        if surface := self.surface:
            spots = replace(self, surface=None).in_look(look)
            return replace(spots, surface=replace(surface, pixels=surface.pixels.in_look(look)))
        if self.parts:
            mixed = replace(self, parts=tuple(part.in_look(look) for part in self.parts))
            return mixed.only(np.any(np.array([part.shown for part in mixed.parts]), axis=0))
        if self.values is None or not self.subject:
            return self
        limits = look.limits.get(self.subject, self.limits)
        styled = replace(self, limits=limits, palette=look.palette, is_log=look.is_log)
        return styled.only(~(self.values <= limits[0])) if look.hides_zeros else styled

    def featuring(self, names: tuple[str, ...]) -> "Colouring":
        """The other domains fade."""
        if not names or self.domains is None:
            return self
        pairs = zip(self.domains.names, self.domains.colors)
        colors = [color if name in names else to_hex((color, _FADED), keep_alpha=True) for name, color in pairs]
        return replace(self, domains=replace(self.domains, colors=colors))

    @property
    def legend(self) -> dict[str, str]:
        """The colour of each domain or mixed gene, by name."""
        if self.domains is None:
            return {part.subject: tint for part, tint in zip(self.parts, TINTS)}
        return {name: color for name, color in zip(self.domains.names, self.domains.colors) if name}

    @property
    def scales(self) -> list["Colouring"]:
        """The maps of values that this is made of."""
        return [each for each in self.parts or [self] if each.values is not None]

    def describe(self, spot: int) -> list[str]:
        lines = [f"{each.title}: {each.values[spot]:.3g}" for each in self.scales if each.values is not None]
        if self.domains is not None and (code := self.domains.codes[spot]) >= 0 and self.domains.names[code]:
            lines.append(f"Domain: {self.domains.names[code]}")
        return [*lines, *(f"{name.capitalize()}: {values[spot]:.3g}" for name, values in self.details.items())]

    def rgba(self) -> np.ndarray:
        """Spots x 4 bytes."""
        if self.parts:
            mixed = np.column_stack([part._shares() for part in self.parts]) @ _as_bytes(TINTS[: len(self.parts)])
            mixed[:, 3] = 255
            packed = np.minimum(mixed, 255).astype(np.uint8).view(np.uint32)[:, 0]
        elif self.domains is not None:
            packed = _as_bytes([*self.domains.colors, NO_DOMAIN_COLOR]).view(np.uint32)[:, 0][self.domains.codes]
        else:
            assert self.values is not None
            index = np.where(np.isnan(self.values), np.int16(-1), (255 * self._shares()).astype(np.int16))
            table = np.vstack([_as_bytes(ramp(self.palette)), _as_bytes([NO_DOMAIN_COLOR])])
            packed = table.view(np.uint32)[:, 0][index]
        if self.shown is not None:
            packed *= self.shown
        return packed.view(np.uint8).reshape(-1, 4)

    def _shares(self) -> np.ndarray:
        """How far up the colours each spot is."""
        assert self.values is not None
        shares = ((np.nan_to_num(self.values) - self.limits[0]) / (self.limits[1] - self.limits[0])).clip(0, 1)
        return (log_stretch(shares) if self.is_log else shares).astype(np.float32)


def _as_bytes(colors: object) -> np.ndarray:
    return (255 * to_rgba_array(colors)).round().astype(np.uint8)  # type: ignore[arg-type]


def near_the_top(values: np.ndarray) -> float:
    """So that a few outliers do not darken the rest. Where a few spots hold nearly all, they set the scale."""
    if not len(finite := values[np.isfinite(values)]):
        return 0.0
    usual = np.quantile(finite[:: 1 + len(finite) // 100_000], _TOP_QUANTILE)
    highest = np.partition(finite, -min(_HIGHEST, len(finite)))[-_HIGHEST:]
    return float(max(usual, highest.mean() / 4))
