import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from anndata import AnnData
from PIL import Image

import napari_adept
from napari_adept import InputError, read
from napari_adept.data.images import library, stored_image
from napari_adept.data.sample import Sample
from napari_adept.data.space import sample_name
from napari_adept.errors import ChoiceNeeded
from napari_adept.io.read import ReadOptions, read_steps
from napari_adept.layers.layer_data import opening_layers
from napari_adept.progress import drain
from napari_adept.session.session import Session
from tests import vendors
from tests.vendors import COUNTS, XY

pytestmark = pytest.mark.filterwarnings("ignore:.*names are not unique")


def assert_whole(adata, xy=XY):
    np.testing.assert_array_equal(adata.X.toarray(), COUNTS[:, :5])
    np.testing.assert_allclose(adata.obsm["spatial"], xy)


def assert_mark_is_under_its_spot(adata):
    """Through to the layers that napari draws."""
    from napari.layers import Layer

    image, points = (Layer.create(*data) for data in opening_layers(Session(adata)))
    pixels = np.asarray(image.data[0] if image.multiscale else image.data)
    places = [image.world_to_data(points.data_to_world(yx)).round().astype(int) for yx in points.data]
    marked = [n for n, (y, x) in enumerate(places) if 0 <= x < pixels.shape[1] and np.atleast_1d(pixels[y, x])[-1] == 0]
    assert marked == [vendors.MARKED_SPOT]


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    "opened", ["", "outs", "outs/filtered_feature_bc_matrix.h5", "outs/spatial", "outs/spatial/scalefactors_json.json"]
)
def test_visium_opens_from_anywhere_in_it(tmp_path, version, opened):
    vendors.visium(tmp_path / "brain" / "outs", version)
    adata = read(tmp_path / "brain" / opened)
    assert_whole(adata)
    assert list(adata.var_names) == ["ACTB", "MBP", "PCP4", "MT-CO1", "MBP-1"]
    assert list(adata.var["gene_ids"]) == [f"ENSG{n}" for n in range(5)]
    assert Sample.read(adata).summary.startswith("brain: Visium, 30 spots, 5 genes, raw counts. 1 control or antibody")


@pytest.mark.parametrize("opened", ["", "filtered_feature_bc_matrix", "filtered_feature_bc_matrix/barcodes.tsv.gz"])
def test_visium_with_a_matrix_folder(tmp_path, opened):
    vendors.write_mtx(tmp_path / "filtered_feature_bc_matrix")
    vendors.write_spatial(tmp_path / "spatial")
    assert_whole(read(tmp_path / opened))


def test_a_download_with_a_prefix_and_a_packed_spatial_folder(tmp_path):
    vendors.write_h5(tmp_path / "V1_Brain_filtered_feature_bc_matrix.h5")
    vendors.write_spatial(tmp_path / "spatial")
    shutil.make_archive(tmp_path / "V1_Brain_spatial", "gztar", tmp_path, "spatial")
    shutil.rmtree(tmp_path / "spatial")
    assert_whole(adata := read(tmp_path))
    assert_mark_is_under_its_spot(adata)


def test_a_geo_folder_offers_its_samples(tmp_path):
    vendors.write_mtx(tmp_path, "GSM1_A_")
    vendors.write_h5(tmp_path / "GSM1_A_rep2_filtered_feature_bc_matrix.h5")
    vendors.write_spatial(tmp_path, "GSM1_A_", version=1)
    vendors.write_spatial(tmp_path, "GSM1_A_rep2_", shift=7)
    for path in [path for path in tmp_path.iterdir() if path.suffix != ".gz"]:
        vendors.compress(path)
    with pytest.raises(ChoiceNeeded, match="GSM1_A, GSM1_A_rep2, all"):
        read(tmp_path)
    assert_whole(read(tmp_path, sample="GSM1_A"))
    assert_whole(read(tmp_path / "GSM1_A_rep2_tissue_positions.csv.gz"), XY + 7)
    assert read(tmp_path, sample="all").obs["sample"].value_counts().to_dict() == {"GSM1_A": 30, "GSM1_A_rep2": 30}
    (tmp_path / "GSM1_A_tissue_positions_list.csv.gz").unlink()
    with pytest.raises(InputError, match=r"has no spatial/tissue_positions\.csv"):
        read(tmp_path, sample="GSM1_A")


