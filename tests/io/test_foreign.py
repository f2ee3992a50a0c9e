"""Files as other software writes them, and what is handed back to it."""

import json

import dask.array
import h5py
import numpy as np
import pandas as pd
import pytest
import shapely
import tifffile
from anndata import AnnData

import napari_adept
from napari_adept import InputError, read
from napari_adept.data.expression import Expression
from napari_adept.data.images import stored_image
from napari_adept.data.sample import Sample
from napari_adept.errors import ChoiceNeeded
from napari_adept.io.pyramids import open_pyramid
from napari_adept.progress import drain
from tests import vendors
from tests.vendors import BARCODES, COUNTS, XY

GENES = ["ACTB", "MBP", "PCP4", "MT-CO1", "GFAP", "0610009B22Rik"]
HALVES = np.repeat(["Cortex", "Stroma"], 15)
PINK = np.broadcast_to(np.array([200, 120, 160], np.uint8), (8, 12, 3))


def section(**fields):
    usual = {"obs": pd.DataFrame(index=BARCODES), "var": pd.DataFrame(index=GENES), "obsm": {"spatial": XY}}
    return AnnData(fields.pop("X", COUNTS.astype(np.float32)), **usual | fields)


def reread(adata, folder, **options):
    adata.write_h5ad(folder / "section.h5ad")
    return read(folder / "section.h5ad", **options)


def labels_of(adata, folder):
    adata.obs["adept"] = pd.Categorical(np.resize(HALVES, adata.n_obs))
    napari_adept.export(adata, folder / "export", parts=["labels"])
    return folder / "export/labels"


def test_seuratdisks_gene_names_are_found_and_saved(tmp_path):
    adata = section(X=np.log1p(COUNTS))
    adata.raw = AnnData(COUNTS.astype(np.float32), var=pd.DataFrame({"held": GENES}, list("012345")))
    adata.write_h5ad(tmp_path / "converted.h5ad")
    with h5py.File(tmp_path / "converted.h5ad", "r+") as file:
        var = file["raw/var"]
        var.move("_index", "rows"), var.move("held", "_index")
        var.attrs.update({"_index": "rows", "column-order": ["_index"]})
    napari_adept.save(read(tmp_path / "converted.h5ad"), tmp_path / "saved.h5ad")
    assert list(Expression(read(tmp_path / "saved.h5ad")).genes) == GENES


def test_symbols_in_a_column_name_the_genes_except_in_a_result_of_format_1(tmp_path):
    ids = [f"ENSG{n:011}" for n in range(6)]
    adata = reread(section(var=pd.DataFrame({"feature_name": [*GENES[:5], None]}, ids)), tmp_path)
    expression = Expression(adata)
    assert list(expression.genes) == [*GENES[:5], ids[5]] and list(adata.var_names) == ids
    assert expression.locate(["pcp4", ids[1]]).tolist() == [2, 1]
    adata.uns["napari_adept"]["format_version"] = 1
    napari_adept.save(reread(adata, tmp_path), tmp_path / "again.h5ad")
    assert list(Expression(read(tmp_path / "again.h5ad")).genes) == ids


def test_spots_off_the_tissue_get_no_domain_and_keep_their_rows(tissue):
    tissue.obs["in_tissue"] = (np.arange(tissue.n_obs) >= 40).astype(int)
    for _ in range(2):
        napari_adept.cluster(tissue, 4)
        assert tissue.obs["adept"].isna().tolist() == (tissue.obs["in_tissue"] == 0).tolist()


@pytest.mark.parametrize("genes", [slice(None), slice(100)], ids=["all genes", "some dropped"])
def test_normalised_values_are_told_from_logged_ones(genes):
    random = np.random.default_rng(0)
    counts = random.poisson(random.gamma(1, 1, 300) * random.uniform(0.5, 2, (200, 1)))
    scaled = (counts / counts.sum(axis=1, keepdims=True) * 100).astype(np.float32)[:, genes]
    assert scaled.max() < 20 and not Expression(AnnData(scaled)).is_logged
    assert all(Expression(AnnData(logged)).is_logged for logged in (np.log1p(scaled * 100), np.log2(scaled + 1)))


