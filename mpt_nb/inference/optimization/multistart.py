"""Multistart search for the global maximum of the likelihood, for batches of data sets.

The starting values are a fixed list, so no result depends on a seed.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from mpt_nb.inference.optimization.bfgs import get_starting_values
from mpt_nb.inference.optimization.local_search import LocalOptima, maximize_locally
from mpt_nb.likelihoods import likelihood
from mpt_nb.likelihoods.likelihood import ModelArrays

LOG_LIKELIHOOD_TOLERANCE = 1e-6  # log-likelihoods this close count as the same maximum
IDENTIFIABILITY_TOLERANCE = 0.01  # a range this wide at the maximum means unidentified
STRICT_TOLERANCE = 1e-12  # of the log-likelihood, for the final search on observed data
SEARCH_TOLERANCE = 1e-8  # for multistart searches and simulated data
_PROFILE_TOLERANCE = 1e-9  # for searches with a fixed parameter
_TIE_TOLERANCE = 1e-10  # starts whose log-likelihoods are this close are tied
_MIN_INCREASE = 1e-9  # of the log-likelihood, for a candidate to replace the best optimum
_SUBSTANTIAL_INCREASE = 1e-4  # an increase that justifies another round of starts
_RELATIVE_ROUNDING_ERROR = 1e-14  # of a log-likelihood
_THETA_EPSILON = 1e-9  # a negligible difference in θ
_BOUNDARY_DISTANCE = 1e-4  # θ this close to 0 or 1 may be on the boundary
_NEGLIGIBLE_COUNT = 1e-3  # an expected count below this is treated as 0
_RESTART_BOUNDS = (0.02, 0.98)  # of θ, when inactive parameters are restarted
_WARM_START_BOUNDS = (0.01, 0.99)  # of θ, when a search starts from another optimum
_STARTS_PER_PARAMETER, _MIN_STARTS, _MAX_STARTS = 16, 64, 256  # besides the central start
_MAX_REFIT_STARTS = 63
_FIRST_ROUND_STARTS = 3  # the central start and one pair

Counts = Float[np.ndarray, "category data_set"]
Theta = Float[np.ndarray, "parameter data_set"]


class GlobalMaximum(NamedTuple):
    """The maximum-likelihood estimates of each data set, and the local optima of all starts."""

    theta: Theta
    log_likelihood: Float[np.ndarray, " data_set"]
    multistart_optima: LocalOptima  # the optimum from each start, with the axes (start, data_set)


def maximize_from_starts(
    model_arrays: ModelArrays,
    counts: Counts,
    start: Float[np.ndarray, "parameter start #data_set"],
    tolerance: float,
    is_free: Bool[np.ndarray, "parameter data_set"] | None = None,
) -> LocalOptima:
    """Return the local optimum for each start and data set.

    A last axis of length 1 in `start` broadcasts over the data sets.
    """
    shape = (len(start), start.shape[1], counts.shape[1])
    theta, log_likelihoods = maximize_locally(
        model_arrays,
        np.tile(counts, shape[1]),
        np.broadcast_to(start, shape).reshape(len(start), -1),
        tolerance,
        None if is_free is None else np.tile(is_free, shape[1]),
    )
    return LocalOptima(theta.reshape(shape), log_likelihoods.reshape(shape[1:]))


def _select_best_optima(optima: LocalOptima) -> LocalOptima:
    """Return each data set's best optimum, breaking ties by start index and not by rounding."""
    best_start = (
        optima.log_likelihood >= optima.log_likelihood.max(axis=0) - _TIE_TOLERANCE
    ).argmax(axis=0)
    data_set_indices = np.arange(len(best_start))
    return LocalOptima(
        optima.theta[:, best_start, data_set_indices],
        optima.log_likelihood[best_start, data_set_indices],
    )


