"""The information criteria DIC and PSIS-LOO of the Bayesian fits."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Num
from scipy import special

from mpt_nb.analysis.participant_draws import get_theta_draws, iter_fits_with_theta_draws
from mpt_nb.branches.base import FitResult
from mpt_nb.likelihoods.likelihood import PROBABILITY_FLOOR
from mpt_nb.models.model import Model
from mpt_nb.results.jobs import Job
from mpt_nb.results.results import Results, validate_results
from mpt_nb.results.table_builders import get_job_labels
from mpt_nb.stats import multinomial

_MAX_DRAWS = 1000
_PARTICIPANTS_PER_CHUNK = 64
_MIN_LOG_LIKELIHOOD_RANGE = 1e-9  # over the draws; a smaller range counts as constant
_CRITERIA = ["dic", "p_d", "looic", "looic_se", "p_loo", "pareto_k"]
_COLUMNS = ["branch", "condition", *_CRITERIA, "converged", "n", "data_set"]


class _PointwiseTerms(NamedTuple):
    """The terms of one trial, for each pair of participant and category with a positive count."""

    trial_counts: np.ndarray
    mean_log_likelihood: np.ndarray
    log_likelihood_at_mean: np.ndarray
    log_predictive_density: np.ndarray
    loo_log_predictive_density: np.ndarray
    pareto_k: np.ndarray


def information_criteria(results: Results) -> pd.DataFrame:
    """Return DIC and PSIS-LOO of the Bayesian branches. Lower is better for `dic` and `looic`.

    The unit of observation is a single trial, so the deviance has no multinomial constant, and LOO
    measures how well a participant's next trial is predicted. `p_d` is evaluated at the posterior
    mean of the participants' θ. `pareto_k` is the maximum over the trials; above .7, LOO is
    unreliable. Only rows with the same `data_set` have the same `n` participants and are
    comparable.

    DIC follows Spiegelhalter et al. (2002), and PSIS-LOO Vehtari, Gelman and Gabry (2017).
    """
    validate_results(results)
    data_set_numbers: dict[bytes, int] = {}
    rows = []
    for job, fit in iter_fits_with_theta_draws(results):
        data_set = data_set_numbers.setdefault(
            job.participant_indices.tobytes(), len(data_set_numbers) + 1
        )
        labels = {
            "converged": fit.converged,
            "n": len(job.participant_indices),
            "data_set": data_set,
        }
        rows.append(get_job_labels(job) | _compute_criteria(job, fit) | labels)
    return results.build_table(rows, _COLUMNS)


def _compute_criteria(job: Job, fit: FitResult) -> dict[str, float]:
    request, theta = job.build_request(), get_theta_draws(fit, _MAX_DRAWS)
    is_pooled = theta.shape[2] == 1
    counts = request.counts.sum(axis=0, keepdims=True) if is_pooled else request.counts
    chunk_terms = []
    for start in range(0, len(counts), _PARTICIPANTS_PER_CHUNK):
        chunk = slice(start, start + _PARTICIPANTS_PER_CHUNK)
        chunk_terms.append(
            _compute_pointwise_terms(request.model, theta[..., chunk].astype(float), counts[chunk])
        )
    terms = _PointwiseTerms(*np.hstack(chunk_terms))
    weights, loo_density = terms.trial_counts, terms.loo_log_predictive_density
    p_d = 2 * weights @ (terms.log_likelihood_at_mean - terms.mean_log_likelihood)
    loo_deviations = loo_density - np.average(loo_density, weights=weights)
    return {
        "dic": p_d - 2 * weights @ terms.mean_log_likelihood,
        "p_d": p_d,
        "looic": -2 * weights @ loo_density,
        "looic_se": 2 * np.sqrt(weights @ loo_deviations**2),
        "p_loo": weights @ (terms.log_predictive_density - loo_density),
        "pareto_k": terms.pareto_k.max(),
    }


def _compute_pointwise_terms(
    model: Model,
    theta: Float[np.ndarray, "parameter draw participant"],
    counts: Num[np.ndarray, "participant category"],
) -> _PointwiseTerms:
    from arviz_stats.base import array_stats  # slow to import

    is_observed = counts > 0
    log_likelihood, log_likelihood_at_mean = (
        np.log(multinomial.compute_category_probabilities(model, values) + PROBABILITY_FLOOR)[
            ..., is_observed
        ]
        for values in (theta, theta.mean(axis=1))
    )
    draw_count = len(log_likelihood)
    # A category whose probability is constant over the draws has uniform importance weights.
    is_varying = np.ptp(log_likelihood, axis=0) > _MIN_LOG_LIKELIHOOD_RANGE
    log_weights = np.full(log_likelihood.T.shape, -np.log(draw_count))
    pareto_k = np.zeros(len(log_likelihood_at_mean))
    if is_varying.any():
        log_weights[is_varying], pareto_k[is_varying] = array_stats.psislw(
            log_likelihood.T[is_varying]
        )
    return _PointwiseTerms(
        trial_counts=counts[is_observed],
        mean_log_likelihood=log_likelihood.mean(axis=0),
        log_likelihood_at_mean=log_likelihood_at_mean,
        log_predictive_density=special.logsumexp(log_likelihood, axis=0) - np.log(draw_count),
        loo_log_predictive_density=special.logsumexp(log_weights + log_likelihood.T, axis=1),
        pareto_k=pareto_k,
    )
