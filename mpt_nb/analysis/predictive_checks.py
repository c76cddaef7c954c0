"""Posterior predictive checks of the mean frequencies, with the statistic T1 (Klauer, 2010)."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy import special

from mpt_nb.analysis.participant_draws import get_theta_draws, iter_fits_with_theta_draws
from mpt_nb.branches.base import FitResult
from mpt_nb.distributions.population_draws import INTEGRATION_POINT_COUNT, integrate_over_population
from mpt_nb.models.model import Model
from mpt_nb.results.jobs import Job
from mpt_nb.results.results import Results, validate_results
from mpt_nb.results.table_builders import LabelledChunk, get_job_labels
from mpt_nb.stats import multinomial, predictive
from mpt_nb.stats.predictive import T1_PEARSON, PredictiveCheck, build_check, sum_comparisons

_MAX_DRAWS = 2000
_ROWS_PER_CHUNK = 2**16  # draws × participants
_MIN_INTEGRATION_POINTS_PER_PARTICIPANT = 4
_DISCREPANCY_BY_FORM = {"G2": multinomial.compute_g_squared, "Pearson": multinomial.compute_pearson}
_COLUMNS = ["branch", "condition", "statistic", "form", "value", "p", "converged"]


def predictive_checks(results: Results) -> pd.DataFrame:
    """Return T1 (Klauer, 2010) of the hierarchical branches, in the `form` of G² and Pearson's χ².

    `T1` replicates the data from the sampled participants' parameters. In the form of G², it is
    the T1 of `results.fit`. `T1_new` draws new participants from the population, and compares both
    their counts and the observed counts with the population's expected counts.
    """
    validate_results(results)
    rows = (
        row
        for job, fit in iter_fits_with_theta_draws(results)
        if fit.populations
        for row in _iter_t1_rows(job, fit)
    )
    return results.build_table(rows, _COLUMNS)


def _iter_t1_rows(job: Job, fit: FitResult) -> Iterator[LabelledChunk]:
    checks = {"T1": _get_t1(job, fit), "T1_new": _simulate_t1_new(job, fit)}
    for statistic, check_by_form in checks.items():
        for form, check in check_by_form.items():
            labels = {"statistic": statistic, "form": form, "converged": fit.converged}
            yield get_job_labels(job) | labels | check._asdict()


def _get_t1(job: Job, fit: FitResult) -> dict[str, PredictiveCheck]:
    """Return both forms of T1 from the simulation behind `results.fit`."""
    fit_table = fit.tables["fit"]
    row_index = fit_table["statistic"].index("T1")
    if T1_PEARSON in fit.tables:
        pearson_check = PredictiveCheck(**fit.tables[T1_PEARSON])
    else:  # a saved run of format 1 has only the form of G²
        request, log_odds = job.build_request(), special.logit(get_theta_draws(fit, _MAX_DRAWS))
        group_checks, _, _ = predictive.run_predictive_checks(
            request.model, request.counts, log_odds, None, request.rng, request.on_progress
        )
        pearson_check = group_checks[T1_PEARSON]
    g2_check = PredictiveCheck(fit_table["value"][row_index], fit_table["p"][row_index])
    return {"G2": g2_check, "Pearson": pearson_check}


def _simulate_t1_new(job: Job, fit: FitResult) -> dict[str, PredictiveCheck]:
    """Return both forms of T1, with new participants simulated for each population draw."""
    request = job.build_request()
    model, counts = request.model, request.counts
    chunk_size = max(1, _ROWS_PER_CHUNK // len(counts))
    trial_counts = multinomial.count_trials_per_tree(model, counts)
    expected, replicated = np.zeros((2, len(fit.populations[0]), trial_counts.shape[1]))
    for condition, population in zip(job.group.conditions, fit.populations, strict=True):
        rows = np.flatnonzero(job.data.get_condition_mask(condition))
        for start in range(0, len(population), chunk_size):
            chunk = slice(start, start + chunk_size)
            theta = model.order.to_parameters(
                population.select_draws(chunk).sample_participants(len(rows), request.rng)
            )
            category_probabilities = multinomial.compute_category_probabilities(model, theta)
            simulated_counts = multinomial.sample_counts(
                model, counts[rows], category_probabilities, request.rng
            )
            replicated[chunk] += simulated_counts.sum(axis=1) / len(counts)
        # The number of Sobol points must be a power of 2.
        min_point_count = _MIN_INTEGRATION_POINTS_PER_PARTICIPANT * len(rows)
        point_count = max(INTEGRATION_POINT_COUNT, 1 << min_point_count.bit_length())
        mean_probabilities = integrate_over_population(
            population, model.order, partial(_average_probabilities, model), point_count
        )
        expected += mean_probabilities.T * trial_counts[rows].sum(axis=0) / len(counts)
    observed = np.broadcast_to(counts.mean(axis=0), expected.shape)
    return {
        form: build_check(
            sum_comparisons(discrepancy(observed, expected), discrepancy(replicated, expected)),
            len(expected),
        )
        for form, discrepancy in _DISCREPANCY_BY_FORM.items()
    }


def _average_probabilities(
    model: Model, theta: Float[np.ndarray, "parameter draw point"]
) -> Float[np.ndarray, "category draw"]:
    """Return the category probabilities, averaged over the integration points."""
    return multinomial.compute_category_probabilities(model, theta).mean(axis=1).T
