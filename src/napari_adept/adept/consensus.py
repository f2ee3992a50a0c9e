"""One labelling from the votes of many mixtures."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from napari_adept.adept.mixture import indicator, likeliest

_STARTS = 3
_PASSES = 3


@dataclass(frozen=True)
class Votes:
    """Fits x sampled spots."""

    domains: Tensor
    clusters: Tensor
    """Before merging."""

    @classmethod
    def pooled(cls, rounds: Sequence["Votes"]) -> "Votes":
        return cls(torch.cat([votes.domains for votes in rounds]), torch.cat([votes.clusters for votes in rounds]))

    @property
    def one_hot(self) -> Tensor:
        return indicator(self.domains, int(self.domains.max()) + 1)


def consensus(votes: Votes) -> Tensor:
    """Match every fit's domains to those of the most typical fit, and let the majority decide each spot.

    Clustering the votes instead can make a domain of the very spots that the fits dispute.
    Domains are numbered from the largest.
    """
    one_hot = votes.one_hot
    typical = adjusted_rand(overlaps(one_hot, one_hot)).mean(dim=1).argsort(descending=True, stable=True)
    outcomes = torch.stack([_majority(one_hot[fit], one_hot) for fit in typical[:_STARTS]])
    best = outcomes[adjusted_rand(overlaps(outcomes, one_hot)).mean(dim=1).argmax()]
    return likeliest(best[best.sum(dim=1).argsort(descending=True, stable=True)])


def _majority(reference: Tensor, one_hot: Tensor) -> Tensor:
    for _ in range(_PASSES):
        tally = reference / 2  # breaks ties
        for members, table in zip(one_hot, overlaps(reference[None], one_hot)[0].numpy()):
            tally += members[linear_sum_assignment(table, maximize=True)[1]]
        elected = indicator(likeliest(tally)[None], len(reference))[0]
        if elected.any(dim=1).sum() < reference.any(dim=1).sum():
            break
        reference = elected
    return reference


def overlaps(first: Tensor, second: Tensor) -> Tensor:
    """The contingency table of every fit in `first` with every fit in `second`."""
    counts = first.flatten(0, 1) @ second.flatten(0, 1).T
    return counts.view(*first.shape[:2], *second.shape[:2]).transpose(1, 2).double()


def adjusted_rand(tables: Tensor) -> Tensor:
    """The ARI of many contingency tables at once."""

    def pairs(counts: Tensor) -> Tensor:
        return (counts * (counts - 1)).sum(dim=-1)

    both, rows, columns = pairs(tables.flatten(-2)), pairs(tables.sum(dim=-1)), pairs(tables.sum(dim=-2))
    chance = rows * columns / pairs(tables.sum(dim=(-1, -2))[..., None])
    return ((both - chance) / ((rows + columns) / 2 - chance)).nan_to_num(1.0)


def vote_shares(labels: Tensor, votes: Votes) -> Tensor:
    """Domains x spots: averaged over the fits, the share of a spot's fellow members that is in each domain."""
    one_hot = votes.one_hot.flatten(0, 1)
    overlap = indicator(labels[None], int(labels.max()) + 1)[0] @ one_hot.T
    return overlap / overlap.sum(dim=0).clamp(min=1) @ one_hot / len(votes.domains)
