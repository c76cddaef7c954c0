"""Tests of `group_draws`."""

import pytest
from helpers.models import BINOMIAL_MODEL, fit_counts
from scipy import stats

import mpt_nb as mpt


def test_chain_zero_holds_prior_draws():
    priors = mpt.Priors(a={"p": 4}, b=2)
    draws = mpt.group_draws(
        fit_counts(BINOMIAL_MODEL, [[1, 1, 1, 1]] * 4, "bayes_individual", priors=priors),
        "bayes_individual",
    )
    prior_values = draws.query("chain == 0 and parameter == 'p'").value
    assert [prior_values.mean(), prior_values.std()] == pytest.approx(
        [2 / 3, stats.beta(4, 2).std() / 2], abs=0.005
    )
    assert set(draws.chain) == {0, 1, 2, 3, 4}
