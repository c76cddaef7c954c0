"""The sampling loop: extends the chains until convergence, and adapts again if they mix poorly."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from mpt_nb.inference.mcmc import convergence
from mpt_nb.inference.mcmc.chains import (
    INITIAL_TARGET_ACCEPTANCE,
    HMCChains,
    SamplingTarget,
    ThinningBuffer,
)
from mpt_nb.inference.mcmc.convergence import CHAIN_COUNT

MAX_GROUP_RHAT = 1.01
MAX_OTHER_RHAT = 1.05  # for the other global parameters and each participant's parameters
MAX_DIVERGENCE_RATE = 0.01
# The limit for each chain, including warm-up, per requested effective draw.
MAX_TRANSITIONS_PER_EFFECTIVE_DRAW = 60
_MIN_ESS_FOR_LIMIT = 1000  # a smaller target ESS does not lower the limit
# While transitions diverge, each repeated adaptation takes the next of these.
_TARGET_ACCEPTANCES = (INITIAL_TARGET_ACCEPTANCE, 0.93, 0.97, 0.99, 0.997)
_MIN_INITIAL_DRAWS = 250  # per chain, before the first convergence check
_ESS_MARGIN = 1.1  # an extension aims at this multiple of the target ESS
_EXTENSION_BOUNDS = (0.3, 2)  # of an extension, relative to the draws so far
_SLOW_MIXING_ESS_RATIO = 6  # if the ESS must grow by more, adaptation is repeated
_WINDOW_GROWTH, _MAX_WINDOW_SCALE = 3, 9  # of the windows of a repeated adaptation
_WARM_UP_TRANSITIONS, _MAX_PROGRESS = 350, 0.99  # for progress reports only
_STORED_DRAWS_PER_EFFECTIVE_DRAW = 4  # of the group-level quantities, per chain
_MAX_PARTICIPANT_VALUES = 2**24  # bounds the stored chains × draws × parameters × participants
_MIN_PARTICIPANT_DRAWS = 500  # the smallest capacity per chain, which overrides that bound


@dataclass(frozen=True)
class SamplerOutput:
    """Posterior draws and their diagnostics. The participants' draws may be thinned further."""

    estimates: Float[np.ndarray, "parameter chain draw"]
    global_values: Float[np.ndarray, "coordinate chain draw"]
    log_odds: Float[np.ndarray, "parameter participant chain thinned"]
    ess: Float[np.ndarray, " parameter"]
    rhat: float
    divergences: int
    convergence_message: str  # the failed convergence criteria; empty if there are none


