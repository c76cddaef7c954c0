"""Order restrictions as a reparameterization under which the model remains an MPT model.

An ordered parameter x is a convex combination of a lower and an upper bound, each a constant or
another parameter: x = (1 − s)·lower + s·upper. For a < b this is a = s·b (Knapp & Batchelder,
2004). The *auxiliary parameters* s are the ones that are fitted, and each ranges over [0, 1].
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise, product
from math import comb
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from mpt_nb.errors import InputError
from mpt_nb.models.paths import Paths, validate_path_count
from mpt_nb.utils.error_context import add_error_context
from mpt_nb.utils.formatting import format_list, quote_value

OrderBound = str | float  # a free parameter or a constant
ParameterArray = Float[np.ndarray, "parameter *batch"]
_PartialOrder = Mapping[OrderBound, frozenset[OrderBound]]  # element -> all smaller elements
_ACTIVE_CONSTRAINT_TOLERANCE = 1e-9
_MIN_INTERVAL_WIDTH = 1e-300  # prevents division by zero


class Inequality(NamedTuple):
    """The constraint `lower` < `upper`, or <= unless `is_strict`, from the restriction `text`."""

    lower: OrderBound
    upper: OrderBound
    is_strict: bool
    text: str


class OrderStep(NamedTuple):
    """The substitution `name` = (1 − s)·`lower` + s·`upper`."""

    name: str
    lower: OrderBound
    upper: OrderBound


@dataclass(frozen=True, eq=False)
class OrderTransform:
    """The map between auxiliary parameters and order-restricted model parameters.

    Without order restrictions it is the identity, and its truth value is false.

    Attributes:
        parameters: The names of all free parameters, in row order.
        lower_bounds: For each ordered parameter or constant, all that are smaller (the transitive
            closure). The keys are in topological order, and include 0.0 and 1.0.
        steps: The substitutions, in an order in which each step's bounds are computed before it.
    """

    parameters: tuple[str, ...]
    lower_bounds: _PartialOrder
    steps: tuple[OrderStep, ...]

    def __bool__(self) -> bool:
        return bool(self.steps)

    @property
    def auxiliary_names(self) -> tuple[str, ...]:
        """The names in `parameters`, with the prefix "s_" for those that a step substitutes."""
        substituted = {step.name for step in self.steps}
        return tuple(f"s_{name}" if name in substituted else name for name in self.parameters)

    @property
    def dependent_indices(self) -> list[int]:
        """The indices of the parameters that depend on more than one auxiliary parameter."""
        return [
            self.parameters.index(name)
            for name, *bounds in self.steps
            if any(isinstance(bound, str) for bound in bounds)
        ]

    @property
    def ordered_indices(self) -> list[int]:
        """The indices of the parameters that occur in an order restriction."""
        return [index for index, name in enumerate(self.parameters) if name in self.lower_bounds]

    def get_bounds(self, name: str, theta: ParameterArray) -> tuple[np.ndarray, np.ndarray]:
        """Return the feasible interval of the parameter `name`, given the other rows of `theta`."""
        lower_values = (self._get_value(lower, theta) for lower in self.lower_bounds[name])
        upper_values = (
            self._get_value(upper, theta)
            for upper, bounds in self.lower_bounds.items()
            if name in bounds
        )
        zeros = np.zeros_like(theta[0])
        return reduce(np.maximum, lower_values, zeros), reduce(np.minimum, upper_values, zeros + 1)

    def to_parameters(self, auxiliary: ParameterArray) -> ParameterArray:
        """Return the model parameters for `auxiliary`. Trailing padding rows are unchanged."""
        theta = auxiliary.copy() if self.steps else auxiliary
        for name, *bounds in self.steps:
            lower, upper = (self._get_value(bound, theta) for bound in bounds)
            row = self.parameters.index(name)
            theta[row] = (1 - auxiliary[row]) * lower + auxiliary[row] * upper
        return theta

    def to_auxiliary(self, theta: ParameterArray) -> ParameterArray:
        """Invert `to_parameters`, clipping to [0, 1]. The result is 0.5 where the bounds meet."""
        auxiliary = theta.copy()
        for name, *bounds in self.steps:
            lower, upper = (self._get_value(bound, theta) for bound in bounds)
            row, width = self.parameters.index(name), upper - lower
            fraction = (theta[row] - lower) / np.maximum(width, _MIN_INTERVAL_WIDTH)
            auxiliary[row] = np.where(width > 0, fraction, 0.5)
        return auxiliary.clip(0, 1)

    def find_active_constraints(
        self, theta: ParameterArray
    ) -> Bool[np.ndarray, "parameter *batch"]:
        """Return a mask of the entries of `theta` at which an order restriction is an equality.

        The bounds 0 and 1 do not count as order restrictions.
        """
        mask = np.zeros(theta.shape, bool)
        for upper, bounds in self.lower_bounds.items():
            if upper == 1.0:
                continue
            for lower in bounds - {0.0}:
                slack = self._get_value(upper, theta) - self._get_value(lower, theta)
                is_active = slack < _ACTIVE_CONSTRAINT_TOLERANCE
                for name in {lower, upper} & set(self.parameters):
                    mask[self.parameters.index(str(name))] |= is_active
        return mask

    def reparameterize_at(self, name: str) -> "OrderTransform | None":
        """Return an equivalent transform in which `name` depends on one auxiliary parameter only.

        Return None if no such transform is found.
        """
        steps = _build_steps(self.lower_bounds, root=name)
        return None if steps is None else OrderTransform(self.parameters, self.lower_bounds, steps)

    def rewrite_paths(self, paths: Paths) -> Paths:
        """Return `paths` in terms of the auxiliary parameters."""
        for step in reversed(self.steps):
            with add_error_context("With the order restrictions"):
                paths = self._substitute_step(step, paths)
        return paths

    def _get_value(self, bound: OrderBound, theta: ParameterArray) -> np.ndarray | float:
        return theta[self.parameters.index(bound)] if isinstance(bound, str) else bound

    def _substitute_step(self, step: OrderStep, paths: Paths) -> Paths:
        """Substitute `step` for its parameter x, expanding x^a·(1 − x)^b by the binomial theorem.

        In each term, i of the a successes and j of the b failures go through the upper bound, with
        probability s each, and the others through the lower bound.
        """
        column = self.parameters.index(step.name)
        blocks, path_count = [], 0
        exponents = np.stack([paths.successes, paths.failures], axis=1)
        for a, b in np.unique(exponents[..., column], axis=0).tolist():
            rows = np.flatnonzero((exponents[..., column] == (a, b)).all(axis=1))
            for i, j in product(range(a + 1), range(b + 1)):
                term_exponents, weight = exponents[rows], float(comb(a, i)) * float(comb(b, j))
                term_exponents[..., column] = i + j, a + b - i - j
                for bound, successes, failures in ((step.upper, i, j), (step.lower, a - i, b - j)):
                    if isinstance(bound, str):
                        term_exponents[..., self.parameters.index(bound)] += (successes, failures)
                    else:
                        weight *= bound**successes * (1 - bound) ** failures
                if weight > 0:
                    path_count += len(rows)
                    validate_path_count(path_count)
                    term_constants = weight * paths.constant[rows]
                    blocks.append((paths.category[rows], term_constants, term_exponents))
        category, constant, exponents = map(np.concatenate, zip(*blocks, strict=True))
        sort_indices = np.argsort(category, kind="stable")
        return Paths(
            category=category[sort_indices],
            constant=constant[sort_indices],
            successes=exponents[sort_indices, 0],
            failures=exponents[sort_indices, 1],
        )


def build_order_transform(
    inequalities: Sequence[Inequality], parameters: tuple[str, ...]
) -> OrderTransform:
    """Return the transform that enforces `inequalities`. Names not in `parameters` are dropped.

    Raises:
        InputError: If `inequalities` are contradictory, or no sequence of steps represents them.
    """
    predecessors = _build_order_graph(inequalities)
    names = [node for node in predecessors if isinstance(node, str)]
    closure: dict[OrderBound, frozenset[OrderBound]] = {}
    try:
        for node in TopologicalSorter(predecessors).static_order():
            closure[node] = frozenset(predecessors[node]).union(
                *(closure[lower] for lower in predecessors[node])
            )
    except CycleError as error:
        cycle = " < ".join(map(_format_bound, error.args[1]))
        raise InputError(
            f"The order restrictions form a cycle, {cycle}, which is a contradiction. "
            "Remove one, or write an equality."
        ) from None
    unused_names = set(names) - set(parameters)
    closure = {
        node: bounds - unused_names for node, bounds in closure.items() if node not in unused_names
    }
    steps = _build_steps(closure)
    if steps is None:
        raise InputError(
            f"The order restrictions on {format_list(names)} cannot be written as a tree model: "
            "they cross, as in a < c, a < d, b < c, b < d. Remove one, or add one to make a chain."
        )
    return OrderTransform(parameters, closure, steps)


def _build_order_graph(inequalities: Sequence[Inequality]) -> dict[OrderBound, list[OrderBound]]:
    """Return each node's direct lower bounds, with the constants and 0 <= parameter <= 1 added."""
    predecessors: dict[OrderBound, list[OrderBound]] = {0.0: [], 1.0: []}
    for lower, upper, is_strict, text in inequalities:
        is_violated = isinstance(lower, float) and isinstance(upper, float) and lower > upper
        if is_violated or (is_strict and lower == upper):
            raise InputError(
                f"Restriction {quote_value(text)}: this is a contradiction, as the other "
                f"restrictions make it {_format_bound(lower)} < {_format_bound(upper)}. "
                "Remove one, or write <= to allow a tie."
            )
        if lower != upper:
            predecessors.setdefault(lower, [])
            predecessors.setdefault(upper, []).append(lower)
    constants = sorted(node for node in predecessors if isinstance(node, float))
    for smaller, larger in pairwise(constants):
        predecessors[larger].append(smaller)
    for node, bounds in predecessors.items():
        if isinstance(node, str):
            bounds.append(0.0)
            predecessors[1.0].append(node)
    return predecessors


