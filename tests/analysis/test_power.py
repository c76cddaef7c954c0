"""Tests of analytic and simulated power."""

import numpy as np
import pytest
from helpers.models import BINOMIAL_MODEL
from scipy import stats

import mpt_nb as mpt

PAIR_CLUSTERING = mpt.catalogue()["pair_clustering"].model()
BAYEN_1990_ESTIMATES = {
    "young": {"c": 0.44813, "r": 0.50209, "u": 0.25431},
    "old": {"c": 0.41563, "r": 0.25263, "u": 0.15793},
}
EQUAL_R = "r[young] = r[old]"


def test_power_matches_multitree():
    curve = mpt.PowerCurve(PAIR_CLUSTERING, BAYEN_1990_ESTIMATES, EQUAL_R, trials=400)
    assert (curve.power, curve.n) == (pytest.approx(0.4924, abs=0.001), 1600)
    assert curve.at(curve.needed(0.8) - 1) < 0.8 <= curve.at(curve.needed(0.8))


def test_simulated_power_matches_analytic_power():
    table = mpt.simulate_power(
        PAIR_CLUSTERING, BAYEN_1990_ESTIMATES, EQUAL_R, [40, 100], 10, replications=2000
    )
    analytic_power = mpt.PowerCurve(PAIR_CLUSTERING, BAYEN_1990_ESTIMATES, EQUAL_R, trials=400).at(
        [1600, 4000]
    )
    assert (abs(table.power - analytic_power) < 3 * table.se).all()


def test_simulated_power_of_contrast_matches_normal_approximation():
    values = {"p": 0.55, "q": 0.5}
    [row] = mpt.simulate_power(
        BINOMIAL_MODEL, values, "p - q", 20, 40, replications=2000
    ).itertuples()
    assert abs(row.power - stats.norm.cdf(0.05 / np.sqrt(0.4975 / 800) - 1.96)) < 3 * row.se


def test_simulated_type_1_error_of_pooled_ml_rises_with_heterogeneity():
    population = mpt.People("beta", 0.15)
    pooled_rate, individual_rate = (
        mpt.simulate_power(
            BINOMIAL_MODEL,
            0.5,
            "p = q",
            20,
            40,
            people=population,
            branch=branch,
            replications=replication_count,
        ).power[0]
        for branch, replication_count in (("ml_pooled", 1000), ("ml_individual", 60))
    )
    se_inflation = np.sqrt(1 + 39 * 0.15**2 / 0.25)
    assert pooled_rate == pytest.approx(2 * stats.norm.sf(1.96 / se_inflation), abs=0.045)
    assert individual_rate < 0.14


def test_power_analysis_of_true_hypothesis_raises_input_error():
    with pytest.raises(mpt.InputError, match="is true"):
        mpt.PowerCurve(BINOMIAL_MODEL, 0.5, "p = q").needed()
