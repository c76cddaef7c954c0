"""Tests of the Bayes factors and of the power of a correlation test."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

import mpt_nb as mpt
from mpt_nb.stats.bayes_factors import _compute_log_t_cdf, compute_t_bayes_factor


@pytest.mark.parametrize(
    ("r", "n", "expected_two_sided", "expected_greater"),
    [
        (0.4, 20, 0.7787, 1.4907),
        (0.17, 20, 0.2203, 0.3347),
        (0.143, 413, 2.7071, 5.4043),
        (-0.4, 20, 0.7787, 0.0667),
    ],
)
def test_bayes_factors_match_published_values(r, n, expected_two_sided, expected_greater):
    assert mpt.correlation_bayes_factor(r, n) == pytest.approx(expected_two_sided, abs=5e-5)
    assert mpt.correlation_bayes_factor(r, n, "greater") == pytest.approx(
        expected_greater, abs=5e-5
    )


def test_bayes_factor_does_not_overflow():
    r, n = 0.99, 100_000
    unexplained = 1 - r * r
    # For large g the integrand is a gamma kernel, whose integral is known to O(1/n²) here.
    expected_log = math.log(
        math.sqrt(n / 2 / math.pi) / (n / 2 + (n - 1) / 2 * r * r / unexplained + 0.5)
    ) - (n - 1) / 2 * math.log(unexplained)
    bayes_factor = mpt.correlation_bayes_factor(r, n)
    assert math.isfinite(bayes_factor) and bayes_factor.log == pytest.approx(expected_log, abs=1e-3)
    assert repr(bayes_factor).endswith(f"e+{int(expected_log / math.log(10))}")
    assert mpt.correlation_bayes_factor(r, n, "greater").log == pytest.approx(
        bayes_factor.log + math.log(2)
    )
    assert 0 < mpt.correlation_bayes_factor(r, n, "less") < 1e-4


def test_log_t_cdf_is_accurate_in_the_far_tail():
    for t, df in [(-45.0, 100_000), (-1e4, 200)]:
        log_density = stats.t.logpdf(t, df)
        scaled_tail_area = integrate.quad(
            lambda x, t=t, df=df, log_density=log_density: np.exp(
                stats.t.logpdf(x, df) - log_density
            ),
            2 * t,
            t,
            points=[1.01 * t],
        )[0]
        assert _compute_log_t_cdf(np.array(t), df) == pytest.approx(
            log_density + np.log(scaled_tail_area), abs=1e-6
        )


@settings(derandomize=True, deadline=None, database=None)
@given(st.floats(-0.999, 0.999), st.integers(3, 10**6))
def test_one_sided_bayes_factors_average_to_two_sided(r, n):
    one_sided_logs = [
        mpt.correlation_bayes_factor(r, n, alternative).log for alternative in ("greater", "less")
    ]
    assert np.logaddexp(*one_sided_logs) - math.log(2) == pytest.approx(
        mpt.correlation_bayes_factor(r, n).log, abs=1e-6
    )


def test_t_bayes_factor_matches_integral_of_noncentral_t():
    marginal_likelihood = integrate.quad(
        lambda d: stats.nct.pdf(3.5, 19, d * 20**0.5) * stats.cauchy.pdf(d, 0, 0.5**0.5), -1, 4
    )[0]
    assert compute_t_bayes_factor(3.5, 20) == pytest.approx(
        marginal_likelihood / stats.t.pdf(3.5, 19), rel=1e-5
    )


@pytest.mark.parametrize(
    ("method", "expected"), [("noncentral t", [0.39, 0.80]), ("exact", [0.37, 0.76])]
)
def test_correlation_power_matches_published_values(method, expected):
    actual = [
        mpt.correlation_power(r, 20, alternative="greater", method=method) for r in (0.3, 0.5)
    ]
    assert actual == pytest.approx(expected, abs=0.005)
    assert mpt.correlation_power(0, 20, method=method) == pytest.approx(0.05)
