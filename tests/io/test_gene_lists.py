import pytest

import napari_adept
from napari_adept import InputError
from napari_adept.data.gene_lists import gene_lists

LISTS = {"T cells/é": ["CD3E", "TRAC"], "B": ["MS4A1"]}
FILES = {
    "sets.gmt": "T cells/é\ta description\tCD3E\tTRAC\t\t\r\n\r\nB\t\tMS4A1\r\n",
    "loupe.csv": "List,Name,ID\nT cells/é,CD3E,ENSG1\nT cells/é,TRAC,ENSG2\nB,MS4A1,ENSG3\n",
    "excel.csv": "My lists;;\n\nlist;name;id\nT cells/é;CD3E;\nT cells/é;TRAC;\n;;\nB;MS4A1;\n",
}


@pytest.mark.parametrize("name", FILES)
def test_lists_are_read_and_saved_in_order(name, tissue, tmp_path):
    (tmp_path / name).write_text(FILES[name], "utf-8-sig", newline="")
    assert napari_adept.import_gene_lists(tissue, tmp_path / name) == LISTS
    napari_adept.save(tissue, tmp_path / "result.h5ad")
    assert list(gene_lists(napari_adept.read(tmp_path / "result.h5ad")).items()) == list(LISTS.items())


def test_another_list_of_the_same_name_replaces_nothing(tissue):
    for lists in (LISTS, LISTS, {"B": ["CD19"]}):
        kept = napari_adept.import_gene_lists(tissue, lists)
    assert kept == {**LISTS, "B 2": ["CD19"]}


@pytest.mark.parametrize(("name", "message"), [("a.gmt", "tabs part"), ("a.csv", "List and Name")])
def test_another_kind_of_file_says_what_is_needed(name, message, tissue, tmp_path):
    (tmp_path / name).write_text("a,b\nc,d\n")
    with pytest.raises(InputError, match=message):
        napari_adept.import_gene_lists(tissue, tmp_path / name)
