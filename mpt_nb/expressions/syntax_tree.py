"""Nodes of the abstract syntax tree of an expression, and queries on its structure.

Sums and products are n-ary, so the depth of a tree grows only with the nesting of brackets.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from mpt_nb.expressions.subscripts import Subscript, append_subscripts


@dataclass(frozen=True, slots=True)
class NumberNode:
    value: float


@dataclass(frozen=True, slots=True)
class StringNode:
    value: str


@dataclass(frozen=True, slots=True)
class NameNode:
    """A reference to a parameter, a category or a column, with optional subscripts."""

    name: str
    subscripts: tuple[Subscript, ...] = ()

    @property
    def text(self) -> str:
        return append_subscripts(self.name, self.subscripts)


@dataclass(frozen=True, slots=True)
class OperationNode:
    """An n-ary operation, in which `operators[i]` precedes `operands[i]`.

    The first operator is the sign in a sum, and "*" in a product or a power. `text` is the source.
    """

    operators: tuple[str, ...]
    operands: tuple["Expression", ...]
    text: str


class SumNode(OperationNode):
    __slots__ = ()


class ProductNode(OperationNode):
    __slots__ = ()


class PowerNode(OperationNode):
    __slots__ = ()


class LogicalNode(OperationNode):
    """A conjunction ("and"), a disjunction ("or"), or the negation ("not") of one operand."""

    __slots__ = ()


class RelationNode(OperationNode):
    """A chained comparison within a logical expression. `operators[0]` is a placeholder."""

    __slots__ = ()


Expression = NumberNode | StringNode | NameNode | OperationNode


class ComparisonChain(NamedTuple):
    """A chain such as `a = b = .5`, where `relations[i]` relates `sides[i]` to `sides[i + 1]`."""

    relations: tuple[str, ...]
    sides: tuple[Expression, ...]


def to_source(expression: Expression) -> str:
    if isinstance(expression, NumberNode | StringNode):
        return repr(expression.value)
    return expression.text


def is_predicate(expression: Expression) -> bool:
    """Return whether `expression` is a comparison or a logical combination of comparisons."""
    if isinstance(expression, LogicalNode):
        return all(map(is_predicate, expression.operands))
    return isinstance(expression, RelationNode)


def is_linear(expression: Expression) -> bool:
    """Return whether `expression` is a constant plus constant multiples of its names."""
    if not isinstance(expression, OperationNode):
        return True
    variable_terms = [
        (operator, operand)
        for operator, operand in zip(expression.operators, expression.operands, strict=True)
        if any(iter_names(operand))
    ]
    if isinstance(expression, SumNode) or not variable_terms:
        return all(is_linear(operand) for _, operand in variable_terms)
    if not isinstance(expression, ProductNode) or len(variable_terms) > 1:
        return False
    [(operator, operand)] = variable_terms
    return operator == "*" and is_linear(operand)


def iter_name_nodes(expression: Expression) -> Iterator[NameNode]:
    """Yield every occurrence of a name in `expression`, from left to right."""
    if isinstance(expression, NameNode):
        yield expression
    elif isinstance(expression, OperationNode):
        for operand in expression.operands:
            yield from iter_name_nodes(operand)


def iter_names(expression: Expression) -> Iterator[str]:
    """Yield the text, with subscripts, of every occurrence of a name in `expression`."""
    return (node.text for node in iter_name_nodes(expression))
