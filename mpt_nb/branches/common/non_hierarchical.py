"""Bayesian estimation in which each row of counts has separate parameters with beta priors."""

from dataclasses import replace

from mpt_nb.branches.base import FitRequest, FitResult
from mpt_nb.branches.common.posterior_results import build_posterior_result
from mpt_nb.branches.common.sampling import SamplingResult, sample_by_level, sample_target
from mpt_nb.distributions.ordered_beta import sample_ordered_beta
from mpt_nb.distributions.population_draws import ParameterDraws
from mpt_nb.inference.mcmc.independent import build_independent_target


def fit_non_hierarchical(request: FitRequest) -> FitResult:
    """Fit each row of `request.counts`. The group estimate is the mean over the rows."""
    result = build_posterior_result(request, sample_by_level(request, _sample_posterior).draws)
    return replace(result, has_truncated_prior=bool(request.model.order))


def _sample_posterior(request: FitRequest) -> SamplingResult:
    prior = request.priors.numbers(request.model)
    target = build_independent_target(
        request.model, request.counts, prior["a"], prior["b"], request.rng
    )
    return SamplingResult(sample_target(request, target), {})


def sample_non_hierarchical_prior(request: FitRequest, draw_count: int) -> ParameterDraws:
    """Return draws of one row's θ from its beta priors.

    Under order restrictions the priors are truncated to the ordered region or, if
    `request.truncates_prior` is false, apply to the auxiliary parameters.
    """
    model, prior = request.model, request.priors.numbers(request.model)
    if not request.truncates_prior:
        auxiliary = request.rng.beta(prior["a"], prior["b"], (draw_count, len(model.parameters)))
        return model.order.to_parameters(auxiliary.T)
    return sample_ordered_beta(model.order, prior["a"], prior["b"], draw_count, request.rng)
