"""The immutable, validated representation of an MPT model."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from math import prod
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mpt_nb.errors import InputError
from mpt_nb.expressions.parser import parse_expression
from mpt_nb.expressions.subscripts import append_subscripts
from mpt_nb.expressions.syntax_tree import NameNode, iter_names
from mpt_nb.models.bindings import ResolvedRestrictions, resolve_restrictions
from mpt_nb.models.eqn_reader import Equation, parse_equations, split_source_lines
from mpt_nb.models.eqn_writer import format_eqn
from mpt_nb.models.factors import (
    DesignCell,
    Factor,
    SharedParameters,
    list_design_cells,
    parse_factors,
    replace_levels,
    resolve_subscripts,
)
from mpt_nb.models.order_transform import OrderTransform, build_order_transform
from mpt_nb.models.parameters import Binding, CellParameter, ParameterKey, validate_parameter_name
from mpt_nb.models.paths import Paths, expand_equations, substitute_parameters, validate_path_count
from mpt_nb.models.restrictions import RestrictionsLike, split_restrictions
from mpt_nb.models.validation import validate_tree_sums
from mpt_nb.utils.error_context import add_error_context
from mpt_nb.utils.formatting import format_list, quote_value

MAX_PARAMETERS = 500
MAX_CELLS = 500


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A multinomial processing tree model with its restrictions. Create one with `read_model`.

    Two models are equal if their names and paths are equal. Comments and whitespace are ignored.

    Attributes:
        text: The source text of the equations.
        restrictions: One string for each restriction.
        factors: The within-subject factors. Each combination of levels, a *cell*, has a copy of
            the trees.
        parameters: The free parameters, in order of first appearance. A parameter that occurs only
            on paths with probability 0 (d in D*d, after D = 0) is omitted.
        categories: The unique category names, grouped by tree. A name that occurs in several trees
            becomes `tree_category`.
        responses: The category names as written in the equations.
        trees: The names of the trees.
        tree_of_category: For each category, the index of its tree.
        paths: The paths after substitution of equalities and constants. A category with
            probability 0 has none.
        order: The order restrictions.
        meanings: The free parameter or the constant that each name is bound to in each cell.
        places: For each free parameter, its name in the equations and its factor levels.
        about_conditions: The restrictions that refer to conditions, and need data to be resolved.
    """

    text: str
    restrictions: tuple[str, ...] = ()
    factors: tuple[Factor, ...] = ()
    parameters: tuple[str, ...] = field(init=False)
    categories: tuple[str, ...] = field(init=False)
    responses: tuple[str, ...] = field(init=False)
    trees: tuple[str, ...] = field(init=False)
    tree_of_category: NDArray[np.int64] = field(init=False)
    paths: Paths = field(init=False)
    order: OrderTransform = field(init=False)
    meanings: Mapping[CellParameter, Binding] = field(init=False)
    places: Mapping[str, ParameterKey] = field(init=False)
    about_conditions: tuple[str, ...] = field(init=False)

    def __post_init__(self) -> None:
        parsed = _parse_model(self.text)
        cell_count = prod(len(factor.levels) for factor in self.factors)
        if cell_count > MAX_CELLS:
            raise InputError(
                f"The factors have {cell_count:,} combinations of levels, and the limit is "
                f"{MAX_CELLS}. Is one of them a column of ids or of measurements?"
            )
        resolved = resolve_restrictions(self.restrictions, parsed.parameters, self.factors)
        _validate_parameter_count(len(resolved.parameter_keys))
        parameters, paths = self._build_restricted_paths(parsed, resolved)
        tree_offsets = np.arange(cell_count) * len(parsed.trees)
        tree_of_category = np.add.outer(tree_offsets, parsed.tree_of_category).ravel()
        for array in (tree_of_category, *paths):
            array.setflags(write=False)
        order = build_order_transform(resolved.inequalities, parameters)
        order.rewrite_paths(paths)  # raises InputError if the rewritten model exceeds MAX_PATHS
        parameter_keys = {name: resolved.parameter_keys[name] for name in parameters}

        object.__setattr__(self, "parameters", parameters)
        object.__setattr__(self, "categories", self._repeat_per_cell(parsed.categories))
        object.__setattr__(self, "trees", self._repeat_per_cell(parsed.trees))
        object.__setattr__(self, "responses", parsed.responses * cell_count)
        object.__setattr__(self, "tree_of_category", tree_of_category)
        object.__setattr__(self, "paths", paths)
        object.__setattr__(self, "order", order)
        object.__setattr__(self, "meanings", MappingProxyType(resolved.bindings))
        object.__setattr__(self, "places", MappingProxyType(parameter_keys))
        object.__setattr__(self, "about_conditions", resolved.condition_restrictions)

    def _build_restricted_paths(
        self, parsed: "_ParsedModel", resolved: ResolvedRestrictions
    ) -> tuple[tuple[str, ...], Paths]:
        """Return the free parameters that occur on a path, and the paths of all cells."""
        column_indices = {name: index for index, name in enumerate(resolved.parameter_keys)}
        bindings_by_cell = (
            [resolved.bindings[name, cell] for name in parsed.parameters] for cell in self.cells
        )
        substitutions = [
            [column_indices[value] if isinstance(value, str) else value for value in bindings]
            for bindings in bindings_by_cell
        ]
        paths = substitute_parameters(parsed.paths, substitutions, len(parsed.categories))
        is_used = (paths.successes + paths.failures).any(axis=0)
        if not is_used.any():
            hint = "Add one."
            if self.restrictions:
                hint = f"Remove one of: {format_list(self.restrictions)}."
            raise InputError(f"The model has no free parameter left to estimate. {hint}")
        parameters = tuple(name for name, index in column_indices.items() if is_used[index])
        return parameters, paths._replace(
            successes=paths.successes[:, is_used], failures=paths.failures[:, is_used]
        )

    def _repeat_per_cell(self, names: tuple[str, ...]) -> tuple[str, ...]:
        """Return `names` once for each cell, with the cell's levels as subscripts."""
        return tuple(append_subscripts(name, cell) for cell in self.cells for name in names)

    def restrict(self, restrictions: RestrictionsLike) -> "Model":
        """Return a new model with `restrictions` added: `model.restrict(["g = .5"])`."""
        return replace(self, restrictions=self.restrictions + split_restrictions(restrictions))

    def within(
        self, factors: Mapping[str, Iterable[object]], shared: SharedParameters = ()
    ) -> "Model":
        """Return a new model with a copy of the trees for each combination of factor levels.

        Args:
            factors: The levels of each within-subject factor, by the name of its column.
            shared: The parameters that are equal across all levels, or a dict of them by factor.

        Example:
            >>> model = mpt.catalogue()["pair_clustering_pairs_only"].model()
            >>> model.within({"trial": [1, 2]}, shared=["u"]).parameters
            ('c[1]', 'c[2]', 'r[1]', 'r[2]', 'u')
        """
        new_factors = parse_factors(factors, shared)
        existing_names = {factor.name for factor in self.factors}
        if duplicates := [factor.name for factor in new_factors if factor.name in existing_names]:
            raise InputError(
                f"`factors` must be new to the model, got {quote_value(duplicates[0])}, which it "
                "has already."
            )
        return replace(self, factors=self.factors + new_factors)

    def to_eqn(self) -> str:
        """Return the model as the text of an EQN file, with one path per line.

        Levels and restrictions are substituted into the equations: c[1] becomes c_1, and a < b
        replaces a with s_a*b.
        """
        if self.about_conditions:
            raise InputError(
                "An EQN file has no conditions, so it cannot hold "
                f"{format_list(self.about_conditions)}. Write the model without those restrictions."
            )
        category_trees = [self.trees[index] for index in self.tree_of_category]
        paths = self.order.rewrite_paths(self.paths)
        return format_eqn(paths, self.order.auxiliary_names, category_trees, self.categories)

    def find(self, name: str) -> list[int]:
        """Return the indices in `parameters` that `name` refers to: `c` matches c[1] and c[2]."""
        node = parse_expression(name, allow_subscripts=True)
        if not isinstance(node, NameNode):
            raise InputError(f"{quote_value(name)} is not the name of a parameter.")
        validate_parameter_name(node.name, self.base_model.parameters)
        selection = resolve_subscripts(node.name, node.subscripts, self.factors)
        bindings = {
            self.meanings[node.name, replace_levels(cell, selection)] for cell in self.cells
        }
        return [index for index, parameter in enumerate(self.parameters) if parameter in bindings]

    @cached_property
    def cells(self) -> tuple[DesignCell, ...]:
        """All combinations of levels. A model without factors has the single cell `()`."""
        return list_design_cells(self.factors)

    @cached_property
    def unrestricted(self) -> "Model":
        """The model with its factors and without its restrictions."""
        return Model(self.text, (), self.factors) if self.restrictions else self

    @cached_property
    def base_model(self) -> "Model":
        """The model without restrictions and without factors."""
        return Model(self.text) if self.restrictions or self.factors else self

    @cached_property
    def fingerprint(self) -> str:
        """A SHA-256 digest of the names and paths, which is the same in every process."""
        design = [factor.name for factor in self.factors], self.about_conditions
        names = repr((self.parameters, self.categories, self.trees, self.order.steps, design))
        arrays = (array.tobytes() for array in (self.tree_of_category, *self.paths))
        return hashlib.sha256(b"".join([names.encode(), *arrays])).hexdigest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and self.fingerprint == other.fingerprint

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __reduce__(self) -> tuple[Any, ...]:
        # Rebuild from the source, because unpickled arrays would be writeable.
        return Model, (self.text, self.restrictions, self.factors)

    def __repr__(self) -> str:
        sections = {
            "trees": self.base_model.trees,
            "categories": self.base_model.categories,
            **{f"levels of {factor.name}": factor.levels for factor in self.factors},
            "parameters": self.parameters,
            "restrictions": self.restrictions,
        }
        summary = "; ".join(
            f"{label}: {format_list(names)}" for label, names in sections.items() if names
        )
        return f"<Model with {summary}>"


