"""Concurrent user actions, failures and memory use. tests/browser covers page reloads."""

import gc
import threading
import weakref
from threading import Event
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from helpers.explorer import BRANCHES, TIMEOUT_SECONDS, create_explorer, run_explorer
from ipywidgets.widgets.widget import _instances

from mpt_nb.branches import ml_individual
from mpt_nb.inference.compilation.compiled_function import CompiledFunction
from mpt_nb.inference.optimization import local_search
from mpt_nb.utils.process_state import get_cpu_count


@pytest.fixture
def blocked_compilation(monkeypatch):
    """Force a recompilation of the optimizer that sets `start_event` and awaits `resume_event`."""
    start_event, resume_event, original_compile = (
        Event(),
        Event(),
        CompiledFunction._compile_executable,
    )

    def compile_after_resume(self, *arguments):
        start_event.set()
        assert resume_event.wait(TIMEOUT_SECONDS)
        return original_compile(self, *arguments)

    monkeypatch.setattr(
        local_search, "_compiled_search_stage", CompiledFunction(local_search.run_search_stage)
    )
    monkeypatch.setattr(CompiledFunction, "_compile_executable", compile_after_resume)
    yield SimpleNamespace(start_event=start_event, resume_event=resume_event)
    resume_event.set()


def test_second_click_on_run_does_not_duplicate_fits(explorer, blocked_compilation, monkeypatch):
    requests, original_fit = [], ml_individual.fit
    monkeypatch.setattr(
        ml_individual, "fit", lambda request: requests.append(request) or original_fit(request)
    )
    explorer.run_button.click()
    assert blocked_compilation.start_event.wait(TIMEOUT_SECONDS)
    explorer.run_button.click()
    blocked_compilation.resume_event.set()
    assert len(explorer.wait(TIMEOUT_SECONDS).diagnostics) == 4
    assert len(requests) == 2 and not explorer.running


def test_cancel_during_compilation_discards_late_fits(explorer, blocked_compilation):
    explorer.run_button.click()
    assert blocked_compilation.start_event.wait(TIMEOUT_SECONDS)
    explorer.cancel_button.click()
    assert explorer.wait(TIMEOUT_SECONDS) is None
    assert "Cancelled" in explorer.status.value and not explorer.run_button.disabled

    explorer.model_step.restrictions.value = "g = .5"
    explorer.run_button.click()
    blocked_compilation.resume_event.set()
    results = explorer.wait(TIMEOUT_SECONDS)
    assert set(results.estimates.parameter) == {"D"} and results.diagnostics.converged.all()


def test_invalid_edit_does_not_affect_active_run(explorer, blocked_compilation):
    explorer.run_button.click()
    assert blocked_compilation.start_event.wait(TIMEOUT_SECONDS)
    explorer.model_step.equations.value = "old hit D +"
    explorer.branch_step.boxes["ml_pooled"].value = False
    blocked_compilation.resume_event.set()
    assert set(explorer.wait(TIMEOUT_SECONDS).estimates.branch) == set(BRANCHES)
    assert explorer.out_of_date and explorer.run_button.disabled


def test_failed_branch_is_reported_and_retried(explorer, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(ml_individual, "fit", lambda request: 1 / 0)
        assert set(run_explorer(explorer).estimates.branch) == {"ml_pooled"}
    assert explorer.progress.states == {"ml_pooled": "done", "ml_individual": "failed"}
    for title in reversed(explorer.result_tabs.by_title):
        explorer.result_tabs.open_tab(title)
        summary_html = explorer.result_tabs.sentences.value
        assert "mpt-problem" not in summary_html and ("ZeroDivisionError" in summary_html) == (
            title == "Diagnostics"
        )
    assert set(run_explorer(explorer).estimates.branch) == set(BRANCHES)


def test_concurrent_explorers_match_sequential_results(explorer):
    restricted_explorer, sequential_explorer = create_explorer(), create_explorer()
    restricted_explorer.model_step.restrictions.value = "g = .5"
    for instance in (explorer, restricted_explorer, sequential_explorer):
        instance.branch_step.boxes["trait"].value = True
    explorer.run()
    restricted_explorer.run()
    assert set(restricted_explorer.wait(TIMEOUT_SECONDS).estimates.parameter) == {"D"}
    pd.testing.assert_frame_equal(
        explorer.wait(TIMEOUT_SECONDS).estimates, run_explorer(sequential_explorer).estimates
    )
    restricted_explorer.close()
    sequential_explorer.close()


def test_repeated_runs_do_not_leak_memory(explorer):
    explorer.branch_step.boxes["bayes_pooled"].value = True
    explorer.branch_step.boxes["ml_individual"].value = False
    explorer.branch_step.effort.value = "quick"
    explorer.data_step.columns.condition.label = "(none)"
    fit_references, resource_counts = [], []
    for seed in range(50):
        explorer.branch_step.axes.option_controls["seed"].value = seed
        fit_references += [
            weakref.ref(fit) for fit in run_explorer(explorer).fits.values() if fit.draws
        ]
        if seed in (9, 49):
            gc.collect()
            resource_counts.append(
                [len(gc.get_objects()), len(_instances), threading.active_count()]
            )
    assert [reference() is not None for reference in fit_references] == [False] * 49 + [True]
    # The limit is 50 objects per run, including this test's. Worker threads may still be exiting.
    assert (np.diff(resource_counts, axis=0) <= [2000, 0, get_cpu_count() + 1]).all(), (
        resource_counts
    )


def test_close_releases_results_and_widgets():
    widget_count = len(_instances)
    explorer = create_explorer()
    results_reference = weakref.ref(run_explorer(explorer))
    explorer.close()
    del explorer
    gc.collect()
    assert results_reference() is None and len(_instances) <= widget_count
