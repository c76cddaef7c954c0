"""Hamiltonian Monte Carlo (Neal, 2011), vectorized over chains, in compiled blocks of transitions.

All chains take the same number of leapfrog steps, so one batched evaluation of the likelihood
serves them all. A *unit* is what the Metropolis test accepts or rejects as a whole: a chain in a
hierarchical model, and one participant of a chain if participants are independent. The step size
adapts by stochastic approximation (Robbins & Monro, 1951). The caller supplies all random numbers.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Bool, Float

from mpt_nb.inference.compilation.compiled_function import CompiledFunction, register_output_type
from mpt_nb.likelihoods.likelihood import Array

DIVERGENCE_THRESHOLD = 1000.0  # the energy error above which a transition is divergent, as in Stan
_MAX_LOG_STEP_SIZE = 0.3

GlobalArray = Float[Array, "*draw coordinate chain"]
LocalArray = Float[Array, "*draw parameter chain participant"]
PerUnit = Float[Array, "*draw chain unit"]


@register_output_type
class Position(NamedTuple):
    """A position, gradient or momentum, split into group-level and per-participant coordinates."""

    global_block: GlobalArray
    local_block: LocalArray


class Metric(NamedTuple):
    """Factors F of the inverse mass matrix F Fᵀ: one global block and one per participant.

    A coordinate whose row is zero, such as padding, stays constant.
    """

    global_block: Float[Array, "coordinate coordinate"]
    local_block: Float[Array, "parameter parameter participant"]


@register_output_type
class DensityEvaluation(NamedTuple):
    """The unnormalized log posterior at a position, and the transformed parameters there."""

    log_density: PerUnit
    values: GlobalArray  # the global parameters on their constrained scales
    latent_values: LocalArray
    log_odds: LocalArray
    # The terms of `log_density` that depend on each participant's local coordinates.
    participant_log_density: Float[Array, "*draw 1 chain participant"]


@register_output_type
class HMCState(NamedTuple):
    position: Position
    density: DensityEvaluation
    gradient: Position
    likelihood_score: LocalArray  # the derivative of the log-likelihood alone by the latent values


class TransitionInputs(NamedTuple):
    """The settings and random numbers of each transition of a block."""

    momentum: Position
    threshold: PerUnit  # −log of the uniform variate of the Metropolis test
    jitter: PerUnit  # multiplies the step size
    trajectory_length: Float[Array, " draw"]
    shift: LocalArray  # a symmetric Metropolis proposal, for transitions whose jitter is 0
    learning_rate: Float[Array, " draw"]  # of step-size adaptation; 0 after warm-up


class KernelParameters(NamedTuple):
    """The parameters of the HMC kernel that warm-up adapts."""

    metric: Metric
    log_step_size: Float[Array, " unit"]
    target_acceptance: float
    max_steps: int
    unit_weights: Float[Array, " unit"]  # sum to 1, and are 0 for padding


@register_output_type
class TransitionBlock(NamedTuple):
    """The transitions of one call. Every array starts with the axis of draws."""

    states: HMCState
    divergent: Bool[Array, "draw chain unit"]
    log_step_size: Float[Array, "draw unit"]
    leapfrog_steps: Float[Array, " draw"]


# Maps (inputs, position, zero_perturbation) to the density. The perturbation is always 0 and is
# added to the latent values in the likelihood, so the derivative by it is the likelihood's score.
LogDensityFunction = Callable[[Any, Position, LocalArray], DensityEvaluation]


def build_transition_function(
    log_density_function: LogDensityFunction, name: str
) -> CompiledFunction:
    """Return a compiled function that runs one block of HMC transitions.

    It maps (inputs, HMCState, KernelParameters, TransitionInputs) to a `TransitionBlock`. `name`
    identifies it in the compile cache.
    """

    def run_transitions(
        inputs: Any,
        state: HMCState,
        kernel_parameters: KernelParameters,
        transition_inputs: TransitionInputs,
    ) -> TransitionBlock:
        # The inner jit traces the density once for its two uses.
        evaluate_density = jax.jit(lambda *point: log_density_function(inputs, *point))

        def take_transition(
            carry: tuple[HMCState, Array], transition_inputs: TransitionInputs
        ) -> tuple[tuple[HMCState, Array], TransitionBlock]:
            state, log_step_size = carry
            typical_step_size = jnp.exp(kernel_parameters.unit_weights @ log_step_size)
            leapfrog_steps = jnp.clip(
                jnp.ceil(transition_inputs.trajectory_length / typical_step_size),
                1,
                kernel_parameters.max_steps,
            )
            step_size = jnp.exp(log_step_size) * transition_inputs.jitter
            proposal, momentum = _integrate_trajectory(
                evaluate_density,
                kernel_parameters.metric,
                state,
                transition_inputs,
                step_size,
                leapfrog_steps.astype(int),
            )
            final_energy = _compute_energy(proposal, momentum)
            energy_error = final_energy - _compute_energy(state, transition_inputs.momentum)
            energy_error = jnp.where(jnp.isnan(energy_error), jnp.inf, energy_error)
            state = _select_state(energy_error < transition_inputs.threshold, proposal, state)
            acceptance_probability = jnp.exp(-jnp.maximum(energy_error, 0)).mean(axis=0)
            # Robbins-Monro step-size adaptation towards the target acceptance probability.
            log_step_size += transition_inputs.learning_rate * (
                acceptance_probability - kernel_parameters.target_acceptance
            )
            log_step_size = jnp.minimum(log_step_size, _MAX_LOG_STEP_SIZE)
            is_divergent = energy_error > DIVERGENCE_THRESHOLD
            outputs = TransitionBlock(state, is_divergent, log_step_size, leapfrog_steps)
            return (state, log_step_size), outputs

        return lax.scan(
            take_transition, (state, kernel_parameters.log_step_size), transition_inputs
        )[1]

    run_transitions.__name__ = name
    return CompiledFunction(run_transitions)


def _integrate_trajectory(
    evaluate_density: Callable[[Position, LocalArray], DensityEvaluation],
    metric: Metric,
    state: HMCState,
    transition_inputs: TransitionInputs,
    step_size: PerUnit,
    leapfrog_steps: Array,
) -> tuple[HMCState, Position]:
    """Return the state and momentum after `leapfrog_steps` steps of the leapfrog integrator.

    The steps evaluate only gradients, which need no logarithms. The momentum is whitened by
    `metric`, so its distribution is standard normal.
    """
    zero_perturbation = jnp.zeros_like(state.likelihood_score)
    transposed = Metric(metric.global_block.T, jnp.swapaxes(metric.local_block, 0, 1))
    compute_gradients = jax.grad(
        lambda *point: evaluate_density(*point).log_density.sum(), argnums=(0, 1)
    )

    def update_momentum(momentum: Position, step_fraction: float, gradient: Position) -> Position:
        return _add_scaled(
            momentum, step_fraction * step_size, _multiply_transposed(metric, gradient)
        )

    def take_leapfrog_step(_: int, integrator_state: tuple[Any, ...]) -> tuple[Any, ...]:
        position, momentum = integrator_state[:2]
        position = _add_scaled(position, step_size, _multiply_transposed(transposed, momentum))
        gradient, likelihood_score = compute_gradients(position, zero_perturbation)
        return position, update_momentum(momentum, 1, gradient), gradient, likelihood_score

    start = state.position._replace(
        local_block=state.position.local_block + transition_inputs.shift
    )
    integrator_state = (
        start,
        update_momentum(transition_inputs.momentum, 0.5, state.gradient),
        state.gradient,
        zero_perturbation,
    )
    end, momentum, gradient, likelihood_score = lax.fori_loop(
        0, leapfrog_steps, take_leapfrog_step, integrator_state
    )
    final_state = HMCState(
        end, evaluate_density(end, zero_perturbation), gradient, likelihood_score
    )
    # The last step updated the momentum by a full step, where the integrator needs half of one.
    return final_state, update_momentum(momentum, -0.5, gradient)


def _multiply_transposed(metric: Metric, vector: Position) -> Position:
    """Return Fᵀ `vector` for each block F of `metric`."""
    local_block = jnp.sum(metric.local_block[:, :, None] * vector.local_block[:, None], axis=0)
    return Position(metric.global_block.T @ vector.global_block, local_block)


def _add_scaled(start: Position, step_size: PerUnit, direction: Position) -> Position:
    return Position(
        start.global_block + step_size[:, 0] * direction.global_block,
        start.local_block + step_size * direction.local_block,
    )


def _compute_energy(state: HMCState, momentum: Position) -> PerUnit:
    """Return the Hamiltonian of each unit: kinetic energy minus log density."""
    squared_norm = jnp.sum(momentum.local_block**2, axis=0)
    if len(momentum.global_block):
        squared_norm = squared_norm.sum(axis=1) + jnp.sum(momentum.global_block**2, axis=0)
        squared_norm = squared_norm[:, None]
    return squared_norm / 2 - state.density.log_density


def _select_state(
    accepted: Bool[Array, "chain unit"], proposed: HMCState, current: HMCState
) -> HMCState:
    """Return `proposed` for the units that are `accepted`, and `current` for the others."""

    def select_array(proposed: Array, current: Array) -> Array:
        return jnp.where(accepted if proposed.ndim == 3 else accepted[:, 0], proposed, current)

    def drop_log_density(state: HMCState) -> HMCState:
        return state._replace(density=state.density._replace(log_density=None))

    state = jax.tree.map(select_array, drop_log_density(proposed), drop_log_density(current))
    log_density = jnp.where(accepted, proposed.density.log_density, current.density.log_density)
    return state._replace(density=state.density._replace(log_density=log_density))
