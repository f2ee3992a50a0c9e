"""What a figure holds, and how it is laid out."""

from typing import Literal

from pydantic import Field

from napari_adept.parameters.look import Choices

DOMAINS, IMAGE, MEASURED_GENE, IMPUTED_GENE = "Domains", "Image alone", "Measured gene", "Imputed gene"
DOT_PLOT, VIOLINS, UMAP, SHARES = "Dot plot", "Violins", "UMAP", "Shares"
GENE_LIST = "Gene list"
MAPS = (DOMAINS, IMAGE, MEASURED_GENE, IMPUTED_GENE, GENE_LIST)
WITH_GENES = (MEASURED_GENE, IMPUTED_GENE, DOT_PLOT, VIOLINS)
MOST_PANELS = 26


class FigurePanel(Choices):
    kind: Literal[
        "Domains", "Image alone", "Measured gene", "Imputed gene", "Gene list", "Dot plot", "Violins", "UMAP", "Shares"
    ] = Field("Domains", title="Shows", description="What the panel holds.")
    genes: tuple[str, ...] = ()
    """Two or three on one map are drawn in separate colours."""
    gene_list: str = ""
    title: str | None = None
    """None for one that says what the panel holds."""
    span: int = Field(1, ge=1, le=6, title="Columns wide", description="How many of the columns it takes.")
    shows_image: bool = Field(True, title="On the image", description="Draw the H&E or other image underneath.")


class FigurePlan(Choices):
    panels: tuple[FigurePanel, ...] = Field((FigurePanel(),), max_length=MOST_PANELS)
    columns: int = Field(3, ge=1, le=6, title="Columns", description="How many panels stand side by side.")
    width_mm: int = Field(180, ge=40, le=500, title="Width (mm)", description="The height follows from the panels.")
    font_size: int = Field(7, ge=4, le=24, title="Font size (pt)", description="Journals mostly ask for 5 to 8.")
    dpi: int = Field(
        300,
        ge=72,
        le=1200,
        title="Resolution (dpi)",
        description="Of a PNG or TIFF, and of the images in a PDF or SVG.",
    )
    has_letters: bool = Field(True, title="Panel letters", description="A, B, C and so on.")
    has_scale_bar: bool = Field(True, title="Scale bar", description="Where the size of a pixel is known.")
    crop: tuple[float, float, float, float] | None = None
    """Left, top, right and bottom, in the units of the positions. None for the whole tissue."""
