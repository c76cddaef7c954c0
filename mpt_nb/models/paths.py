"""Expansion of equations into paths: constant · Π θ^successes · (1 − θ)^failures.

This is the general form of an MPT model in Hu and Batchelder (1994).
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mpt_nb.errors import InputError
from mpt_nb.expressions.evaluation import evaluate_expression
from mpt_nb.expressions.syntax_tree import (
    Expression,
    NameNode,
    OperationNode,
    PowerNode,
    SumNode,
    iter_names,
)
from mpt_nb.models.eqn_reader import Equation
from mpt_nb.utils.error_context import add_error_context
from mpt_nb.utils.formatting import quote_value

MAX_PATHS = 100_000
MAX_EXPONENT = 1_000
_ROUNDING_TOLERANCE = 1e-12


class Paths(NamedTuple):
    """The paths of a model, sorted by category index."""

    category: NDArray[np.int64]  # (path,)
    constant: NDArray[np.float64]  # (path,)
    successes: NDArray[np.int32]  # (path, parameter): the exponents of θ
    failures: NDArray[np.int32]  # (path, parameter): the exponents of 1 − θ


class _Polynomial(NamedTuple):
    """A sum of monomials in θ and 1 − θ, with non-negative coefficients."""

    coefficients: NDArray[np.float64]  # (term,)
    exponents: NDArray[np.int32]  # (term, success or failure, parameter)

    @property
    def term_count(self) -> int:
        return len(self.coefficients)


def expand_equations(
    equations: Iterable[Equation], category_indices: Iterable[int], parameters: Sequence[str]
) -> Paths:
    """Expand `equations` into paths, with one exponent column for each of `parameters`.

    `category_indices` has the index of each equation's category.
    """
    expander = _PolynomialExpander({name: index for index, name in enumerate(parameters)})
    polynomials: list[_Polynomial] = []
    path_categories: list[int] = []
    for equation, category_index in zip(equations, category_indices, strict=True):
        with add_error_context(equation.line.location), np.errstate(all="ignore"):
            polynomial = expander.expand_expression(equation.expression)
            if not np.isfinite(polynomial.coefficients).all():
                raise InputError("a constant is too large. Simplify the numbers.")
            polynomials.append(polynomial)
            path_categories += [category_index] * polynomial.term_count
            validate_path_count(len(path_categories))
    coefficients, exponents = _add_polynomials(polynomials)
    sort_indices = np.argsort(path_categories, kind="stable")
    return Paths(
        category=np.array(path_categories, np.int64)[sort_indices],
        constant=coefficients[sort_indices],
        successes=exponents[sort_indices, 0],
        failures=exponents[sort_indices, 1],
    )


def substitute_parameters(
    paths: Paths, substitutions: Sequence[Sequence[int | float]], category_count: int
) -> Paths:
    """Return one copy of `paths` for each of `substitutions`, without paths of probability 0.

    A substitution has, for each parameter, its new column index (an int) or its constant value (a
    float). The category indices of copy k are offset by k · `category_count`.
    """
    validate_path_count(len(substitutions) * len(paths.category))
    column_count = 1 + max(
        (target for targets in substitutions for target in targets if isinstance(target, int)),
        default=-1,
    )
    blocks = []
    for copy_index, targets in enumerate(substitutions):
        constant = paths.constant.copy()
        successes, failures = np.zeros((2, len(constant), column_count), np.int32)
        for column, target in enumerate(targets):
            success_counts, failure_counts = paths.successes[:, column], paths.failures[:, column]
            if isinstance(target, int):
                successes[:, target] += success_counts
                failures[:, target] += failure_counts
            else:
                constant *= target**success_counts * (1 - target) ** failure_counts
        arrays = paths.category + copy_index * category_count, constant, successes, failures
        blocks.append([array[constant > 0] for array in arrays])
    return Paths(*map(np.concatenate, zip(*blocks, strict=True)))


def validate_path_count(path_count: int) -> None:
    if path_count > MAX_PATHS:
        raise InputError(
            f"the expanded model has more paths than the limit of {MAX_PATHS:,}. "
            "Use fewer products of sums."
        )


class _PolynomialExpander:
    """Converter of syntax trees into polynomials. `column_indices` maps parameters to columns."""

    def __init__(self, column_indices: Mapping[str, int]) -> None:
        self.column_indices = column_indices

    def expand_expression(self, expression: Expression) -> _Polynomial:
        if (value := _evaluate_constant(expression)) is not None:
            if value < -_ROUNDING_TOLERANCE:
                raise InputError(f"a constant is {value:g}. Write it without a negative factor.")
            return self.build_constant(value if value > 0 else 0)
        if isinstance(expression, NameNode):
            monomial = self.build_constant(1)
            monomial.exponents[0, 0, self.column_indices[expression.name]] = 1
            return monomial
        assert isinstance(expression, OperationNode)
        if isinstance(expression, SumNode):
            return self.expand_sum(expression)
        if isinstance(expression, PowerNode):
            return self.expand_power(expression)
        return self.expand_product(expression)

    def build_constant(self, value: float) -> _Polynomial:
        """Return the constant polynomial `value`, which has no term if `value` is 0."""
        term_count = int(value != 0)
        exponents = np.zeros((term_count, 2, len(self.column_indices)), np.int32)
        return _Polynomial(np.full(term_count, value, float), exponents)

    def expand_sum(self, expression: OperationNode) -> _Polynomial:
        """Expand a sum into terms with non-negative coefficients, rewriting c − c·m as c·(1 − m).

        Raise `InputError` if the constant term becomes negative.
        """
        constant_term, term_count, summands = 0.0, 0, []
        for sign, operand in zip(expression.operators, expression.operands, strict=True):
            if (value := _evaluate_constant(operand)) is not None:
                constant_term += value if sign == "+" else -value
                continue
            summand = self.expand_expression(operand)
            if sign == "-":
                constant_term -= summand.coefficients.sum()
                validate_path_count(term_count + int(summand.exponents.sum()))
                summand = _expand_complements(summand)
            summands.append(summand)
            term_count += summand.term_count
            validate_path_count(term_count)
        if constant_term < -_ROUNDING_TOLERANCE:
            raise _build_non_binary_error(expression)
        if constant_term > _ROUNDING_TOLERANCE:
            summands.insert(0, self.build_constant(constant_term))
        return _add_polynomials(summands)

    def expand_product(self, expression: OperationNode) -> _Polynomial:
        """Expand a product. Multi-term factors are multiplied last, after the size check."""
        multi_term_factors: list[_Polynomial] = []
        monomial, term_count = self.build_constant(1), 1
        for operator, operand in zip(expression.operators, expression.operands, strict=True):
            if operator == "*":
                factor = self.expand_expression(operand)
            else:
                factor = self.build_reciprocal(operand)
            term_count *= factor.term_count
            validate_path_count(term_count)
            if factor.term_count > 1 and term_count:
                multi_term_factors.append(factor)
            else:
                monomial = _multiply_polynomials(monomial, factor)
        return reduce(_multiply_polynomials, multi_term_factors, monomial)

    def build_reciprocal(self, divisor: Expression) -> _Polynomial:
        value = _evaluate_constant(divisor)
        if value is None or not value > 0:
            raise InputError(
                "a tree can divide only by a positive number. For 1/n, write the number, as in "
                "1/4, or use a parameter and fix it with a restriction."
            )
        return self.build_constant(1 / value)

    def expand_power(self, expression: OperationNode) -> _Polynomial:
        """Expand a power with a constant integer exponent, by exponentiation by squaring."""
        base = self.expand_expression(expression.operands[0])
        exponent = _evaluate_constant(expression.operands[1])
        if exponent is None or not (exponent.is_integer() and 0 <= exponent <= MAX_EXPONENT):
            raise InputError(
                f"the exponent in {quote_value(expression.text)} must be an integer "
                f"from 0 to the limit of {MAX_EXPONENT:,}."
            )
        validate_path_count(base.term_count ** int(exponent))
        result = self.build_constant(1)
        for bit in f"{int(exponent):b}":
            result = _multiply_polynomials(result, result)
            if bit == "1":
                result = _multiply_polynomials(result, base)
        return result


def _evaluate_constant(expression: Expression) -> float | None:
    """Return the value of `expression`, or None if it contains a name."""
    return None if any(iter_names(expression)) else float(evaluate_expression(expression, {}))


def _add_polynomials(polynomials: Sequence[_Polynomial]) -> _Polynomial:
    """Concatenate the terms of `polynomials`, without collecting like terms."""
    return _Polynomial(*(np.concatenate(arrays) for arrays in zip(*polynomials, strict=True)))


def _multiply_polynomials(left: _Polynomial, right: _Polynomial) -> _Polynomial:
    exponents = left.exponents[:, None] + right.exponents
    if exponents.max(initial=0) > MAX_EXPONENT:
        raise InputError(f"a power is above the limit of {MAX_EXPONENT:,}. Shorten the path.")
    return _Polynomial(
        np.outer(left.coefficients, right.coefficients).ravel(),
        exponents.reshape(prod(exponents.shape[:2]), *exponents.shape[2:]),
    )


def _expand_complements(polynomial: _Polynomial) -> _Polynomial:
    """Return Σ c·(1 − m) for `polynomial` = Σ c·m.

    Each complement is a telescoping sum with one term per factor: 1 − a·b = (1 − a) + a·(1 − b).
    """
    degrees = polynomial.exponents.sum(axis=(1, 2))
    result = np.zeros((degrees.sum(), *polynomial.exponents.shape[1:]), np.int32)
    rows = iter(result)
    for exponents in polynomial.exponents:
        prefix_exponents = np.zeros_like(exponents)
        for outcome, column in np.argwhere(exponents):
            for _ in range(exponents[outcome, column]):
                row = next(rows)
                row += prefix_exponents
                row[1 - outcome, column] += 1
                prefix_exponents[outcome, column] += 1
    return _Polynomial(np.repeat(polynomial.coefficients, degrees), result)


def _build_non_binary_error(expression: OperationNode) -> InputError:
    names = list(dict.fromkeys(iter_names(expression)))
    first, second = names[:2] if len(names) > 1 else ("a", "b")
    return InputError(
        f"{quote_value(expression.text)} is not binary: each step of a tree is a parameter or 1 "
        "minus it. Split a three-way choice in two: throughout the model, write "
        f"(1-{first})*{second} for {second}, and (1-{first})*(1-{second}) for "
        f"(1-{first}-{second}). Write a difference such as a - a*b as the product a*(1-b)."
    )
