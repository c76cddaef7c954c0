import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from helpers.models import BINOMIAL_MODEL, fit_counts, make_data, simulate_binomial_counts

import mpt_nb as mpt
from mpt_nb.branches import ml_individual
from mpt_nb.branches.base import FitRequest, FitResult
from mpt_nb.branches.table_schemas import SchemaError
from mpt_nb.pipeline.scheduler import MultiverseRun
from mpt_nb.planning.plan import MultiversePlan
from mpt_nb.results.settings import parse_settings

COUNTS = simulate_binomial_counts(
    np.tile([[0.3, 0.6], [0.5, 0.7]], (6, 1)), 20, np.random.default_rng(0)
)
CONDITIONS = "a" * 6 + "b" * 6


@pytest.fixture(scope="module")
def results():
    return fit_counts(BINOMIAL_MODEL, COUNTS, conditions=CONDITIONS, effort="quick")


def test_tables_have_expected_columns_and_row_counts(results):
    expected = {
        "estimates": ("branch condition parameter estimate se lower upper n mcse estimand", 36),
        "individuals": ("branch condition id parameter estimate median se identified", 7 * 24),
        "fit": ("branch condition statistic value df p", 2 * (4 + 1 + 4 * 2)),
        "between": ("branch parameter condition1 condition2 estimate se lower upper p", 18),
        "diagnostics": ("converged rhat ess divergences unidentified seconds message", 18),
    }
    for name, (columns, row_count) in expected.items():
        assert set(columns.split()) <= set(results.tables[name].columns)
        assert len(results.tables[name]) == row_count
    assert results.diagnostics.converged.all()
    assert results.estimates.eval("0 <= lower < estimate < upper <= 1").all()


def test_population_means_differ_from_estimates_only_for_trait_branches(results):
    differs_mask = results.estimates.estimate != results.population_means.estimate
    assert set(results.estimates.branch[differs_mask]) == {"trait", "trait_uncorrelated"}
    assert set(results.population_means.estimand[differs_mask]) == {"population mean"}


def test_seeded_results_are_independent_of_other_branches_and_conditions(results):
    branch_names = ["trait", "ml_parametric_bootstrap", "bayes_individual"]
    same_seed_results, other_seed_results = (
        fit_counts(
            BINOMIAL_MODEL, COUNTS[6:], *branch_names, conditions="b" * 6, effort="quick", seed=seed
        )
        for seed in (1, 2)
    )
    for name in ("estimates", "fit", "individuals"):
        full_run_rows = results.tables[name].query("branch in @branch_names and condition == 'b'")
        pd.testing.assert_frame_equal(
            full_run_rows.reset_index(drop=True).drop(columns="id", errors="ignore"),
            same_seed_results.tables[name].drop(columns="id", errors="ignore"),
            check_exact=True,
        )
    assert (same_seed_results.individuals.se != other_seed_results.individuals.se).all()


def test_mutating_returned_table_does_not_modify_results(results):
    table = results.estimates
    table["estimate"] = 7.0
    assert (results.estimates.estimate < 1).all()


def test_single_participant_skips_hierarchical_branches():
    diagnostics = fit_counts(BINOMIAL_MODEL, COUNTS[:1], effort="quick").diagnostics.set_index(
        "branch"
    )
    skipped_rows = diagnostics.query("status != 'done'")
    assert set(skipped_rows.index) == {"beta", "trait", "trait_uncorrelated"}
    assert skipped_rows.message.str.contains("this condition has 1").all()


def test_participant_without_trials_is_omitted_and_reported():
    results = fit_counts(
        BINOMIAL_MODEL, [[3, 4, 5, 6], [0, 0, 0, 0], [4, 3, 2, 1]], "ml_individual"
    )
    assert set(results.individuals.id) == {"1", "3"}
    assert "no trials: 2" in results.diagnostics.message[0]


def divide_by_zero(request):
    return 1 / 0


