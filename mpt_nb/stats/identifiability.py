"""Local identifiability by the rank of the Jacobian, and degrees of freedom.

See Bamber and van Santen (1985), and Schmittmann et al. (2010) for multinomial processing trees.
"""

from functools import lru_cache
from itertools import compress
from typing import Protocol

import numpy as np
from jaxtyping import Bool, Int

from mpt_nb.errors import InputError
from mpt_nb.likelihoods.likelihood import COMPLEX_STEP_SIZE
from mpt_nb.models.conditions import BetweenDesign, group_conditions
from mpt_nb.models.model import Model
from mpt_nb.stats import multinomial
from mpt_nb.utils.formatting import format_count, format_list, quote_value

_TEST_POINT_COUNT = 3
_TEST_POINT_RANGE = (0.25, 0.75)
_RANK_TOLERANCE = 1e-10  # relative to the largest singular value
_NULL_SPACE_TOLERANCE = 1e-6  # of the norm of a parameter's component in the null space


class _CountsByCondition(Protocol):
    """The attributes of `Data` that the test needs. Importing `Data` would import pandas."""

    @property
    def counts(self) -> np.ndarray: ...
    @property
    def between_design(self) -> BetweenDesign: ...
    @property
    def condition_of_participant(self) -> tuple[str, ...]: ...


def check_identified(model: Model, data: _CountsByCondition | None = None) -> None:
    """Raise an `InputError` that names the unidentified parameters of `model`, if there are any.

    The test is the rank of the Jacobian of the category probabilities at random parameter values.
    If `data` is passed, each condition is tested on the trees that have trials in it.
    Restrictions that name conditions are applied only if `data` is passed.
    """
    if data is None or not model.about_conditions:
        _check_full_rank(model, "")
    if data is None:
        return
    for group in group_conditions(model, data.between_design):
        condition_names = " and ".join(map(quote_value, group.conditions))
        location = f" in condition {condition_names}" if len(data.between_design.levels) > 1 else ""
        _check_full_rank(group.model, location)
        summed_counts = group.expand_counts(data.counts, data.condition_of_participant).sum(axis=0)
        tree_mask = tuple(_get_nonempty_tree_mask(group.model, summed_counts).tolist())
        _, unidentified_parameters = _compute_rank_in_trees(group.model, tree_mask)
        if unidentified_parameters:
            empty_trees = (
                quote_value(tree)
                for tree, has_trials in zip(group.model.trees, tree_mask, strict=True)
                if not has_trials
            )
            raise InputError(
                f"The model is not identified{location or ' by the data'}: no participant has "
                f"trials in {format_list(empty_trees)}, so the data do not identify "
                f"{format_list(unidentified_parameters)}. Restrict these parameters, or exclude "
                "the participants concerned."
            )


def _check_full_rank(model: Model, location: str) -> None:
    """Raise `InputError` if the Jacobian is rank-deficient. `location` is for the message."""
    rank, unidentified_parameters = compute_jacobian_rank(model)
    if unidentified_parameters:
        rank_deficiency = len(model.parameters) - rank
        raise InputError(
            f"The model is not identified{location}: different values of "
            f"{format_list(unidentified_parameters)} give the same probabilities. It has "
            f"{len(model.parameters)} free parameters, and the responses can identify only {rank}. "
            f"Add at least {format_count(rank_deficiency, 'restriction')} on these parameters, "
            f"such as {_format_example_restrictions(unidentified_parameters)}."
        )


def _format_example_restrictions(parameters: tuple[str, ...]) -> str:
    constant = f"'{parameters[-1]} = .5'"
    if len(parameters) == 1:
        return constant
    return f"'{parameters[0]} = {parameters[1]}' or {constant}"


def compute_jacobian_rank(model: Model) -> tuple[int, tuple[str, ...]]:
    """Return the rank of the category probabilities' Jacobian, and the unidentified parameters."""
    return _compute_rank_in_trees(model, (True,) * len(model.trees))


def count_free_categories(model: Model) -> Int[np.ndarray, " tree"]:
    """Return the number of reachable categories in each tree, minus 1."""
    return (
        np.bincount(model.tree_of_category, multinomial.get_reachable_mask(model)).astype(int) - 1
    )


def compute_degrees_of_freedom(
    model: Model, counts: Int[np.ndarray, "participant category"]
) -> Int[np.ndarray, " participant"]:
    """Return each row's free categories minus the Jacobian's rank, in its trees with trials."""
    tree_masks = _get_nonempty_tree_mask(model, counts)
    ranks = [_compute_rank_in_trees(model, tuple(mask))[0] for mask in tree_masks.tolist()]
    return tree_masks @ count_free_categories(model) - ranks


def _get_nonempty_tree_mask(
    model: Model, counts: np.ndarray
) -> Bool[np.ndarray, "*participant tree"]:
    tree_offsets = [tree.start for tree in multinomial.get_tree_slices(model)]
    return multinomial.count_trials_per_tree(model, counts)[..., tree_offsets] > 0


@lru_cache(maxsize=256)
def _compute_rank_in_trees(
    model: Model, tree_mask: tuple[bool, ...]
) -> tuple[int, tuple[str, ...]]:
    """Return the Jacobian's rank in the trees of `tree_mask`, and the unidentified parameters.

    The rank is the maximum over several random points. A parameter is unidentified if it has a
    component in the null space at that point.
    """
    parameter_count = len(model.parameters)
    category_mask = np.array(tree_mask)[model.tree_of_category] & multinomial.get_reachable_mask(
        model
    )
    test_points = np.random.default_rng(0).uniform(
        *_TEST_POINT_RANGE, (_TEST_POINT_COUNT, parameter_count, 1)
    )
    # With these rows the reduced SVD has a singular vector for each parameter.
    zero_rows = np.zeros((parameter_count, parameter_count))
    point_results = []
    for theta in test_points:
        perturbed_theta = theta + COMPLEX_STEP_SIZE * 1j * np.eye(parameter_count)
        probabilities = multinomial.compute_category_probabilities(model, perturbed_theta)[
            :, category_mask
        ]
        jacobian = np.vstack(
            [(probabilities.imag / COMPLEX_STEP_SIZE / probabilities.real).T, zero_rows]
        )
        _, singular_values, singular_vectors = np.linalg.svd(jacobian, full_matrices=False)
        rank = int((singular_values > _RANK_TOLERANCE * max(singular_values[0], 1)).sum())
        null_space_norms = np.linalg.norm(singular_vectors[rank:], axis=0)
        point_results.append((rank, null_space_norms > _NULL_SPACE_TOLERANCE))
    rank, unidentified_mask = max(point_results, key=lambda result: result[0])
    return rank, tuple(compress(model.parameters, unidentified_mask))
