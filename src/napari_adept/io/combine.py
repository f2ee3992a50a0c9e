"""Several samples as one AnnData, to find domains that mean the same in all of them."""

from collections.abc import Sequence
from copy import deepcopy

import anndata
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique

from napari_adept.data import keys
from napari_adept.data.sample import CELLS, Sample, settle
from napari_adept.data.source import add_note, set_source, source
from napari_adept.errors import InputError


def combine(samples: Sequence[AnnData]) -> AnnData:
    """Counts of the shared genes, positions, images and `obs`. Barcodes become "sample:barcode"."""
    settled = [Sample.read(adata) for adata in samples]
    expressions = [sample.expression for sample in settled]
    if len({expression.is_logged for expression in expressions}) > 1:
        raise InputError("Some samples hold counts and others logged values: supply counts for all of them.")
    names = iter(
        make_index_unique(pd.Index([n.replace("/", "_") for each in settled for n in each.sections.categories]))
    )
    parts, libraries = [], {}
    for adata, sample in zip(samples, settled):
        expression, grouping = sample.expression, sample.sections
        renamed = grouping.rename_categories([next(names) for _ in grouping.categories])
        for old, new in zip(grouping.categories, renamed.categories):
            libraries[new] = deepcopy(dict(sample.libraries[old]))
        obs = adata.obs.drop(columns=[name for name in adata.obs if _is_result(name)])
        if keys.SAMPLE in obs and sample.sample_key != keys.SAMPLE:
            obs = obs.rename(columns={keys.SAMPLE: f"{keys.SAMPLE}_original"})
        obs[keys.SAMPLE] = renamed.astype(str)
        obs[keys.BARCODE] = obs.get(keys.BARCODE, adata.obs_names).astype(str)
        obs.index = pd.Index(obs[keys.SAMPLE] + ":" + obs[keys.BARCODE], name="").rename(None)
        var = pd.DataFrame(index=expression.genes)
        parts.append(AnnData(expression.rows(), obs=obs, var=var, obsm={keys.SPATIAL: sample.coordinates}))

    shared = parts[0].var_names
    for each in parts:
        shared = shared.intersection(each.var_names, sort=False)
    if len(shared) < 2:
        raise InputError("The samples have no genes in common: check that they name their genes the same way.")
    aligned = [each if each.var_names.equals(shared) else each[:, shared] for each in parts]
    combined = anndata.concat(aligned, join="outer")
    for name in combined.obs.select_dtypes(["object", "string"]):
        values = combined.obs[name]
        combined.obs[name] = values.eq(True) if name == keys.EXCLUDED else values.map(str, "ignore").astype("category")
    combined.obs[keys.SAMPLE] = pd.Categorical(combined.obs[keys.SAMPLE], categories=list(libraries))
    combined.uns[keys.SPATIAL] = libraries
    set_source(
        combined,
        name=f"{len(libraries)} sections",
        platform=" + ".join(dict.fromkeys(source(adata).get("platform", "AnnData") for adata in samples)),
        unit=CELLS if all(sample.unit == CELLS for sample in settled) else None,
        inputs=[str(path) for adata in samples for path in source(adata).get("inputs", [])],
        notes=[str(note) for adata in samples for note in source(adata).get("notes", [])],
    )
    if n_dropped := len(set().union(*(each.var_names for each in parts))) - len(shared):
        add_note(combined, f"{n_dropped:,} genes that are not in every sample were left out.")
    settle(combined, keys.SAMPLE)
    return combined


def _is_result(column: str) -> bool:
    """Domains found in one sample alone would not mean the same in the others."""
    return column != keys.EXCLUDED and column.partition("_")[0] == keys.ADEPT
