"""The jaxtyping annotations of the likelihood and optimizer functions, checked at run time."""

import functools
import inspect

import jax
import numpy as np
import pytest
from beartype import beartype
from jaxtyping import AbstractArray, TypeCheckError, jaxtyped

import mpt_nb as mpt
from mpt_nb.inference.optimization import (
    bfgs,
    constrained,
    covariance,
    local_search,
    mixture_em,
    multistart,
    profile,
)
from mpt_nb.likelihoods import likelihood, links, model_arrays

MODULES = (
    *(likelihood, links, model_arrays),
    *(bfgs, local_search, constrained, covariance, multistart, mixture_em, profile),
)
# Padding changes every axis: 3 parameters become 4, and 6 categories become 8.
MODEL = mpt.read_model("""
    old hit        D + (1 - D) * g
    old miss       (1 - D) * (1 - g)
    new false      (1 - D) * g
    new rejection  D + (1 - D) * (1 - g)
    coin heads     p
    coin tails     1 - p
""")
COUNTS = np.random.default_rng(0).integers(5, 15, (7, 6)) * [3, 1, 1, 3, 1, 1]


def add_shape_checks(function, called_functions):
    """Wrap `function` to check its arguments, its result and the fields of a NamedTuple result."""

    @jaxtyped(typechecker=beartype)
    @functools.wraps(function)
    def call_with_checks(*args, **kwargs):
        called_functions.add(function)
        result = function(*args, **kwargs)
        for field in getattr(result, "_fields", ()):
            annotation = type(result).__annotations__[field]
            if inspect.isclass(annotation) and issubclass(annotation, AbstractArray):
                assert isinstance(getattr(result, field), annotation), (function, field)
        return result

    return call_with_checks


@pytest.fixture
def checked_calls(monkeypatch):
    """Add shape checks to the functions of `MODULES`, and return the set of those called."""
    module_names = {module.__name__ for module in MODULES}
    called_functions = set()
    for module in MODULES:
        for name, value in list(vars(module).items()):
            if inspect.isfunction(value) and value.__module__ in module_names:
                monkeypatch.setattr(module, name, add_shape_checks(value, called_functions))
    return called_functions


def test_shape_mismatch_raises_type_check_error(checked_calls):
    theta = np.full((3, 5), 0.5)
    with pytest.raises(TypeCheckError):
        likelihood.compute_expected_counts(
            model_arrays.build_model_arrays(MODEL), COUNTS.T, theta, 1 - theta
        )


def test_likelihood_shapes_match_annotations(checked_calls):
    arrays = model_arrays.build_padded_arrays(MODEL)
    counts = model_arrays.build_padded_counts(arrays, COUNTS)
    theta = np.full((4, 32), 0.4)
    likelihood.compute_score_and_information(arrays, counts, theta)
    with jax.enable_x64(True):
        jax.eval_shape(
            lambda latent_values: links.compute_participant_log_likelihood(
                arrays, counts, latent_values, links.probit
            ),
            theta.reshape(4, 2, 16),
        )
    assert inspect.unwrap(likelihood.compute_category_probabilities) in checked_calls


def test_multistart_shapes_match_annotations(checked_calls):
    arrays, rows = model_arrays.build_padded_arrays(MODEL), np.arange(3)
    counts = model_arrays.to_batched_counts(arrays, COUNTS)
    estimates = multistart.maximize_globally(arrays, counts, 3, 5)
    assert multistart.find_identified_parameters(arrays, counts, estimates, rows).all()
    profile.compute_profile_limits(arrays, counts, estimates, rows, 1.96, 2)
    multistart.maximize_simulated_likelihoods(arrays, counts, np.zeros(7), np.zeros(7, dtype=int))
    # A cached compilation skips tracing, so the compiled search is traced explicitly.
    arguments = (counts, estimates.theta, estimates.theta > 0, 1e-8, local_search._STAGES[0])
    with jax.enable_x64(True):
        jax.eval_shape(local_search.run_search_stage, arrays, *arguments)
    assert inspect.unwrap(bfgs.take_step) in checked_calls


def test_constrained_search_shapes_match_annotations(checked_calls):
    def evaluate_first_parameter(theta, _problem_indices):
        return theta[0], np.eye(3)[:, :1] * np.ones_like(theta)

    estimates = np.full((3, 7), np.nan)
    problems = constrained.ProfileProblems(
        model_arrays.build_model_arrays(MODEL),
        COUNTS.T.astype(float),
        estimates,
        evaluate_first_parameter,
        2,
    )
    assert problems.compute_delta_g_squared(0.5).shape == (7,)
    assert problems.compute_limits(1.96).shape == (2, 7)
    assert inspect.unwrap(constrained._initialize_searches) in checked_calls


def test_mixture_shapes_match_annotations(checked_calls):
    arrays = model_arrays.build_model_arrays(MODEL)
    counts = COUNTS * np.where(np.arange(7)[:, None] < 3, [1, 1, 1, 1, 9, 1], 1)
    estimates = mixture_em.fit_mixture(arrays, counts, 2, np.random.default_rng(0), lambda: None)
    factor = mixture_em.compute_mixture_covariance_factor(arrays, counts, estimates, np.matmul)
    assert factor.shape == (3, 7)
    assert inspect.unwrap(covariance.factor_inverse_information) in checked_calls
