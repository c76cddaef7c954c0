"""Summaries of fake result tables match the expected sentences."""

import numpy as np
import pytest
from helpers.fake_results import copy_with_empty_tables, make_fake_results
from helpers.models import DEFAULT_BRANCHES

from mpt_nb.summaries.diagnostics import summarize_diagnostics
from mpt_nb.summaries.differences import summarize_between
from mpt_nb.summaries.estimates import summarize_estimates
from mpt_nb.summaries.fit import summarize_fit

POOLED_BRANCHES = ["ml_pooled", "bayes_pooled"]
PER_PARTICIPANT_ML_BRANCHES = [
    "ml_individual",
    "ml_parametric_bootstrap",
    "ml_nonparametric_bootstrap",
]
PARTIAL_POOLING_BRANCHES = ["beta", "trait", "trait_uncorrelated"]
CLAIM = "P is higher in “high” than in “low”"
ABSENT = "No difference in P between “high” and “low” is found"


def make_difference_results(higher=(), lower=(), borderline=()):
    results = make_fake_results(["high", "low"], ["P"])
    table = results.between
    table["sign"] = table.branch.isin(higher).astype(int) - table.branch.isin(lower)
    table["estimate"], table["borderline"] = 0.2 * table.sign, table.branch.isin(borderline)
    return results


@pytest.mark.parametrize(
    ("higher", "lower", "expected"),
    [
        (DEFAULT_BRANCHES, [], f"{CLAIM} with partial pooling; no other branch disagrees."),
        (
            [],
            PARTIAL_POOLING_BRANCHES,
            "P is higher in “low” than in “high” with partial pooling; 6 other branches disagree.",
        ),
        ([], [], f"{ABSENT} with partial pooling; no other branch disagrees."),
        (
            POOLED_BRANCHES,
            [],
            f"{ABSENT} with partial pooling; ML, pooled / Bayes, pooled disagree.",
        ),
        # The verdict is not a majority vote: three leading branches outrank six others.
        (
            [*POOLED_BRANCHES, "bayes_individual", *PER_PARTICIPANT_ML_BRANCHES],
            [],
            f"{ABSENT} with partial pooling; 6 other branches disagree.",
        ),
        (["trait"], [], f"The branches with partial pooling disagree on whether {CLAIM}."),
        (
            ["trait"],
            ["beta"],
            "The branches with partial pooling disagree on the sign of the difference in P between "
            "“high” and “low”.",
        ),
    ],
)
def test_verdict_follows_leading_branches(higher, lower, expected):
    assert summarize_between(make_difference_results(list(higher), list(lower))) == [expected]


def test_borderline_leading_branch_makes_verdict_borderline():
    [sentence] = summarize_between(
        make_difference_results(PARTIAL_POOLING_BRANCHES, borderline=["beta"])
    )
    assert sentence.endswith("is borderline with partial pooling, within Monte Carlo error.")


def test_unconverged_fit_is_excluded():
    results = make_difference_results(["beta"])
    results.between.loc[results.between.branch == "beta", "role"] = "not converged"
    verdict, exclusion = summarize_between(results)
    assert verdict.startswith(ABSENT)
    assert exclusion == "Excluded because a fit did not converge: Beta-MPT."


def test_many_comparisons_are_reported_as_counts():
    results = make_fake_results(list("ABCDEFGHIJKL"), list("abcdefghij"))
    results.between.loc[results.between.parameter == "a", "sign"] = 1
    results.between.loc[results.between.parameter == "b", "borderline"] = True
    summary = summarize_between(results)
    assert summary[:2] == [
        "Of 660 comparisons, a difference is found in 66 with partial pooling.",
        "The others are as follows: borderline: 66; no difference found: 528.",
    ]
    assert "not corrected" in summary[-1]


def test_single_condition_reports_no_comparison():
    assert "one condition" in summarize_between(make_fake_results(["all"]))[0]


