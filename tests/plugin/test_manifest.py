import shutil
from importlib.resources import files
from pathlib import Path

import h5py
import pytest
import zarr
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


def test_other_plugins_files_are_left_to_them(tmp_path):
    (tmp_path / "holiday.png").touch()
    (tmp_path / "results.csv").write_text("id,mean,sd,skew,perimeter\n1,2,3,4,5\n2,3,4,5,6\n")
    zarr.create_array(tmp_path / "image.ome.zarr", shape=(4, 4), dtype="u1")
    with h5py.File(tmp_path / "ilastik.h5", "w") as file:
        file["exported_data"] = [[1]]
    assert not any(get_reader(str(tmp_path / name)) for name in ("", "image.ome.zarr", "ilastik.h5", "holiday.png"))
    assert get_reader(str(vendors.plain(tmp_path))) is not None
    assert get_reader(str(vendors.visium(tmp_path))) is not None


def test_the_real_sample_downloads_or_says_why_not(monkeypatch, tmp_path):
    def offline(*_):
        raise ConnectionError("no route")

    def retrieve(_address, _checksum, name, folder):
        if name.endswith(".h5"):
            vendors.write_h5(folder / name)
        else:
            vendors.write_spatial(tmp_path / "served/spatial")
            shutil.make_archive(folder / name.removesuffix(".tar.gz"), "gztar", tmp_path / "served")

    (tmp_path / "working").mkdir()
    monkeypatch.chdir(tmp_path / "working")
    monkeypatch.setattr("pooch.retrieve", offline)
    with pytest.raises(InputError, match="connect to the internet"):
        download_mouse_brain()
    monkeypatch.setattr("pooch.retrieve", retrieve)
    assert download_mouse_brain().obsm["spatial"].shape == (vendors.N_SPOTS, 2)
    assert not list(Path.cwd().iterdir())
