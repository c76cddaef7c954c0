"""Compare fits with within-subject factors, condition and order restrictions to closed forms."""

import numpy as np
import pandas as pd
import pytest
from helpers.models import BINOMIAL_MODEL, fit_counts, simulate_binomial_counts
from scipy import optimize, special, stats

import mpt_nb as mpt

TWO_DAY_MODEL = BINOMIAL_MODEL.within({"day": [1, 2]}, shared=["q"])
ORDERED_MODEL = BINOMIAL_MODEL.restrict("p < q")


def simulate_day_counts(participant_count=12, seed=0):
    """Return counts of two days, with q = 0.5 and a p that is 0.2 higher on the second day."""
    rng = np.random.default_rng(seed)
    first_day_p = rng.uniform(0.3, 0.6, participant_count)
    q = np.full(participant_count, 0.5)
    theta = np.column_stack([first_day_p, q, first_day_p + 0.2, q])
    return simulate_binomial_counts(theta, 30, rng)


def test_levels_are_compared_within_participants():
    counts = simulate_day_counts()
    results = fit_counts(TWO_DAY_MODEL, counts, "ml_pooled", "ml_individual")
    pooled = results.estimates.query("branch == 'ml_pooled'")
    assert list(zip(pooled.parameter, pooled.day, strict=True)) == [
        ("p", "1"),
        ("p", "2"),
        ("q", "(all)"),
    ]
    proportions = counts[:, ::2] / 30
    means = [proportions[:, 0].mean(), proportions[:, 2].mean(), proportions[:, 1::2].mean()]
    assert list(pooled.estimate) == pytest.approx(means, abs=1e-6)

    pooled_row, paired_row = results.within.itertuples()
    labels = paired_row.parameter, paired_row.factor, paired_row.level1, paired_row.level2
    assert labels == ("p", "day", "1", "2")
    expected_se = np.sqrt(sum(mean * (1 - mean) / 360 for mean in means[:2]))
    assert pooled_row.se == pytest.approx(expected_se, rel=1e-4)
    paired_test = stats.ttest_rel(proportions[:, 0], proportions[:, 2])
    assert [paired_row.p, paired_row.lower, paired_row.upper] == pytest.approx(
        [paired_test.pvalue, *paired_test.confidence_interval()], rel=1e-3
    )


def test_independent_levels_equal_separate_fits():
    counts = simulate_day_counts()
    counts[0, 4:] = 0
    joint_estimates = fit_counts(
        BINOMIAL_MODEL.restrict("p <= q").within({"day": [1, 2]}), counts, "ml_individual"
    ).individuals
    separate_estimates = fit_counts(ORDERED_MODEL, counts[:, :4], "ml_individual").individuals
    pd.testing.assert_frame_equal(
        joint_estimates.query("day == '1'").drop(columns="day").reset_index(drop=True),
        separate_estimates,
    )
    assert not joint_estimates.query("day == '2' and id == '1'").identified.any()


def test_crossed_factors_label_difference_tables():
    model = BINOMIAL_MODEL.within({"condition": ["x", "y"], "day": [1, 2]}, {"day": "q"})
    results = fit_counts(
        model,
        np.hstack([simulate_day_counts(), simulate_day_counts(seed=1)]),
        "ml_pooled",
        conditions="ab" * 6,
    )
    columns = ["parameter", "condition_level", "day", "factor"]
    assert results.within.query("condition == 'a'")[columns].to_numpy().tolist() == [
        ["p", "(both)", "1", "condition"],
        ["p", "(both)", "2", "condition"],
        ["p", "x", "(both)", "day"],
        ["p", "y", "(both)", "day"],
        ["q", "(both)", "(all)", "condition"],
    ]
    assert len(results.between) == len(model.parameters)


CONDITION_COUNTS = [[30, 70, 10, 10], [50, 50, 15, 5], [90, 10, 2, 18]]


