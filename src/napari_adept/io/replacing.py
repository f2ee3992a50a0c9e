"""Which files may be replaced: results that we wrote, and only when nothing in them would be lost."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import anndata
import h5py
import numpy as np
from anndata import AnnData

from napari_adept.data import keys
from napari_adept.data.domains import Domains, excluded_spots
from napari_adept.data.earlier import earlier_keys, run_fields
from napari_adept.data.expression import Expression
from napari_adept.data.gene_lists import gene_lists
from napari_adept.data.images import Alignment, alignment_of
from napari_adept.data.keys import Field, RunKeys
from napari_adept.data.run import is_edited
from napari_adept.data.source import own_sample_columns, run_record, source
from napari_adept.data.space import libraries
from napari_adept.errors import InputError, WouldBeLost
from napari_adept.io.files import PathLike, file_stamp, reading

_READ, _LISTED = ("obs", "var", "obsm", "uns"), ("varm", "obsp", "varp", "layers")
_DERIVED = (keys.SOURCE, keys.UMAP, RunKeys().umap)
_WHICH_SAMPLE = ("sample", "bin_size", "coordinates", "rows_of")


def is_saved_result(path: Path) -> bool:
    with suppress(OSError), h5py.File(path) as file:
        return f"uns/{keys.SOURCE}/format_version" in file
    return False


def check_destination(path: Path, inputs: Sequence[PathLike] = ()) -> None:
    """What can be told before anything is read."""
    if path.suffix.lower() != ".h5ad":
        raise InputError(f"{path.name} must end in .h5ad: change the name.")
    if not _holds_something(path) or is_saved_result(path):
        return
    if any(Path(given).exists() and path.samefile(given) for given in inputs):
        raise InputError(f"{path.name} is the input, which is never overwritten: choose another name.")
    raise InputError(f"{path.name} was not saved by napari-adept, so it is never overwritten: choose another name.")


def check_nothing_is_lost(path: Path, adata: AnnData, adding: Collection[Field] = ()) -> None:
    """Were the result at `path` replaced by `adata`, with the fields that a run is about to add."""
    if not _holds_something(path):
        return
    with reading(path, "an AnnData file"):
        loss = next(_losses(path, adata, adding), None)
    if loss:
        raise WouldBeLost(f"{path.name} holds {loss}, which would be lost: choose another name, or work on that file")


def _holds_something(path: Path) -> bool:
    return path.exists() and (path.is_dir() or path.stat().st_size > 0)


def _losses(path: Path, new: AnnData, adding: Collection[Field]) -> Iterator[str]:
    with h5py.File(path) as file:
        old = AnnData(**{slot: anndata.io.read_elem(file[slot]) for slot in _READ})
        names = [(slot, name) for slot in _READ for name in getattr(old, slot)]
        names += [(slot, name) for slot in _LISTED for name in file.get(slot, ())]
        had_raw = isinstance(file.get("raw"), h5py.Group)
    # If the data came from this very file, what has changed since is the user's own doing.
    descends = source(new).get("file") == file_stamp(path)
    if not _can_be_read_again(old, new) and not _holds_the_counts(path, old, new, descends):
        yield "another sample, or more of this one"
    if had_raw and new.raw is None:
        yield "a raw matrix"
    runs = [key for key in old.uns if run_record(old, key)]
    if not descends:
        yield from _lost_by_hand(old, new, runs)
    for key in runs:
        if key not in new.uns and ("uns", key) not in adding and not (descends and key.startswith(keys.ADEPT)):
            yield "ADEPT domains" if key == keys.ADEPT else f"the ADEPT run {key!r}"
    if keys.SAE_IMPUTE in old.uns and keys.SAE_IMPUTE not in new.uns and keys.SAE_LAYER not in adding:
        yield "an SAE-Impute result"
    judged = {field for key in (keys.ADEPT, *runs) for field in run_fields(old, key)} | {keys.SAE_LAYER, *adding}
    for slot, name in names:
        if name not in getattr(new, slot) and (slot, name) not in judged and name not in _DERIVED:
            yield f"{slot}[{name!r}]"


def _can_be_read_again(old: AnnData, new: AnnData) -> bool:
    """Whether both came from the same input, which is still there."""

    def origin(adata: AnnData) -> tuple[list[str], list[Any]]:
        facts = source(adata)
        return list(facts.get("inputs", [])), [facts.get("options", {}).get(name) for name in _WHICH_SAMPLE]

    inputs = origin(old)[0]
    return bool(inputs) and origin(old) == origin(new) and all(Path(given).exists() for given in inputs)


def _holds_the_counts(path: Path, old: AnnData, new: AnnData, descends: bool) -> bool:
    if not (old.obs_names.isin(new.obs_names).all() and old.var_names.isin(new.var_names).all()):
        return False
    if descends or (rows := _rows(old, new)) is None:
        return descends
    # Barcodes repeat between samples, so only the counts can tell.
    return np.allclose(Expression(anndata.read_h5ad(path)).totals, Expression(new).totals[rows])


def _rows(old: AnnData, new: AnnData) -> np.ndarray | None:
    """Where each old spot is in the new data, if all are there."""
    if old.obs_names.equals(new.obs_names):
        return np.arange(old.n_obs)
    rows = new.obs_names.get_indexer(old.obs_names) if new.obs_names.is_unique else None
    return None if rows is None or (rows < 0).any() else rows


def _lost_by_hand(old: AnnData, new: AnnData, runs: list[str]) -> Iterator[str]:
    rows = _rows(old, new)

    def is_kept(column: str, candidates: Sequence[str]) -> bool:
        ours = Domains.read(old, column)
        theirs = (Domains.read(new, name) for name in candidates if name in new.obs)
        return rows is not None and any(ours.is_like(Domains(d.codes[rows], d.names, d.colors)) for d in theirs)

    homes = [name for key in (keys.ADEPT, *runs) for name in (key, *earlier_keys(new, key))]
    earlier = [name for key in (keys.ADEPT, *runs) for name in earlier_keys(old, key)]
    for key in dict.fromkeys((keys.ADEPT, *runs, *earlier)):
        if key in old.obs and (key in earlier or key not in runs or is_edited(old, key)) and not is_kept(key, homes):
            yield "earlier runs" if key in earlier else "domains edited by hand"
    for column in source(old).get("annotations", []):
        if column in old.obs and not is_kept(column, [column]):
            yield f"the annotation {column!r}"
    for column in own_sample_columns(old):
        kept = rows is not None and column in new.obs and new.obs[column].iloc[rows].to_numpy(object)
        if not (old.obs[column].isna() | (old.obs[column].to_numpy(object) == kept)).all():
            yield f"the samples' column {column!r}"
    if (excluded := excluded_spots(old)).any() and (rows is None or not excluded_spots(new)[rows][excluded].all()):
        yield "spots excluded by hand"
    if not gene_lists(old).items() <= gene_lists(new).items():
        yield "lists of genes"
    if source(old).get("figure") not in (None, source(new).get("figure")):
        yield "the layout of a figure"
    for section, entry in libraries(old).items():
        theirs = libraries(new).get(section, {})
        if isinstance(entry, Mapping) and _placement(entry) not in (_placement({}), _placement(theirs)):
            yield "an image that was attached or aligned by hand"


def _placement(entry: Mapping[str, Any]) -> tuple[str | None, Alignment]:
    return entry.get("metadata", {}).get("scan_path"), alignment_of(entry)
