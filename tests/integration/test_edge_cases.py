"""Edge-case data: every estimate must be correct, or missing with an explanatory message.

`BINOMIAL_MODEL` has one tree per parameter, so most estimates have a closed form.
"""

import math
import re

import numpy as np
import pytest
from helpers.models import (
    BINOMIAL_MODEL,
    DEFAULT_BRANCHES,
    RECOGNITION_MODEL,
    fit_counts,
    simulate_binomial_counts,
)
from scipy import special, stats

import mpt_nb as mpt
from mpt_nb.widgets.tabs.result_tabs import ResultTabs

BRANCHES_WITHOUT_ITEMS = [*DEFAULT_BRANCHES, "latent_class"]
TRUE_THETA = np.array([[0.3, 0.5], [0.6, 0.4], [0.8, 0.7], [0.5, 0.2], [0.4, 0.6], [0.7, 0.5]])
TYPICAL_COUNTS = simulate_binomial_counts(TRUE_THETA, 20, np.random.default_rng(0))
INVALID_SUMMARY_PATTERN = re.compile(r"mpt-problem|\b(nan|inf|None)\b|e\+\d")
COUNTS_BY_CASE = {
    "perfect": [[20, 0, 20, 0]] * 6,
    "all errors": [[0, 20, 0, 20]] * 6,
    "some perfect and some all errors": [*TYPICAL_COUNTS[:4], [20, 0, 20, 0], [0, 20, 0, 20]],
    "an empty tree for some": TYPICAL_COUNTS * ([[1, 1, 0, 0]] * 2 + [[1, 1, 1, 1]] * 4),
    "an empty category": TYPICAL_COUNTS * [1, 1, 1, 0],
    "two participants": TYPICAL_COUNTS[:2],
    "one trial each": np.eye(4, dtype=int)[[0, 0, 1, 2, 3, 3]],
    "a million trials": simulate_binomial_counts(TRUE_THETA, 10**6, np.random.default_rng(1)),
    "unequal trials": simulate_binomial_counts(
        TRUE_THETA, np.array([1, 3, 10, 100, 10**4, 10**6])[:, None], np.random.default_rng(2)
    ),
}


def assert_missing_values_have_messages(results):
    """Assert that all fits converged, and that a message or a note explains each missing value."""
    diagnostics = results.diagnostics
    assert diagnostics.converged.all(), list(diagnostics.message)
    branches_with_message = set(diagnostics.branch[diagnostics.message != ""])
    for name in ("estimates", "between", "heterogeneity", "correlations"):
        table = getattr(results, name)
        is_finite = np.isfinite(table[["estimate", "se", "lower", "upper"]]).all(axis=1)
        assert set(table.branch[~is_finite]) <= branches_with_message, name
        assert (table.lower < table.upper)[is_finite].all(), name
    assert (results.fit.p.notna() | (results.fit.note != "")).all()
    individuals = results.individuals
    assert individuals.estimate[individuals.identified].between(0, 1).all()


def assert_all_views_render(results):
    """Assert that no summary shows an error, a non-finite value or a number in e+ notation."""
    tabs = ResultTabs()
    tabs.show_results(results)
    for title, tab in tabs.by_title.items():
        tabs.open_tab(title)
        for _, view in tab.view.options or [("", None)]:
            tab.view.value = view
            summary_html = tabs.sentences.value
            assert not INVALID_SUMMARY_PATTERN.search(summary_html), (title, view, summary_html)


def assert_closed_form_estimates(results, counts):
    """Assert that the non-hierarchical branches match their closed forms within 4 MCSEs."""
    successes, trials = counts[:, ::2], counts[:, ::2] + counts[:, 1::2]
    expected_by_branch = {
        "ml_pooled": successes.sum(axis=0) / trials.sum(axis=0),
        "ml_individual": np.nanmean(successes / np.where(trials, trials, np.nan), axis=0),
        "bayes_pooled": (successes.sum(axis=0) + 1) / (trials.sum(axis=0) + 2),
        "bayes_individual": ((successes + 1) / (trials + 2)).mean(axis=0),
    }
    for branch, expected in expected_by_branch.items():
        rows = results.estimates.query("branch == @branch")
        assert (abs(rows.estimate - expected) <= 4 * rows.mcse.fillna(0) + 1e-6).all(), branch


def compute_beta_binomial_mean(successes, trials):
    """Return the posterior mean of α/(α + β) under the default prior, by grid integration."""
    a, b = np.meshgrid(*[np.geomspace(1e-4, 400, 400)] * 2)
    log_likelihood = sum(
        special.betaln(a + k, b + n - k) - special.betaln(a, b)
        for k, n in zip(successes, trials, strict=True)
    )
    weights = np.exp(log_likelihood - log_likelihood.max() - 0.1 * (a + b)) * a * b
    return np.average(a / (a + b), weights=weights)


@pytest.mark.parametrize("case", COUNTS_BY_CASE)
def test_edge_case_estimates_match_closed_forms(case):
    counts = np.array(COUNTS_BY_CASE[case])
    results = fit_counts(BINOMIAL_MODEL, counts, *BRANCHES_WITHOUT_ITEMS, effort="quick")
    assert_missing_values_have_messages(results)
    assert_closed_form_estimates(results, counts)
    for row, (successes, failures) in zip(
        results.estimates.query("branch == 'beta'").itertuples(),
        counts.T.reshape(2, 2, -1),
        strict=True,
    ):
        assert row.estimate == pytest.approx(
            compute_beta_binomial_mean(successes, successes + failures), abs=4 * row.mcse
        )


