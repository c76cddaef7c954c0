"""Local maximization of the likelihood from a batch of starting values.

A few EM steps (Hu & Batchelder, 1994) approach a local maximum, and BFGS converges to it.
"""

from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Bool, Float, Real

from mpt_nb.inference.compilation.compiled_function import CompiledFunction
from mpt_nb.inference.optimization import bfgs
from mpt_nb.likelihoods import likelihood
from mpt_nb.likelihoods.likelihood import ModelArrays

BATCH_SIZE = 256  # searches per compiled call: few enough to fit in the CPU cache
_EM_MARGIN = 1e-6  # BFGS starts at least this far from 0 and 1, where the gradient in t is 0


class LocalOptima(NamedTuple):
    """The end points of local searches, and the log-likelihood at each."""

    theta: Float[np.ndarray, "parameter *batch"]
    log_likelihood: Float[np.ndarray, " *batch"]


class _SearchStage(NamedTuple):
    em_steps: int
    max_unconverged: int  # a call returns once at most this many searches are unconverged
    max_steps: int


# A call takes as long as its slowest search, so slow searches are deferred and batched together.
_STAGES = (
    _SearchStage(em_steps=20, max_unconverged=BATCH_SIZE // 12, max_steps=200),
    _SearchStage(em_steps=1, max_unconverged=BATCH_SIZE // 32, max_steps=400),
    _SearchStage(em_steps=1, max_unconverged=0, max_steps=2000),
)


def maximize_locally(
    model_arrays: ModelArrays,
    counts: Real[np.ndarray, "category batch"],
    start: Float[np.ndarray, "parameter batch"],
    tolerance: float,
    is_free: Bool[np.ndarray, "parameter batch"] | None = None,
) -> LocalOptima:
    """Return the local maximum reached from each column of `start`.

    `tolerance` is the approximate error of the log-likelihood. Parameters for which `is_free` is
    false keep their starting values.
    """
    theta, log_likelihoods = np.array(start, dtype=float), np.empty(start.shape[1])
    is_free = np.ones(theta.shape, dtype=bool) if is_free is None else is_free
    pending = np.arange(len(log_likelihoods))
    for stage in _STAGES:
        unconverged = [pending[:0]]
        for offset in range(0, len(pending), BATCH_SIZE):
            indices = pending[offset : offset + BATCH_SIZE]
            batch_indices = (
                indices if len(indices) == BATCH_SIZE else np.resize(indices, BATCH_SIZE)
            )
            arrays = (array.take(batch_indices, axis=1) for array in (counts, theta, is_free))
            batch_theta, batch_log_likelihoods, converged = _compiled_search_stage(
                model_arrays, *arrays, tolerance, stage
            )
            theta[:, indices] = batch_theta[:, : len(indices)]
            log_likelihoods[indices] = batch_log_likelihoods[: len(indices)]
            unconverged.append(indices[~converged[: len(indices)]])
        pending = np.concatenate(unconverged)
    return LocalOptima(theta, log_likelihoods)


def run_search_stage(
    model_arrays: ModelArrays,
    counts: Float[Array, "category batch"],
    start: Float[Array, "parameter batch"],
    is_free: Bool[Array, "parameter batch"],
    tolerance: Array,
    stage: _SearchStage,
) -> tuple[Array, Array, Array]:
    """Run one `stage` of EM and BFGS, and return θ, the log-likelihoods and convergence flags."""

    def update_theta(_: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
        updated, trial_counts = likelihood.take_em_step(model_arrays, counts, state[0])
        updated = jnp.clip(updated, _EM_MARGIN, 1 - _EM_MARGIN)
        return jnp.where(is_free, updated, start), trial_counts

    theta, trial_counts = lax.fori_loop(
        0, stage.em_steps, update_theta, (start, jnp.zeros_like(start))
    )
    t = bfgs.convert_to_coordinates(theta)
    evaluate = partial(bfgs.evaluate_log_likelihood, model_arrays, counts)
    final_state = lax.while_loop(
        lambda state: (
            ((~state.converged).sum() > stage.max_unconverged)
            & (state.step_count < stage.max_steps)
        ),
        lambda state: bfgs.take_step(state, evaluate, tolerance),
        bfgs.initialize_state(t, bfgs.estimate_inverse_hessian(t, trial_counts, is_free)),
    )
    theta = jnp.minimum(bfgs.compute_square_roots(final_state.point.t)[0] ** 2, 1)
    return theta, final_state.point.objective, final_state.converged


_compiled_search_stage = CompiledFunction(run_search_stage)
