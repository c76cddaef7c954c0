"""Warm-up adaptation of the mass matrix, the trajectory length and the partial non-centring."""

import numpy as np
from jaxtyping import Bool, Float

from mpt_nb.inference.mcmc.hmc import HMCState, Metric, Position
from mpt_nb.inference.mcmc.populations import GaussianApproximation

MIN_TRAJECTORY_LENGTH, MAX_TRAJECTORY_LENGTH = 2.0, 24.0
_TARGET_PHASE = 1.3  # radians; π/2 would overshoot for heavy-tailed quantities
_MAX_AUTOCORRELATION = 0.9  # bounds the growth of the trajectory length in one window
_SHRINKAGE_DRAWS_PER_DIMENSION = 2  # pseudo-draws that shrink the correlations towards 0
_COVARIANCE_JITTER = 1e-20
_MIN_EIGENVALUE = 1e-12
_LATENT_VARIANCE_FLOOR = 1e-12
_DIVISOR_FLOOR = 1e-300


def estimate_metric(states: HMCState, active_mask: Position) -> Metric:
    """Estimate the inverse mass matrix from the draws and gradients in `states`.

    The estimate minimizes the Fisher divergence of the transformed posterior from a standard
    normal, as in the nutpie sampler. Each chain is centred on its own mean. Otherwise chains in
    different modes would inflate the variance between those modes, and warm-up would move them all
    into one.
    """

    def pool_global_draws(draws: np.ndarray) -> np.ndarray:
        return np.concatenate(draws, axis=-1)

    def pool_local_draws(draws: np.ndarray) -> np.ndarray:
        return draws.transpose(3, 1, 0, 2).reshape(draws.shape[3], draws.shape[1], -1)

    position, gradient = (
        Position(*(draws - draws.mean(axis=0) for draws in part))
        for part in (states.position, states.gradient)
    )
    return Metric(
        _factor_inverse_mass_matrix(
            pool_global_draws(position.global_block),
            pool_global_draws(gradient.global_block),
            active_mask.global_block[:, 0],
        ),
        _factor_inverse_mass_matrix(
            pool_local_draws(position.local_block),
            pool_local_draws(gradient.local_block),
            active_mask.local_block[:, 0].T,
        ).transpose(1, 2, 0),
    )


def _factor_inverse_mass_matrix(
    draws: Float[np.ndarray, "*block coordinate draw"],
    gradients: Float[np.ndarray, "*block coordinate draw"],
    active_mask: Bool[np.ndarray, "*block coordinate"],
) -> Float[np.ndarray, "*block coordinate coordinate"]:
    """Return F such that F Fᵀ is the matrix geometric mean of cov(draws) and cov(gradients)⁻¹.

    For a normal posterior this equals its covariance, even if the draws cover only part of it.
    """
    dimension, draw_count = draws.shape[-2:]
    identity = np.eye(dimension)
    is_active_pair = active_mask[..., None] & active_mask[..., None, :]
    shrinkage_weight = draw_count / (draw_count + _SHRINKAGE_DRAWS_PER_DIMENSION * dimension)

    def estimate_covariance(values: np.ndarray) -> np.ndarray:
        matrix = np.where(is_active_pair, values @ values.mT / draw_count, identity)
        return (
            matrix * (shrinkage_weight + (1 - shrinkage_weight) * identity)
            + _COVARIANCE_JITTER * identity
        )

    draw_covariance = estimate_covariance(draws)
    gradient_covariance = estimate_covariance(gradients)
    variance_ratio = np.linalg.diagonal(draw_covariance) / np.linalg.diagonal(gradient_covariance)
    scale = variance_ratio[..., None] ** 0.25
    cholesky_factor = np.linalg.cholesky(gradient_covariance * scale * scale.mT)
    eigenvalues, eigenvectors = np.linalg.eigh(
        cholesky_factor.mT @ (draw_covariance / scale / scale.mT) @ cholesky_factor
    )
    fourth_root = (
        eigenvectors * np.maximum(eigenvalues, _MIN_EIGENVALUE)[..., None, :] ** 0.25
    ) @ eigenvectors.mT
    return scale * np.linalg.solve(cholesky_factor.mT, fourth_root) * is_active_pair


def adapt_trajectory_length(
    trajectory_length: float,
    traces: Float[np.ndarray, "draw quantity chain"],
    target_acceptance: float,
) -> float:
    """Return the trajectory length at which the slowest quantity in `traces` decorrelates.

    After integration time T, a normal coordinate with standard deviation s has the autocorrelation
    cos(T/s). The phase T/s is estimated from the mean squared jump distance at the current
    `trajectory_length`. The result is clipped to [2, 24].
    """
    mean_squared_jumps = np.mean(np.diff(traces, axis=0) ** 2, axis=(0, 2))
    variance = traces.var(axis=(0, 2))
    min_decorrelation = np.min(
        mean_squared_jumps / (2 * target_acceptance * variance + _DIVISOR_FLOOR)
    )
    phase = np.arccos(np.clip(1 - min_decorrelation, 0, _MAX_AUTOCORRELATION))
    return float(
        np.clip(
            trajectory_length * _TARGET_PHASE / phase, MIN_TRAJECTORY_LENGTH, MAX_TRAJECTORY_LENGTH
        )
    )


def fit_likelihood_approximation(states: HMCState) -> GaussianApproximation:
    """Fit the Gaussian approximation by regressing the likelihood's score on each latent value."""

    def average_draws(values: np.ndarray) -> np.ndarray:
        return values.mean(axis=(0, 2))[:, None]

    latent_mean = average_draws(states.density.latent_values)
    deviations = states.density.latent_values - states.density.latent_values.mean(axis=0)
    variance = average_draws(deviations**2) + _LATENT_VARIANCE_FLOOR
    precision = np.clip(
        -average_draws(deviations * states.likelihood_score) / variance, 0, 1 / variance
    )
    return GaussianApproximation(
        precision, average_draws(states.likelihood_score) + precision * latent_mean
    )
