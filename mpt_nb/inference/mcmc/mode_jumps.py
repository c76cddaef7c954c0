"""Moves between the modes of single participants in a hierarchical model.

Given the group parameters, the participants are independent. One whose likelihood has several
modes is updated by iterated sampling importance resampling (i-SIR; Andrieu, Doucet & Holenstein,
2010): its latent values are redrawn from among the current ones and a set of proposals, with
probabilities proportional to their importance weights. The proposal distribution is a mixture of
Laplace approximations, one for each mode. It affects the efficiency of the update, and never its
stationary distribution.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import special

from mpt_nb.inference.mcmc.modes import find_modes
from mpt_nb.likelihoods import likelihood
from mpt_nb.likelihoods.likelihood import ModelArrays

# The search uses uniform priors, and a population can favour a mode that is far lower under those.
_MAX_LOG_DENSITY_GAP = 20.0
_PROPOSAL_DF = 10  # of the multivariate t distributions
_NEWTON_STEPS, _MAX_NEWTON_STEP = 12, 0.5
_POPULATION_VARIANCE_INFLATION = 1.5
_COVARIANCE_JITTER = 1e-10
_MAX_PROBIT = 7  # keeps θ strictly between 0 and 1


class ModeProposal(NamedTuple):
    """For each multimodal participant, an equally weighted mixture of multivariate t densities."""

    means: Float[np.ndarray, "mode participant parameter"]
    precision_factors: Float[np.ndarray, "mode participant parameter parameter"]  # Cholesky

    def sample_latent_values(
        self, shape: tuple[int, ...], rng: np.random.Generator
    ) -> Float[np.ndarray, "*shape participant parameter"]:
        mode_count, participant_count, parameter_count = self.means.shape
        component_indices = rng.integers(mode_count, size=(*shape, participant_count))
        selection = component_indices, np.arange(participant_count)
        deviates = rng.standard_normal((*component_indices.shape, parameter_count))
        deviates /= np.sqrt(rng.chisquare(_PROPOSAL_DF, component_indices.shape) / _PROPOSAL_DF)[
            ..., None
        ]
        offsets = np.vecmat(deviates, np.linalg.inv(self.precision_factors)[selection])
        return self.means[selection] + offsets

    def compute_log_density(
        self, latent_values: Float[np.ndarray, "*shape participant parameter"]
    ) -> Float[np.ndarray, "*shape participant"]:
        """Return the log density, up to a constant for each participant."""
        whitened_residuals = np.vecmat(
            latent_values[..., None, :, :] - self.means, self.precision_factors
        )
        exponent = (_PROPOSAL_DF + self.means.shape[-1]) / 2
        log_kernel = -exponent * np.log1p((whitened_residuals**2).sum(axis=-1) / _PROPOSAL_DF)
        log_determinant = np.log(np.linalg.diagonal(self.precision_factors)).sum(axis=-1)
        return np.logaddexp.reduce(log_kernel + log_determinant, axis=-2)


@dataclass(frozen=True)
class MultimodalParticipants:
    """The participants whose likelihood has several modes, and those modes as probits."""

    model_arrays: ModelArrays
    participant_count: int  # including the unimodal ones
    indices: Int[np.ndarray, " participant"]
    counts: Float[np.ndarray, "category participant"]
    modes: Float[np.ndarray, "mode participant parameter"]
    is_distinct: Bool[np.ndarray, "mode participant"]

    def get_dispersed_starts(self) -> Float[np.ndarray, "4 participant parameter"]:
        """Return a mode of each participant for each of four chains.

        Two chains take the highest and the second highest modes. The other two take the extremes
        along the principal axis of the modes' differences, since the population can hold many
        participants in corresponding modes together.
        """
        differences = (self.modes - self.modes[0])[self.is_distinct]
        principal_axis = np.linalg.eigh(differences.T @ differences)[1][:, -1]
        projections = self.modes @ principal_axis
        extremes = np.array([projections.argmin(axis=0), projections.argmax(axis=0)])
        return np.vstack([self.modes[:2], self.modes[extremes, np.arange(len(self.indices))]])

    def build_proposal(self, latent_draws: Float[np.ndarray, "parameter draw"]) -> ModeProposal:
        """Approximate each mode under the normal population that fits `latent_draws`."""
        mean = latent_draws.mean(axis=1)
        covariance = np.atleast_2d(np.cov(latent_draws)) + _COVARIANCE_JITTER * np.eye(len(mean))
        prior_precision = np.linalg.inv(_POPULATION_VARIANCE_INFLATION * covariance)
        latent_values = self.modes.reshape(-1, len(mean))
        counts = np.tile(self.counts, len(self.modes))
        for _ in range(_NEWTON_STEPS):
            gradient, information = _differentiate_in_probits(
                self.model_arrays, counts, latent_values
            )
            precision = information + prior_precision
            step = np.matvec(
                np.linalg.inv(precision), gradient - (latent_values - mean) @ prior_precision
            )
            length = np.abs(step).max(axis=-1, keepdims=True)
            latent_values = latent_values + step * _MAX_NEWTON_STEP / np.maximum(
                length, _MAX_NEWTON_STEP
            )
        factors = np.linalg.cholesky(precision).reshape(*self.modes.shape, -1)
        return ModeProposal(latent_values.reshape(self.modes.shape), factors)


def find_multimodal_participants(
    model_arrays: ModelArrays, counts: Float[np.ndarray, "category participant"]
) -> MultimodalParticipants | None:
    """Return the participants with several modes, or None. `model_arrays` must be unpadded."""
    modes = find_modes(
        model_arrays, counts, (1.0, 1.0), model_arrays.parameter_count, _MAX_LOG_DENSITY_GAP
    )
    indices = np.flatnonzero(modes.is_distinct[1])
    if not len(indices):
        return None
    probits = special.ndtri(modes.theta[..., indices]).transpose(1, 2, 0)
    return MultimodalParticipants(
        model_arrays,
        counts.shape[1],
        indices,
        counts[:, indices],
        probits,
        modes.is_distinct[:, indices],
    )


def _differentiate_in_probits(
    model_arrays: ModelArrays,
    counts: Float[np.ndarray, "category batch"],
    probits: Float[np.ndarray, "batch parameter"],
) -> tuple[Float[np.ndarray, "batch parameter"], Float[np.ndarray, "batch parameter parameter"]]:
    """Return the log-likelihood's gradient, and its information without negative eigenvalues."""
    probits = probits.clip(-_MAX_PROBIT, _MAX_PROBIT)
    theta, jacobian = special.ndtr(probits).T, np.exp(-(probits**2) / 2) / np.sqrt(2 * np.pi)
    score, information = likelihood.compute_score_and_information(model_arrays, counts, theta)
    gradient = score.T * jacobian
    information = information * jacobian[:, None] * jacobian[..., None]
    information += (gradient * probits)[..., None] * np.eye(probits.shape[1])
    eigenvalues, eigenvectors = np.linalg.eigh(information)
    return gradient, (eigenvectors * eigenvalues.clip(min=0)[:, None]) @ eigenvectors.mT
