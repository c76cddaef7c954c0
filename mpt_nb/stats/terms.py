"""Contrasts as expressions whose names refer to rows of the estimates of one or more fits."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from mpt_nb.expressions.evaluation import evaluate_expression
from mpt_nb.expressions.syntax_tree import Expression
from mpt_nb.likelihoods.likelihood import COMPLEX_STEP_SIZE
from mpt_nb.models.model import Model

_POINT_COUNT = 512
_INTERIOR_POINT_COUNT = _POINT_COUNT // 4
_INTERIOR_RANGE = (0.05, 0.95)
_CORNER_MARGIN = 1e-6  # the distance of a corner point's coordinates from 0 or 1
_CONSTANCY_POINT_COUNT, _CONSTANCY_TOLERANCE = 3, 1e-12
_SIGN_TOLERANCE = 1e-9


class Hypothesis(NamedTuple):
    """The null hypothesis `expression` = `null_value`.

    The alternative is two-sided if `direction` is 0, greater if it is 1, and less if it is −1.
    """

    expression: Expression
    null_value: float = 0.0
    direction: int = 0


class ContrastTerm(NamedTuple):
    """The binding of one name in each of several contrasts.

    Its value is `offset` + `weight` × the sum of the `rows` of the estimates of the fit with the
    index `source`.
    """

    source: int
    rows: Int[np.ndarray, "entry contrast"]
    weight: float = 1.0
    offset: float = 0.0

    def compute_value(self, arrays: Sequence[np.ndarray]) -> Float[np.ndarray, "contrast ..."]:
        return self.offset + self.weight * arrays[self.source][self.rows].sum(axis=0)


ContrastTerms = Mapping[str, ContrastTerm]


def evaluate_terms(
    expression: Expression, terms: ContrastTerms, arrays: Sequence[np.ndarray]
) -> Any:
    """Return the value of each contrast. `arrays` holds each fit's estimates, by row."""
    return evaluate_expression(
        expression, {name: term.compute_value(arrays) for name, term in terms.items()}
    )


def compute_derivatives(
    expression: Expression, values: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Return the partial derivative of `expression` with respect to each name, at `values`.

    The method is complex-step differentiation (Squire & Trapp, 1998).
    """
    return {
        name: np.imag(
            evaluate_expression(expression, {**values, name: value + COMPLEX_STEP_SIZE * 1j})
        )
        / COMPLEX_STEP_SIZE
        for name, value in values.items()
    }


def is_constant(expression: Expression, terms: ContrastTerms, models: Sequence[Model]) -> bool:
    """Return whether `expression` is constant under the restrictions of `models`."""
    values = _evaluate_at_test_points(expression, terms, models)
    return bool(np.ptp(values[:, :_CONSTANCY_POINT_COUNT]) < _CONSTANCY_TOLERANCE)


def has_forced_sign(
    hypothesis: Hypothesis, terms: ContrastTerms, models: Sequence[Model]
) -> Bool[np.ndarray, " contrast"]:
    """Return whether the restrictions of `models` imply the sign of contrast − null value."""
    values = _evaluate_at_test_points(hypothesis.expression, terms, models) - hypothesis.null_value
    return ~((values > _SIGN_TOLERANCE).any(axis=1) & (values < -_SIGN_TOLERANCE).any(axis=1))


def _evaluate_at_test_points(
    expression: Expression, terms: ContrastTerms, models: Sequence[Model]
) -> Float[np.ndarray, "contrast point"]:
    row_count = 1 + max(int(term.rows.max(initial=0)) for term in terms.values())
    points = [
        _sample_test_points(model, source, -(-row_count // len(model.parameters)))
        for source, model in enumerate(models)
    ]
    return evaluate_terms(expression, terms, points)


@lru_cache(maxsize=32)
def _sample_test_points(
    model: Model, source: int, block_count: int
) -> Float[np.ndarray, "row point"]:
    """Return points of the restricted parameter space, for each of `block_count` conditions.

    A quarter are in the interior and the rest near corners. The probability that an auxiliary
    parameter is near 1 varies between the corner points, so that they include the extremes of long
    sequences of order restrictions.
    """
    rng = np.random.default_rng(source)
    shape = (len(model.parameters), block_count, _POINT_COUNT)
    # The thresholds exceed [0, 1], so that some points have all coordinates at the same bound.
    is_near_one = rng.random(shape) < rng.random(_POINT_COUNT) * 1.2 - 0.1
    auxiliary_parameters = np.where(is_near_one, 1 - _CORNER_MARGIN, _CORNER_MARGIN)
    auxiliary_parameters[..., :_INTERIOR_POINT_COUNT] = rng.uniform(
        *_INTERIOR_RANGE, (*shape[:2], _INTERIOR_POINT_COUNT)
    )
    return model.order.to_parameters(auxiliary_parameters).swapaxes(0, 1).reshape(-1, _POINT_COUNT)
