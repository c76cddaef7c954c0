"""Reconstruction of the binary tree structure of a model's equations, for drawing."""

from collections.abc import Sequence
from itertools import product
from math import isclose, prod
from typing import NamedTuple
from zlib import crc32

from mpt_nb.expressions.evaluation import evaluate_expression
from mpt_nb.expressions.syntax_tree import (
    Expression,
    NameNode,
    NumberNode,
    OperationNode,
    PowerNode,
    SumNode,
    iter_names,
)
from mpt_nb.models.eqn_reader import SUM_TOLERANCE, parse_equations
from mpt_nb.models.model import Model

MAX_DRAWN_PATHS = 300
_MAX_TREE_DEPTH = 50


class PathStep(NamedTuple):
    """A factor of a path: `probability` (a parameter or a constant), or else its complement."""

    probability: str | float
    is_success: bool = True


class TreeNode(NamedTuple):
    """A leaf with a `category` index, or an inner node with `children`.

    Each child is paired with the steps on the edge that leads to it.
    """

    children: tuple[tuple[tuple[PathStep, ...], "TreeNode"], ...] = ()
    category: int = -1


class _TreePath(NamedTuple):
    steps: tuple[PathStep, ...]
    category: int


def build_trees(model: Model) -> list[TreeNode]:
    """Return the root of each tree of `model.base_model`.

    If the equations of a tree form no binary tree, its root has one leaf per path.
    """
    base_model = model.base_model
    category_indices = {
        (base_model.trees[tree_index], response): index
        for index, (tree_index, response) in enumerate(
            zip(base_model.tree_of_category, base_model.responses, strict=True)
        )
    }
    paths_by_tree: dict[str, list[_TreePath]] = {tree: [] for tree in base_model.trees}
    unsupported_trees = set()
    for _, tree, category, expression in parse_equations(model.text):
        try:
            paths_by_tree[tree] += [
                _TreePath(steps, category_indices[tree, category])
                for sequence in _list_step_sequences(expression)
                for steps in _split_doubled_path(sequence)
            ]
        except ValueError:
            unsupported_trees.add(tree)
    roots = []
    for tree_index, (tree, paths) in enumerate(paths_by_tree.items()):
        if tree in unsupported_trees or not paths:
            paths = _list_expanded_paths(base_model, tree_index)
        root = _build_subtree(paths)
        roots.append(root if root and root.children else _build_flat_tree(paths))
    return roots


def _list_step_sequences(expression: Expression) -> list[tuple[PathStep, ...]]:
    """Return the paths of `expression`, each with its steps in source order.

    Raises:
        ValueError: If a parameter occurs in a division, or in a subtraction other than the
            complement of a single step.
    """
    if isinstance(expression, NameNode):
        return [(PathStep(expression.name),)]
    if (
        isinstance(expression, SumNode)
        and expression.operators == ("+", "-")
        and expression.operands[0] == NumberNode(1)
    ):
        [[step]] = _list_step_sequences(expression.operands[1])
        return [(PathStep(step.probability, not step.is_success),)]
    is_product = isinstance(expression, OperationNode) and set(expression.operators) == {"*"}
    if not is_product and not any(iter_names(expression)):
        value = float(evaluate_expression(expression, {}))
        if value == 0:
            return []
        return [()] if value == 1 else [(PathStep(value),)]
    assert isinstance(expression, OperationNode)
    if isinstance(expression, PowerNode):
        base, exponent = expression.operands
        operand_paths = [_list_step_sequences(base)] * int(evaluate_expression(exponent, {}))
    elif set(expression.operators) - {"+", "*"}:
        raise ValueError(f"{expression.text} is not a sum or a product of steps")
    else:
        operand_paths = [_list_step_sequences(operand) for operand in expression.operands]
    if isinstance(expression, SumNode):
        return [path for paths in operand_paths for path in paths]
    return [sum(segments, ()) for segments in product(*operand_paths)]