def _build_steps(closure: _PartialOrder, root: str = "") -> tuple[OrderStep, ...] | None:
    """Return the substitutions for the partial order `closure`, or None if none are found.

    Parameters with a unique nearest bound on each side are eliminated one at a time, preferably
    those whose lower bound is 0. `root` is eliminated last, so its bounds are constants.
    """
    remaining_nodes, steps = list(closure), []  # the nodes are in topological order
    while names := [node for node in remaining_nodes if isinstance(node, str)]:
        eligible_names = (name for name in names if name != root or len(names) == 1)
        candidates = [
            step for name in eligible_names if (step := _find_step(name, remaining_nodes, closure))
        ]
        if not candidates:
            return None
        steps.append(next((step for step in candidates if step.lower == 0.0), candidates[0]))
        remaining_nodes.remove(steps[-1].name)
    return tuple(step for step in reversed(steps) if (step.lower, step.upper) != (0.0, 1.0))


def _find_step(name: str, nodes: list[OrderBound], closure: _PartialOrder) -> OrderStep | None:
    """Return the step between the nearest bounds of `name` in `nodes`, if both are unique."""
    *smaller_nodes, lower = (node for node in nodes if node in closure[name])
    upper, *larger_nodes = (node for node in nodes if name in closure[node])
    has_unique_bounds = closure[lower].issuperset(smaller_nodes) and all(
        upper in closure[node] for node in larger_nodes
    )
    return OrderStep(name, lower, upper) if has_unique_bounds else None


def _format_bound(bound: OrderBound) -> str:
    return bound if isinstance(bound, str) else f"{bound:g}"
