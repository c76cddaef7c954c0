"""Maximum-likelihood estimation (MLE) of observed counts, with profile-likelihood intervals."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import special

from mpt_nb.inference.optimization.multistart import (
    GlobalMaximum,
    find_identified_parameters,
    maximize_globally,
)
from mpt_nb.inference.optimization.profile import compute_profile_limits
from mpt_nb.likelihoods.model_arrays import (
    build_padded_arrays,
    build_reparameterized_arrays,
    to_batched_counts,
)
from mpt_nb.models.decomposition import split_independent_parts
from mpt_nb.models.model import Model
from mpt_nb.stats import multinomial
from mpt_nb.stats.identifiability import compute_degrees_of_freedom
from mpt_nb.stats.information import compute_covariance_factors

_CHUNK_SIZE = 128  # data sets that are optimized together, each from all starting values
_MIN_EXPECTED_COUNT = 5  # a cell with a smaller expected count is sparse
# Additional starting values of each profile-likelihood search, for one data set and for several.
_SINGLE_PROFILE_START_COUNT, _BATCH_PROFILE_START_COUNT = 12, 2


class MLEResults(NamedTuple):
    """The maximum-likelihood fits of several data sets.

    Attributes:
        theta: The estimates. An unidentified one is an arbitrary point of the maximum.
        identified: Whether the data set identifies the parameter.
        confidence_limits: The lower and upper profile-likelihood limits. NaN without a `level`.
        covariance_factors: For each data set, F such that F Fᵀ is the covariance of the estimates.
            Zero without a `level`.
        category_probabilities: The probabilities under `theta`.
        expected_counts: The expected counts, summed over the data sets.
        cell_count: The number of reachable categories in trees that have trials.
        sparse_cell_count: The number of those whose expected count is below 5.
        has_active_constraint: Whether an order restriction holds with equality.
    """

    theta: Float[np.ndarray, "parameter data_set"]
    identified: Bool[np.ndarray, "parameter data_set"]
    confidence_limits: Float[np.ndarray, "parameter 2 data_set"]
    covariance_factors: Float[np.ndarray, "parameter direction data_set"]
    category_probabilities: Float[np.ndarray, "data_set category"]
    expected_counts: Float[np.ndarray, " category"]
    g2: Float[np.ndarray, " data_set"]
    df: Int[np.ndarray, " data_set"]
    cell_count: Int[np.ndarray, " data_set"]
    sparse_cell_count: Int[np.ndarray, " data_set"]
    has_active_constraint: Bool[np.ndarray, " data_set"]


class _SearchResult(NamedTuple):
    """The global maxima of one chunk. The auxiliary parameters are those of `model.order`."""

    theta: Float[np.ndarray, "parameter data_set"]
    identified: Bool[np.ndarray, "parameter data_set"]
    confidence_limits: Float[np.ndarray, "parameter 2 data_set"]
    auxiliary: Float[np.ndarray, "parameter data_set"]
    auxiliary_identified: Bool[np.ndarray, "parameter data_set"]


def compute_mle(
    model: Model,
    counts: Int[np.ndarray, "data_set category"],
    on_progress: Callable[[float], None],
    level: float | None = None,
    start_count: int | None = None,
) -> MLEResults:
    """Return the global maximum of the likelihood for each row of `counts`.

    Independent within-subject levels are fitted separately, and duplicate rows once.

    Args:
        on_progress: Called with the completed fraction before each chunk of data sets.
        level: The coverage of the confidence limits. If None, neither limits nor covariance
            factors are computed.
        start_count: The number of starting values. If None, it grows with the parameter count.
    """
    parameter_count, data_set_count = len(model.parameters), len(counts)
    theta = np.empty((parameter_count, data_set_count))
    identified = np.empty((parameter_count, data_set_count), bool)
    confidence_limits = np.full((parameter_count, 2, data_set_count), np.nan)
    covariance_factors = np.zeros((parameter_count, parameter_count, data_set_count))
    parts = split_independent_parts(model)
    for part_index, (submodel, rows, categories) in enumerate(parts):
        unique_counts, inverse = np.unique(counts[:, categories], axis=0, return_inverse=True)
        profile_start_count = (
            _BATCH_PROFILE_START_COUNT if len(unique_counts) > 1 else _SINGLE_PROFILE_START_COUNT
        )
        for start in range(0, len(unique_counts), _CHUNK_SIZE):
            on_progress((part_index + start / len(unique_counts)) / len(parts))
            chunk = unique_counts[start : start + _CHUNK_SIZE]
            data_sets = np.flatnonzero((inverse >= start) & (inverse < start + _CHUNK_SIZE))
            chunk_indices = inverse[data_sets] - start
            search = _search_maxima(submodel, chunk, level, start_count, profile_start_count)
            theta[np.ix_(rows, data_sets)] = search.theta[:, chunk_indices]
            identified[np.ix_(rows, data_sets)] = search.identified[:, chunk_indices]
            if level is None:
                continue
            chunk_limits = search.confidence_limits[..., chunk_indices]
            confidence_limits[np.ix_(rows, [0, 1], data_sets)] = chunk_limits
            chunk_factors = compute_covariance_factors(
                submodel, chunk, search.auxiliary, search.auxiliary_identified
            )[chunk_indices]
            covariance_factors[np.ix_(rows, rows, data_sets)] = chunk_factors.transpose(1, 2, 0)

    fitted_probabilities = multinomial.compute_category_probabilities(model, theta)
    trial_counts = multinomial.count_trials_per_tree(model, counts)
    expected_counts = trial_counts * fitted_probabilities
    is_cell = (trial_counts > 0) & multinomial.get_reachable_mask(model)
    return MLEResults(
        theta=theta,
        identified=identified,
        confidence_limits=confidence_limits,
        covariance_factors=covariance_factors,
        category_probabilities=fitted_probabilities,
        expected_counts=expected_counts.sum(axis=0),
        g2=multinomial.compute_g_squared(counts, expected_counts),
        df=compute_degrees_of_freedom(model, counts),
        cell_count=is_cell.sum(axis=1),
        sparse_cell_count=(is_cell & (expected_counts < _MIN_EXPECTED_COUNT)).sum(axis=1),
        has_active_constraint=(model.order.find_active_constraints(theta) & identified).any(axis=0),
    )


def _search_maxima(
    model: Model,
    counts: Int[np.ndarray, "data_set category"],
    level: float | None,
    start_count: int | None,
    profile_start_count: int,
) -> _SearchResult:
    """Maximize the likelihood, test identifiability and, if `level` is set, profile it."""
    arrays, parameter_count = build_padded_arrays(model), len(model.parameters)
    batched_counts = to_batched_counts(arrays, counts)
    optimum = maximize_globally(arrays, batched_counts, parameter_count, start_count)
    auxiliary_identified = find_identified_parameters(
        arrays, batched_counts, optimum, np.arange(parameter_count)
    )
    identified = auxiliary_identified.copy()
    theta = model.order.to_parameters(optimum.theta)
    multistart_theta = model.order.to_parameters(optimum.multistart_optima.theta)

    # A parameter can be held fixed only in a parameterization in which it depends on its own
    # auxiliary parameter alone, so each dependent parameter needs a separate parameterization.
    independent_rows = np.setdiff1d(range(parameter_count), model.order.dependent_indices)
    parameterizations = [(independent_rows, model.order, arrays, optimum)]
    for row, transform, transformed_arrays in build_reparameterized_arrays(model):
        rows = np.array([row])
        transformed_optimum = GlobalMaximum(
            transform.to_auxiliary(theta),
            optimum.log_likelihood,
            optimum.multistart_optima._replace(theta=transform.to_auxiliary(multistart_theta)),
        )
        parameterizations.append((rows, transform, transformed_arrays, transformed_optimum))
        [identified[row]] = find_identified_parameters(
            transformed_arrays, batched_counts, transformed_optimum, rows
        )

    confidence_limits = np.full((parameter_count, 2, len(counts)), np.nan)
    if level:
        critical_z = special.ndtri((1 + level) / 2)
        for rows, transform, transformed_arrays, transformed_optimum in parameterizations:
            auxiliary_limits = np.zeros_like(confidence_limits)
            auxiliary_limits[rows] = compute_profile_limits(
                transformed_arrays,
                batched_counts,
                transformed_optimum,
                rows,
                critical_z,
                profile_start_count,
            ).swapaxes(0, 1)
            confidence_limits[rows] = transform.to_parameters(auxiliary_limits)[rows]
    return _SearchResult(
        theta=theta[:parameter_count],
        identified=identified,
        confidence_limits=confidence_limits,
        auxiliary=optimum.theta[:parameter_count],
        auxiliary_identified=auxiliary_identified,
    )