def _update_best_optima(
    best: LocalOptima, indices: np.ndarray, candidates: LocalOptima
) -> Int[np.ndarray, " improved"]:
    """Replace the optima at `indices` of `best`, in place, by those `candidates` that are better.

    Return the indices whose log-likelihood increased by more than `_SUBSTANTIAL_INCREASE`.
    """
    increase = candidates.log_likelihood - best.log_likelihood[indices]
    is_better = increase > _MIN_INCREASE
    best.theta[:, indices[is_better]] = candidates.theta[:, is_better]
    best.log_likelihood[indices[is_better]] = candidates.log_likelihood[is_better]
    return indices[increase > _SUBSTANTIAL_INCREASE]


def _restart_inactive_parameters(
    model_arrays: ModelArrays, counts: Counts, best: LocalOptima, tolerance: float
) -> None:
    """Search again where a parameter has almost no expected trials, and update `best` in place.

    With D = 0 in a path D·d, the gradient in d is 0, although D > 0 may be better for another d. At
    D slightly above 0, the sign of that gradient selects the bound at which d restarts.
    """
    theta = np.clip(best.theta, _THETA_EPSILON, 1 - _THETA_EPSILON)
    _, successes, failures = likelihood.compute_expected_counts(
        model_arrays, counts, theta, 1 - theta
    )
    is_inactive = (successes + failures < _NEGLIGIBLE_COUNT) & (successes + failures > 0)
    start = np.where(is_inactive, successes / theta > failures / (1 - theta), theta)
    indices = np.flatnonzero(is_inactive.any(axis=0))
    _update_best_optima(
        best,
        indices,
        maximize_locally(
            model_arrays, counts[:, indices], start[:, indices].clip(*_RESTART_BOUNDS), tolerance
        ),
    )


def maximize_globally(
    model_arrays: ModelArrays, counts: Counts, parameter_count: int, start_count: int | None = None
) -> GlobalMaximum:
    """Return the global maximum of the likelihood for each data set in `counts`.

    The default `start_count` grows with `parameter_count`, which excludes padding.
    """
    start_count = start_count or 1 + int(
        np.clip(_STARTS_PER_PARAMETER * parameter_count, _MIN_STARTS, _MAX_STARTS)
    )
    multistart_optima = maximize_from_starts(
        model_arrays,
        counts,
        get_starting_values(model_arrays.parameter_count)[:, :start_count, None],
        SEARCH_TOLERANCE,
    )
    best = _select_best_optima(multistart_optima)
    _restart_inactive_parameters(model_arrays, counts, best, STRICT_TOLERANCE)
    best = maximize_locally(model_arrays, counts, best.theta, STRICT_TOLERANCE)
    return GlobalMaximum(
        round_to_boundary(model_arrays, counts, best.theta), best.log_likelihood, multistart_optima
    )


def find_identified_parameters(
    model_arrays: ModelArrays, counts: Counts, best: GlobalMaximum, rows: Int[np.ndarray, " row"]
) -> Bool[np.ndarray, "row data_set"]:
    """Return whether each data set identifies each of the parameters at the indices `rows`.

    A parameter is identified if its range over the points with the maximal log-likelihood is below
    `IDENTIFIABILITY_TOLERANCE`.
    """
    multistart_optima = best.multistart_optima
    min_log_likelihood = (
        best.log_likelihood
        - LOG_LIKELIHOOD_TOLERANCE
        - _RELATIVE_ROUNDING_ERROR * np.abs(best.log_likelihood)
    )
    equivalent_theta = np.where(
        multistart_optima.log_likelihood >= min_log_likelihood,
        multistart_optima.theta,
        best.theta[:, None],
    )
    lower, upper = equivalent_theta.min(axis=1), equivalent_theta.max(axis=1)
    lower, upper = np.minimum(lower, best.theta), np.maximum(upper, best.theta)
    # On a ridge, fixing a parameter away from the maximum does not lower the log-likelihood.
    for offset in IDENTIFIABILITY_TOLERANCE * np.array([0.5, -0.5, 1, -1]):
        parameter_indices, data_set_indices = np.nonzero(
            (upper - lower < IDENTIFIABILITY_TOLERANCE - _THETA_EPSILON)[rows]
        )
        parameter_indices = rows[parameter_indices]
        value = np.clip(best.theta[parameter_indices, data_set_indices] + offset, 0, 1)
        profile_optima = maximize_with_fixed_parameter(
            model_arrays,
            counts[:, data_set_indices],
            best.theta[:, data_set_indices],
            parameter_indices,
            value,
        )
        is_flat = profile_optima.log_likelihood >= min_log_likelihood[data_set_indices]
        flat_indices = parameter_indices[is_flat], data_set_indices[is_flat]
        lower[flat_indices] = np.minimum(lower[flat_indices], value[is_flat])
        upper[flat_indices] = np.maximum(upper[flat_indices], value[is_flat])
    return (upper - lower < IDENTIFIABILITY_TOLERANCE - _THETA_EPSILON)[rows]


