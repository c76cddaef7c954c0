"""Crossed random effects (Matzke et al., 2015): probit(θ) = μ + participant + item.

The participants' effects are multivariate normal, and the items' are independent and normal.
"""

from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Float
from scipy import special

from mpt_nb.branches.base import CannotFitError, FitRequest, FitResult
from mpt_nb.branches.common.correlated import (
    add_correlations,
    build_covariance_prior,
    compute_cholesky_draws,
    sample_covariance_cholesky,
)
from mpt_nb.branches.common.hierarchy import PriorInputs, SiteDraws, concatenate_chains
from mpt_nb.branches.common.latent_trait import (
    build_sigma_prior,
    build_trait_result,
    sample_prior_estimates,
    sample_probit_means,
    sample_trait_posterior,
)
from mpt_nb.branches.common.posterior_results import (
    ObservationUnits,
    build_posterior_estimates,
    build_variable,
    compute_finite_log_odds,
)
from mpt_nb.data.dataset import Trials
from mpt_nb.distributions.population_draws import NormalPopulationDraws, compute_probits
from mpt_nb.inference.mcmc import populations
from mpt_nb.inference.mcmc.hierarchical import ItemCounts, SampleSite
from mpt_nb.likelihoods.model_arrays import build_auxiliary_arrays, build_padded_arrays
from mpt_nb.likelihoods.padding import pad_array
from mpt_nb.models.model import Model
from mpt_nb.stats.estimates import summarize_draws
from mpt_nb.utils.formatting import format_list

__all__ = ["fit", "sample_prior_estimates"]

_MAX_PAIRS = 200_000  # of a participant and an item
_INITIAL_ITEM_SIGMA = 0.3
# The predictive checks use this many draws × pairs, but at least the following number of draws.
_MAX_CHECKED_VALUES, _MIN_CHECKED_DRAWS = 2**22, 200


def sample_crossed_population(prior: PriorInputs) -> populations.CrossedPopulation:
    """Sample μ, Σ and the items' SDs in a NumPyro model, and return the population."""
    means = sample_probit_means(prior)
    participants = populations.MultivariateNormalPopulation(
        means, sample_covariance_cholesky(prior)
    )
    return populations.CrossedPopulation(
        participants, prior["item_sigma"].sample_sigma("item_sigma")
    )


def _build_population(site_draws: SiteDraws) -> NormalPopulationDraws:
    return NormalPopulationDraws(site_draws["mu"], compute_cholesky_draws(site_draws))


def fit(request: FitRequest) -> FitResult:
    model, items = request.model, _build_items(request)
    padded_count = build_padded_arrays(model).parameter_count
    prior, sites = build_covariance_prior(request)
    prior["item_sigma"] = build_sigma_prior(request)
    sites["item_sigma"] = SampleSite(
        np.full(padded_count, _INITIAL_ITEM_SIGMA),
        pad_array(items.has_item_effect, (padded_count,)),
    )
    sampling = sample_trait_posterior(
        request, sample_crossed_population, prior, sites, _build_population, items=items
    )

    # The sampler appends the items to the participant axis.
    participant_log_odds, item_log_odds = np.split(
        sampling.draws.log_odds, [len(request.counts)], axis=1
    )
    sampling = sampling._replace(draws=replace(sampling.draws, log_odds=participant_log_odds))
    site_draws = concatenate_chains(sampling)
    population = _build_population(site_draws)
    units = _build_observation_units(request, items, participant_log_odds, item_log_odds)
    result = build_trait_result(request, sampling, population, units)

    names = np.array(model.parameters)
    item_sigma = np.zeros_like(site_draws["mu"])
    item_sigma[items.has_item_effect] = site_draws["item_sigma"]
    item_table = {
        "parameter": names[items.has_item_effect],
        "scale": "item probit",
        **summarize_draws(site_draws["item_sigma"], request.level),
    }
    result = add_correlations(result, request, population).with_additions(
        {"item_heterogeneity": item_table}, {"item_sigma": build_variable(item_sigma, "parameter")}
    )

    # The population means average over the items as well as the participants.
    item_factor = np.eye(len(item_sigma))[..., None] * item_sigma
    joint_population = NormalPopulationDraws(
        population.mu, np.hstack([population.covariance_factor, item_factor])
    )
    messages = [result.message] if result.message else []
    if not items.has_item_effect.all():
        messages.append(
            f"No item effects on {format_list(names[~items.has_item_effect])}, whose trees have "
            "other items."
        )
    return replace(
        result,
        population_means=build_posterior_estimates(joint_population.compute_mean(model.order)),
        message=" ".join(messages),
    )


