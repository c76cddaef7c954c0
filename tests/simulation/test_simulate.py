"""Tests of `simulate`."""

import numpy as np
import pytest
from helpers.models import BINOMIAL_MODEL
from scipy import special

import mpt_nb as mpt

PAIR_CLUSTERING = mpt.catalogue()["pair_clustering"].model()
BAYEN_1990_ESTIMATES = {
    "young": {"c": 0.44813, "r": 0.50209, "u": 0.25431},
    "old": {"c": 0.41563, "r": 0.25263, "u": 0.15793},
}
EQUAL_R = "r[young] = r[old]"


def test_beta_population_has_requested_moments():
    data = mpt.simulate(
        BINOMIAL_MODEL,
        {"p": 0.2, "q": 0.7},
        4000,
        {"first": 5, "second": 50},
        mpt.People("beta", {"p": 0.15}),
    )
    covariates = data.covariates
    assert [
        covariates.true_p.mean(),
        covariates.true_p.std(),
        covariates.true_q.std(),
    ] == pytest.approx([0.2, 0.15, 0], abs=0.006)
    assert (data.counts.reshape(-1, 2, 2).sum(axis=2) == [5, 50]).all()
    assert data.counts[:, 0].var() == pytest.approx(5 * 0.16 + 20 * 0.15**2, rel=0.06)


def test_trait_population_has_requested_covariances():
    population = mpt.People("trait", 0.5, {("p", "q"): -0.4, ("q", "span"): 0.6})
    covariates = mpt.simulate(BINOMIAL_MODEL, 0.7, 4000, 1, population).covariates
    z = np.array([*special.ndtri([covariates.true_p, covariates.true_q]), covariates.span])
    assert np.cov(z) == pytest.approx(
        np.array([[0.25, -0.1, 0], [-0.1, 0.25, 0.3], [0, 0.3, 1]]), abs=0.04
    )


def test_equal_seeds_give_equal_data():
    assert mpt.simulate(BINOMIAL_MODEL, 0.5, 3, 9, seed=4) == mpt.simulate(
        BINOMIAL_MODEL, 0.5, 3, 9, seed=4
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mpt.simulate(BINOMIAL_MODEL, {"p": 0.5}, 3, 3), "no value for q"),
        (lambda: mpt.simulate(BINOMIAL_MODEL, 1.5, 3, 3), "from 0 to 1"),
        (lambda: mpt.simulate(BINOMIAL_MODEL, 0.5, 10**9, 3), "participants"),
        (
            lambda: mpt.simulate(BINOMIAL_MODEL, 0.5, 3, 3, mpt.People("beta", 0.6)),
            "No beta distribution",
        ),
        (
            lambda: mpt.simulate(BINOMIAL_MODEL.restrict("p < q"), {"p": 0.6, "q": 0.5}, 3, 3),
            "order",
        ),
        (
            lambda: mpt.simulate(PAIR_CLUSTERING.restrict(EQUAL_R), BAYEN_1990_ESTIMATES, 3, 3),
            "must satisfy the restrictions",
        ),
    ],
)
def test_invalid_simulation_argument_raises_input_error(call, message):
    with pytest.raises(mpt.InputError, match=message):
        call()
