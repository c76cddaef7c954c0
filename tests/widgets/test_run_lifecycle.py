"""Starting, cancelling and repeating a run in the explorer."""

from threading import Event

import pandas as pd
import pytest
from helpers.explorer import BRANCHES, DATA, TIMEOUT_SECONDS, run_explorer, upload_file

import mpt_nb as mpt
from mpt_nb.pipeline.scheduler import MultiverseRun


@pytest.fixture
def start_event(monkeypatch):
    """Return an event that the worker thread waits for before it executes a run."""
    start_event, original_execute = Event(), MultiverseRun.execute_plan

    def execute_after_event(self, **callbacks):
        start_event.wait(TIMEOUT_SECONDS)
        return original_execute(self, **callbacks)

    monkeypatch.setattr(MultiverseRun, "execute_plan", execute_after_event)
    yield start_event
    start_event.set()


def test_explorer_estimates_equal_multiverse_estimates(explorer):
    expected = mpt.multiverse(
        explorer.model_step.value, explorer.data_step.value, branches=BRANCHES, progress=False
    )
    pd.testing.assert_frame_equal(run_explorer(explorer).estimates, expected.estimates)
    assert "Finished" in explorer.status.value
    assert not explorer.run_button.disabled


def test_chart_updates_as_branches_finish(explorer):
    rendered_branches = []
    explorer.result_tabs.chart.observe(
        lambda _: rendered_branches.append(set(explorer.results.estimates.branch)), "spec"
    )
    run_explorer(explorer)
    assert len(rendered_branches[0]) == 1
    assert rendered_branches[-1] == set(BRANCHES)


def test_edit_marks_results_out_of_date_until_reverted_or_rerun(explorer):
    run_explorer(explorer)
    explorer.model_step.equations.value += "\n# a comment\n"
    assert not explorer.out_of_date
    explorer.model_step.restrictions.value = "g = .5"
    assert "out of date" in explorer.status.value
    explorer.model_step.restrictions.value = ""
    assert "out of date" not in explorer.status.value
    explorer.model_step.restrictions.value = "g = .5"
    assert set(run_explorer(explorer).estimates.parameter) == {"D"}
    assert not explorer.out_of_date


def test_second_run_reuses_unchanged_fits(explorer):
    explorer.branch_step.boxes["ml_individual"].value = False
    first_diagnostics = run_explorer(explorer).diagnostics
    explorer.branch_step.boxes["ml_individual"].value = True
    second_diagnostics = run_explorer(explorer).diagnostics
    assert list(second_diagnostics.seconds[second_diagnostics.branch == "ml_pooled"]) == list(
        first_diagnostics.seconds
    )


def test_cancel_keeps_previous_results_and_allows_restart(explorer, start_event):
    start_event.set()
    previous_results = run_explorer(explorer)
    start_event.clear()
    explorer.model_step.restrictions.value = "g = .5"
    explorer.run_button.click()
    assert explorer.run_button.disabled
    assert not explorer.cancel_button.disabled
    explorer.cancel_button.click()
    start_event.set()
    assert explorer.wait(TIMEOUT_SECONDS) is previous_results
    assert explorer.progress.states == dict.fromkeys(BRANCHES, "cancelled")
    assert explorer.out_of_date
    assert set(run_explorer(explorer).diagnostics.status) == {"done"}


def test_edit_during_run_marks_results_out_of_date(explorer, start_event):
    explorer.run()
    explorer.data_step.columns.condition.label = "room"
    start_event.set()
    assert explorer.wait(TIMEOUT_SECONDS).data.condition_columns == ("group",)
    assert explorer.out_of_date


def test_worker_exception_is_displayed(explorer, monkeypatch):
    def raise_memory_error(self, **callbacks):
        raise MemoryError("out of memory")

    monkeypatch.setattr(MultiverseRun, "execute_plan", raise_memory_error)
    assert run_explorer(explorer) is None
    assert "out of memory" in explorer.status.value
    assert not explorer.run_button.disabled


def test_chart_exception_does_not_abort_run(explorer, monkeypatch):
    monkeypatch.setattr("mpt_nb.plot.estimate_charts.build_forest_plot", None)
    assert set(run_explorer(explorer).estimates.branch) == set(BRANCHES)
    assert "could not be drawn" in explorer.result_tabs.sentences.value


def test_skipped_branch_reports_reason(explorer):
    upload_file(explorer.data_step, "one.csv", "\n".join(DATA.splitlines()[:2]))
    explorer.branch_step.boxes["trait"].value = True
    run_explorer(explorer)
    assert explorer.progress.states["trait"] == "skipped"
    explorer.result_tabs.open_tab("Diagnostics")
    assert "Latent trait in condition “young” could not run" in explorer.result_tabs.sentences.value