def test_equality_across_conditions_gives_joint_pooled_fit():
    model = BINOMIAL_MODEL.restrict("p[a] = p[c]")
    results = fit_counts(
        model, CONDITION_COUNTS, "ml_pooled", "bayes_pooled", "ml_individual", conditions="abc"
    )
    p = results.estimates.query("parameter == 'p'").set_index(["branch", "condition"])
    assert list(p.estimate["ml_pooled"][list("abc")]) == pytest.approx([0.6, 0.5, 0.6], abs=1e-6)
    assert list(p.n["ml_pooled"][list("abc")]) == [1, 1, 1]
    assert p.se["bayes_pooled", "c"] == pytest.approx(stats.beta(121, 81).std(), rel=0.08)
    expected_test = stats.chi2_contingency([[30, 70], [90, 10]], correction=False, lambda_=0)
    joint_test = results.fit.query("branch == 'ml_pooled' and condition == 'a + c'").iloc[0]
    assert (joint_test.value, joint_test.df) == pytest.approx((expected_test.statistic, 1))
    between = results.between.query("branch == 'ml_pooled'")
    assert list(between.parameter + between.condition1 + between.condition2) == [
        "pab",
        "qab",
        "qac",
        "pbc",
        "qbc",
    ]
    individual_diagnostics = results.diagnostics.query("branch == 'ml_individual'")
    assert list(individual_diagnostics.status) == ["skipped", "done"]
    assert "only the pooled branches" in individual_diagnostics.message.iloc[0]


def test_restriction_in_one_condition_applies_to_individual_fits():
    results = fit_counts(
        BINOMIAL_MODEL.restrict("q[b] = .5"), CONDITION_COUNTS, "ml_individual", conditions="abb"
    )
    assert list(results.estimates.condition + results.estimates.parameter) == ["ap", "aq", "bp"]
    assert list(results.fit.df) == [0, 2]


def test_restrictions_with_several_condition_columns():
    table = pd.DataFrame(
        [*CONDITION_COUNTS, CONDITION_COUNTS[0]], columns=BINOMIAL_MODEL.categories
    ).assign(age=list("yyoo"), lag=[1, 2, 1, 2])
    data = mpt.read_data(table, BINOMIAL_MODEL, condition=["age", "lag"])

    def get_fitted_conditions(restriction):
        return list(
            mpt.multiverse(
                BINOMIAL_MODEL.restrict(restriction), data, branches="ml_pooled"
            ).fit.condition
        )

    assert get_fitted_conditions("p[y] = p[o]") == ["o / 1 + y / 1", "o / 2 + y / 2"]
    assert get_fitted_conditions("p[y, 1] = p[o / 2]") == ["o / 1", "o / 2 + y / 1", "y / 2"]
    with pytest.raises(mpt.InputError, match=r"no condition or level 'young'.*age: o, y"):
        get_fitted_conditions("p[young] = p[o]")


def test_ambiguous_subscript_raises_input_error():
    with pytest.raises(mpt.InputError, match=r"Write p\[group=1\] or p\[day=1\]"):
        fit_counts(
            TWO_DAY_MODEL.restrict("p[1] = p[2]"),
            simulate_day_counts(),
            "ml_pooled",
            conditions="12" * 6,
        )
    results = fit_counts(
        TWO_DAY_MODEL.restrict("p[1, 2] = p[2, 2]"),
        simulate_day_counts(),
        "ml_pooled",
        conditions="12" * 6,
    )
    assert list(results.between.day) == ["1", "(all)"]


def test_equality_across_conditions_identifies_model():
    model = mpt.catalogue()["two_high_threshold"].model().unrestricted
    probabilities = [[(0.6 + 0.4 * g), 0.4 * (1 - g), 0.7 * g, 1 - 0.7 * g] for g in (0.2, 0.7)]
    restricted_model = model.restrict(["Do[a] = Do[b]", "Dn[a] = Dn[b]"])
    estimates = fit_counts(
        restricted_model, np.round(np.array(probabilities) * 1000), "ml_pooled", conditions="ab"
    ).estimates
    assert list(estimates.query("condition == 'b'").estimate) == pytest.approx(
        [0.6, 0.7, 0.3], abs=1e-4
    )


