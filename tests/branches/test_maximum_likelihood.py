"""Compare the maximum-likelihood branches with closed forms and with SciPy."""

import itertools

import numpy as np
import pytest
from helpers.models import BINOMIAL_MODEL, RECOGNITION_MODEL, fit_counts, simulate_binomial_counts
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special, stats

import mpt_nb as mpt
from mpt_nb.branches.common.bootstrap import refit_samples
from mpt_nb.stats import multinomial

BOOTSTRAP_BRANCHES = ["ml_parametric_bootstrap", "ml_nonparametric_bootstrap"]
QUICK_SETTINGS = settings(max_examples=40, deadline=None, derandomize=True)
# P("yes") is a non-monotonic cubic in p, so the likelihood can have several local maxima.
MULTIMODAL_MODEL = mpt.read_model("""
    one yes  3*p*(1-p)*(1-p) + p*p*p
    one no   3*p*p*(1-p) + (1-p)*(1-p)*(1-p)
    two same  p*p + (1-p)*(1-p)
    two other 2*p*(1-p)
""")


@QUICK_SETTINGS
@given(st.lists(st.integers(0, 60), min_size=4, max_size=4))
def test_recognition_matches_closed_form_in_interior_and_on_boundary(counts):
    hit, miss, false_alarm, rejection = np.add(counts, [1, 1, 1, 1])
    hit_rate, false_alarm_rate = hit / (hit + miss), false_alarm / (false_alarm + rejection)
    expected = [hit_rate - false_alarm_rate, false_alarm_rate / (1 - hit_rate + false_alarm_rate)]
    if hit_rate <= false_alarm_rate:
        expected = [0, (hit + false_alarm) / (hit + miss + false_alarm + rejection)]
    estimates = fit_counts(
        RECOGNITION_MODEL, [[hit, miss, false_alarm, rejection]], "ml_pooled"
    ).estimates
    assert list(estimates.estimate) == pytest.approx(expected, abs=1e-4)
    assert (estimates.lower >= 0).all() and (estimates.upper <= 1).all()


@pytest.mark.parametrize("level", [0.95, 0.8])
def test_binomial_se_and_likelihood_ratio_interval(level):
    p, q = fit_counts(
        BINOMIAL_MODEL, [[7, 13, 0, 9]], "ml_pooled", level=level
    ).estimates.itertuples()
    threshold = stats.chi2.ppf(level, 1) / 2

    def compute_distance_to_threshold(theta):
        return stats.binom.logpmf(7, 20, 0.35) - stats.binom.logpmf(7, 20, theta) - threshold

    expected_limits = (
        optimize.brentq(compute_distance_to_threshold, 0.01, 0.35),
        optimize.brentq(compute_distance_to_threshold, 0.35, 0.99),
    )
    assert (p.lower, p.upper) == pytest.approx(expected_limits, abs=1e-4)
    assert p.se == pytest.approx(np.sqrt(0.35 * 0.65 / 20), rel=1e-5)
    assert (q.estimate, q.lower, q.upper) == pytest.approx(
        (0, 0, 1 - np.exp(-threshold / 9)), abs=1e-4
    )
    assert np.isnan(q.se)


def test_g_squared_of_equality_matches_contingency_table():
    [row] = fit_counts(
        BINOMIAL_MODEL.restrict("p = q"), [[30, 20, 18, 32]], "ml_pooled"
    ).fit.itertuples()
    expected = stats.chi2_contingency([[30, 20], [18, 32]], False, "log-likelihood")
    assert (row.value, row.df, row.p) == pytest.approx((expected.statistic, 1, expected.pvalue))
    assert row.reliable


def test_p_is_missing_without_df_and_unreliable_with_sparse_counts():
    assert fit_counts(BINOMIAL_MODEL, [[3, 2, 1, 4]], "ml_pooled").fit.p.isna().all()
    participant_tests = fit_counts(
        BINOMIAL_MODEL.restrict("p = q"), [[3, 2, 1, 4], [3, 2, 0, 0]], "ml_individual"
    ).individual_fit
    assert list(participant_tests.df) == [1, 0]
    assert not participant_tests.reliable[0] and np.isnan(participant_tests.p[1])


def test_fits_and_refits_find_global_maximum():
    counts = np.array([[a, 12 - a, b, 12 - b] for a, b in itertools.product(range(13), repeat=2)])
    grid = multinomial.compute_category_probabilities(
        MULTIMODAL_MODEL, np.linspace(0, 1, 20_001)[None]
    )
    max_log_likelihood = special.xlogy(counts[:, None], grid).sum(axis=-1).max(axis=1)
    expected_g2 = 2 * (special.xlogy(counts, counts / 12).sum(axis=1) - max_log_likelihood)
    observed_g2 = fit_counts(MULTIMODAL_MODEL, counts, "ml_individual").individual_fit.value
    assert list(observed_g2) == pytest.approx(expected_g2, abs=1e-4)
    _, [refitted_g2] = refit_samples(MULTIMODAL_MODEL, counts[None])
    assert refitted_g2 == pytest.approx(expected_g2, abs=1e-4)