def validate_model(model: object) -> None:
    if not isinstance(model, Model):
        raise InputError(
            f"`model` must be a Model from read_model, got a {type(model).__name__}. "
            "Call read_model on the equations first."
        )


def _validate_parameter_count(count: int) -> None:
    if count > MAX_PARAMETERS:
        raise InputError(
            f"The model has {count:,} parameters, and the limit is {MAX_PARAMETERS}. "
            "Fit its parts separately."
        )


class _ParsedModel(NamedTuple):
    """The attributes of `Model` before restrictions and factors are applied."""

    parameters: tuple[str, ...]
    categories: tuple[str, ...]
    responses: tuple[str, ...]
    trees: tuple[str, ...]
    tree_of_category: NDArray[np.int64]
    paths: Paths


@lru_cache(maxsize=4)
def _parse_model(text: str) -> _ParsedModel:
    with add_error_context("Each line is at least one path"):
        validate_path_count(sum(bool(line.text) for line in split_source_lines(text)[1:]))
    equations = parse_equations(text)
    parameter_counts = Counter(
        name for equation in equations for name in iter_names(equation.expression)
    )
    _validate_parameter_count(len(parameter_counts))
    trees = _order_unique_names(equation.tree for equation in equations)
    equations_by_tree: dict[str, list[Equation]] = {tree: [] for tree in trees}
    for equation in equations:
        equations_by_tree[equation.tree].append(equation)
    validate_tree_sums(equations_by_tree, parameter_counts)

    responses_by_tree = {
        tree: _order_unique_names(equation.category for equation in tree_equations)
        for tree, tree_equations in equations_by_tree.items()
    }
    category_keys = [(tree, name) for tree, names in responses_by_tree.items() for name in names]
    index_by_key = {key: index for index, key in enumerate(category_keys)}
    category_indices = (index_by_key[equation.tree, equation.category] for equation in equations)
    category_counts = [len(names) for names in responses_by_tree.values()]
    parameters = tuple(parameter_counts)
    return _ParsedModel(
        parameters=parameters,
        categories=_build_category_names(category_keys),
        responses=tuple(name for _, name in category_keys),
        trees=tuple(trees),
        tree_of_category=np.repeat(np.arange(len(trees)), category_counts),
        paths=expand_equations(equations, category_indices, parameters),
    )


def _order_unique_names(names: Iterable[str]) -> list[str]:
    """Return the unique `names` in order of first appearance, or sorted if all are integers.

    This is the order in which data files list their columns.
    """
    unique_names = list(dict.fromkeys(names))
    if all(map(str.isdecimal, unique_names)):
        return sorted(unique_names, key=float)
    return unique_names


def _build_category_names(category_keys: list[tuple[str, str]]) -> tuple[str, ...]:
    """Return a unique name for each (tree, response), prefixing responses of several trees."""
    tree_counts = Counter(response for _, response in category_keys)
    names = tuple(
        response if tree_counts[response] == 1 else f"{tree}_{response}"
        for tree, response in category_keys
    )
    [(name, occurrence_count)] = Counter(names).most_common(1)
    if occurrence_count > 1:
        raise InputError(
            f"Two categories would be called {quote_value(name)}, as a name that several trees use "
            "becomes tree_category. Rename one of them."
        )
    return names
