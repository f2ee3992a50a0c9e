"""Names that layers and widgets share. Nothing heavy is imported here."""

DOCUMENT, ROLE = "napari_adept", "napari_adept_role"
"""Keys of a layer's metadata."""
SPOTS, DOMAINS, SELECTION, LASSO, CAPTIONS = "spots", "domains", "selection", "lasso", "captions"
IMAGE, OVERVIEW = "image ", " overview"
"""The start of an image's role, and the end of an overview's."""
DOMAINS_TITLE = "ADEPT domains"
MEASURED, IMPUTED, PAPER_IMPUTED = "measured", "imputed", "imputed by Eq. 7"


def inert(text: str) -> str:
    """napari's own labels would take "<b>" as markup. An invisible joiner after the bracket prevents that."""
    return text.replace("<", "<\u2060")
