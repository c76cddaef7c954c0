"""Standard errors of maximum-likelihood estimates, from the observed information."""

import numpy as np
from jaxtyping import Bool, Float, Num

from mpt_nb.inference.optimization.covariance import factor_inverse_information
from mpt_nb.likelihoods import likelihood
from mpt_nb.likelihoods.likelihood import COMPLEX_STEP_SIZE
from mpt_nb.likelihoods.model_arrays import build_auxiliary_arrays
from mpt_nb.models.model import Model

_MIN_EXPECTED_TRIALS = 1e-6  # a parameter with fewer expected trials has no standard error


def compute_covariance_factors(
    model: Model,
    counts: Num[np.ndarray, "data_set category"],
    auxiliary_parameters: Float[np.ndarray, "parameter data_set"],
    is_identified: Bool[np.ndarray, "parameter data_set"],
) -> Float[np.ndarray, "data_set parameter parameter"]:
    """Return a factor F of the estimates' covariance F Fᵀ for each data set.

    The norm of a row is that parameter's standard error (SE), and the row is NaN if there is no SE.
    A parameter on the boundary, or without expected trials, has none and is treated as fixed.
    Parameters tied by an active order constraint have none, and count as one parameter for the
    other SEs. If the information about the remaining parameters is singular, none has an SE.
    """
    model_arrays, identity = build_auxiliary_arrays(model), np.eye(len(auxiliary_parameters))
    is_interior = (auxiliary_parameters > 0) & (auxiliary_parameters < 1)
    _, information = likelihood.compute_score_and_information(
        model_arrays, counts.T, auxiliary_parameters
    )
    jacobian_columns = [
        model.order.to_parameters(
            auxiliary_parameters + COMPLEX_STEP_SIZE * 1j * direction[:, None] * is_interior
        ).imag
        / COMPLEX_STEP_SIZE
        for direction in identity
    ]

    _, successes, failures = likelihood.compute_expected_counts(
        model_arrays, counts.T, auxiliary_parameters, 1 - auxiliary_parameters
    )
    is_free = (is_interior & (successes + failures > _MIN_EXPECTED_TRIALS)).T
    factors = factor_inverse_information(information, is_free)
    all_identified = (is_identified.T | ~is_free).all(axis=1, keepdims=True)
    has_standard_error = (
        is_free
        & all_identified
        & ~model.order.find_active_constraints(model.order.to_parameters(auxiliary_parameters)).T
    )
    return np.where(has_standard_error[..., None], np.transpose(jacobian_columns) @ factors, np.nan)
