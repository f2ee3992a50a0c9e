"""Earlier runs: keeping them, naming them for people, and making any labels the current ones."""

import re
from copy import copy
from datetime import datetime
from itertools import count

import pandas as pd
from anndata import AnnData

from napari_adept.data import keys
from napari_adept.data.domains import Domains, included_labels
from napari_adept.data.fields import put, take
from napari_adept.data.keys import Field, RunKeys
from napari_adept.data.run import is_edited, written_domains
from napari_adept.data.source import own_sample_columns, run_record, source
from napari_adept.errors import InputError

_MOST_LABELS = 200
_NAMES_IN_A_TITLE = 2
_OTHER_FIELDS = (keys.SOURCE, keys.SPATIAL, keys.SAE_IMPUTE, keys.BARCODE, keys.EXCLUDED, keys.DEPTH, keys.SECTION)


def earlier_keys(adata: AnnData, key: str = keys.ADEPT) -> list[str]:
    """Oldest first."""
    found = (re.fullmatch(rf"{re.escape(key)}_run([1-9]\d*)", str(name)) for name in adata.obs)
    return [match[0] for match in sorted(filter(None, found), key=lambda match: int(match[1]))]


def run_fields(adata: AnnData, key: str = keys.ADEPT) -> list[Field]:
    """Of the current run and of every earlier one, and the exclusions."""
    return [keys.EXCLUSIONS, *(field for name in (key, *earlier_keys(adata, key)) for field in RunKeys(name).fields)]


def is_reserved(adata: AnnData, name: str) -> bool:
    """Whether a new column of this name would be taken for, or replaced by, a field of ours."""
    runs = {keys.ADEPT, *(key for key in adata.uns if run_record(adata, key))}
    return name in _OTHER_FIELDS or any(name == field for key in runs for _, field in RunKeys(key).fields)


def check_key(adata: AnnData, key: str, sample_key: str | None) -> None:
    """A run may take the place of an earlier run, or of a column of labels, since those are kept."""
    if not key.strip() or "/" in key:
        raise InputError(f"key_added cannot be {key!r}, which an .h5ad cannot hold: choose a name without a slash.")
    names = RunKeys(key)
    if key == keys.ADEPT or run_record(adata, key) or names.rounds in adata.obsm:
        return
    in_the_way = [field for field in take(adata, names.fields) if field not in names.label_fields]
    if key in adata.obs and pd.api.types.is_float_dtype(adata.obs[key]):
        in_the_way.append(("obs", key))
    if in_the_way or key == sample_key or is_reserved(adata, key):
        what = "{}[{!r}]".format(*in_the_way[0]) if in_the_way else "a field that napari-adept needs"
        raise InputError(f"A run called {key!r} would replace {what}: choose another key_added.")


def can_be_made_again(adata: AnnData, key: str) -> bool:
    """Whether a run or a re-cut wrote these labels, and any names in them are kept elsewhere."""
    if (written := written_domains(adata, key)) is None or key not in adata.obs or is_edited(adata, key):
        return False
    return not written.own_names or adata.uns[key].get("named_after") in adata.obs


def keep_as_earlier_run(adata: AnnData, key: str) -> str | None:
    """Copy all that is under `key` to a new name, unless an earlier run holds the same. Returns the name."""
    if not take(adata, RunKeys(key).fields):
        return None
    if twin := next((name for name in earlier_keys(adata, key) if _are_alike(adata, key, name)), None):
        return twin
    free = next(names for number in count(1) if not take(adata, (names := RunKeys(key).earlier(number)).fields))
    _copy_run(adata, key, free.name)
    return free.name


def make_current(adata: AnnData, column: str, key: str = keys.ADEPT) -> str | None:
    """An earlier run comes back with its embedding; other labels are laid over the current one.

    Returns the name that the labels until now are kept under.
    """
    names, chosen = RunKeys(key), Domains.read(adata, column)
    kept_as, run_key = keep_as_earlier_run(adata, key), column.removesuffix("_model")
    is_whole_run = run_record(adata, run_key) is not None and RunKeys(run_key).embedding in adata.obsm
    if is_whole_run:
        _copy_run(adata, run_key, key)
    if is_whole_run and column == run_key:
        return kept_as
    chosen.write(adata, key)
    put(adata, {}, [*RunKeys(names.model_labels).label_fields, ("uns", names.origin)])
    if not is_whole_run:
        adata.uns[names.origin] = column
        confidence = adata.obs.get(RunKeys(run_key).confidence) if run_record(adata, run_key) else None
        field: Field = ("obs", names.confidence)
        put(adata, {} if confidence is None else {field: confidence}, [field])
    return kept_as


