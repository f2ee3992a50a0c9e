"""SAE-Impute's parameters."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from pydantic import Field

from napari_adept.parameters.base import Parameters

DEEPER = 10
"""A zero is a dropout if sequencing this many times deeper would have found the gene."""


class SaeParameters(Parameters):
    paper_values: ClassVar[Mapping[str, Any]] = {
        "loss": "paper",
        "input_genes": 5000,
        "hidden_width": 64,
        "steps": 1000,
        "use_neighbours": False,
    }

    loss: Literal["hidden genes", "paper"] = Field(
        "hidden genes",
        title="Loss",
        description="Predict the counts of genes hidden from the input, or rebuild the non-zero values (Eq. 4).",
    )
    use_neighbours: bool = Field(
        True,
        title="Use neighbours",
        description="On tissue, draw on nearby spots, as far as that helps to predict hidden counts.",
    )
    input_genes: int = Field(
        2000,
        ge=2,
        le=20_000,
        title="Input genes",
        description="The most variable genes, which the model reads.",
    )
    significance: float = Field(
        0.01, ge=1e-6, le=0.49, title="Significance", description="The dropout test's p-value threshold."
    )
    predictors: int = Field(
        10, ge=1, le=50, title="Predictors", description="Genes used to predict each gene's dropouts."
    )
    hidden_width: int = Field(24, ge=2, le=512, title="Hidden width", description="Units in the hidden layer.")
    steps: int = Field(100, ge=1, le=100_000, title="Steps", description="Training steps, of 128 cells each.")
    learning_rate: float = Field(0.01, ge=1e-6, le=1, title="Learning rate", description="Adam's step size.")

    @property
    def uses_neighbours(self) -> bool:
        return self.use_neighbours and self.loss != "paper"
