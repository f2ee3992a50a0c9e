"""Bring a result that an earlier release saved up to the present format."""

from anndata import AnnData

from napari_adept.data import keys
from napari_adept.data.gene_names import names_genes_by_index
from napari_adept.data.keys import RunKeys
from napari_adept.data.run import stamp_run
from napari_adept.data.source import run_record, saved_record, set_source, source


def upgrade(adata: AnnData) -> None:
    """Only adds to what was saved. A result from a newer release is refused."""
    for name in (keys.SOURCE, keys.SAE_IMPUTE):
        saved_record(adata, name)
    if names_genes_by_index(adata):
        set_source(adata, genes_by_index=True)
    for key in list(adata.uns):
        record = run_record(adata, key)
        if record and record["format_version"] == 1 and RunKeys(key).embedding in adata.obsm:
            stamp_run(adata, key)
            if "n_spots" not in source(adata):  # the sections stay as that release took them
                set_source(adata, sample_key=record["sample_key"], n_spots=adata.n_obs)
