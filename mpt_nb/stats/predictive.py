"""Posterior predictive checks: T1 for the mean counts and T2 for their covariances (Klauer, 2010).

The p values are posterior predictive p values (Gelman, Meng & Stern, 1996).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, Num
from scipy import special

from mpt_nb.models.model import Model
from mpt_nb.stats import multinomial
from mpt_nb.stats.estimates import clip_tail_probability

T1_PEARSON = "T1 Pearson"
_PARTICIPANT_T1 = "participant T1"
_MAX_CHUNK_SIZE = 2**14  # draws × units, so that a chunk fits in the CPU cache
_TIE_TOLERANCE = 1e-12
_MIN_VARIANCE = 1e-12  # a count with a smaller variance is constant


class PredictiveCheck(NamedTuple):
    """The observed discrepancy `value`, averaged over the draws, and its predictive `p`."""

    value: np.ndarray
    p: np.ndarray


def sum_comparisons(observed: np.ndarray, replicated: np.ndarray) -> np.ndarray:
    """Return the sum of `observed` over the draws, and the count of larger `replicated` values."""
    return np.sum([observed, replicated > observed + _TIE_TOLERANCE], axis=1)


def build_check(sums: np.ndarray, draw_count: int) -> PredictiveCheck:
    """Convert the `sums` of `sum_comparisons` over `draw_count` draws to a mean and a p value."""
    return PredictiveCheck(
        sums[0] / draw_count, clip_tail_probability(sums[1] / draw_count, draw_count)
    )


def run_predictive_checks(
    model: Model,
    counts: Num[np.ndarray, "unit category"],
    log_odds: Float[np.ndarray, "parameter draw unit"],
    participant_offsets: Int[np.ndarray, " participant"] | None,
    rng: np.random.Generator,
    on_progress: Callable[[float], None],
) -> tuple[dict[str, PredictiveCheck], PredictiveCheck, Float[np.ndarray, "draw category"]]:
    """Compare `counts` with one replicated data set for each posterior draw in `log_odds`.

    Args:
        participant_offsets: The index of each participant's first unit, or None if each unit is a
            participant.
        on_progress: Called with the completed fraction of the draws.

    Returns:
        The group-level checks by name, each participant's T1, and the replicated counts summed
        over the participants. T2 is omitted if there is only one participant.
    """

    def sum_by_participant(values: np.ndarray) -> np.ndarray:
        if participant_offsets is None:
            return values
        return np.add.reduceat(values, participant_offsets, axis=-2)

    draw_count, observed = log_odds.shape[1], sum_by_participant(counts.astype(float))
    trial_counts, replicated_totals = multinomial.count_trials_per_tree(model, counts), []
    sums: dict[str, np.ndarray] = {}
    draws_per_chunk = max(1, _MAX_CHUNK_SIZE // len(counts))
    for start in range(0, draw_count, draws_per_chunk):
        on_progress(start / draw_count)
        chunk = log_odds[:, start : start + draws_per_chunk].astype(float)
        probabilities = multinomial.compute_category_probabilities(
            model, special.expit(chunk), special.expit(-chunk)
        )
        expected_by_unit = trial_counts * probabilities
        expected = sum_by_participant(expected_by_unit)
        replicated = sum_by_participant(
            multinomial.sample_counts(model, counts, probabilities, rng)
        )
        replicated_totals.append(replicated.sum(axis=1))
        data_sets = (observed[None], replicated)
        mean_counts, mean_expected = [n.mean(axis=1) for n in data_sets], expected.mean(axis=1)
        discrepancies = {
            _PARTICIPANT_T1: [multinomial.compute_g_squared(n, expected) for n in data_sets],
            "T1": [multinomial.compute_g_squared(n, mean_expected) for n in mean_counts],
            T1_PEARSON: [multinomial.compute_pearson(n, mean_expected) for n in mean_counts],
        }
        if len(observed) > 1:
            implied_covariance = _compute_implied_covariance(
                model, expected, expected_by_unit.mT @ probabilities
            )
            discrepancies["T2"] = [
                _compute_t2(_compute_sample_covariance(n), implied_covariance) for n in data_sets
            ]
        for name, pair in discrepancies.items():
            sums[name] = sums.get(name, 0) + sum_comparisons(*pair)
    checks = {name: build_check(pair, draw_count) for name, pair in sums.items()}
    participant_check = checks.pop(_PARTICIPANT_T1)
    return checks, participant_check, np.concatenate(replicated_totals)


def _compute_sample_covariance(
    counts: Float[np.ndarray, "draw participant category"],
) -> np.ndarray:
    centered = counts - counts.mean(axis=1, keepdims=True)
    return centered.mT @ centered / (counts.shape[1] - 1)


def _compute_implied_covariance(
    model: Model, expected: np.ndarray, cross_products: np.ndarray
) -> np.ndarray:
    """Return the covariance of the `expected` counts plus the mean multinomial covariance.

    `cross_products` holds Σ N p_j p_k over the units, for each draw and pair of categories. The
    multinomial term has the weight (n − 1)/n for n participants.
    """
    participant_count, category_count = expected.shape[1:]
    diagonal = expected.sum(axis=1)[..., None] * np.eye(category_count)
    multinomial_covariance = (
        diagonal - multinomial.get_same_tree_mask(model) * cross_products
    ) / participant_count
    weight = (participant_count - 1) / participant_count
    return _compute_sample_covariance(expected) + weight * multinomial_covariance


def _compute_t2(
    covariance: np.ndarray, implied_covariance: np.ndarray
) -> Float[np.ndarray, " draw"]:
    """Return Σ (s_jk − σ_jk)²/√(σ_jj σ_kk), to which a constant count contributes 0."""
    variances = np.linalg.diagonal(implied_covariance)
    weights = np.where(variances > _MIN_VARIANCE, variances, np.inf) ** -0.5
    return np.einsum("djk,dj,dk->d", (covariance - implied_covariance) ** 2, weights, weights)
