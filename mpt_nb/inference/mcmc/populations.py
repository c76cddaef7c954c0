"""Population distributions with partial non-centring (Papaspiliopoulos, Roberts & Sköld, 2007).

The centred parameterization suits participants with many trials, and the non-centred one suits
those with few. Here each parameter of each participant gets its own degree of non-centring. Warm-up
fits a `GaussianApproximation` to its likelihood. With the population, that gives an approximate
conditional posterior, and the sampler's coordinate is standardized under it. This is only a change
of variables: a poor approximation slows the sampler but does not bias it.

A hierarchical model returns one of these classes. In their fields, the chain is the last axis.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Float

from mpt_nb.inference.mcmc.hmc import LocalArray
from mpt_nb.likelihoods import links
from mpt_nb.likelihoods.likelihood import Array

_LINK_SCALE = 2.5  # makes the beta population's link close to the probit


class GaussianApproximation(NamedTuple):
    """The log-likelihood of a latent value z, as `precision_mean · z − precision · z²/2`."""

    precision: Float[Array, "parameter 1 participant"]
    precision_mean: Float[Array, "parameter 1 participant"]


@jax.custom_jvp
def _compute_inverse_sqrt(x: Array) -> Array:
    return jnp.sqrt(1 / x)  # XLA's own rsqrt is not vectorised on most processors


_compute_inverse_sqrt.defjvps(lambda tangent, result, _: -tangent * result**3 / 2)


def _apply_partial_noncentering(
    mean: Array,
    sd: Array,
    approximation: GaussianApproximation,
    standardized_coordinates: LocalArray,
) -> tuple[Array, Array]:
    """Return the z-score under N(`mean`, `sd`²), and its derivative by the coordinate."""
    shrinkage = _compute_inverse_sqrt(1 + approximation.precision * sd**2)
    offset = shrinkage * sd * (approximation.precision_mean - approximation.precision * mean)
    return shrinkage * (offset + standardized_coordinates), shrinkage


class NormalPopulation(NamedTuple):
    """probit(θ) ~ N(μ, σ²), independently for each parameter."""

    mu: Float[Array, "parameter #participant *chain"]
    sigma: Float[Array, "parameter *chain"]

    @staticmethod
    def apply_link(latent_values: Array) -> tuple[Array, Array]:
        return links.probit(latent_values)

    def transform_and_log_prob(
        self, approximation: GaussianApproximation, standardized_coordinates: LocalArray
    ) -> tuple[LocalArray, LocalArray]:
        """Return the latent values at the coordinates, and the coordinates' log density."""
        mu, sigma = self.mu.mT, self.sigma[..., None]
        z_score, shrinkage = _apply_partial_noncentering(
            mu, sigma, approximation, standardized_coordinates
        )
        return mu + sigma * z_score, jnp.log(shrinkage) - z_score**2 / 2


class MultivariateNormalPopulation(NamedTuple):
    """probit(θ) ~ MVN(μ, L Lᵀ). Each parameter is non-centred given the preceding ones."""

    mu: Float[Array, "parameter #participant *chain"]
    cholesky: Float[Array, "parameter parameter *chain"]

    @staticmethod
    def apply_link(latent_values: Array) -> tuple[Array, Array]:
        return links.probit(latent_values)

    def transform_and_log_prob(
        self, approximation: GaussianApproximation, standardized_coordinates: LocalArray
    ) -> tuple[LocalArray, LocalArray]:
        diagonal = jnp.eye(len(standardized_coordinates))[..., None]
        mu, sd = self.mu.mT, (self.cholesky * diagonal).sum(axis=1)[..., None]
        uncoupled_z_score, shrinkage = _apply_partial_noncentering(
            mu, sd, approximation, standardized_coordinates
        )
        strictly_lower = self.cholesky * (1 - diagonal)
        z_score = _solve_triangular(
            strictly_lower, shrinkage**2 * sd * approximation.precision, uncoupled_z_score
        )
        latent_values = mu + _multiply_matrix_vector(self.cholesky, z_score)
        return latent_values, jnp.log(shrinkage) - z_score**2 / 2


def _multiply_matrix_vector(
    matrix: Float[Array, "parameter parameter chain"], vector: LocalArray
) -> LocalArray:
    return jnp.sum(jnp.swapaxes(matrix, 0, 1)[..., None] * vector[:, None], axis=0)


