"""The one entry point that recognises whatever is opened."""

import warnings
from collections.abc import Sequence
from dataclasses import asdict, replace
from os import PathLike as OsPathLike
from pathlib import Path

from anndata import AnnData

from napari_adept.data import keys
from napari_adept.data.expression import Expression
from napari_adept.data.sample import Sample, settle
from napari_adept.data.source import set_source, source
from napari_adept.data.space import find_coordinates
from napari_adept.errors import ChoiceNeeded, InputError, InputWarning, PartMissing
from napari_adept.io.combine import combine
from napari_adept.io.files import PathLike, reading
from napari_adept.io.foreign import note_what_is_left_out
from napari_adept.io.pairing import PartInDoubt, SampleFiles
from napari_adept.io.platforms import ReadOptions, read_sample
from napari_adept.io.sample_sheet import find_sample_sheet, read_sample_sheet
from napari_adept.io.scans import prepare_scans
from napari_adept.io.survey import ANNDATA, SPATIALDATA, TABLE, survey, why_no_sample
from napari_adept.io.table_kinds import Kind, kind_of
from napari_adept.io.visium import choose_bins
from napari_adept.progress import Progress, Steps, drain, part

ALL_SAMPLES = "all"


def read(path: PathLike | Sequence[PathLike], **options: str | int | PathLike | None) -> AnnData:
    """Open a sample in any supported format, or several as one AnnData with a `sample` column.

    Where the input is ambiguous, the `InputError` names the option to set and its possible values. What
    was left out, or was decided for you, comes as an `InputWarning`.

    Args:
        path: A folder, a file, or a list of them. One table in a list of samples may be their sample sheet.
        **options: `sample`, in a folder or store that holds several ("all" opens a folder's together);
            `bin_size` in micrometres, or "cells", for Visium HD and Stereo-seq; `counts`, which is "X", "raw"
            or a layer; `sample_key`, the `obs` column that tells sections apart; the paths `coordinates`,
            `image` and `scale_factors`, for parts that are not found by themselves; `rows_of`, where the positions
            are those of several samples; and for a table of counts `rows`, which is "genes" or "cells".
    """
    paths = [path] if isinstance(path, str | OsPathLike) else list(path)
    adata = drain(read_steps(paths, ReadOptions(**options)))  # type: ignore[arg-type]
    for note in reading_notes(adata):
        warnings.warn(note, InputWarning, stacklevel=2)
    return adata


def reading_notes(adata: AnnData) -> list[str]:
    """What was left out or decided. A saved result does not say it again."""
    return [] if "format_version" in source(adata) else [str(note) for note in source(adata).get("notes", [])]


def read_steps(paths: Sequence[PathLike], options: ReadOptions, can_ask: bool = False) -> Steps[AnnData]:
    """With `can_ask`, someone is there to choose where a script gets a default."""
    if not paths:
        raise InputError("Nothing was given to open: name a file or a folder.")
    given = [Path(path).expanduser().absolute() for path in paths]
    sheet = find_sample_sheet(given)
    samples: dict[Path, tuple[Path, SampleFiles]] = {}
    for path in (path for path in given if path != sheet):
        yield Progress(f"Looking at {path.name}")
        with reading(path, "a sample"):
            for sample in _choose(path, options, can_ask, is_alone=len(given) == 1):
                samples.setdefault(sample.matrix.path, (path, sample))  # several parts of one sample may be given
    opened: list[AnnData] = []
    for index, (path, sample) in enumerate(samples.values()):
        yield Progress(f"Reading {sample.name}", index, len(samples))
        steps = _read_one(path, sample, options, can_ask, is_alone=len(samples) == 1)
        opened.append((yield from part(steps, index / len(samples), (index + 1) / len(samples))))
    adata = opened[0] if len(opened) == 1 else combine(opened)
    if sheet:
        read_sample_sheet(Sample.read(adata), sheet).store(adata)
    return adata


def _choose(path: Path, options: ReadOptions, can_ask: bool, is_alone: bool) -> list[SampleFiles]:
    if not (samples := survey(path)):
        raise why_no_sample(path)
    runs: dict[tuple[object, ...], list[SampleFiles]] = {}
    for sample in samples:
        runs.setdefault((sample.root, sample.name) if sample.matrix.bin else (sample.matrix,), []).append(sample)
    by_name: dict[str, list[SampleFiles]] = {}
    for first, *others in runs.values():
        name = first.matrix.path.name if first.kind == TABLE else first.name
        by_name[f"{first.root.parent.name}/{first.root.name}/{name}" if name in by_name else name] = [first, *others]
    names_another = options.sample and is_alone and path.is_dir() and samples[0].kind != SPATIALDATA
    if (len(by_name) > 1 or names_another) and options.sample != ALL_SAMPLES:
        chosen = [name for name, (first, *_) in by_name.items() if options.sample in (name, first.name)]
        if not chosen or (len(chosen) > 1 and options.sample not in chosen):
            lead = f"has no sample {options.sample}" if options.sample else "holds several samples"
            raise ChoiceNeeded(f"{path.name} {lead}.", "sample", [*by_name, ALL_SAMPLES])
        by_name = {name: by_name[name] for name in ([options.sample] if options.sample in chosen else chosen)}
    return [
        choose_bins(variants, options.bin_size, can_ask) if variants[0].matrix.bin else variants[0]
        for variants in by_name.values()
    ]


def _read_one(path: Path, sample: SampleFiles, options: ReadOptions, can_ask: bool, is_alone: bool) -> Steps[AnnData]:
    own = replace(options, sample=None) if sample.kind == SPATIALDATA and path != sample.matrix.path else options
    if not options.coordinates and path != sample.matrix.path and kind_of(path) in (Kind.POSITIONS, Kind.EITHER):
        own = replace(own, coordinates=path)
    try:
        with reading(sample.matrix.path, "a sample"), sample.unpacked:
            adata = yield from read_sample(sample, own, can_ask and is_alone)
            yield from _finish(adata, sample.matrix.path if sample.kind == ANNDATA else path, sample.name, options)
    except (PartInDoubt, PartMissing) as error:
        if is_alone:
            raise
        # An answer would be taken for all the samples.
        cause = error.question if isinstance(error, PartInDoubt) else f"{error.sentence}."
        raise InputError(f"{cause} Give each sample's files the same prefix, or open {sample.name} alone.") from error
    return adata


def _finish(adata: AnnData, path: Path, name: str, options: ReadOptions) -> Steps[None]:
    """Settle what every later step relies on, and record how to read the same thing again."""
    set_source(adata, counts=options.counts and Expression(adata, options.counts).name)
    if keys.SPATIAL not in adata.obsm and (xy := find_coordinates(adata)) is not None:
        adata.obsm[keys.SPATIAL] = xy
    is_new = "format_version" not in source(adata)
    if is_new:
        note_what_is_left_out(adata)
        chosen = {option: str(value) for option, value in asdict(options).items() if value is not None}
        set_source(
            adata,
            name=source(adata).get("name", name),
            platform=source(adata).get("platform", "AnnData"),
            inputs=[str(path)],
            options={**chosen, **source(adata).get("options", {})},
        )
    sample = settle(adata, options.sample_key)
    set_source(adata, digest=sample.digest if is_new else None)
    yield from prepare_scans(adata, list(sample.sections.categories))
