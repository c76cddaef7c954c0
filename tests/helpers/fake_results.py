"""Synthetic result tables, for testing charts and summaries without fitting a model."""

from itertools import combinations, product
from types import SimpleNamespace

import numpy as np
import pandas as pd

from mpt_nb.branches.registry import BRANCHES, DEFAULT_BRANCHES

_TABLE_NAMES = ("estimates", "population_means", "between", "fit", "individual_fit", "diagnostics")
_BETWEEN_COLUMNS = [
    *("branch", "estimate", "se", "lower", "upper", "converged"),
    *("parameter", "condition1", "condition2", "p", "test", "sign", "borderline", "role"),
]
_PARTICIPANT_COUNT = 20
_TESTED_PARTICIPANT_COUNT = 4  # in the table `individual_fit`


def make_fake_results(
    conditions=("young", "old"), parameters=("c", "r"), branches=DEFAULT_BRANCHES
):
    """Return a fake `Results`: all fits converged, no test rejects, and the branches agree."""
    rng = np.random.default_rng(1)
    true_values = {cell: rng.uniform(0.2, 0.8) for cell in product(conditions, parameters)}
    point_estimates = {
        (branch_name, *cell): true_value + rng.normal(0, 0.01)
        for branch_name in branches
        for cell, true_value in true_values.items()
    }
    estimates = _make_estimates_table(point_estimates)
    fit = _make_fit_table(branches, conditions, rng)
    individual_tests = fit[~fit.branch.str.endswith("pooled") & (fit.statistic != "T2")]
    return SimpleNamespace(
        settings=SimpleNamespace(
            branches=tuple(branches), level=0.95, effort="standard", varied_axes=[]
        ),
        model=SimpleNamespace(factors=()),
        fitted_model=SimpleNamespace(factors=()),
        data=SimpleNamespace(
            conditions=tuple(conditions),
            get_condition_mask=lambda _: np.ones(_PARTICIPANT_COUNT, bool),
        ),
        outcomes={},
        excluded={None: np.zeros(_PARTICIPANT_COUNT, bool)},
        estimates=estimates,
        population_means=estimates.assign(
            estimate=estimates.estimate + 0.01 * (estimates.estimand == "population median"),
            estimand=estimates.estimand.replace("population median", "population mean"),
        ),
        between=_make_between_table(point_estimates, branches, conditions, parameters),
        fit=fit,
        individual_fit=pd.concat(
            [individual_tests.assign(id=str(index)) for index in range(_TESTED_PARTICIPANT_COUNT)],
            ignore_index=True,
        ),
        diagnostics=_make_diagnostics_table(branches, conditions, rng),
    )


def copy_with_empty_tables(results):
    """Return a copy of `results` with empty tables, as after an immediately cancelled run."""
    empty_tables = {name: getattr(results, name)[:0] for name in _TABLE_NAMES}
    return SimpleNamespace(**vars(results) | empty_tables)


def _make_interval_row(branch_name, estimate):
    se = 0.02 if BRANCHES[branch_name].pooling == "complete" else 0.04
    return {
        "branch": branch_name,
        "estimate": estimate,
        "se": se,
        "lower": estimate - 2 * se,
        "upper": estimate + 2 * se,
        "converged": True,
    }


def _make_estimates_table(point_estimates):
    return pd.DataFrame(
        {
            **_make_interval_row(branch_name, estimate),
            "condition": condition,
            "parameter": parameter,
            "n": _PARTICIPANT_COUNT,
            "estimand": BRANCHES[branch_name].estimand,
        }
        for (branch_name, condition, parameter), estimate in point_estimates.items()
    )


def _make_between_table(point_estimates, branch_names, conditions, parameters):
    rows = [
        {
            **_make_interval_row(
                branch_name,
                point_estimates[branch_name, condition1, parameter]
                - point_estimates[branch_name, condition2, parameter],
            ),
            "parameter": parameter,
            "condition1": condition1,
            "condition2": condition2,
            "p": 0.5,
            "test": "posterior",
            "sign": 0,
            "borderline": False,
            "role": "leads" if BRANCHES[branch_name].pooling == "partial" else "secondary",
        }
        for branch_name, (condition1, condition2), parameter in product(
            branch_names, combinations(conditions, 2), parameters
        )
    ]
    return pd.DataFrame(rows, columns=_BETWEEN_COLUMNS).astype({"converged": bool})


def _make_fit_table(branch_names, conditions, rng):
    return pd.DataFrame(
        {
            "branch": branch_name,
            "condition": condition,
            "statistic": statistic,
            "value": 1.5,
            "df": 2 if statistic == "G2" else np.nan,
            "p": np.nan if branch_name == "ml_nonparametric_bootstrap" else rng.uniform(0.1, 0.9),
            "reliable": True,
            "note": "",
            "converged": True,
        }
        for branch_name, condition in product(branch_names, conditions)
        for statistic in _get_fit_statistics(BRANCHES[branch_name])
    )


def _make_diagnostics_table(branch_names, conditions, rng):
    sampler_diagnostics = {"rhat": 1.004, "ess": 1500, "divergences": 0}
    table = pd.DataFrame(
        {
            "branch": branch_name,
            "condition": condition,
            "status": "done",
            "converged": True,
            "message": "",
            "covariate": "",
            "unidentified": 0,
            "seconds": rng.uniform(0, 9),
            **(sampler_diagnostics if BRANCHES[branch_name].framework == "Bayesian" else {}),
        }
        for branch_name, condition in product(branch_names, conditions)
    )
    return table.reindex(columns=table.columns.union(list(sampler_diagnostics)))


def _get_fit_statistics(branch):
    if branch.framework != "Bayesian":
        return ["G2"]
    return ["T1"] if branch.pooling == "complete" else ["T1", "T2"]
