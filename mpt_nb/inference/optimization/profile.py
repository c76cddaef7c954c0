"""Profile-likelihood confidence intervals of single parameters, by bisection."""

import numpy as np
from jaxtyping import Float, Int

from mpt_nb.inference.optimization.multistart import (
    Counts,
    GlobalMaximum,
    maximize_with_fixed_parameter,
)
from mpt_nb.likelihoods.likelihood import ModelArrays

_MAX_BISECTIONS = 60
_RELATIVE_BRACKET_WIDTH = 0.03  # in θ and in √ΔG², below which bisection ends
_MIN_BRACKET_WIDTH = 1e-10


def compute_profile_limits(
    model_arrays: ModelArrays,
    counts: Counts,
    maximum: GlobalMaximum,
    rows: Int[np.ndarray, " row"],
    critical_z: float,
    extra_start_count: int,
) -> Float[np.ndarray, "2 row data_set"]:
    """Return the lowest and highest value with √ΔG² ≤ `critical_z` of each parameter in `rows`.

    Each constrained search starts from the last optimum inside the interval, and from
    `extra_start_count` fixed starting values.
    """
    # Other local optima may lie inside the interval, so bisection starts from the outermost one.
    theta = np.concatenate([maximum.theta[:, None], maximum.multistart_optima.theta], axis=1)
    start_z = _compute_root_deviance(
        maximum.log_likelihood
        - np.vstack([maximum.log_likelihood, maximum.multistart_optima.log_likelihood])
    )
    shape = (2, len(rows), counts.shape[1])
    side, parameter_indices, data_set_indices = np.indices(shape).reshape(3, -1)
    parameter_indices = rows[parameter_indices]
    signed_theta = theta[parameter_indices, :, data_set_indices] * (2 * side - 1)[:, None]
    outermost_start = np.where(
        start_z.T[data_set_indices] <= critical_z, signed_theta, -np.inf
    ).argmax(axis=1)
    initial_theta = theta[:, outermost_start, data_set_indices]
    inside = theta[parameter_indices, outermost_start, data_set_indices]
    inside_z = start_z[outermost_start, data_set_indices]
    origin, outside, outside_z = inside.copy(), side.astype(float), np.full(len(side), np.inf)

    active, candidate = np.arange(len(side)), outside.copy()
    for _ in range(_MAX_BISECTIONS):
        active_data_sets = data_set_indices[active]
        optima = maximize_with_fixed_parameter(
            model_arrays,
            counts[:, active_data_sets],
            initial_theta[:, active],
            parameter_indices[active],
            candidate,
            extra_start_count,
        )
        candidate_z = _compute_root_deviance(
            maximum.log_likelihood[active_data_sets] - optima.log_likelihood
        )
        is_inside = candidate_z <= critical_z
        accepted, rejected = active[is_inside], active[~is_inside]
        inside[accepted], inside_z[accepted] = candidate[is_inside], candidate_z[is_inside]
        initial_theta[:, accepted] = optima.theta[:, is_inside]
        outside[rejected], outside_z[rejected] = candidate[~is_inside], candidate_z[~is_inside]
        bracket_width = np.abs(outside - inside)[active]
        # √ΔG² is nearly linear, so a narrow bracket interpolates to four digits or more.
        is_z_range_wide = (outside_z - inside_z)[active] > _RELATIVE_BRACKET_WIDTH * critical_z
        is_bracket_wide = bracket_width > _RELATIVE_BRACKET_WIDTH * np.abs(inside - origin)[active]
        active = active[(is_z_range_wide | is_bracket_wide) & (bracket_width > _MIN_BRACKET_WIDTH)]
        if not len(active):
            break
        candidate = (inside + outside)[active] / 2
    fraction = (critical_z - inside_z) / (outside_z - inside_z)
    return (inside + fraction * (outside - inside)).reshape(2, len(rows), -1)


def _compute_root_deviance(loss: np.ndarray) -> np.ndarray:
    """Return √ΔG² for a decrease `loss` of the log-likelihood."""
    return np.sqrt(2 * np.maximum(loss, 0))
