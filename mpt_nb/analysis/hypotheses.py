"""Translation of a hypothesis into nested models, which are fitted to summed counts."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Num

from mpt_nb.errors import InputError
from mpt_nb.expressions.parser import parse_comparison
from mpt_nb.expressions.subscripts import SUBSCRIPTS_PATTERN
from mpt_nb.expressions.syntax_tree import NameNode, ProductNode
from mpt_nb.models.conditions import BetweenDesign, ConditionGroup, group_conditions
from mpt_nb.models.eqn_writer import sanitize_eqn_names
from mpt_nb.models.model import Model
from mpt_nb.models.parameters import validate_parameter_name
from mpt_nb.models.restrictions import (
    ParsedRestriction,
    RestrictionsLike,
    expand_restriction,
    split_restrictions,
)
from mpt_nb.stats import multinomial
from mpt_nb.stats.identifiability import compute_degrees_of_freedom
from mpt_nb.utils.error_context import add_error_context
from mpt_nb.utils.formatting import format_list, quote_value
from mpt_nb.utils.process_state import lock_imports

SummedCounts = Num[np.ndarray, "data_set condition category"]
# The numerator and the denominator of each of several ratios that are equal.
_RatioSet = tuple[tuple[str, str], ...]
MAX_RATIO_SETS = 5  # each set doubles the number of null models


class PooledModelFit(NamedTuple):
    """The G² and the fitted category probabilities of each data set."""

    g2: Float[np.ndarray, " data_set"]
    category_probabilities: Float[np.ndarray, "data_set condition category"]


class NestedComparison(NamedTuple):
    """The likelihood ratio test of a null hypothesis in one group of conditions.

    Attributes:
        condition_indices: The indices of the group's conditions among all conditions.
        base_models: The models without the hypothesis, each with the indices of its conditions
            within `condition_indices`.
        null_models: The models whose union is the null hypothesis.
        has_chi_square_null: Whether ΔG² is asymptotically χ²-distributed under the null hypothesis.
    """

    condition_indices: list[int]
    base_models: list[tuple[list[int], Model]]
    null_models: list[Model]
    has_chi_square_null: bool

    def compute_df(self, counts: Num[np.ndarray, "condition category"]) -> int:
        """Return the degrees of freedom of ΔG². `counts` has a row for every condition."""
        group_counts = counts[self.condition_indices]
        base_df = sum(
            compute_degrees_of_freedom(model, group_counts[indices].reshape(1, -1))[0]
            for indices, model in self.base_models
        )
        null_df = compute_degrees_of_freedom(self.null_models[0], group_counts.reshape(1, -1))[0]
        return int(null_df - base_df)

    def compute_statistic(
        self, counts: SummedCounts, use_all_starts: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each data set's ΔG² and its category probabilities under the best null model.

        `counts` has only the conditions in `condition_indices`. `use_all_starts` is passed to
        `fit_pooled_model`.
        """
        null_fits = [fit_pooled_model(model, counts, use_all_starts) for model in self.null_models]
        null_g2 = np.array([fit.g2 for fit in null_fits])
        null_probabilities = np.array([fit.category_probabilities for fit in null_fits])
        base_g2 = sum(
            fit_pooled_model(model, counts[:, indices], use_all_starts).g2
            for indices, model in self.base_models
        )
        best_index = null_g2.argmin(axis=0), np.arange(len(counts))
        return np.maximum(null_g2[best_index] - base_g2, 0), null_probabilities[best_index]


