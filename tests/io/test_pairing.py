"""A matrix gets its own positions and image, or the user is asked."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from hypothesis import given
from hypothesis import strategies as st

from napari_adept import InputError, read
from napari_adept.data.space import libraries
from napari_adept.errors import ChoiceNeeded
from napari_adept.io.id_matching import Ids, match_ids
from tests import vendors
from tests.vendors import BARCODES, COUNTS, XY

GENES = ["ACTB", "MBP", "PCP4", "MT-CO1", "GFAP"]
TABLE = pd.DataFrame(COUNTS[:, :5], BARCODES, GENES)
PLACES = pd.DataFrame({"barcode": BARCODES, "x": XY[:, 0], "y": XY[:, 1]})[::-1]


def assert_placed(adata, xy=XY):
    np.testing.assert_array_equal(vendors.sparse.csr_matrix(adata.X).toarray(), COUNTS[:, :5])
    np.testing.assert_allclose(adata.obsm["spatial"], xy)


def images(adata):
    return [name for entry in libraries(adata).values() for name in entry.get("images", {})]


def write_parts(folder, pattern, shift):
    """Space Ranger's spatial files, each under `pattern` filled with its usual stem and ending."""
    vendors.write_spatial(folder / "scratch", shift=shift)
    for file in (folder / "scratch").iterdir():
        (target := folder / pattern.format(file.stem, file.suffix)).parent.mkdir(parents=True, exist_ok=True)
        if file.suffix == ".json":
            file.write_text(json.dumps({**vendors.FACTORS, "shift": shift}))
        file.rename(target)
    (folder / "scratch").rmdir()


@pytest.mark.parametrize(
    ("matrix", "parts"),
    [
        ("GSM{n}_heart_D{n}_filtered_feature_bc_matrix.h5", "heart_D{n}_{{}}{{}}"),
        ("D{n}.filtered_feature_bc_matrix.h5", "GSM{n}-d0{n}-{{}}{{}}"),
        ("GSM{n}_D{n}_raw_feature_bc_matrix.h5", "GSM9{n}_D{n}_{{}}{{}}"),
        ("GSM{n}_matrix.h5", "GSM{n}_visium_slide_{{}}{{}}"),
        ("filtered_feature_bc_matrix_{n}.h5", "{{}}_{n}{{}}"),
        ("counts/D{n}.h5", "spatial/D{n}/{{}}{{}}"),
        ("D{n}_filtered_feature_bc_matrix.h5", "D{n}_spatial/{{}}{{}}"),
        ("D{n}/D{n}_filtered_feature_bc_matrix.h5", "spatial/D{n}_{{}}{{}}"),
    ],
)
def test_each_sample_gets_its_own_parts_and_never_the_others(tmp_path, matrix, parts):
    for n in (1, 10):
        vendors.write_h5(tmp_path / matrix.format(n=n))
        write_parts(tmp_path, parts.format(n=n), shift=n)
    with pytest.raises(ChoiceNeeded) as question:
        read(tmp_path)
    names = sorted(question.value.choices[:2], key=len)
    for name, n in zip(names, (1, 10)):
        assert_placed(adata := read(tmp_path, sample=name), XY + n)
        assert adata.uns["spatial"][name]["scalefactors"]["shift"] == n and images(adata) == ["hires", "lowres"]
    (tmp_path / parts.format(n=1).format("tissue_positions", ".csv")).unlink()
    with pytest.raises(InputError, match="of its own"):
        read(tmp_path, sample=names[0])
    (tmp_path / matrix.format(n=10)).unlink()
    with pytest.raises(ChoiceNeeded, match="may be of another sample"):
        read(tmp_path)


def test_one_spatial_folder_for_two_matrices_goes_to_the_tissue_that_it_outlines(tmp_path):
    for name in "AB":
        vendors.write_h5(tmp_path / f"{name}_filtered_feature_bc_matrix.h5")
    vendors.write_spatial(tmp_path / "spatial")
    with pytest.raises(ChoiceNeeded, match="coordinates") as question:
        read(tmp_path, sample="A")
    assert images(read(tmp_path, sample="A", coordinates=question.value.choices[0])) == ["hires", "lowres"]
    with pytest.raises(InputError, match="open A alone"):
        read(tmp_path, sample="all")
    glass = vendors.positions()[:9].assign(barcode=[f"{'T' * 12}{code[:4]}-1" for code in BARCODES[:9]], in_tissue=0)
    pd.concat([vendors.positions(), glass]).to_csv(tmp_path / "spatial/tissue_positions.csv", index=False)
    assert_placed(read(tmp_path, sample="A"))


