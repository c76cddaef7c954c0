"""Fixtures for the tests of contrasts and of agreement."""

import pytest
from helpers.models import BINOMIAL_MODEL

import mpt_nb as mpt

TWO_DAY_MODEL = BINOMIAL_MODEL.within({"day": [1, 2]})
TRUE_PARAMETERS = {
    "young": {"p[1]": 0.4, "p[2]": 0.7, "q": 0.5},
    "old": {"p[1]": 0.4, "p[2]": 0.5, "q": 0.5},
}


@pytest.fixture(scope="module")
def mixed_design_results():
    """Results for two conditions and two days, with the days analysed separately and summed."""
    data = mpt.simulate(
        TWO_DAY_MODEL, TRUE_PARAMETERS, 15, 40, mpt.People("trait", 0.3, {("p[1]", "p[2]"): 0.8})
    )
    branches = ["ml_pooled", "bayes_pooled", "ml_individual"]
    return mpt.multiverse(TWO_DAY_MODEL, data, branches=branches, aggregations=["apart", "summed"])
