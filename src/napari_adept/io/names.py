"""What a file's path says of the sample that it belongs to, and how well two paths agree on that."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from napari_adept.data.sample import CELLS
from napari_adept.io.files import plain_name

TENX = r"(?:(?:filtered|raw)[_.-](?:feature|gene)[_.-](?:bc|cell)[_.-]matri(?:x|ces)(?:_h5)?|cell_feature_matrix)"
BIN = r"square[_.-]?0*(\d+)um|(?<![^\W_])0(\d\d)um"
INNER_FOLDERS = rf"outs|.*spatial|binned_outputs|segmented_outputs|square_\d+um|.*{TENX}|morphology_focus"
"""They hold a part of a run, and not a run."""
_ENDINGS = r"(\.(ome|h5ad|h5|mtx|csv|tsv|txt|parquet|json|geojson|png|jpe?g|tiff?|tar|tgz|zip|gem|zarr|xenium|html))+$"
_NO_SAMPLE = rf"{BIN}|gs[em]\d+|10x(?![^\W_])|_h5|(?<=focus)_0000|ch0000_\w+|micron_to_mosaic_pixel_transform"
_PART_WORDS = frozenset(
    re.findall(
        r"\w+",
        """filtered raw feature features gene genes bc cell cells by matrix matrices mtx count counts cnts umi umis
        expression expr exprmat digital dge data barcode barcodes file files meta metadata table list outs outputs
        binned segmented segmentations spatial tissue position positions coord coords coordinate coordinates
        location locations loc xy spot spots spotfiles bead selection scalefactors scalefactor scale factors json
        hires lowres image images he imagealignment morphology focus mip experiment aggr aggregation web metrics
        summary visium""",
    )
)
AGREES, DIFFERS_HARMLESSLY, DOUBTFUL = range(3)


def words(text: str) -> tuple[str, ...]:
    """So that S01.b and s1_B are the same."""
    return tuple(word.lstrip("0") or "0" for word in re.findall(r"[^\W\d_]+|\d+", text.lower()))


def _place_of(inner: tuple[str, ...], outer: tuple[str, ...]) -> int | None:
    starts = reversed(range(len(outer) - len(inner) + 1))
    return next((start for start in starts if outer[start : start + len(inner)] == inner), None)


def _is_numbering(some_words: set[str] | tuple[str, ...]) -> bool:
    return any(word.isdigit() or len(word) == 1 for word in some_words)


class Fit(NamedTuple):
    """The lower, the better."""

    level: int
    is_elsewhere: bool
    n_unshared: int


@dataclass(frozen=True)
class Part:
    """A file that may be a part of a sample."""

    path: Path
    packed_as: Path | None = None
    """For a file out of an archive, where it would lie if that were a folder."""

    @property
    def place(self) -> Path:
        return self.packed_as or self.path

    @cached_property
    def name(self) -> str:
        return plain_name(self.path)

    @cached_property
    def _trail(self) -> list[tuple[str, tuple[str, ...]]]:
        """Each folder and the file, with those of its words that can name a sample."""
        steps = [re.sub(_ENDINGS, "", step.lower().removesuffix(".gz")) for step in self.place.parts]
        named = (words(re.sub(_NO_SAMPLE, "_", step)) for step in steps)
        return [(step, tuple(w for w in found if w not in _PART_WORDS)) for step, found in zip(self.place.parts, named)]

    @cached_property
    def home(self) -> Path:
        """The nearest folder that is not only named for the kind of part that it holds."""
        folders = zip(self.place.parents, reversed(self._trail[:-1]))
        return next((folder for folder, (_, found) in folders if found), self.place.parent)

    @cached_property
    def accession(self) -> str | None:
        """GEO's number for the sample."""
        return next(reversed(re.findall(r"gsm\d+", "/".join(self.place.parts[-4:]).lower())), None)

    @cached_property
    def bin(self) -> str | None:
        """For Visium HD: the bin size in micrometres, or "cells"."""
        for step in (step.lower() for step in reversed(self.place.parts)):
            if match := re.search(BIN, step):
                return str(int(match[1] or match[2]))
            if re.search(r"segmented_outputs|feature_cell_matrix|cell_segmentations", step):
                return CELLS
            if step != self.place.name.lower() and not re.fullmatch(rf"{INNER_FOLDERS}|.*\.tar\.gz", step):
                break
        return None

    def _words_below(self, depth: int) -> tuple[str, ...]:
        found: tuple[str, ...] = ()
        for _, step in self._trail[depth:]:  # a file often repeats its folder's name
            found = step if _place_of(found, step) is not None else found + step * (step != found[-len(step) :])
        return found

    def fit(self, other: "Part") -> Fit:
        """How well `other` is named to be a part of the same sample as this."""
        depth = next((n for n, (a, b) in enumerate(zip(self._trail, other._trail)) if a != b), len(self._trail) - 1)
        ours, theirs = self._words_below(depth), other._words_below(depth)
        shorter, longer = sorted((ours, theirs), key=len)
        accessions = {self.accession, other.accession}
        if None not in accessions and len(accessions) == 2:
            level = DIFFERS_HARMLESSLY if ours and ours == theirs else DOUBTFUL
        elif (start := _place_of(shorter, longer)) is not None:  # A_2 is not A, though 2024_A may be
            level = DOUBTFUL if _is_numbering(longer[start + len(shorter) :]) else AGREES
        elif _is_numbering(set(theirs) - set(ours)):
            level = DOUBTFUL
        else:
            has_one_accession = self.accession is not None and self.accession in other.name
            level = DIFFERS_HARMLESSLY if has_one_accession or other._is_named_freely(self) else DOUBTFUL
        n_unshared = len(longer) - len(shorter) if level == AGREES else -len(set(ours) & set(theirs))
        return Fit(level, self.home != other.home, 2 * (n_unshared + (ours != theirs)) + len(accessions))

    def _is_named_freely(self, beside: "Part") -> bool:
        """A name such as where.csv says neither which part it is nor of which sample."""
        return self.home == beside.home and not _PART_WORDS.intersection(words(re.sub(_ENDINGS, "", self.name)))

    def is_twin(self, other: "Part") -> bool:
        """Whether only the kind of part or the format tells the two apart."""
        return self.fit(other) == self.fit(self)