def test_estimates_summary_reports_largest_range():
    results = make_fake_results()
    table = results.estimates
    table["estimate"] = 0.5
    row_mask = (table.condition == "old") & (table.parameter == "r")
    table.loc[row_mask & (table.branch == "trait"), "estimate"] = 0.72
    table.loc[row_mask & (table.branch == "beta"), "estimate"] = 0.44
    summary = summarize_estimates(results)
    assert summary[:3] == [
        "The branches differ most on r in condition “old”, which runs from .44 to .72.",
        "Lowest: Beta-MPT. Highest: Latent trait.",
        "The branches agree on c to within .03.",
    ]
    assert "medians" in summary[3]
    assert "medians" not in " ".join(summarize_estimates(results, like_for_like=True))


def test_fit_summary_names_rejecting_branch_and_condition():
    results = make_fake_results()
    assert summarize_fit(results) == [
        "No test finds a misfit at α = .05 under any kind of pooling."
    ]
    row_mask = (results.fit.branch == "ml_pooled") & (results.fit.condition == "old")
    results.fit.loc[row_mask, "p"] = 0.01
    assert summarize_fit(results) == [
        "A test finds a misfit at α = .05 with complete pooling, "
        "but not without pooling or with partial pooling.",
        "G² rejects for ML, pooled in condition “old”.",
    ]


@pytest.mark.parametrize(
    ("chi_square_p", "bootstrap_p", "expected_prefix"),
    [(1, 0.001, "A test"), (0.001, 0.5, "No test")],
)
def test_fit_summary_ignores_unreliable_chi_square_p(chi_square_p, bootstrap_p, expected_prefix):
    results = make_fake_results(["all"], branches=PER_PARTICIPANT_ML_BRANCHES[:2])
    results.fit["p"], results.fit["reliable"] = [chi_square_p, bootstrap_p], [False, True]
    summary = summarize_fit(results)
    assert summary[0].startswith(expected_prefix)


def test_bootstrap_replaces_chi_square_test_of_same_statistic():
    results = make_fake_results(["all"], branches=PER_PARTICIPANT_ML_BRANCHES[:2])
    results.fit["p"] = [0.01, 0.3]
    assert summarize_fit(results)[0].startswith("No test")
    results.fit = results.fit[:1]
    assert summarize_fit(results)[0].startswith("A test")


def test_bootstrap_replaces_chi_square_test_only_in_its_condition():
    results = make_fake_results(branches=PER_PARTICIPANT_ML_BRANCHES[:2])
    table = results.fit.query("branch == 'ml_individual' or condition == 'young'")
    results.fit = table.assign(p=np.where(table.branch == "ml_individual", 0.01, 0.3))
    assert summarize_fit(results)[1:] == ["G² rejects for ML per person in condition “old”."]


def test_saturated_model_reports_no_fit_test():
    results = make_fake_results(["all"], branches=["ml_pooled"])
    results.fit[["df", "p"]] = [0, np.nan]
    assert summarize_fit(results)[0] == "No branch gives a p that can judge the fit."


def test_diagnostics_summary_deduplicates_messages():
    results = make_fake_results()
    assert summarize_diagnostics(results) == ["All 18 fits converged."]
    table = results.diagnostics
    table.loc[table.branch == "beta", ["status", "converged", "message"]] = [
        "skipped",
        False,
        "Too few.",
    ]
    assert summarize_diagnostics(results) == [
        "Of 18 fits, 16 converged and 2 could not run.",
        "Beta-MPT in conditions “young” and “old” could not run: Too few.",
    ]


def test_failure_message_precedes_truncated_notes():
    results = make_fake_results()
    table = results.diagnostics
    table["message"] = [f"Note {n}." for n in range(18)]
    table.loc[17, ["status", "converged"]] = ["failed", False]
    summary = summarize_diagnostics(results)
    assert summary[1].endswith("in condition “old” failed: Note 17.")
    assert summary[5:] == ["The table of diagnostics has 14 more messages."]


@pytest.mark.parametrize(
    "summarize", [summarize_estimates, summarize_between, summarize_fit, summarize_diagnostics]
)
def test_empty_results_yield_single_negative_sentence(summarize):
    [sentence] = summarize(copy_with_empty_tables(make_fake_results()))
    assert sentence.startswith("No ")
