"""The user's named lists of genes, kept with the result."""

import json
from collections.abc import Mapping, Sequence
from typing import TypeAlias

from anndata import AnnData

from napari_adept.data.source import set_source, source

GeneSets: TypeAlias = Mapping[str, Sequence[str]]


def gene_lists(adata: AnnData) -> dict[str, list[str]]:
    return json.loads(source(adata).get("gene_lists", "{}"))


def store_gene_lists(adata: AnnData, lists: GeneSets) -> None:
    """As JSON, since a list's name may hold what an HDF5 key cannot."""
    set_source(
        adata, gene_lists=json.dumps({str(name): [str(gene) for gene in genes] for name, genes in lists.items()})
    )