def maximize_with_fixed_parameter(
    model_arrays: ModelArrays,
    counts: Counts,
    initial_theta: Theta,
    parameter_indices: Int[np.ndarray, " data_set"],
    value: Float[np.ndarray, " data_set"],
    extra_start_count: int = 2,
) -> LocalOptima:
    """Return each data set's maximum with the parameter at `parameter_indices` fixed at `value`.

    The search starts from `initial_theta` and from `extra_start_count` fixed starting values.
    """
    is_free = np.arange(len(initial_theta))[:, None] != parameter_indices
    extra_starts = np.repeat(
        get_starting_values(len(initial_theta))[:, 1 : 1 + extra_start_count, None],
        len(parameter_indices),
        axis=2,
    )
    start = np.concatenate([initial_theta.clip(*_WARM_START_BOUNDS)[:, None], extra_starts], axis=1)
    return _select_best_optima(
        maximize_from_starts(
            model_arrays,
            counts,
            np.where(is_free[:, None], start, value),
            _PROFILE_TOLERANCE,
            is_free,
        )
    )


def round_to_boundary(model_arrays: ModelArrays, counts: Counts, theta: Theta) -> Theta:
    """Round entries of `theta` within 1e-4 of 0 or 1 to that bound.

    An entry is rounded only if the expected count of the opposite outcome is below 1e-3.
    """
    _, successes, failures = likelihood.compute_expected_counts(
        model_arrays, counts, theta, 1 - theta
    )
    theta = np.where((theta < _BOUNDARY_DISTANCE) & (successes < _NEGLIGIBLE_COUNT), 0.0, theta)
    return np.where((theta > 1 - _BOUNDARY_DISTANCE) & (failures < _NEGLIGIBLE_COUNT), 1.0, theta)


def maximize_simulated_likelihoods(
    model_arrays: ModelArrays,
    counts: Counts,
    saturated_log_likelihood: Float[np.ndarray, " data_set"],
    group_indices: Int[np.ndarray, " data_set"],
) -> LocalOptima:
    """Return the global maximum for each of many simulated data sets, with adaptive multistart.

    A data set is finished when it reaches `saturated_log_likelihood`. Data sets with equal
    `group_indices` come from one generating distribution. The unfinished ones of a group get twice
    as many new starts in each round, until a round improves none of them.
    """
    starts = get_starting_values(model_arrays.parameter_count)[..., None]
    best = _select_best_optima(
        maximize_from_starts(model_arrays, counts, starts[:, :1], SEARCH_TOLERANCE)
    )
    _restart_inactive_parameters(model_arrays, counts, best, SEARCH_TOLERANCE)
    active, start_count = np.arange(len(group_indices)), 1
    while start_count < _MAX_REFIT_STARTS and len(active):
        active = active[
            best.log_likelihood[active]
            < saturated_log_likelihood[active] - LOG_LIKELIHOOD_TOLERANCE
        ]
        improved = []
        for pair_offset in range(start_count, 2 * start_count + 1, 2):
            candidates = maximize_from_starts(
                model_arrays,
                counts[:, active],
                starts[:, pair_offset : pair_offset + 2],
                SEARCH_TOLERANCE,
            )
            improved.append(_update_best_optima(best, active, _select_best_optima(candidates)))
        active = active[np.isin(group_indices[active], group_indices[np.concatenate(improved)])]
        start_count = 2 * start_count + 1
    if start_count > _FIRST_ROUND_STARTS:
        _restart_inactive_parameters(model_arrays, counts, best, SEARCH_TOLERANCE)
    return best
