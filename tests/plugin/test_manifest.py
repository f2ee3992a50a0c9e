from importlib.resources import files
from pathlib import Path

import pytest
from npe2 import PluginManifest

from napari_adept import InputError
from napari_adept.plugin.reader import get_reader
from napari_adept.plugin.samples import download_mouse_brain
from tests import vendors


def test_the_installed_manifest_is_current_and_valid():
    top_level = Path(__file__).parents[2] / "napari.yaml"
    assert files("napari_adept_manifest").joinpath("napari.yaml").read_bytes() == top_level.read_bytes()
    manifest = PluginManifest.from_distribution("napari-adept")
    manifest.validate_imports()
    assert [widget.display_name for widget in manifest.contributions.widgets] == ["ADEPT", "SAE-Impute", "Explore"]


def test_a_folder_of_photos_is_left_to_other_readers(tmp_path):
    (tmp_path / "holiday.png").touch()
    assert get_reader(str(tmp_path)) is None
    assert get_reader(str(vendors.visium(tmp_path))) is not None


def test_the_real_sample_downloads_or_says_why_not(monkeypatch):
    def offline(*_, **__):
        raise ExceptionGroup("Failed to download", [OSError("no route")])

    monkeypatch.setattr("squidpy.datasets.visium", offline)
    with pytest.raises(InputError, match="connect to the internet"):
        download_mouse_brain()
    monkeypatch.setattr("squidpy.datasets.visium", lambda name, base_dir: vendors.visium(base_dir / name))
    assert download_mouse_brain().n_obs == vendors.N_SPOTS
