"""A gene's symbol and id, wherever `var` keeps them."""

from functools import cache
from pathlib import Path

import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique

from napari_adept.data import keys
from napari_adept.data.ids import some

_ID_COLUMNS = r"(gene|ensembl|ensembl_gene|feature)[ _.]?ids?|ensembl"
_NAME_COLUMNS = r"((gene|hgnc|mgi)[ _.]?)?symbols?|((external_)?gene|feature)[ _.]?(short_)?names?"
_LOOSE_NAME_COLUMNS = r"_index|features?|genes?|names?"
_ENSEMBL = r"ENS[A-Z]*G\d+(\.\d+)?"
_NO_NAME = rf"{_ENSEMBL}|FBgn\d+|WBGene\d+|\d+"


def gene_names(adata: AnnData, var: pd.DataFrame) -> pd.Index:
    """What the genes of `var` are called."""
    return make_index_unique(var.index.astype(str)) if names_genes_by_index(adata) else _symbols(var)


def names_genes_by_index(adata: AnnData) -> bool:
    """A result in format 1 recorded its genes by the index, whatever that holds, so it keeps to that."""
    records = [
        each for name in (keys.SOURCE, keys.ADEPT, keys.SAE_IMPUTE) if isinstance(each := adata.uns.get(name), dict)
    ]
    return any(record.get("format_version") == 1 or record.get("genes_by_index") for record in records)


def _symbols(var: pd.DataFrame) -> pd.Index:
    """Unique. The index, unless that holds ids or row numbers and a column holds the symbols."""
    names = var.index.astype(str)
    if len(names) and some(names).str.fullmatch(_NO_NAME).mean() > 0.9:
        for pattern in (_NAME_COLUMNS, _LOOSE_NAME_COLUMNS):
            if (symbols := _column(var, pattern)).nunique() > len(var) / 4:
                names = pd.Index(symbols.where(symbols.notna(), names.to_numpy()).to_numpy(object))
                break
    return make_index_unique(names)


def names_and_ids(var: pd.DataFrame) -> pd.DataFrame:
    """Either may be missing."""
    index, names = (pd.Series(each.to_numpy(object), dtype=object) for each in (var.index, _symbols(var)))
    ids = _column(var, _ID_COLUMNS).astype("string")
    ids = ids.where(~ids.str.isdecimal().fillna(False))  # row numbers would pair unrelated genes
    ids = ids.fillna(index.where(index.str.fullmatch(_ENSEMBL))).str.replace(r"^(ENS\w+)\.\d+$", r"\1", regex=True)
    names = names.mask(names.str.fullmatch(_ENSEMBL), _column(var, _NAME_COLUMNS))
    return pd.DataFrame({"name": names, "id": ids}).astype(object)


def _column(var: pd.DataFrame, pattern: str) -> pd.Series:
    found = var.loc[:, var.columns.astype(str).str.fullmatch(pattern, case=False)]
    values = pd.Series(found.iloc[:, 0].to_numpy(object) if found.shape[1] else [None] * len(var), dtype=object)
    return values.map(str, "ignore").mask(values.isin(["", "NA", "nan"]))


@cache
def other_names() -> dict[str, list[str]]:
    """For a gene's everyday name, its symbol and its other names, in lower case."""
    table = pd.read_csv(Path(__file__).with_name("gene_aliases.csv"), comment="#")
    families = [f"{symbol} {aliases}".lower().split() for symbol, aliases in table.to_numpy()]
    return {name: [other for other in family if other != name] for family in families for name in family[1:]}