def _build_items(request: FitRequest) -> ItemCounts:
    """Return the counts by participant and item. Raise `CannotFitError` if they are unsuitable."""
    if (trials := request.trials) is None:
        raise CannotFitError("The data have no items. Read a log of trials that names them.")
    participant_count, item_count = len(request.counts), len(trials.items)
    if item_count < 2 or len(trials.item) < 2 * item_count:
        raise CannotFitError("It needs several items that each occur more than once.")
    if (pair_count := participant_count * item_count) > _MAX_PAIRS:
        raise CannotFitError(
            f"Participants × items is {pair_count:,}, and the limit is {_MAX_PAIRS:,}."
        )
    has_item_effect = _find_parameters_with_item_effects(request.model, trials)
    if not has_item_effect.any():
        raise CannotFitError(
            "No parameter's items occur in every tree that has the parameter, so the items' "
            "effects cannot be told from the trees'."
        )
    counts = np.zeros((participant_count, item_count, len(request.model.categories)))
    np.add.at(counts, (trials.participant, trials.item, trials.category), 1)
    return ItemCounts(counts, has_item_effect, build_auxiliary_arrays(request.model))


def _find_parameters_with_item_effects(
    model: Model, trials: Trials
) -> Bool[np.ndarray, " parameter"]:
    """Return for each parameter whether most of its items occur in every tree that contains it.

    Otherwise an item's effect is confounded with that of the tree in which the item occurs.
    """
    base_model, paths = model.base_model, model.order.rewrite_paths(model.paths)
    tree_indices = np.tile(base_model.tree_of_category, len(model.cells))
    tree_has_parameter = np.zeros((len(base_model.trees), len(model.parameters)), bool)
    path_has_parameter = paths.successes + paths.failures > 0
    np.logical_or.at(tree_has_parameter, tree_indices[paths.category], path_has_parameter)
    item_in_tree = np.zeros((len(trials.items), len(base_model.trees)))
    item_in_tree[trials.item, tree_indices[trials.category]] = 1
    tree_counts = item_in_tree @ tree_has_parameter  # by item and parameter
    is_in_every_tree = tree_counts == tree_has_parameter.sum(axis=0)
    return 2 * is_in_every_tree.sum(axis=0) > (tree_counts > 0).sum(axis=0)


def _build_observation_units(
    request: FitRequest,
    items: ItemCounts,
    participant_log_odds: Float[np.ndarray, "parameter participant chain draw"],
    item_log_odds: Float[np.ndarray, "parameter item chain draw"],
) -> ObservationUnits:
    """Return the counts and thinned draws of θ for each observed pair of participant and item."""
    participant_indices, item_indices = np.nonzero(items.counts.any(axis=-1))
    parameter_count, _, chain_count, chain_length = participant_log_odds.shape
    pair_count, total_draw_count = len(participant_indices), chain_count * chain_length
    draw_count = min(max(_MIN_CHECKED_DRAWS, _MAX_CHECKED_VALUES // pair_count), total_draw_count)
    draw_indices = np.linspace(0, total_draw_count - 1, draw_count).astype(int)

    def convert_to_thinned_probits(chain_draws: np.ndarray) -> np.ndarray:
        thinned_draws = chain_draws.reshape(*chain_draws.shape[:2], -1)[..., draw_indices]
        return compute_probits(special.expit(thinned_draws.astype(float)))

    participant_probits = convert_to_thinned_probits(participant_log_odds)
    item_probits = convert_to_thinned_probits(item_log_odds)
    log_odds = np.empty((parameter_count, draw_count, pair_count), np.float32)
    for draw in range(draw_count):
        pair_probits = (
            participant_probits[:, participant_indices, draw] + item_probits[:, item_indices, draw]
        )
        theta = request.model.order.to_parameters(special.ndtr(pair_probits))
        log_odds[:, draw] = compute_finite_log_odds(theta)
    return ObservationUnits(
        counts=items.counts[participant_indices, item_indices],
        log_odds=log_odds,
        participant_offsets=np.searchsorted(participant_indices, range(len(request.counts))),
    )
