"""The posterior of a hierarchical model: a NumPyro model of the population, and the likelihood."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from jax import lax
from jaxtyping import Bool, Float
from numpyro import handlers
from numpyro.distributions import biject_to
from scipy import special

from mpt_nb.inference.compilation.compiled_function import CompiledFunction
from mpt_nb.inference.mcmc import hmc
from mpt_nb.inference.mcmc.chains import SamplingTarget
from mpt_nb.inference.mcmc.convergence import CHAIN_COUNT
from mpt_nb.inference.mcmc.hmc import DensityEvaluation, LocalArray, Position
from mpt_nb.inference.mcmc.mode_jumps import find_multimodal_participants
from mpt_nb.inference.mcmc.populations import (
    CrossedPopulation,
    GaussianApproximation,
    SampledPopulation,
)
from mpt_nb.likelihoods import likelihood, links
from mpt_nb.likelihoods.likelihood import Array, ModelArrays
from mpt_nb.likelihoods.model_arrays import build_padded_counts, to_batched_counts
from mpt_nb.likelihoods.padding import pad_array

_INITIAL_EM_STEPS = 30
_INITIAL_PSEUDO_COUNT = 0.5  # added to successes and failures, to keep θ away from 0 and 1
_START_BOUNDS = (-0.5, 0.5)  # of the uniform starting values of the global coordinates

# A NumPyro model that takes the hyperparameters, samples vectors, and returns the population.
PopulationModel = Callable[[Mapping[str, Array]], SampledPopulation]


class SampleSite(NamedTuple):
    """A vector-valued NumPyro sample site. Padding entries stay fixed at `centre`."""

    centre: Float[np.ndarray, " entry"]  # the chains start around it
    is_active: Bool[np.ndarray, " entry"]


class ItemCounts(NamedTuple):
    """The counts by participant and item, for a model with crossed random effects."""

    counts: Float[np.ndarray, "participant item category"]
    has_item_effect: Bool[np.ndarray, " parameter"]  # whether the parameter has item effects
    # Unpadded, since the cost of padding recurs for each participant-item pair.
    model_arrays: ModelArrays


class _HierarchicalInputs(NamedTuple):
    model_arrays: ModelArrays
    counts: Array  # (category, chain·participant), or (category, chain, participant, item)
    active_mask: Float[Array, "parameter 1 participant"]
    approximation: GaussianApproximation
    prior: Mapping[str, Array]
    centres: Mapping[str, Array]


def split_sites(centres: Mapping[str, Array], coordinates: Array) -> dict[str, Array]:
    """Return the rows of `coordinates` for each site. The sites are stored in order of name."""
    names = sorted(centres)
    boundaries = np.cumsum([0, *(len(centres[name]) for name in names)])
    return {name: coordinates[boundaries[k] : boundaries[k + 1]] for k, name in enumerate(names)}


def _evaluate_population_model(
    model: PopulationModel, inputs: _HierarchicalInputs, coordinates: Float[Array, " coordinate"]
) -> tuple[SampledPopulation, Array, Array]:
    """Return one chain's population, log prior density and constrained site values.

    `coordinates` are unconstrained offsets from the sites' centres. The log density includes the
    Jacobian of the constraining transforms.
    """
    offsets, log_prior_terms, values = split_sites(inputs.centres, coordinates), [], {}

    def constrain_site(site: dict[str, Any]) -> Array | None:
        if site["name"] not in offsets:
            return None
        name, transform = site["name"], biject_to(site["fn"].support)
        unconstrained = transform.inv(inputs.centres[name]) + offsets[name]
        values[name] = transform(unconstrained)
        log_prior_terms.append(transform.log_abs_det_jacobian(unconstrained, values[name]))
        return values[name]

    with numpyro.validation_enabled(False), handlers.trace() as sites:
        population = handlers.substitute(model, substitute_fn=constrain_site)(inputs.prior)
        log_prior_terms += [site["fn"].log_prob(site["value"]) for site in sites.values()]
    log_prior = sum(term.sum() for term in log_prior_terms)
    return population, log_prior, jnp.concatenate([values[name] for name in offsets])


@cache
def _get_transition_function(model: PopulationModel) -> CompiledFunction:
    def evaluate_density(
        inputs: _HierarchicalInputs, position: Position, zero_perturbation: LocalArray
    ) -> DensityEvaluation:
        population, log_prior, values = jax.vmap(
            lambda coordinates: _evaluate_population_model(model, inputs, coordinates),
            in_axes=-1,
            out_axes=-1,
        )(position.global_block)
        if isinstance(population, CrossedPopulation):
            latent_values, log_population_density, log_likelihoods, log_odds = (
                _evaluate_crossed_model(population, inputs, position.local_block, zero_perturbation)
            )
        else:
            latent_values, log_population_density = population.transform_and_log_prob(
                inputs.approximation, position.local_block
            )
            log_likelihoods, log_odds = links.compute_participant_log_likelihood(
                inputs.model_arrays,
                inputs.counts,
                latent_values + zero_perturbation,
                population.apply_link,
            )
        by_participant = (log_population_density * inputs.active_mask).sum(axis=0) + log_likelihoods
        total = log_prior + by_participant.sum(axis=1)
        return DensityEvaluation(
            total[:, None], values, latent_values, log_odds, by_participant[None]
        )

    return hmc.build_transition_function(evaluate_density, model.__name__)


def _evaluate_crossed_model(
    population: CrossedPopulation,
    inputs: _HierarchicalInputs,
    standardized_coordinates: LocalArray,
    zero_perturbation: LocalArray,
) -> tuple[LocalArray, LocalArray, Array, LocalArray]:
    """Return the latent values, their log density, the log-likelihoods and the log-odds.

    Item effects follow the participants on the last axis, and are sampled in the same way.
    """
    participant_count = inputs.counts.shape[2]
    parts = [
        distribution.transform_and_log_prob(
            GaussianApproximation(*(part[..., columns] for part in inputs.approximation)),
            standardized_coordinates[..., columns],
        )
        for distribution, columns in (
            (population.participants, slice(participant_count)),
            (population.items, slice(participant_count, None)),
        )
    ]
    latent_values, density = (jnp.concatenate(pair, axis=-1) for pair in zip(*parts, strict=True))
    latent_values = latent_values * inputs.active_mask
    perturbed = (latent_values + zero_perturbation) * inputs.active_mask
    perturbed = perturbed[: inputs.model_arrays.parameter_count]
    pair_probits = (
        perturbed[..., :participant_count, None] + perturbed[..., None, participant_count:]
    ).reshape(*perturbed.shape[:2], -1)
    # Without the barrier, XLA recomputes the sum for each use and does not vectorize it.
    pair_probits = lax.optimization_barrier(pair_probits)
    counts = inputs.counts.reshape(len(inputs.counts), -1)
    log_likelihoods, _ = links.compute_participant_log_likelihood(
        inputs.model_arrays, counts, pair_probits, links.probit
    )
    log_likelihoods = log_likelihoods.reshape(len(log_likelihoods), participant_count, -1)
    log_likelihoods = log_likelihoods.sum(axis=-1)
    log_likelihoods = jnp.pad(
        log_likelihoods, ((0, 0), (0, latent_values.shape[-1] - participant_count))
    )
    theta, theta_complement = links.probit(latent_values)
    odds = (theta + links.THETA_FLOOR) / (theta_complement + links.THETA_FLOOR)
    return latent_values, density, log_likelihoods, jnp.log(odds)


def estimate_initial_values(
    model_arrays: ModelArrays, counts: Float[np.ndarray, "participant category"]
) -> tuple[Float[np.ndarray, "parameter participant"], Float[np.ndarray, "parameter participant"]]:
    """Return regularized EM estimates of each participant's θ, and the expected trial counts."""
    batched_counts = to_batched_counts(model_arrays, counts)
    theta = np.full((model_arrays.parameter_count, len(counts)), 0.5)
    for _ in range(_INITIAL_EM_STEPS):
        theta, trial_counts = likelihood.take_em_step(
            model_arrays, batched_counts, theta, (_INITIAL_PSEUDO_COUNT, _INITIAL_PSEUDO_COUNT)
        )
    return theta, trial_counts - 2 * _INITIAL_PSEUDO_COUNT


