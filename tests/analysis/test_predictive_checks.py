"""Tests of the predicted frequencies and of the posterior predictive checks."""

import numpy as np
import pytest
from helpers.models import BINOMIAL_MODEL, RECOGNITION_MODEL, fit_counts
from scipy import stats

import mpt_nb as mpt


def test_saturated_model_predicts_observed_frequencies():
    counts = [[15, 5, 2, 18], [11, 9, 8, 12]]
    table = fit_counts(
        RECOGNITION_MODEL, counts, "ml_pooled", "ml_individual", "bayes_pooled"
    ).frequencies
    assert list(table.observed) == [26, 14, 10, 30] * 3
    assert list(table.predicted) == pytest.approx(list(table.observed), abs=0.7)
    bayes_rows = table.query("branch == 'bayes_pooled'")
    assert (
        (bayes_rows.lower < bayes_rows.observed) & (bayes_rows.observed < bayes_rows.upper)
    ).all()


@pytest.mark.slow
def test_t1_rejects_only_the_misspecified_condition():
    model, population = BINOMIAL_MODEL.restrict("p = q"), mpt.People("beta", 0.1)
    well_specified_counts = mpt.simulate(model, 0.5, 30, 30, population).counts
    counts = np.vstack(
        [
            well_specified_counts,
            mpt.simulate(BINOMIAL_MODEL, {"p": 0.3, "q": 0.8}, 30, 30, population).counts,
        ]
    )
    results = fit_counts(
        model, counts, "beta", "trait", conditions="a" * 30 + "b" * 30, effort="quick"
    )
    table = mpt.predictive_checks(results)
    assert len(table.groupby(["branch", "condition", "statistic", "form"])) == 16
    assert (table.query("condition == 'b'").p < 0.01).all()
    assert (table.query("condition == 'a'").p > 0.05).all()
    t1_g2_rows = table.query("statistic == 'T1' and form == 'G2'")
    assert list(t1_g2_rows.p) == list(results.fit.query("statistic == 'T1'").p)
    prior_values = mpt.group_draws(results, "beta").query("chain == 0").value
    assert stats.kstest(prior_values[:4000], "uniform").pvalue > 0.001
