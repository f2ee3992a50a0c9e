import anndata
import numpy as np
import pytest

import napari_adept
from napari_adept.analysis import edits
from napari_adept.data.domains import Domains
from napari_adept.data.run import Run
from napari_adept.errors import NO_STRUCTURE
from napari_adept.exports.methods_text import methods_paragraph
from napari_adept.exports.report import write_report
from tests.saved.test_released_formats import FORMAT_1
from tests.tissues import stripes, uniform_tissue


def methods(adata, key="adept"):
    return methods_paragraph(Run.read(adata, key), None, has_markers=True)[0]


def edit(adata, change, *arguments):
    edits.History(adata).apply(change(Domains.read(adata, "adept"), *arguments))


def test_the_default_preset_names_compression_and_consensus(clustered):
    text, (reference,) = methods_paragraph(Run.read(clustered), None, has_markers=False)
    assert "compressed to at most 20 components" in text and "consensus of 192 Gaussian mixtures" in text
    assert "consensus of all rounds" in text and "clustered for the final result" not in text
    assert text.endswith("This gave 7 domains.")
    assert reference.startswith("Hu Y, ") and "iScience. 2023" in reference


def test_the_paper_preset_names_one_mixture_and_the_imputed_matrix():
    adata = stripes()
    napari_adept.cluster(adata, 3, preset="paper", epochs=10, hidden_width=16, deg_lists=1)
    text = methods(adata)
    assert "10 epochs from random weights" in text and "clustered for the final result" in text
    assert not any(word in text for word in ("consensus", "compressed", "Borders"))


def test_an_embedding_has_no_genes_and_no_deg_rounds(clustered):
    napari_adept.cluster(clustered, 4, use_rep="X_adept", key_added="again", mixtures=6)
    text = methods(clustered, "again")
    assert "the embedding “X_adept”" in text and "Mann-Whitney" not in text and "passed the filter" not in text


def test_each_later_change_is_told_with_the_final_number(clustered):
    napari_adept.recut(clustered, 5)
    assert "then cut into 5 domains" in methods(clustered) and "by hand" not in methods(clustered)
    edit(clustered, edits.rename, "1", "Cortex")
    assert "named by hand" in methods(clustered) and "edited" not in methods(clustered)
    edit(clustered, edits.merge, Domains.read(clustered, "adept").names[:2])
    assert "edited by hand. The final result has 4 domains." in methods(clustered)


def test_a_recut_back_to_the_runs_number_is_no_change(clustered):
    before = methods(clustered)
    for n_domains in (4, 7):
        napari_adept.recut(clustered, n_domains)
    assert methods(clustered) == before


def test_an_exclusion_is_counted_and_is_no_edit(clustered):
    edits.History(clustered).set_excluded(np.arange(clustered.n_obs) < 12)
    assert "12 of the spots were excluded" in methods(clustered) and "edited" not in methods(clustered)


def test_labels_from_elsewhere_claim_no_run(tissue):
    text, references = methods_paragraph(Run.read(tissue, "truth"), None, has_markers=True)
    assert text.startswith("The 7 domains shown are the labels called “truth”.") and not references


def test_a_result_in_format_1_is_not_told_as_a_run_of_today():
    text = methods(anndata.read_h5ad(FORMAT_1))
    assert "consensus of 16" in text and "largest vote" not in text and "Borders were then moved" not in text


def test_the_report_warns_of_noise_once(tmp_path):
    adata = uniform_tissue(lambda x, y: 500 + 0 * x, side=15)
    with pytest.warns(napari_adept.NoStructureWarning):
        napari_adept.cluster(adata, 3, mixtures=6)
    figure = type("Figure", (), {"caption": "Domains", "size": (4, 4)})
    write_report(Run.read(adata), None, None, None, None, {"figures": [(figure, b"")]}, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert f'<p class="doubt">{NO_STRUCTURE}</p>' in page and page.count(NO_STRUCTURE) == 1
