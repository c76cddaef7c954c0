"""Compare posteriors with closed forms, numerical integration and direct draws from the prior."""

import jax
import numpy as np
import pytest
from arviz_stats.base import array_stats
from helpers.models import BINOMIAL_MODEL, fit_counts, simulate_binomial_counts
from scipy import special, stats

import mpt_nb as mpt
from mpt_nb.branches import trait
from mpt_nb.branches.base import EFFORTS, FitRequest
from mpt_nb.branches.common.correlated import compute_log_incomplete_gamma
from mpt_nb.inference.mcmc import sampler

HEADS = np.array([1, 3, 4, 4, 6, 7, 9, 10])
COUNTS = np.column_stack([HEADS, 10 - HEADS, np.full(8, 5), np.full(8, 5)])


def assert_matches_weighted_moments(row, values, weights):
    """Assert that `row.estimate` and `row.se` are the weighted mean and SD of `values`."""
    mean = np.average(values, weights=weights)
    assert row.converged
    assert row.estimate == pytest.approx(mean, abs=4 * row.mcse)
    assert row.se == pytest.approx(
        np.average((values - mean) ** 2, weights=weights) ** 0.5, rel=0.05
    )


def test_pooled_and_individual_posteriors_are_conjugate():
    priors = mpt.Priors(a={"p": 3}, b=2)
    results = fit_counts(
        BINOMIAL_MODEL, COUNTS, "bayes_pooled", "bayes_individual", priors=priors, effort="thorough"
    )
    pooled_posterior = stats.beta(3 + 44, 2 + 36)
    participant_posteriors = stats.beta(3 + HEADS, 2 + 10 - HEADS)
    pooled_row, _, mean_row, _ = results.estimates.itertuples()
    assert pooled_row.estimate == pytest.approx(pooled_posterior.mean(), abs=4 * pooled_row.mcse)
    assert (pooled_row.lower, pooled_row.upper) == pytest.approx(
        pooled_posterior.interval(0.95), abs=0.01
    )
    assert mean_row.estimate == pytest.approx(
        participant_posteriors.mean().mean(), abs=4 * mean_row.mcse
    )
    assert mean_row.se == pytest.approx(participant_posteriors.var().sum() ** 0.5 / 8, rel=0.05)
    individuals = results.individuals.query("parameter == 'p'")
    assert list(individuals["median"]) == pytest.approx(participant_posteriors.median(), abs=0.01)
    assert list(individuals.se) == pytest.approx(participant_posteriors.std(), rel=0.05)


def test_bimodal_posterior_matches_numerical_integration():
    model = mpt.read_model("one same p*p + (1-p)*(1-p)\none other 2*p*(1-p)\ntwo yes p\ntwo no 1-p")
    [row] = fit_counts(
        model, [[330, 70, 2, 1]], "bayes_individual", effort="thorough"
    ).estimates.itertuples()
    p = np.linspace(0, 1, 2001)
    assert_matches_weighted_moments(
        row, p, stats.binom.pmf(70, 400, 2 * p * (1 - p)) * p**2 * (1 - p)
    )


@pytest.mark.parametrize(
    ("priors", "low", "high", "rate"),
    [("default", 0.01, 400, 0.1), ("treebugs", 1, 400, 0.1), ("arnold2015", 1, 5000, 0)],
)
def test_beta_matches_beta_binomial_posterior(priors, low, high, rate):
    edges = np.geomspace(low, high, 301)
    a, b = np.meshgrid(*[np.sqrt(edges[1:] * edges[:-1])] * 2)
    likelihood = stats.betabinom.pmf(HEADS[:, None, None], 10, a, b).prod(axis=0)
    results = fit_counts(BINOMIAL_MODEL, COUNTS, "beta", priors=priors, effort="thorough")
    assert_matches_weighted_moments(
        results.estimates.iloc[0], a / (a + b), likelihood * a * b * np.exp(-rate * (a + b))
    )


@pytest.mark.parametrize(
    ("priors", "sigma_prior"),
    [("default", stats.halfcauchy), ("weakly_informative", stats.halfnorm)],
)
def test_uncorrelated_trait_matches_probit_normal_posterior(priors, sigma_prior):
    mu, sigma = np.meshgrid(np.linspace(-3, 3, 91), np.arange(0.025, 6, 0.05))
    z_scores = stats.norm.ppf((np.arange(200) + 0.5) / 200)
    theta = special.ndtr(mu[..., None] + sigma[..., None] * z_scores)
    weights = stats.norm.pdf(mu) * sigma_prior.pdf(sigma)
    for heads in HEADS:
        weights *= (theta**heads * (1 - theta) ** (10 - heads)).mean(axis=-1)
    results = fit_counts(
        BINOMIAL_MODEL, COUNTS, "trait_uncorrelated", priors=priors, effort="thorough"
    )
    assert_matches_weighted_moments(results.estimates.iloc[0], special.ndtr(mu), weights)
    assert_matches_weighted_moments(results.population_means.iloc[0], theta.mean(axis=-1), weights)
    sds = results.heterogeneity.query("parameter == 'p'").set_index("scale").estimate
    expected = [np.average(sd, weights=weights) for sd in (theta.std(axis=-1), sigma)]
    assert list(sds[["probability", "probit"]]) == pytest.approx(expected, rel=0.04)


