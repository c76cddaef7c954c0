"""Maximum likelihood for latent classes by multistart EM (Dempster, Laird & Rubin, 1977)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Inexact, Num

from mpt_nb.inference.optimization.covariance import factor_inverse_information
from mpt_nb.likelihoods import likelihood
from mpt_nb.likelihoods.likelihood import COMPLEX_STEP_SIZE, PROBABILITY_FLOOR, ModelArrays

Counts = Num[np.ndarray, "participant category"]
# For each stage, the number of best starts that continue and the maximum number of EM iterations.
_MULTISTART_SCHEDULE = ((40, 15), (10, 60), (3, 1500))
_M_STEPS = 8  # inner EM steps per iteration, which are cheap relative to the E step
_STOP_TOLERANCE = 1e-9  # EM stops when an iteration increases the log-likelihood by less
_CONVERGENCE_TOLERANCE = 1e-4  # the fit counts as converged if the last increase is smaller
_START_BOUNDS = (0.1, 0.9)  # of the uniform starting values of θ
_INITIAL_EM_STEPS = 10
_INITIAL_PSEUDO_COUNTS = (1.0, 1.0)  # keep the starting values away from 0 and 1
_BOUNDARY_DISTANCE = 1e-4  # θ this close to 0 or 1 counts as on the boundary


class MixtureEstimates(NamedTuple):
    """The estimates of a latent-class model, with each participant's posterior memberships."""

    theta: Float[np.ndarray, "parameter class"]
    sizes: Float[np.ndarray, " class"]  # largest first
    memberships: Float[np.ndarray, "participant class"]
    log_likelihood: float
    converged: bool


def _compute_memberships(
    model_arrays: ModelArrays,
    counts: Counts,
    theta: Inexact[np.ndarray, "parameter start class"],
    class_sizes: Inexact[np.ndarray, "start class"],
) -> tuple[Inexact[np.ndarray, "participant start class"], Inexact[np.ndarray, " start"]]:
    """Return the posterior class memberships (the E step) and each start's log-likelihood."""
    flat_theta = theta.reshape(len(theta), -1)
    log_joint = counts @ np.log(
        likelihood.compute_category_probabilities(model_arrays, flat_theta, 1 - flat_theta)
        + PROBABILITY_FLOOR
    )
    log_joint = log_joint.reshape(len(counts), *class_sizes.shape) + np.log(
        class_sizes + PROBABILITY_FLOOR
    )
    max_log_joint = log_joint.real.max(axis=-1, keepdims=True)
    joint = np.exp(log_joint - max_log_joint)
    marginal = joint.sum(axis=-1, keepdims=True)
    return joint / marginal, (np.log(marginal) + max_log_joint).sum(axis=(0, 2))


def fit_mixture(
    model_arrays: ModelArrays,
    counts: Counts,
    class_count: int,
    rng: np.random.Generator,
    on_progress: Callable[[], None],
) -> MixtureEstimates:
    """Return the maximum-likelihood mixture of `class_count` classes.

    Each start initializes each class from the counts of one random participant. `on_progress` is
    called before each EM iteration, and may raise to cancel the fit.
    """
    counts, start_count = counts.astype(float), _MULTISTART_SCHEDULE[0][0]
    initial_participants = np.concatenate(
        [rng.choice(len(counts), class_count, replace=False) for _ in range(start_count)]
    )
    flat_theta = rng.uniform(
        *_START_BOUNDS, (model_arrays.parameter_count, len(initial_participants))
    )
    for _ in range(_INITIAL_EM_STEPS):
        flat_theta = likelihood.take_em_step(
            model_arrays, counts[initial_participants].T, flat_theta, _INITIAL_PSEUDO_COUNTS
        )[0]
    theta = flat_theta.reshape(-1, start_count, class_count)
    class_sizes = np.full((start_count, class_count), 1 / class_count)
    memberships, log_likelihoods = _compute_memberships(model_arrays, counts, theta, class_sizes)
    for retained_count, max_iterations in _MULTISTART_SCHEDULE:
        best_starts = np.argsort(-log_likelihoods)[:retained_count]
        theta, memberships = theta[:, best_starts], memberships[:, best_starts]
        log_likelihoods = log_likelihoods[best_starts]
        for _ in range(max_iterations):
            on_progress()
            class_counts = counts.T @ memberships.reshape(len(counts), -1)
            flat_theta = theta.reshape(len(theta), -1)
            for _ in range(_M_STEPS):
                flat_theta = likelihood.take_em_step(model_arrays, class_counts, flat_theta)[0]
            theta, class_sizes = flat_theta.reshape(theta.shape), memberships.mean(axis=0)
            previous = log_likelihoods
            memberships, log_likelihoods = _compute_memberships(
                model_arrays, counts, theta, class_sizes
            )
            if (log_likelihoods - previous).max() < _STOP_TOLERANCE:
                break
    best_start = int(log_likelihoods.argmax())
    order = np.argsort(-class_sizes[best_start], kind="stable")
    return MixtureEstimates(
        theta=theta[:, best_start, order],
        sizes=class_sizes[best_start, order],
        memberships=memberships[:, best_start, order],
        log_likelihood=float(log_likelihoods[best_start]),
        converged=bool(log_likelihoods[best_start] - previous[best_start] < _CONVERGENCE_TOLERANCE),
    )


def compute_mixture_covariance_factor(
    model_arrays: ModelArrays,
    counts: Counts,
    mixture: MixtureEstimates,
    transform: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> np.ndarray:
    """Return a factor F of the covariance F Fᵀ of `transform(theta, sizes)`, by the delta method.

    The columns of F form an additional last axis. Parameters on the boundary are treated as fixed.
    F is NaN if the observed information is singular.
    """
    class_count = len(mixture.sizes)
    interior_indices = np.flatnonzero(
        (mixture.theta > _BOUNDARY_DISTANCE) & (mixture.theta < 1 - _BOUNDARY_DISTANCE)
    )
    information_rows, jacobian_columns = [], []
    # Complex-step differentiation by the interior θ and by all class sizes but the first.
    for direction in np.eye(len(interior_indices) + class_count - 1) * COMPLEX_STEP_SIZE * 1j:
        theta, class_sizes = mixture.theta.astype(complex, order="C"), mixture.sizes.astype(complex)
        theta.flat[interior_indices] += direction[: len(interior_indices)]
        class_sizes += np.append(
            -direction[len(interior_indices) :].sum(), direction[len(interior_indices) :]
        )
        memberships, _ = _compute_memberships(
            model_arrays, counts, theta[:, None], class_sizes[None]
        )
        memberships = memberships[:, 0]
        _, successes, failures = likelihood.compute_expected_counts(
            model_arrays, counts.T @ memberships, theta, 1 - theta
        )
        successes, failures, interior_theta = (
            array.flat[interior_indices] for array in (successes, failures, theta)
        )
        theta_score = successes / interior_theta - failures / (1 - interior_theta)
        size_score = memberships.sum(axis=0) / (class_sizes + PROBABILITY_FLOOR)
        information_rows.append(
            -np.append(theta_score, size_score[1:] - size_score[0]).imag / COMPLEX_STEP_SIZE
        )
        jacobian_columns.append(transform(theta, class_sizes).imag / COMPLEX_STEP_SIZE)
    information = np.array(information_rows)
    factor = factor_inverse_information(information, np.ones(len(information), dtype=bool))
    return np.stack(jacobian_columns, axis=-1) @ factor