def _solve_triangular(
    strictly_lower: Array, row_scale: LocalArray, uncoupled_z_score: LocalArray
) -> LocalArray:
    """Solve x = `uncoupled_z_score` − `row_scale` · (`strictly_lower` @ x) by substitution."""
    last_index = len(uncoupled_z_score) - 1

    def get_slice(array: Array, index: Array, axis: int = 0) -> Array:
        return lax.dynamic_index_in_dim(array, index, axis, False, allow_negative_indices=False)

    def substitute_forward(_: Any, x: LocalArray) -> LocalArray:
        return lax.fori_loop(
            0,
            last_index,
            lambda k, x: (
                x - row_scale * get_slice(strictly_lower, k, 1)[..., None] * get_slice(x, k)
            ),
            x,
        )

    def substitute_backward(_: Any, y: LocalArray) -> LocalArray:
        def eliminate_row(iteration: Array, y: LocalArray) -> LocalArray:
            k = last_index - iteration
            coefficients = get_slice(strictly_lower, k)[..., None] * get_slice(row_scale, k)
            return y - coefficients * get_slice(y, k)

        return lax.fori_loop(0, last_index, eliminate_row, y)

    return lax.custom_linear_solve(
        lambda x: x + row_scale * _multiply_matrix_vector(strictly_lower, x),
        uncoupled_z_score,
        substitute_forward,
        substitute_backward,
    )


def _convert_to_log_odds(latent_values: Array) -> Array:
    return latent_values * jnp.sqrt(_LINK_SCALE + latent_values**2 / 4)


def _convert_to_latent(log_odds: Array) -> Array:
    return log_odds * jnp.sqrt(2 / (jnp.sqrt(_LINK_SCALE**2 + log_odds**2) + _LINK_SCALE))


def compute_log_beta(alpha: Array, beta: Array) -> Array:
    """Return log B(α, β) to 1e-10, by Stirling's series with the arguments shifted by 6.

    The derivative of JAX's `gammaln` would take longer than the rest of the gradient, and would
    double the compile time.
    """
    x = jnp.stack([alpha, beta, alpha + beta])
    z, w = x + 6, (x + 6) ** -2
    series = (1 / 12 - w * (1 / 360 - w * (1 / 1260 - w / 1680))) / z
    outer_factors = x * (x + 5)
    log_gamma = (
        (z - 0.5) * jnp.log(z)
        - z
        + series
        - jnp.log(outer_factors * (outer_factors + 4) * (outer_factors + 6))
    )
    return log_gamma[0] + log_gamma[1] - log_gamma[2] + jnp.log(2 * jnp.pi) / 2


class BetaPopulation(NamedTuple):
    """θ ~ Beta(α, β), independently for each parameter.

    The log-odds of θ have exponential tails, which are very long if α or β is below 1. The link
    makes them grow as the square of the latent value, whose tails are then normal. The density is
    computed from the log-odds, so θ cannot underflow.
    """

    alpha: Float[Array, "parameter *chain"]
    beta: Float[Array, "parameter *chain"]

    @staticmethod
    def apply_link(latent_values: Array) -> tuple[Array, Array]:
        return links.logit(_convert_to_log_odds(latent_values))

    def transform_and_log_prob(
        self, approximation: GaussianApproximation, standardized_coordinates: LocalArray
    ) -> tuple[LocalArray, LocalArray]:
        alpha, beta = self.alpha[..., None], self.beta[..., None]
        # The log-odds' mean and SD, with digamma and trigamma to within a few per cent.
        log_odds_mean = jnp.log((alpha + 0.5) / (beta + 0.5)) - 1 / alpha + 1 / beta
        log_odds_sd = jnp.sqrt(alpha**-2 + beta**-2 + 1 / (alpha + 0.5) + 1 / (beta + 0.5))
        lower, upper = (
            _convert_to_latent(log_odds_mean - log_odds_sd),
            _convert_to_latent(log_odds_mean + log_odds_sd),
        )
        mean, sd = (upper + lower) / 2, (upper - lower) / 2
        z_score, shrinkage = _apply_partial_noncentering(
            mean, sd, approximation, standardized_coordinates
        )
        latent_values = mean + sd * z_score
        log_odds = _convert_to_log_odds(latent_values)
        jacobian = (
            shrinkage
            * sd
            * (_LINK_SCALE + latent_values**2 / 2)
            * _compute_inverse_sqrt(_LINK_SCALE + latent_values**2 / 4)
        )
        return latent_values, (
            jnp.where(log_odds < 0, alpha, -beta) * log_odds
            - (alpha + beta) * jnp.log1p(jnp.exp(-jnp.abs(log_odds)))
            - compute_log_beta(alpha, beta)
            + jnp.log(jacobian)
        )


class CrossedPopulation(NamedTuple):
    """Crossed random effects: item effects ~ N(0, σ²) add to the participants' probits."""

    participants: MultivariateNormalPopulation
    item_sigma: Float[Array, "parameter *chain"]

    @property
    def items(self) -> NormalPopulation:
        return NormalPopulation(jnp.zeros_like(self.item_sigma)[:, None], self.item_sigma)


SampledPopulation = (
    NormalPopulation | MultivariateNormalPopulation | BetaPopulation | CrossedPopulation
)
