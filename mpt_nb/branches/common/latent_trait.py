"""The parts of the latent-trait model (Klauer, 2010) that its branches share.

They are the means μ and the SDs σ on the probit scale, and the regression of μ on predictors.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import numpyro
import numpyro.distributions as dist
from jaxtyping import Float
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
from mpt_nb.branches.common.posterior_results import (
    ObservationUnits,
    build_parameter_variables,
    build_posterior_estimates,
    build_variable,
)
from mpt_nb.branches.common.sampling import SamplingResult
from mpt_nb.data.design_matrix import RegressionDesign
from mpt_nb.distributions.population_draws import (
    NormalPopulationDraws,
    ParameterDraws,
    RegressionPopulationDraws,
)
from mpt_nb.distributions.priors import SigmaFamily
from mpt_nb.inference.mcmc.hierarchical import (
    ItemCounts,
    PopulationModel,
    SampleSite,
    estimate_initial_values,
)
from mpt_nb.likelihoods.likelihood import Array
from mpt_nb.likelihoods.model_arrays import build_padded_arrays
from mpt_nb.likelihoods.padding import pad_array, round_up, round_up_participant_count
from mpt_nb.stats.estimates import summarize_draws

INITIAL_SIGMA = 0.5
_COLUMN_PADDING_STEP = 2  # the design matrix is padded to a multiple of this many columns

SlopeDraws = Float[np.ndarray, "parameter column draw"]


class HalfCauchyPrior(NamedTuple):
    scale: Array

    def sample_sigma(self, site_name: str) -> Array:
        return numpyro.sample(site_name, dist.HalfCauchy(self.scale))


class HalfNormalPrior(NamedTuple):
    scale: Array

    def sample_sigma(self, site_name: str) -> Array:
        return numpyro.sample(site_name, dist.HalfNormal(self.scale))


SigmaPrior = HalfCauchyPrior | HalfNormalPrior
_SIGMA_PRIOR_TYPES: dict[SigmaFamily, type[SigmaPrior]] = {
    "half-Cauchy": HalfCauchyPrior,
    "half-normal": HalfNormalPrior,
}


def build_sigma_prior(request: FitRequest, covariate_count: int = 0) -> SigmaPrior:
    """Return the prior of σ for `covariate_count` covariates, at scale 1, and then the probits."""
    scale = get_padded_hyperparameters(request, "sigma_scale")["sigma_scale"]
    prior_type = _SIGMA_PRIOR_TYPES[request.priors.sigma_family]
    return prior_type(np.append(np.ones(covariate_count), scale))


def sample_probit_means(prior: PriorInputs) -> Array:
    """Sample μ and any slopes in a NumPyro model, and return the means of the probits.

    The result has a row per parameter. It has a column per participant, or a single column if
    `prior["predictors"]` is None.
    """
    mu = numpyro.sample("mu", dist.Normal(prior["mu_mean"], prior["mu_sd"]))[:, None]
    predictors = prior["predictors"]
    if predictors is None:
        return mu
    slope_prior = dist.Cauchy(0.0, 1.0).expand([len(mu) * len(predictors)])
    return mu + numpyro.sample("slope", slope_prior).reshape(len(mu), -1) @ predictors


def sample_prior_estimates(request: FitRequest, draw_count: int) -> ParameterDraws:
    """Return draws of the population medians Φ(μ) from the prior of μ."""
    prior = request.priors.numbers(request.model)
    shape = (draw_count, len(request.model.parameters))
    mu = request.rng.normal(prior["mu_mean"], prior["mu_sd"], shape)
    return request.model.order.to_parameters(special.ndtr(mu.T))


def sample_trait_posterior(
    request: FitRequest,
    population_model: PopulationModel,
    prior: PriorInputs,
    sites: Mapping[str, SampleSite],
    build_population: Callable[[SiteDraws], NormalPopulationDraws],
    compute_estimates: Callable[[SiteDraws], ParameterDraws] | None = None,
    items: ItemCounts | None = None,
) -> SamplingResult:
    """Sample the posterior of a latent-trait model.

    Args:
        prior: The inputs of `population_model`, apart from those of `sample_probit_means`.
        sites: The model's sites apart from "mu" and "slope". "sigma" has a default.
        build_population: Maps the sites' draws to draws of the population.
        compute_estimates: Maps the sites' draws to the group estimates. By default these are the
            population medians, of one condition after another.
        items: The counts by item, for a model with crossed effects.
    """
    design = request.design
    initial_probits = special.ndtri(
        estimate_initial_values(build_padded_arrays(request.model), request.counts)[0]
    )
    padded_count = len(initial_probits)
    sites = {
        "mu": build_parameter_site(request, initial_probits.mean(axis=1)),
        "sigma": build_parameter_site(request, np.full(padded_count, INITIAL_SIGMA)),
        **sites,
    }
    predictors = None
    if design is not None:
        column_count = round_up(design.columns.shape[1], _COLUMN_PADDING_STEP)
        predictors = pad_array(
            design.columns.T, (column_count, round_up_participant_count(len(request.counts)))
        )
        slope_mask = pad_array(design.coefficient_mask, (padded_count, column_count)).ravel()
        sites["slope"] = SampleSite(np.zeros(len(slope_mask)), slope_mask)
    prior = {
        **prior,
        **get_padded_hyperparameters(request, "mu_mean", "mu_sd"),
        "predictors": predictors,
    }

    def compute_medians(site_draws: SiteDraws) -> ParameterDraws:
        population = build_population(site_draws)
        condition_shifts = (
            [0.0]
            if design is None
            else (design.reference_rows @ _expand_slopes(design, site_draws)).swapaxes(0, 1)
        )
        return np.vstack(
            [
                replace(population, mu=population.mu + shift).compute_median(request.model.order)
                for shift in condition_shifts
            ]
        )

    return sample_hierarchical_posterior(
        request, population_model, prior, sites, compute_estimates or compute_medians, items
    )


def _expand_slopes(design: RegressionDesign, site_draws: SiteDraws) -> SlopeDraws:
    """Return the slopes' draws as a matrix, with 0 where a parameter has no such predictor."""
    slopes = np.zeros((*design.coefficient_mask.shape, site_draws["slope"].shape[-1]))
    slopes[design.coefficient_mask] = site_draws["slope"]
    return slopes


