"""From an input to a session. Everything slow is done here, so that adding the layers is quick."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from anndata import AnnData

from napari_adept import analysis
from napari_adept.data import keys
from napari_adept.data.expression import Expression
from napari_adept.data.sections import section_choices
from napari_adept.data.space import find_coordinates
from napari_adept.errors import ChoiceNeeded
from napari_adept.io.combine import combine
from napari_adept.io.read import ReadOptions, read_steps
from napari_adept.io.recent import remember_input
from napari_adept.progress import Progress, Steps
from napari_adept.session.session import Session


def open_paths(paths: Sequence[str], beside: AnnData | None = None, **options: Any) -> Steps[Session]:
    """`beside` is a sample to which these are added as further sections."""
    adata = yield from read_steps(paths, ReadOptions(**options), can_ask=True)
    session = yield from open_session(adata if beside is None else combine([beside, adata]))
    if beside is None:
        remember_input(paths)
    if beside is None and "file" in session.sample.facts and Path(paths[0]).suffix.lower() == ".h5ad":
        session.saved_path = Path(paths[0])
    return session


def open_session(adata: AnnData, sample_key: str | None = None) -> Steps[Session]:
    yield Progress("Preparing the view")
    if find_coordinates(adata) is None and keys.UMAP not in adata.obsm:
        adata.obsm[keys.UMAP] = yield from analysis.manifold.expression_umap(Expression(adata))
    return Session(adata, sample_key)


def open_with_sections(adata: AnnData, sample_key: str | None = None) -> Steps[Session]:
    """Asks which sections the user means."""
    if sample_key is None:
        raise ChoiceNeeded("What tells the sections apart?", "sample_key", section_choices(adata))
    return open_session(adata, sample_key)
