import numpy as np
import pytest
from arviz_stats.base import array_stats
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

from mpt_nb.inference.mcmc import convergence


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 2**32),
    length=st.integers(200, 601),
    autocorrelation=st.floats(-0.8, 0.9),
    offset=st.sampled_from([0, 0.3, 3]),
    decimals=st.sampled_from([0, 2, 15]),
)
def test_diagnostics_match_arviz(seed, length, autocorrelation, offset, decimals):
    noise = np.random.default_rng(seed).standard_t(4, (3, 4, length))
    draws = signal.lfilter([1], [1, -autocorrelation], noise).round(decimals)
    draws[:, 0] += offset
    assert convergence.compute_rhat(draws) == pytest.approx(array_stats.rhat(draws), rel=1e-9)
    assert convergence.compute_bulk_ess(draws) == pytest.approx(array_stats.ess(draws), rel=1e-3)
    assert convergence.compute_mcse(draws) == pytest.approx(array_stats.mcse(draws), rel=1e-3)


def test_ess_of_autoregression_matches_closed_form():
    draws = signal.lfilter([1], [1, -0.6], np.random.default_rng(0).normal(size=(1, 4, 20_000)))
    assert convergence.compute_bulk_ess(draws) == pytest.approx(80_000 * 0.4 / 1.6, rel=0.05)


def test_constant_chains_fail_convergence_criteria():
    for draws in (np.zeros((1, 4, 100)), np.arange(4.0)[None, :, None] * np.ones(100)):
        assert not convergence.compute_rhat(draws)[0] <= 1.05
        assert not convergence.compute_bulk_ess(draws)[0] >= 100
