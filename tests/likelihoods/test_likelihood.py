import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import mpt_nb as mpt
from mpt_nb.inference.mcmc import populations
from mpt_nb.likelihoods import likelihood, links
from mpt_nb.likelihoods.model_arrays import build_model_arrays, build_padded_arrays
from mpt_nb.likelihoods.padding import pad_array

quick_settings = settings(max_examples=50, deadline=None, derandomize=True)
leaf_strategy = st.sampled_from(["x", "y", "z"])
subtree_strategy = st.recursive(
    leaf_strategy,
    lambda subtree: st.tuples(st.sampled_from("abc"), subtree, subtree),
    max_leaves=12,
)
tree_strategy = st.tuples(st.just("a"), st.just("w"), subtree_strategy)


def list_paths(tree, prefix=()):
    if isinstance(tree, str):
        return [(tree, prefix)]
    name, success_subtree, failure_subtree = tree
    return list_paths(success_subtree, (*prefix, (name, True))) + list_paths(
        failure_subtree, (*prefix, (name, False))
    )


def build_model(tree):
    lines = [
        f"tree {leaf} "
        + "*".join(name if is_success else f"(1-{name})" for name, is_success in steps)
        for leaf, steps in list_paths(tree)
    ]
    return mpt.read_model("\n".join(lines))


def sum_path_probabilities(tree, model, theta):
    category_probabilities = dict.fromkeys(model.categories, 0)
    values = dict(zip(model.parameters, theta, strict=True))
    for leaf, steps in list_paths(tree):
        category_probabilities[leaf] += np.prod(
            [values[n] if is_success else 1 - values[n] for n, is_success in steps]
        )
    return np.array(list(category_probabilities.values()))


@quick_settings
@given(tree_strategy, st.integers(0, 2**32))
def test_probabilities_and_gradient_match_path_enumeration(tree, seed):
    model, rng = build_model(tree), np.random.default_rng(seed)
    parameter_count, category_count = len(model.parameters), len(model.categories)
    theta, counts = rng.uniform(0.05, 0.95, parameter_count), rng.integers(0, 9, category_count)
    steps = theta + 1e-20j * np.eye(parameter_count)
    expected_gradient = [
        (counts @ np.log(sum_path_probabilities(tree, model, step))).imag * 1e20 for step in steps
    ]
    for arrays in (build_model_arrays(model), build_padded_arrays(model)):
        point = pad_array(theta[:, None], (arrays.parameter_count, 1), 0.3)
        batched_counts = pad_array(counts[:, None], (len(arrays.weights), 1))
        category_probabilities, successes, failures = likelihood.compute_expected_counts(
            arrays, batched_counts, point, 1 - point
        )
        assert category_probabilities[:category_count, 0] == pytest.approx(
            sum_path_probabilities(tree, model, theta)
        )
        assert category_probabilities.sum() == pytest.approx(1)
        gradient = (successes / point - failures / (1 - point))[:, 0]
        assert gradient == pytest.approx(
            [*expected_gradient, *[0] * (arrays.parameter_count - parameter_count)], abs=1e-9
        )


@pytest.mark.parametrize(
    ("link", "distribution"), [(links.probit, stats.norm), (links.logit, stats.logistic)]
)
def test_link_is_accurate_in_both_tails(link, distribution):
    latent_values = np.array([-30, -8, -1, 0, 0.5, 9, 30.0])
    with jax.enable_x64(True):
        (theta, theta_complement), (derivative, _) = jax.jvp(link, (latent_values,), (np.ones(7),))
    np.testing.assert_allclose(theta, distribution.cdf(latent_values), rtol=1e-11)
    np.testing.assert_allclose(theta_complement, distribution.sf(latent_values), rtol=1e-11)
    np.testing.assert_allclose(derivative, distribution.pdf(latent_values), rtol=1e-11)


def test_log_beta_matches_scipy():
    alpha, beta = 10 ** np.random.default_rng(0).uniform(-4, 4, (2, 500))
    with jax.enable_x64(True):
        actual = populations.compute_log_beta(alpha, beta)
    np.testing.assert_allclose(actual, special.betaln(alpha, beta), rtol=0, atol=1e-9)


MU, CHOLESKY_FACTOR = (
    np.array([0.3, -1, 0.8]),
    np.array([[0.7, 0, 0], [-0.4, 1.3, 0], [0.2, 0.5, 0.3]]),
)
ALPHA, BETA = np.array([0.4, 3, 60]), np.array([0.7, 0.5, 20])
POPULATIONS = {
    "normal": (
        populations.NormalPopulation(MU[:, None, None], np.diag(CHOLESKY_FACTOR)[:, None]),
        lambda z, _: stats.norm(MU, np.diag(CHOLESKY_FACTOR)).logpdf(z).sum(),
    ),
    "multivariate normal": (
        populations.MultivariateNormalPopulation(MU[:, None, None], CHOLESKY_FACTOR[..., None]),
        lambda z, _: stats.multivariate_normal(MU, CHOLESKY_FACTOR @ CHOLESKY_FACTOR.T).logpdf(z),
    ),
    "beta": (
        populations.BetaPopulation(ALPHA[:, None], BETA[:, None]),
        lambda _, theta: stats.beta(ALPHA, BETA).logpdf(theta).sum(),
    ),
}


@pytest.mark.parametrize("name", POPULATIONS)
def test_partial_noncentering_preserves_population_density(name):
    population, log_density = POPULATIONS[name]
    rng, constant = np.random.default_rng(1), 0 if name == "beta" else 1.5 * np.log(2 * np.pi)

    def transform_participant(standardized_coordinates, approximation):
        latent_values, density = population.transform_and_log_prob(
            approximation, standardized_coordinates[:, None, None]
        )
        theta = population.apply_link(latent_values)[0]
        return jnp.ravel(theta if name == "beta" else latent_values), (
            latent_values,
            theta,
            density,
        )

    differentiate = jax.jit(jax.jacrev(transform_participant, has_aux=True))
    for _ in range(5):
        approximation = populations.GaussianApproximation(
            rng.exponential(3, (3, 1, 1)), rng.normal(size=(3, 1, 1))
        )
        with jax.enable_x64(True):
            derivatives = differentiate(rng.normal(size=3), approximation)
        jacobian, (latent_values, theta, density) = jax.tree.map(np.asarray, derivatives)
        expected = (
            log_density(latent_values.ravel(), theta.ravel()) + np.linalg.slogdet(jacobian)[1]
        )
        assert density.sum() - constant == pytest.approx(expected, abs=1e-7)
