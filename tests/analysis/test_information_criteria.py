"""Tests of DIC and PSIS-LOO."""

import numpy as np
import pytest
from helpers.models import BINOMIAL_MODEL, fit_counts
from scipy import special

import mpt_nb as mpt


def test_dic_and_loo_match_beta_binomial_closed_form():
    counts = np.array([[14, 6, 9, 11], [8, 12, 15, 5], [10, 10, 7, 13]])
    table = mpt.information_criteria(
        fit_counts(BINOMIAL_MODEL, counts, "bayes_pooled", "bayes_individual")
    )
    for row, unit_counts in zip(table.itertuples(), [counts.sum(axis=0), counts], strict=True):
        n = unit_counts.reshape(-1, 2)
        trial_counts = n.sum(axis=1, keepdims=True)
        assert row.looic == pytest.approx(-2 * (n * np.log(n / (trial_counts + 1))).sum(), abs=0.8)
        mean_deviance = (
            -2 * (n * (special.digamma(n + 1) - special.digamma(trial_counts + 2))).sum()
        )
        deviance_at_mean = -2 * (n * np.log((n + 1) / (trial_counts + 2))).sum()
        assert row.dic == pytest.approx(2 * mean_deviance - deviance_at_mean, abs=0.8)
        assert row.pareto_k < 0.7


def test_rows_with_the_same_participants_have_the_same_data_set():
    counts = [[14, 6, 9, 11], [8, 12, 15, 5], [10, 10, 7, 13]]
    results = fit_counts(
        BINOMIAL_MODEL, counts, "bayes_pooled", "bayes_individual", exclusions=[None, "heads1 > 12"]
    )
    table = mpt.information_criteria(results)
    assert list(table.n) == [3, 2, 3, 2] and list(table.data_set) == [1, 2, 1, 2]
