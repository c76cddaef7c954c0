"""The HMC chains: windowed warm-up, mode jumps and the random numbers of each block."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from mpt_nb.inference.compilation.compiled_function import CompiledFunction
from mpt_nb.inference.mcmc import adaptation
from mpt_nb.inference.mcmc.convergence import CHAIN_COUNT
from mpt_nb.inference.mcmc.hmc import (
    DensityEvaluation,
    HMCState,
    KernelParameters,
    LocalArray,
    Metric,
    Position,
    TransitionBlock,
    TransitionInputs,
)
from mpt_nb.inference.mcmc.mode_jumps import ModeProposal, MultimodalParticipants

BLOCK_SIZE = 25  # transitions in one call of the compiled function
_TYPICAL_LEAPFROG_STEPS = 64  # a transition with more leapfrog steps counts as several
_MAX_WINDOW_VALUES = 2**21  # bounds the draws × coordinates that an adaptation window stores
_MIN_WINDOW_DRAWS, _MAX_WINDOW_DRAWS = 40, 200

_INITIAL_LOG_STEP_SIZE = -2.0
_INITIAL_TRAJECTORY_LENGTH = 3.0
INITIAL_TARGET_ACCEPTANCE = 0.85
_INITIAL_MAX_STEPS, _INTERMEDIATE_MAX_STEPS, _FINAL_MAX_STEPS = 24, 48, 512  # per trajectory

# The warm-up windows, in order: their numbers of draws, and the learning rates of the step size.
_INITIAL_WINDOWS = (25, 25)
_FIRST_METRIC_WINDOW = 75
_REPARAMETERIZED_WINDOW = 50
_FINAL_METRIC_WINDOW = 100
_STEP_SIZE_WINDOW = 25
_INITIAL_LEARNING_RATE, _INTERMEDIATE_LEARNING_RATE, _FINAL_LEARNING_RATE = 1.0, 0.7, 0.5
_LEARNING_RATE_DECAY_DRAWS = 10  # the rate decays as 1/√(1 + draws/this)
_STEP_SIZE_BURN_IN = 15  # draws that the final average of the log step size excludes
_MAX_SHORT_WINDOW = 50  # only longer windows adapt the trajectory length and the mode proposal

# Random step sizes and trajectory lengths prevent periodic trajectories (Neal, 2011).
_LOG_STEP_JITTER_BOUNDS = (-0.5, 0)
_TRAJECTORY_JITTER_BOUNDS = (0.4, 1.6)
_MODE_JUMP_INTERVAL = 5  # for independent participants, one transition in this many is a mode jump


@dataclass(frozen=True)
class SamplingTarget:
    """A posterior to sample, with starting values and initial estimates of its geometry."""

    transition_function: CompiledFunction
    inputs: Any
    start: Position
    scale: Position  # an initial estimate of each coordinate's SD, for one chain; 0 for padding
    # Maps a stack of draws to the quantities that must reach the target effective sample size.
    compute_estimates: Callable[[DensityEvaluation], Float[np.ndarray, "draw parameter chain"]]
    modes: Float[np.ndarray, "parameter mode participant"] | None = None  # if not hierarchical
    multimodal: MultimodalParticipants | None = None  # if hierarchical

    @property
    def is_hierarchical(self) -> bool:
        return len(self.start.global_block) > 0

    @property
    def multimodal_indices(self) -> np.ndarray:
        """The indices of the participants with several modes."""
        if self.modes is not None:
            return np.flatnonzero(np.ptp(self.modes, axis=1).any(axis=0))
        return self.multimodal.indices if self.multimodal else np.empty(0, int)

    @property
    def active_mask(self) -> Position:
        """The mask of the coordinates that are sampled, which excludes padding."""
        return Position(self.scale.global_block > 0, self.scale.local_block > 0)


class ThinningBuffer:
    """At most `capacity` evenly spaced draws. On overflow, the thinning interval doubles."""

    def __init__(self, capacity: int) -> None:
        self._capacity, self._stride, self._added_count = capacity, 1, 0
        self._chunks: list[Any] = []

    def add_draws(self, draws: Any) -> None:
        draw_count = len(jax.tree.leaves(draws)[0])
        self._chunks.append(
            _index_draws(draws, slice(-self._added_count % self._stride, None, self._stride))
        )
        self._added_count += draw_count
        if self._added_count > self._capacity * self._stride:
            self._chunks = [_index_draws(self.get_draws(), slice(None, None, 2))]
            self._stride *= 2

    def get_draws(self) -> Any:
        if len(self._chunks) > 1:
            self._chunks = [jax.tree.map(lambda *parts: np.concatenate(parts), *self._chunks)]
        return self._chunks[0]


def _index_draws(draws: Any, index: Any) -> Any:
    return jax.tree.map(lambda array: array[index].copy(), draws)


class HMCChains:
    """The current state and kernel parameters of all chains.

    `on_block` is called before each block of transitions, and may raise to cancel sampling.
    """

    def __init__(
        self, target: SamplingTarget, rng: np.random.Generator, on_block: Callable[[], None]
    ) -> None:
        self._target, self._rng, self._on_block = target, rng, on_block
        self._inputs = target.inputs
        is_active_participant = target.active_mask.local_block.any(axis=(0, 1))
        unit_mask = np.ones(1) if target.is_hierarchical else is_active_participant
        self._kernel_parameters = KernelParameters(
            metric=_build_diagonal_metric(target.scale),
            log_step_size=np.full(len(unit_mask), _INITIAL_LOG_STEP_SIZE),
            target_acceptance=INITIAL_TARGET_ACCEPTANCE,
            max_steps=_INITIAL_MAX_STEPS,
            unit_weights=unit_mask / unit_mask.sum(),
        )
        self._trajectory_length = _INITIAL_TRAJECTORY_LENGTH
        self._state: HMCState
        self._proposal: ModeProposal | None = None
        self._restart_at(target.start)
        self.transition_count = self.gradient_count = 0

    @property
    def weighted_transition_count(self) -> float:
        """The number of transitions, or its equivalent in gradient evaluations if larger."""
        return max(self.transition_count, self.gradient_count / _TYPICAL_LEAPFROG_STEPS)

    def run_transitions(
        self, draw_count: int, learning_rate: float = 0.0
    ) -> Iterator[TransitionBlock]:
        """Yield blocks of HMC transitions until each chain has at least `draw_count` new draws.

        A positive `learning_rate` adapts the step size. Mode jumps are not yielded.
        """
        completed_count = 0
        while completed_count < draw_count:
            self._on_block()
            self._apply_mode_jumps()
            decay = np.sqrt(
                1 + (completed_count + np.arange(BLOCK_SIZE)) / _LEARNING_RATE_DECAY_DRAWS
            )
            transition_inputs = self._draw_transition_inputs(learning_rate / decay)
            block = self._target.transition_function(
                self._inputs, self._state, self._kernel_parameters, transition_inputs
            )
            self._state = _index_draws(block.states, -1)
            self._kernel_parameters = self._kernel_parameters._replace(
                log_step_size=block.log_step_size[-1]
            )
            self.gradient_count += int(block.leapfrog_steps.sum())
            is_hmc_transition = transition_inputs.trajectory_length > 0
            completed_count += is_hmc_transition.sum()
            self.transition_count += int(is_hmc_transition.sum())
            yield block if is_hmc_transition.all() else _index_draws(block, is_hmc_transition)

    def run_warm_up(self) -> None:
        """Reach the typical set with short trajectories, and then adapt the kernel."""
        if multimodal := self._target.multimodal:
            starts = multimodal.get_dispersed_starts().transpose(2, 0, 1)
            self._move_participants(multimodal.indices, starts)
        for draw_count in _INITIAL_WINDOWS:
            self._run_adaptation_window(draw_count, _INITIAL_LEARNING_RATE)
        self._kernel_parameters = self._kernel_parameters._replace(
            max_steps=_INTERMEDIATE_MAX_STEPS
        )
        self.adapt_kernel(1, self._kernel_parameters.target_acceptance)

    def adapt_kernel(self, window_scale: int, target_acceptance: float) -> None:
        """Adapt the metric, trajectory length and step size for `target_acceptance`.

        `window_scale` multiplies the window lengths of the first warm-up.
        """
        self._kernel_parameters = self._kernel_parameters._replace(
            target_acceptance=target_acceptance
        )
        states = self._run_adaptation_window(
            _FIRST_METRIC_WINDOW * window_scale, _INTERMEDIATE_LEARNING_RATE
        )
        if self._target.is_hierarchical:
            self._update_parameterization(states)
            self._run_adaptation_window(_REPARAMETERIZED_WINDOW, _INTERMEDIATE_LEARNING_RATE)
        self._kernel_parameters = self._kernel_parameters._replace(max_steps=_FINAL_MAX_STEPS)
        self._run_adaptation_window(_FINAL_METRIC_WINDOW * window_scale, _FINAL_LEARNING_RATE)
        blocks = self.run_transitions(_STEP_SIZE_WINDOW * (1 + window_scale), _FINAL_LEARNING_RATE)
        log_step_sizes = [block.log_step_size for block in blocks]
        self._kernel_parameters = self._kernel_parameters._replace(
            log_step_size=np.concatenate(log_step_sizes)[_STEP_SIZE_BURN_IN:].mean(axis=0)
        )

    def _run_adaptation_window(self, draw_count: int, learning_rate: float) -> HMCState:
        """Run `draw_count` transitions, update the kernel, and return the thinned states."""
        capacity = _MAX_WINDOW_VALUES // self._target.start.local_block.size
        window = ThinningBuffer(max(_MIN_WINDOW_DRAWS, min(_MAX_WINDOW_DRAWS, capacity)))
        global_mask = self._target.active_mask.global_block[:, 0]
        traces = []
        for block in self.run_transitions(draw_count, learning_rate):
            window.add_draws(block.states)
            global_block = block.states.position.global_block[:, global_mask]
            estimates = self._target.compute_estimates(block.states.density)
            traces.append(np.hstack([estimates, global_block]))
        states = window.get_draws()
        metric = adaptation.estimate_metric(states, self._target.active_mask)
        self._kernel_parameters = self._kernel_parameters._replace(metric=metric)
        if draw_count > _MAX_SHORT_WINDOW:
            self._fit_proposal(states)
            self._trajectory_length = adaptation.adapt_trajectory_length(
                self._trajectory_length,
                np.concatenate(traces),
                self._kernel_parameters.target_acceptance,
            )
        return states

    def _update_parameterization(self, states: HMCState) -> None:
        """Refit the Gaussian likelihood approximation from `states`, preserving latent values.

        This solves for new standardized coordinates. Otherwise a chain could restart at a point of
        near-zero likelihood and diverge.
        """
        self._inputs = self._inputs._replace(
            approximation=adaptation.fit_likelihood_approximation(states)
        )
        self._move_participants(slice(None), self._state.density.latent_values)
        metric = self._kernel_parameters.metric._replace(
            local_block=_build_diagonal_metric(self._target.scale).local_block
        )
        self._kernel_parameters = self._kernel_parameters._replace(metric=metric)

    def _fit_proposal(self, states: HMCState) -> None:
        if multimodal := self._target.multimodal:
            parameter_count = multimodal.model_arrays.parameter_count
            latent_values = states.density.latent_values[
                :, :parameter_count, :, : multimodal.participant_count
            ]
            draws = latent_values.swapaxes(0, 1).reshape(parameter_count, -1)
            self._proposal = multimodal.build_proposal(draws)

    def _apply_mode_jumps(self) -> None:
        """Apply one i-SIR update to each multimodal participant of each chain."""
        multimodal, proposal = self._target.multimodal, self._proposal
        if multimodal is None or proposal is None:
            return
        indices, parameter_count = multimodal.indices, multimodal.model_arrays.parameter_count
        latent_values = proposal.sample_latent_values((BLOCK_SIZE - 1, CHAIN_COUNT), self._rng)
        latent_values = latent_values.transpose(0, 3, 1, 2)
        candidates = np.repeat(self._state.position.local_block[None], BLOCK_SIZE, axis=0)
        candidates[1:, :parameter_count, :, indices] = self._solve_coordinates(
            indices, latent_values
        )
        # The latent values are affine in the coordinates, so all candidates have the same Jacobian.
        position, density, *_ = self._evaluate_states(candidates)
        latent_values = density.latent_values[:, :parameter_count, :, indices].transpose(0, 2, 3, 1)
        log_weights = density.participant_log_density[:, 0][..., indices]
        log_weights = log_weights - proposal.compute_log_density(latent_values)
        selected = (log_weights + self._rng.gumbel(size=log_weights.shape)).argmax(axis=0)
        standardized_coordinates = candidates[0].copy()
        standardized_coordinates[..., indices] = np.take_along_axis(
            position.local_block[..., indices], selected[None, None], axis=0
        )[0]
        self._restart_at(self._state.position._replace(local_block=standardized_coordinates))

    def _move_participants(self, indices: np.ndarray | slice, latent_values: LocalArray) -> None:
        """Restart with the participants at `indices` at `latent_values`."""
        standardized_coordinates = self._state.position.local_block.copy()
        standardized_coordinates[: len(latent_values), :, indices] = self._solve_coordinates(
            indices, latent_values
        )
        self._restart_at(self._state.position._replace(local_block=standardized_coordinates))

    def _solve_coordinates(
        self, indices: np.ndarray | slice, latent_values: LocalArray
    ) -> LocalArray:
        """Return the standardized coordinates of `latent_values`, with the group parameters fixed.

        A latent value is affine in its own coordinate and in those of the preceding parameters, so
        forward substitution solves for them. `latent_values` may have a leading axis of draws.
        """
        parameter_count = latent_values.shape[-3]
        is_active = self._target.active_mask.local_block[..., indices]
        basis_values = (
            values[:parameter_count, :, indices]
            for values in self._iter_basis_latent_values(parameter_count)
        )
        origin = next(basis_values)
        residual, standardized_coordinates = latent_values - origin, np.zeros_like(latent_values)
        for row, basis_value in enumerate(basis_values):
            column, coordinate = (
                basis_value - origin,
                standardized_coordinates[..., row : row + 1, :, :],
            )
            np.divide(residual[..., [row], :, :], column[row], out=coordinate, where=is_active[row])
            residual -= column * coordinate
        return standardized_coordinates

    def _iter_basis_latent_values(self, parameter_count: int) -> Iterator[LocalArray]:
        """Yield the latent values at standardized coordinates 0, and then at each unit vector."""
        shape = self._state.position.local_block.shape
        for offset in range(-1, parameter_count, BLOCK_SIZE):
            standardized_coordinates = np.broadcast_to(
                np.eye(BLOCK_SIZE, shape[0], offset)[..., None, None], (BLOCK_SIZE, *shape)
            )
            latent_values = self._evaluate_states(standardized_coordinates).density.latent_values
            yield from latent_values[: parameter_count - offset]

    def _evaluate_states(self, standardized_coordinates: LocalArray) -> HMCState:
        """Return the state at each of `BLOCK_SIZE` local positions, without moving the chains.

        This reuses the transition function, with shift proposals that are always accepted.
        """
        position, zeros = self._state.position, np.zeros(BLOCK_SIZE)
        per_unit = np.zeros((BLOCK_SIZE, *self._state.density.log_density.shape))
        transition_inputs = TransitionInputs(
            momentum=Position(*(np.zeros((BLOCK_SIZE, *part.shape)) for part in position)),
            threshold=per_unit + np.inf,
            jitter=per_unit,
            trajectory_length=zeros,
            shift=np.diff(standardized_coordinates, axis=0, prepend=position.local_block[None]),
            learning_rate=zeros,
        )
        return self._target.transition_function(
            self._inputs, self._state, self._kernel_parameters, transition_inputs
        ).states

    def _restart_at(self, position: Position) -> None:
        """Move to `position` with log density −∞, so that the next proposal is accepted."""
        zero = Position(np.zeros_like(position.global_block), np.zeros_like(position.local_block))
        log_density = np.full((CHAIN_COUNT, len(self._kernel_parameters.unit_weights)), -math.inf)
        density = DensityEvaluation(
            log_density,
            values=zero.global_block,
            latent_values=zero.local_block,
            log_odds=zero.local_block,
            participant_log_density=zero.local_block[:1],
        )
        self._state = HMCState(position, density, zero, zero.local_block)

    def _draw_transition_inputs(self, learning_rate: np.ndarray) -> TransitionInputs:
        """Draw the momenta, jitter, Metropolis thresholds and mode jumps of one block."""
        rng, position, modes = self._rng, self._state.position, self._target.modes
        unit_shape = (BLOCK_SIZE, *self._state.density.log_density.shape)
        shift = np.zeros((BLOCK_SIZE, *position.local_block.shape))
        is_hmc_transition = np.ones(BLOCK_SIZE)
        if modes is not None:
            jumps = slice(_MODE_JUMP_INTERVAL - 1, None, _MODE_JUMP_INTERVAL)
            is_hmc_transition[jumps] = 0
            _, mode_count, participant_count = modes.shape
            jump_shape = (BLOCK_SIZE // _MODE_JUMP_INTERVAL, *position.local_block.shape[1:])
            source = rng.integers(mode_count, size=jump_shape)
            destination = (source + rng.integers(1, mode_count, size=jump_shape)) % mode_count
            participants = np.arange(participant_count)
            differences = modes[:, destination, participants] - modes[:, source, participants]
            shift[jumps] = differences.swapaxes(0, 1)
        if np.isneginf(self._state.density.log_density).any():
            is_hmc_transition[0] = 0
        momentum = Position(*(rng.standard_normal((BLOCK_SIZE, *part.shape)) for part in position))
        threshold = rng.standard_exponential(unit_shape)
        step_jitter = np.exp(rng.uniform(*_LOG_STEP_JITTER_BOUNDS, unit_shape))
        length_jitter = rng.uniform(*_TRAJECTORY_JITTER_BOUNDS, BLOCK_SIZE)
        return TransitionInputs(
            momentum=momentum,
            threshold=threshold,
            jitter=step_jitter * is_hmc_transition[:, None, None],
            trajectory_length=self._trajectory_length * length_jitter * is_hmc_transition,
            shift=shift,
            learning_rate=learning_rate * is_hmc_transition,
        )


def _build_diagonal_metric(scale: Position) -> Metric:
    identity = np.eye(len(scale.local_block))[..., None]
    return Metric(np.diag(scale.global_block[:, 0]), identity * scale.local_block)
