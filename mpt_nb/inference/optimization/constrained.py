"""Likelihood-ratio tests and profile-likelihood limits of a smooth function of the parameters.

Both are constrained maxima: of the log-likelihood where the function has its null value, and of
the function where ΔG² is at most a critical value. They are found by the augmented Lagrangian
method (Nocedal & Wright, 2006, chapter 17) from several starts. The code runs on NumPy arrays, as
each function would otherwise need a compilation of its own.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from mpt_nb.inference.optimization import bfgs
from mpt_nb.likelihoods import likelihood
from mpt_nb.likelihoods.likelihood import ModelArrays

PerProblem = Float[np.ndarray, " problem"]
Theta = Float[np.ndarray, "parameter search"]
Indices = Int[np.ndarray, " search"]
# From θ and each search's problem to the function's value and its gradient in θ.
ParameterFunction = Callable[[Theta, Indices], tuple[np.ndarray, Theta]]
# From a point's log-likelihood loss, its function value and its index to the objective and its
# derivatives by those two.
_Objective = Callable[[np.ndarray, np.ndarray, Indices], tuple[np.ndarray, ...]]

_PENALTY = 20.0  # for constraints that are measured in standard errors
_MAX_MULTIPLIER_UPDATES, _MAX_BFGS_STEPS = 20, 400
_BFGS_TOLERANCE, _CONSTRAINT_TOLERANCE = 1e-7, 1e-3
_MAX_LOSS = 1000.0  # beyond this loss of log-likelihood, a p value is 0 in floating point
_MAX_FINITE_LIMIT = 1e9
_PENALTY_GROWTH = 10  # applied unless the violation fell by the factor _MIN_VIOLATION_DECREASE
_MIN_VIOLATION_DECREASE = 4
_MIN_Z = 1e-9  # the derivative of the penalty divides by z
_WARM_START_BOUNDS = (0.01, 0.99)  # of θ, for the search that starts at the estimates
_COMPACTION_FRACTION = 0.25  # finished searches leave the batch once they make up this fraction


@dataclass(frozen=True)
class ProfileProblems:
    """A function of the parameters of one model, for each of several data sets.

    `estimates` are the global maxima. They may be NaN where a parameter is unidentified.
    """

    model_arrays: ModelArrays
    counts: Float[np.ndarray, "category problem"]
    estimates: Float[np.ndarray, "parameter problem"]
    function: ParameterFunction
    start_count: int

    def compute_delta_g_squared(self, null_value: float) -> PerProblem:
        """Return ΔG² of the best fit in which the function equals `null_value`."""
        search = _ConstrainedSearch(self)
        scale = self.scale[search.problems]
        penalty, shift = np.full(len(scale), _PENALTY), np.zeros(len(scale))

        def compute_objective(
            loss: np.ndarray, value: np.ndarray, indices: Indices
        ) -> tuple[np.ndarray, ...]:
            residual = (value - null_value) / scale[indices] + shift[indices]
            multiplier = penalty[indices] * residual
            return (
                -loss - multiplier * residual / 2,
                -np.ones_like(loss),
                -multiplier / scale[indices],
            )

        indices = np.arange(len(scale))
        constrained_loss, previous = np.empty(len(scale)), np.full(len(scale), np.inf)
        for _ in range(_MAX_MULTIPLIER_UPDATES):
            loss, value = search.maximize_objective(compute_objective, indices)
            violation = (value - null_value) / scale[indices]
            # The value of the augmented Lagrangian is accurate to the second order.
            constrained_loss[indices] = loss + penalty[indices] * violation * (
                shift[indices] + violation / 2
            )
            growth = np.where(
                np.abs(violation) > previous[indices] / _MIN_VIOLATION_DECREASE, _PENALTY_GROWTH, 1
            )
            shift[indices] = (shift[indices] + violation) / growth
            penalty[indices] *= growth
            previous[indices] = np.abs(violation)
            indices = indices[(np.abs(violation) > _CONSTRAINT_TOLERANCE) & (loss < _MAX_LOSS)]
            if not len(indices):
                break
        return 2 * np.fmin.reduce(constrained_loss.reshape(self.start_count, -1)).clip(min=0)

    def compute_limits(self, critical_z: float) -> Float[np.ndarray, "2 problem"]:
        """Return the lowest and the highest value with √ΔG² ≤ `critical_z`."""
        search = _ConstrainedSearch(self, repetitions=2, curvature=_PENALTY)
        side = np.repeat([-1, 1], len(search.problems) // 2)
        scale, centre = self.scale[search.problems], self.values[search.problems]
        threshold = np.full(len(scale), critical_z)

        def compute_objective(
            loss: np.ndarray, value: np.ndarray, indices: Indices
        ) -> tuple[np.ndarray, ...]:
            # Under arcsinh, the pole of a ratio cannot outweigh the penalty.
            distance, z = (
                side[indices] * (value - centre[indices]) / scale[indices],
                np.sqrt(2 * loss),
            )
            excess = np.maximum(z - threshold[indices], 0)
            return (
                np.arcsinh(distance) - _PENALTY * excess**2 / 2,
                -_PENALTY * excess / np.maximum(z, _MIN_Z),
                side[indices] / (scale[indices] * np.hypot(1, distance)),
            )

        indices = np.arange(len(scale))
        limits = centre.copy()
        for _ in range(_MAX_MULTIPLIER_UPDATES):
            loss, value = search.maximize_objective(compute_objective, indices)
            z = np.sqrt(2 * loss)
            violation, excess = z - critical_z, np.maximum(z - threshold[indices], 0)
            # The Lagrange multiplier gives the profile's slope, for a final linear correction.
            slope = _PENALTY * excess * np.hypot(scale[indices], value - centre[indices])
            is_solved = (np.abs(violation) < _CONSTRAINT_TOLERANCE) | (excess == 0)
            limits[indices[is_solved]] = (value - side[indices] * slope * violation)[is_solved]
            threshold[indices] -= violation
            # A search far outside the interval is at a local maximum that is too low.
            indices = indices[~is_solved & (threshold[indices] > 0)]
            if not len(indices):
                break
        outermost = np.fmax.reduce((side * limits).reshape(2, self.start_count, -1), axis=1)
        return np.array([[-1], [1]]) * np.where(outermost > _MAX_FINITE_LIMIT, np.inf, outermost)

    @cached_property
    def maxima(self) -> tuple[Float[np.ndarray, "parameter problem"], PerProblem]:
        """The estimates, completed where they are NaN, and their log-likelihoods."""
        theta = np.nan_to_num(self.estimates, nan=0.5)
        incomplete = np.flatnonzero(np.isnan(self.estimates).any(axis=0))
        if len(incomplete):
            counts = np.tile(self.counts[:, incomplete], self.start_count)
            t, inverse_hessian = _initialize_searches(
                self.model_arrays, counts, theta[:, incomplete], self.start_count
            )
            point = _run_bfgs(
                lambda indices, t: bfgs.evaluate_log_likelihood(
                    self.model_arrays, counts[:, indices], t
                ),
                t,
                inverse_hessian,
                np.arange(counts.shape[1]),
            )
            best = point.objective.reshape(self.start_count, -1).argmax(axis=0)
            indices = best * len(incomplete) + np.arange(len(incomplete))
            theta[:, incomplete] = bfgs.convert_to_theta(point.t[:, indices])[0]
        probabilities = likelihood.compute_category_probabilities(
            self.model_arrays, theta, 1 - theta
        )
        return theta, likelihood.compute_log_likelihood(self.counts, probabilities)

    @cached_property
    def values(self) -> PerProblem:
        """The function's value at each problem's maximum."""
        theta = bfgs.convert_to_theta(bfgs.convert_to_coordinates(self.maxima[0]))[0]
        return self.function(theta, np.arange(theta.shape[1]))[0]

    @cached_property
    def scale(self) -> PerProblem:
        """The function's standard error if the paths were observed, which is never 0."""
        theta = self.maxima[0]
        _, successes, failures = likelihood.compute_expected_counts(
            self.model_arrays, self.counts, theta, 1 - theta
        )
        trial_counts = successes + failures + 1
        theta = (successes + 0.5) / trial_counts
        gradient = self.function(theta, np.arange(theta.shape[1]))[1]
        variance = (gradient**2 * theta * (1 - theta) / trial_counts).sum(axis=0)
        return np.where(variance > 0, np.sqrt(variance), trial_counts.max(axis=0) ** -0.5)


