"""How well one gene's map predicts counts that were hidden from it, in a few plain words."""

from collections.abc import Callable

import numpy as np

HIDDEN_SHARE = 0.2
_FEWEST_COUNTS = 50
_CLEAR_Z = 2.5
_EVEN_SHARE = 0.01
"""Mixed into every map, so that one molecule where none was expected does not decide the score."""
_STRENGTHS = {1.3: "A strong pattern", 1.05: "A clear pattern", 0.0: "A faint pattern"}


def judge_map(
    counts: np.ndarray, depth: np.ndarray, estimate: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
) -> str:
    """`estimate` turns the visible counts into the map, and into the same without each spot's own count."""
    if (total := int(counts.sum())) < _FEWEST_COUNTS:
        return f"Too few counts to trust a map: {total} in the whole sample."
    detected, hidden = np.flatnonzero(counts), np.zeros_like(counts)
    hidden[detected] = np.random.default_rng(0).binomial(counts[detected].astype(np.int64), HIDDEN_SHARE)
    even = depth / depth.sum()
    whole, from_others = (
        np.log((1 - _EVEN_SHARE) * each / max(each.sum(), 1e-20) / even + _EVEN_SHARE)
        for each in estimate(counts - hidden)
    )
    # A pattern is what other spots can tell of a spot. One that only varies from spot to spot is none.
    by_spot = (hidden - hidden.sum() * even) * (from_others - even @ from_others)
    times, times_from_others = (np.exp(hidden @ each / max(1, hidden.sum())) for each in (whole, from_others))
    if from_others.std() < 1e-3 or by_spot.sum() <= _CLEAR_Z * np.sqrt(by_spot @ by_spot) or times < 1.005:
        return "No clear pattern: where this gene is cannot be predicted from the rest of the sample."
    strength = next(words for least, words in _STRENGTHS.items() if min(times, times_from_others) >= least)
    return f"{strength}: the map predicts hidden counts {times:.2f} times as well as an even one."
