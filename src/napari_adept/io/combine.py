"""Several samples as one AnnData, to find domains that mean the same in all of them."""

from collections.abc import Sequence
from copy import deepcopy

import anndata
import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique
from scipy import sparse

from napari_adept.data import keys
from napari_adept.data.sample import CELLS, Sample, settle
from napari_adept.data.source import add_note, own_sample_columns, set_source, source
from napari_adept.errors import InputError
from napari_adept.io.gene_matching import match_genes

_PARTIAL = "that only some samples list can be viewed, but are left out of clustering and tests."
_LEAST_SHARED = 0.2
"""Of the genes of the sample that has fewest."""


def combine(samples: Sequence[AnnData]) -> AnnData:
    """Counts, positions, images and `obs`. Barcodes become "sample:barcode"."""
    settled = [Sample.read(adata) for adata in samples]
    expressions = [sample.expression for sample in settled]
    if len({expression.is_logged for expression in expressions}) > 1:
        raise InputError("Some samples hold counts and others logged values: supply counts for all of them.")
    names = iter(
        make_index_unique(pd.Index([n.replace("/", "_") for each in settled for n in each.sections.categories]))
    )
    var, places = match_genes([expression.var for expression in expressions])
    parts, libraries, listed = [], {}, {}
    for adata, sample, place in zip(samples, settled, places):
        expression, grouping = sample.expression, sample.sections
        renamed = grouping.rename_categories([next(names) for _ in grouping.categories])
        for old, new, spot in zip(grouping.categories, renamed.categories, np.unique(grouping.codes, True)[1]):
            libraries[new] = deepcopy(dict(sample.libraries[old]))
            listed[new] = np.isin(np.arange(len(var)), place[expression.listed_at(spot)])
        obs = adata.obs.drop(columns=[name for name in adata.obs if _is_result(name)])
        if keys.SAMPLE in obs and sample.sample_key != keys.SAMPLE:
            obs = obs.rename(columns={keys.SAMPLE: f"{keys.SAMPLE}_original"})
        if any(keys.EXCLUDED in each.obs for each in samples):
            obs[keys.EXCLUDED] = sample.excluded
        obs[keys.SAMPLE] = renamed.astype(str)
        obs[keys.BARCODE] = sample.original_barcodes
        obs.index = pd.Index(obs[keys.SAMPLE] + ":" + obs[keys.BARCODE], name="").rename(None)
        rows = expression.viewable_rows()
        counts = sparse.csr_matrix((rows.data, place.astype(np.int32)[rows.indices], rows.indptr), (len(obs), len(var)))
        counts.sort_indices()
        parts.append(AnnData(counts, obs=obs, var=var, obsm={keys.SPATIAL: sample.coordinates}))

    listing = pd.DataFrame(listed, index=var.index)
    n_partial = len(var) - _check_enough_is_shared(listing)
    combined = anndata.concat(parts, join="outer", merge="first")
    if any(sample.antibodies.shape[1] for sample in settled):
        combined.obsm[keys.ANTIBODIES] = pd.concat([each.antibodies for each in settled]).set_axis(combined.obs_names)
    if n_partial:
        combined.varm[keys.LISTED] = listing
    for name in combined.obs.select_dtypes(["object", "string"]):
        combined.obs[name] = combined.obs[name].map(str, "ignore").astype("category")
    combined.obs[keys.SAMPLE] = pd.Categorical(combined.obs[keys.SAMPLE], categories=list(libraries))
    combined.uns[keys.SPATIAL] = libraries
    set_source(
        combined,
        name=f"{len(libraries)} sections",
        platform=" + ".join(dict.fromkeys(source(adata).get("platform", "AnnData") for adata in samples)),
        unit=CELLS if all(sample.unit == CELLS for sample in settled) else None,
        inputs=[str(path) for adata in samples for path in source(adata).get("inputs", [])],
        notes=[str(note) for adata in samples for note in source(adata).get("notes", []) if _PARTIAL not in note],
        sample_columns=list(dict.fromkeys(name for adata in samples for name in own_sample_columns(adata))) or None,
    )
    if n_partial:
        add_note(combined, f"{n_partial:,} genes {_PARTIAL}")
    settle(combined, keys.SAMPLE)
    return combined


def _check_enough_is_shared(listing: pd.DataFrame) -> int:
    """Returns how many genes every sample lists."""
    n_shared, fewest = int(listing.all(axis=1).sum()), int(listing.sum().min())
    if n_shared < max(2, _LEAST_SHARED * fewest):
        odd = max(reversed(listing.columns), key=lambda name: listing.drop(columns=name).all(axis=1).sum())
        own = listing.index[listing[odd] & ~listing.all(axis=1)]
        example = f", and {odd} has names such as {own[0]!r}" if len(own) else ""
        raise InputError(
            f"The samples share only {n_shared:,} of {fewest:,} genes{example}: "
            "name the genes the same way in all of them, or give their ids in a column called gene_ids."
        )
    return n_shared


def _is_result(column: str) -> bool:
    """Domains found in one sample alone would not mean the same in the others."""
    return column != keys.EXCLUDED and column.partition("_")[0] == keys.ADEPT
