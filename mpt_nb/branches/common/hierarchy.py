"""Sampling and results of the hierarchical branches, whose population is a NumPyro model.

A population model is a function from a `PriorInputs` mapping to a population. Its `__name__` is
part of the compile cache's key, so it must be unique in the package.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mpt_nb.branches.base import FitRequest, FitResult, PosteriorVariable
from mpt_nb.branches.common.posterior_results import ObservationUnits, build_posterior_result
from mpt_nb.branches.common.sampling import SamplingResult, sample_target
from mpt_nb.distributions.population_draws import (
    BetaPopulationDraws,
    ParameterDraws,
    PopulationDraws,
    compute_standard_deviations,
)
from mpt_nb.inference.mcmc.hierarchical import (
    ItemCounts,
    PopulationModel,
    SampleSite,
    build_hierarchical_target,
    split_sites,
)
from mpt_nb.likelihoods.model_arrays import build_auxiliary_arrays, build_padded_arrays
from mpt_nb.likelihoods.padding import pad_array
from mpt_nb.stats.estimates import summarize_draws

SiteDraws = Mapping[str, ParameterDraws]  # the draws of each NumPyro site, without its padding
# The argument of a population model, a JAX pytree. Its values are arrays, NamedTuples of arrays, or
# None. New numbers reuse the compiled function, and a value of another type selects another one.
PriorInputs = Mapping[str, Any]

_INTEGRATED_DRAWS_PER_ESS = 2  # SDs that need integration use this multiple of the requested ESS


def get_padded_hyperparameters(request: FitRequest, *names: str) -> dict[str, np.ndarray]:
    """Return the fields `names` of `request.priors`, as arrays over the padded parameters."""
    arrays = request.priors.numbers(
        request.model, build_padded_arrays(request.model).parameter_count
    )
    return {name: arrays[name] for name in names}


def build_parameter_site(request: FitRequest, initial_values: np.ndarray) -> SampleSite:
    """Return a site with one entry per parameter. `initial_values` must include the padding."""
    is_parameter = pad_array(
        np.ones(len(request.model.parameters), dtype=bool), initial_values.shape
    )
    return SampleSite(initial_values, is_parameter)


def sample_hierarchical_posterior(
    request: FitRequest,
    population_model: PopulationModel,
    prior: PriorInputs,
    sites: Mapping[str, SampleSite],
    compute_estimates: Callable[[SiteDraws], ParameterDraws],
    items: ItemCounts | None = None,
) -> SamplingResult:
    """Sample the joint posterior of the population's and the participants' parameters.

    Args:
        prior: The argument of `population_model`.
        sites: The initial values and the padding mask of each site that the model samples.
        compute_estimates: Maps the sites' draws to the group estimates, whose ESS and R̂ decide
            when sampling stops.
        items: The counts by item, for a model with crossed effects.
    """

    def remove_padding(padded_draws: SiteDraws) -> dict[str, np.ndarray]:
        return {name: padded_draws[name][site.is_active] for name, site in sites.items()}

    target = build_hierarchical_target(
        population_model,
        prior,
        sites,
        lambda padded_draws: compute_estimates(remove_padding(padded_draws)),
        build_padded_arrays(request.model),
        request.counts,
        build_auxiliary_arrays(request.model),
        request.rng,
        items,
    )
    draws = sample_target(request, target)
    initial_values = {name: site.centre for name, site in sites.items()}
    return SamplingResult(draws, remove_padding(split_sites(initial_values, draws.global_values)))


def concatenate_chains(sampling: SamplingResult) -> SiteDraws:
    """Return the draws of each site with the axes (entry, draw)."""
    return {
        name: draws.reshape(len(draws), draws.shape[1] * draws.shape[2])
        for name, draws in sampling.site_draws.items()
    }


def build_hierarchical_result(
    request: FitRequest,
    sampling: SamplingResult,
    population: PopulationDraws,
    variables: Mapping[str, PosteriorVariable],
    units: ObservationUnits | None = None,
) -> FitResult:
    """Return the posterior result with `population`, `variables` and the table `heterogeneity`."""
    model, ess = request.model, request.effort.ess
    sd_population = population
    if model.order or isinstance(population, BetaPopulationDraws):
        # These SDs need numerical integration, which is too slow for every draw.
        sd_population = population.thin_draws(_INTEGRATED_DRAWS_PER_ESS * ess)
    sds_by_scale = compute_standard_deviations(sd_population, model.order)
    heterogeneity = {
        "parameter": model.parameters * len(sds_by_scale),
        "scale": np.repeat(list(sds_by_scale), len(model.parameters)),
        **summarize_draws(np.concatenate(list(sds_by_scale.values())), request.level),
    }
    result = build_posterior_result(request, sampling.draws, units).with_additions(
        {"heterogeneity": heterogeneity}, variables
    )
    return replace(result, populations=(population.thin_draws(ess),))
