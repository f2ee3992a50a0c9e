"""Every name under which something is stored in an AnnData."""

from dataclasses import dataclass

FORMAT_VERSION = 1

SPATIAL = "spatial"
ADEPT = "adept"
SAE_IMPUTE = "sae_impute"
SAE_EMBEDDING = "X_sae_impute"
SAE_CELLS = "sae_impute_cells"
UMAP = "X_umap"
SAMPLE = "sample"
BARCODE = "original_barcode"
EXCLUDED = "adept_excluded"
SOURCE = "napari_adept"
"""In `uns`: where the data came from, what was left out, and how it is displayed."""


@dataclass(frozen=True)
class RunKeys:
    """The fields of one ADEPT run. `name` is both its `obs` column and its `uns` record."""

    name: str = ADEPT

    @property
    def confidence(self) -> str:
        return f"{self.name}_confidence"

    @property
    def model_labels(self) -> str:
        return f"{self.name}_model"

    @property
    def colors(self) -> str:
        return f"{self.name}_colors"

    @property
    def embedding(self) -> str:
        return f"X_{self.name}"

    @property
    def umap(self) -> str:
        return f"X_{self.name}_umap"

    @property
    def rounds(self) -> str:
        return f"{self.name}_rounds"