def _split_doubled_path(steps: tuple[PathStep, ...]) -> list[tuple[PathStep, ...]]:
    """Split 2*u*(1-u) into the paths u*(1-u) and (1-u)*u. Return other `steps` as one path."""
    if PathStep(2.0) not in steps:
        return [steps]
    first_path = list(steps)
    first_path.remove(PathStep(2.0))
    for success_index, step in enumerate(first_path):
        complement = PathStep(step.probability, is_success=False)
        if step.is_success and complement in first_path:
            second_path = first_path.copy()
            second_path[success_index] = complement
            second_path[first_path.index(complement)] = step
            return [tuple(first_path), tuple(second_path)]
    return [steps]


def _list_expanded_paths(model: Model, tree_index: int) -> list[_TreePath]:
    """Return one tree's entries of `model.paths`, with their steps in parameter order."""
    paths = []
    for category, constant, successes, failures in zip(*model.paths, strict=True):
        if model.tree_of_category[category] == tree_index:
            steps = [
                PathStep(name, is_success)
                for name, a, b in zip(model.parameters, successes, failures, strict=True)
                for is_success in [True] * a + [False] * b
            ]
            if constant != 1:
                steps.append(PathStep(float(constant)))
            paths.append(_TreePath(tuple(steps), int(category)))
    return paths


def _build_flat_tree(paths: Sequence[_TreePath]) -> TreeNode:
    return TreeNode(tuple((path.steps, TreeNode(category=path.category)) for path in paths))


def _build_subtree(paths: Sequence[_TreePath]) -> TreeNode | None:
    """Split `paths` recursively on the first step that all of them contain, in either outcome.

    Return None if there is no such step, or if the paths of a subtree do not sum to 1.
    """
    total = sum(prod(map(_compute_test_probability, path.steps)) for path in paths)
    if not isclose(total, 1, abs_tol=SUM_TOLERANCE):
        return None
    if len(paths) == 1 and not paths[0].steps:
        return TreeNode(category=paths[0].category)
    if max(len(path.steps) for path in paths) > _MAX_TREE_DEPTH:
        return None
    for probability in dict.fromkeys(step.probability for step in paths[0].steps):
        paths_by_outcome: dict[bool, list[_TreePath]] = {True: [], False: []}
        for path in paths:
            if (match := _remove_step(path, probability)) is not None:
                is_success, remaining_path = match
                paths_by_outcome[is_success].append(remaining_path)
        subsets = paths_by_outcome.values()
        if sum(map(len, subsets)) == len(paths) and all(subsets):
            success_subtree, failure_subtree = map(_build_subtree, subsets)
            if success_subtree is None or failure_subtree is None:
                return None
            success_edge = (PathStep(probability),), success_subtree
            failure_edge = (PathStep(probability, is_success=False),), failure_subtree
            return TreeNode((success_edge, failure_edge))
    if all(isinstance(step.probability, float) for path in paths for step in path.steps):
        return _build_flat_tree(paths)
    return None


def _remove_step(path: _TreePath, probability: str | float) -> tuple[bool, _TreePath] | None:
    """Return the outcome of the first step on `probability` in `path`, and `path` without it.

    A constant 1 − `probability` counts as the opposite outcome. Return None if no step matches.
    """
    for index, step in enumerate(path.steps):
        is_same = step.probability == probability
        is_complement = (
            isinstance(probability, float)
            and isinstance(step.probability, float)
            and isclose(step.probability, 1 - probability)
        )
        if is_same or is_complement:
            remaining_path = path._replace(steps=path.steps[:index] + path.steps[index + 1 :])
            return step.is_success == is_same, remaining_path
    return None


def _compute_test_probability(step: PathStep) -> float:
    """Return the probability of `step`, with a parameter's name hashed to a value in [0.2, 0.8)."""
    if isinstance(step.probability, float):
        value = step.probability
    else:
        value = 0.2 + 0.6 * crc32(step.probability.encode()) / 2**32
    return value if step.is_success else 1 - value