def sample_until_converged(
    target: SamplingTarget,
    target_ess: int,
    rng: np.random.Generator,
    on_progress: Callable[[float], None],
) -> SamplerOutput:
    """Sample until every estimate has a bulk ESS of `target_ess` and all diagnostics pass.

    Sampling also ends at the transition limit, with a `convergence_message`. `on_progress` receives
    the estimated completed fraction before each block, and may raise to cancel sampling.
    """
    initial_draw_count = max(_MIN_INITIAL_DRAWS, target_ess // 2)
    expected_transitions = _WARM_UP_TRANSITIONS + initial_draw_count
    max_transitions = MAX_TRANSITIONS_PER_EFFECTIVE_DRAW * max(target_ess, _MIN_ESS_FOR_LIMIT)
    chains: HMCChains = HMCChains(
        target,
        rng,
        lambda: on_progress(min(chains.transition_count / expected_transitions, _MAX_PROGRESS)),
    )
    chains.run_warm_up()
    phase, draw_count = _SamplingPhase(target, target_ess), initial_draw_count
    target_acceptance_index, window_scale = 0, 1
    while True:
        expected_transitions = chains.transition_count + draw_count
        phase.collect_draws(chains, draw_count)
        transitions_used = chains.weighted_transition_count
        is_final = transitions_used >= max_transitions
        draws = phase.check_convergence(is_final)
        if is_final or not draws.convergence_message:
            return draws
        required_ess_ratio = _ESS_MARGIN * target_ess / max(draws.ess.min(), 1)
        is_diverging = (
            phase.divergence_rate >= MAX_DIVERGENCE_RATE
            and target_acceptance_index + 1 < len(_TARGET_ACCEPTANCES)
        )
        is_mixing_slowly = (
            required_ess_ratio > _SLOW_MIXING_ESS_RATIO and window_scale < _MAX_WINDOW_SCALE
        )
        if (is_diverging or is_mixing_slowly) and transitions_used < max_transitions / 2:
            if is_diverging:
                target_acceptance_index += 1
            if is_mixing_slowly:
                window_scale *= _WINDOW_GROWTH
            chains.adapt_kernel(window_scale, _TARGET_ACCEPTANCES[target_acceptance_index])
            phase = _SamplingPhase(target, target_ess)
            draw_count = initial_draw_count * window_scale
        else:
            draw_count = math.ceil(
                phase.draw_count * np.clip(required_ess_ratio - 1, *_EXTENSION_BOUNDS)
            )
        remaining = (
            (max_transitions - chains.weighted_transition_count)
            * chains.transition_count
            / chains.weighted_transition_count
        )
        draw_count = max(min(draw_count, int(remaining)), 1)


class _SamplingPhase:
    """The draws and divergences since the last adaptation."""

    def __init__(self, target: SamplingTarget, target_ess: int) -> None:
        self._target, self._target_ess = target, target_ess
        self._parameter_count, self._participant_count = (
            int(target.active_mask.local_block.any(axis=axes).sum()) for axes in ((1, 2), (0, 1))
        )
        capacity = _MAX_PARTICIPANT_VALUES // (
            CHAIN_COUNT * self._parameter_count * self._participant_count
        )
        self._group_buffer = ThinningBuffer(_STORED_DRAWS_PER_EFFECTIVE_DRAW * target_ess)
        self._participant_buffer = ThinningBuffer(
            max(_MIN_PARTICIPANT_DRAWS, min(target_ess, capacity))
        )
        self._divergences = np.zeros(1, dtype=int)
        self.draw_count = 0

    @property
    def divergence_rate(self) -> float:
        """The proportion of divergent transitions, in the unit where it is highest."""
        return float(self._divergences.max() / (CHAIN_COUNT * self.draw_count))

    def collect_draws(self, chains: HMCChains, draw_count: int) -> None:
        for block in chains.run_transitions(draw_count):
            density = block.states.density
            log_odds = density.log_odds[:, : self._parameter_count, :, : self._participant_count]
            self._group_buffer.add_draws((self._target.compute_estimates(density), density.values))
            self._participant_buffer.add_draws(log_odds.astype(np.float32))
            self._divergences = self._divergences + block.divergent.sum(axis=(0, 1))
            self.draw_count += len(log_odds)

    def check_convergence(self, is_final: bool) -> SamplerOutput:
        """Return the draws with their diagnostics. If `is_final`, report every failed criterion."""
        estimates, global_values = (
            part.transpose(1, 2, 0) for part in self._group_buffer.get_draws()
        )
        log_odds = self._participant_buffer.get_draws().transpose(1, 3, 2, 0)
        ess = convergence.compute_bulk_ess(estimates)
        rhat = float(np.max(convergence.compute_rhat(estimates)))
        failed_criteria = []
        if not ess.min() >= self._target_ess:
            failed_criteria.append(f"the least ESS is {ess.min():.0f}, not {self._target_ess:,}")
        if not rhat <= MAX_GROUP_RHAT:
            failed_criteria.append(f"R̂ of a group estimate is {rhat:.3f}, above {MAX_GROUP_RHAT}")
        if self.divergence_rate >= MAX_DIVERGENCE_RATE:
            failed_criteria.append(f"{self.divergence_rate:.1%} of transitions diverged")
        if is_final or not failed_criteria:  # the many other quantities take longest to check
            active_mask = self._target.active_mask
            draws_and_masks = zip(
                log_odds, active_mask.local_block[:, 0, : self._participant_count], strict=False
            )
            other_draws = (
                global_values[active_mask.global_block[:, 0]],
                *(draws if mask.all() else draws[mask] for draws, mask in draws_and_masks),
            )
            max_rhat = np.max(
                [np.max(convergence.compute_rhat(part)) for part in other_draws if len(part)]
            )
            if not max_rhat <= MAX_OTHER_RHAT:
                failed_criteria.append(
                    f"R̂ of another quantity is {max_rhat:.3f}, above {MAX_OTHER_RHAT}"
                )
        if is_final and (stuck_count := self._count_stuck_participants(log_odds)):
            failed_criteria.append(
                f"the posterior has several modes for {stuck_count} of {self._participant_count} "
                "participants, and the chains move between them too rarely to weigh them"
            )
        divergences = int(self._divergences.sum())
        return SamplerOutput(
            estimates=estimates,
            global_values=global_values,
            log_odds=log_odds,
            ess=ess,
            rhat=rhat,
            divergences=divergences,
            convergence_message="; ".join(failed_criteria),
        )

    def _count_stuck_participants(
        self, log_odds: Float[np.ndarray, "parameter participant chain draw"]
    ) -> int:
        """Count the multimodal participants about whose parameters the chains disagree."""
        return sum(
            bool((convergence.compute_rhat(log_odds[:, index]) > MAX_OTHER_RHAT).any())
            for index in self._target.multimodal_indices
        )
