"""The latent-trait model (Klauer, 2010) with independent parameters: probit(θ) ~ N(μ, σ²)."""

import numpy as np

from mpt_nb.branches.base import FitRequest, FitResult
from mpt_nb.branches.common.hierarchy import PriorInputs, SiteDraws, concatenate_chains
from mpt_nb.branches.common.latent_trait import (
    build_sigma_prior,
    build_trait_result,
    sample_prior_estimates,
    sample_probit_means,
    sample_trait_posterior,
)
from mpt_nb.branches.common.sampling import SamplingResult, sample_by_level
from mpt_nb.distributions.population_draws import NormalPopulationDraws
from mpt_nb.inference.mcmc import populations

__all__ = ["fit", "sample_prior_estimates"]


def sample_uncorrelated_population(prior: PriorInputs) -> populations.NormalPopulation:
    """Sample μ and σ in a NumPyro model, and return the population."""
    return populations.NormalPopulation(
        sample_probit_means(prior), prior["sigma"].sample_sigma("sigma")
    )


def _build_population(site_draws: SiteDraws) -> NormalPopulationDraws:
    mu = site_draws["mu"]
    return NormalPopulationDraws(mu, np.eye(len(mu))[..., None] * site_draws["sigma"])


def _sample_posterior(request: FitRequest) -> SamplingResult:
    prior = {"sigma": build_sigma_prior(request)}
    return sample_trait_posterior(
        request, sample_uncorrelated_population, prior, {}, _build_population
    )


def fit(request: FitRequest) -> FitResult:
    if request.design is None:
        sampling = sample_by_level(request, _sample_posterior)
    else:
        sampling = _sample_posterior(request)
    return build_trait_result(request, sampling, _build_population(concatenate_chains(sampling)))