def test_a_raw_matrix_keeps_the_spots_on_tissue(tmp_path):
    vendors.visium(tmp_path)
    vendors.positions().assign(in_tissue=[0] * 4 + [1] * 26).to_csv(
        tmp_path / "spatial/tissue_positions.csv", index=False
    )
    vendors.write_h5(tmp_path / "raw_feature_bc_matrix.h5")
    assert read(tmp_path).n_obs == 30
    (tmp_path / "filtered_feature_bc_matrix.h5").unlink()
    assert list(read(tmp_path).obs_names) == vendors.BARCODES[:26]


def test_visium_images_are_optional(tmp_path):
    vendors.visium(tmp_path)
    for name in ("hires", "lowres"):
        assert_mark_is_under_its_spot(read(tmp_path))
        (tmp_path / f"spatial/tissue_{name}_image.png").unlink()
    assert [kind for *_, kind in opening_layers(Session(read(tmp_path)))] == ["points"]


def test_a_result_saved_in_the_folder_does_not_hide_it(tmp_path):
    napari_adept.save(read(vendors.visium(tmp_path))[:5].copy(), tmp_path / "result.h5ad")
    assert (read(tmp_path).n_obs, read(tmp_path / "result.h5ad").n_obs) == (30, 5)


@pytest.mark.parametrize("missing", ["filtered_feature_bc_matrix.h5", "spatial/tissue_positions.csv"])
def test_a_missing_file_is_named(tmp_path, missing):
    (vendors.visium(tmp_path) / missing).unlink()
    with pytest.raises(InputError, match=missing):
        read(tmp_path)


@pytest.mark.parametrize(
    "name",
    ["filtered_feature_bc_matrix.h5", "scalefactors_json.json", "tissue_hires_image.png", "tissue_positions.csv"],
)
@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: b"\xff\xd8 something else", lambda data: data[:40]])
def test_a_damaged_file_is_named(tmp_path, name, damage):
    (path,) = vendors.visium(tmp_path).rglob(name)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=name):
        read(tmp_path)


@pytest.mark.parametrize("name", ["a.h5ad", "a.h5", "a.gem", "a.csv", "a.docx", "absent"])
def test_an_unrelated_file_is_named(tmp_path, name):
    if name != "absent":
        (tmp_path / name).write_text("minutes")
    with pytest.raises(InputError, match=name):
        read(tmp_path / name)


def excel(text):
    lines = text.replace(",", ";").replace(".", ",").splitlines()
    blank = ";" * lines[0].count(";")
    return "\ufeff" + "\r\n".join(
        [f"Exported table{blank}", blank, lines[0].upper(), *lines[1:4], blank, *lines[4:], blank, ""]
    )


@pytest.mark.parametrize(
    "resave", [excel, lambda text: text.replace(",", "\t"), lambda text: f"My, title\n\n{text}\n\n"]
)
@pytest.mark.parametrize("version", [1, 2])
def test_positions_survive_a_spreadsheet(tmp_path, resave, version):
    (path,) = vendors.visium(tmp_path, version).rglob("tissue_positions*")
    path.write_text(resave(path.read_text()), encoding="utf-8", newline="")
    assert_whole(read(tmp_path))


def test_visium_hd_offers_its_bins_and_cells(tmp_path):
    vendors.segmented_cells(vendors.visium_hd(tmp_path))
    with pytest.raises(ChoiceNeeded) as question:
        drain(read_steps([tmp_path], ReadOptions(), can_ask=True))
    assert question.value.choices == ["16 µm bins (30)", "8 µm bins (30)", "cells (30)"]
    for options, name in ({}, "16 µm"), ({"bin_size": 8}, "8 µm"), ({"bin_size": "cells (30)"}, "cells"):
        assert_whole(adata := read(tmp_path, **options))
        assert_mark_is_under_its_spot(adata)
        assert f"Visium HD, {name}" in Sample.read(adata).summary
    assert "8 µm" in Sample.read(read(tmp_path / "binned_outputs/square_008um")).summary


def test_one_bin_folder_is_enough(tmp_path):
    shutil.copytree(vendors.visium_hd(tmp_path / "run") / "binned_outputs/square_008um", tmp_path / "copy/square_008um")
    (tmp_path / "copy/binned_outputs.tar.gz").write_bytes(b"packed")
    assert_whole(read(tmp_path / "copy"))


@pytest.mark.parametrize("write", [vendors.xenium, vendors.merscope, vendors.cosmx])
def test_cells_are_joined_by_id_and_controls_left_out(tmp_path, write):
    assert_whole(adata := read(write(tmp_path)))
    assert "30 cells, 5 genes" in Sample.read(adata).summary and "1 control" in Sample.read(adata).summary
    assert_whole(read(sorted(tmp_path.iterdir())[-1]))


