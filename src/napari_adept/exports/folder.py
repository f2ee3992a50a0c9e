"""Write everything about a result into one folder."""

from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd
from anndata import AnnData

from napari_adept.adept.api import imputed
from napari_adept.analysis.markers import find_markers, marker_panel
from napari_adept.analysis.neighbourhoods import spatially_variable_genes
from napari_adept.analysis.summaries import composition, pseudobulk
from napari_adept.data import keys
from napari_adept.data.domains import Domains, run_record
from napari_adept.data.expression import Expression
from napari_adept.errors import InputError
from napari_adept.exports import PARTS
from napari_adept.exports.gallery import gather_figure_specs
from napari_adept.exports.labels import write_labels
from napari_adept.exports.report import write_report
from napari_adept.figures.style import FORMATS, png_bytes, render, save_figure
from napari_adept.io.files import PathLike
from napari_adept.io.tables import write_table
from napari_adept.progress import Listener, Progress, Steps, drain, part
from napari_adept.sae.api import sae_imputed
from napari_adept.sae.model import has_model

_REPORT_DPI = 130


def export(
    adata: AnnData,
    folder: PathLike,
    *,
    genes: Sequence[str] | None = None,
    parts: Collection[str] = PARTS,
    key: str = keys.ADEPT,
    progress: Listener | None = None,
) -> None:
    """Write figures, label files, tables and an HTML report.

    Args:
        adata: The result of `cluster`.
        folder: Where to write. Files of an earlier export there are replaced.
        genes: The genes to impute and draw. By default, each domain's top marker.
        parts: Any of "figures", "labels", "tables" and "report".
        key: The run's `key_added`.
        progress: Called at each step with an object that has `stage` and `fraction`.
    """
    drain(export_steps(adata, Path(folder), genes, parts, key), progress)


def export_steps(
    adata: AnnData, folder: Path, genes: Sequence[str] | None, parts: Collection[str], key: str
) -> Steps[None]:
    if not parts or set(parts) - set(PARTS):
        raise InputError(f"Choose what to export from: {', '.join(PARTS)}.")
    record, domains = run_record(adata, key), Domains.read(adata, key)
    expression = None if record["use_rep"] == "X" or set(parts) == {"labels"} else Expression(adata)
    genes = list(dict.fromkeys(expression.genes[expression.locate(genes)])) if expression and genes else []
    if "labels" in parts:
        yield from part(write_labels(adata, domains, folder / "labels"), 0, 0.1)

    markers = None
    if expression and (domains.sizes > 0).sum() > 1:
        markers = yield from part(find_markers(expression, domains), 0.1, 0.2)
        genes = genes or marker_panel(markers, 1)
    if "tables" in parts:
        yield from part(_write_tables(adata, key, expression, markers, genes, folder / "tables"), 0.2, 0.35)
    if "figures" not in parts and "report" not in parts:
        return

    figure_specs = yield from part(gather_figure_specs(adata, key, expression, markers, genes), 0.35, 0.5)
    pictures = []
    for done, figure_spec in enumerate(figure_specs, start=len(figure_specs)):
        figure = render(figure_spec.drawing, figure_spec.size)
        for ending in FORMATS if "figures" in parts else ():
            yield Progress("Drawing the figures", done, 2 * len(figure_specs))
            save_figure(figure, folder / "figures" / f"{figure_spec.name}.{ending}")
            figure.set_layout_engine("none")
        if "report" in parts:
            yield Progress("Drawing the figures", done, 2 * len(figure_specs))
            pictures.append((figure_spec.caption, png_bytes(figure, _REPORT_DPI)))
    if "report" in parts:
        write_report(adata, key, markers, pictures, folder / "report.html")


def _write_tables(
    adata: AnnData,
    key: str,
    expression: Expression | None,
    markers: pd.DataFrame | None,
    genes: Sequence[str],
    folder: Path,
) -> Steps[None]:
    tables = {"domain_shares": lambda: composition(adata, key=key)}
    if markers is not None:
        tables["markers"] = lambda: markers
    if expression:
        tables["spatially_variable_genes"] = lambda: spatially_variable_genes(adata)
    if expression and expression.is_counts:
        tables["summed_counts"] = lambda: pseudobulk(adata, key=key).reset_index(names="gene")
    if genes:
        tables["imputed_genes"] = lambda: imputed(adata, genes, key=key).reset_index(names="barcode")
    if genes and has_model(adata):
        tables["sae_imputed_genes"] = lambda: sae_imputed(adata, genes).reset_index(names="barcode")
    for done, (name, make) in enumerate(tables.items()):
        yield Progress(f"Writing {name.replace('_', ' ')}", done, len(tables))
        write_table(make(), folder / f"{name}.csv")