@pytest.mark.parametrize("lkj", [None, 2.0])
def test_trait_posterior_equals_prior_without_trials(lkj):
    model = mpt.read_model("\n".join(f"{p} {p}1 {p}\n{p} {p}0 1-{p}" for p in "abc"))
    rng, priors = np.random.default_rng(3), mpt.Priors(lkj=lkj)
    request = FitRequest(
        model, np.zeros((2, 6), int), EFFORTS["thorough"], priors, 0.95, rng, lambda _: None
    )
    posterior = trait.fit(request).draws["posterior"]
    if lkj:
        sigma = stats.halfcauchy.rvs(size=50_000, random_state=rng)
        correlation = stats.beta(2.5, 2.5, -1, 2).rvs(50_000, random_state=rng)
    else:
        wishart_draws = stats.invwishart(4, np.eye(3)).rvs(50_000, random_state=rng)
        sigma = rng.uniform(0, 10, 50_000) * wishart_draws[:, 0, 0] ** 0.5
        correlation = (
            wishart_draws[:, 0, 1] / (wishart_draws[:, 0, 0] * wishart_draws[:, 1, 1]) ** 0.5
        )
    for mcmc_draws, prior_draws in [
        *((posterior["sigma"].values[..., k], sigma) for k in range(3)),
        *(
            (posterior["correlation"].values[..., j, k], correlation)
            for j, k in [(0, 1), (0, 2), (1, 2)]
        ),
    ]:
        for quantile_level in (0.1, 0.5, 0.9):
            is_below = 1.0 * (mcmc_draws < np.quantile(prior_draws, quantile_level))
            assert is_below.mean() == pytest.approx(
                quantile_level, abs=4 * array_stats.mcse(is_below) + 0.005
            )


def test_trait_recovers_correlated_population():
    rng, covariance = np.random.default_rng(5), [[0.36, 0.36], [0.36, 1]]
    theta = special.ndtr(rng.multivariate_normal([0.8, -0.3], covariance, 300))
    results = fit_counts(BINOMIAL_MODEL, simulate_binomial_counts(theta, 40, rng), "trait")
    for table, expected in [
        (results.estimates, special.ndtr([0.8, -0.3])),
        (results.heterogeneity.query("scale == 'probit'"), [0.6, 1]),
        (results.correlations, [0.6]),
    ]:
        assert (np.abs(table.estimate - expected) < 3 * table.se).all()
        assert (table.se < 0.06).all()


def test_diagnostics_match_returned_draws():
    results = fit_counts(BINOMIAL_MODEL, COUNTS, "beta")
    draws, [row] = results.draws("beta"), results.diagnostics.itertuples()
    estimate = draws.posterior.estimate.transpose("parameter", "chain", "draw").values
    assert row.ess == pytest.approx(array_stats.ess(estimate).min(), rel=1e-3)
    assert row.rhat == pytest.approx(array_stats.rhat(estimate).max())
    assert row.ess >= 1000 and row.rhat <= 1.01 and estimate.shape[1] == 4
    assert list(draws.participants.theta.id) == list("12345678")


def test_unconverged_fit_is_flagged_in_every_table(monkeypatch):
    monkeypatch.setattr(sampler, "MAX_TRANSITIONS_PER_EFFECTIVE_DRAW", 1)
    monkeypatch.setattr(sampler, "MAX_GROUP_RHAT", 0.9)
    results = fit_counts(BINOMIAL_MODEL, COUNTS, "trait", conditions="aaaabbbb")
    tables = {name: table for name, table in results.tables.items() if len(table)}
    assert {"estimates", "between", "correlations"} <= tables.keys()
    assert [name for name, table in tables.items() if table.converged.any()] == []
    assert "R̂ of a group estimate" in results.diagnostics.message[0]


@pytest.mark.parametrize("size", [1, 4, 9, 40, 500])
def test_log_incomplete_gamma_matches_scipy_up_to_constant(size):
    h = (size + 2) / 2
    with jax.enable_x64(True):
        for probability in (1e-9, 0.01, 0.5, 0.999, 1 - 1e-15):
            x = np.full(size, special.gammaincinv(h, probability))
            log_ratio = compute_log_incomplete_gamma(h, x) - compute_log_incomplete_gamma(
                h, x + 1e9
            )
            assert float(log_ratio[0]) == pytest.approx(np.log(probability), abs=1e-7)
