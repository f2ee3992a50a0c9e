"""Counts that are Poisson about a rate which is itself gamma distributed. Both methods' estimates end in this.

The rate's `dispersion` is its variance over its squared mean. These work on numpy arrays and on tensors.
"""

from typing import Any, TypeVar

A = TypeVar("A", bound=Any)
_MIDDLING_DISPERSION = 0.3


def own_weight(expected: A, dispersion: Any) -> A:
    """In the posterior mean, the weight of the observed count. The expected count has the rest."""
    spread = dispersion * expected
    return spread / (1 + spread)


def dispersion_moments(counts: A, expected: A, axis: int) -> tuple[A, A]:
    """Two sums whose ratio estimates the dispersion, weighted so that a few large counts do not decide it."""
    weights = 1 / (1 + _MIDDLING_DISPERSION * expected) ** 2
    return (weights * ((counts - expected) ** 2 - counts)).sum(axis), (weights * expected**2).sum(axis)
