"""Domain labels for Loupe, Seurat, Xenium Explorer and QuPath."""

from pathlib import Path

import numpy as np
import pandas as pd

from napari_adept.data.ids import instrument_ids
from napari_adept.data.run import Run
from napari_adept.estimates.predictor import Predictor
from napari_adept.io.files import file_names
from napari_adept.io.outlines import outlines, pixel_outlines
from napari_adept.io.regions import write_regions
from napari_adept.io.tables import write_table
from napari_adept.numerics.geometry import spacing
from napari_adept.progress import Progress, Steps


def write_labels(run: Run, folder: Path, predictor: Predictor | None) -> Steps[None]:
    """One set of files for each section, with the instrument's own ids. Seurat gets those that it gave."""
    domains, grouping = run.require_domains(), run.sample.sections
    names = list(grouping.categories)
    for code, (section, safe_name) in enumerate(zip(names, file_names(names))):
        yield Progress("Writing labels", code, len(names))
        members, ending = grouping.codes == code, f"_{safe_name}" if len(names) > 1 else ""
        rows = np.flatnonzero(members & (domains.codes >= 0))
        if not len(rows):
            continue
        given, labels = run.sample.original_barcodes, domains.labels[rows]
        ids = instrument_ids(given[members], section)[domains.codes[members] >= 0]
        tables = {
            "loupe": {"Barcode": ids, "ADEPT domains": labels},
            "seurat": {"barcode": given[rows], "adept": labels},
            "xenium_explorer": {"cell_id": ids, "group": labels},
            "xenium_explorer_colors": {
                "cell_id": ids,
                "group": labels,
                "color": np.take(domains.colors, domains.codes[rows]),
            },
        }
        for name, columns in tables.items():
            write_table(pd.DataFrame(columns), folder / f"{name}{ending}.csv")
        yield Progress("Outlining the domains", code + 0.5, len(names))
        entry, xy = run.sample.libraries[section], run.sample.coordinates[members]
        placed = np.isfinite(xy).all(axis=1)
        areas = outlines(xy[placed], domains.codes[members][placed], spacing(xy))
        write_regions(areas, domains, entry, folder / f"qupath{ending}.geojson")
        if predictor and (own := (yield from predictor.section(section))):
            centres = own.grid.centres()
            codes = own.labels_at(domains.codes, centres.reshape(-1, 2)).reshape(own.grid.shape)
            areas = pixel_outlines(np.where(own.is_tissue, codes, -1), centres)
            write_regions(areas, domains, entry, folder / f"qupath_predicted{ending}.geojson")
