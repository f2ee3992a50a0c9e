"""Corrections to the domains. Each is a new `Domains`; `History` writes them, and takes them back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import pandas as pd
from anndata import AnnData

from napari_adept.data import keys
from napari_adept.data.domains import Domains, is_edited, palette
from napari_adept.data.keys import RunKeys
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


def merge(domains: Domains, names: Sequence[str]) -> Domains:
    """Into the first of them."""
    if len(set(names)) < 2:
        raise InputError("Select two or more domains to merge, with Ctrl or Shift.")
    return reassign(domains, np.isin(domains.codes, [domains.code_of(name) for name in names]), names[0])


def reassign(domains: Domains, spots: np.ndarray, name: str | None) -> Domains:
    """Move the marked spots to a domain, which may be new, or with None to no domain."""
    if name is not None and name not in domains.names:
        domains = Domains(domains.codes, [*domains.names, name], [*domains.colors, *palette(1, domains.colors)])
    moved = replace(domains, codes=np.where(spots, -1 if name is None else domains.code_of(name), domains.codes))
    kept = np.flatnonzero(moved.sizes)
    new_code = np.full(len(moved.names) + 1, -1, dtype=np.int32)
    new_code[kept] = np.arange(len(kept))
    return Domains(new_code[moved.codes], [moved.names[i] for i in kept], [moved.colors[i] for i in kept])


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
class _State:
    domains: Domains | None
    model_labels: pd.Series | None
    excluded: pd.Series | None


class History:
    """Edits one labelling. The model's own labels move to `obs[key + "_model"]` at the first edit."""

    def __init__(self, adata: AnnData, key: str = keys.ADEPT) -> None:
        self._adata, self._keys = adata, RunKeys(key)
        self._done: list[_State] = []
        self._undone: list[_State] = []

    @property
    def can_undo(self) -> bool:
        return bool(self._done)

    @property
    def can_redo(self) -> bool:
        return bool(self._undone)

    def apply(self, domains: Domains) -> None:
        self._remember()
        self._write(domains)

    def set_excluded(self, excluded: np.ndarray) -> None:
        """Excluded spots lose their domain, and are left out of later runs."""
        before = self._state().domains
        if excluded.all():
            raise InputError("That would exclude every spot: select fewer.")
        self._remember()
        self._adata.obs[keys.EXCLUDED] = excluded
        if before is not None and (before.codes[excluded] >= 0).any():
            self._write(reassign(before, excluded, None))

    def undo(self) -> None:
        self._step(self._done, self._undone)

    def redo(self) -> None:
        self._step(self._undone, self._done)

    def _write(self, domains: Domains) -> None:
        if not is_edited(self._adata, self._keys.name):
            self._adata.obs[self._keys.model_labels] = self._adata.obs[self._keys.name].copy()
        domains.write(self._adata, self._keys.name)

    def _remember(self) -> None:
        self._done, self._undone = [*self._done[1 - _UNDO_STEPS :], self._state()], []

    def _state(self) -> _State:
        obs = self._adata.obs
        domains = Domains.read(self._adata, self._keys.name) if self._keys.name in obs else None
        model_labels, excluded = (obs[n].copy() if n in obs else None for n in (self._keys.model_labels, keys.EXCLUDED))
        return _State(domains, model_labels, excluded)

    def _step(self, source: list[_State], destination: list[_State]) -> None:
        if not source:
            return
        destination.append(self._state())
        state = source.pop()
        if state.domains is not None:
            state.domains.write(self._adata, self._keys.name)
        for name, column in (self._keys.model_labels, state.model_labels), (keys.EXCLUDED, state.excluded):
            if column is not None:
                self._adata.obs[name] = column
            elif name in self._adata.obs:
                del self._adata.obs[name]