def build_trait_result(
    request: FitRequest,
    sampling: SamplingResult,
    population: NormalPopulationDraws,
    units: ObservationUnits | None = None,
) -> FitResult:
    """Return the hierarchical result with μ, σ, any slopes, and each condition's population."""
    variables = build_parameter_variables({"mu": population.mu, "sigma": population.sigma})
    result = build_hierarchical_result(request, sampling, population, variables, units)
    condition_populations = [population]
    if (design := request.design) is not None:
        slopes = _expand_slopes(design, concatenate_chains(sampling))
        result = _add_slopes(result, request, design, slopes)
        condition_populations = [
            RegressionPopulationDraws(
                population.mu,
                population.covariance_factor,
                slopes,
                design.columns[design.condition_indices == index],
            )
            for index in range(len(design.reference_rows))
        ]
    means = np.vstack([draws.compute_mean(request.model.order) for draws in condition_populations])
    return replace(
        result,
        population_means=build_posterior_estimates(means),
        populations=tuple(draws.thin_draws(request.effort.ess) for draws in condition_populations),
    )


def _add_slopes(
    result: FitResult, request: FitRequest, design: RegressionDesign, slopes: SlopeDraws
) -> FitResult:
    """Return `result` with the table `slopes` and the variable `slope`.

    The slope of an order-restricted parameter is that of its auxiliary parameter, which a suffix
    in the column `term` states.
    """
    term_suffixes = {
        name: f", on its share of the way from {lower} to {upper}"
        for name, lower, upper in request.model.order.steps
    }
    names = [request.model.parameters[effect.parameter] for effect in design.effects]
    standardized_slopes = np.array(
        [effect.weights @ slopes[effect.parameter] for effect in design.effects]
    )
    raw_slopes = standardized_slopes / np.array([effect.sd for effect in design.effects])[:, None]
    table = {
        "parameter": names,
        "term": [
            effect.term + term_suffixes.get(name, "")
            for name, effect in zip(names, design.effects, strict=True)
        ],
        "standardised": standardized_slopes.mean(axis=1),
        **summarize_draws(raw_slopes, request.level),
    }
    return result.with_additions({"slopes": table}, {"slope": build_variable(raw_slopes, "effect")})