class _ConstrainedSearch:
    """A local search for each start of each problem, which each maximization resumes."""

    def __init__(
        self, problems: ProfileProblems, repetitions: int = 1, curvature: float = 1.0
    ) -> None:
        """`curvature` is that of the objective, as a multiple of the log-likelihood's."""
        (theta, log_likelihood), start_count = problems.maxima, problems.start_count
        self.problems = np.tile(np.arange(theta.shape[1]), start_count * repetitions)
        self._model_arrays, self._function = problems.model_arrays, problems.function
        self._counts = problems.counts[:, self.problems]
        self._max_log_likelihood = log_likelihood[self.problems]
        initial = _initialize_searches(
            self._model_arrays, np.tile(problems.counts, start_count), theta, start_count
        )
        self._t, self._inverse_hessian = (np.tile(array, repetitions) for array in initial)
        self._inverse_hessian /= curvature

    def maximize_objective(
        self, objective: _Objective, indices: Indices
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the loss of log-likelihood and the function's value at each search's maximum."""

        def evaluate_objective(indices: Indices, t: np.ndarray) -> bfgs.EvaluatedPoint:
            loss, loss_gradient, value, value_gradient = self._evaluate_loss_and_value(t, indices)
            total, by_loss, by_value = objective(loss, value, indices)
            total = np.where(np.isfinite(total), total, -np.inf)
            return bfgs.EvaluatedPoint(
                t, total, by_loss * loss_gradient + by_value * value_gradient
            )

        self._t[:, indices] = _run_bfgs(
            evaluate_objective, self._t, self._inverse_hessian, indices
        ).t
        loss, _, value, _ = self._evaluate_loss_and_value(self._t[:, indices], indices)
        return loss, value

    def _evaluate_loss_and_value(self, t: np.ndarray, indices: Indices) -> tuple[np.ndarray, ...]:
        point = bfgs.evaluate_log_likelihood(self._model_arrays, self._counts[:, indices], t)
        theta, _, derivative = bfgs.convert_to_theta(t)
        value, gradient = self._function(theta, self.problems[indices])
        loss = np.maximum(self._max_log_likelihood[indices] - point.objective, 0)
        return loss, -point.gradient, value, gradient * derivative


def _initialize_searches(
    model_arrays: ModelArrays,
    counts: np.ndarray,
    theta: Float[np.ndarray, "parameter problem"],
    start_count: int,
) -> tuple[Theta, np.ndarray]:
    """Return the coordinates and inverse Hessians at `theta`, and then at the fixed starts."""
    extra_starts = bfgs.get_starting_values(len(theta))[:, 1:start_count].repeat(
        theta.shape[1], axis=1
    )
    starts = np.hstack([theta.clip(*_WARM_START_BOUNDS), extra_starts])
    _, successes, failures = likelihood.compute_expected_counts(
        model_arrays, counts, starts, 1 - starts
    )
    t = bfgs.convert_to_coordinates(starts)
    return t, bfgs.estimate_inverse_hessian(t, successes + failures)


def _run_bfgs(
    evaluate: Callable[[Indices, np.ndarray], bfgs.EvaluatedPoint],
    t: np.ndarray,
    inverse_hessian: np.ndarray,
    indices: Indices,
) -> bfgs.EvaluatedPoint:
    """Return the maxima of the searches at `indices`, and update `inverse_hessian` in place."""
    state = bfgs.initialize_state(t[:, indices], inverse_hessian[..., indices])
    result = bfgs.EvaluatedPoint(*(np.empty_like(state_field) for state_field in state.point))
    active = np.arange(len(indices))
    with np.errstate(all="ignore"):
        while len(active):
            state = bfgs.take_step(state, partial(evaluate, indices[active]), _BFGS_TOLERANCE)
            is_done = state.converged | (state.step_count >= _MAX_BFGS_STEPS)
            if is_done.sum() < _COMPACTION_FRACTION * len(active):
                continue
            for result_field, state_field in zip(result, state.point, strict=True):
                result_field[..., active] = state_field
            inverse_hessian[..., indices[active[is_done]]] = state.inverse_hessian[..., is_done]
            active = active[~is_done]
            remaining: list[Any] = [
                bfgs.EvaluatedPoint(*(state_field[..., ~is_done] for state_field in state.point))
            ]
            remaining += [state_field[..., ~is_done] for state_field in state[1:-1]]
            state = bfgs.BFGSState._make([*remaining, state.step_count])
    return result