def test_positions_of_another_tissue_are_not_taken_on_their_name_alone(tmp_path):
    other = vendors.positions()[:9].assign(barcode=[f"{'T' * 12}{code[:4]}-1" for code in BARCODES[:9]])
    shifted = pd.concat([vendors.positions().assign(in_tissue=[0] * 9 + [1] * 21), other])
    shifted.to_csv(vendors.visium(tmp_path) / "spatial/tissue_positions.csv", index=False)
    with pytest.raises(ChoiceNeeded, match="another sample"):
        read(tmp_path)


def test_hd_samples_in_one_folder_share_an_image_between_their_bins(tmp_path):
    for shift, name in enumerate(["GSM1_tumour", "GSM2_normal"]):
        for size in (8, 16):
            vendors.write_h5(tmp_path / f"{name}_square_{size:03}um_filtered_feature_bc_matrix.h5")
            vendors.positions(shift + size).to_parquet(tmp_path / f"{name}_square_{size:03}um_tissue_positions.parquet")
            (tmp_path / f"{name}_square_{size:03}um_scalefactors_json.json").write_text(json.dumps(vendors.FACTORS))
    vendors.Image.fromarray(vendors.picture(0.5)).save(tmp_path / "GSM1_tumour_tissue_hires_image.png")
    assert_placed(tumour := read(tmp_path, sample="GSM1_tumour"), XY + 16)
    assert_placed(normal := read(tmp_path, sample="GSM2_normal", bin_size=8), XY + 9)
    assert (images(tumour), images(normal), read(tmp_path, sample="all").n_obs) == (["hires"], [], 60)
    for file in tmp_path.glob("GSM2*"):
        file.unlink()
    with pytest.raises(ChoiceNeeded, match="has no sample GSM2_normal"):
        read(tmp_path, sample="GSM2_normal")


def test_two_images_that_could_fit_are_asked_about_and_any_can_be_pointed_at(tmp_path):
    spatial = vendors.visium(tmp_path / "run") / "spatial"
    shutil.copy(spatial / "tissue_hires_image.png", spatial / "tissue_hires_image_old.png")
    (spatial / "tissue_hires_image.png").rename(spatial / "tissue_hires_image_new.png")
    with pytest.raises(ChoiceNeeded, match="Which file holds the image") as question:
        read(tmp_path / "run")
    assert images(read(tmp_path / "run", image=question.value.choices[0])) == ["hires"]
    (spatial / "scalefactors_json.json").rename(tmp_path / "sizes.json")
    (spatial / "tissue_hires_image_new.png").unlink()
    assert "no scalefactors_json.json was found" in " ".join(read(tmp_path / "run").uns["napari_adept"]["notes"])
    assert images(read(tmp_path / "run", scale_factors=tmp_path / "sizes.json")) == ["hires", "lowres"]


MATRICES = {
    "m.h5": vendors.write_h5,
    "matrix.mtx.gz": lambda path: vendors.write_mtx(path.parent),
    "m.h5ad": lambda path: AnnData(TABLE.astype(np.float32)).write_h5ad(path),
    "m.csv": lambda path: TABLE.T.to_csv(path),
}
SEURAT = ["barcodes", "tissue", "row", "col", "imagerow", "imagecol"]
POSITIONS = {
    "Space Ranger": lambda path: vendors.positions().to_csv(path, index=False, header=False),
    "Seurat": lambda path: vendors.positions().set_axis(SEURAT, axis=1).to_csv(path, index=False),
    "ids last": lambda path: PLACES[["x", "y", "barcode"]].to_csv(path, sep="\t"),
    "bare": lambda path: PLACES.to_csv(path, index=False, header=False),
    "merged": lambda path: PLACES.assign(barcode="s1_" + PLACES["barcode"].str[:-2]).to_csv(path, index=False),
    "UTF-16": lambda path: PLACES.add_prefix("Centroid ").to_csv(path, index=False, sep="\t", encoding="utf-16"),
}


