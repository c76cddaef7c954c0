"""Tests of the parsing and the evaluation of contrasts."""

import numpy as np
import pandas as pd
import pytest
from helpers.models import BINOMIAL_MODEL, fit_counts
from scipy import stats

import mpt_nb as mpt


def test_mixed_design_interaction_matches_welch_test_and_binomial_se(mixed_design_results):
    table = mpt.contrast(
        mixed_design_results, "(p[young, 2] - p[young, 1]) - (p[old, 2] - p[old, 1])"
    )
    assert set(table.aggregation) == {"apart"} and set(table.condition) == {"all"}
    pooled_row, bayes_row, individual_row = table.itertuples()
    rates = mixed_design_results.data.counts[:, [0, 4]] / 40
    day_differences = np.split(rates[:, 1] - rates[:, 0], 2)
    welch = stats.ttest_ind(*day_differences, equal_var=False)
    assert [individual_row.p, individual_row.lower, individual_row.upper] == pytest.approx(
        [welch.pvalue, *welch.confidence_interval()], rel=1e-3
    )
    means = rates.reshape(2, 15, 2).mean(axis=1)
    expected_se = np.sqrt((means * (1 - means)).sum() / 600)
    assert [pooled_row.estimate, pooled_row.se] == pytest.approx(
        [individual_row.estimate, expected_se], rel=1e-4
    )
    assert [bayes_row.estimate, bayes_row.se] == pytest.approx(
        [pooled_row.estimate, expected_se], rel=0.06
    )


def test_differences_match_between_and_within_tables(mixed_design_results):
    results, columns = (
        mixed_design_results.select(aggregation="apart"),
        ["estimate", "se", "lower", "upper", "p"],
    )
    between_rows = results.between.query("parameter == 'p' and day == '2'")
    np.testing.assert_allclose(
        mpt.contrast(results, "p[young, 2] - p[old, 2]")[columns], between_rows[columns]
    )
    np.testing.assert_allclose(
        mpt.contrast(results, "q[1] - q[2]")[columns],
        results.within.query("parameter == 'q'")[columns],
    )


def test_parameter_without_level_is_averaged_over_levels(mixed_design_results):
    table = mpt.contrast(mixed_design_results, "p - q").query("branch == 'ml_pooled'")
    assert list(table.aggregation + table.condition) == [
        "apartyoung",
        "apartold",
        "summedyoung",
        "summedold",
    ]
    assert list(table.estimate[:2]) == pytest.approx(list(table.estimate[2:]), abs=1e-6)


def test_ratio_se_matches_delta_method():
    results = fit_counts(BINOMIAL_MODEL, [[60, 40, 30, 70]], "ml_pooled")
    [row] = mpt.contrast(results, "p / q - 1").itertuples()
    assert [row.estimate, row.se] == pytest.approx([1, 2 * np.sqrt(0.4 / 60 + 0.7 / 30)], rel=1e-4)


def test_constant_contrast_has_no_row_and_equated_parameter_resolves():
    results = fit_counts(
        BINOMIAL_MODEL, [[60, 40, 30, 70]], "ml_pooled", restrictions={"free": [], "equal": "p = q"}
    )
    assert list(mpt.contrast(results, "p - q").restriction) == ["free"]
    assert list(mpt.contrast(results, "q").estimate) == pytest.approx([0.3, 0.45], abs=1e-6)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("p[yung] - p[old]", "Did you mean 'young'"),
        ("P", "no parameter 'P'"),
        ("p.sum()", "syntax"),
        ("1", "at least one parameter"),
    ],
)
def test_invalid_contrast_raises_input_error(mixed_design_results, expression, message):
    with pytest.raises(mpt.InputError, match=message):
        mpt.contrast(mixed_design_results, expression)


def test_exclusion_that_reverses_the_sign_is_decisive():
    rng = np.random.default_rng(0)
    p = np.repeat([0.7, 0.05, 0.6], [20, 14, 34])
    heads = rng.binomial(60, p)
    table = pd.DataFrame({"heads1": heads, "tails1": 60 - heads, "heads2": 30, "tails2": 30})
    table = table.assign(g=np.repeat(["a", "b"], 34), age=rng.integers(20, 70, 68))
    exclusions = {"none": None, "old": "age > 64", "guessers": "rate[heads1] < .2"}
    data = mpt.read_data(table, BINOMIAL_MODEL, condition="g")
    branches = ["ml_pooled", "bayes_pooled", "ml_individual"]
    results = mpt.multiverse(
        BINOMIAL_MODEL,
        data,
        branches=branches,
        priors=["default", "weakly_informative"],
        exclusions=exclusions,
    )
    verdict = mpt.verdict(results, "p[a] - p[b]")
    assert verdict.decisive == ("exclusion", "guessers")
    assert verdict.sentences[0] == "The sign of p[a] - p[b] depends on what is chosen."
    assert "above 0 with the exclusion “guessers”" in str(verdict)
    assert set(verdict.table.query("leads").branch) == {"ml_individual"}
    with pytest.raises(mpt.InputError, match="a value in each of a, b"):
        mpt.verdict(results, "p - q")
