"""Tissue domains and imputed genes for spatial transcriptomics."""

from importlib import import_module
from typing import Any

from napari_adept.errors import InputError

# Resolved on first use, so that the command and napari start without torch.
_HOME = {
    "cluster": "adept.api",
    "imputed": "adept.api",
    "recut": "adept.api",
    "sae_impute": "sae.api",
    "sae_imputed": "sae.api",
    "markers": "analysis.markers",
    "compare": "analysis.agreement",
    "export": "exports.folder",
    "read": "io.read",
    "attach_image": "io.scans",
    "import_annotation": "io.annotations",
    "save": "io.h5ad",
    "simulate": "data.simulate",
}

__all__ = ["InputError", *_HOME]


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOME[name]}"), name)


def __dir__() -> list[str]:
    return __all__
