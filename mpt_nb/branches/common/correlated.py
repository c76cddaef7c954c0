"""The covariance of correlated probits, Σ = diag(σ) R diag(σ), and the priors of σ and R.

R is parameterized by the partial correlations of a C-vine (Lewandowski, Kurowicka & Joe, 2009).
Under LKJ(η) they are independent, and one that is conditional on k other variables is Beta(b, b) on
(−1, 1), with b = η + (S − 2 − k)/2 for S variables. The inverse Wishart priors are expressed as
densities relative to LKJ(1). All log densities here omit their normalizing constants.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax.scipy.linalg import solve_triangular
from jaxtyping import Float

from mpt_nb.branches.base import FitRequest, FitResult
from mpt_nb.branches.common.hierarchy import PriorInputs, SiteDraws
from mpt_nb.branches.common.latent_trait import INITIAL_SIGMA, SigmaPrior, build_sigma_prior
from mpt_nb.branches.common.posterior_results import build_variable
from mpt_nb.distributions.population_draws import NormalPopulationDraws, compute_probit_correlations
from mpt_nb.inference.mcmc.hierarchical import SampleSite
from mpt_nb.likelihoods.likelihood import Array
from mpt_nb.likelihoods.model_arrays import build_padded_arrays
from mpt_nb.stats.estimates import summarize_draws

_MAX_XI = 10.0  # the scaling factors ξ of the inverse Wishart priors are Uniform(0, 10)
_MAX_INITIAL_XI = 8
_MIN_QUADRATURE_NODES = 24
_QUADRATURE_TAIL_WIDTH = 4.5  # the integrand is negligible further than this beyond its mode


class DefaultWishartPrior(NamedTuple):
    """The scaled inverse Wishart prior with the identity as its scale matrix and df = S + 1."""

    variable_count: Array  # S, without padding


class InformativeWishartPrior(NamedTuple):
    """The scaled inverse Wishart prior with any df and scale matrix."""

    df: Array
    scale: Array
    variable_count: Array  # S, without padding


# With a `SigmaPrior`, σ is independent of R, which has an LKJ prior.
CovariancePrior = SigmaPrior | DefaultWishartPrior | InformativeWishartPrior


def build_covariance_prior(
    request: FitRequest, covariate_count: int = 0
) -> tuple[dict[str, Any], dict[str, SampleSite]]:
    """Return the prior inputs and the sites of `sample_covariance_cholesky`.

    The variables are `covariate_count` covariates, the model's parameters, and then padding.
    """
    priors = request.priors
    variable_count = covariate_count + len(request.model.parameters)
    padded_count = covariate_count + build_padded_arrays(request.model).parameter_count
    # The partial correlation in column k is conditional on k variables.
    rows, columns = np.tril_indices(padded_count, -1)
    variable_indices = np.arange(padded_count)
    is_variable = variable_indices < variable_count
    initial_sigma = np.where(variable_indices < covariate_count, 1, INITIAL_SIGMA)
    sites = {
        "partial": SampleSite(np.zeros(len(rows)), rows < variable_count),
        "sigma": SampleSite(initial_sigma, is_variable),
    }
    covariance_prior: CovariancePrior
    if priors.lkj:
        covariance_prior = build_sigma_prior(request, covariate_count)
    elif (wishart := priors.wishart(request.model)) is None:
        covariance_prior = DefaultWishartPrior(np.float64(variable_count))
    else:
        parameter_df, parameter_scale = wishart
        df, scale = np.float64(parameter_df + covariate_count), np.eye(padded_count)
        parameter_block = slice(covariate_count, variable_count)
        scale[parameter_block, parameter_block] = parameter_scale
        covariance_prior = InformativeWishartPrior(df, scale, np.float64(variable_count))
        initial_xi = initial_sigma * np.sqrt(df / np.diagonal(scale))
        sites["xi"] = SampleSite(initial_xi.clip(max=_MAX_INITIAL_XI), is_variable)
    beta_shape = (priors.lkj or 1.0) + (variable_count - 2 - columns) / 2
    return {"beta_shape": beta_shape, "sigma": covariance_prior}, sites


def sample_covariance_cholesky(prior: PriorInputs) -> Float[Array, "variable variable"]:
    """Sample σ and R in a NumPyro model, and return the Cholesky factor of Σ."""
    beta_shape = prior["beta_shape"]
    partial = numpyro.sample("partial", dist.Uniform(-1.0, 1.0).expand(beta_shape.shape))
    numpyro.factor("lkj", (beta_shape - 1) * jnp.log1p(-(partial**2)))
    correlation_cholesky = compute_correlation_cholesky(partial)
    sigma = _sample_sigma(prior["sigma"], correlation_cholesky)
    return sigma[:, None] * correlation_cholesky


def _sample_sigma(prior: CovariancePrior, correlation_cholesky: Array) -> Array:
    """Sample σ in a NumPyro model. A Wishart `prior` adds its joint density of σ and R."""
    if isinstance(prior, SigmaPrior):
        return prior.sample_sigma("sigma")
    shape = (len(correlation_cholesky),)
    sigma = numpyro.sample("sigma", dist.ImproperUniform(dist.constraints.positive, shape, ()))
    if isinstance(prior, InformativeWishartPrior):
        xi = numpyro.sample("xi", dist.Uniform(0.0, _MAX_XI).expand(shape))
        log_density = _compute_informative_log_density(sigma, correlation_cholesky, xi, prior)
    else:
        log_density = compute_scaled_inverse_wishart_log_density(
            sigma, correlation_cholesky, prior.variable_count
        )
    numpyro.factor("wishart", log_density)
    return sigma


def _compute_informative_log_density(
    sigma: Array, correlation_cholesky: Array, xi: Array, prior: InformativeWishartPrior
) -> Array:
    """Return log p(σ, R, ξ) for Σ = diag(ξ) W diag(ξ) and W ~ InvWishart(V, ν).

    p(σ, R, ξ) ∝ |R|^−(ν+S+1)/2 exp(−tr(V W⁻¹)/2) Π d^−(ν+1)/ξ, where d = σ/ξ are the SDs of W.
    For a general V they cannot be integrated out, so ξ is sampled.
    """
    inverse_factor = solve_triangular(correlation_cholesky, jnp.diag(xi / sigma), lower=True)
    return (
        -(prior.df + prior.variable_count + 1) * jnp.log(jnp.diagonal(correlation_cholesky)).sum()
        - jnp.sum(inverse_factor @ prior.scale * inverse_factor) / 2
        + jnp.sum(prior.df * jnp.log(xi) - (prior.df + 1) * jnp.log(sigma))
    )


def compute_scaled_inverse_wishart_log_density(
    sigma: Array, correlation_cholesky: Array, variable_count: Array
) -> Array:
    """Return log p(σ, R) for Σ = diag(ξ) W diag(ξ), W ~ InvWishart(I, S + 1), ξ ~ Uniform(0, 10).

    This is the scaled inverse Wishart prior of Klauer (2010) with ξ integrated out:
    p(σ, R) ∝ |R|^−(S+1) Π q^−h P(h, 50 q/σ²), where q is the diagonal of R⁻¹, h = (S + 2)/2, and P
    is the regularized lower incomplete gamma function.
    """
    identity = jnp.eye(len(correlation_cholesky))
    q = jnp.sum(solve_triangular(correlation_cholesky, identity, lower=True) ** 2, axis=0)
    h = (variable_count + 2) / 2
    log_determinant = 2 * jnp.log(jnp.diagonal(correlation_cholesky)).sum()
    return -(variable_count + 1) * log_determinant + jnp.sum(
        compute_log_incomplete_gamma(h, _MAX_XI**2 / 2 * q / sigma**2) - h * jnp.log(q)
    )


def compute_log_incomplete_gamma(h: Array, x: Float[Array, " variable"]) -> Array:
    """Return log P(h, x), the regularized lower incomplete gamma function, up to a constant in x.

    It integrates u^(2h − 1) exp(−u²) from 0 to √x by Gauss–Legendre quadrature. JAX's `gammainc`
    iterates until it converges, which takes as long as evaluating the likelihood.
    """
    nodes, weights = np.polynomial.legendre.leggauss(_MIN_QUADRATURE_NODES + len(x) // 2)
    upper_limit = jnp.minimum(jnp.sqrt(x), jnp.sqrt(h) + _QUADRATURE_TAIL_WIDTH)
    unit_nodes = (nodes[:, None] + 1) / 2
    # The integrand is divided by its value near the mode, which prevents overflow.
    mode = jnp.minimum(upper_limit, jnp.sqrt(h))
    log_integrand = (
        (2 * h - 1) * (np.log(unit_nodes) + jnp.log(upper_limit / mode))
        + mode**2
        - (unit_nodes * upper_limit) ** 2
    )
    log_scaled_integral = jnp.log(upper_limit * (weights @ jnp.exp(log_integrand)))
    return log_scaled_integral + (2 * h - 1) * jnp.log(mode) - mode**2


def compute_correlation_cholesky(
    partial: Float[Array, "*draw pair"],
) -> Float[Array, "*draw variable variable"]:
    """Return the Cholesky factor of R, as a NumPy or a JAX array like `partial`.

    `partial` holds the partial correlations below the diagonal, in row-major order.
    """
    xp, pair_count = partial.__array_namespace__(), partial.shape[-1]
    size = int(np.sqrt(2 * pair_count)) + 1
    pair_indices = np.full((size, size), pair_count)  # `pair_count` selects the appended zero
    pair_indices[np.tril_indices(size, -1)] = np.arange(pair_count)
    zero = xp.zeros((*partial.shape[:-1], 1))
    lower_triangle = xp.concat([partial, zero], axis=-1)[..., pair_indices]
    # The norm that remains for each entry after those to its left, since each row has norm 1.
    remaining_norm = xp.exp(xp.log1p(-(lower_triangle**2)) @ np.triu(np.full((size, size), 0.5), 1))
    return (lower_triangle + np.eye(size)) * remaining_norm


def compute_cholesky_draws(site_draws: SiteDraws) -> Float[np.ndarray, "variable variable draw"]:
    """Return draws of the Cholesky factor of Σ, from those of the sites "sigma" and "partial"."""
    correlation_cholesky = compute_correlation_cholesky(site_draws["partial"].T).transpose(1, 2, 0)
    return site_draws["sigma"][:, None] * correlation_cholesky


def add_correlations(
    result: FitResult, request: FitRequest, population: NormalPopulationDraws
) -> FitResult:
    """Return `result` with the table `correlations` and the variable `correlation`."""
    names = np.array(request.model.parameters)
    matrix_draws = compute_probit_correlations(population, request.model.order).transpose(1, 2, 0)
    rows, columns = np.triu_indices(len(names), 1)
    table = {
        "parameter1": names[rows],
        "parameter2": names[columns],
        **summarize_draws(matrix_draws[rows, columns], request.level),
    }
    return result.with_additions(
        {"correlations": table},
        {"correlation": build_variable(matrix_draws, "parameter", "parameter2")},
    )
