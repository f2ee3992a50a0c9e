"""What the model is shown of each cell."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from torch import Tensor

from napari_adept.data.expression import Expression
from napari_adept.data.sample import Sample
from napari_adept.numerics.geometry import neighbour_graph
from napari_adept.numerics.tensors import SparseMatrix, row_means
from napari_adept.sae.cells import Cells, dense

_NEIGHBOURS = 12


@dataclass(frozen=True)
class Inputs:
    """The input genes of every cell, less the hidden counts."""

    counts: sparse.csr_array
    size_factors: np.ndarray
    neighbour_mean: SparseMatrix | None

    def values(self, rows: np.ndarray | slice = slice(None)) -> sparse.csr_array:
        """log2(1 + counts at the median depth)."""
        values = self.counts[rows]
        values.data = np.log2(1 + values.data / np.repeat(self.size_factors[rows], np.diff(values.indptr)))
        return values

    def neighbour_values(self, rows: np.ndarray) -> Tensor | None:
        if self.neighbour_mean is None:
            return None
        averaging = self.neighbour_mean.scipy[rows]
        near = np.unique(averaging.indices)
        return dense(averaging[:, near] @ self.values(near)).float()


def visible_inputs(
    sample: Sample, expression: Expression, cells: Cells, genes: np.ndarray, use_neighbours: bool
) -> Inputs:
    """`expression` is of the included spots. No hidden count can reach the model through a neighbour."""
    to_all_rows = sparse.csr_array(
        (
            np.ones(len(cells.rows), np.float32),
            (cells.rows.astype(np.int32), np.arange(len(cells.rows), dtype=np.int32)),
        ),
        shape=(len(expression.depth), len(cells.rows)),
    )
    size_factors = expression.size_factors.astype(np.float32)
    size_factors[cells.rows] = cells.size_factors
    counts = expression.sparse_columns(genes) - to_all_rows @ cells.hidden[:, genes]
    xy = sample.xy[~sample.excluded] if use_neighbours and sample.xy is not None else None
    if xy is None or not (usable := np.isfinite(xy).all(axis=1) & (size_factors > 0)).any():
        return Inputs(counts, size_factors, None)
    codes = np.where(usable, sample.sections.codes[~sample.excluded], -1)
    graph = neighbour_graph(xy, codes, _NEIGHBOURS)
    alone = sparse.diags_array((np.diff(graph.indptr) == 0).astype(np.float32), format="csr")
    return Inputs(counts, size_factors, row_means(graph + alone))