@pytest.mark.parametrize("matrix", MATRICES)
@pytest.mark.parametrize("form", POSITIONS)
def test_any_matrix_takes_any_positions(tmp_path, matrix, form):
    (tmp_path / "run").mkdir()
    MATRICES[matrix](tmp_path / "run" / matrix)
    POSITIONS[form](tmp_path / "run/where.txt")
    for opened in ("", matrix, "where.txt"):
        assert_placed(read(tmp_path / "run" / opened))
    (tmp_path / "run/where.txt").rename(tmp_path / "elsewhere.txt")
    assert_placed(read(tmp_path / "run" / matrix, coordinates=tmp_path / "elsewhere.txt"))


def test_a_umap_or_a_list_of_markers_beside_a_matrix_is_not_its_positions(tmp_path):
    vendors.write_h5(tmp_path / "pbmc.h5")
    PLACES.to_csv(tmp_path / "umap.csv", index=False)
    TABLE.T[:3].T.describe().to_csv(tmp_path / "markers.csv")
    assert "spatial" not in read(tmp_path).obsm
    (tmp_path / "pbmc.h5").unlink()
    TABLE.to_csv(tmp_path / "brain.csv")
    PLACES.to_csv(tmp_path / "coords.csv", index=False)
    assert_placed(read(tmp_path / "brain.csv"))


def test_positions_of_several_samples_in_one_file(tmp_path):
    vendors.write_h5(tmp_path / "matrix.h5")
    both = pd.concat([PLACES.assign(slide="D4"), PLACES.assign(slide="D7", x=PLACES["x"] + 5, y=PLACES["y"] + 5)])
    for table in (both, both.assign(barcode=both["slide"] + "_" + both["barcode"]).drop(columns="slide")):
        table.to_csv(tmp_path / "coords.csv", index=False)
        with pytest.raises(ChoiceNeeded, match=r"rows_of .* D4, D7"):
            read(tmp_path)
        assert_placed(read(tmp_path, rows_of="D7"), XY + 5)
    (tmp_path / "matrix.h5").rename(tmp_path / "GSM1_D7.h5")
    assert_placed(read(tmp_path), XY + 5)


@pytest.mark.parametrize("numbered", [False, True])
def test_positions_without_ids_are_taken_in_order_only_when_asked_for(tmp_path, numbered):
    TABLE.reset_index(drop=True).to_csv(tmp_path / "counts.csv")
    pd.DataFrame(XY, range(1, 31), ["x", "y"]).to_csv(tmp_path / "coords.csv", index=numbered)
    with pytest.raises(ChoiceNeeded, match=r"coords\.csv has no ids"):
        read(tmp_path)
    assert_placed(read(tmp_path, coordinates="coords.csv"))


