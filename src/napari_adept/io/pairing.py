"""Which of the files around a matrix are its own."""

import re
import shutil
import tarfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

from napari_adept.errors import ChoiceNeeded, InputError
from napari_adept.io.files import reading, walk
from napari_adept.io.names import DOUBTFUL, Part

NONE = "none"
"""The answer that no file is the right one."""


class PartInDoubt(ChoiceNeeded):
    """The choices are files."""


@dataclass(frozen=True)
class Candidates:
    """Files whose names fit equally well, and fit no other sample better."""

    parts: list[Part]
    is_doubtful: bool
    """Whether they are named as if for another sample."""
    rivals: list[Part]
    """The other samples that they fit just as well."""


@dataclass(frozen=True)
class SampleFiles:
    kind: str
    name: str
    matrix: Part
    root: Path
    """The folder that stands for the whole run."""
    around: Sequence[Part] = ()
    rivals: Sequence[Part] = ()
    """The matrices of the other samples around it."""
    positions: Part | None = None
    """Once they are chosen. Images and scale factors go with the positions, whose pixels they share."""
    unpacked: ExitStack = field(default_factory=ExitStack)

    @property
    def _anchor(self) -> Part:
        return self.positions or self.matrix

    @cached_property
    def _other_samples(self) -> list[Part]:
        return [each for each in self.rivals if not each.is_twin(self._anchor) and not each.is_twin(self.matrix)]

    def named(self, *patterns: str) -> list[Part]:
        """In the order of the patterns."""
        found = (part for pattern in patterns for part in self.around if re.search(pattern, part.name))
        return list(dict.fromkeys(found))

    def candidates(
        self, parts: Sequence[Part], of_any_bin: bool = False, or_doubtful: bool = True
    ) -> Iterator[Candidates]:
        """The best named first."""
        anchor, size = self._anchor, self.matrix.bin
        usable = (part for part in parts if part != anchor and (of_any_bin or not size or part.bin in (size, None)))
        both = ((part, anchor.fit(part), self.matrix.fit(part)) for part in usable)
        fits = {part: (min(first, second), first, second, part.bin != size) for part, first, second in both}
        for rank, group in groupby(sorted(fits, key=fits.__getitem__), fits.__getitem__):
            fit = rank[0]
            if fit.level == DOUBTFUL and not or_doubtful:
                return
            rivals = self._other_samples
            claims = {part: [rival.fit(part) for rival in rivals] for part in group}
            if free := [part for part, others in claims.items() if min(others, default=fit) >= fit]:
                tied = [rival for n, rival in enumerate(rivals) if any(claims[part][n] == fit for part in free)]
                yield Candidates(free, fit.level == DOUBTFUL, tied)

    def find(self, *patterns: str) -> Part | None:
        """The file that is this sample's beyond doubt."""
        best = next(self.candidates(self.named(*patterns), of_any_bin=True, or_doubtful=False), None)
        return best.parts[0] if best and not best.rivals and len(distinct(best.parts)) == 1 else None

    def choose(self, what: str, option: str, *patterns: str, of_any_bin: bool = False) -> Part | None:
        """As `find`, but where two could fit, the user is asked."""
        if not (best := next(self.candidates(self.named(*patterns), of_any_bin, or_doubtful=False), None)):
            return None
        if len(parts := distinct(best.parts)) > 1 or best.rivals:
            raise self.question(f"Which file holds the {what} of {self.name}?", option, parts)
        return parts[0]

    def question(self, text: str, option: str, parts: Sequence[Part]) -> PartInDoubt:
        return PartInDoubt(text, option, [*map(self._spelling, parts), NONE])

    def _spelling(self, part: Part) -> str:
        """Short, unless that would name a file in the working folder."""
        short = part.place.relative_to(self.root) if self.root in part.place.parents else part.place
        return str(part.place if short.exists() else short)

    def given(self, answer: str | Path) -> Part:
        """The file that the user named, from the working folder or from the sample's."""
        places = [Path(answer).expanduser().absolute(), self.root / answer, self.matrix.place.parent / answer]
        known = {part.place: part for part in self.around}
        if (place := next((each for each in places if each in known or each.is_file()), None)) is None:
            raise InputError(f"{answer} does not exist: check the path.")
        return known.get(place, Part(place))

    def with_contents(self, archive: Part) -> "SampleFiles":
        """The files last as long as `unpacked` is open."""
        folder = Path(self.unpacked.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)))
        with reading(archive.path, "an archive"):
            if archive.name.endswith(".zip"):
                shutil.unpack_archive(archive.path, folder, "zip")
            else:
                with tarfile.open(archive.path) as packed:
                    packed.extractall(folder, filter="data")
        inside = [Part(file, archive.place / file.relative_to(folder)) for file in walk(folder)]
        return replace(self, around=[*self.around, *inside])


def distinct(parts: Sequence[Part]) -> list[Part]:
    """Of one file in several formats, the first."""
    return [part for n, part in enumerate(parts) if not any(part.is_twin(earlier) for earlier in parts[:n])]
