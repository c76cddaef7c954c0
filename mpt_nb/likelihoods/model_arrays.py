"""Conversion of a `Model` and its counts to the arrays that the likelihood takes.

A compiled function is specific to its array shapes. The padded shapes are rounded up from those of
the unrestricted equations, so one compilation serves every restriction of a model.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from jaxtyping import Float, Real
from scipy.linalg import block_diag

from mpt_nb.likelihoods.likelihood import ModelArrays
from mpt_nb.likelihoods.padding import pad_array, round_up, round_up_participant_count
from mpt_nb.models.model import Model
from mpt_nb.models.order_transform import OrderBound, OrderTransform
from mpt_nb.models.paths import Paths

# Padded sizes are multiples of these.
_PARAMETER_MULTIPLE, _CATEGORY_MULTIPLE, _MONOMIAL_MULTIPLE, _DEPTH_MULTIPLE = 2, 4, 4, 2


def to_batched_counts(
    model_arrays: ModelArrays, counts: Real[np.ndarray, "participant category"]
) -> Float[np.ndarray, "padded_category participant"]:
    """Return `counts` as floats, transposed and zero-padded to the categories of `model_arrays`."""
    return pad_array(counts.T.astype(float), (len(model_arrays.weights), len(counts)))


def build_padded_counts(
    model_arrays: ModelArrays, counts: Real[np.ndarray, "participant category"]
) -> Float[np.ndarray, "padded_category padded_participant"]:
    """Return `to_batched_counts`, with additional participants whose counts are 0."""
    return pad_array(
        to_batched_counts(model_arrays, counts),
        (len(model_arrays.weights), round_up_participant_count(len(counts))),
    )


@lru_cache(maxsize=16)
def build_model_arrays(model: Model) -> ModelArrays:
    """Return the model's arrays in terms of θ, without padding."""
    return _build_from_paths(model.paths, len(model.categories))


@lru_cache(maxsize=16)
def build_auxiliary_arrays(model: Model) -> ModelArrays:
    """Return the unpadded arrays in terms of the auxiliary parameters of the order restrictions.

    Without order restrictions, the auxiliary parameters are θ.
    """
    return _build_from_paths(model.order.rewrite_paths(model.paths), len(model.categories))


@lru_cache(maxsize=16)
def build_padded_arrays(model: Model) -> ModelArrays:
    """Return `build_auxiliary_arrays(model)`, padded for compiled functions.

    The added parameters have no effect, and the added categories have probability 0.
    """
    return _pad_to_common_shape([build_auxiliary_arrays(model)], model)[0]


@lru_cache(maxsize=4)
def build_reparameterized_arrays(model: Model) -> list[tuple[int, OrderTransform, ModelArrays]]:
    """Return reparameterizations for the parameters that depend on several auxiliary parameters.

    Each entry holds the parameter's index, an order transform in which that parameter depends on
    a single auxiliary parameter, and the padded arrays. A parameter without such a transform
    is omitted.
    """
    orders = {
        row: model.order.reparameterize_at(model.parameters[row])
        for row in model.order.dependent_indices
    }
    available_orders = {row: order for row, order in orders.items() if order is not None}
    unpadded = [
        _build_from_paths(order.rewrite_paths(model.paths), len(model.categories))
        for order in available_orders.values()
    ]
    return list(
        zip(
            available_orders,
            available_orders.values(),
            _pad_to_common_shape(unpadded, model),
            strict=True,
        )
    )


def build_ordered_prior_arrays(model: Model) -> ModelArrays:
    """Return the factors of an order-restricted beta prior, as polynomials.

    The variables are the auxiliary parameters. The rows are θ for each of
    `model.order.ordered_indices`, then 1 − θ for each, and then the width of each step's range. The
    product of those widths is the Jacobian determinant of the transform.
    """
    order, indices = model.order, model.order.ordered_indices
    exponents = np.eye(len(model.parameters), dtype=int)[indices]
    rows = np.arange(2 * len(indices))
    paths = Paths(
        rows,
        np.ones(len(rows)),
        np.vstack([exponents, 0 * exponents]),
        np.vstack([0 * exponents, exponents]),
    )
    model_arrays = _build_from_paths(order.rewrite_paths(paths), len(rows))
    names = [model.parameters[index] for index in indices]
    theta, complement = (
        dict(zip(names, half, strict=True)) for half in np.split(model_arrays.weights, 2)
    )

    def get_weights(bound: OrderBound) -> np.ndarray:
        if isinstance(bound, str):
            return theta[bound]
        return bound * (theta[names[0]] + complement[names[0]])

    widths = [
        complement[lower]
        if upper == 1.0 and isinstance(lower, str)
        else get_weights(upper) - get_weights(lower)
        for _, lower, upper in order.steps
    ]
    shape = (build_padded_arrays(model).parameter_count, model_arrays.powers.shape[1])
    powers = np.vstack([pad_array(half, shape) for half in np.split(model_arrays.powers, 2)])
    return _build_from_powers(
        powers, np.vstack([model_arrays.weights, *widths]), len(model_arrays.factors)
    )


def concatenate_model_arrays(parts: Sequence[ModelArrays]) -> ModelArrays:
    """Return one model with the parameters and the categories of each of `parts` in turn."""
    halves = zip(*(np.split(model_arrays.powers, 2) for model_arrays in parts), strict=True)
    return _build_from_powers(
        np.vstack([block_diag(*half) for half in halves]),
        block_diag(*(model_arrays.weights for model_arrays in parts)),
        max(len(model_arrays.factors) for model_arrays in parts),
    )


def _build_from_paths(paths: Paths, category_count: int) -> ModelArrays:
    powers, monomial_indices = np.unique(
        np.hstack([paths.successes, paths.failures]), axis=0, return_inverse=True
    )
    weights = np.zeros((category_count, len(powers)))
    np.add.at(weights, (paths.category, monomial_indices), paths.constant)
    return _build_from_powers(powers.T.astype(float), weights, int(powers.sum(axis=1).max()))


def _pad_to_common_shape(parameterizations: list[ModelArrays], model: Model) -> list[ModelArrays]:
    """Pad `parameterizations` of `model` to one shape, which also fits the unrestricted model."""
    all_arrays = [build_model_arrays(model.unrestricted), *parameterizations]
    parameter_count = round_up(all_arrays[0].parameter_count, _PARAMETER_MULTIPLE)
    monomial_count = round_up(
        max(model_arrays.weights.shape[1] for model_arrays in all_arrays), _MONOMIAL_MULTIPLE
    )
    depth = round_up(max(len(model_arrays.factors) for model_arrays in all_arrays), _DEPTH_MULTIPLE)
    return [
        _build_from_powers(
            np.vstack(
                [
                    pad_array(half, (parameter_count, monomial_count))
                    for half in np.split(model_arrays.powers, 2)
                ]
            ),
            pad_array(
                model_arrays.weights,
                (round_up(len(model.categories), _CATEGORY_MULTIPLE), monomial_count),
            ),
            depth,
        )
        for model_arrays in parameterizations
    ]


def _build_from_powers(powers: np.ndarray, weights: np.ndarray, depth: int) -> ModelArrays:
    # Factor k of a monomial is the first row at which its running total of powers exceeds k.
    # Past its last factor that is the row after the powers, which holds ones.
    cumulative_powers = np.cumsum(powers, axis=0)
    factors = np.stack([(cumulative_powers <= k).sum(axis=0) for k in range(max(depth, 1))])
    return ModelArrays(factors.astype(np.int32), weights, powers)
