"""Hierarchical posteriors in which participants have several modes."""

import numpy as np
import pytest
from helpers.models import fit_counts
from helpers.studies import read_study
from scipy import special, stats

import mpt_nb as mpt
from mpt_nb.inference.mcmc import sampler

# The second tree is symmetric in p and 1 − p, and its many trials separate the two modes.
MIRRORED = mpt.read_model("""
    one heads  p
    one tails  1 - p
    two same   p*p + (1-p)*(1-p)
    two other  2*p*(1-p)
""")
BIMODAL = [[1, 0, 300, 100], [2, 1, 320, 80], [0, 1, 340, 60], [2, 0, 280, 120]]
COUNTS = np.array([*BIMODAL, *([heads, 50 - heads, 0, 0] for heads in (8, 20, 30, 35, 45))])


def integrate_posterior(branch):
    """Return the group estimate and each participant's probability of p > .5, by quadrature."""
    edges = np.linspace(0, 1, 601)
    theta = (edges[1:] + edges[:-1]) / 2
    probabilities = [theta, 1 - theta, theta**2 + (1 - theta) ** 2, 2 * theta * (1 - theta)]
    likelihoods = np.exp(COUNTS @ np.log(probabilities))
    first_levels, second_levels = np.reshape(
        np.meshgrid(*[(np.arange(80) + 0.5) / 80] * 2), (2, -1, 1)
    )
    if branch == "beta":
        alpha, beta = (
            stats.gamma.ppf(levels, 2, scale=5) for levels in (first_levels, second_levels)
        )
        estimates, cdf = alpha / (alpha + beta), special.betainc(alpha, beta, edges)
    else:
        mu, sigma = special.ndtri(first_levels), stats.halfnorm.ppf(second_levels)
        estimates, cdf = first_levels, special.ndtr((special.ndtri(edges) - mu) / sigma)
    marginals = np.diff(cdf) @ likelihoods.T + 1e-300
    upper_marginals = np.diff(cdf) @ (likelihoods * (theta > 0.5)).T
    weights = special.softmax(np.log(marginals).sum(axis=1))
    return weights @ estimates[:, 0], weights @ (upper_marginals / marginals)


@pytest.mark.parametrize(
    "branch",
    [
        "trait_uncorrelated",
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("beta", "trait")),
    ],
)
def test_mode_weights_match_quadrature(branch):
    results = fit_counts(MIRRORED, COUNTS, branch, priors="weakly_informative", effort="quick")
    estimate, weights = integrate_posterior(branch)
    [row] = results.estimates.itertuples()
    assert row.converged
    assert row.estimate == pytest.approx(estimate, abs=4 * row.mcse)
    theta = results.draws(branch).participants.theta.values[..., 0]
    assert (theta > 0.5).mean(axis=(0, 1)) == pytest.approx(weights, abs=0.08)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_chains_stuck_in_different_modes_are_reported(seed, monkeypatch):
    """All 30 participants are near .85, or all are near .15, and none can switch modes alone."""
    monkeypatch.setattr(sampler, "MAX_TRANSITIONS_PER_EFFECTIVE_DRAW", 2)
    counts = [[0, 0, 300 + index % 9, 100] for index in range(30)]
    results = fit_counts(MIRRORED, counts, "trait_uncorrelated", effort="quick", seed=seed)
    [row] = results.diagnostics.itertuples()
    assert not row.converged
    assert "several modes for 30 of 30 participants" in row.message


@pytest.mark.slow
def test_seeds_agree_on_broeder_2013():
    study = read_study("broeder2013")
    tables = [
        mpt.multiverse(*study, branches="trait_uncorrelated", seed=seed, progress=False).estimates
        for seed in range(1, 13)
    ]
    converged = np.array([table[["estimate", "se"]] for table in tables if table.converged.all()])
    assert len(converged) >= 9
    assert (np.ptp(converged[..., 0], axis=0) <= 0.35 * converged[..., 1].min(axis=0)).all()
    assert tables[0].set_index("parameter").estimate["g"] == pytest.approx(0.246, abs=0.2 * 0.037)