def label_titles(adata: AnnData, key: str = keys.ADEPT) -> dict[str, str]:
    """The columns that hold an annotation or an earlier run, each with a title that a person would recognise."""
    runs = {name: _run_title(adata, name) for name in reversed(earlier_keys(adata, key))}
    before_edits = {
        column: short_title(column) for name in (key, *runs) if (column := RunKeys(name).model_labels) in adata.obs
    }
    imported = [str(name) for name in source(adata).get("annotations", []) if name in adata.obs]
    others = [
        str(name)
        for name, column in adata.obs.items()
        if name not in (key, *runs, *before_edits, *own_sample_columns(adata), keys.EXCLUDED, "array_row", "array_col")
        and not pd.api.types.is_float_dtype(column)
        and (name in imported or 1 < column.nunique() <= _MOST_LABELS)
    ]
    return {name: name for name in others} | runs | before_edits


def references(adata: AnnData, key: str = keys.ADEPT) -> dict[str, Domains]:
    """By title: the labels that were imported, are called an annotation, or were compared with last."""
    named = (name for name in adata.obs if re.search("annotation|truth|patholog", str(name), re.IGNORECASE))
    facts, offered = source(adata), label_titles(adata, key)
    columns = dict.fromkeys([*facts.get("annotations", []), facts.get("reference"), *named])
    return {
        short_title(name): included_labels(adata, name)
        for name in columns
        if name in offered and name not in list(facts.get("derived", []))
    }


def short_title(column: str) -> str:
    if (match := re.fullmatch(rf"{keys.ADEPT}(?:_run(\d+))?(_model)?", column)) is None:
        return column
    return f"{f'Earlier run {match[1]}' if match[1] else 'This run'}{' before your edits' if match[2] else ''}"


def describe(adata: AnnData, key: str = keys.ADEPT) -> str:
    """A few words by which a person would know these labels again."""
    if key not in adata.obs:
        return "your changes"
    domains = Domains.read(adata, key)
    size = f"{len(domains.names)} domains"
    if origin := adata.uns.get(RunKeys(key).origin):
        return f"{size} from {short_title(origin)}"
    if own := domains.own_names:
        return f"{size}, with {', '.join(own[:_NAMES_IN_A_TITLE])}{' and more' if len(own) > _NAMES_IN_A_TITLE else ''}"
    return f"{size}, edited" if is_edited(adata, key) else size


def _run_title(adata: AnnData, key: str) -> str:
    time = (run_record(adata, key) or {}).get("time")
    when = f" ({f'{datetime.fromisoformat(time):%d %b %H:%M}'.lstrip('0')})" if time else ""
    return f"{short_title(key)}: {describe(adata, key)}{when}"


def _copy_run(adata: AnnData, old: str, new: str) -> None:
    renamed = dict(zip(RunKeys(old).fields, RunKeys(new).fields))
    # Scripts change colours in place, so only the large arrays are shared.
    values = {renamed[at]: value if at[0] == "obsm" else copy(value) for at, value in take(adata, renamed).items()}
    put(adata, values, renamed.values())


def _are_alike(adata: AnnData, first: str, second: str) -> bool:
    embeddings = [adata.obsm.get(RunKeys(key).embedding) for key in (first, second)]
    stamps = [(run_record(adata, key) or {}).get("stamp") for key in (first, second)]
    if first not in adata.obs or stamps[0] != stamps[1] or (stamps[0] is None and embeddings[0] is not embeddings[1]):
        return False
    ours, theirs = Domains.read(adata, first), Domains.read(adata, second)
    return ours.names == theirs.names and ours.is_like(theirs)
