"""What an AnnData from other software leaves unsaid."""

from anndata import AnnData

from napari_adept.data import keys
from napari_adept.data.domains import excluded_spots
from napari_adept.data.images import stored_image
from napari_adept.data.source import add_note, set_source, source
from napari_adept.data.space import coordinates_key, find_coordinates, libraries, planar_arrays
from napari_adept.errors import ChoiceNeeded
from napari_adept.io.files import PathLike
from napari_adept.io.pairing import NONE

_WHOLE_SLIDE = ("global", "spatial_fov")
"""Where spatialdata-io and squidpy keep CosMx's positions on the slide. Their "spatial" restarts in each field."""


def whole_slide_key(adata: AnnData) -> str | None:
    has_fields = any(str(name).lower() == "fov" for name in adata.obs)
    return next((name for name in _WHOLE_SLIDE if has_fields and name in adata.obsm), None)


def settle_coordinates(adata: AnnData, asked_for: PathLike | None, can_ask: bool) -> bool:
    """Records which entry of `obsm` holds the positions. Returns whether they are to come from a file instead."""
    if asked_for is not None:
        if is_entry := asked_for in list(adata.obsm):
            set_source(adata, coordinates=asked_for)
        return not is_entry and asked_for != NONE
    if "format_version" in source(adata) or keys.ADEPT in adata.uns:
        return False
    if len(libraries(adata)) < 2:  # otherwise each field has an image of its own, and is a section
        set_source(adata, coordinates=whole_slide_key(adata))
    if (name := coordinates_key(adata)) not in (None, keys.SPATIAL):
        add_note(adata, f"The positions were taken from obsm[{name!r}].")
    if find_coordinates(adata) is not None:
        return False
    if possible := planar_arrays(adata):
        question = ChoiceNeeded("Does one of these hold the positions on the tissue?", "coordinates", [*possible, NONE])
        if can_ask:
            raise question
        add_note(adata, f"No entry of obsm is called like positions. {question}")
    return True


def note_what_is_left_out(adata: AnnData) -> None:
    if keys.EXCLUDED not in adata.obs and (n_off := excluded_spots(adata).sum()):
        add_note(adata, f"{n_off:,} spots that are marked as off the tissue are excluded.")
    for name, entry in libraries(adata).items():
        if len(entry.get("images", ())) and stored_image(entry) is None:
            add_note(adata, f"The image of {name} is not shown, as no scale factor says where it lies.")
