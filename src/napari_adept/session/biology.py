"""What the widgets ask of a session about gene lists, suggested names and borders."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from napari_adept.analysis.borders import Border, border_of, changing_genes
from napari_adept.data import keys
from napari_adept.data.domains import Domains
from napari_adept.data.gene_lists import GeneSets, store_gene_lists
from napari_adept.data.source import set_source
from napari_adept.errors import InputError
from napari_adept.io.annotations import Annotation
from napari_adept.io.gene_lists import import_gene_lists, read_gene_lists
from napari_adept.maps.biology import distance_map, score_map
from napari_adept.maps.names import VALUES
from napari_adept.progress import Progress, Steps, single
from napari_adept.session.display import View
from napari_adept.session.jobs import BORDER, Job

if TYPE_CHECKING:
    from napari_adept.session.session import Session

_SELECTION = "the selection"


def add_lists(session: Session, lists: GeneSets) -> None:
    if not all(name.strip() and genes for name, genes in lists.items()):
        raise InputError("A list needs a name and some genes: type both.")
    session.add(lambda adata: import_gene_lists(adata, lists))
    session.lists_changed.emit()


def import_lists(session: Session, path: Path) -> None:
    def store(lists: GeneSets) -> None:
        add_lists(session, lists)
        session.jobs.say(f"Imported {len(lists):,} list{'s' * (len(lists) != 1)}.")

    session.start(Job("Import lists", partial(single, "Importing", partial(read_gene_lists, path)), store))


def remove_list(session: Session, name: str) -> None:
    kept = {other: genes for other, genes in session.gene_lists.items() if other != name}
    session.add(lambda adata: store_gene_lists(adata, kept))
    session.lists_changed.emit()


def name_by_own_lists(session: Session, is_so: bool) -> None:
    set_source(session.adata, names_from_lists=is_so)
    session.lists_changed.emit()


def show_list(session: Session, name: str) -> None:
    genes = session.gene_lists[name]
    session.display.show(View(lambda: {VALUES: score_map(session.sample, name, genes)}, slow_part=name))


def keep_selection(session: Session) -> tuple[str, str]:
    """As labels of its own, so that its border can be saved and exported. Returns their column and its name."""
    if not (selection := session.display.selection).any():
        raise InputError("Nothing is selected: click Lasso, and draw round a region.")
    labels = Domains((~selection).astype(np.int32), [_SELECTION, "the rest"], ["#ff00c8", "#b4b4b4"]).pruned()
    return session.add(Annotation("Selection", labels, 0).store_derived), _SELECTION


def measure_border(
    session: Session, key: str, name: str, show: Callable[[Border, pd.DataFrame | InputError], object]
) -> None:
    """The map comes first, and the genes after it."""
    sample, labels = session.sample, session.run.require_domains() if key == keys.ADEPT else session.labels(key)

    def steps() -> Steps[tuple[Border, pd.DataFrame | InputError]]:
        yield Progress("Measuring the distances")
        border = border_of(sample, labels, name)
        yield Progress("Measuring the distances", 0.3, preview=border)
        try:
            return border, (yield from changing_genes(sample, border))
        except InputError as error:
            return border, error

    def done(found: tuple[Border, pd.DataFrame | InputError]) -> None:
        set_source(session.adata, border={"key": key, "domain": name})
        show(*found)

    session.start(Job(BORDER, steps, done, partial(show_border, session)))


def show_border(session: Session, border: Border) -> None:
    session.display.show(View(lambda: {VALUES: distance_map(border)}))


def make_bands(session: Session, border: Border, width: float) -> None:
    bands = Annotation(f"{width:g} {border.unit} bands of {border.name}", border.bands(width), 0)
    session.make_current(session.add(bands.store_derived))
