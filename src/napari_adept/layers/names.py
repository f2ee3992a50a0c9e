"""Names that layers and widgets share. Nothing heavy is imported here."""

SESSION, ROLE = "napari_adept", "napari_adept_role"
"""Keys of a layer's metadata."""
SELECTION, LASSO, CAPTIONS, BACKDROP = "selection", "lasso", "captions", "backdrop"
SECTION_NAMES, REGIONS, SURFACE = "section names", "regions", "surface"
IMAGE, OVERVIEW = "image ", " overview"
"""The start of an image's role, and the end of an overview's."""


def inert(text: str) -> str:
    """napari's own labels would take "<b>" as markup. An invisible joiner after the bracket prevents that."""
    return text.replace("<", "<\u2060")
