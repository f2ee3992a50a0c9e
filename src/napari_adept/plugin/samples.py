"""File > Open Sample."""

from typing import TYPE_CHECKING

from napari_adept.errors import InputError
from napari_adept.plugin.reader import as_layers

if TYPE_CHECKING:
    from anndata import AnnData

    from napari_adept.layers.layer_data import LayerData

_MOUSE_BRAIN = "V1_Adult_Mouse_Brain"
_ADDRESS = f"https://exampledata.scverse.org/squidpy/10x_genomics/{_MOUSE_BRAIN}"
_CHECKSUMS = {
    f"{_MOUSE_BRAIN}_filtered_feature_bc_matrix.h5": "eb78379e02dcf48036abf05b67233e73ecb0d880787feb82f76ff16f6ce01eb3",
    f"{_MOUSE_BRAIN}_spatial.tar.gz": "46d6b05ba740f232d6bf4b27b9a8846815851e000985fb878f1364bab04e5bd4",
}


def simulated_tissue() -> list["LayerData"]:
    from napari_adept.data.simulate import simulate

    return as_layers(simulate())


def mouse_brain() -> list["LayerData"]:
    return as_layers(download_mouse_brain())


def download_mouse_brain() -> "AnnData":
    """10x Genomics' public Visium section, kept in the user's cache after the first download."""
    import pooch

    from napari_adept.io.owners import cache_folder
    from napari_adept.io.read import ReadOptions, read_steps
    from napari_adept.progress import drain

    folder = cache_folder("samples") / _MOUSE_BRAIN
    try:
        for name, checksum in _CHECKSUMS.items():
            pooch.retrieve(f"{_ADDRESS}/{name}", checksum, name, folder)
    except (OSError, ValueError) as error:
        raise InputError(
            "The mouse brain could not be downloaded: connect to the internet, or open the simulated tissue."
        ) from error
    return drain(read_steps([folder / next(iter(_CHECKSUMS))], ReadOptions()))
