"""Sparse and low-rank products on torch, which uses every core where scipy uses one."""

from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import embedding_bag

from napari_adept.progress import Steps

T = TypeVar("T")


class SparseMatrix:
    """A scipy CSR matrix that multiplies dense tensors."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        self.scipy = matrix
        self._columns = torch.from_numpy(matrix.indices)
        self._starts = torch.from_numpy(matrix.indptr[:-1].astype(matrix.indices.dtype))
        self._values = torch.from_numpy(matrix.data.astype(np.float32, copy=False))

    def __matmul__(self, dense: Tensor) -> Tensor:
        return weighted_sums(self._columns, self._starts, self._values, dense)

    @cached_property
    def T(self) -> "SparseMatrix":
        return SparseMatrix(self.scipy.T.tocsr())


def weighted_sums(columns: Tensor, starts: Tensor, weights: Tensor, dense: Tensor) -> Tensor:
    """A CSR matrix times a dense one, differentiable in both."""
    return embedding_bag(columns, dense.contiguous(), starts, mode="sum", per_sample_weights=weights)


def row_means(graph: sparse.csr_array) -> SparseMatrix:
    """The operator that averages over each row's entries, by their weights."""
    totals = np.repeat(graph.sum(axis=1), np.diff(graph.indptr))
    return SparseMatrix(sparse.csr_array((graph.data / totals, graph.indices, graph.indptr), graph.shape))


def leading_directions(symmetric: Tensor, count: int) -> Tensor:
    return torch.linalg.eigh(symmetric.double())[1].flip(1)[:, :count].float()


def principal_components(features: Tensor, count: int) -> Tensor:
    centred = features - features.mean(dim=0)
    return centred @ leading_directions(centred.T @ centred, count)


def truncated_svd(matrix: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Leading singular values and right vectors. Unlike torch's own, it leaves the global random state alone."""
    width = min(count + 8, *matrix.shape)
    directions = torch.randn(matrix.shape[1], width, generator=torch.Generator().manual_seed(0))
    for _ in range(3):
        directions = torch.linalg.qr(matrix.T @ torch.linalg.qr(matrix @ directions)[0])[0]
    _, strengths, rotation = torch.linalg.svd(matrix @ directions, full_matrices=False)
    return strengths[:count], directions @ rotation[:count].T


def accelerator() -> str | None:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else None


class Device:
    """Trains on the GPU where there is one, and on the CPU from the first time that fails."""

    def __init__(self, use_gpu: bool) -> None:
        self.name = (use_gpu and accelerator()) or "cpu"
        self.notes: list[str] = []

    def run(self, job: Callable[[str], Steps[T]]) -> Steps[T]:
        if self.name != "cpu":
            try:
                return (yield from job(self.name))
            except (RuntimeError, AssertionError, TypeError):  # torch reports a bad device as any of these
                self.notes.append(f"The GPU ({self.name}) failed, so the CPU was used.")
                self.name = "cpu"
        return (yield from job("cpu"))
