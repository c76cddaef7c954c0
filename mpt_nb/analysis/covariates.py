"""Correlations of individual estimates with a covariate, with each other, and across branches."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
from scipy import special

from mpt_nb.analysis.refitting import refit_without_predictors
from mpt_nb.branches.base import FitResult
from mpt_nb.branches.registry import COVARIATE_BRANCH
from mpt_nb.data.participant_expressions import evaluate_score, get_numeric_covariate
from mpt_nb.errors import InputError
from mpt_nb.models.parameters import ParameterKey
from mpt_nb.results.chunk_keys import PARAMETER_KEYS, UNIVERSE
from mpt_nb.results.jobs import Job
from mpt_nb.results.results import Results, validate_results
from mpt_nb.results.table_builders import LabelledChunk, get_job_labels
from mpt_nb.stats.bayes_factors import compute_t_bayes_factor, correlation_bayes_factor
from mpt_nb.stats.correlation_tests import ALTERNATIVES, compute_correlation_p
from mpt_nb.stats.estimates import summarize_draws
from mpt_nb.utils.arguments import ensure_list, validate_choice
from mpt_nb.utils.formatting import quote_value

_OBSERVED_SCORE_LABEL = "observed"  # the `branch` in the rows of observed scores
_ATTENUATION_NOTE = (
    "With few trials, r and draws_r tend to lie nearer to 0 than the true correlation."
)
_PEARSON_COLUMNS = ["n", "r", "p", "bf10", "log_bf10"]
_PAIRED_TEST_COLUMNS = ["difference", "t", "df", "t_p", "t_bf10"]
_POSTERIOR_COLUMNS = [
    f"{prefix}_{suffix}" for prefix in ("draws", "latent") for suffix in ("r", "lower", "upper")
]
_MIN_CORRELATION_SAMPLE_SIZE = 3
_MIN_RELATIVE_RANGE = 1e-6  # values with a smaller range count as constant
_MIN_DIFFERENCE_SD = 1e-9  # differences with a smaller SD count as constant
_DENOMINATOR_FLOOR = 1e-300


class _ConditionFit(NamedTuple):
    """One condition of a fit. `in_condition` is a mask over the participants of `job`."""

    job: Job
    fit: FitResult
    condition: str
    in_condition: Bool[np.ndarray, " participant"]


def correlate(
    results: Results,
    covariate: str,
    alternative: str = "two-sided",
    scores: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """Correlate `covariate` with each parameter, in each branch with individual estimates.

    A row excludes the participants whose covariate is missing or whose estimate is not identified.
    A predictor shrinks the estimates towards the regression line, so the first call refits each
    branch that had `predictors=` without them.

    Args:
        alternative: "two-sided", "greater" or "less", for the p value and the Bayes factor.
        scores: Observed scores to correlate as well, by name: `{"hit rate": "rate[hit]"}`.

    Returns:
        A row per branch, condition and parameter, with three estimates of the correlation.
        `latent_r`: the correlation in the population, with its interval. Report this one first. It
        is in the rows of `trait` if the multiverse was run with `covariates=[covariate]`.
        `r`: Pearson's r with the estimates (posterior medians), with `n`, `p` and the JZS `bf10`.
        `draws_r`: the mean and interval of r over the posterior draws, which describe this sample.
    """
    validate_results(results)
    validate_choice("alternative", alternative, ALTERNATIVES)
    scores = scores if isinstance(scores, Mapping) else {text: text for text in ensure_list(scores)}
    covariate_column = get_numeric_covariate(covariate, results.data)
    covariate_values = covariate_column.to_numpy()
    joint_fits = {
        (job.universe, job.condition): outcome.fit
        for job, outcome in results.outcomes.items()
        if job.covariate == covariate_column.name and outcome.fit and outcome.fit.converged
    }
    missing_posterior_columns = dict.fromkeys(_POSTERIOR_COLUMNS, np.nan)
    chunks = [
        row | missing_posterior_columns | {"note": ""}
        for row in _iter_score_rows(results, scores, covariate_values, alternative)
    ]
    for job, fit, condition, in_condition in _iter_condition_fits(
        refit_without_predictors(results)
    ):
        estimates = _get_individual_estimates(job, fit)[:, in_condition]
        x = covariate_values[job.participant_indices][in_condition]
        chunk = (
            _get_parameter_labels(job, fit, condition)
            | _transpose_rows(_test_correlation(x, y, alternative) for y in estimates)
            | missing_posterior_columns
            | {"note": _ATTENUATION_NOTE}
        )
        has_value = np.isfinite(x)
        if (
            "participants" in fit.draws
            and has_value.sum() >= _MIN_CORRELATION_SAMPLE_SIZE
            and np.nanstd(x) > 0
        ):
            participant_indices = np.flatnonzero(in_condition)[has_value]
            theta = fit.draws["participants"]["theta"].values[:, :, participant_indices]
            summary = summarize_draws(_correlate_draws(theta, x[has_value]), results.settings.level)
            chunk |= _select_interval_columns(summary, "draws")
        if job.branch.name == COVARIATE_BRANCH and (
            joint_fit := joint_fits.get((job.universe, condition))
        ):
            chunk |= _select_interval_columns(joint_fit.tables["latent_correlations"], "latent")
        chunks.append(chunk)
    label_columns = ["branch", "condition", "parameter"]
    return results.build_table(
        chunks, [*label_columns, *_PEARSON_COLUMNS, *_POSTERIOR_COLUMNS, "converged", "note"]
    )


def compare_branches(results: Results, first: str, second: str) -> pd.DataFrame:
    """Compare two branches' individual estimates by Pearson's r and a paired t test.

    The `difference` is `first` − `second`. The estimates of a Bayesian branch are posterior
    medians. The Bayes factors are two-sided. That of the t test (Rouder et al., 2009) has a
    Cauchy(√2/2) prior.
    """
    validate_results(results)
    fits_by_branch: dict[str, dict[Hashable, _ConditionFit]] = {}
    for condition_fit in _iter_condition_fits(results):
        job, condition = condition_fit.job, condition_fit.condition
        fits_by_branch.setdefault(job.branch.name, {})[job.universe, condition] = condition_fit
    for name in (first, second):
        validate_choice("branch with individual estimates", name, fits_by_branch)
    if first == second:
        raise InputError(f"`first` and `second` must differ, got {quote_value(first)} for both.")
    chunks = []
    for key, first_fit in fits_by_branch[first].items():
        if (second_fit := fits_by_branch[second].get(key)) is None:
            continue
        first_estimates, second_estimates = (
            _align_estimates(condition_fit, len(results.data))
            for condition_fit in (first_fit, second_fit)
        )
        tests = _transpose_rows(
            _test_correlation(x, y, "two-sided") | _test_paired_differences(x - y)
            for x, y in zip(first_estimates, second_estimates, strict=True)
        )
        labels = _get_parameter_labels(first_fit.job, first_fit.fit, first_fit.condition)
        converged = first_fit.fit.converged and second_fit.fit.converged
        chunks.append(labels | tests | {"converged": converged})
    return results.build_table(
        chunks, ["condition", "parameter", *_PEARSON_COLUMNS, *_PAIRED_TEST_COLUMNS, "converged"]
    )


def parameter_correlations(results: Results) -> pd.DataFrame:
    """Correlate the individual estimates of each pair of parameters, within each branch.

    These correlations describe the estimates; `results.correlations` has the population's. As in
    `correlate`, the estimates come from fits without predictors.
    """
    validate_results(results)
    rows = []
    for job, fit, condition, in_condition in _iter_condition_fits(
        refit_without_predictors(results)
    ):
        estimates = _get_individual_estimates(job, fit)[:, in_condition]
        named_estimates = zip(job.group.model.parameters, estimates, strict=True)
        rows += [
            {**get_job_labels(job), "condition": condition, "converged": fit.converged}
            | {"parameter1": name1, "parameter2": name2, **_test_correlation(x, y, "two-sided")}
            for (name1, x), (name2, y) in combinations(named_estimates, 2)
        ]
    return results.build_table(
        rows, ["branch", "condition", "parameter1", "parameter2", *_PEARSON_COLUMNS, "converged"]
    )


def _iter_condition_fits(results: Results) -> Iterator[_ConditionFit]:
    """Yield each condition of each fit that has individual estimates."""
    for job, fit in results.fits.items():
        if "individuals" in fit.tables:
            for condition in job.group.conditions:
                yield _ConditionFit(job, fit, condition, job.data.get_condition_mask(condition))


def _get_parameter_labels(job: Job, fit: FitResult, condition: str) -> LabelledChunk:
    """Return the label columns of a table chunk that has a row per parameter."""
    keys = [key for _, key in sorted(job.map_parameter_keys(condition).items())]
    return {
        **get_job_labels(job),
        "condition": condition,
        PARAMETER_KEYS: keys,
        "converged": fit.converged,
    }


def _get_individual_estimates(
    job: Job, fit: FitResult
) -> Float[np.ndarray, "parameter participant"]:
    """Return the posterior medians or ML estimates, with NaN where they are not identified."""
    table = fit.tables["individuals"]
    values = np.where(table["identified"], table.get("median", table["estimate"]), np.nan)
    return values.reshape(len(job.participant_indices), -1).T


def _align_estimates(
    condition_fit: _ConditionFit, participant_count: int
) -> Float[np.ndarray, "parameter participant"]:
    """Return the estimates by participant of the full data, with NaN outside `condition_fit`."""
    job, fit, _, in_condition = condition_fit
    aligned = np.full((len(job.group.model.parameters), participant_count), np.nan)
    aligned[:, job.participant_indices[in_condition]] = _get_individual_estimates(job, fit)[
        :, in_condition
    ]
    return aligned


def _iter_score_rows(
    results: Results, scores: Mapping[str, str], covariate_values: np.ndarray, alternative: str
) -> Iterator[LabelledChunk]:
    """Yield the covariate's correlation with each observed score, per universe and condition."""
    data = results.data
    for name, expression in scores.items():
        score_values = evaluate_score(expression, results.model, data)
        for universe, excluded_mask in results.excluded.items():
            for condition in data.conditions:
                mask = data.get_condition_mask(condition) & ~excluded_mask
                yield {
                    "branch": _OBSERVED_SCORE_LABEL,
                    UNIVERSE: universe,
                    "condition": condition,
                    PARAMETER_KEYS: [ParameterKey(name, ())],
                    "converged": True,
                    **_test_correlation(covariate_values[mask], score_values[mask], alternative),
                }


