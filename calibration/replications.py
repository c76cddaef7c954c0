"""One replication of each study: simulate data, fit them, and compare with the true values."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import mpt_nb as mpt
from calibration import populations, scenarios
from mpt_nb.distributions.priors import PRESETS
from mpt_nb.stats import multinomial

Row = dict[str, Any]
RANK_COUNT = 100  # the possible ranks of a true value among 99 thinned draws
ALPHA = 0.05
_DEFAULT_BRANCHES = [name for name, branch in mpt.BRANCHES.items() if branch.default]
_ML_BRANCHES = [name for name in _DEFAULT_BRANCHES if mpt.BRANCHES[name].framework != "Bayesian"]
# Participant draws are float32, so values within this distance of 0 or 1 are treated as ties.
_BOUNDARY_TOLERANCE = 1e-6
_MAX_ZERO_COUNT_PROPORTION = 1 / 6
_MAX_CROSSED_ZERO_COUNT_PROPORTION = 0.4


def measure_ranks(
    model_name: str, branch: str, prior_preset: str, rng: np.random.Generator
) -> Iterator[Row]:
    """Yield the rank of each true value, sampled from the prior, among its posterior draws.

    This is one replication of simulation-based calibration (Talts et al., 2018).
    """
    model = populations.load_model(model_name)
    condition, data = _sample_prior_predictive(model, branch, PRESETS[prior_preset], rng)
    results = _run_multiverse(model, data, rng, branches=[branch], priors=prior_preset)
    quantities = _collect_quantities(model, data, branch, condition, results)
    for quantity, (true_value, draws) in quantities.items():
        thinned_draws = draws[np.linspace(0, len(draws) - 1, RANK_COUNT - 1).astype(int)]
        tie_count = (thinned_draws == true_value).sum()
        lower, upper = np.quantile(draws, [0.025, 0.975])
        yield {
            "quantity": quantity,
            "rank": (thinned_draws < true_value).sum() + rng.integers(tie_count + 1),
            "covered": lower <= true_value <= upper,
            "converged": results.diagnostics.converged.all(),
        }


def _sample_prior_predictive(
    model: mpt.Model, branch: str, priors: mpt.Priors, rng: np.random.Generator
) -> tuple[populations.SimulatedCondition, mpt.Data]:
    """Sample true values and data, and reject data with a high proportion of zero counts.

    The default priors mostly generate participants who always give the same response, which is
    unrealistic. Rejection that depends only on the counts leaves the ranks uniform.
    """
    max_proportion = (
        _MAX_CROSSED_ZERO_COUNT_PROPORTION if branch == "crossed" else _MAX_ZERO_COUNT_PROPORTION
    )
    while True:
        condition = populations.sample_from_prior(model, branch, priors, rng)
        data = populations.simulate_data(model, [condition], rng)
        if (data.counts == 0).mean() <= max_proportion:
            return condition, data


def _collect_quantities(
    model: mpt.Model,
    data: mpt.Data,
    branch: str,
    condition: populations.SimulatedCondition,
    results: mpt.Results,
) -> dict[str, tuple[float, np.ndarray]]:
    """Return the true value and the posterior draws of each scalar test quantity."""
    inference_data = results.draws(branch)
    quantities = {}
    for variable, true_values in condition.true_values.items():
        draws = np.concatenate(inference_data.posterior[variable].values)
        if draws.ndim == 3:  # a correlation matrix per draw
            draws = draws[:, *np.triu_indices(draws.shape[1], 1)]
        for index, true_value in enumerate(true_values):
            quantities[f"{variable} {index}"] = (true_value, draws[:, index])

    if "participants" in inference_data:
        theta_draws = inference_data.participants.theta.values
    else:
        theta_draws = inference_data.posterior.estimate.values
    draw_count = theta_draws.shape[0] * theta_draws.shape[1]
    theta_draws = _clip_theta(theta_draws.reshape(draw_count, -1, len(model.parameters)).T)
    true_theta = _clip_theta(condition.theta)
    if branch != "bayes_pooled":
        for index in range(len(true_theta)):
            quantities[f"theta {index}"] = (true_theta[index, 0], theta_draws[index, 0])
    if branch != "crossed":
        # A sampler that ignored the data would have uniform ranks for every other quantity.
        quantities["log-likelihood"] = (
            _compute_log_likelihood(model, data, true_theta[..., None])[0],
            _compute_log_likelihood(model, data, theta_draws),
        )
    return quantities


def _clip_theta(theta: np.ndarray) -> np.ndarray:
    return theta.astype(float).clip(_BOUNDARY_TOLERANCE, 1 - _BOUNDARY_TOLERANCE)


def _compute_log_likelihood(model: mpt.Model, data: mpt.Data, theta: np.ndarray) -> np.ndarray:
    """Return the log-likelihood per draw, for `theta` of shape (parameter, participant, draw)."""
    return (
        np.log(multinomial.compute_category_probabilities(model, theta)) * data.counts[:, None]
    ).sum(axis=(0, 2))


def measure_errors(
    model_name: str, branches: str, population_kind: str, rng: np.random.Generator
) -> Iterator[Row]:
    """Yield the bias, coverage and type I errors of each branch, for two equal conditions.

    `branches` is "all" (every branch except `crossed`) or space-separated branch names. A missing
    interval counts as not covering the true value.
    """
    model = populations.load_model(model_name)
    conditions = populations.sample_null_conditions(
        model_name, population_kind, has_items=branches == "crossed", rng=rng
    )
    if branches == "all":
        branch_names = [name for name in mpt.BRANCHES if name != "crossed"]
    else:
        branch_names = branches.split()
    data = populations.simulate_data(model, conditions, rng)
    results = _run_multiverse(model, data, rng, branches=branch_names)

    estimates, individuals = results.estimates, results.individuals
    get_parameter_index = model.parameters.index
    true_values = [
        conditions[int(row.condition)].true_values[row.estimand][get_parameter_index(row.parameter)]
        for row in estimates.itertuples()
    ]
    true_theta = np.array([condition.theta for condition in conditions])[
        individuals.condition.astype(int),
        individuals.parameter.map(get_parameter_index),
        individuals.id.str[-2:].astype(int),
    ]
    is_covered = (estimates.lower <= true_values) & (true_values <= estimates.upper)
    is_participant_covered = (individuals.lower <= true_theta) & (true_theta <= individuals.upper)
    fit_tests = results.fit.query("statistic in ('G2', 'T1')").assign(parameter="")
    measures = {
        "error": (estimates, estimates.estimate - true_values),
        "covered": (estimates, is_covered),
        "converged": (estimates, estimates.converged),
        "false positive": (results.between, results.between.p < ALPHA),
        "person covered": (individuals, is_participant_covered),
        "misfit": (fit_tests, (fit_tests.p < ALPHA).where(fit_tests.p.notna())),
    }
    for measure, (table, values) in measures.items():
        means = pd.Series(values, dtype=float).groupby([table.branch, table.parameter]).mean()
        for (branch, parameter), value in means.items():
            yield {"branch": branch, "parameter": parameter, "measure": measure, "value": value}
    if branches == "all":
        for parameter in model.parameters:
            for row in _evaluate_verdicts(results, f"{parameter}[0] - {parameter}[1]"):
                yield row | {"parameter": parameter}


def measure_false_verdicts(
    scenario_name: str, _branches: str, _truth: str, rng: np.random.Generator
) -> Iterator[Row]:
    """Yield whether the headline verdict reports an effect for a contrast at its null value."""
    scenario = scenarios.VERDICT_SCENARIOS[scenario_name]
    model, data = scenarios.simulate_study(scenario, scenarios.VERDICT_PARTICIPANT_COUNT, rng)
    parameter = scenario.regressed_parameter
    predictors = f"{parameter} ~ noise" if parameter else ()
    results = _run_multiverse(model, data, rng, predictors=predictors)
    yield from _evaluate_verdicts(results, scenario.contrast)
    if parameter:
        correlations = mpt.correlate(_select_branches(results, ["trait"]), "noise")
        is_significant = correlations.p[correlations.parameter == parameter] < ALPHA
        yield {"branch": "trait", "measure": "false correlation", "value": is_significant.mean()}


def measure_false_misfits(
    scenario_name: str, _branches: str, _truth: str, rng: np.random.Generator
) -> Iterator[Row]:
    """Yield whether each p value of the G² summed over participants rejects the true model."""
    scenario = scenarios.FIT_SCENARIOS[scenario_name]
    model, data = scenarios.simulate_study(scenario, scenarios.FIT_PARTICIPANT_COUNT, rng)
    uncorrected_columns = {
        "ml_individual": "p_asymptotic",
        "ml_parametric_bootstrap": "p_single_bootstrap",
    }
    results = _run_multiverse(model, data, rng, branches=list(uncorrected_columns))
    for row, uncorrected_column in zip(
        results.fit.itertuples(), uncorrected_columns.values(), strict=True
    ):
        for column in ("p", uncorrected_column):
            yield {"branch": row.branch, "measure": column, "value": getattr(row, column) < ALPHA}


def _evaluate_verdicts(results: mpt.Results, contrast: str) -> Iterator[Row]:
    """Yield the headline verdict of the nine default branches, and that of the ML branches."""
    for label, branches in (("nine", _DEFAULT_BRANCHES), ("ml", _ML_BRANCHES)):
        verdict = mpt.verdict(_select_branches(results, branches), contrast)
        measures = {
            "false verdict": verdict.finding == "found",
            "false lead": (verdict.table.leads & (verdict.table.sign != 0)).any(),
            "no verdict": verdict.finding == "no verdict",
        }
        for measure, value in measures.items():
            yield {"branch": label, "measure": measure, "value": float(value)}


def _run_multiverse(
    model: mpt.Model, data: mpt.Data, rng: np.random.Generator, **options: Any
) -> mpt.Results:
    """Fit with a seed drawn from `rng`. Raise `RuntimeError` if any job has no fit."""
    seed = int(rng.integers(2**32))
    results = mpt.multiverse(model, data, effort="quick", seed=seed, progress=False, **options)
    if messages := [outcome.message for outcome in results.outcomes.values() if not outcome.fit]:
        raise RuntimeError(" ".join(messages))
    return results


def _select_branches(results: mpt.Results, names: list[str]) -> mpt.Results:
    outcomes = {
        job: outcome for job, outcome in results.outcomes.items() if job.branch.name in names
    }
    return replace(results, settings=replace(results.settings, branches=names), outcomes=outcomes)


# The keys are part of each cell's name, and therefore of its seeds and its file name.
STUDIES: dict[str, Callable[[str, str, str, np.random.Generator], Iterator[Row]]] = {
    "ranks": measure_ranks,
    "errors": measure_errors,
    "verdicts": measure_false_verdicts,
    "misfits": measure_false_misfits,
}
