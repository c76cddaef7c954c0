"""The beta-MPT (Smith & Batchelder, 2010): θ ~ Beta(α, β) for each parameter."""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from scipy import special

from mpt_nb.branches.base import FitRequest, FitResult
from mpt_nb.branches.common.hierarchy import (
    PriorInputs,
    SiteDraws,
    build_hierarchical_result,
    build_parameter_site,
    concatenate_chains,
    get_padded_hyperparameters,
    sample_hierarchical_posterior,
)
from mpt_nb.branches.common.posterior_results import build_parameter_variables
from mpt_nb.branches.common.sampling import SamplingResult, sample_by_level
from mpt_nb.distributions.population_draws import BetaPopulationDraws, ParameterDraws
from mpt_nb.inference.mcmc import populations
from mpt_nb.inference.mcmc.hierarchical import estimate_initial_values
from mpt_nb.likelihoods.likelihood import Array
from mpt_nb.likelihoods.model_arrays import build_padded_arrays

_PRIOR_FIELDS = ("gamma_shape", "gamma_rate", "low", "high")
_FINITE_UPPER_BOUND = 1e12  # replaces `high=inf`, so that one compiled function serves every prior
_MAX_INITIAL_CONCENTRATION = 6  # the initial α + β, in excess of their lower bounds
_MIN_SCALED_RATE = 1e-9  # a floor of rate × high, at which the gamma density equals that of rate 0


def sample_beta_population(prior: PriorInputs) -> populations.BetaPopulation:
    """Sample α and β in a NumPyro model, and return the population."""

    def sample_truncated_gamma(site_name: str) -> Array:
        value = numpyro.sample(site_name, dist.Uniform(prior["low"], prior["high"]))
        log_density = (prior["gamma_shape"] - 1) * jnp.log(value) - prior["gamma_rate"] * value
        numpyro.factor(f"gamma_{site_name}", log_density)
        return value

    return populations.BetaPopulation(
        sample_truncated_gamma("alpha"), sample_truncated_gamma("beta")
    )


def _build_population(site_draws: SiteDraws) -> BetaPopulationDraws:
    return BetaPopulationDraws(site_draws["alpha"], site_draws["beta"])


def _sample_posterior(request: FitRequest) -> SamplingResult:
    prior = get_padded_hyperparameters(request, *_PRIOR_FIELDS)
    prior["high"] = np.minimum(prior["high"], _FINITE_UPPER_BOUND)
    initial_mean = estimate_initial_values(build_padded_arrays(request.model), request.counts)[
        0
    ].mean(axis=1)
    concentration = np.minimum(prior["high"] - prior["low"], _MAX_INITIAL_CONCENTRATION)
    sites = {
        "alpha": build_parameter_site(request, prior["low"] + concentration * initial_mean),
        "beta": build_parameter_site(request, prior["low"] + concentration * (1 - initial_mean)),
    }

    def compute_means(site_draws: SiteDraws) -> ParameterDraws:
        return _build_population(site_draws).compute_mean(request.model.order)

    return sample_hierarchical_posterior(
        request, sample_beta_population, prior, sites, compute_means
    )


def fit(request: FitRequest) -> FitResult:
    sampling = sample_by_level(request, _sample_posterior)
    population = _build_population(concatenate_chains(sampling))
    variables = build_parameter_variables(sampling.site_draws)
    return build_hierarchical_result(request, sampling, population, variables)


def sample_prior_estimates(request: FitRequest, draw_count: int) -> ParameterDraws:
    """Return draws of the population means from the prior, by inverse transform sampling."""
    prior = request.priors.numbers(request.model)
    shape, rate, low, high = (prior[name][:, None] for name in _PRIOR_FIELDS)
    rate = np.maximum(rate, _MIN_SCALED_RATE / np.minimum(high, _FINITE_UPPER_BOUND))
    lower_cdf, upper_cdf = special.gammainc(shape, rate * low), special.gammainc(shape, rate * high)
    quantile_levels = request.rng.uniform(lower_cdf, upper_cdf, (2, len(shape), draw_count))
    alpha, beta = special.gammaincinv(shape, quantile_levels) / rate
    return BetaPopulationDraws(alpha, beta).compute_mean(request.model.order)
