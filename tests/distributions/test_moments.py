import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from mpt_nb.distributions import moments

PROPERTY_SETTINGS = settings(max_examples=30, deadline=None, derandomize=True)
QUANTILE_LEVELS = (np.arange(200_000) + 0.5) / 200_000


@PROPERTY_SETTINGS
@given(st.floats(-3, 3), st.floats(0.01, 5))
def test_probit_normal_moments_match_numerical_integration(mu, sigma):
    theta = special.ndtr(mu + sigma * special.ndtri(QUANTILE_LEVELS))
    assert moments.compute_probit_normal_mean(mu, sigma) == pytest.approx(theta.mean(), abs=1e-5)
    assert moments.compute_probit_normal_sd(mu, sigma) == pytest.approx(theta.std(), abs=2e-4)


@PROPERTY_SETTINGS
@given(st.floats(-0.7, 3), st.floats(-0.7, 3))
def test_beta_sds_match_scipy_and_numerical_integration(log_alpha, log_beta):
    a, b, quantile_levels = np.array(10**log_alpha), np.array(10**log_beta), QUANTILE_LEVELS[25::50]
    theta, theta_complement = (
        special.betaincinv(a, b, quantile_levels),
        special.betaincinv(b, a, 1 - quantile_levels),
    )
    probit = np.where(theta < 0.5, special.ndtri(theta), -special.ndtri(theta_complement))
    assert moments.compute_beta_sd(a, b) == pytest.approx(stats.beta(a, b).std())
    assert moments.compute_beta_probit_sd(a, b) == pytest.approx(probit.std(), rel=0.005)