def compute_profile_interval(counts, parameter_index):
    """Return the 95% profile-likelihood interval of p (index 0) or q (index 1) under p <= q.

    The other parameter is its observed proportion or, if that violates the order, the fixed value.
    """
    heads, tails = np.reshape(counts, (2, 2)).T
    proportions = heads / (heads + tails)

    def compute_profile_log_likelihood(value):
        theta = np.array(
            [value, max(value, proportions[1])]
            if parameter_index == 0
            else [min(value, proportions[0]), value]
        )
        return heads @ np.log(theta) + tails @ np.log1p(-theta)

    estimate = (
        proportions[parameter_index]
        if proportions[0] <= proportions[1]
        else heads.sum() / sum(counts)
    )
    threshold = compute_profile_log_likelihood(estimate) - stats.chi2.ppf(0.95, 1) / 2
    return [
        optimize.brentq(lambda v: compute_profile_log_likelihood(v) - threshold, estimate, bound)
        for bound in (1e-9, 1 - 1e-9)
    ]


@pytest.mark.parametrize("counts", [[20, 80, 30, 20], [45, 55, 25, 25], [60, 40, 20, 30]])
def test_ml_under_order_restriction_matches_profile_likelihood(counts):
    results = fit_counts(ORDERED_MODEL, [counts], "ml_pooled")
    restricted, unrestricted = (
        results.estimates,
        fit_counts(BINOMIAL_MODEL, [counts], "ml_pooled").estimates,
    )
    if unrestricted.estimate.is_monotonic_increasing:
        np.testing.assert_allclose(
            restricted[["estimate", "se"]], unrestricted[["estimate", "se"]], rtol=1e-4
        )
    else:
        assert list(restricted.estimate) == pytest.approx([80 / 150] * 2, abs=1e-6)
        assert restricted.se.isna().all() and "boundary" in results.diagnostics.message[0]
    expected_limits = [compute_profile_interval(counts, index) for index in (0, 1)]
    np.testing.assert_allclose(restricted[["lower", "upper"]], expected_limits, atol=2e-4)


def test_order_restrictions_with_constants_and_across_conditions():
    estimates = fit_counts(
        BINOMIAL_MODEL.restrict([".4 < p < .8", "q > .2"]),
        CONDITION_COUNTS,
        "ml_pooled",
        conditions="abc",
    ).estimates
    assert list(estimates.estimate) == pytest.approx([0.4, 0.5, 0.5, 0.75, 0.8, 0.2], abs=1e-6)
    assert estimates.se[2] == pytest.approx(0.05, rel=1e-4)
    estimates = fit_counts(
        BINOMIAL_MODEL.restrict("q[a] < q[b] < q[c]"),
        CONDITION_COUNTS,
        "ml_pooled",
        conditions="abc",
    ).estimates
    assert list(estimates.query("parameter == 'q'").estimate) == pytest.approx(
        [27 / 60] * 3, abs=1e-6
    )


