"""Tests of the significance tests of contrasts, and of the verdict rule."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers.models import (
    BINOMIAL_MODEL,
    RECOGNITION_MODEL,
    fit_counts,
    make_data,
    simulate_binomial_counts,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special, stats

import mpt_nb as mpt
from mpt_nb.branches.common.expected_estimates import simulate_expected_estimates
from mpt_nb.summaries.differences import summarize_between, summarize_within

PAIR_CLUSTERING = mpt.catalogue()["pair_clustering"].model()
BAYEN_1990_COUNTS = [[90, 14, 84, 212, 102, 298], [42, 5, 63, 290, 64, 336]]
TWO_DAY_MODEL = BINOMIAL_MODEL.within({"day": [1, 2]}, shared="q")


def compute_profile_deviance(counts, compute_p):
    """Return ΔG² of two binomials under the constraint p = `compute_p(q)`."""

    def compute_deviance(q):
        p = compute_p(q)
        expected = np.array([p, 1 - p, q, 1 - q]) * np.repeat(np.add(counts[::2], counts[1::2]), 2)
        return 2 * special.rel_entr(counts, expected).sum()

    grid = np.linspace(0, 1, 2001)
    start = grid[np.argmin([compute_deviance(q) for q in grid])]
    bounds = max(start - 5e-4, 0), min(start + 5e-4, 1)
    with np.errstate(all="ignore"):
        minimum = optimize.minimize_scalar(compute_deviance, bounds=bounds, options={"xatol": 1e-9})
    return min(minimum.fun, compute_deviance(start))


def test_pooled_difference_p_value_matches_multitree():
    results = fit_counts(
        PAIR_CLUSTERING, BAYEN_1990_COUNTS, "ml_pooled", conditions=["young", "old"]
    )
    row = results.between.set_index("parameter").loc["r"]
    assert (row.test, row.p) == ("likelihood ratio", pytest.approx(0.0523, abs=1e-4))
    assert row.lower < 0 < row.upper
    assert mpt.verdict(results, "r[young] - r[old]").finding == "absent"


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 40), min_size=4, max_size=4))
def test_profile_limits_of_difference_reach_critical_deviance(counts):
    counts = np.add(counts, [0, 1, 1, 0])
    [row] = mpt.contrast(fit_counts(BINOMIAL_MODEL, [counts], "ml_pooled"), "p - q").itertuples()
    assert row.p == pytest.approx(
        stats.chi2.sf(compute_profile_deviance(counts, lambda q: q), 1), abs=1e-3
    )
    for limit in (row.lower, row.upper):
        if abs(limit) < 0.999:
            deviance = compute_profile_deviance(counts, lambda q, limit=limit: q + limit)
            assert deviance == pytest.approx(3.8415, abs=0.01)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 60), min_size=12, max_size=12), st.sampled_from("cru"))
def test_pooled_differences_agree_with_the_likelihood_ratio_test(counts, name):
    results = fit_counts(PAIR_CLUSTERING, np.reshape(counts, (2, 6)), "ml_pooled", conditions="ab")
    expected = mpt.likelihood_ratio_test(PAIR_CLUSTERING, results.data, f"{name}[a] = {name}[b]").p[
        0
    ]
    assert results.between.set_index("parameter").p[name] == pytest.approx(expected, abs=1e-3)


def test_ratio_is_tested_only_against_explicit_null_value():
    counts = [60, 40, 30, 70]
    results = fit_counts(BINOMIAL_MODEL, [counts], "ml_pooled", "bayes_pooled")
    untested, tested = mpt.contrast(results, "p / q"), mpt.contrast(results, "p / q = 1")
    assert untested.p.isna().all() and set(untested.role) == {"forced sign"}
    assert list(untested.estimate) == list(tested.estimate)
    assert list(tested.p) == pytest.approx(list(mpt.contrast(results, "p = q").p), rel=1e-2)
    for limit in (tested.lower[0], tested.upper[0]):
        deviance = compute_profile_deviance(counts, lambda q, limit=limit: q * limit)
        assert deviance == pytest.approx(3.8415, abs=0.01)
    assert mpt.verdict(results, "p / q").sentences[0] == "p / q has no test against 0."
    assert mpt.verdict(results, "1 = p / q").sentences[0].startswith("p / q is above 1 with")


def test_ratio_has_infinite_upper_limit_if_denominator_can_be_zero():
    results = fit_counts(RECOGNITION_MODEL, [[11, 9, 9, 11]], "ml_pooled")
    assert mpt.contrast(results, "g / D = 1").upper[0] == np.inf
    assert mpt.plot.picture(mpt.plot.specification_curve(results, "g / D = 1"), "svg")


def test_inequality_gives_one_sided_test():
    results = fit_counts(BINOMIAL_MODEL, [[57, 43, 44, 56]], "ml_pooled")
    two_sided_p = mpt.contrast(results, "p - q").p[0]
    assert 0.05 < two_sided_p < 0.1
    assert mpt.contrast(results, "p > q").p[0] == pytest.approx(two_sided_p / 2)
    assert mpt.contrast(results, "p < q").p[0] == pytest.approx(1 - two_sided_p / 2)
    findings = [mpt.verdict(results, text).finding for text in ("p > q", "p < q", "p = q")]
    assert findings == ["found", "absent", "absent"]
    with pytest.raises(mpt.InputError, match="a contrast takes one of"):
        mpt.contrast(results, "p < q < .5")


def test_sign_forced_by_order_restriction_has_no_test():
    data = mpt.simulate(TWO_DAY_MODEL, {"p[1]": 0.6, "p[2]": 0.45, "q": 0.3}, 8, 30)
    model, branches = (
        TWO_DAY_MODEL.restrict("p[1] < p[2]"),
        ["ml_pooled", "bayes_pooled", "ml_individual"],
    )
    results = mpt.multiverse(model, data, branches=branches, effort="quick", progress=False)
    for table in (results.within, mpt.contrast(results, "p[2] - p[1]")):
        assert table.estimate.notna().all() and table.p.isna().all() and not table.sign.any()
    assert mpt.verdict(results, "p[2] / p[1] = 1").finding == "forced sign"
    assert summarize_within(results)[0].startswith("A restriction forces the sign")
    assert mpt.verdict(results, "p[1] - q").finding == "found"
    with pytest.raises(mpt.InputError, match="has one sign"):
        mpt.simulate_power(model, {"p[1]": 0.4, "p[2]": 0.5, "q": 0.5}, "p[2] - p[1]", 8, 30)


@pytest.mark.slow
def test_sign_is_not_forced_for_smallest_of_eight_ordered_parameters():
    model = BINOMIAL_MODEL.within({"day": range(8)}, shared="q")
    model = model.restrict(" < ".join(f"p[{day}]" for day in range(8)))
    counts = [[count for day in range(8) for count in (10 + day, 10 - day, 5, 5)]]
    assert mpt.contrast(fit_pooled_counts_by_day(model, counts), "p[0] - .9").p[0] < 0.001


def fit_pooled_counts_by_day(model, counts):
    table = pd.DataFrame(np.reshape(counts, (-1, 4)), columns=BINOMIAL_MODEL.categories)
    data = mpt.read_data(table.assign(id=1, day=range(len(table))), model, "id")
    return mpt.multiverse(model, data, branches="ml_pooled", progress=False)


def test_per_participant_ratio_equals_ratio_of_group_means():
    counts = simulate_binomial_counts(np.full((40, 2), [0.5, 0.15]), 10, np.random.default_rng(0))
    results = fit_counts(BINOMIAL_MODEL, counts, "ml_individual")
    [row] = mpt.contrast(results, "p / q = 1").itertuples()
    p, q = counts[:, 0] / 10, counts[:, 2] / 10
    ratio = p.mean() / q.mean()
    assert (row.estimate, row.se) == pytest.approx(
        (ratio, stats.sem(p - ratio * q) / q.mean()), rel=1e-4
    )


def test_simulated_bias_matches_exact_enumeration():
    hits, false_alarms = np.indices((9, 9)).reshape(2, -1)
    probabilities = stats.binom.pmf(hits, 8, 0.625) * stats.binom.pmf(false_alarms, 8, 0.5)
    generating_values, expected_estimates = simulate_expected_estimates(
        RECOGNITION_MODEL, np.tile([5, 3, 4, 4], (100, 1))
    )
    assert generating_values[0] == pytest.approx(0.125, abs=1e-6)
    assert expected_estimates[0] == pytest.approx(
        probabilities @ np.maximum(hits - false_alarms, 0) / 8, abs=0.004
    )


@pytest.mark.slow
def test_biased_per_participant_estimates_are_excluded_from_verdict():
    true_parameters = {
        "young": {"c": 0.45, "r": 0.3, "u": 0.25},
        "old": {"c": 0.2, "r": 0.3, "u": 0.16},
    }
    data = mpt.simulate(PAIR_CLUSTERING, true_parameters, 1000, 10)
    results = mpt.multiverse(
        PAIR_CLUSTERING, data, branches=["ml_pooled", "ml_individual"], progress=False
    )
    verdict = mpt.verdict(results, "r[young] - r[old]")
    assert list(verdict.table.role) == ["leads", "biased"] and verdict.table.p[1] < 0.001
    assert verdict.finding == "absent"
    assert "No difference in r between “young” and “old” is found" in " ".join(
        summarize_between(results)
    )


@pytest.fixture(scope="module")
def heterogeneous_results():
    """Results with two outliers in condition "a", which the exclusion "low" removes."""
    theta = np.full((32, 2), 0.5)
    theta[:2, 0], theta[16:, 0] = 0.02, 0.7
    counts = simulate_binomial_counts(theta, 40, np.random.default_rng(3))
    branches = "ml_pooled", "ml_individual", "trait_uncorrelated"
    exclusions = {"none": None, "low": "rate[heads1] < .2"}
    conditions = "a" * 16 + "b" * 16
    return fit_counts(
        BINOMIAL_MODEL,
        counts,
        *branches,
        conditions=conditions,
        exclusions=exclusions,
        effort="quick",
    )


def select_branches(results, *branch_names):
    outcomes = {
        job: outcome for job, outcome in results.outcomes.items() if job.branch.name in branch_names
    }
    return replace(
        results, outcomes=outcomes, settings=replace(results.settings, branches=branch_names)
    )


def test_verdict_uses_highest_priority_branch_that_qualifies(heterogeneous_results):
    def get_leading_branches(*branch_names):
        results = select_branches(heterogeneous_results.select(exclusion="none"), *branch_names)
        table = mpt.verdict(results, "p[a] - p[b]").table
        assert list(results.between.query("parameter == 'p'").role) == list(table.role)
        return list(table.branch[table.leads])

    assert get_leading_branches("ml_pooled", "ml_individual", "trait_uncorrelated") == [
        "trait_uncorrelated"
    ]
    assert get_leading_branches("ml_pooled", "ml_individual") == ["ml_individual"]
    assert get_leading_branches("ml_pooled") == []


def test_homogeneity_is_tested_on_the_participants_of_each_universe(heterogeneous_results):
    results = select_branches(heterogeneous_results, "ml_pooled")
    verdict = mpt.verdict(results, "p[a] - p[b]")
    assert list(verdict.table.role) == ["heterogeneous", "leads"]
    assert verdict.sentences[0] == "p[a] - p[b] is below 0 with complete pooling."
    assert "The verdict covers 1 of the 2 universes." in verdict.sentences
    assert "Run Latent trait" in str(mpt.verdict(results.select(exclusion="none"), "p[a] - p[b]"))
    expected = mpt.homogeneity_test(BINOMIAL_MODEL, results.data.subset(np.arange(32) >= 2))
    pd.testing.assert_frame_equal(mpt.homogeneity_test(results.select(exclusion="low")), expected)


def test_robustness_is_claimed_only_for_choices_that_changed_a_fit():
    counts = [[80, 20, 30, 70]]
    axes = {"priors": ["default", "weakly_informative"], "exclusions": [None, "trials < 5"]}
    headlines = [
        mpt.verdict(fit_counts(BINOMIAL_MODEL, counts, branch, **axes), "p - q").sentences[0]
        for branch in ("ml_pooled", "bayes_pooled")
    ]
    assert headlines == [
        "p - q is above 0 with complete pooling.",
        "p - q is above 0 with complete pooling, under every prior that was tried.",
    ]


def test_seed_does_not_reverse_a_borderline_verdict():
    counts = [[800, 200, 200, 800], [775, 225, 226, 774]]
    verdicts = [
        mpt.verdict(
            fit_counts(RECOGNITION_MODEL, counts, "bayes_pooled", conditions="ab", seed=seed),
            "D[a] - D[b]",
        )
        for seed in range(1, 9)
    ]
    assert not {"found", "absent"} <= {verdict.finding for verdict in verdicts}
    borderline = [verdict for verdict in verdicts if verdict.finding == "borderline"]
    assert len(borderline) >= 5 and all("Monte Carlo" in str(verdict) for verdict in borderline)


def test_posterior_p_value_is_positive():
    results = fit_counts(BINOMIAL_MODEL.restrict("q = .5"), [[900, 100, 900, 100]], "bayes_pooled")
    assert 0 < mpt.contrast(results, "p = .5").p[0] < 0.001
    assert 0 < results.fit.p[0] < 0.001


def test_single_latent_class_has_p_values_of_pooled_model():
    counts = np.repeat(BAYEN_1990_COUNTS, 2, axis=0)
    results = fit_counts(
        PAIR_CLUSTERING, counts, "ml_pooled", "latent_class", conditions="aabb", classes=1
    )
    pooled_p, latent_class_p = results.between.p.to_numpy().reshape(2, -1)
    assert latent_class_p == pytest.approx(pooled_p, rel=1e-4)


def test_n_counts_the_participants_of_the_condition_in_a_joint_fit():
    model = BINOMIAL_MODEL.restrict("p[a] = p[b]")
    data = make_data(model, [[5, 5, 4, 6]] * 5, "aabbb")
    assert list(mpt.multiverse(model, data, branches="ml_pooled").estimates.n) == [2, 2, 3, 3]
