"""Maps that follow the image between the spots, on the layout's canvas."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from napari_adept.data.sample import Sample
from napari_adept.estimates.between import Check
from napari_adept.estimates.predictor import OpenImage, Predictor, SectionPredictor, verdict
from napari_adept.maps.colouring import Colouring, Surface
from napari_adept.maps.layout import Layout, Raster
from napari_adept.maps.regions import Regions
from napari_adept.numerics.geometry import transformed
from napari_adept.progress import Progress, Steps

_MOST_PIXELS, _PIXELS_TO_A_SQUARE = 1_500_000, 2.5
_FOLLOWING = "Following the image"


class PredictedMaps:
    """For one set of images and exclusions."""

    def __init__(self, sample: Sample, layout: Layout, open_image: OpenImage) -> None:
        self._sample, self._layout, self.predictor = sample, layout, Predictor(sample, open_image)
        self._canvas: _Canvas | None = None

    def _prepared(self) -> Steps["_Canvas"]:
        if self._canvas is None:
            self._canvas = _Canvas(self._layout, (yield from self.predictor.sections()))
        return self._canvas

    def of(self, colouring: Colouring, is_judged: bool = False) -> Steps[Colouring]:
        """With a surface, if it shows imputed genes or a gene list. Measured values stay as spots."""
        if not can_be_predicted(colouring):
            return colouring
        canvas, parts = (yield from self._prepared()), []
        for each in colouring.parts:
            parts.append((yield from self.of(each)).surface.pixels)  # type: ignore[union-attr]
        yield Progress(_FOLLOWING)
        pixels, note = replace(colouring, parts=tuple(parts), shown=None), verdict(canvas.sections)
        if (values := colouring.values) is not None:
            measured, is_logged = colouring.measured, self._sample.expression.is_logged
            found = canvas.read(
                lambda own: own.score(values) if measured is None else own.gene(measured, values, is_logged)
            )
            pixels = replace(pixels, values=found, shown=np.isfinite(found))
            series = np.nan_to_num(values) if measured is None else measured if is_logged else np.log1p(measured)
            checks = [check for own in canvas.sections.values() if is_judged and (check := own.check_of(series))]
            if checks:
                note += f" For {colouring.subject} it {Check.mean(checks).verb}: {Check.mean(checks)}."
        note = f"{note} {colouring.note}".strip()
        return replace(colouring, surface=Surface(pixels, canvas.raster, canvas.section_codes), note=note)

    def regions(self, codes: np.ndarray) -> Steps[Regions]:
        """Each pixel goes to the domain that it belongs to most, or to none."""
        canvas = yield from self._prepared()
        found = np.full(len(canvas.section_codes), -1, np.int16)
        for done, (section, pixels, xy) in enumerate(canvas.pieces):
            yield Progress(_FOLLOWING, done, len(canvas.pieces))
            found[pixels] = section.labels_at(codes, xy)
        areas = replace(canvas.raster, spot_at=np.append(found, np.int16(-1))[canvas.raster.spot_at])
        return Regions.of(areas, verdict(canvas.sections))


def can_be_predicted(colouring: Colouring) -> bool:
    return all(each.is_predictable for each in colouring.parts or [colouring])


class _Canvas:
    """The pixels that are tissue, numbered section after section."""

    def __init__(self, layout: Layout, sections: Mapping[str, SectionPredictor]) -> None:
        self.sections = sections
        placed = [
            (n, each.to_canvas, sections[each.name]) for n, each in enumerate(layout.sections) if each.name in sections
        ]
        margin = max(matrix[0, 0] * own.grid.reach for _, matrix, own in placed)
        around = np.array([[-margin], [margin]])
        low, high = layout.box + around
        finest = min(matrix[0, 0] * own.grid.pixel for _, matrix, own in placed) / _PIXELS_TO_A_SQUARE
        pixel = max(finest, np.sqrt((high - low).prod() / _MOST_PIXELS), (high - low).max() / 4000)
        numbers = np.full(np.ceil((high - low)[::-1] / pixel).astype(int), -1, np.int32)
        self.pieces: list[tuple[SectionPredictor, slice, np.ndarray]] = []
        owners: list[np.ndarray] = []
        for number, matrix, own in placed:
            (left, top), (right, bottom) = ((layout.sections[number].box + around - low) / pixel).astype(int)
            window = numbers[top:bottom, left:right]
            centres = (np.indices(window.shape)[::-1].reshape(2, -1).T + np.array([left, top])) * pixel + low
            xy = transformed(centres, np.linalg.inv(matrix))
            is_tissue = own.is_tissue_at(xy) & (window.ravel() < 0)
            start = sum(map(len, owners))
            window[is_tissue.reshape(window.shape)] = start + np.arange(is_tissue.sum())
            self.pieces.append((own, slice(start, start + is_tissue.sum()), xy[is_tissue]))
            owners.append(np.full(is_tissue.sum(), number, np.int32))
        self.raster, self.section_codes = Raster(numbers, low[::-1], float(pixel)), np.concatenate(owners)

    def read(self, plane_of: Callable[[SectionPredictor], np.ndarray]) -> np.ndarray:
        return np.concatenate([own.grid.read(plane_of(own), xy) for own, _, xy in self.pieces])