def test_ids_that_match_nothing_stop_the_read(tmp_path):
    path = vendors.merscope(tmp_path) / "cell_metadata.csv"
    path.write_text(path.read_text().replace("12345", "99999"))
    with pytest.raises(InputError, match=r"No id in cell_metadata\.csv matches"):
        read(tmp_path)


def test_xenium_shows_its_morphology_or_aligned_stain(tmp_path):
    (vendors.xenium(tmp_path) / "morphology_focus").mkdir()
    tifffile.imwrite(
        tmp_path / "morphology_focus/morphology_focus_0000.ome.tif",
        vendors.picture(0.5)[..., 2].astype(np.uint16),
        tile=(64, 64),
    )
    assert_mark_is_under_its_spot(read(tmp_path))
    tifffile.imwrite(tmp_path / "x_he_image.ome.tif", vendors.picture(1).transpose(1, 0, 2))
    (tmp_path / "x_he_imagealignment.csv").write_text("0,0.5,0\n0.5,0,0\n0,0,1\n")
    assert_mark_is_under_its_spot(adata := read(tmp_path))
    assert stored_image(library(adata, sample_name(adata))).is_rgb


@pytest.mark.parametrize(
    "header", ["geneID\tx\ty\tMIDCounts", "#FileFormat=GEMv0.1\n#OffsetX=0\ngeneID\tx\ty\tMIDCount"]
)
def test_stereo_seq_is_binned_across_chunks(tmp_path, monkeypatch, header):
    monkeypatch.setattr("napari_adept.io.stereoseq._CHUNK_ROWS", 2)
    (tmp_path / "chip.gem").write_text(f"{header}\nA\t1\t2\t1\nB\t60\t2\t5\nA\t49\t49\t2\nNA\t3\t51\t4\nB\t0\t0\t1\n")
    vendors.compress(tmp_path / "chip.gem")
    adata = read(tmp_path / "chip.gem.gz")
    assert adata.to_df().T.to_dict("list") == {"0_0": [3, 1, 0], "0_50": [0, 0, 4], "50_0": [0, 5, 0]}
    assert list(adata.var_names) == ["A", "B", "NA"] and adata.obsm["spatial"][2].tolist() == [75, 25]
    assert read(tmp_path, bin_size=50).X.toarray().tolist() == [[3, 6, 4]]


def test_stereo_seq_cell_bins(tmp_path):
    rows = ["geneID\tgeneName\tx\ty\tMIDCount\tCellID", "E1\tA\t0\t0\t1\t7", "E2\tB\t2\t4\t2\t7", "E1\tA\t9\t9\t3\t8"]
    (tmp_path / "c.gem").write_text("\n".join(rows))
    adata = read(tmp_path / "c.gem")
    assert adata.to_df().to_dict() == {"A": {"7": 1, "8": 3}, "B": {"7": 2, "8": 0}}
    assert adata.obsm["spatial"].tolist() == [[1, 2], [9, 9]]


@pytest.mark.parametrize("genes_in_rows", [True, False])
@pytest.mark.parametrize("opened", ["", "counts.csv", "places.csv"])
def test_plain_tables_either_way_round(tmp_path, genes_in_rows, opened):
    assert_whole(read(vendors.plain(tmp_path, genes_in_rows) / opened))


def test_plain_tables_from_excel_and_r(tmp_path):
    for path in vendors.plain(tmp_path).iterdir():
        path.write_text(
            excel(path.read_text())
            if path.stem == "places"
            else path.read_text()[1:].replace("-1", ".1").replace(",", "\t"),
            encoding="utf-8",
            newline="",
        )
    assert_whole(read(tmp_path))


def test_a_file_is_not_taken_for_a_sample_that_lies_near_it(tmp_path):
    vendors.visium(tmp_path / "other run")
    (tmp_path / "minutes.docx").write_text("minutes")
    with pytest.raises(InputError, match=r"minutes\.docx is not a sample"):
        read(tmp_path / "minutes.docx")
    vendors.write_h5(vendors.plain(tmp_path) / "unrelated.h5")
    assert_whole(read(tmp_path / "counts.csv"))


def test_totals_and_descriptions_are_not_counts(tmp_path):
    table = pd.read_csv(vendors.plain(tmp_path) / "counts.csv", index_col=0)
    table.loc["Total"] = table.sum()
    table.assign(Sum=table.sum(axis=1), description="a gene").to_csv(tmp_path / "counts.csv")
    assert_whole(read(tmp_path))


