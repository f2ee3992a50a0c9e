"""Several samples opened as one: their genes, and their sample sheet."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import napari_adept
from napari_adept import InputError, InputWarning
from napari_adept.analysis import summaries
from napari_adept.cli import main
from napari_adept.data.run import Run
from napari_adept.data.sample import Sample
from napari_adept.data.sample_columns import sample_table, write_sample_column
from napari_adept.io.combine import combine
from napari_adept.io.gene_matching import match_genes
from napari_adept.io.sample_sheet import read_sample_sheet
from napari_adept.maps.genes import gene_maps
from tests import vendors
from tests.tissues import named, stripes

IDS = [f"ENSG{number:011d}" for number in range(60)]


def small(name, seed=0):
    return named(stripes(12, n_genes=60, seed=seed), name)


@pytest.mark.parametrize("form", ["new symbols", "ids as names", "versions", "letter case", "from R"])
def test_the_same_genes_under_other_names(form):
    first, second = small("a"), small("b")
    first.var["gene_ids"] = IDS
    if form == "new symbols":  # two symbols have even changed places
        second.var["gene_ids"], second.var_names = IDS, [*first.var_names[[1, 0]], *(f"NEW{n}" for n in range(58))]
    else:
        names = {"ids as names": IDS, "versions": [f"{name}.7" for name in IDS]}
        names |= {"letter case": first.var_names.str.lower(), "from R": first.var_names.str.replace("-", ".")}
        second.var_names = names[form]
    both = combine([first, second[:, ::-1].copy()])
    assert list(both.var_names) == list(first.var_names) and (both.X[144:] != first.X).nnz == 0


@given(st.lists(st.lists(st.sampled_from(["a", "A", "b", "B", "c", *IDS[:2]]), min_size=1, unique=True), min_size=1))
def test_no_two_genes_of_a_sample_become_one(samples):
    var, places = match_genes([pd.DataFrame(index=names) for names in samples])
    assert var.index.is_unique and set(np.concatenate(places)) == set(range(len(var)))
    for names, place in zip(samples, places):
        assert len(set(place)) == len(names) and list(var.index[place].str.upper()) == [n.upper() for n in names]


def test_too_few_shared_genes_are_refused():
    odd = small("ids")
    odd.var_names = [*IDS[:57], *odd.var_names[57:]]
    with pytest.raises(InputError, match="share only 3 of 60 genes, and ids has names such as 'ENSG"):
        combine([small("a"), odd, small("b")])


def test_a_gene_that_one_sample_lacks_is_viewable_and_never_tested(tmp_path, capsys):
    small("a").write_h5ad(tmp_path / "a.h5ad")
    small("b")[:, 1:].copy().write_h5ad(tmp_path / "b.h5ad")
    with pytest.warns(InputWarning, match="that only some samples list"):
        napari_adept.read([tmp_path / "a.h5ad", tmp_path / "b.h5ad"])
    assert not main(["cluster", *map(str, sorted(tmp_path.iterdir())), "--domains=3", f"--output={tmp_path}/r.h5ad"])
    assert "only some samples list" in capsys.readouterr().out

    adata = combine([napari_adept.read(tmp_path / "r.h5ad"), small("c")])
    napari_adept.cluster(adata, 3, mixtures=6)
    in_b, values = (adata.obs["sample"] == "b").to_numpy(), napari_adept.imputed(adata, ["d0-1", "D1-1"])
    assert values["D0-1"].isna().tolist() == in_b.tolist() and values["D1-1"].notna().all()
    by_truth = values["D0-1"].groupby(adata.obs["truth"], observed=True).mean()
    assert by_truth["0"] > 2 * by_truth["1"]
    assert "D0-1" not in {*napari_adept.markers(adata)["gene"], *summaries.pseudobulk(adata).index}
    (drawn,) = gene_maps(Run.read(adata).sample, "D0-1", {"imputed": values["D0-1"].to_numpy()})
    assert (drawn.rgba()[in_b] == (180, 180, 180, 255)).all() and "not listed in b" in drawn.note
    assert "D0-1" in set(napari_adept.markers(adata[~in_b].copy())["gene"])


def test_spaceranger_aggr(tmp_path):
    vendors.visium_aggregated(tmp_path, ["zeta", "alpha"])
    with pytest.warns(InputWarning, match="2 sections"):
        adata = napari_adept.read(tmp_path)
    assert list(adata.obs["sample"]) == ["zeta"] * vendors.N_SPOTS + ["alpha"] * vendors.N_SPOTS
    assert all(adata.uns["spatial"][name]["images"] for name in ("zeta", "alpha"))
    assert adata.obs["original_barcode"].str.endswith("-1").all()


@pytest.fixture
def study():
    return combine([small(name) for name in ("S1", "s2", "007")])


def imported(adata, path, text):
    path.write_text(text, "utf-8")
    read_sample_sheet(Sample.read(adata), path).store(adata)
    return sample_table(adata, Sample.read(adata))


@pytest.mark.parametrize(
    "text",
    [
        "sample,patient,group\nS1,01,ctrl\ns2,02,drug\n007,03,drug\n",
        "\ufeffMy study\n\npatient;group;File\n03;drug;C:\\data\\007.h5ad\n\n02 ; drug;S2.h5ad\n01;ctrl;s1\n;;\n",
        '""\t"patient"\t"group"\n"S1"\t"01"\t"ctrl"\ns2\t02\tdrug\ns2\t02\tdrug\n007\t03\tDrug\nother\t04\tx\n',
    ],
)
def test_a_sheet_as_people_save_it(study, tmp_path, text):
    table = imported(study, tmp_path / "samples.csv", text)
    assert table.to_dict("list") == {"patient": ["01", "02", "03"], "group": ["ctrl", "drug", "drug"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sample,group\nx,a\ny,b\n", "names none of the samples"),
        ("S1,a\ns2,b\n", "no header"),
        ("sample,group\nS1,a\nS1,b\n", "lists 'S1' twice"),
        ("sample,group,Group\nS1,a,b\n", "two columns called"),
    ],
)
def test_a_bad_sheet_changes_nothing(study, tmp_path, text, message):
    before = list(study.obs)
    with pytest.raises(InputError, match=message):
        imported(study, tmp_path / "samples.csv", text)
    assert list(study.obs) == before


def test_a_sheet_never_replaces_the_users_column(study, tmp_path):
    truth = study.obs["truth"].copy()
    table = imported(study, tmp_path / "samples.csv", "sample,truth\nS1,a\ns2,b\n")
    assert study.obs["truth"].equals(truth) and list(table["truth 2"]) == ["a", "b", ""]


def test_typed_columns_are_saved_and_not_overwritten(study, tmp_path):
    other = study.copy()
    for adata, group in ((study, "a"), (other, "b")):
        write_sample_column(adata, Sample.read(adata), "group", {"S1": group})
    napari_adept.save(study, tmp_path / "r.h5ad")
    reopened = napari_adept.read(tmp_path / "r.h5ad")
    assert list(sample_table(reopened, Sample.read(reopened))["group"]) == ["a", "", ""]
    with pytest.raises(InputError, match="the samples' column 'group'"):
        napari_adept.save(other, tmp_path / "r.h5ad")
