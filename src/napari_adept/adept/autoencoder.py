"""Step 2: the graph attention autoencoder (Eq. 1-4)."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn.functional import elu, mse_loss
from torch_geometric.utils import softmax

from napari_adept.adept.graph import SpatialGraph
from napari_adept.numerics.tensors import weighted_sums
from napari_adept.parameters.adept import AdeptParameters
from napari_adept.progress import Progress, Steps

_WEIGHT_DECAY = 1e-5
_GRADIENT_LIMIT = 5
_LEFTOVER_NOISE = 0.01


@dataclass(frozen=True)
class Edges:
    """Edges from `sources` into `targets`, sorted by target. Every spot has one from itself."""

    sources: Tensor
    targets: Tensor
    starts: Tensor
    log_weights: Tensor

    @classmethod
    def of(cls, graph: sparse.csr_array, device: str = "cpu") -> "Edges":
        targets = np.repeat(np.arange(graph.shape[0]), np.diff(graph.indptr))
        indices = (torch.as_tensor(a, dtype=torch.int64) for a in (graph.indices, targets, graph.indptr[:-1]))
        log_weights = torch.as_tensor(np.log(graph.data), dtype=torch.float32)
        return cls(*(tensor.to(device) for tensor in (*indices, log_weights)))


def attention(features: Tensor, weight: Tensor, vector: Tensor, edges: Edges) -> Tensor:
    """Eq. 2-3, one coefficient per edge. The columns of `vector` are the two halves of the paper's a."""
    as_target, as_source = (weight @ vector).T @ features.T
    scores = as_target.index_select(0, edges.targets) + as_source.index_select(0, edges.sources)
    return softmax(scores.sigmoid() + edges.log_weights, edges.targets, num_nodes=len(features))


def attend(features: Tensor, weight: Tensor, coefficients: Tensor, edges: Edges) -> Tensor:
    """Eq. 1 and 4. A(XW) = (AX)W, so messages travel on the narrower side of W."""
    if weight.shape[0] > weight.shape[1]:
        return elu(weighted_sums(edges.sources, edges.starts, coefficients, features @ weight))
    return elu(weighted_sums(edges.sources, edges.starts, coefficients, features) @ weight)


class AttentionAutoencoder(nn.Module):
    """The decoder shares the encoder's weights and attention."""

    def __init__(self, n_features: int, hidden: int, embedding: int, random: torch.Generator) -> None:
        super().__init__()
        self.outer, self.inner, self.vector = (
            nn.Parameter(nn.init.xavier_normal_(torch.empty(shape), generator=random))
            for shape in ((n_features, hidden), (hidden, embedding), (hidden, 2))
        )

    @torch.no_grad()
    def start_from_components(self) -> None:
        """Begin as the map that passes the leading features through, each by a pair of opposite units.

        From random weights, a short training leaves a distortion that changes with the seed.
        """
        n_paired = min(self.outer.shape[0], self.outer.shape[1] // 2)
        passing = torch.eye(len(self.outer), n_paired) / 2**0.5
        self.outer.mul_(_LEFTOVER_NOISE)[:, : 2 * n_paired] = torch.cat([passing, -passing], dim=1)
        n_kept = min(n_paired, self.inner.shape[1])
        self.inner.mul_(_LEFTOVER_NOISE)[:, :n_kept] = self.outer.T[:, :n_kept]
        self.vector.zero_()

    def encode(self, features: Tensor, edges: Edges) -> tuple[Tensor, Tensor]:
        coefficients = attention(features, self.outer, self.vector, edges)
        return attend(features, self.outer, coefficients, edges) @ self.inner, coefficients

    def forward(self, features: Tensor, edges: Edges) -> Tensor:
        embedding, coefficients = self.encode(features, edges)
        return attend(embedding, self.inner.T, coefficients, edges) @ self.outer.T


# The first optimiser imports much of torch. Pay for that while loading, and not after the click on Run.
torch.optim.Adam([torch.zeros(1, requires_grad=True)]).step()


@torch.no_grad()
def _encode(model: AttentionAutoencoder, features: Tensor, graph: SpatialGraph, device: str) -> Tensor:
    return model.encode(features.to(device), Edges.of(graph.with_self, device))[0].cpu()


def train(
    features: Tensor, graph: SpatialGraph, params: AdeptParameters, random: torch.Generator, device: str
) -> Steps[tuple[Tensor, list[float]]]:
    """Every spot's embedding, and the loss at each epoch."""
    model = AttentionAutoencoder(features.shape[1], params.hidden_width, params.embedding_width, random)
    if params.components:
        model.start_from_components()
    model.to(device)
    patches = graph.patches
    inputs, edges = features[patches].to(device), Edges.of(graph.with_self[patches][:, patches], device)
    optimiser = torch.optim.Adam(model.parameters(), params.learning_rate, weight_decay=_WEIGHT_DECAY)
    losses = []
    for epoch in range(params.epochs):
        yield Progress("Training the autoencoder", epoch, params.epochs)
        with torch.enable_grad():
            optimiser.zero_grad()
            loss = mse_loss(model(inputs, edges), inputs)
            loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), _GRADIENT_LIMIT)
        optimiser.step()
        losses.append(loss.item())
    return _encode(model, features, graph, device), losses
