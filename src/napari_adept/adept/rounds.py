"""What every round of the pipeline does: embed a matrix, then cluster the embedding."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from napari_adept.adept.align import align_sections
from napari_adept.adept.autoencoder import train
from napari_adept.adept.compress import GeneMatrix, most_spatial, radial_sqrt, spatial_components
from napari_adept.adept.consensus import Votes, consensus
from napari_adept.adept.ensemble import Ensemble
from napari_adept.adept.graph import SCALES, SpatialGraph, choose_scale
from napari_adept.adept.histology import histology_features, with_histology
from napari_adept.adept.mixture import likeliest
from napari_adept.adept.rare import rare_features, with_rare
from napari_adept.adept.spots import Spots
from napari_adept.adept.stability import Stability, measure_stability
from napari_adept.errors import InputError
from napari_adept.numerics.tensors import Device, principal_components
from napari_adept.parameters.adept import AdeptParameters
from napari_adept.progress import Progress, Steps, part

_SAVED_WIDTH = 32
_MOST_MOVED = 0.1


@dataclass(frozen=True)
class Round:
    embedding: Tensor
    votes: Votes
    labels: np.ndarray


@dataclass(frozen=True)
class Conclusion:
    labels: np.ndarray
    confidence: np.ndarray
    embedding: np.ndarray
    first_labels: np.ndarray


class Rounds:
    """`params` holds the resolved values: the scale at once, and the number of domains after one round."""

    def __init__(self, spots: Spots, params: AdeptParameters) -> None:
        if params.domain_scale == "auto":
            counted = spots.expression is not None and spots.expression.is_counts
            depth = np.median(spots.expression.depth[spots.rows]) if spots.expression and counted else np.inf
            scale = choose_scale(spots.xy, spots.sections.codes, float(depth))
            params = params.model_copy(update={"domain_scale": scale})
        self.params = params
        self.graph = SpatialGraph(spots.xy, spots.sections.codes, SCALES[params.domain_scale], params.seed)
        self.device = Device(params.use_gpu)
        self.losses: dict[str, list[float]] = {}
        self.stability: Stability | None = None
        self._rare: Tensor | None = None
        self._random = torch.Generator().manual_seed(params.seed)
        self._histology = histology_features(spots) if params.use_histology else None

    def embed(self, matrix: GeneMatrix | Tensor, name: str) -> Steps[Tensor]:
        count = self.params.components
        if not count:
            features = matrix.dense() if isinstance(matrix, GeneMatrix) else matrix
        elif isinstance(matrix, GeneMatrix):
            features = yield from part(spatial_components(matrix, self.graph, count), 0, 0.5)
        else:
            features = most_spatial(matrix, self.graph, count)
        if not features.std(dim=0).max() > 1e-6:
            raise InputError("Every spot has the same values, so there are no domains: check the matrix.")
        features = align_sections(features, self.graph, self._random)
        features = with_histology(radial_sqrt(features) if count else features, self._histology)
        training = self.device.run(partial(train, features, self.graph, self.params, self._random))
        embedding, self.losses[name] = yield from part(training, 0.5 if count else 0, 1)
        if not embedding.isfinite().all():
            raise InputError("Training diverged: lower the learning rate.")
        if self._rare is None:  # from the first round, which sees every gene
            self._rare = rare_features(embedding, self.graph) if count else torch.zeros(0)
        return with_rare(embedding, self._rare)

    def cluster(self, matrix: GeneMatrix | Tensor, name: str) -> Steps[Round]:
        embedding = yield from part(self.embed(matrix, name), 0, 0.7)
        if self.params.auto_domains and self.stability is None:
            steps = measure_stability(embedding, self.graph, self.params, self._random)
            self.stability = yield from part(steps, 0.7, 0.9)
            self.params = self.params.model_copy(update={"n_domains": self.stability.suggestion})
        yield Progress("Fitting mixtures", 0.9)
        ensemble = Ensemble(embedding, self.graph, self.params)
        votes = ensemble.vote(self.params.n_domains, self._random)
        labels = ensemble.label_all(consensus(votes), votes)[0]
        return Round(embedding, votes, labels.numpy())

    def conclude(self, rounds: list[Round], imputed_embedding: Tensor | None = None) -> Conclusion:
        """The last mixture starts from the consensus of every round, where the preset has one."""
        params, is_single = self.params, self.params.mixtures == 1
        if is_single:
            embedding = rounds[-1].embedding if imputed_embedding is None else imputed_embedding
        else:
            # The imputed embedding mostly restates this cut, so it would not serve for another.
            side_by_side = [each.embedding / each.embedding.std(dim=0).norm() for each in rounds]
            embedding = principal_components(torch.cat(side_by_side, dim=1), _SAVED_WIDTH)
        ensemble = Ensemble(embedding, self.graph, params)
        if is_single:
            votes = ensemble.vote(params.n_domains, self._random)
        else:
            votes = Votes.pooled([each.votes for each in rounds])
        labels, support = ensemble.label_all(consensus(votes), votes)
        if imputed_embedding is not None:
            memberships = Ensemble(imputed_embedding, self.graph, params).refine(labels)
            support = memberships if is_single else support
            refined = likeliest(memberships)
            # Eq. 7 can turn depth into a pattern, so the last mixture may move borders but not redraw the map.
            if len(refined.unique()) == len(labels.unique()) and (refined != labels).float().mean() <= _MOST_MOVED:
                labels = refined
        return Conclusion(labels.numpy(), ensemble.confidence(labels, support), embedding.numpy(), rounds[0].labels)
