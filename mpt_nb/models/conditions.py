"""Between-subjects conditions, and their grouping into joint fits by restrictions."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mpt_nb.errors import InputError
from mpt_nb.expressions.subscripts import Subscript, append_subscripts
from mpt_nb.expressions.syntax_tree import NameNode
from mpt_nb.models.factors import DesignCell, Factor, LevelSelection, resolve_subscripts
from mpt_nb.models.model import Model
from mpt_nb.models.parameters import CellParameter
from mpt_nb.models.restrictions import expand_restriction, parse_restriction
from mpt_nb.utils.error_context import add_error_context
from mpt_nb.utils.formatting import quote_value

_CONDITION_FACTOR_NAME = "between subjects"  # in a joint model, its levels are the conditions


class BetweenDesign(NamedTuple):
    """A between-subjects design.

    A cell of the *full design* has the levels of a condition followed by within-subject levels.

    Attributes:
        columns: The data columns that define the conditions.
        levels: For each condition, its value in each of `columns`.
    """

    columns: tuple[str, ...]
    levels: Mapping[str, DesignCell]

    @property
    def factors(self) -> tuple[Factor, ...]:
        return tuple(
            Factor(name, tuple(dict.fromkeys(cell[index] for cell in self.levels.values())))
            for index, name in enumerate(self.columns)
        )

    def map_design_cells(self, model: Model) -> dict[DesignCell, tuple[str, DesignCell]]:
        """Map each cell of the full design to its condition and its cell in `model`."""
        return {
            (*levels, *cell): (condition, cell)
            for condition, levels in self.levels.items()
            for cell in model.cells
        }

    def resolve_subscripts(self, node: NameNode, model: Model) -> LevelSelection:
        """Return the levels of the full design that the subscripts of `node` select.

        A subscript that is the name of a condition selects its level in each of `columns`.
        """
        subscripts: list[Subscript] = []
        for subscript in node.subscripts:
            if len(self.columns) > 1 and subscript.level in self.levels:
                subscripts += map(Subscript, self.levels[subscript.level], self.columns)
            else:
                subscripts.append(subscript)
        return resolve_subscripts(node.name, subscripts, self.factors + model.factors)


class ConditionGroup(NamedTuple):
    """Conditions that are fitted jointly.

    Attributes:
        conditions: The names of the conditions.
        model: The model to fit.
        has_trees_per_condition: Whether `model` has a copy of the trees for each condition. It is
            false if a regression formula links the conditions instead.
    """

    conditions: tuple[str, ...]
    model: Model
    has_trees_per_condition: bool = True

    def get_model_cell(self, condition: str, within_cell: DesignCell) -> DesignCell:
        """Return the cell of `model` that represents `within_cell` in `condition`."""
        if self.has_trees_per_condition and len(self.conditions) > 1:
            return (condition, *within_cell)
        return within_cell

    def get_parameter_index(self, condition: str, parameter: CellParameter) -> int | float | None:
        """Return the row index (an int) of `parameter` in `condition` in the fit's estimates.

        Return a float if the parameter is fixed to that constant, and None if it is on no path.
        """
        name, cell = parameter
        binding = self.model.meanings[name, self.get_model_cell(condition, cell)]
        if not isinstance(binding, str):
            return binding
        block_index = 0 if self.has_trees_per_condition else self.conditions.index(condition)
        if binding not in self.model.places:
            return None
        return block_index * len(self.model.parameters) + self.model.parameters.index(binding)

    def expand_counts(self, counts: np.ndarray, conditions: Sequence[str]) -> np.ndarray:
        """Return `counts` (participant × category) with a column for each category of `model`.

        `conditions` has each participant's condition. The trees of other conditions get zeros.
        """
        if not self.has_trees_per_condition:
            return counts
        is_member = np.array(conditions, object)[:, None] == np.array(self.conditions, object)
        expanded_counts = is_member[..., None] * counts[:, None]
        return expanded_counts.reshape(len(counts), len(self.model.categories))


class _CellRestriction(NamedTuple):
    """A restriction between cells of the full design, and the conditions that it refers to."""

    relations: tuple[str, ...]
    sides: tuple[CellParameter | float, ...]
    conditions: set[str]


def group_conditions(
    model: Model, design: BetweenDesign, all_joined: bool = False
) -> list[ConditionGroup]:
    """Partition the conditions of `design` into groups that the restrictions of `model` link.

    Each group's model has the restrictions that apply to it. With `all_joined`, there is one group.
    """
    cells = design.map_design_cells(model)
    restrictions = [
        restriction
        for text in model.restrictions
        for restriction in _expand_over_design(text, model, design, cells)
    ]
    if not (model.about_conditions or all_joined):
        return [ConditionGroup((condition,), model) for condition in design.levels]

    components = {
        condition: set(design.levels) if all_joined else {condition} for condition in design.levels
    }
    for restriction in restrictions:
        merged = set().union(*(components[condition] for condition in restriction.conditions))
        components |= dict.fromkeys(merged, merged)
    partition = dict.fromkeys(
        tuple(condition for condition in design.levels if condition in component)
        for component in components.values()
    )
    groups = []
    for conditions in partition:
        is_joint = len(conditions) > 1
        factors = model.factors
        if is_joint:
            factors = (Factor(_CONDITION_FACTOR_NAME, conditions), *factors)
        model_cells = {
            cell: (condition, *within_cell) if is_joint else within_cell
            for cell, (condition, within_cell) in cells.items()
        }
        texts = tuple(
            _format_restriction(restriction, model_cells, factors)
            for restriction in restrictions
            if restriction.conditions <= set(conditions)
        )
        groups.append(ConditionGroup(conditions, Model(model.text, texts, factors)))
    return groups


def drop_within_factors(model: Model, design: BetweenDesign) -> Model:
    """Return the model for counts that are summed over the within-subject levels.

    It has no factors, and none of the restrictions that select a within-subject level.
    """

    def has_within_subscript(text: str) -> bool:
        factor_indices = (
            index
            for side in parse_restriction(text, model.base_model.parameters).sides
            if isinstance(side, NameNode)
            for index in design.resolve_subscripts(side, model)
        )
        return max(factor_indices, default=-1) >= len(design.columns)

    restrictions = tuple(text for text in model.restrictions if not has_within_subscript(text))
    return Model(model.text, restrictions)


def _expand_over_design(
    text: str,
    model: Model,
    design: BetweenDesign,
    cells: Mapping[DesignCell, tuple[str, DesignCell]],
) -> list[_CellRestriction]:
    """Return the instances of the restriction `text` whose parameters are all in `cells`."""
    restriction = parse_restriction(text, model.base_model.parameters)
    with add_error_context(f"Restriction {quote_value(text)}"):
        selections = [
            design.resolve_subscripts(side, model) if isinstance(side, NameNode) else {}
            for side in restriction.sides
        ]
        instances = []
        for sides in expand_restriction(restriction, selections, cells):
            side_cells = [side[1] for side in sides if isinstance(side, tuple)]
            if all(cell in cells for cell in side_cells):
                conditions = {cells[cell][0] for cell in side_cells}
                instances.append(_CellRestriction(restriction.relations, sides, conditions))
        if not instances:
            raise InputError("no participant is in those conditions. Name combinations that occur.")
    return instances


def _format_restriction(
    restriction: _CellRestriction,
    model_cells: Mapping[DesignCell, DesignCell],
    factors: Sequence[Factor],
) -> str:
    """Return `restriction` as text for a model with `factors`, mapping cells by `model_cells`."""
    factor_names = [factor.name for factor in factors]

    def format_side(side: CellParameter | float) -> str:
        if isinstance(side, float):
            return repr(side)
        name, cell = side
        return append_subscripts(name, map(Subscript, model_cells[cell], factor_names))

    tokens = [format_side(restriction.sides[0])]
    for relation, side in zip(restriction.relations, restriction.sides[1:], strict=True):
        tokens += [relation, format_side(side)]
    return " ".join(tokens)
