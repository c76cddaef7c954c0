"""Elementwise evaluation of syntax trees with NumPy, without `eval`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mpt_nb.expressions.syntax_tree import (
    Expression,
    LogicalNode,
    NameNode,
    NumberNode,
    RelationNode,
    StringNode,
    SumNode,
)

ARITHMETIC_OPERATORS: dict[str, np.ufunc] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
}
COMPARISON_OPERATORS: dict[str, np.ufunc] = {
    "=": np.equal,
    "<": np.less,
    ">": np.greater,
    "<=": np.less_equal,
    ">=": np.greater_equal,
    "!=": np.not_equal,
}


def evaluate_expression(expression: Expression, values: Mapping[str, Any]) -> Any:
    """Evaluate `expression` elementwise, with a scalar or an array in `values` for each name.

    Overflow and invalid operations give inf or NaN without a warning. A comparison with a missing
    value (NaN or "") is false.

    Raises:
        TypeError: If a string is compared with a number, or by an operator other than = and !=.
    """
    with np.errstate(all="ignore"):
        return _evaluate_node(expression, values)


def _evaluate_node(node: Expression, values: Mapping[str, Any]) -> Any:
    if isinstance(node, NumberNode | StringNode):
        return node.value
    if isinstance(node, NameNode):
        return values[node.text]
    if isinstance(node, LogicalNode | RelationNode):
        operands = [_evaluate_node(operand, values) for operand in node.operands]
        if isinstance(node, LogicalNode):
            return _apply_logical_operator(node.operators, operands)
        return _compare_operands(node.operators[1:], operands)
    result = 0.0 if isinstance(node, SumNode) else 1.0
    for operator, operand in zip(node.operators, node.operands, strict=True):
        result = ARITHMETIC_OPERATORS[operator](result, _evaluate_node(operand, values))
    return result


def _apply_logical_operator(operators: tuple[str, ...], operands: list[Any]) -> Any:
    masks = np.broadcast_arrays(*operands)
    result = np.any(masks, axis=0) if "or" in operators else np.all(masks, axis=0)
    return ~result if "not" in operators else result


def _compare_operands(relations: tuple[str, ...], operands: list[Any]) -> Any:
    """Return where each of `relations` holds between adjacent, non-missing `operands`."""
    result = True
    for relation, *pair in zip(relations, operands, operands[1:], strict=False):
        is_string = [np.asarray(side).dtype.kind == "U" for side in pair]
        if any(is_string) and (not all(is_string) or relation not in ("=", "!=")):
            raise TypeError(relation)
        is_present = [side != "" if is_string[0] else ~np.isnan(side) for side in pair]
        result = result & COMPARISON_OPERATORS[relation](*pair) & is_present[0] & is_present[1]
    return result
