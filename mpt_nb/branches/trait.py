"""The latent-trait model (Klauer, 2010): probit(θ) ~ MVN(μ, Σ).

Predictors shift each participant's μ. A covariate is an additional, jointly normal variable.
"""

import numpy as np
import numpyro
import numpyro.distributions as dist

from mpt_nb.branches.base import FitRequest, FitResult
from mpt_nb.branches.common.correlated import (
    add_correlations,
    build_covariance_prior,
    compute_cholesky_draws,
    sample_covariance_cholesky,
)
from mpt_nb.branches.common.hierarchy import PriorInputs, SiteDraws, concatenate_chains
from mpt_nb.branches.common.latent_trait import (
    build_trait_result,
    sample_prior_estimates,
    sample_probit_means,
    sample_trait_posterior,
)
from mpt_nb.branches.common.posterior_results import (
    build_posterior_estimates,
    get_diagnostic_fields,
)
from mpt_nb.distributions.population_draws import NormalPopulationDraws, compute_latent_correlations
from mpt_nb.inference.mcmc import populations
from mpt_nb.inference.mcmc.hierarchical import SampleSite
from mpt_nb.likelihoods.padding import pad_array, round_up_participant_count
from mpt_nb.stats.estimates import summarize_draws

__all__ = ["fit", "sample_prior_estimates"]


def sample_correlated_population(prior: PriorInputs) -> populations.MultivariateNormalPopulation:
    """Sample μ and Σ in a NumPyro model, and return the population."""
    means = sample_probit_means(prior)
    return populations.MultivariateNormalPopulation(means, sample_covariance_cholesky(prior))


def sample_conditional_population(prior: PriorInputs) -> populations.MultivariateNormalPopulation:
    """Sample μ and Σ in a NumPyro model, and return the population conditional on a covariate.

    The covariate is the first variable of Σ. Its marginal likelihood is added as a factor.
    """
    cholesky, covariate = sample_covariance_cholesky(prior), prior["standardized_covariate"]
    covariate_mean = numpyro.sample("centre", dist.Normal(0.0, 1.0).expand([1]))
    covariate_sd = cholesky[0, 0]
    log_density = dist.Normal(covariate_mean, covariate_sd).log_prob(covariate)
    numpyro.factor("covariate", prior["presence_mask"] * log_density)
    means = (
        sample_probit_means(prior) + cholesky[1:, :1] * (covariate - covariate_mean) / covariate_sd
    )
    return populations.MultivariateNormalPopulation(means, cholesky[1:, 1:])


def _build_population(site_draws: SiteDraws) -> NormalPopulationDraws:
    """Return the draws of the probits' population, without the row of any covariate."""
    mu = site_draws["mu"]
    return NormalPopulationDraws(mu, compute_cholesky_draws(site_draws)[-len(mu) :])


def fit(request: FitRequest) -> FitResult:
    if request.covariate is not None:
        return _fit_with_covariate(request, request.covariate)
    prior, sites = build_covariance_prior(request)
    sampling = sample_trait_posterior(
        request, sample_correlated_population, prior, sites, _build_population
    )
    population = _build_population(concatenate_chains(sampling))
    return add_correlations(build_trait_result(request, sampling, population), request, population)


def _fit_with_covariate(request: FitRequest, covariate: np.ndarray) -> FitResult:
    """Return a result whose estimates are the correlations of `covariate` with each probit."""
    participant_count = len(covariate)
    padded_shape = (round_up_participant_count(participant_count),)
    z_scores = (covariate - covariate.mean()) / covariate.std(ddof=1)
    prior, sites = build_covariance_prior(request, covariate_count=1)
    prior["standardized_covariate"] = pad_array(z_scores, padded_shape)
    prior["presence_mask"] = pad_array(np.ones(participant_count), padded_shape)
    sites["centre"] = SampleSite(np.zeros(1), np.ones(1, bool))

    def compute_estimates(site_draws: SiteDraws) -> np.ndarray:
        return compute_latent_correlations(_build_population(site_draws), request.model.order)

    draws = sample_trait_posterior(
        request, sample_conditional_population, prior, sites, _build_population, compute_estimates
    ).draws
    estimates = build_posterior_estimates(draws.estimates)
    table = {
        "parameter": request.model.parameters,
        "n": participant_count,
        "positive": (estimates.draws > 0).mean(axis=1),
        **summarize_draws(estimates.draws, request.level),
    }
    return FitResult(estimates, {"latent_correlations": table}, **get_diagnostic_fields(draws))
