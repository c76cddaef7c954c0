"""Tests of the analyses of covariates: correlations, splits and regressions."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers.models import BINOMIAL_MODEL
from scipy import special, stats

import mpt_nb as mpt


@pytest.fixture(scope="module")
def results():
    population = mpt.People("trait", 0.6, {("p", "span"): 0.7})
    table = mpt.simulate(BINOMIAL_MODEL, {"p": 0.6, "q": 0.4}, 30, 25, population).table
    table.loc[3, "span"] = np.nan
    data = mpt.read_data(table, BINOMIAL_MODEL, "id")
    return mpt.multiverse(
        BINOMIAL_MODEL, data, branches=["ml_pooled", "ml_individual", "bayes_individual"]
    )


def test_correlate_matches_pearson_r_and_conjugate_posterior(results):
    table = mpt.correlate(results, "span", "greater", scores={"rate": "rate[heads1]"})
    table = table.set_index(["branch", "parameter"])
    complete_rows = results.data.table.dropna()
    expected = stats.pearsonr(complete_rows.span, complete_rows.heads1, alternative="greater")
    for row_label in ("observed", "rate"), ("ml_individual", "p"):
        assert list(table.loc[row_label, ["n", "r", "p"]]) == pytest.approx(
            [29, *expected], rel=1e-4
        )
    assert set(results.estimates.n) == {30} and "ml_pooled" not in table.index

    bayes_row = table.loc["bayes_individual", "p"]
    posteriors = stats.beta(complete_rows.heads1 + 1, complete_rows.tails1 + 1)
    draws = posteriors.rvs((4000, 29), random_state=0)
    r_by_draw = [np.corrcoef(complete_rows.span, draw)[0, 1] for draw in draws]
    assert bayes_row.r == pytest.approx(
        np.corrcoef(complete_rows.span, posteriors.median())[0, 1], abs=0.01
    )
    assert [bayes_row.draws_r, bayes_row.draws_lower] == pytest.approx(
        [np.mean(r_by_draw), np.quantile(r_by_draw, 0.025)], abs=0.015
    )
    assert bayes_row.bf10 == pytest.approx(mpt.correlation_bayes_factor(bayes_row.r, 29, "greater"))


def test_branch_and_parameter_correlations_match_individual_estimates(results):
    individuals = results.individuals.assign(
        value=lambda table: table["median"].fillna(table.estimate)
    )
    wide = individuals.pivot(index="id", columns=["branch", "parameter"], values="value")
    ml_estimates, bayes_estimates = wide["ml_individual"], wide["bayes_individual"]
    row = mpt.compare_branches(results, "ml_individual", "bayes_individual").iloc[0]
    assert [row.r, row.t, row.t_p] == pytest.approx(
        [
            ml_estimates.p.corr(bayes_estimates.p),
            *stats.ttest_rel(ml_estimates.p, bayes_estimates.p),
        ]
    )
    assert list(mpt.parameter_correlations(results).r) == pytest.approx(
        [ml_estimates.p.corr(ml_estimates.q), bayes_estimates.p.corr(bayes_estimates.q)]
    )


def test_unknown_or_non_numeric_covariate_raises_input_error(results):
    with pytest.raises(mpt.InputError, match="Did you mean 'span'"):
        mpt.correlate(results, "spam")
    table = results.data.table.astype({"span": object})
    table.loc[0, "span"] = "about 3"
    with pytest.raises(mpt.InputError, match="must be numeric, got 'about 3'"):
        mpt.median_split(mpt.read_data(table, BINOMIAL_MODEL), "span")


def test_median_split_and_extreme_groups_assign_conditions():
    table = pd.DataFrame(1, range(9), BINOMIAL_MODEL.categories).assign(
        x=[1, 2, 3, 4, 4, 6, 7, 8, None], g=list("ababababa")
    )
    median_split_data = mpt.median_split(mpt.read_data(table, BINOMIAL_MODEL), "x")
    assert median_split_data.condition_of_participant == ("low",) * 5 + ("high",) * 3
    extreme_group_data = mpt.extreme_groups(
        mpt.read_data(table, BINOMIAL_MODEL, condition="g"), "x"
    )
    assert extreme_group_data.ids == ("1", "2", "7", "8")
    assert extreme_group_data.conditions == ("a / low", "a / high", "b / low", "b / high")


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("p ~ __import__('os').getcwd()", "unsupported syntax"),
        ("p ~ log(span)", "unsupported syntax"),
        ("p ~ {span}", "unsupported syntax"),
        ("p span", "unsupported syntax"),
        ("p ~ span +", "syntax error"),
        ("z ~ span", "no parameter 'z'"),
        ("p ~ spam", "Did you mean 'span'"),
        ("p ~ 1", "no predictor"),
        ("p ~ " + "*".join(["span"] * 20), "limit of 12"),
    ],
)
def test_invalid_formula_raises_input_error(results, formula, message):
    with pytest.raises(mpt.InputError, match=message):
        mpt.multiverse(BINOMIAL_MODEL, results.data, predictors=formula)


@pytest.mark.slow
@pytest.mark.parametrize("true_correlation", [0, 0.5])
def test_joint_model_recovers_latent_correlation_without_attenuation(true_correlation):
    population = mpt.People("trait", 0.4, {("p", "span"): true_correlation, ("p", "q"): 0.3})
    table = mpt.simulate(BINOMIAL_MODEL, {"p": 0.6, "q": 0.4}, 1000, 10, population).table
    table.loc[:9, "span"] = np.nan
    results = mpt.multiverse(
        BINOMIAL_MODEL,
        mpt.read_data(table, BINOMIAL_MODEL),
        branches="ml_individual",
        covariates="span",
    )
    p_row, q_row = results.latent_correlations.itertuples()
    assert (p_row.n, set(results.estimates.n), p_row.converged) == (990, {1000}, True)
    assert (
        abs(p_row.estimate - true_correlation) < 2.5 * p_row.se < 0.12
        and abs(q_row.estimate) < 2.5 * q_row.se
    )
    rows = mpt.correlate(results, "span").query("parameter == 'p'").set_index("branch")
    assert rows.latent_r["trait"] == p_row.estimate
    assert rows.r["ml_individual"] == pytest.approx(0.7 * true_correlation, abs=0.06)


@pytest.mark.slow
@pytest.mark.parametrize("branch", ["trait", "trait_uncorrelated"])
def test_regression_with_condition_interaction_recovers_slopes(branch):
    rng = np.random.default_rng(0)
    group, x = np.repeat([0, 1, 2], 100), rng.normal(50, 10, 300)
    probit_mean = np.array([-0.3, 0, 0.6])[group] + np.array([0.01, 0.03, 0.05])[group] * (
        x - x.mean()
    )
    theta = special.ndtr(rng.normal([probit_mean, 0.3 * group], 0.3))
    heads = rng.binomial(100, theta)
    table = pd.DataFrame(
        {
            "g": group,
            "x": x,
            "heads1": heads[0],
            "tails1": 100 - heads[0],
            "heads2": heads[1],
            "tails2": 100 - heads[1],
        }
    )
    results = mpt.multiverse(
        BINOMIAL_MODEL,
        mpt.read_data(table, BINOMIAL_MODEL, condition="g"),
        branches=branch,
        predictors="p ~ g * x",
        effort="quick",
    )
    slopes = results.slopes.set_index("term")
    true_slopes = {
        "g[0]": -0.4,
        "g[1]": -0.1,
        "g[2]": 0.5,
        "x": 0.03,
        "g[0]:x": -0.02,
        "g[1]:x": 0,
        "g[2]:x": 0.02,
    }
    assert (abs(slopes.estimate - pd.Series(true_slopes)) < 3 * slopes.se).all() and len(
        slopes
    ) == 7
    assert slopes.standardised["x"] == pytest.approx(slopes.estimate["x"] * x.std(ddof=1))
    medians = special.ndtr([-0.3, 0, 0, 0.3, 0.6, 0.6])
    assert (abs(results.estimates.estimate - medians) < 3 * results.estimates.se).all()
    means = theta.reshape(2, 3, 100).mean(axis=-1).T.ravel()
    assert list(results.population_means.estimate) == pytest.approx(means, abs=0.012)
    assert list(results.estimates.n) == [100] * 6 and len(results.between) == 6
    assert set(mpt.predictive_checks(results).p.between(0.02, 0.98)) == {True}


@pytest.mark.slow
def test_posterior_equals_wishart_prior_for_uninformative_data():
    """With one trial per participant, the data carry no information about the correlation."""
    priors = mpt.Priors(wishart_df=12, wishart_scale={("p", "q"): 0.6})
    data = mpt.read_data(
        pd.DataFrame([[1, 0, 0, 0], [0, 0, 1, 0]], columns=BINOMIAL_MODEL.categories),
        BINOMIAL_MODEL,
    )
    actual = mpt.multiverse(
        BINOMIAL_MODEL, data, branches="trait", priors=priors
    ).correlations.iloc[0]
    covariances = stats.invwishart(12, [[1, 0.6], [0.6, 1]]).rvs(20_000, random_state=0)
    r = covariances[:, 0, 1] / np.sqrt(covariances[:, 0, 0] * covariances[:, 1, 1])
    assert [actual.estimate, actual.se] == pytest.approx([r.mean(), r.std()], abs=0.025)


@pytest.mark.slow
def test_slope_label_of_ordered_parameter_names_its_auxiliary_parameter(results):
    ordered_results = mpt.multiverse(
        BINOMIAL_MODEL.restrict("q < p"),
        results.data,
        branches="trait",
        predictors="p + q ~ span",
        effort="quick",
    )
    assert list(ordered_results.slopes.term) == [
        "span",
        "span, on its share of the way from 0.0 to p",
    ]


@pytest.mark.slow
def test_correlations_use_a_refit_without_predictors():
    population = mpt.People("trait", sd=0.3)
    table = mpt.simulate(
        BINOMIAL_MODEL, {"a": {"p": 0.5, "q": 0.5}, "b": {"p": 0.4, "q": 0.5}}, 12, 6, population
    ).table
    table["noise"] = np.random.default_rng(0).normal(size=len(table))
    data = mpt.read_data(table, BINOMIAL_MODEL, "id", "condition")
    without_predictors, with_predictors = (
        mpt.multiverse(
            BINOMIAL_MODEL, data, branches="trait_uncorrelated", predictors=formula, effort="quick"
        )
        for formula in ((), "p ~ condition + noise")
    )
    pd.testing.assert_frame_equal(
        mpt.correlate(with_predictors, "noise"), mpt.correlate(without_predictors, "noise")
    )
    pd.testing.assert_frame_equal(
        *map(mpt.parameter_correlations, (with_predictors, without_predictors))
    )
    svg_images = (
        mpt.plot.picture(mpt.plot.covariate(r, "noise"), "svg")
        for r in (with_predictors, without_predictors)
    )
    actual, expected = (re.findall(rb"Vertical: [.0-9]+", svg) for svg in svg_images)
    assert actual and actual == expected