@pytest.mark.parametrize("seed", [1, 2])
def test_unidentified_estimate_is_flagged_and_excluded_from_mean(seed):
    counts = [[10, 0, 0, 10], [8, 2, 2, 8], [9, 1, 3, 7]]  # g is unidentified at D = 1
    results = fit_counts(RECOGNITION_MODEL, counts, "ml_individual", seed=seed)
    assert list(results.individuals.identified) == [True, False, True, True, True, True]
    assert list(results.estimates.n) == [3, 2]
    assert list(results.estimates.estimate) == pytest.approx([2.2 / 3, 0.625], abs=1e-5)
    assert "g for 1 of 3" in results.diagnostics.message[0]


def test_tied_maxima_are_unidentified():
    # Without trials in the first tree, p and 1 − p have the same likelihood.
    results = fit_counts(MULTIMODAL_MODEL, [[0, 0, 16, 4], [9, 1, 16, 4]], "ml_individual")
    assert list(results.individuals.identified) == [False, True]


def test_individual_means_and_differences_match_t_tests():
    counts = simulate_binomial_counts(np.full((19, 2), 0.5), 30, np.random.default_rng(0))
    results = fit_counts(BINOMIAL_MODEL, counts, "ml_individual", conditions="a" * 7 + "b" * 12)
    proportions_a, proportions_b = counts[:7, 0] / 30, counts[7:, 0] / 30
    mean, difference = results.estimates.iloc[0], results.between.iloc[0]
    interval = stats.ttest_1samp(proportions_a, 0).confidence_interval()
    assert (mean.se, mean.lower, mean.upper) == pytest.approx(
        (stats.sem(proportions_a), *interval), abs=1e-6
    )
    welch = stats.ttest_ind(proportions_a, proportions_b, equal_var=False)
    assert (difference.p, difference.lower, difference.upper) == pytest.approx(
        (welch.pvalue, *welch.confidence_interval()), abs=1e-5
    )


def test_bootstrap_se_and_p_match_exact_sampling_distributions():
    model, counts = BINOMIAL_MODEL.restrict("p = q"), [[9, 3, 2, 6]]
    results = fit_counts(model, counts, *BOOTSTRAP_BRANCHES, effort="thorough")
    variances = [20 * 0.55 * 0.45, 12 * 0.75 * 0.25 + 8 * 0.25 * 0.75]
    assert list(results.individuals.se) == pytest.approx(np.sqrt(variances) / 20, rel=0.04)

    a, b = np.indices((13, 9)).reshape(2, -1)
    tables, pooled = np.array([a, 12 - a, b, 8 - b]), (a + b) / 20
    expected = np.array([12 * pooled, 12 * (1 - pooled), 8 * pooled, 8 * (1 - pooled)])
    g2 = 2 * special.rel_entr(tables, expected).sum(axis=0)
    table_probabilities = stats.binom.pmf(a, 12, 0.55) * stats.binom.pmf(b, 8, 0.55)
    exact_p = table_probabilities[g2 >= g2[(a == 9) & (b == 2)] - 1e-9].sum()
    assert results.fit.p[0] == pytest.approx(exact_p, abs=4 * np.sqrt(exact_p / 5000))
    assert np.isnan(results.fit.p[1])


def test_interval_width_excludes_an_estimate_only_on_request():
    counts, branches = [[1, 1, 20, 20], [20, 20, 20, 20]], ["ml_individual", *BOOTSTRAP_BRANCHES]
    default_results = fit_counts(BINOMIAL_MODEL, counts, *branches)
    assert default_results.individuals.identified.all()
    assert default_results.estimates.groupby("parameter").estimate.nunique().max() == 1
    filtered_results = fit_counts(BINOMIAL_MODEL, counts, *branches, max_interval_width=0.99)
    assert list(filtered_results.estimates.n) == [2, 2, 1, 2, 1, 2]
    assert "at least 0.99 wide" in mpt.methods(filtered_results)
    assert "max_interval_width=0.99" in mpt.code(filtered_results)
    with pytest.raises(mpt.InputError, match="`max_interval_width` must be"):
        fit_counts(BINOMIAL_MODEL, counts, *branches, max_interval_width=99)


def test_summed_g_squared_keeps_nominal_level_with_few_trials():
    """With 4 trials in each tree, the χ² distribution rejects most studies of a true model."""
    model, rng = BINOMIAL_MODEL.restrict("p = q"), np.random.default_rng(0)
    studies = [simulate_binomial_counts(np.full((100, 2), 0.5), 4, rng) for _ in range(40)]
    conditions = np.repeat(range(40), 100)
    table = fit_counts(model, np.vstack(studies), "ml_individual", conditions=conditions).fit
    assert (table.p_asymptotic < 0.05).mean() > 0.4
    assert (table.p < 0.05).mean() <= 0.075
    assert table.p.mean() == pytest.approx(0.5, abs=0.15)


def test_summed_g_squared_detects_misfit():
    counts = simulate_binomial_counts(np.full((30, 2), [0.3, 0.6]), 20, np.random.default_rng(0))
    table = fit_counts(
        BINOMIAL_MODEL.restrict("p = q"), counts, "ml_individual", BOOTSTRAP_BRANCHES[0]
    ).fit
    assert table.p[0] < 0.001
    assert table.p[1] == table.p_single_bootstrap[1] == 1 / 1001
