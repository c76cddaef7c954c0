"""The asymptotic covariance of maximum-likelihood estimates, from their observed information."""

import numpy as np
from jaxtyping import Bool, Float

_MIN_EIGENVALUE = 1e-10  # of the information scaled to a unit diagonal; below it, it is singular


def factor_inverse_information(
    information: Float[np.ndarray, "*batch parameter parameter"],
    is_free: Bool[np.ndarray, "*batch parameter"],
) -> Float[np.ndarray, "*batch parameter parameter"]:
    """Return F such that F Fᵀ is the inverse of `information`, by eigendecomposition.

    Parameters for which `is_free` is false are treated as fixed, and their rows are 0. F is NaN
    if the information about the free parameters is not positive definite.
    """
    diagonal = np.linalg.diagonal(information)
    scale = np.where(is_free & (diagonal > 0), diagonal, 1) ** -0.5
    scaled = information * scale[..., None, :] * scale[..., None]
    is_free_pair = is_free[..., None, :] & is_free[..., None]
    identity = np.eye(is_free.shape[-1])
    eigenvalues, eigenvectors = np.linalg.eigh(np.where(is_free_pair, scaled, identity))
    eigenvalues = np.where(eigenvalues[..., :1] > _MIN_EIGENVALUE, eigenvalues, np.nan)
    return (scale * is_free)[..., None] * eigenvectors / np.sqrt(eigenvalues)[..., None, :]