@pytest.mark.slow
@pytest.mark.parametrize("case", COUNTS_BY_CASE)
def test_all_views_render_edge_cases_of_multi_path_model(case):
    counts = np.array(COUNTS_BY_CASE[case])[:, [0, 1, 3, 2]]
    duplicated_counts = np.vstack([counts, counts])
    results = fit_counts(
        RECOGNITION_MODEL,
        duplicated_counts,
        *BRANCHES_WITHOUT_ITEMS,
        conditions=np.repeat(["a", "b"], len(counts)),
        effort="quick",
    )
    assert_missing_values_have_messages(results)
    assert_all_views_render(results)


def test_trait_median_for_perfect_scores_matches_numerical_integration():
    """An unbounded SD explains perfect scores for any median, and the posterior must reflect it."""
    results = fit_counts(BINOMIAL_MODEL, [[20, 0, 9, 11]] * 4, "trait_uncorrelated", effort="quick")
    quantile_levels = (np.arange(200) + 0.5) / 200
    mu, sigma, score = np.meshgrid(
        stats.norm.ppf(quantile_levels),
        stats.halfcauchy.ppf(quantile_levels),
        stats.norm.ppf(quantile_levels),
    )
    weights = (special.ndtr(mu + sigma * score) ** 20).mean(axis=-1) ** 4
    row = results.estimates.iloc[0]
    expected = np.average(special.ndtr(mu[..., 0]), weights=weights)
    assert row.converged and row.estimate == pytest.approx(expected, abs=4 * row.mcse)


def test_identical_estimates_give_missing_intervals_and_message():
    """The estimate of g is .5 for every participant, up to the tolerance of the optimizer."""
    counts = [[hits, 20 - hits, 20 - hits, hits] for hits in range(12, 18)]
    results = fit_counts(RECOGNITION_MODEL, counts, "ml_individual", conditions="aaabbb")
    for table in (
        results.estimates,
        results.between,
        mpt.contrast(results, "g - .5").assign(parameter="g"),
    ):
        assert table.query("parameter == 'g'")[["lower", "upper"]].isna().all(axis=None)
    assert results.estimates.query("parameter == 'D'").lower.notna().all()
    assert results.diagnostics.message.str.contains("the same estimate of g").all()


def test_empty_tree_with_unidentified_parameter_raises_input_error():
    with pytest.raises(
        mpt.InputError, match=r"no participant has trials in 'second', so .* identify q"
    ):
        fit_counts(BINOMIAL_MODEL, TYPICAL_COUNTS * [1, 1, 0, 0])


def assert_parameters_recovered(results, true_medians):
    """Assert that the hierarchical estimates are within 4 SEs of `true_medians`.

    `beta` estimates the population mean, which approximately equals a median near .5.
    """
    rows = results.estimates.query("branch in ['beta', 'trait', 'trait_uncorrelated']")
    errors = (rows.estimate - np.tile(true_medians, 3)) / rows.se
    assert errors.abs().max() < 4 and abs(errors.mean()) < 4 / len(true_medians) ** 0.5


def sample_theta(medians, participant_count, rng):
    """Return θ (participant × parameter) with independent normal probits of SD .4."""
    return special.ndtr(rng.normal(special.ndtri(medians), 0.4, (participant_count, len(medians))))


@pytest.mark.slow
@pytest.mark.parametrize(("parameter_count", "participant_count"), [(40, 30), (2, 4000)])
def test_large_model_or_sample_recovers_parameters(parameter_count, participant_count):
    rng, medians = np.random.default_rng(3), np.linspace(0.48, 0.52, parameter_count)
    lines = (f"t{k} yes{k} p{k}\nt{k} no{k} 1 - p{k}" for k in range(parameter_count))
    counts = simulate_binomial_counts(sample_theta(medians, participant_count, rng), 30, rng)
    results = fit_counts(
        mpt.read_model("\n".join(lines)), counts, *BRANCHES_WITHOUT_ITEMS, effort="quick"
    )
    assert_missing_values_have_messages(results)
    assert_closed_form_estimates(results, counts)
    assert_parameters_recovered(results, medians)
    assert_all_views_render(results)


@pytest.mark.slow
def test_thirty_conditions_recover_parameters():
    rng, medians = np.random.default_rng(4), np.linspace(0.35, 0.65, 60).reshape(30, 2)
    counts = np.vstack(
        [simulate_binomial_counts(sample_theta(row, 8, rng), 30, rng) for row in medians]
    )
    results = fit_counts(
        BINOMIAL_MODEL,
        counts,
        *BRANCHES_WITHOUT_ITEMS,
        conditions=np.repeat(range(30), 8),
        effort="quick",
    )
    assert_missing_values_have_messages(results)
    assert_parameters_recovered(results, medians.ravel())
    assert len(results.between) == len(BRANCHES_WITHOUT_ITEMS) * 2 * math.comb(30, 2)
    assert_all_views_render(results)
