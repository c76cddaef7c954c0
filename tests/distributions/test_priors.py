"""Test the validation of `Priors`."""

import math
import re

import pytest
from helpers.models import BINOMIAL_MODEL

import mpt_nb as mpt


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"a": 0}, "`a` must be a finite number > 0, got 0."),
        ({"b": {"p": "2"}}, "`b` must be a finite number > 0, got '2'."),
        ({"mu_mean": math.inf}, "`mu_mean` must be a finite number, got inf."),
        ({"low": -1}, "`low` must be a finite number >= 0, got -1."),
        ({"high": math.nan}, "`high` must be a number > 0, got nan."),
        ({"sigma_family": "t"}, "`sigma_family` must be 'half-Cauchy' or 'half-normal', got 't'."),
        ({"lkj": 2, "wishart_df": 5}, "`lkj` must be None if `wishart_df` or"),
        ({"wishart_scale": "identity"}, "`wishart_scale` must be a matrix of finite numbers"),
        ({"low": {"q": 3}, "high": 2}, "got low=3 and high=2 for parameter 'q'."),
        ({"gamma_rate": {"q": 0}}, "got high=inf for parameter 'q'."),
        ({"wishart_df": 1}, "`wishart_df` must be above 1 for 2 parameters, got 1."),
        ({"wishart_scale": {("p", "q"): 2}}, "must be symmetric and positive definite"),
    ],
)
def test_invalid_hyperparameter_raises_input_error(arguments, message):
    with pytest.raises(mpt.InputError, match=re.escape(message)):
        mpt.Priors(**arguments).check(BINOMIAL_MODEL)
