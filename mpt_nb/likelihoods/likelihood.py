"""The multinomial likelihood of an MPT model, its derivatives and its EM update.

The functions accept NumPy and JAX arrays, so they run inside compiled functions and, where
compiling would take longer than the computation, directly in NumPy. The last axis is a batch of
participants, chains, starting values or simulated samples.
"""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Inexact, Int, Num

Array = Any  # a NumPy or a JAX array

# Added to a probability before division or a logarithm, so that an impossible category with a
# count of 0 contributes 0. Its square does not underflow.
PROBABILITY_FLOOR = 1e-150
COMPLEX_STEP_SIZE = 1e-30  # for complex-step derivatives (Squire & Trapp, 1998)


class ModelArrays(NamedTuple):
    """A model as sums of monomials, the distinct products Π θ^a (1 − θ)^b among its paths."""

    factors: Int[Array, "depth monomial"]  # rows of [θ; 1 − θ; 1] that multiply to each monomial
    weights: Float[Array, "category monomial"]
    powers: Float[Array, "outcome monomial"]  # the exponents a of θ, stacked on b of 1 − θ

    @property
    def parameter_count(self) -> int:
        return len(self.powers) // 2


class ExpectedCounts(NamedTuple):
    """The category probabilities, and each parameter's expected successes and failures.

    The expectations are conditional on the observed counts.
    """

    probabilities: Inexact[Array, "category batch"]
    successes: Inexact[Array, "parameter batch"]
    failures: Inexact[Array, "parameter batch"]


def _evaluate_monomials(
    model_arrays: ModelArrays,
    theta: Inexact[Array, "parameter batch"],
    theta_complement: Inexact[Array, "parameter batch"],
) -> Inexact[Array, "monomial batch"]:
    xp = theta.__array_namespace__()
    factor_table = xp.concat([theta, theta_complement, xp.ones_like(theta[:1])])
    product = xp.take(factor_table, model_arrays.factors[0], axis=0, mode="clip")
    for rows in model_arrays.factors[1:]:
        product = product * xp.take(factor_table, rows, axis=0, mode="clip")
    return product


def compute_category_probabilities(
    model_arrays: ModelArrays,
    theta: Inexact[Array, "parameter batch"],
    theta_complement: Inexact[Array, "parameter batch"],
) -> Inexact[Array, "category batch"]:
    """Return each category's probability.

    `theta_complement` is 1 − θ, passed separately to preserve precision near θ = 1.
    """
    return model_arrays.weights @ _evaluate_monomials(model_arrays, theta, theta_complement)


def compute_expected_counts(
    model_arrays: ModelArrays,
    counts: Num[Array, "category batch"],
    theta: Inexact[Array, "parameter batch"],
    theta_complement: Inexact[Array, "parameter batch"],
) -> ExpectedCounts:
    """Return the expected successes and failures: the E step of EM (Hu & Batchelder, 1994).

    The gradient of the log-likelihood is successes/θ − failures/(1 − θ).
    """
    monomials = _evaluate_monomials(model_arrays, theta, theta_complement)
    category_probabilities = model_arrays.weights @ monomials
    outcome_counts = model_arrays.powers @ (
        monomials
        * (model_arrays.weights.T @ (counts / (category_probabilities + PROBABILITY_FLOOR)))
    )
    return ExpectedCounts(
        category_probabilities,
        outcome_counts[: model_arrays.parameter_count],
        outcome_counts[model_arrays.parameter_count :],
    )


def compute_log_likelihood(
    counts: Num[Array, "category batch"], category_probabilities: Inexact[Array, "category batch"]
) -> Float[Array, " batch"]:
    """Return Σ n log p over the categories, without the multinomial constant."""
    xp = category_probabilities.__array_namespace__()
    return xp.sum(counts * xp.log(category_probabilities + PROBABILITY_FLOOR), axis=0)


def take_em_step(
    model_arrays: ModelArrays,
    counts: Num[Array, "category batch"],
    theta: Inexact[Array, "parameter batch"],
    pseudo_counts: tuple[Array, Array] = (0.0, 0.0),
) -> tuple[Inexact[Array, "parameter batch"], Inexact[Array, "parameter batch"]]:
    """Return θ after one EM step, and each parameter's expected number of trials.

    `pseudo_counts` are added to the expected successes and failures.
    """
    _, successes, failures = compute_expected_counts(model_arrays, counts, theta, 1 - theta)
    successes, failures = successes + pseudo_counts[0], failures + pseudo_counts[1]
    # A parameter without expected trials keeps its value.
    return (successes + PROBABILITY_FLOOR * theta) / (
        successes + failures + PROBABILITY_FLOOR
    ), successes + failures


def compute_score_and_information(
    model_arrays: ModelArrays,
    counts: Num[np.ndarray, "category batch"],
    theta: Float[np.ndarray, "parameter batch"],
) -> tuple[Float[np.ndarray, "parameter batch"], Float[np.ndarray, "batch parameter parameter"]]:
    """Return the log-likelihood's gradient in θ and its negative Hessian, by complex steps.

    Only the entries of parameters strictly between 0 and 1 are meaningful.
    """
    is_interior = (theta > 0) & (theta < 1)
    information_rows = []
    for direction in np.eye(len(theta)):
        point = theta + COMPLEX_STEP_SIZE * 1j * direction[:, None] * is_interior
        _, successes, failures = compute_expected_counts(model_arrays, counts, point, 1 - point)
        divisor = np.where(is_interior, point, 0.5)
        score = successes / divisor - failures / (1 - divisor)
        information_rows.append(-score.imag / COMPLEX_STEP_SIZE)
    return score.real, np.transpose(information_rows, (2, 0, 1))
