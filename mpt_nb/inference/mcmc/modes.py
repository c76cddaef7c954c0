"""Multistart EM for the local modes of each participant's posterior under a beta prior."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from mpt_nb.inference.optimization.bfgs import get_starting_values
from mpt_nb.likelihoods import likelihood
from mpt_nb.likelihoods.likelihood import ModelArrays

MAX_MODES = 4  # per participant
_MIN_SEPARATION = 0.1  # distinct modes differ by this much in at least one parameter
_EM_ROUNDS, _EM_STEPS_PER_ROUND, _EM_TOLERANCE = 50, 10, 2e-3


class ParticipantModes(NamedTuple):
    """Each participant's modes, highest first. Entries that are not `is_distinct` repeat others."""

    theta: Float[np.ndarray, "parameter mode participant"]
    is_distinct: Bool[np.ndarray, "mode participant"]


def find_modes(
    model_arrays: ModelArrays,
    counts: Float[np.ndarray, "category participant"],
    prior: tuple[np.ndarray | float, np.ndarray | float],
    parameter_count: int,
    max_log_density_gap: float,
) -> ParticipantModes:
    """Return up to `MAX_MODES` modes of the density of the log-odds, found by EM from fixed starts.

    `prior` holds the two shapes of the beta prior. Rows from `parameter_count` on are padding.
    A mode more than `max_log_density_gap` below the participant's highest one is ignored.
    """
    participant_count = counts.shape[1]
    start_count = 128 if participant_count == 1 else int(np.clip(4 * parameter_count, 16, 64))
    tiled_counts = np.tile(counts, start_count)
    theta = get_starting_values(model_arrays.parameter_count)[:, :start_count].repeat(
        participant_count, axis=1
    )
    active = np.arange(theta.shape[1])
    for _ in range(_EM_ROUNDS):
        previous = current = theta[:, active]
        active_counts = tiled_counts[:, active]
        for _ in range(_EM_STEPS_PER_ROUND):
            current, _ = likelihood.take_em_step(model_arrays, active_counts, current, prior)
        theta[:, active] = current
        active = active[np.abs(current - previous)[:parameter_count].max(axis=0) > _EM_TOLERANCE]
        if not len(active):
            break

    probabilities = likelihood.compute_category_probabilities(model_arrays, theta, 1 - theta)
    log_density = likelihood.compute_log_likelihood(tiled_counts, probabilities)
    log_density += (prior[0] * np.log(theta) + prior[1] * np.log1p(-theta)).sum(axis=0)
    theta = theta.reshape(len(theta), start_count, participant_count)
    log_density = log_density.reshape(start_count, participant_count)
    log_density[log_density < log_density.max(axis=0) - max_log_density_gap] = -np.inf

    participants = np.arange(participant_count)
    indices: list[np.ndarray] = []
    is_distinct = []
    for rank in range(MAX_MODES):
        is_distinct.append(np.isfinite(log_density.max(axis=0)))
        fallback = indices[max(rank - 2, 0)] if indices else 0
        indices.append(np.where(is_distinct[-1], log_density.argmax(axis=0), fallback))
        distance = np.abs(theta - theta[:, indices[-1], participants][:, None])
        log_density[distance[:parameter_count].max(axis=0) < _MIN_SEPARATION] = -np.inf
    return ParticipantModes(theta[:, np.array(indices), participants], np.array(is_distinct))
