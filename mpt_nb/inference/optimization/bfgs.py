"""BFGS with Armijo backtracking (Nocedal & Wright, 2006), vectorized over a batch of problems.

The functions accept NumPy and JAX arrays. The coordinates are t, where √θ = 2t/(1 + t²) and √(1 −
θ) = (1 − t²)/(1 + t²). On that scale θ = 0 and θ = 1 are interior points, so a maximum on the
boundary is smooth, and BFGS converges to it as fast as to any other.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from mpt_nb.likelihoods import likelihood
from mpt_nb.likelihoods.likelihood import PROBABILITY_FLOOR, Array, ModelArrays

_THETA_MARGIN = 1e-14  # the minimum of θ and 1 − θ, by which the gradient divides
_MAX_STEP_LENGTH = 0.25  # Euclidean, in the coordinates t
_MIN_STEP_SIZE = 1e-9  # a line search ends below this step size
_ARMIJO_CONSTANT = 1e-4  # the fraction of the predicted increase that a step must achieve
_MIN_CURVATURE_RATIO = 0.05  # of the predicted increase; below it the BFGS update is skipped
_BACKTRACKING_BOUNDS = (0.1, 0.5)  # for the factor that quadratic interpolation gives
_STEP_EXPANSION = 4  # after an accepted step with too little curvature
_RELATIVE_TOLERANCE = 1e-15  # the rounding error of the objective
_PSEUDO_TRIAL_COUNT = 0.1  # keeps the initial inverse Hessian finite
_START_PAIR_COUNT = 128


class EvaluatedPoint(NamedTuple):
    t: Float[Array, "parameter batch"]
    objective: Float[Array, " batch"]
    gradient: Float[Array, "parameter batch"]


class BFGSState(NamedTuple):
    point: EvaluatedPoint
    inverse_hessian: Float[Array, "parameter parameter batch"]
    direction: Float[Array, "parameter batch"]
    step_size: Float[Array, " batch"]
    converged: Bool[Array, " batch"]
    step_count: Array


@cache
def get_starting_values(parameter_count: int) -> Float[np.ndarray, "parameter start"]:
    """Return fixed starting values of θ: the centre, and then pairs of opposite points.

    Three pairs in four lie near corners. Local maxima are mostly on the faces of the parameter
    space, and such starts reach them far more often than uniform ones.
    """
    points = np.random.default_rng(0).uniform(0.05, 0.95, (parameter_count, _START_PAIR_COUNT))
    corners = 0.05 + 0.9 * (points > 0.5) + 0.04 * (points - 0.5)
    points = np.where(np.arange(_START_PAIR_COUNT) % 4 == 3, points, corners)
    pairs = np.stack([points, 1 - points], axis=-1).reshape(parameter_count, -1)
    return np.hstack([np.full((parameter_count, 1), 0.5), pairs])


def convert_to_coordinates(theta: Array) -> Array:
    """Return the unconstrained coordinates t, in [0, 1], of the probabilities `theta`."""
    xp = theta.__array_namespace__()
    return xp.sqrt(theta) / (1 + xp.sqrt(1 - theta))


def compute_square_roots(t: Array) -> tuple[Array, Array]:
    """Return √θ and √(1 − θ), up to their signs."""
    scale = 1 / (1 + t * t)
    return 2 * t * scale, (1 - t * t) * scale


def convert_to_theta(t: Array) -> tuple[Array, Array, Array]:
    """Return θ and 1 − θ, strictly between 0 and 1, and the derivative of θ by `t`."""
    sine, cosine = compute_square_roots(t)
    theta, complement = (x * x * (1 - 2 * _THETA_MARGIN) + _THETA_MARGIN for x in (sine, cosine))
    return theta, complement, 4 * sine * cosine / (1 + t * t)


def evaluate_log_likelihood(model_arrays: ModelArrays, counts: Array, t: Array) -> EvaluatedPoint:
    """Return the log-likelihood of `counts` and its gradient at the coordinates `t`."""
    theta, complement, derivative = convert_to_theta(t)
    probabilities, successes, failures = likelihood.compute_expected_counts(
        model_arrays, counts, theta, complement
    )
    gradient = (successes / theta - failures / complement) * derivative
    return EvaluatedPoint(t, likelihood.compute_log_likelihood(counts, probabilities), gradient)


def estimate_inverse_hessian(t: Array, trial_counts: Array, is_free: Array = True) -> Array:
    """Return the inverse information that `trial_counts` would give if the paths were observed."""
    xp = t.__array_namespace__()
    return xp.eye(len(t))[..., None] * (
        is_free * (1 + t * t) ** 2 / (16 * (trial_counts + _PSEUDO_TRIAL_COUNT))
    )


def initialize_state(t: Array, inverse_hessian: Array) -> BFGSState:
    """Return the state whose first step evaluates the objective at `t`."""
    xp = t.__array_namespace__()
    zero = xp.zeros_like(t)
    point = EvaluatedPoint(t, zero[0] - xp.inf, zero)
    return BFGSState(
        point,
        inverse_hessian,
        direction=zero,
        step_size=zero[0] + 1,
        converged=zero[0] > 0,
        step_count=xp.asarray(0),
    )


def take_step(
    state: BFGSState, evaluate: Callable[[Array], EvaluatedPoint], tolerance: Array
) -> BFGSState:
    """Accept or reject one candidate for each problem, and choose the next direction and step size.

    A problem has converged when its expected improvement is below `tolerance`.
    """
    current, inverse_hessian, direction, step_size, converged, step_count = state
    xp = direction.__array_namespace__()
    step = step_size * direction
    candidate = evaluate(current.t + step)
    gradient_change = current.gradient - candidate.gradient
    predicted_increase = _sum_products(current.gradient, step)
    actual_increase = candidate.objective - current.objective
    curvature = _sum_products(step, gradient_change)
    accepted = (actual_increase >= _ARMIJO_CONSTANT * predicted_increase) & ~converged
    has_positive_curvature = (
        accepted & (curvature > _MIN_CURVATURE_RATIO * predicted_increase) & (curvature > 0)
    )

    rho = xp.where(has_positive_curvature, 1 / curvature, 0)
    inverse_hessian_y = _sum_products(inverse_hessian, gradient_change[:, None])
    rank_two_term = rho * (
        (1 + rho * _sum_products(inverse_hessian_y, gradient_change)) * step / 2 - inverse_hessian_y
    )
    inverse_hessian = (
        inverse_hessian + step[:, None] * rank_two_term + rank_two_term[:, None] * step
    )

    point = EvaluatedPoint(
        *(xp.where(accepted, *pair) for pair in zip(candidate, current, strict=True))
    )
    direction = _sum_products(inverse_hessian, point.gradient[:, None])
    backtracking_factor = xp.clip(
        0.5 * predicted_increase / (predicted_increase - actual_increase + PROBABILITY_FLOOR),
        *_BACKTRACKING_BOUNDS,
    )
    step_size = xp.where(
        has_positive_curvature | (step_count == 0),
        1,
        step_size * xp.where(accepted, _STEP_EXPANSION, backtracking_factor),
    )
    max_step_size = _MAX_STEP_LENGTH * xp.sqrt(
        1 / (_sum_products(direction, direction) + PROBABILITY_FLOOR)
    )
    step_size = xp.minimum(step_size, max_step_size)
    expected_improvement = _sum_products(point.gradient, direction) * xp.maximum(step_size, 1)
    converged = converged | (step_size < _MIN_STEP_SIZE)
    converged = converged | (
        expected_improvement < tolerance + _RELATIVE_TOLERANCE * xp.abs(point.objective)
    )
    return BFGSState(point, inverse_hessian, direction, step_size, converged, step_count + 1)


def _sum_products(left: Array, right: Array) -> Array:
    return (left * right).sum(axis=0)