def _test_correlation(x: np.ndarray, y: np.ndarray, alternative: str) -> dict[str, float]:
    """Return `_PEARSON_COLUMNS` for the complete pairs of `x` and `y`.

    All but `n` are NaN if there are fewer than 3 pairs, or if a variable is constant.
    """
    is_complete = np.isfinite(x + y)
    x, y, n = x[is_complete], y[is_complete], int(is_complete.sum())
    if n < _MIN_CORRELATION_SAMPLE_SIZE or _is_nearly_constant(x) or _is_nearly_constant(y):
        return dict.fromkeys(_PEARSON_COLUMNS, np.nan) | {"n": n}
    r = float(np.corrcoef(x, y)[0, 1])
    bayes_factor = correlation_bayes_factor(r, n, alternative)
    return {
        "n": n,
        "r": r,
        "p": compute_correlation_p(r, n, alternative),
        "bf10": bayes_factor,
        "log_bf10": bayes_factor.log,
    }


def _is_nearly_constant(values: np.ndarray) -> bool:
    return np.ptp(values) / np.abs(values).max(initial=_DENOMINATOR_FLOOR) < _MIN_RELATIVE_RANGE


def _test_paired_differences(differences: np.ndarray) -> dict[str, float]:
    """Return `_PAIRED_TEST_COLUMNS` for the finite `differences`, with NaN where undefined."""
    differences = differences[np.isfinite(differences)]
    n = len(differences)
    row = dict.fromkeys(_PAIRED_TEST_COLUMNS, np.nan)
    if n > 0:
        row["difference"] = differences.mean()
    if n > 1 and differences.std() > _MIN_DIFFERENCE_SD:
        t = differences.mean() / differences.std(ddof=1) * np.sqrt(n)
        row |= {
            "t": t,
            "df": n - 1,
            "t_p": 2 * special.stdtr(n - 1, -abs(t)),
            "t_bf10": compute_t_bayes_factor(t, n),
        }
    return row


def _correlate_draws(
    theta: Float[np.ndarray, "chain draw participant parameter"],
    x: Float[np.ndarray, " participant"],
) -> Float[np.ndarray, "parameter sample"]:
    """Return Pearson's r of `x` with each parameter, in each draw of the concatenated chains."""
    x = (x - x.mean()) / np.linalg.norm(x - x.mean())
    correlations = []
    for parameter_draws in np.moveaxis(theta, -1, 0):
        centred = parameter_draws.reshape(-1, len(x)).astype(float)
        centred -= centred.mean(axis=1, keepdims=True)
        correlations.append(centred @ x / (np.linalg.norm(centred, axis=1) + _DENOMINATOR_FLOOR))
    return np.array(correlations)


def _transpose_rows(rows: Iterable[dict[str, float]]) -> dict[str, list[float]]:
    """Convert `rows`, which all have the same keys, to a dict of columns."""
    row_list = list(rows)
    return {name: [row[name] for row in row_list] for name in row_list[0]}


def _select_interval_columns(summary: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    """Return the estimate and the limits in `summary`, under names that start with `prefix`."""
    return {
        f"{prefix}_r": summary["estimate"],
        f"{prefix}_lower": summary["lower"],
        f"{prefix}_upper": summary["upper"],
    }