def test_counts_alone_ask_which_way_round(tmp_path):
    (vendors.plain(tmp_path) / "places.csv").unlink()
    with pytest.raises(ChoiceNeeded, match="rows"):
        read(tmp_path / "counts.csv")
    assert read(tmp_path / "counts.csv", rows="genes").shape == (30, 5)


@pytest.mark.parametrize("name", ["pbmc.h5", "matrix"])
def test_single_cell_matrices_open_without_coordinates(tmp_path, name):
    (vendors.write_h5 if name.endswith("h5") else vendors.write_mtx)(tmp_path / name)
    adata = read(tmp_path / name)
    assert adata.shape == (30, 5) and "spatial" not in adata.obsm


def test_h5ad_with_counts_in_a_layer_and_coordinates_in_obs(tmp_path):
    obs = pd.DataFrame({"X_centroid": XY[:, 0], "Y_centroid": XY[:, 1]}, index=vendors.BARCODES)
    AnnData(np.log1p(COUNTS), obs=obs, layers={"Counts": COUNTS}).write_h5ad(tmp_path / "a.h5ad")
    adata = read(tmp_path / "a.h5ad")
    np.testing.assert_array_equal(adata.obsm["spatial"], XY)
    assert "raw counts (stored as 'Counts')" in Sample.read(adata).summary


def test_a_sample_over_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("napari_adept.data.limits.MAX_SPOTS", 10)
    with pytest.raises(InputError, match="over the limit"):
        read(vendors.visium(tmp_path))


def test_spatialdata_with_its_image_and_transform(tmp_path):
    from spatialdata import SpatialData
    from spatialdata.models import Image2DModel, ShapesModel, TableModel
    from spatialdata.transformations import Scale

    image = Image2DModel.parse(
        vendors.picture(0.5),
        dims=("y", "x", "c"),
        scale_factors=[2],
        transformations={"global": Scale([2, 2], ("x", "y"))},
    )
    spots = ShapesModel.parse(
        XY[::-1] / 4,
        geometry=0,
        radius=5,
        index=np.arange(30)[::-1],
        transformations={"global": Scale([4, 4], ("x", "y"))},
    )
    obs = pd.DataFrame({"region": pd.Categorical(["spots"] * 30), "spot": np.arange(30)}, index=vendors.BARCODES)
    table = TableModel.parse(AnnData(vendors.sparse.csr_matrix(COUNTS[:, :5]), obs=obs), "spots", "region", "spot")
    SpatialData(images={"he": image}, shapes={"spots": spots}, tables={"table": table}).write(tmp_path / "s.zarr")
    assert_whole(adata := read(tmp_path / "s.zarr"))
    assert_mark_is_under_its_spot(adata)
    assert Session(adata).layout.diameter == pytest.approx(40)


@pytest.mark.parametrize("name", ["scan.png", "scan.jpg", "scan.tif", "tiled.ome.tif"])
def test_a_large_scan_is_attached_as_a_pyramid(tmp_path, monkeypatch, name):
    monkeypatch.setattr("napari_adept.io.pyramids._SMALL_SIDE", 400)
    adata, scan = read(vendors.visium(tmp_path / "run")), vendors.picture(2)
    if "tiled" in name:
        tifffile.imwrite(tmp_path / name, scan, tile=(256, 256), compression="zlib")
    else:
        Image.fromarray(scan).save(tmp_path / name, **({"quality": 100, "subsampling": 0} if "jpg" in name else {}))
    napari_adept.attach_image(adata, tmp_path / name)
    levels = Session(adata).images["run"].levels
    assert [level.shape[1] for level in levels] == [1400, 700, 350, 175] and type(levels[0]) is not np.ndarray
    assert_mark_is_under_its_spot(adata)


def test_alignment_is_saved_and_outlives_the_scan(tmp_path):
    adata = read(vendors.visium(tmp_path / "run"))
    Image.fromarray(vendors.picture(1)[:, ::-1]).save(tmp_path / "mirrored.png")
    napari_adept.attach_image(adata, tmp_path / "mirrored.png", flip_x=True)
    napari_adept.save(adata, tmp_path / "saved.h5ad")
    (tmp_path / "mirrored.png").unlink()
    assert_mark_is_under_its_spot(reopened := read(tmp_path / "saved.h5ad"))
    assert "has moved" in Sample.read(reopened).summary