@pytest.mark.parametrize(
    "fields",
    [
        {"obsm": {"X_umap": XY[::-1], "xy_loc": XY}},
        {"obsm": {"spatial": XY % 7, "global": XY}, "obs": pd.DataFrame({"fov": 1}, BARCODES)},
        {"obsm": {}, "obs": pd.DataFrame(XY, BARCODES, ["x_slide_mm", "y_slide_mm"]).assign(x_FOV_px=1, y_FOV_px=1)},
        {"obsm": {}, "obs": pd.DataFrame(XY, BARCODES, ["image.col", "image.row"])},
        {"uns": {"spatial": XY}},
        {"uns": {"spatial": {"is_single": True}}},
    ],
)
def test_positions_under_other_names(tmp_path, fields):
    napari_adept.save(reread(section(**fields), tmp_path), tmp_path / "saved.h5ad")
    np.testing.assert_array_equal(Sample.read(read(tmp_path / "saved.h5ad")).xy, XY)


def test_an_array_that_may_be_the_positions_is_named(tmp_path):
    with pytest.warns(napari_adept.InputWarning) as notes:
        reread(section(obsm={"tissue_map": XY}), tmp_path)
    assert "tissue_map" in str(notes[0].message)
    np.testing.assert_array_equal(read(tmp_path / "section.h5ad", coordinates="tissue_map").obsm["spatial"], XY)


def test_visiums_rows_and_columns_alone_make_a_true_hexagonal_grid():
    row, col = np.divmod(np.arange(30), 6)
    xy = Sample.read(
        section(obsm={}, obs=pd.DataFrame({"array_row": row, "array_col": 2 * col + row % 2}, BARCODES))
    ).xy
    np.testing.assert_allclose(np.sort(np.linalg.norm(xy - xy[14], axis=1))[1:7], 2)


@pytest.mark.parametrize(
    "image",
    [
        PINK.astype(np.float32),
        PINK.astype(np.int64),
        PINK.astype(np.uint16) * 257,
        PINK.transpose(2, 0, 1),
        np.stack([PINK * 0, PINK * 0, PINK, PINK * 0, PINK * 0]),
        np.dstack([PINK, PINK[..., 0]]),
        PINK[..., :1],
    ],
)
@pytest.mark.parametrize(("key", "factor"), [("hires", "hires"), ("downscaled", "downscaled"), ("HE", "lowres")])
def test_stored_images_of_any_kind(image, key, factor):
    found = stored_image({"images": {key: image}, "scalefactors": {f"tissue_{factor}_scalef": 0.02}})
    np.testing.assert_array_equal(found.levels[0], PINK[..., 0] if image.shape[-1] == 1 else PINK)
    assert found.to_coordinates[0, 0] == 50


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_tiffs_in_16_bit_colour_with_a_palette_or_with_planes(tmp_path, compression):
    def shown(name, pixels, **options):
        tifffile.imwrite(tmp_path / name, pixels, compression=compression, **options)
        return np.asarray(drain(open_pyramid(tmp_path / name))[0])

    np.testing.assert_array_equal(shown("deep.tif", PINK.astype(np.uint16) * 257), PINK)
    palette = np.zeros((3, 256), np.uint16)
    palette[:, 7] = PINK[0, 0].astype(np.uint16) * 257
    np.testing.assert_array_equal(shown("indexed.tif", np.full((8, 12), 7, np.uint8), colormap=palette), PINK)
    planes = np.broadcast_to(np.arange(10, dtype=np.uint16).reshape(5, 2, 1, 1), (5, 2, 8, 12))
    assert (shown("both.ome.tif", planes, metadata={"axes": "ZCYX"}) == 4).all()
    assert (shown("focus.ome.tif", planes[:, 1], metadata={"axes": "ZYX"}) == 5).all()


def write_store(path, region, table_fields, instances=None, **elements):
    from spatialdata import SpatialData
    from spatialdata.models import TableModel

    table = section(**table_fields)
    table.obs["region"] = pd.Categorical(np.resize(region, 30))
    table.obs["instance"] = np.arange(1, 31) if instances is None else instances
    linked = TableModel.parse(table, list(dict.fromkeys(region)), "region", "instance")
    SpatialData(tables={"table": linked}, **elements).write(path)
    return path