def fit_pooled_model(model: Model, counts: SummedCounts, use_all_starts: bool) -> PooledModelFit:
    """Fit `model` to each data set in `counts` by maximum likelihood.

    Set `use_all_starts` for observed counts, to optimize from every starting value. Otherwise the
    fit uses the smaller number of starting values of a bootstrap, which suits simulated counts.
    """
    flat_counts = counts.reshape(len(counts), -1)
    if use_all_starts:
        with lock_imports():
            from mpt_nb.branches.common.mle import compute_mle
        maxima = compute_mle(model, flat_counts, lambda _: None)
        return PooledModelFit(maxima.g2, maxima.category_probabilities.reshape(counts.shape))
    with lock_imports():
        from mpt_nb.branches.common.bootstrap import refit_samples
    theta, g2 = refit_samples(model, flat_counts[None])
    category_probabilities = multinomial.compute_category_probabilities(model, theta[:, 0])
    return PooledModelFit(g2[0], category_probabilities.reshape(counts.shape))


def build_nested_comparisons(
    model: Model, between_design: BetweenDesign, hypothesis: RestrictionsLike
) -> list[NestedComparison]:
    """Return a comparison per condition, or group of joined conditions, in `hypothesis`."""
    restriction_texts = split_restrictions(hypothesis)
    if not restriction_texts:
        raise InputError(
            "`hypothesis` must have at least one restriction, such as 'a = b', 'g = .5' or "
            f"'r[young] = r[old]', got {hypothesis!r}."
        )
    ratios = [ratio for text in restriction_texts if (ratio := _parse_equal_ratios(text, model))]
    ratio_texts = {ratio.text for ratio in ratios}
    # An equality lies on the boundary of the model's order restriction, and does not contradict it.
    null_restrictions = (
        *map(_make_inequalities_non_strict, model.restrictions),
        *(text for text in restriction_texts if text not in ratio_texts),
    )
    null_model = replace(model, restrictions=null_restrictions)
    conditions = list(between_design.levels)
    all_base_groups = group_conditions(model, between_design)
    comparisons = []
    for group in group_conditions(null_model, between_design, all_joined=bool(ratios)):
        base_groups = [base for base in all_base_groups if base.conditions[0] in group.conditions]
        if not ratios and [base.model for base in base_groups] == [group.model]:
            continue
        is_on_boundary = _count_boundary_constants(group.model) > sum(
            _count_boundary_constants(base.model) for base in base_groups
        )
        has_order = bool(group.model.order) or any(base.model.order for base in base_groups)
        if ratios:
            null_models = _build_equal_ratio_models(group, ratios, null_model, between_design)
        else:
            null_models = [group.model]
        comparisons.append(
            NestedComparison(
                condition_indices=[conditions.index(name) for name in group.conditions],
                base_models=[
                    ([group.conditions.index(name) for name in base.conditions], base.model)
                    for base in base_groups
                ],
                null_models=null_models,
                has_chi_square_null=not (is_on_boundary or has_order),
            )
        )
    if not comparisons:
        raise InputError(
            f"The model already implies `hypothesis` {format_list(restriction_texts)}, so there is "
            "nothing to test."
        )
    return comparisons


def _make_inequalities_non_strict(restriction: str) -> str:
    """Replace < by <= and > by >= in `restriction`, except inside brackets."""
    return re.sub(
        rf"({SUBSCRIPTS_PATTERN})|([<>])(?!=)",
        lambda match: match[1] or f"{match[2]}=",
        restriction,
    )


def _count_boundary_constants(model: Model) -> int:
    """Return the number of parameters that are fixed at 0 or 1."""
    return sum(binding in (0.0, 1.0) for binding in model.meanings.values())


def _parse_equal_ratios(text: str, model: Model) -> ParsedRestriction | None:
    """Parse "a/b = c/d" as a restriction with the sides a, b, c, d. Return None if no ratio."""
    with add_error_context(f"The hypothesis {quote_value(text)}"):
        relations, sides = parse_comparison(text)
        names = [
            operand
            for side in sides
            if isinstance(side, ProductNode) and side.operators == ("*", "/")
            for operand in side.operands
            if isinstance(operand, NameNode)
        ]
        if not names:
            return None
        if set(relations) != {"="} or len(names) != 2 * len(sides):
            raise InputError("an interaction must be an equality of ratios, as in 'a/b = c/d'.")
        for name in names:
            validate_parameter_name(name.name, model.base_model.parameters)
        return ParsedRestriction(text, relations, tuple(names))


