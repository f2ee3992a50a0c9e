"""Which spots belong to which section, settled from what the data shows."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.spatial import KDTree

from napari_adept.data import keys
from napari_adept.data.source import run_record, source
from napari_adept.data.space import find_coordinates, find_heights, libraries, sample_name
from napari_adept.errors import ChoiceNeeded
from napari_adept.numerics.geometry import separate_pieces, spacing

ONE_SECTION, BY_HEIGHT, BY_SUFFIX, BY_PIECE = "none", "z", "suffix", "pieces"
SUBJECT_WORDS = "subject|patient|donor|mouse|animal|individual|embryo"
ID_ENDING = r"[ _.-]?(id|name|no|number)?"
_SAMPLE_WORDS = rf"sample|library|specimen|puck|bregma|orig.ident|{SUBJECT_WORDS}"
_SECTION_WORDS = "section|slice|slide|batch|replicate"
"""They can also name parts of one section."""
_CONDITION_WORDS = "condition|treatment|genotype|time.?point"
_MOST_SECTIONS, _FEWEST_SPOTS = 500, 10
_LARGEST_PIECE = 0.7
"""Of the spots. Beside a larger piece, the others are taken as torn off."""


@dataclass(frozen=True)
class Sections:
    key: str | None
    """The `obs` column that holds them, or will once they are settled. None for a single section."""
    groups: pd.Categorical
    note: str = ""
    """What was decided, where the user did not say."""


def find_sections(adata: AnnData, sample_key: str | None = None) -> Sections:
    """What was settled holds. Only a finding of one section lapses, when spots have been added or taken away."""
    facts = source(adata)
    sample_key = sample_key or facts.get("sample_key")
    if sample_key is None:  # format 1 kept it with the run alone
        sample_key = (run_record(adata, keys.ADEPT) or {}).get("sample_key")
    if sample_key in adata.obs:
        return Sections(sample_key, _groups(adata.obs[sample_key]))
    is_one = sample_key == ONE_SECTION or (not sample_key and facts.get("n_spots") == adata.n_obs)
    if is_one or (xy := find_coordinates(adata)) is None or not np.isfinite(xy[:, 0] + xy[:, 1]).any():
        return _one_section(adata)
    signs = _Signs(adata, xy)
    if sample_key in signs.derived and (values := signs.derived[sample_key]()) is not None:
        return Sections(keys.SECTION, _groups(values))
    if sample_key:
        raise signs.question(f"There is no column {sample_key!r}.", signs.columns)
    return signs.by_column() or signs.by_position() or _one_section(adata, signs.note_on_pieces())


def section_choices(adata: AnnData) -> list[str]:
    """Every value of `sample_key` that could tell sections apart."""
    xy = find_coordinates(adata)
    return [ONE_SECTION] if xy is None else _Signs(adata, xy).question("", []).choices


def _one_section(adata: AnnData, note: str = "") -> Sections:
    return Sections(None, pd.Categorical.from_codes(np.zeros(adata.n_obs, int), pd.Index([sample_name(adata)])), note)


def _groups(values: pd.Series | np.ndarray) -> pd.Categorical:
    codes, names = pd.factorize(values, use_na_sentinel=False)
    return pd.Categorical.from_codes(codes, pd.Index([str(name) for name in names]))


def _is_few(values: pd.Series) -> bool:
    return 1 < values.nunique() <= min(_MOST_SECTIONS, len(values) // _FEWEST_SPOTS)


class _Signs:
    """What the columns and the positions tell of the sections."""

    def __init__(self, adata: AnnData, xy: np.ndarray) -> None:
        self._adata, self._placed = adata, np.isfinite(xy[:, 0] + xy[:, 1])
        self._xy = xy[self._placed]
        ours = rf"{keys.ADEPT}(_(?!section).*)?|array_(row|col)|in_tissue"
        self.columns = [name for name, each in adata.obs.items() if not re.fullmatch(ours, name) and _is_few(each)]
        self.derived: dict[str, Callable[[], np.ndarray | None]] = {
            BY_HEIGHT: self._levels,
            BY_SUFFIX: self._suffixes,
            BY_PIECE: lambda: self._piece_names,
        }

    def question(self, text: str, likely: list[str]) -> ChoiceNeeded:
        derived = [name for name, derive in self.derived.items() if derive() is not None]
        return ChoiceNeeded(text, "sample_key", list(dict.fromkeys([*(likely or self.columns), *derived, ONE_SECTION])))

    def by_column(self) -> Sections | None:
        obs = self._adata.obs
        if likely := [name for name in self.columns if self._names_sections(name)]:
            # Of nested columns, such as patient and section, the finest keeps every section apart.
            finest = max(likely, key=lambda name: obs[name].nunique())
            if len(obs[likely].drop_duplicates()) > len(obs[finest].drop_duplicates()):
                raise self.question("Several columns could tell the samples apart. Which one does?", likely)
            if not self._are_stacked(obs[finest]):
                return self._decided(finest, obs[finest], f"The column {finest!r}")
        return None

    def by_position(self) -> Sections | None:
        suffixes, levels = self._suffixes(), self._levels()
        if suffixes is not None and (self._overlap(suffixes) or self._lie_apart(suffixes)):
            return self._decided(keys.SECTION, suffixes, "The barcodes' suffix")
        if levels is not None and self._overlap(levels):
            steps = np.diff(np.unique(find_heights(self._adata)))  # type: ignore[arg-type]
            if np.nanmax(steps) > self._spacing or self._are_stacked() or self._are_grids(levels):
                return self._decided(keys.SECTION, levels, "z")
            raise self.question("The spots lie at several z. Are these sections, or planes of one?", [BY_HEIGHT])
        if self._are_stacked():
            raise self.question("Spots lie on top of each other. Which column tells the samples apart?", [])
        if doubtful := [name for name in self.columns if self._may_name_sections(name)]:
            raise self.question("The data may hold several sections. Which column tells them apart?", doubtful)
        return None

    def note_on_pieces(self) -> str:
        if (names := self._piece_names) is None:
            return ""
        return (
            f"The tissue lies in {len(set(names))} separate pieces, which are taken as one section. "
            f"If each is a sample, tell the sections apart by {BY_PIECE!r}."
        )

    def _decided(self, key: str, values: pd.Series | np.ndarray, what: str) -> Sections:
        groups = _groups(values)
        return Sections(key, groups, f"{what} was taken to tell {len(groups.categories)} sections apart.")

    def _names_sections(self, name: str) -> bool:
        column = self._adata.obs[name]
        if set(map(str, column.dropna().unique())) <= set(map(str, libraries(self._adata))):
            return True
        if re.fullmatch(f"({_SAMPLE_WORDS}){ID_ENDING}", name, re.IGNORECASE):
            return True
        is_loosely_named = re.search(f"{_SAMPLE_WORDS}|{_SECTION_WORDS}", name, re.IGNORECASE) is not None
        return is_loosely_named and (self._overlap(column) or self._lie_apart(column))

    def _may_name_sections(self, name: str) -> bool:
        column, matches = self._adata.obs[name], partial(re.fullmatch, string=name, flags=re.IGNORECASE)
        if matches(f"({_SECTION_WORDS}){ID_ENDING}"):
            return True
        if matches(f"({_CONDITION_WORDS}){ID_ENDING}"):
            return self._overlap(column) or self._lie_apart(column)
        if self._overlap(column):  # the regions of sections that lie on each other are grids too, so this is no proof
            return self._are_grids(column)
        pieces = self._piece_names
        return pieces is not None and column.nunique() == len(set(pieces)) and self._lie_apart(column)

    def _codes(self, values: pd.Series | np.ndarray) -> np.ndarray:
        return pd.factorize(values)[0][self._placed]

    def _overlap(self, values: pd.Series | np.ndarray) -> bool:
        around = self._codes(values)[self._nearest]
        return bool((around != around[:, :1]).mean() > 0.1)

    def _lie_apart(self, values: pd.Series | np.ndarray) -> bool:
        """Whether each piece of tissue belongs to one group."""
        codes = self._codes(values)
        of_piece = np.zeros(self._pieces.max() + 1, codes.dtype)
        of_piece[self._pieces] = codes
        return bool((of_piece[self._pieces] == codes).all())

    def _are_grids(self, values: pd.Series | np.ndarray) -> bool:
        """Whether arrays were laid over each other: kinds of cell mingle too, but make no grid."""
        codes, together = self._codes(values), np.median(self._distances[:, 1])
        apart = (spacing(self._xy[codes == code]) for code in np.unique(codes))
        return all(each.on_grid and each.distance > 1.2 * together for each in apart)

    def _are_stacked(self, within: pd.Series | None = None) -> bool:
        places = pd.DataFrame({"xy": self._xy @ [1, 1j], "group": 0 if within is None else self._codes(within)})
        return bool(places.duplicated().mean() > 0.2)

    @cached_property
    def _nearest(self) -> np.ndarray:
        probes = self._xy[:: max(1, len(self._xy) // 2000)]
        return KDTree(self._xy, balanced_tree=False).query(probes, range(1, min(8, len(self._xy) + 1)))[1]

    @cached_property
    def _distances(self) -> np.ndarray:
        return np.linalg.norm(self._xy[self._nearest] - self._xy[self._nearest[:, :1]], axis=2)

    @property
    def _spacing(self) -> float:
        """How far the first ring of neighbours reaches."""
        return float(np.median(self._distances[:, -1])) or 1.0

    @cached_property
    def _pieces(self) -> np.ndarray:
        return separate_pieces(self._xy, 1.4 * self._spacing)

    @cached_property
    def _piece_names(self) -> np.ndarray | None:
        """Crumbs go with the nearest piece."""
        sizes = np.bincount(self._pieces)
        is_whole = (sizes >= max(_FEWEST_SPOTS, sizes.max() / 10))[self._pieces]
        if sizes.max() > _LARGEST_PIECE * len(self._xy) or not 1 < len(set(self._pieces[is_whole])) <= _MOST_SECTIONS:
            return None
        pieces, numbers = self._pieces.copy(), np.zeros(len(self._placed), int)
        if not is_whole.all():
            pieces[~is_whole] = pieces[is_whole][KDTree(self._xy[is_whole]).query(self._xy[~is_whole])[1]]
        numbers[self._placed] = np.unique(pieces, return_inverse=True)[1]
        return np.array([f"piece {number + 1}" for number in range(numbers.max() + 1)], object)[numbers]

    def _suffixes(self) -> np.ndarray | None:
        """As `spaceranger aggr` numbers its samples."""
        if not re.fullmatch(r"[ACGT]{8,}-\d+", self._adata.obs_names[0]):
            return None
        suffixes = self._adata.obs_names.to_series().str.rpartition("-")[2]
        return ("sample " + suffixes).to_numpy(object) if _is_few(suffixes) else None

    def _levels(self) -> np.ndarray | None:
        """Distinct values of z, or runs of them with wide gaps between."""
        if (heights := find_heights(self._adata)) is None:
            return None
        values, at = np.unique(heights, return_inverse=True)
        is_new = np.ones(len(values), bool)
        if not _is_few(pd.Series(heights)):
            is_new[1:] = np.diff(values) > self._spacing
        levels = np.array([f"z = {value:g}" for value in values[is_new]], object)[is_new.cumsum()[at] - 1]
        return levels if _is_few(pd.Series(levels)) else None
