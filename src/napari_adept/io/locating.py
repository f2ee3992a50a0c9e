"""Choose a matrix's positions among the files around it: by their names, and by the spots that they list."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from napari_adept.data import keys
from napari_adept.data.space import EMBEDDINGS
from napari_adept.errors import InputError
from napari_adept.io.files import PathLike, walk
from napari_adept.io.id_matching import Ids
from napari_adept.io.names import Part
from napari_adept.io.pairing import NONE, Candidates, SampleFiles, distinct
from napari_adept.io.positions import Positions, read_positions
from napari_adept.io.survey import SPATIAL_ARCHIVE, outermost
from napari_adept.io.table_kinds import POSITION_NAMES, Kind, is_side_table, is_table, kind_of
from napari_adept.io.tables import find_layout
from napari_adept.io.tenx import is_filtered

VISIUM_POSITIONS = (r"tissue.?positions.*\.parquet$", r"tissue.?positions.*\.(csv|tsv|txt)$")
_VENDORS_POSITIONS = (
    *VISIUM_POSITIONS,
    r"(?<!annotated_)cell_segmentations.*\.geojson$",
    r"(?<![a-z])cells(?![a-z]).*\.parquet$",
    r"(cell_metadata|metadata_file).*\.[ct]sv$",
    r"(?<![a-z])cells\.csv$",
)
_MOST_TABLES = 50
_ALL = 0.99
_MOST_ASTRAY = 0.05


def locate(
    sample: SampleFiles, sides: Sequence[Ids], given: PathLike | None, is_required: bool
) -> tuple[SampleFiles, Positions | None]:
    """`sides` holds the matrix's ids: those of its rows and of its columns, where either could be the spots."""
    if given == NONE:
        return sample, None
    if not sample.find(*VISIUM_POSITIONS) and (archive := sample.find(SPATIAL_ARCHIVE)):
        sample = sample.with_contents(archive)
    if given is not None:
        part = sample.given(str(given))
        beside = [] if part in sample.around else map(Part, walk(outermost(part.path.parent), 1))
        return _with(replace(sample, around=[*sample.around, *beside]), part), read_positions(part.path)
    doubtful: dict[Part, Positions] = {}
    failures: list[InputError] = []
    for candidates in _candidates(sample):
        read = dict(_read_each(sample, candidates, sides, failures, is_required))
        is_sure = not candidates.is_doubtful and not any(_competes(rival, read) for rival in candidates.rivals)
        if chosen := _settled_by_spots(sample, read, sides, is_sure):
            return _with(sample, chosen), read[chosen]
        doubtful |= read
        if read and is_sure:
            break
    if doubtful:
        raise sample.question(_question(sample, doubtful, sides), "coordinates", list(doubtful))
    if failures:
        raise failures[0]
    return sample, None


def _with(sample: SampleFiles, positions: Part) -> SampleFiles:
    return replace(sample, positions=positions, rivals=[*sample.rivals, *sample.named(*VISIUM_POSITIONS)])


def _candidates(sample: SampleFiles) -> Iterator[Candidates]:
    """The vendors' own files first. Other tables are looked into only if those do not settle it."""
    named = [part for part in sample.named(*_VENDORS_POSITIONS) if not _is_counts(part)]
    yield from (replace(tier, parts=distinct(tier.parts)) for tier in sample.candidates(named, or_doubtful=False))
    tables = (part for part in sample.around if part not in named and _may_be_table(part))
    nearest = islice(sorted(tables, key=sample.matrix.fit), _MOST_TABLES)
    yield from sample.candidates([part for part in nearest if _may_hold_positions(part)])
    yield from (replace(tier, parts=distinct(tier.parts)) for tier in sample.candidates(named) if tier.is_doubtful)


def _is_counts(part: Part) -> bool:
    return part.name.endswith("cells.csv") and kind_of(part.path) == Kind.COUNTS


def _may_be_table(part: Part) -> bool:
    return is_table(part.path) or part.name.endswith(".parquet")


def _may_hold_positions(part: Part) -> bool:
    """A table that is called so but cannot be read counts too, so that the user hears what is wrong with it."""
    if (kind := kind_of(part.path)) != Kind.OTHER:
        return kind in (Kind.POSITIONS, Kind.EITHER)
    return bool(re.search(POSITION_NAMES, part.name)) and not (
        is_side_table(part.path) or re.search(EMBEDDINGS, part.name)
    )


def _read_each(
    sample: SampleFiles, candidates: Candidates, sides: Sequence[Ids], failures: list[InputError], is_required: bool
) -> Iterator[tuple[Part, Positions]]:
    """Those that list the matrix's spots. What is wrong with one that was surely meant goes into `failures`."""
    for part in candidates.parts:
        is_meant = not (candidates.is_doubtful or candidates.rivals) and part.home == sample.matrix.home
        is_meant &= is_required or re.search(POSITION_NAMES, part.name) is not None
        try:
            positions = read_positions(part.path)
        except InputError as error:
            failures += [error] * is_meant
            continue
        if any(
            positions.ids_like(ids) is not None or (is_meant and positions.only_has_order(len(ids))) for ids in sides
        ):
            yield part, positions
        elif is_meant:
            failures.append(positions.mismatch(sides[-1].texts))


def _competes(rival: Part, read: dict[Part, Positions]) -> bool:
    """Any table of numbers passes for counts, so it has to show that it names the same spots."""
    if not is_table(rival.path) or kind_of(rival.path) != Kind.COUNTS:
        return True
    layout = find_layout(rival.path)
    sides = Ids(layout.header), Ids([row[0] for row in layout.head])
    return any(positions.ids_like(ids) is not None for positions in read.values() for ids in sides)


def _settled_by_spots(
    sample: SampleFiles, read: dict[Part, Positions], sides: Sequence[Ids], is_sure: bool
) -> Part | None:
    """Visium slides all have the same barcodes, so there only the outline of the tissue tells them apart."""
    if is_sure and len(read) == 1:
        ((part, positions),) = read.items()
        is_filtered_visium = is_filtered(sample.matrix.place) and not sample.matrix.bin and _shows_outline(positions)
        is_astray = is_filtered_visium and max(positions.agreement(sides[0])) < 1 - _MOST_ASTRAY
        return None if is_astray or all(positions.ids_like(ids) is None for ids in sides) else part
    shares = {part: max(positions.agreement(ids) for ids in sides) for part, positions in read.items()}
    covering = [part for part, share in shares.items() if share[0] >= _ALL]
    exact = [part for part in covering if shares[part][1] >= _ALL and _shows_outline(read[part])]
    return next((found[0] for found in (exact, covering * is_sure) if len(found) == 1), None)


def _shows_outline(positions: Positions) -> bool:
    return keys.IN_TISSUE in positions.details and (positions.details[keys.IN_TISSUE] == 0).mean() > _MOST_ASTRAY


def _question(sample: SampleFiles, read: dict[Part, Positions], sides: Sequence[Ids]) -> str:
    (part, positions), *others = read.items()
    if others:
        return f"Which file holds the positions of {sample.name}?"
    if all(positions.ids_like(ids) is None for ids in sides):
        return f"{part.path.name} has no ids. Does it list the positions in the order of {sample.matrix.path.name}?"
    return f"{part.path.name} may be of another sample. Does it hold the positions of {sample.name}?"
