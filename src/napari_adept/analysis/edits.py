"""Corrections to the domains. Each is a new `Domains`; `History` writes them, and takes them back."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
from anndata import AnnData

from napari_adept.data import keys
from napari_adept.data.domains import Domains, excluded_spots, palette
from napari_adept.data.earlier import make_current, run_fields
from napari_adept.data.fields import Fields, put, take
from napari_adept.data.keys import RunKeys
from napari_adept.data.run import written_domains
from napari_adept.errors import InputError

_UNDO_STEPS = 100


def rename(domains: Domains, old: str, new: str) -> Domains:
    new = new.strip()
    if not new or (new in domains.names and new != old):
        raise InputError("Each domain needs a name of its own: type another, or merge the two.")
    code = domains.code_of(old)
    return replace(domains, names=[new if index == code else name for index, name in enumerate(domains.names)])


def recolor(domains: Domains, name: str, color: str) -> Domains:
    code = domains.code_of(name)
    return replace(domains, colors=[color if index == code else old for index, old in enumerate(domains.colors)])


def reorder(domains: Domains, names: Sequence[str]) -> Domains:
    """Into the order of `names`, which every plot and file then follows."""
    order = [domains.code_of(name) for name in names]
    if sorted(order) != list(range(len(domains.names))):
        raise InputError(f"An order must name each domain once: {', '.join(domains.names)}.")
    codes = np.append(np.argsort(order), -1).astype(np.int32)[domains.codes]
    return Domains(codes, [domains.names[code] for code in order], [domains.colors[code] for code in order])


def merge(domains: Domains, names: Sequence[str]) -> Domains:
    """Into the first of them."""
    if len(set(names)) < 2:
        raise InputError("Select two or more domains to merge, with Ctrl or Shift.")
    return reassign(domains, np.isin(domains.codes, [domains.code_of(name) for name in names]), names[0])


def reassign(domains: Domains, spots: np.ndarray, name: str | None) -> Domains:
    """Move the marked spots to a domain, which may be new, or with None to no domain."""
    if name is not None and name not in domains.names:
        domains = Domains(domains.codes, [*domains.names, name], [*domains.colors, *palette(1, domains.colors)])
    return replace(
        domains, codes=np.where(spots, -1 if name is None else domains.code_of(name), domains.codes)
    ).pruned()


def split(domains: Domains, name: str, parts: np.ndarray) -> Domains:
    """`parts` holds the codes of a run inside the domain. The first part keeps the domain's colour."""
    inside = domains.codes == domains.code_of(name)
    taken = set(domains.names)
    free = (candidate for number in count(1) if (candidate := f"{name}.{number}") not in taken)
    domains = rename(domains, name, next(free))
    for code in range(1, int(parts.max()) + 1):
        domains = reassign(domains, inside & (parts == code), next(free))
    return domains


@dataclass(frozen=True)
class _Step:
    action: str
    fields: Fields
    revision: int


class History:
    """Edits one labelling, and takes back edits, runs and re-cuts.

    The model's own labels move to `obs[key + "_model"]` at the first edit.
    """

    def __init__(self, adata: AnnData, key: str = keys.ADEPT) -> None:
        self._adata, self._keys = adata, RunKeys(key)
        self._done: list[_Step] = []
        self._undone: list[_Step] = []
        self._revisions = count(1)
        self.revision = 0
        """New after each step. Undoing a step brings back the one before."""

    @property
    def can_undo(self) -> bool:
        return bool(self._done)

    @property
    def can_redo(self) -> bool:
        return bool(self._undone)

    @property
    def next_actions(self) -> tuple[str, str]:
        """What `undo` and `redo` would take back and repeat."""
        return self._done[-1].action if self._done else "", self._undone[-1].action if self._undone else ""

    def apply(self, domains: Domains, action: str = "edit") -> None:
        """Write edited domains."""
        with self.step(action):
            self._write(domains.without(excluded_spots(self._adata)))

    def set_excluded(self, excluded: np.ndarray) -> None:
        """Excluded spots lose their domain, and are left out of later runs."""
        if excluded.all():
            raise InputError("That would exclude everything: select less.")
        with self.step("exclusion"):
            self._adata.obs[keys.EXCLUDED] = excluded.copy()
            self._unlabel_excluded()

    def make_current(self, column: str) -> str | None:
        """Put an earlier run or an annotation in place of the labels, and return the column that keeps those."""
        with self.step("change of labels"):
            kept_as = make_current(self._adata, column, self._keys.name)
            self._unlabel_excluded()
        return kept_as

    @contextmanager
    def step(self, action: str) -> Iterator[None]:
        """Whatever the `with` block does to the runs and the exclusions is one step, or is taken back if it fails."""
        before = self._now(action)
        try:
            yield
        except BaseException:
            self._go_to(before)
            raise
        self._done, self._undone = [*self._done[1 - _UNDO_STEPS :], before], []
        self.revision = next(self._revisions)

    def undo(self) -> None:
        self._move(self._done, self._undone)

    def redo(self) -> None:
        self._move(self._undone, self._done)

    def _write(self, domains: Domains) -> None:
        adata, names = self._adata, self._keys
        if names.model_labels not in adata.obs:
            (written_domains(adata, names.name) or Domains.read(adata, names.name)).write(adata, names.model_labels)
        domains.write(adata, names.name)

    def _unlabel_excluded(self) -> None:
        if self._keys.name in self._adata.obs:
            domains = Domains.read(self._adata, self._keys.name)
            if (included := domains.without(excluded_spots(self._adata))) is not domains:
                self._write(included)

    def _now(self, action: str) -> _Step:
        return _Step(action, take(self._adata, run_fields(self._adata, self._keys.name)), self.revision)

    def _go_to(self, step: _Step) -> None:
        put(self._adata, step.fields, run_fields(self._adata, self._keys.name))
        self.revision = step.revision

    def _move(self, source: list[_Step], destination: list[_Step]) -> None:
        if source:
            destination.append(self._now(source[-1].action))
            self._go_to(source.pop())
