"""Likelihood-ratio tests and profile-likelihood intervals of contrasts between pooled ML fits.

The statistic is ΔG² (Wilks, 1938), and the intervals invert its test (Venzon & Moolgavkar, 1988).
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Num

from mpt_nb.expressions.evaluation import evaluate_expression
from mpt_nb.expressions.syntax_tree import Expression
from mpt_nb.inference.optimization.constrained import ParameterFunction, ProfileProblems
from mpt_nb.likelihoods.likelihood import COMPLEX_STEP_SIZE
from mpt_nb.likelihoods.model_arrays import build_auxiliary_arrays, concatenate_model_arrays
from mpt_nb.models.decomposition import split_independent_parts
from mpt_nb.models.model import Model
from mpt_nb.stats.terms import ContrastTerms, Hypothesis, compute_derivatives

_MAX_HESSIAN_ENTRIES = 2**19  # summed over the problems of one chunk
# Local maxima are most common if a count is below `_MIN_DENSE_COUNT`, so more starts are used.
_START_COUNT, _SPARSE_START_COUNT, _MIN_DENSE_COUNT = 5, 25, 5


class PooledFit(NamedTuple):
    """The maximum-likelihood estimate `theta` of `model` for the summed `counts`."""

    model: Model
    counts: Num[np.ndarray, " category"]
    theta: Float[np.ndarray, " parameter"]


class _ContrastProblem(NamedTuple):
    """One contrast, restricted to the independent submodels that it involves.

    The value of each term is `weights` @ `theta` + `offsets`.
    """

    contrast_index: int
    counts: Num[np.ndarray, " category"]
    theta: Float[np.ndarray, " parameter"]
    weights: Float[np.ndarray, "term parameter"]
    offsets: Float[np.ndarray, " term"]


def profile_contrasts(
    hypothesis: Hypothesis,
    batches: Sequence[tuple[ContrastTerms, Sequence[PooledFit]]],
    critical_z: float | None,
) -> Float[np.ndarray, "3 contrast"]:
    """Return ΔG² and the lower and upper limits of the contrasts of all `batches`, in order.

    The interval is the set of null values with √ΔG² ≤ `critical_z`. If `critical_z` is None, the
    limits are NaN.
    """
    problems_by_key: dict[tuple[tuple[Model, ...], int], list[_ContrastProblem]] = defaultdict(list)
    for contrast_index, (models, arrays) in enumerate(
        problem_data for batch in batches for problem_data in _iter_problems(*batch)
    ):
        problem = _ContrastProblem(contrast_index, *arrays)
        is_sparse = problem.counts.min() < _MIN_DENSE_COUNT
        problems_by_key[models, _SPARSE_START_COUNT if is_sparse else _START_COUNT].append(problem)
    result = np.full((3, sum(map(len, problems_by_key.values()))), np.nan)
    for (models, start_count), problems in problems_by_key.items():
        model_arrays = concatenate_model_arrays([build_auxiliary_arrays(model) for model in models])
        chunk_size = max(
            1, _MAX_HESSIAN_ENTRIES // (2 * start_count * model_arrays.parameter_count**2)
        )
        for start in range(0, len(problems), chunk_size):
            contrast_indices, counts, theta, weights, offsets = (
                np.stack(arrays, axis=-1)
                for arrays in zip(*problems[start : start + chunk_size], strict=True)
            )
            function = _build_contrast_function(
                hypothesis.expression, list(batches[0][0]), models, weights, offsets
            )
            parts = zip(models, _split_by_model(theta, models), strict=True)
            auxiliary_parameters = np.vstack(
                [model.order.to_auxiliary(part) for model, part in parts]
            )
            profile = ProfileProblems(
                model_arrays, counts.astype(float), auxiliary_parameters, function, start_count
            )
            result[0, contrast_indices] = profile.compute_delta_g_squared(hypothesis.null_value)
            if critical_z is not None:
                result[1:, contrast_indices] = profile.compute_limits(critical_z)
    if critical_z is not None:
        # The interval must contain a null value that the test does not reject.
        extended_limits = np.where(result[0] <= critical_z**2, hypothesis.null_value, result[1:])
        result[1:] = (
            np.minimum(result[1], extended_limits[0]),
            np.maximum(result[2], extended_limits[1]),
        )
    return result


def _iter_problems(
    terms: ContrastTerms, fits: Sequence[PooledFit]
) -> Iterator[tuple[tuple[Model, ...], tuple[np.ndarray, ...]]]:
    """Yield each contrast's models, and the arrays of its `_ContrastProblem`."""
    offsets = np.array([term.offset for term in terms.values()])
    for contrast_index in range(next(iter(terms.values())).rows.shape[1]):
        weights = [np.zeros((len(terms), len(fit.theta))) for fit in fits]
        for index, term in enumerate(terms.values()):
            np.add.at(weights[term.source][index], term.rows[:, contrast_index], term.weight)
        parts = [
            (model, fit.counts[categories], fit.theta[rows], fit_weights[:, rows])
            for fit, fit_weights in zip(fits, weights, strict=True)
            for model, rows, categories in split_independent_parts(fit.model)
            if fit_weights[:, rows].any()
        ]
        models, *arrays = zip(*parts, strict=True)
        yield models, (*(np.concatenate(array, axis=-1) for array in arrays), offsets)


def _split_by_model(array: np.ndarray, models: Sequence[Model]) -> list[np.ndarray]:
    """Split the first axis of `array` into views of the parameters of each of `models`."""
    return np.split(array, np.cumsum([len(model.parameters) for model in models[:-1]], dtype=int))


def _build_contrast_function(
    expression: Expression,
    names: Sequence[str],
    models: Sequence[Model],
    weights: Float[np.ndarray, "term parameter problem"],
    offsets: Float[np.ndarray, "term problem"],
) -> ParameterFunction:
    """Return a function from the auxiliary parameters of `models` to the contrast and gradient."""
    has_order = any(model.order for model in models)

    def evaluate_contrast(
        auxiliary_parameters: np.ndarray, problem_indices: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        theta, problem_weights = auxiliary_parameters, weights[..., problem_indices]
        if has_order:
            parts = list(zip(models, _split_by_model(auxiliary_parameters, models), strict=True))
            theta = np.vstack([model.order.to_parameters(part) for model, part in parts])
        term_values = (problem_weights * theta).sum(axis=1) + offsets[:, problem_indices]
        values = dict(zip(names, term_values, strict=True))
        derivatives = np.array(list(compute_derivatives(expression, values).values()))
        gradient = (derivatives[:, None] * problem_weights).sum(axis=0)
        if has_order:
            # Apply the chain rule through each order transform, in place.
            for (model, part), block in zip(parts, _split_by_model(gradient, models), strict=True):
                perturbed = part[:, None] + COMPLEX_STEP_SIZE * 1j * np.eye(len(part))[..., None]
                jacobian = model.order.to_parameters(perturbed).imag / COMPLEX_STEP_SIZE
                block[:] = (jacobian * block[:, None]).sum(axis=0)
        return evaluate_expression(expression, values), gradient

    return evaluate_contrast
