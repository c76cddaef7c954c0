"""Resolution of restrictions into free parameters, constants and inequalities."""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import isclose
from typing import NamedTuple

from mpt_nb.errors import InputError
from mpt_nb.expressions.syntax_tree import NameNode
from mpt_nb.models.factors import Factor, list_design_cells, replace_levels, resolve_subscripts
from mpt_nb.models.order_transform import Inequality
from mpt_nb.models.parameters import Binding, CellParameter, ParameterKey, validate_parameter_name
from mpt_nb.models.restrictions import expand_restriction, parse_restriction
from mpt_nb.utils.error_context import add_error_context
from mpt_nb.utils.formatting import quote_value

_Side = CellParameter | float


class ResolvedRestrictions(NamedTuple):
    """The effect of a model's restrictions.

    Attributes:
        bindings: The free parameter or the constant for each parameter in each cell.
        parameter_keys: The key of each free parameter, by its subscripted name.
        inequalities: The order restrictions between free parameters and constants.
        condition_restrictions: The restrictions whose subscripts are not levels of the factors.
            They are assumed to select conditions, and are resolved with the data.
    """

    bindings: dict[CellParameter, Binding]
    parameter_keys: dict[str, ParameterKey]
    inequalities: list[Inequality]
    condition_restrictions: tuple[str, ...]


def resolve_restrictions(
    restrictions: Sequence[str], parameters: Sequence[str], factors: Sequence[Factor]
) -> ResolvedRestrictions:
    """Apply `restrictions` and each factor's `shared` to `parameters` in all cells of `factors`."""
    cells = list_design_cells(factors)
    equal_sets = _DisjointSet()
    for index, factor in enumerate(factors):
        for name in factor.shared:
            with add_error_context(f"Shared across {quote_value(factor.name)}"):
                validate_parameter_name(name, parameters)
            for cell in cells:
                first_cell = replace_levels(cell, {index: factor.levels[0]})
                equal_sets.merge_sets((name, first_cell), (name, cell))

    unbound_inequalities, condition_restrictions = [], []
    for text in restrictions:
        restriction = parse_restriction(text, parameters)
        try:
            selections = [
                resolve_subscripts(side.name, side.subscripts, factors)
                if isinstance(side, NameNode)
                else {}
                for side in restriction.sides
            ]
        except InputError:
            condition_restrictions.append(text)
            continue
        for sides in expand_restriction(restriction, selections, cells):
            for left, relation, right in zip(sides, restriction.relations, sides[1:], strict=False):
                if relation == "=":
                    with add_error_context(f"Restriction {quote_value(text)}"):
                        equal_sets.merge_sets(left, right)
                else:
                    lower, upper = (left, right) if "<" in relation else (right, left)
                    unbound_inequalities.append((lower, upper, "=" not in relation, text))

    roots = {
        (name, cell): equal_sets.find_root((name, cell)) for name in parameters for cell in cells
    }
    keys = _assign_parameter_keys(roots, factors)

    def get_binding(side: _Side) -> Binding:
        root = equal_sets.find_root(side)
        return keys[root].text if isinstance(root, tuple) else root

    return ResolvedRestrictions(
        bindings={parameter: get_binding(parameter) for parameter in roots},
        parameter_keys={
            keys[parameter].text: keys[parameter] for parameter in roots if parameter in keys
        },
        inequalities=[
            Inequality(get_binding(lower), get_binding(upper), is_strict, text)
            for lower, upper, is_strict, text in unbound_inequalities
        ],
        condition_restrictions=tuple(condition_restrictions),
    )


def _assign_parameter_keys(
    roots: Mapping[CellParameter, _Side], factors: Sequence[Factor]
) -> dict[CellParameter, ParameterKey]:
    """Return a key for each non-constant root. Keys whose names would collide keep all levels."""
    keys = {
        root: _build_shortest_key(root, roots, factors)
        for root in roots.values()
        if isinstance(root, tuple)
    }
    name_counts = Counter(key.text for key in keys.values())
    return {
        root: ParameterKey(*root) if name_counts[key.text] > 1 else key
        for root, key in keys.items()
    }


def _build_shortest_key(
    root: CellParameter, roots: Mapping[CellParameter, _Side], factors: Sequence[Factor]
) -> ParameterKey:
    """Return the key of `root`, omitting each factor across whose levels it is shared."""
    name, root_cell = root
    levels: list[str | None] = list(root_cell)
    shared_cells = [root_cell]
    for index, factor in enumerate(factors):
        candidate_cells = [
            replace_levels(cell, {index: level}) for cell in shared_cells for level in factor.levels
        ]
        if all(roots[name, cell] == root for cell in candidate_cells):
            shared_cells, levels[index] = candidate_cells, None
    return ParameterKey(name, tuple(levels))


class _DisjointSet:
    """A union-find structure (Galler & Fisher, 1964) over equated parameters and constants.

    The root of a set is its constant if it has one, and otherwise the parameter named first.
    """

    def __init__(self) -> None:
        self._parent: dict[_Side, _Side] = {}

    def find_root(self, element: _Side) -> _Side:
        while element in self._parent:
            element = self._parent[element]
        return element

    def merge_sets(self, left: _Side, right: _Side) -> None:
        """Merge the sets of `left` and `right`. Raise `InputError` if their constants differ."""
        left_root, right_root = self.find_root(left), self.find_root(right)
        if isinstance(left_root, float) and isinstance(right_root, float):
            if not isclose(left_root, right_root):
                smaller, larger = sorted((left_root, right_root))
                raise InputError(
                    f"this is a contradiction, as a parameter would be both {smaller:.10g} "
                    f"and {larger:.10g}. Remove or change one of the restrictions."
                )
        elif isinstance(right_root, float):
            self._parent[left_root] = right_root
        elif left_root != right_root:
            self._parent[right_root] = left_root