def test_the_first_st_arrays(tmp_path):
    grid = np.column_stack([np.arange(30) % 6 + 10, np.arange(30) // 6 + 3])
    for shift, name in enumerate(["H1", "H2"]):
        TABLE.set_axis([f"{x}x{y}" for x, y in grid]).to_csv(tmp_path / f"{name}.tsv", sep="\t")
        columns = np.column_stack([grid + 0.05, XY + shift]).T
        selection = {"x": grid[:, 0], "y": grid[:, 1], **dict(zip(["new_x", "new_y", "pixel_x", "pixel_y"], columns))}
        pd.DataFrame(selection)[::-1].to_csv(tmp_path / f"{name}_selection.tsv", sep="\t", index=False)
    assert_placed(read(tmp_path / "H2.tsv"), XY + 1)
    assert list(read(tmp_path, sample="all").obs["sample"].cat.categories) == ["H1", "H2"]
    (tmp_path / "H1_selection.tsv").unlink()
    assert_placed(read(tmp_path / "H1.tsv"), grid)


@pytest.mark.parametrize("has_ids", [True, False])
def test_positions_and_genes_in_one_table(tmp_path, has_ids):
    details = pd.DataFrame({"x": XY[:, 0], "y": XY[:, 1], "area": 70, "kind": "T cell"}, BARCODES)
    details.join(TABLE).to_csv(tmp_path / "cells.csv", index=has_ids)
    for opened in ("", "cells.csv"):
        assert_placed(adata := read(tmp_path / opened))
        assert list(adata.var_names) == GENES and {"area", "kind"} <= set(adata.obs)


def test_seurats_positions_in_lowres_pixels_are_put_on_the_image(tmp_path):
    (vendors.visium(tmp_path) / "spatial/tissue_positions.csv").unlink()
    pd.DataFrame(XY[:, ::-1] * 0.1, BARCODES, ["imagerow", "imagecol"]).to_csv(tmp_path / "coordinates.csv")
    assert_placed(read(tmp_path))


def test_matrix_market_as_r_and_python_write_it(tmp_path):
    vendors.mmwrite(tmp_path / "GSM1_A.counts.mtx", vendors.sparse.coo_matrix(COUNTS[:, :5]))
    pd.DataFrame({"x": BARCODES}, range(1, 31)).to_csv(tmp_path / "GSM1_A_barcodes.csv")
    (tmp_path / "GSE9_genes.txt").write_text("\n".join(["gene", *GENES]))
    PLACES.to_csv(tmp_path / "GSM1_A_coords.csv", index=False)
    assert_placed(adata := read(tmp_path))
    assert list(adata.var_names) == GENES
    (tmp_path / "GSE9_genes.txt").write_text("\n".join(GENES[:3]))
    with pytest.raises(InputError, match=r"has 5 features, but GSE9_genes\.txt lists 3"):
        read(tmp_path)


def test_a_download_of_two_archives(tmp_path):
    vendors.write_mtx(tmp_path / "made/filtered_feature_bc_matrix")
    vendors.write_spatial(tmp_path / "made/spatial")
    for name in ("filtered_feature_bc_matrix", "spatial"):
        shutil.make_archive(tmp_path / f"run/V1_{name}", "gztar", tmp_path / "made", name)
    for opened in ("", "V1_spatial.tar.gz", "V1_filtered_feature_bc_matrix.tar.gz"):
        assert_placed(adata := read(tmp_path / "run" / opened))
        assert images(adata) == ["hires", "lowres"]
    assert len(list((tmp_path / "run").iterdir())) == 2


STYLES = [BARCODES, [f"{n}x{n % 7}" for n in range(30)], [f"cell_{n}" for n in range(30)], [str(n) for n in range(30)]]
WRAPPINGS = ["{}", "heart_D4_{}", "D4:{}", "{}_D4", "{}-D4"]


@given(st.sampled_from(STYLES), st.sampled_from(WRAPPINGS), st.booleans(), st.permutations(range(30)))
def test_ids_are_found_in_any_wrapping_and_order(ids, wrapping, is_ours, order):
    sides = ids, [wrapping.format(each) for each in ids]
    wanted, offered = sides[::-1] if is_ours else sides
    found = match_ids(Ids(wanted), Ids([offered[n] for n in order[:25]]), "file")
    assert found.tolist() == [order.index(n) if n in order[:25] else -1 for n in range(30)]


def test_ids_that_name_different_samples_are_not_joined_unasked():
    ours, theirs = (Ids(f"{name}_{each}" for each in BARCODES) for name in ("D4", "D7"))
    with pytest.raises(ChoiceNeeded, match="D7"):
        match_ids(ours, theirs, "file", "D4")
    assert match_ids(ours, Ids(f"{each}-d4" for each in BARCODES), "file").tolist() == list(range(30))


def test_ids_need_not_be_the_first_column_of_the_counts(tmp_path):
    PLACES.to_csv(tmp_path / "coords.csv", index=False)
    for table, has_numbers in (TABLE.T.assign(symbol=GENES), False), (TABLE.reset_index(), True):
        table.to_csv(tmp_path / "counts.csv", index=has_numbers)
        assert_placed(adata := read(tmp_path))
        assert list(adata.var_names) == GENES


def test_a_folder_that_is_only_called_spatial(tmp_path):
    vendors.visium(tmp_path)
    (tmp_path / "my spatial").mkdir()
    AnnData(TABLE[:9].astype(np.float32), obsm={"spatial": XY[:9]}).write_h5ad(tmp_path / "my spatial/a.h5ad")
    assert read(tmp_path / "my spatial").n_obs == read(tmp_path / "my spatial/a.h5ad").n_obs == 9