def _expand_ratio_sets(
    group: ConditionGroup,
    ratios: Sequence[ParsedRestriction],
    model: Model,
    between_design: BetweenDesign,
) -> list[_RatioSet]:
    """Return the distinct sets of equal ratios over all cells, in the names of the EQN text."""
    joint_model, cells = group.model, between_design.map_design_cells(model)
    eqn_names = dict(
        zip(
            joint_model.parameters,
            sanitize_eqn_names(joint_model.order.auxiliary_names),
            strict=True,
        )
    )
    ratio_sets: list[_RatioSet] = []
    for ratio in ratios:
        with add_error_context(f"The hypothesis {quote_value(ratio.text)}"):
            selections = [
                between_design.resolve_subscripts(name, model)
                for name in ratio.sides
                if isinstance(name, NameNode)
            ]
            for sides in expand_restriction(ratio, selections, cells):
                cell_parameters = [
                    side for side in sides if isinstance(side, tuple) and side[1] in cells
                ]
                bindings = [
                    joint_model.meanings[name, group.get_model_cell(*cells[cell])]
                    for name, cell in cell_parameters
                ]
                pairs = list(zip(bindings[::2], bindings[1::2], strict=False))
                if (
                    len(cell_parameters) < len(sides)
                    or any(
                        name not in eqn_names or name in joint_model.order.lower_bounds
                        for name in bindings
                    )
                    or any(len(set(names)) < len(pairs) for names in zip(*pairs, strict=True))
                    or any(numerator == denominator for numerator, denominator in pairs)
                ):
                    raise InputError(
                        "its ratios must consist of different free parameters without order "
                        "restrictions."
                    )
                ratio_sets.append(tuple((eqn_names[str(a)], eqn_names[str(b)]) for a, b in pairs))
    return list(dict.fromkeys(ratio_sets))


def _build_equal_ratio_models(
    group: ConditionGroup,
    ratios: Sequence[ParsedRestriction],
    model: Model,
    between_design: BetweenDesign,
) -> list[Model]:
    """Return the null models in which `ratios` hold in `group` (Knapp & Batchelder, 2004).

    a/b = c/d is reparameterized as a = s·b and c = s·d, with one auxiliary parameter s in [0, 1].
    Since a ratio can exceed 1, each set of equal ratios also has a model with b = s·a and d = s·c.
    """
    ratio_sets = _expand_ratio_sets(group, ratios, model, between_design)
    if len(ratio_sets) > MAX_RATIO_SETS:
        raise InputError(
            f"`hypothesis` must have at most {MAX_RATIO_SETS} sets of equal ratios, got "
            f"{len(ratio_sets)}."
        )
    flat_model = Model(group.model.to_eqn())
    null_models = []
    for directions in product((1, -1), repeat=len(ratio_sets)):
        oriented_sets = [
            [pair[::direction] for pair in ratio_set]
            for ratio_set, direction in zip(ratio_sets, directions, strict=True)
        ]
        oriented_pairs = [pair for ratio_set in oriented_sets for pair in ratio_set]
        ordered_model = flat_model.restrict([f"{low} < {high}" for low, high in oriented_pairs])
        if {(name, upper) for name, _, upper in ordered_model.order.steps} != set(oriented_pairs):
            raise InputError(
                "`hypothesis` has a parameter in too many ratios. Test the equalities separately."
            )
        auxiliary_names = dict(
            zip(
                ordered_model.parameters,
                sanitize_eqn_names(ordered_model.order.auxiliary_names),
                strict=True,
            )
        )
        equalities = tuple(
            f"{auxiliary_names[left_pair[0]]} = {auxiliary_names[right_pair[0]]}"
            for ratio_set in oriented_sets
            for left_pair, right_pair in pairwise(ratio_set)
        )
        null_models.append(Model(ordered_model.to_eqn(), equalities))
    return null_models