@pytest.mark.parametrize(
    ("order", "is_allowed", "a", "b"),
    [
        ("p < q", lambda p, q: p < q, (1, 1), (1, 1)),
        ("q < p", lambda p, q: q < p, (4, 1), (0.8, 2)),
        (".3 < p < q < .7", lambda p, q: (p > 0.3) & (p < q) & (q < 0.7), (1, 5), (3, 1)),
        ("p > .6", lambda p, q: p > 0.6, (2, 2), (6, 1)),
    ],
)
def test_prior_is_truncated_to_ordered_region(order, is_allowed, a, b):
    p, q = np.meshgrid((np.arange(800) + 0.5) / 800, (np.arange(900) + 0.5) / 900)
    prior = is_allowed(p, q) * stats.beta.pdf(p, a[0], b[0]) * stats.beta.pdf(q, a[1], b[1])
    posterior = prior * p**6 * (1 - p) ** 4 * q**3 * (1 - q) ** 5
    means = [np.average(theta, weights=posterior) for theta in (p, q)]
    priors = mpt.Priors(a=dict(zip("pq", a, strict=True)), b=dict(zip("pq", b, strict=True)))
    branches = "bayes_pooled", "bayes_individual"
    results = fit_counts(BINOMIAL_MODEL.restrict(order), [[6, 4, 3, 5]], *branches, priors=priors)
    assert (abs(results.estimates.estimate - means * 2) < 4 * results.estimates.mcse).all()
    assert list(results.individuals.estimate) == pytest.approx(means, abs=0.02)
    draws = mpt.group_draws(results, "bayes_pooled").query("chain == 0")
    assert list(draws.groupby("parameter").value.mean()) == pytest.approx(
        [np.average(theta, weights=prior) for theta in (p, q)], abs=0.015
    )


@pytest.mark.slow
def test_order_chain_has_means_of_uniform_order_statistics():
    model = mpt.read_model("".join(f"{n} y{n} {n}\n{n} n{n} 1-{n}\n" for n in "wxyz"))
    counts = [[1, 0] * 4, [0] * 7 + [1]]  # participant 2 has one trial, so z ~ Beta(4, 2)
    results = fit_counts(model.restrict("w < x < y < z"), counts, "bayes_individual")
    expected = np.arange(1, 5) / 6
    assert list(results.individuals.estimate[4:]) == pytest.approx(expected, abs=0.02)


@pytest.mark.slow
def test_every_branch_reports_original_parameters_under_order_restriction():
    rng = np.random.default_rng(0)
    probits = rng.normal([[0.3], [0.6]], [[0.9], [0.7]], (2, 150))
    population = rng.multivariate_normal(probits.mean(axis=1), np.cov(probits), 10**5).T
    true_theta, population = (
        np.cumprod(special.ndtr(z)[::-1], axis=0)[::-1] for z in (probits, population)
    )
    results = fit_counts(
        ORDERED_MODEL, simulate_binomial_counts(true_theta.T, 200, rng), effort="quick"
    )
    assert results.diagnostics.converged.all()
    for branch, rows in results.estimates.groupby("branch"):
        expected = np.median(population, axis=1) if "trait" in branch else true_theta.mean(axis=1)
        assert list(rows.estimate) == pytest.approx(list(expected), abs=0.015), branch
    means = results.population_means.query("branch == 'trait'")
    assert list(means.estimate) == pytest.approx(list(true_theta.mean(axis=1)), abs=0.015)
    sds = results.heterogeneity.query("scale == 'probability'")
    assert list(sds.estimate) == pytest.approx(list(true_theta.std(axis=1)) * 3, abs=0.02)
    expected_correlation = np.corrcoef(special.ndtri(true_theta))[0, 1]
    assert results.correlations.estimate[0] == pytest.approx(expected_correlation, abs=0.06)
    individuals = results.individuals.pivot(
        index=["branch", "id"], columns="parameter", values="estimate"
    )
    assert (individuals.p <= individuals.q + 1e-9).all()


def test_independent_levels_have_separate_priors_and_posteriors():
    counts, priors = simulate_day_counts(), mpt.Priors(a={"p": 3, "p[2]": 200})
    results = fit_counts(
        BINOMIAL_MODEL.within({"day": [1, 2]}), counts, "bayes_pooled", priors=priors
    )
    heads, tails = counts.sum(axis=0).reshape(4, 2)[[0, 2, 1, 3]].T
    exact_posterior = stats.beta(heads + np.array([3, 200, 1, 1]), tails + 1)
    assert (
        abs(results.estimates.estimate - exact_posterior.mean()) < 4 * results.estimates.mcse
    ).all()
    assert list(results.within.se) == pytest.approx(
        np.hypot(*exact_posterior.std().reshape(2, 2).T), rel=0.08
    )
