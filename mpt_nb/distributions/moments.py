"""Means and SDs of the beta and probit-normal distributions, as probabilities and as probits."""

import numpy as np
from scipy import special

_GRID_POINT_COUNT = 41
_GRID_HALF_WIDTH = 8  # in approximate SDs


def compute_probit_normal_mean(mu: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    """Return the mean of θ, where probit(θ) ~ N(`mu`, `sigma`²)."""
    return special.ndtr(mu / np.sqrt(1 + sigma**2))


def compute_probit_normal_sd(mu: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    """Return the SD of θ, where probit(θ) ~ N(`mu`, `sigma`²).

    E θ² is a bivariate normal probability, which is computed with Owen's (1956) T function.
    """
    mean = compute_probit_normal_mean(mu, sigma)
    mean_bernoulli_variance = 2 * special.owens_t(
        mu / np.sqrt(1 + sigma**2), (1 + 2 * sigma**2) ** -0.5
    )
    return np.sqrt(np.maximum(mean * (1 - mean) - mean_bernoulli_variance, 0))


def compute_beta_sd(alpha: np.ndarray, beta: np.ndarray) -> np.ndarray:
    """Return the SD of θ ~ Beta(`alpha`, `beta`)."""
    return np.sqrt(alpha * beta / (alpha + beta + 1)) / (alpha + beta)


def compute_beta_probit_sd(alpha: np.ndarray, beta: np.ndarray) -> np.ndarray:
    """Return the SD of probit(θ), where θ ~ Beta(`alpha`, `beta`).

    The integrals use the trapezoid rule after a sinh transform, which widens the grid in the tails.
    """
    alpha, beta = alpha[..., None], beta[..., None]
    center = special.ndtri((alpha + 0.5) / (alpha + beta + 1))
    approximate_sd = np.sqrt(1 / alpha + 1 / beta)
    grid_scale = np.minimum(approximate_sd, 1) / 2
    grid_limit = np.arcsinh(_GRID_HALF_WIDTH * approximate_sd / grid_scale)
    grid = grid_limit * np.linspace(-1, 1, _GRID_POINT_COUNT)
    offsets = grid_scale * np.sinh(grid)
    z = center + offsets
    log_density = (alpha - 1) * special.log_ndtr(z) + (beta - 1) * special.log_ndtr(-z) - z**2 / 2
    weights = np.exp(log_density - log_density.max(axis=-1, keepdims=True)) * np.cosh(grid)
    mean, mean_square = (np.average(offsets**power, axis=-1, weights=weights) for power in (1, 2))
    return np.sqrt(mean_square - mean**2)