def build_hierarchical_target(
    model: PopulationModel,
    prior: Mapping[str, Array],
    sites: Mapping[str, SampleSite],
    compute_estimates: Callable[[Mapping[str, np.ndarray]], np.ndarray],
    model_arrays: ModelArrays,
    counts: Float[np.ndarray, "participant category"],
    unpadded_arrays: ModelArrays,
    rng: np.random.Generator,
    items: ItemCounts | None = None,
) -> SamplingTarget:
    """Return the posterior of the population `model` given `counts`.

    `prior` holds the hyperparameters. `compute_estimates` maps the sites' values, with the axes
    (entry, draw), to the group estimates.
    """
    parameter_count = unpadded_arrays.parameter_count
    if items is None:
        batched_counts = np.tile(build_padded_counts(model_arrays, counts), CHAIN_COUNT)
        shape = (model_arrays.parameter_count, 1, batched_counts.shape[1] // CHAIN_COUNT)
        active_mask = pad_array(np.ones((parameter_count, 1, len(counts))), shape)
    else:
        batched_counts = np.repeat(items.counts.transpose(2, 0, 1)[:, None], CHAIN_COUNT, axis=1)
        shape = (model_arrays.parameter_count, 1, sum(items.counts.shape[:2]))
        active_mask = pad_array(np.ones((parameter_count, 1, shape[2])), shape)
        active_mask[:parameter_count, 0, len(counts) :] = items.has_item_effect[:, None]
    centres = {name: site.centre for name, site in sites.items()}
    global_mask = np.concatenate([sites[name].is_active for name in sorted(sites)])[:, None]

    theta, trial_counts = estimate_initial_values(model_arrays, counts)
    latent_values = special.ndtri(theta)
    # Half the information about the probit that the trials would give with observed paths.
    precision = trial_counts * np.exp(-(latent_values**2)) / (4 * np.pi * theta * (1 - theta))
    approximation = GaussianApproximation(
        *(pad_array(part[:, None], shape) for part in (precision, precision * latent_values))
    )

    def compute_group_estimates(density: DensityEvaluation) -> np.ndarray:
        values = split_sites(centres, np.hstack(density.values))
        return (
            compute_estimates(values).reshape(-1, len(density.values), CHAIN_COUNT).swapaxes(0, 1)
        )

    return SamplingTarget(
        _get_transition_function(model),
        _HierarchicalInputs(
            model_arrays=items.model_arrays if items else model_arrays,
            counts=batched_counts,
            active_mask=active_mask,
            approximation=approximation,
            prior=dict(prior),
            centres=centres,
        ),
        start=Position(
            global_mask * rng.uniform(*_START_BOUNDS, (len(global_mask), CHAIN_COUNT)),
            active_mask * rng.standard_normal((shape[0], CHAIN_COUNT, shape[2])),
        ),
        scale=Position(global_mask / len(counts) ** 0.5, active_mask),
        compute_estimates=compute_group_estimates,
        multimodal=find_multimodal_participants(
            unpadded_arrays, to_batched_counts(unpadded_arrays, counts)
        ),
    )