def mask_of(xy, shape):
    mask = np.zeros(shape, np.uint16)
    for number, (x, y) in enumerate(xy.astype(int), 1):
        mask[y - 2 : y + 2, x - 2 : x + 2] = number
    return mask


def test_a_xenium_store_is_placed_without_reading_its_label_image(tmp_path, monkeypatch):
    from spatialdata.models import Labels2DModel, ShapesModel
    from spatialdata.transformations import Scale

    microns = (XY // 10 + 5).round()
    circles = ShapesModel.parse(microns, geometry=0, radius=2, transformations={"global": Scale([4, 4], ("x", "y"))})
    labels = Labels2DModel.parse(dask.array.from_array(mask_of(microns * 4, (220, 240))), dims=("y", "x"))
    elements = {"labels": {"cell_labels": labels}, "shapes": {"cell_circles": circles}}
    without = write_store(tmp_path / "without.zarr", ["cell_labels"], {"obsm": {}}, **elements)
    np.testing.assert_allclose(read(without).obsm["spatial"], microns * 4)
    monkeypatch.delattr("napari_adept.io.zarr_store.centroids")
    store = write_store(tmp_path / "with.zarr", ["cell_labels"], {"obsm": {"spatial": microns}}, **elements)
    np.testing.assert_allclose(read(store).obsm["spatial"], microns * 4)


@pytest.mark.filterwarnings("ignore:The table is annotating")
def test_a_store_that_lacks_its_shapes(tmp_path):
    np.testing.assert_array_equal(read(write_store(tmp_path / "s.zarr", ["gone"], {})).obsm["spatial"], XY)


def test_a_cosmx_store_is_one_section_on_one_image(tmp_path):
    from spatialdata.models import Image2DModel, Labels2DModel
    from spatialdata.transformations import Identity, Translation

    fov, local = np.arange(30) % 2, np.column_stack([np.arange(30) // 2 * 6 + 5, np.full(30, 10)])
    labels, pictures = {}, {}
    for n in (0, 1):
        systems = {str(n): Identity(), "global": Translation([100 * n, 0], ("x", "y"))}
        labels[f"{n}_labels"] = Labels2DModel.parse(mask_of(local[::2], (20, 100)), ("y", "x"), transformations=systems)
        pixels = np.full((3, 20, 100), 50 + n, np.uint8)
        pictures[f"{n}_image"] = Image2DModel.parse(pixels, ("c", "y", "x"), transformations=dict(systems))
    fields = {"obs": pd.DataFrame({"fov": fov}, BARCODES), "obsm": {"spatial": local}}
    path = write_store(
        tmp_path / "c.zarr", list(labels), fields, np.arange(30) // 2 + 1, labels=labels, images=pictures
    )
    sample = Sample.read(read(path))
    np.testing.assert_allclose(sample.xy, local + np.outer(fov, [100, 0]))
    (entry,) = sample.libraries.values()
    assert stored_image(entry).levels[0][10, sample.xy[:, 0].astype(int), 0].tolist() == (50 + fov).tolist()


def assert_outlines_hold(folder, pixels):
    features = json.loads((folder / "qupath.geojson").read_text())["features"]
    for feature in features:
        own = pixels[feature["properties"]["classification"]["name"] == HALVES]
        assert shapely.contains_xy(shapely.geometry.shape(feature["geometry"]), *own.T).all()
    assert len(features) == 2


def test_outlines_are_in_the_original_pixels_for_a_visium_store_and_for_xenium_without_an_image(tmp_path):
    import spatialdata_io

    spatialdata_io.visium(vendors.visium(tmp_path / "run"), dataset_id="d").write(tmp_path / "v.zarr")
    assert_outlines_hold(labels_of(read(tmp_path / "v.zarr"), tmp_path / "run"), XY)
    adata = read(vendors.xenium(tmp_path / "xenium"))
    assert_outlines_hold(labels := labels_of(adata, tmp_path / "xenium"), XY / 2)
    assert adata.obs[napari_adept.import_annotation(adata, labels / "qupath.geojson")].tolist() == list(HALVES)


def test_cosmx_from_atomx(tmp_path):
    path = vendors.cosmx(tmp_path) / "run_metadata_file.csv"
    cells = pd.read_csv(path)
    cells.insert(0, "cell_id", "c_1_" + cells["fov"].astype(str) + "_" + cells["cell_ID"].astype(str))
    cells.to_csv(path, index=False)
    np.testing.assert_array_equal((adata := read(tmp_path)).obsm["spatial"], XY)
    for ids in (["cell_id"], ["fov", "cell_ID"]):
        cells[ids].assign(label=HALVES[::-1]).to_csv(tmp_path / "types.csv", index=False)
        assert adata.obs[napari_adept.import_annotation(adata, tmp_path / "types.csv")].tolist() == list(HALVES)


def test_stereo_seqs_offsets_pitch_and_labels(tmp_path):
    rows = "geneID\tx\ty\tMIDCounts\tlabel\nA\t0\t0\t1\t7\nB\t34\t2\t2\t7\nA\t35\t9\t3\t0\n"
    (tmp_path / "E9.tsv").write_text(f"#STOmicsChip=DP8400013846TR_F5\n#OffsetX=4000\n#OffsetY=7000\n{rows}")
    vendors.compress(tmp_path / "E9.tsv")
    cells, bins = read(tmp_path), read(tmp_path / "E9.tsv.gz", bin_size=25)
    assert cells.to_df().to_dict("index") == {"7": {"A": 1, "B": 2}} and cells.obsm["spatial"].tolist() == [
        [4017, 7001]
    ]
    assert list(bins.obs_names) == ["4000_7000", "4035_7000"] and Sample.read(bins).microns("E9") == 0.715


def merged(wrapping):
    obs = pd.DataFrame({"sample": np.repeat(["D4", "D7"], 30)})
    obs.index = [wrapping.format(id=each, name=name, n=name == "D7") for name in ("D4", "D7") for each in BARCODES]
    return AnnData(np.tile(COUNTS, (2, 1)).astype(np.float32), obs=obs, obsm={"spatial": np.tile(XY, (2, 1))})


@pytest.mark.parametrize("wrapping", ["{id}-{name}", "{name}_{id}", "{id}_{n:d}"])
def test_label_files_of_a_merged_object_carry_the_instruments_ids_and_import_again(tmp_path, wrapping):
    labels = labels_of(adata := reread(merged(wrapping), tmp_path), tmp_path)
    for name in ("loupe", "xenium_explorer"):
        assert pd.read_csv(labels / f"{name}_D7.csv").iloc[:, 0].tolist() == BARCODES
    assert pd.read_csv(labels / "seurat_D7.csv")["barcode"].tolist() == list(adata.obs_names[30:])
    with pytest.raises(ChoiceNeeded, match="Which section"):
        napari_adept.import_annotation(adata, labels / "loupe_D7.csv")
    for file, options in ("loupe_D7.csv", {"sample": "D7"}), ("seurat_D7.csv", {}):
        column = napari_adept.import_annotation(adata, labels / file, **options)
        assert adata.obs[column].notna().tolist() == [False] * 30 + [True] * 30


@pytest.mark.parametrize("by_column", [False, True])
def test_labels_of_several_samples_go_to_the_right_one(tmp_path, by_column):
    obs = merged("{name}_{id}").obs.assign(region=["Cortex"] * 30 + ["Stroma"] * 30)
    (obs.set_axis(BARCODES * 2) if by_column else obs).to_csv(path := tmp_path / "metadata.csv")
    single, both = section(), merged("{id}-{name}")
    with pytest.raises(ChoiceNeeded, match="D4, D7"):
        napari_adept.import_annotation(single, path, column="region")
    for options in ({"rows_of": "D7"}, {"sample": "D7"}):
        assert set(single.obs[napari_adept.import_annotation(single, path, column="region", **options)]) == {"Stroma"}
    assert both.obs[napari_adept.import_annotation(both, path, column="region")].tolist() == list(obs["region"])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8", "utf-8-sig"])
@pytest.mark.parametrize("name", ["Lumière", "Épithélium – 5 µm", "Größe", "\N{MINUS SIGN}20 °C", "腫瘍"])
def test_excels_encodings_and_rs_missing_values(tmp_path, monkeypatch, encoding, name):
    monkeypatch.setattr("napari_adept.io.tables._HEAD_BYTES", 100)
    name = name.encode(encoding, "replace").decode(encoding)
    labels = ["NA", *["Stroma"] * 28, name]
    pd.DataFrame({"id": BARCODES, "region": labels}).to_csv(tmp_path / "labels.csv", index=False, encoding=encoding)
    column = napari_adept.import_annotation(adata := section(), tmp_path / "labels.csv")
    assert adata.obs[column].dropna().tolist() == labels[1:]


def test_qupaths_cells_do_not_override_its_regions(tmp_path):
    def feature(shape, **properties):
        return {"geometry": shapely.geometry.mapping(shape), "properties": properties}

    region = feature(shapely.box(-50, 0, 600, 500), classification={"name": "Tumor", "color": [200.0, 0.0, 0.0]})
    cells = [feature(shapely.Point(xy).buffer(5), objectType="cell", classification="T cell") for xy in XY[:3]]
    for features, expected in ([region, *cells], {"Tumor": 30}), (cells, {"T cell": 3}):
        (tmp_path / "objects.geojson").write_text(json.dumps(features))
        column = napari_adept.import_annotation(adata := section(), tmp_path / "objects.geojson")
        assert adata.obs[column].value_counts().to_dict() == expected


@pytest.mark.parametrize(
    ("separator", "xs", "expected"),
    [
        (";", ["400", "1.000", "1.250"], None),
        ("\t", ["1.100", "2.000", "12.250"], None),
        (",", ["400", "1.000", "1.250"], None),
        (";", ["400", "1.000,5", "1.250"], [400, 1000.5, 1250]),
        (",", ["4.125", "1.000", "1.250"], [4.125, 1, 1.25]),
        ("\t", ["0.125", "1.000", "1.250"], [0.125, 1, 1.25]),
    ],
)
@pytest.mark.parametrize("in_counts", [False, True])
def test_a_point_that_may_part_thousands_is_not_guessed(tmp_path, separator, xs, expected, in_counts):
    table = pd.DataFrame(COUNTS[:3], BARCODES[:3], GENES)
    places = pd.DataFrame({"x": xs, "y": [1, 2, 3]}, BARCODES[:3])
    (places.join(table) if in_counts else table).to_csv(tmp_path / "counts.csv", sep=separator)
    if not in_counts:
        places.to_csv(tmp_path / "coords.csv", sep=separator)
    if expected:
        assert read(tmp_path).obsm["spatial"][:, 0].tolist() == expected
    elif separator != "," or not in_counts:
        with pytest.raises(InputError, match="thousands"):
            read(tmp_path)


@pytest.mark.parametrize(
    ("name", "advice"),
    [("a.rds", "export"), ("a.loom", "convert"), ("a.xlsx", "as CSV"), ("GSE1_RAW.tar", "unpack"), ("a.zip", "unpack")],
)
def test_a_format_that_is_not_read_gets_advice(tmp_path, name, advice):
    (tmp_path / name).write_bytes(b"content")
    for path in (tmp_path, tmp_path / name):
        with pytest.raises(InputError, match=f"{name} is .*{advice}"):
            read(path)
    vendors.visium(tmp_path)
    for attempt in (read, lambda path: napari_adept.import_annotation(section(), path)):
        with pytest.raises(InputError, match=advice):
            attempt(tmp_path / name)


@pytest.mark.parametrize("name", ["*.h5", "*.json", "*hires*.png", "*.parquet", "*.csv.gz"])
def test_only_a_truncated_file_is_called_cut_short(tmp_path, name):
    if "parquet" in name:
        vendors.xenium(tmp_path)
    else:
        vendors.compress(vendors.visium(tmp_path) / "spatial/tissue_positions.csv")
    (path,) = tmp_path.rglob(name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=f"{path.name} is cut short"):
        read(tmp_path)
    path.write_text("<html>Please sign in.</html>")
    with pytest.raises(InputError, match=f"{path.name} cannot be read as"):
        read(tmp_path)