def test_failed_fit_keeps_and_logs_its_traceback_and_does_not_affect_others(monkeypatch, caplog):
    monkeypatch.setattr(ml_individual, "fit", divide_by_zero)
    results = fit_counts(BINOMIAL_MODEL, COUNTS, "ml_pooled", "ml_individual")
    assert set(results.estimates.branch) == {"ml_pooled"}
    assert results.diagnostics.message[1].startswith("ZeroDivisionError")
    assert "in divide_by_zero" in results.tracebacks["ml_individual in all"]
    assert results.tracebacks["ml_individual in all"] in caplog.text


@pytest.mark.parametrize("use_executor", [False, True])
def test_on_error_raise_raises_the_original_exception(monkeypatch, use_executor):
    monkeypatch.setattr(ml_individual, "fit", divide_by_zero)
    with ThreadPoolExecutor(1) as pool, pytest.raises(ZeroDivisionError) as exception_info:
        executor = pool if use_executor else None
        fit_counts(BINOMIAL_MODEL, COUNTS, "ml_individual", on_error="raise", executor=executor)
    assert exception_info.traceback[-1].name == "divide_by_zero"


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"fit": {"statistic": "G2", "value": 1, "p_value": 0.5}}, r"\['p_value'\].*\['p'\]"),
        ({"waic": {"value": 1}}, "'waic' is not among the tables"),
    ],
)
def test_table_that_violates_its_schema_raises(tables, message):
    with pytest.raises(SchemaError, match=message):
        FitResult(None, tables)


def test_finished_run_leaves_no_worker_thread():
    initial_threads = set(threading.enumerate())
    fit_counts(BINOMIAL_MODEL, COUNTS, "ml_pooled")
    assert not [
        t for t in set(threading.enumerate()) - initial_threads if t.name.startswith("mpt_nb")
    ]


def test_interrupted_run_keeps_completed_fits_and_resumes(monkeypatch):
    def loop_until_cancelled(request: FitRequest):
        while True:
            request.on_progress(0)

    def raise_interrupt(_results):
        raise KeyboardInterrupt

    plan = MultiversePlan(
        BINOMIAL_MODEL,
        make_data(BINOMIAL_MODEL, COUNTS),
        parse_settings(("ml_pooled", "ml_individual")),
    )
    with monkeypatch.context() as patch:
        patch.setattr(ml_individual, "fit", loop_until_cancelled)
        interrupted_results = MultiverseRun(plan).execute_plan(on_results=raise_interrupt)
    assert list(interrupted_results.diagnostics.status) == ["done", "cancelled"]
    resumed_diagnostics = (
        MultiverseRun(plan, previous=interrupted_results).execute_plan().diagnostics
    )
    assert list(resumed_diagnostics.status) == ["done", "done"]
    assert resumed_diagnostics.seconds[0] == interrupted_results.diagnostics.seconds[0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"branches": ["trate"]}, "Did you mean 'trait'"),
        ({"effort": "hard"}, "quick, standard, thorough"),
        ({"level": 95}, "between 0 and 1"),
        ({"seed": -1}, "an integer >= 0"),
        ({"priors": mpt.Priors(a={"z": 2})}, "no parameter 'z'"),
    ],
)
def test_invalid_setting_raises_before_fitting(settings, message):
    with pytest.raises(mpt.InputError, match=message):
        mpt.multiverse(BINOMIAL_MODEL, make_data(BINOMIAL_MODEL, COUNTS), **settings)


def test_responses_in_zero_probability_category_raise():
    with pytest.raises(mpt.InputError, match="responses in 'heads1'"):
        fit_counts(BINOMIAL_MODEL.restrict("p = 0"), COUNTS)


def test_explorer_does_not_import_jax_and_jax_config_is_unchanged():
    code = """
import sys, mpt_nb as mpt
mpt.Explorer()
assert "jax" not in sys.modules
import jax
initial_config = dict(jax.config.values)
import mpt_nb.branches.trait, mpt_nb.branches.ml_pooled
assert {name: jax.config.values[name] for name in initial_config} == initial_config
study = mpt.example("source_monitoring")
mpt.multiverse(study.model, study.data, branches="ml_pooled")
assert not jax.config.jax_enable_x64
"""
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
