"""One self-contained HTML page for a collaborator."""

from base64 import b64encode
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd
from anndata import AnnData
from jinja2 import Environment

from napari_adept.analysis.markers import top_markers
from napari_adept.data.domains import Domains, is_edited
from napari_adept.data.source import source
from napari_adept.data.space import sample_name
from napari_adept.io.files import write_text
from napari_adept.parameters.adept import AdeptParameters

_MARKERS_SHOWN = 10


def write_report(
    adata: AnnData, key: str, markers: pd.DataFrame | None, pictures: list[tuple[str, bytes]], path: Path
) -> None:
    """`pictures` holds a caption and a PNG for each figure."""
    domains, record = Domains.read(adata, key), adata.uns[key]
    best = {} if markers is None else top_markers(markers, _MARKERS_SHOWN)
    template = Environment(autoescape=True).from_string(files(__package__).joinpath("report.html").read_text("utf-8"))
    page = template.render(
        name=sample_name(adata),
        shape=adata.shape,
        source=source(adata),
        record=record,
        domains=[(*row, best.get(row[0], [])) for row in zip(domains.names, domains.colors, domains.sizes)],
        figures=[(caption, b64encode(png).decode()) for caption, png in pictures],
        is_edited=is_edited(adata, key),
        sae_impute=adata.uns.get("sae_impute"),
        script=repeat_script(adata, key),
    )
    write_text(path, page)


def repeat_script(adata: AnnData, key: str) -> str:
    """Values go in by `repr`, so no name can become code. Paths are cut to the file's name."""
    record, facts = adata.uns[key], source(adata)
    chosen = AdeptParameters(**record["params"]).changed()
    arguments = {"n_domains": int(record["params"]["n_domains"]), **chosen, "key_added": key}
    arguments |= {name: str(record[name]) for name in ("sample_key", "use_rep") if record[name]}
    inputs = [Path(path).name for path in facts.get("inputs", [])]
    options = {
        name: Path(value).name if name == "coordinates" else str(value)
        for name, value in facts.get("options", {}).items()
    }
    lines = ["import napari_adept", ""]
    if len(inputs) == 1 and not record["excluded"] and not record["params"]["use_histology"]:
        lines.append(f"adata = napari_adept.read({_call(repr(inputs[0]), options)})")
    else:
        lines += [
            "# The saved result holds the counts, the sections, the images and the excluded spots.",
            "adata = napari_adept.read('result.h5ad')",
        ]
    lines.append(f"napari_adept.cluster({_call('adata', arguments)})")
    if "cut_to" in record:
        lines.append(f"napari_adept.recut(adata, {int(record['cut_to'])}, key={key!r})")
    return "\n".join([*lines, "napari_adept.save(adata, 'repeated.h5ad')", ""])


def _call(first: str, options: dict[str, Any]) -> str:
    return ", ".join([first, *(f"{name}={value!r}" for name, value in options.items() if name.isidentifier())])
