"""The posterior of independent participants with beta priors.

Each participant has a separate Metropolis test, step size and metric, and Metropolis jumps between
modes if the posterior has several.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Float
from scipy import special

from mpt_nb.inference.mcmc import hmc
from mpt_nb.inference.mcmc.chains import SamplingTarget
from mpt_nb.inference.mcmc.convergence import CHAIN_COUNT
from mpt_nb.inference.mcmc.hmc import DensityEvaluation, LocalArray, Position
from mpt_nb.inference.mcmc.modes import find_modes
from mpt_nb.likelihoods import likelihood, links
from mpt_nb.likelihoods.likelihood import Array, ModelArrays
from mpt_nb.likelihoods.model_arrays import (
    build_ordered_prior_arrays,
    build_padded_arrays,
    build_padded_counts,
)
from mpt_nb.likelihoods.padding import pad_array
from mpt_nb.models.model import Model

_MAX_LOG_DENSITY_GAP = 12.0  # a mode this far below the highest one is ignored
_START_DISPERSION = 2  # the SD of the starting values, in approximate posterior SDs


class _OrderedPrior(NamedTuple):
    """The beta prior of the ordered parameters, as a likelihood with pseudo-counts."""

    model_arrays: ModelArrays
    exponents: Float[Array, "factor 1"]


class _IndependentInputs(NamedTuple):
    model_arrays: ModelArrays
    counts: Float[Array, "category batch"]  # the batch is (chain, participant), flattened
    a: Float[Array, "parameter 1 1"]
    b: Float[Array, "parameter 1 1"]
    ordered_prior: _OrderedPrior | None


def _evaluate_density(
    inputs: _IndependentInputs, position: Position, zero_perturbation: LocalArray
) -> DensityEvaluation:
    log_odds = position.local_block
    log_likelihoods, _ = links.compute_participant_log_likelihood(
        inputs.model_arrays, inputs.counts, log_odds, links.logit
    )
    log_prior = inputs.a * log_odds - (inputs.a + inputs.b) * jnp.logaddexp(0, log_odds)
    log_density = log_likelihoods + log_prior.sum(axis=0)
    if inputs.ordered_prior is not None:
        log_density += links.compute_participant_log_likelihood(
            *inputs.ordered_prior, log_odds, links.logit
        )[0]
    return DensityEvaluation(
        log_density, position.global_block, log_odds, log_odds, log_density[None]
    )


_transition_function = hmc.build_transition_function(_evaluate_density, "independent")


def build_independent_target(
    model: Model,
    counts: Float[np.ndarray, "participant category"],
    a: Float[np.ndarray, " parameter"],
    b: Float[np.ndarray, " parameter"],
    rng: np.random.Generator,
) -> SamplingTarget:
    """Return the posterior under θ ~ Beta(`a`, `b`), truncated to the order restrictions.

    The estimates are the means of θ over the participants.
    """
    model_arrays, ordered_prior = build_padded_arrays(model), None
    if model.order:
        # The auxiliary parameters get uniform priors, multiplied by the density of the ordered θ.
        indices, a, b = model.order.ordered_indices, a.copy(), b.copy()
        exponents = np.concatenate(
            [a[indices] - 1, b[indices] - 1, np.ones(len(model.order.steps))]
        )
        ordered_prior = _OrderedPrior(build_ordered_prior_arrays(model), exponents[:, None])
        a[indices] = b[indices] = 1
    participant_count, parameter_count = len(counts), len(a)
    batched_counts = build_padded_counts(model_arrays, counts)
    shape = (model_arrays.parameter_count, CHAIN_COUNT, batched_counts.shape[1])
    a, b = (pad_array(part, shape[:1], 1.0)[:, None] for part in (a, b))
    theta = find_modes(
        model_arrays,
        batched_counts[:, :participant_count],
        (a, b),
        parameter_count,
        _MAX_LOG_DENSITY_GAP,
    ).theta
    highest_mode = theta[:, 0]
    _, successes, failures = likelihood.compute_expected_counts(
        model_arrays, batched_counts[:, :participant_count], highest_mode, 1 - highest_mode
    )
    scale = ((successes + failures + a + b) * highest_mode * (1 - highest_mode)) ** -0.5
    modes = pad_array(special.logit(theta[:parameter_count]), shape)
    scale = pad_array(scale[:parameter_count, None], (shape[0], 1, shape[2]))

    def compute_estimates(density: DensityEvaluation) -> np.ndarray:
        theta = special.expit(density.log_odds[:, :parameter_count, :, :participant_count])
        return model.order.to_parameters(theta.swapaxes(0, 1)).mean(axis=-1).swapaxes(0, 1)

    return SamplingTarget(
        _transition_function,
        _IndependentInputs(
            model_arrays,
            np.tile(batched_counts, CHAIN_COUNT),
            a[..., None],
            b[..., None],
            ordered_prior,
        ),
        start=Position(
            np.zeros((0, CHAIN_COUNT)),
            modes + _START_DISPERSION * scale * rng.standard_normal(shape),
        ),
        scale=Position(np.zeros((0, 1)), scale),
        compute_estimates=compute_estimates,
        modes=modes if np.ptp(modes, axis=1).any() else None,
    )
