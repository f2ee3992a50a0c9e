from .genes import typed_genes as typed_genes
