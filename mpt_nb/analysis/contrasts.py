"""Parsing and testing of contrasts: expressions in parameters, conditions and factor levels."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mpt_nb.branches.table_schemas import CONTRAST_COLUMNS
from mpt_nb.errors import InputError
from mpt_nb.expressions.evaluation import evaluate_expression
from mpt_nb.expressions.parser import parse_comparison
from mpt_nb.expressions.syntax_tree import (
    ComparisonChain,
    NameNode,
    SumNode,
    iter_name_nodes,
    iter_names,
    to_source,
)
from mpt_nb.models.conditions import BetweenDesign, ConditionGroup
from mpt_nb.models.factors import replace_levels
from mpt_nb.models.model import Model
from mpt_nb.models.parameters import CellParameter, validate_parameter_name
from mpt_nb.results.contrast_batches import ContrastBatch
from mpt_nb.results.jobs import Job
from mpt_nb.results.results import Results, validate_results
from mpt_nb.results.verdict_rule import apply_verdict_rule
from mpt_nb.stats.terms import ContrastTerm, Hypothesis, is_constant
from mpt_nb.utils.error_context import add_error_context
from mpt_nb.utils.formatting import quote_value

_COLUMNS = ["branch", "condition", "contrast", *CONTRAST_COLUMNS.split()]
_DIRECTION_BY_RELATION = {"=": 0, ">": 1, ">=": 1, "<": -1, "<=": -1}
# Maps each name in an expression to its condition and to the cell parameters that it averages.
TermBindings = Mapping[str, tuple[str, list[CellParameter]]]


def contrast(results: Results, expression: str, like_for_like: bool = False) -> pd.DataFrame:
    """Return the estimate, interval and test of `expression` in each branch and universe.

    Brackets name conditions and levels. The expression is evaluated in each condition that it does
    not specify, and a parameter without a level denotes its mean over the levels. It is tested
    against 0, unless it is a comparison: `a / b = 1` tests the ratio against 1, and `a > b` gives
    the one-sided p of a − b.

    Bayesian branches evaluate it in each posterior draw, `ml_pooled` tests it by ΔG², and the
    per-participant ML branches by a t test. There is no row if the restrictions determine its
    value, and no test if they determine its sign. `role` says which rows a `verdict` rests on.

    Args:
        like_for_like: Use the trait branches' population means instead of their medians.

    Example:
        >>> interaction = "(r[young, 1] - r[young, 2]) - (r[old, 1] - r[old, 2])"
        >>> mpt.contrast(results, interaction)  # doctest: +SKIP
    """
    validate_results(results)
    parsed_contrast = ParsedContrast(expression, results.model, results.data.between_design)
    batches = list(parsed_contrast.iter_batches(results))
    chunks = apply_verdict_rule(parsed_contrast.hypothesis, batches, results.fits, like_for_like)
    return results.build_table(chunks, _COLUMNS)


class ParsedContrast:
    """A contrast that is parsed and validated against a model and its between-subject design.

    Attributes:
        text: The source text.
        hypothesis: The expression, its null value and the direction of the test.
        has_level_subscripts: Whether a subscript names a level of a within-subject factor.
        bindings_by_condition: The bindings of the expression's names, for each combination of the
            between-subject levels that it does not specify. The key is "all" if there are none.
    """

    def __init__(self, text: str, model: Model, between_design: BetweenDesign) -> None:
        self.text = str(text)
        # In a level selection, the between-subject factors precede the within-subject factors.
        between_factor_count = len(between_design.columns)
        with add_error_context(f"The contrast {quote_value(text)}"):
            self.hypothesis = _build_hypothesis(parse_comparison(self.text))
            names = list(dict.fromkeys(iter_name_nodes(self.hypothesis.expression)))
            if not names:
                raise InputError("it must name at least one parameter, as in 'd - D'.")
            for name in names:
                validate_parameter_name(name.name, model.base_model.parameters)
            selections = {name: between_design.resolve_subscripts(name, model) for name in names}
            self.has_level_subscripts = any(
                factor_index >= between_factor_count
                for selection in selections.values()
                for factor_index in selection
            )
            unspecified_factors = [
                factor_index
                for factor_index in range(between_factor_count)
                if any(factor_index not in selection for selection in selections.values())
            ]
            design_cells = between_design.map_design_cells(model)
            self.bindings_by_condition: dict[str, TermBindings] = {}
            for levels in between_design.levels.values():
                cells_by_name = {
                    name: [
                        design_cells.get(replace_levels((*levels, *cell), selection))
                        for cell in model.cells
                    ]
                    for name, selection in selections.items()
                }
                if all(map(all, cells_by_name.values())):
                    label = " / ".join(levels[index] for index in unspecified_factors) or "all"
                    self.bindings_by_condition[label] = {
                        name.text: _bind_name(name, cells) for name, cells in cells_by_name.items()
                    }
            if not self.bindings_by_condition:
                raise InputError(
                    "no participant is in those conditions. Name combinations that are in the data."
                )

    def resolve_terms(
        self, bindings: TermBindings, group_by_condition: Mapping[str, ConditionGroup]
    ) -> tuple[dict[str, ContrastTerm], list[str]] | None:
        """Return the `ContrastTerm` of each name in `bindings`, and one condition per source fit.

        `group_by_condition` has only the fitted conditions. Return None if a parameter has no
        estimate, or if the restrictions determine the value of the expression.
        """
        terms, source_models = {}, {}
        for name, (condition, cell_parameters) in bindings.items():
            if (group := group_by_condition.get(condition)) is None:
                return None
            # Each entry is a parameter index (int), a constant (float) or None.
            entries = [
                group.get_parameter_index(condition, parameter) for parameter in cell_parameters
            ]
            if None in entries:
                return None
            source_models[group.conditions[0]] = group.model
            parameter_indices = [entry for entry in entries if isinstance(entry, int)]
            terms[name] = ContrastTerm(
                source=list(source_models).index(group.conditions[0]),
                rows=np.array(parameter_indices, int).reshape(-1, 1),
                weight=1 / len(entries),
                offset=sum(entry for entry in entries if isinstance(entry, float)) / len(entries),
            )
        if is_constant(self.hypothesis.expression, terms, list(source_models.values())):
            return None
        return terms, list(source_models)

    def iter_batches(self, results: Results) -> Iterator[ContrastBatch]:
        """Yield a batch per branch, universe and unspecified condition whose fits all exist."""
        jobs_by_branch_and_universe: dict[Hashable, dict[str, Job]] = {}
        for job in results.fits:
            jobs_by_branch_and_universe.setdefault((job.branch, job.universe), {}).update(
                dict.fromkeys(job.group.conditions, job)
            )
        for job_by_condition in jobs_by_branch_and_universe.values():
            has_factors = bool(next(iter(job_by_condition.values())).model.factors)
            if self.has_level_subscripts and not has_factors:
                continue
            groups = {condition: job.group for condition, job in job_by_condition.items()}
            for label, bindings in self.bindings_by_condition.items():
                if not has_factors:
                    bindings = _drop_levels(bindings)
                if resolved := self.resolve_terms(bindings, groups):
                    terms, source_conditions = resolved
                    yield ContrastBatch(
                        labels={"condition": label, "contrast": self.text},
                        keys=[label],
                        terms=terms,
                        jobs=[job_by_condition[condition] for condition in source_conditions],
                        conditions=[condition for condition, _ in bindings.values()],
                    )


def _build_hypothesis(comparison: ComparisonChain) -> Hypothesis:
    """Convert `comparison` to a test of one expression against a null value.

    If one side is constant, it is the null value. Otherwise left − right is tested against 0.
    """
    relations, sides = comparison
    if not relations:
        return Hypothesis(sides[0])
    if len(relations) > 1 or relations[0] not in _DIRECTION_BY_RELATION:
        raise InputError(
            f"a contrast takes one of {', '.join(_DIRECTION_BY_RELATION)}, as in 'a / b = 1' or "
            f"'a > b', got {' and '.join(relations)}."
        )
    (left, right), direction = sides, _DIRECTION_BY_RELATION[relations[0]]
    if not any(iter_names(left)):
        left, right, direction = right, left, -direction
    if not any(iter_names(right)):
        if not np.isfinite(null_value := float(evaluate_expression(right, {}))):
            raise InputError(f"the constant must be finite, got {quote_value(to_source(right))}.")
        return Hypothesis(left, null_value, direction)
    subtrahend = f"({to_source(right)})" if isinstance(right, SumNode) else to_source(right)
    return Hypothesis(
        SumNode(("+", "-"), sides, f"{to_source(left)} - {subtrahend}"), 0.0, direction
    )


def _bind_name(name: NameNode, cells: Sequence[Any]) -> tuple[str, list[CellParameter]]:
    """Return the condition of the (condition, cell) pairs `cells`, and `name` in each cell."""
    return cells[0][0], [(name.name, cell) for _, cell in dict.fromkeys(cells)]


def _drop_levels(bindings: TermBindings) -> TermBindings:
    """Return `bindings` for a universe whose counts are summed over the within-subject levels."""
    return {
        name: (condition, [(cell_parameters[0][0], ())])
        for name, (condition, cell_parameters) in bindings.items()
    }
