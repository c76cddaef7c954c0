"""Tests of `homogeneity_test`."""

import pytest
from helpers.models import BINOMIAL_MODEL, make_data
from helpers.studies import read_study
from scipy import stats

import mpt_nb as mpt


def test_homogeneity_statistic_matches_kuhlmann_2011():
    table = mpt.homogeneity_test(*read_study("kuhlmann2011"))
    assert list(table.value) == pytest.approx([273.36, 549.34], abs=0.005)
    assert list(table.df) == [138, 138] and (table.p <= 0.001).all()


def test_homogeneity_p_value_method_depends_on_expected_counts():
    large_count_row = mpt.homogeneity_test(
        BINOMIAL_MODEL, make_data(BINOMIAL_MODEL, [[30, 20, 0, 0], [22, 28, 9, 0], [0, 0, 5, 0]])
    ).iloc[0]
    expected = stats.chi2_contingency([[30, 20], [22, 28]], correction=False)
    assert (large_count_row.method, large_count_row.df, large_count_row.p) == (
        "χ²",
        1,
        pytest.approx(expected.pvalue),
    )
    small_count_row = mpt.homogeneity_test(
        BINOMIAL_MODEL, make_data(BINOMIAL_MODEL, [[4, 1, 0, 0], [1, 4, 0, 0]])
    ).iloc[0]
    assert small_count_row.method == "Monte Carlo"
    assert small_count_row.p == pytest.approx(
        stats.fisher_exact([[4, 1], [1, 4]]).pvalue, abs=0.035
    )