def assert_same(ours, theirs, coordinates="spatial"):
    theirs = theirs[ours.obs_names]
    np.testing.assert_array_equal(ours.X.toarray(), vendors.sparse.csr_matrix(theirs.X).toarray()[:, : ours.n_vars])
    np.testing.assert_allclose(ours.obsm["spatial"], theirs.obsm[coordinates], atol=1)


def test_agrees_with_squidpy_and_spatialdata_io(tmp_path):
    import spatialdata_io
    import squidpy

    folder = vendors.visium(tmp_path / "visium")
    assert_same(read(folder), squidpy.read.visium(folder))
    assert_same(read(folder), spatialdata_io.visium(folder, dataset_id="d").tables["table"])
    for name in ("merscope", "cosmx"):
        (tmp_path / name).mkdir()
    folder = vendors.merscope(tmp_path / "merscope")
    assert_same(
        read(folder), squidpy.read.vizgen(folder, counts_file="cell_by_gene.csv", meta_file="cell_metadata.csv")
    )
    folder = vendors.cosmx(tmp_path / "cosmx")
    theirs = squidpy.read.nanostring(folder, counts_file="run_exprMat_file.csv", meta_file="run_metadata_file.csv")
    assert_same(read(folder), theirs, "spatial_fov")


def test_real_folders(real_data):
    import scanpy

    for folder in sorted(filter(Path.is_dir, (real_data / "vendor").iterdir())):
        adata = read(folder)
        assert adata.n_obs and np.isfinite(adata.obsm["spatial"]).all()
        for matrix in folder.glob("*.h5"):
            assert (scanpy.read_10x_h5(matrix)[adata.obs_names].X != adata.X).nnz == 0


@pytest.mark.parametrize(
    "text",
    [
        "Barcode,Layer\n{0},L1\n{1},\n{2},L2/3\nNOTHERE-1,L1\n",
        "\ufeffMy labels;\r\n;\r\nBARCODE;Layer\r\n{0};L1\r\n;\r\n{2};L2/3\r\n",
        '"","Layer"\n"s1_{0}","L1"\n"s1_{1}",NA\n"s1_{2}","L2/3"\n',
        "cell_id,group,color\n{0},L1,#112233\n{2},L2/3,#445566\n",
        "{0}\tL1\n{2}\tL2/3\n",
    ],
    ids=["Loupe", "Excel", "Seurat", "Xenium Explorer", "no header"],
)
def test_annotation_tables(tmp_path, text):
    adata = read(vendors.visium(tmp_path))
    (tmp_path / "labels.csv").write_text(text.format(*vendors.BARCODES), encoding="utf-8", newline="")
    column = napari_adept.import_annotation(adata, tmp_path / "labels.csv")
    assert adata.obs[column].dropna().to_dict() == {vendors.BARCODES[0]: "L1", vendors.BARCODES[2]: "L2/3"}
    assert napari_adept.import_annotation(adata, tmp_path / "labels.csv") == f"{column} 2"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,a\nx,1\ny,2", "No id in"),
        ("id,a,b\n{0},1,2\n{1},1,2", "Which column"),
        ("id,a\n{0},1\n{0},2", "Line 3 .* second label"),
    ],
)
def test_doubtful_annotations_are_refused(tmp_path, text, message):
    adata = read(vendors.visium(tmp_path))
    (tmp_path / "labels.csv").write_text(text.format(*vendors.BARCODES))
    with pytest.raises(InputError, match=message):
        napari_adept.import_annotation(adata, tmp_path / "labels.csv")


def test_qupath_regions_with_holes_and_no_class(tmp_path):
    def box(left, top, right, bottom):
        return [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]

    adata = read(vendors.visium(tmp_path))
    ring = {"type": "Polygon", "coordinates": [box(-20, 0, 120, 150), box(20, 50, 60, 100)]}
    corner = {"type": "MultiPolygon", "coordinates": [[box(230, 210, 250, 240)]]}
    features = [
        {"geometry": ring, "properties": {"classification": {"name": "Tumor", "color": [200, 0, 0]}}},
        {"geometry": corner},
    ]
    (tmp_path / "drawn.geojson").write_text(json.dumps(features))
    with pytest.raises(ChoiceNeeded, match="drawn on"):
        napari_adept.import_annotation(adata, tmp_path / "drawn.geojson")
    column = napari_adept.import_annotation(adata, tmp_path / "drawn.geojson", drawn_on="hires")
    assert adata.obs[column].value_counts().to_dict() == {"Tumor": 8, "Unclassified": 1}
    assert adata.uns[f"{column}_colors"][0] == "#c80000"
