"""Validation that each tree's probabilities sum to 1, with a diagnosis of the likely cause.

The check is a randomized polynomial identity test (Schwartz, 1980; Zippel, 1979): a polynomial
that equals 1 at a few random points is almost surely identical to 1.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from mpt_nb.errors import InputError
from mpt_nb.expressions.evaluation import evaluate_expression
from mpt_nb.expressions.syntax_tree import NumberNode, SumNode, iter_names
from mpt_nb.models.eqn_reader import SUM_TOLERANCE, Equation
from mpt_nb.utils.formatting import find_similar_names, format_list, quote_value

_TestPoints = Mapping[str, NDArray[np.float64]]  # parameter -> its value at each test point
_TEST_POINT_COUNT = 6
_TEST_VALUE_RANGE = (0.15, 0.85)
_MAX_FINITE_VALUE = 1e100
_ROUNDED_CONSTANT_TOLERANCE = 0.011  # covers .33 + .33 + .33
_MAX_TYPO_CANDIDATES = 20
_MAX_REPLACEMENTS_PER_CANDIDATE = 5
# The typo search evaluates the tree once per replacement, so it tries fewer in a long tree.
_MAX_EVALUATED_CHARACTERS = 500_000


def validate_tree_sums(
    equations_by_tree: Mapping[str, Sequence[Equation]], parameter_counts: Counter[str]
) -> None:
    """Raise `InputError` for the first tree whose equations do not sum to 1.

    `parameter_counts` has the number of occurrences of each parameter in the model.
    """
    shape = (len(parameter_counts), _TEST_POINT_COUNT)
    random_values = np.random.default_rng(0).uniform(*_TEST_VALUE_RANGE, shape)
    test_points = dict(zip(parameter_counts, random_values, strict=True))
    terms = {
        tree: _evaluate_equations(equations, test_points)
        for tree, equations in equations_by_tree.items()
    }
    totals = {tree: tree_terms.sum(axis=0) for tree, tree_terms in terms.items()}
    for tree, equations in equations_by_tree.items():
        if _is_one(totals[tree]):
            continue
        first, last = equations[0].line.number, equations[-1].line.number
        line_range = f"line {first}" if first == last else f"lines {first} to {last}"
        complementary_trees = (
            other for other in totals if other != tree and _is_one(totals[tree] + totals[other])
        )
        if other_tree := next(complementary_trees, None):
            diagnosis = (
                f"They would together with tree {quote_value(other_tree)} (line "
                f"{equations_by_tree[other_tree][0].line.number}). Is a tree's name mistyped, or "
                "is there a blank line too many?"
            )
        else:
            diagnosis = _diagnose_sum_error(equations, terms[tree], test_points, parameter_counts)
        raise InputError(
            f"The probabilities of tree {quote_value(tree)} ({line_range}) do not sum to 1. "
            f"{diagnosis}"
        )


def _evaluate_equations(
    equations: Sequence[Equation], test_points: _TestPoints
) -> NDArray[np.float64]:
    """Return the values (equation × test point). Raise `InputError` if one is not finite."""
    terms = np.empty((len(equations), _TEST_POINT_COUNT))
    for row, equation in zip(terms, equations, strict=True):
        row[:] = evaluate_expression(equation.expression, test_points)
    is_finite = (abs(terms) < _MAX_FINITE_VALUE).all(axis=1)
    if not is_finite.all():
        invalid_equation = equations[int(is_finite.argmin())]
        raise InputError(
            f"{invalid_equation.line.location}: this has no finite value. "
            "Look for a division by zero or a huge number."
        )
    return terms


def _is_one(total: NDArray[np.float64], tolerance: float = SUM_TOLERANCE) -> bool:
    return bool(np.all(abs(total - 1) < tolerance))


def _diagnose_sum_error(
    equations: Sequence[Equation],
    terms: NDArray[np.float64],
    test_points: _TestPoints,
    parameter_counts: Counter[str],
) -> str:
    """Return the likely reason why `terms`, the values of one tree's `equations`, miss 1."""
    total = terms.sum(axis=0)
    multiple = round(total[0])
    if multiple > 1 and _is_one(total / multiple):
        return (
            f"They sum to {multiple}. Were the lines pasted twice, or do {multiple} trees share "
            "one name or lack a blank line between them?"
        )
    for equation, term in zip(reversed(equations), terms[::-1], strict=True):
        if _is_one(total - term):
            return (
                f"They would without line {equation.line.number}, "
                f"{quote_value(equation.line.text)}. "
                "Is it there twice, or does it belong to another tree?"
            )
    if suggestion := _suggest_typo_fix(equations, test_points, parameter_counts):
        return suggestion
    for equation in equations:
        if _has_unbracketed_subtraction(equation):
            return (
                f"Line {equation.line.number}, {quote_value(equation.line.text)}, subtracts "
                "outside brackets. Write a complement as (1 - x)."
            )
    if _is_one(total, _ROUNDED_CONSTANT_TOLERANCE):
        return (
            f"They sum to about {total[0]:.6g}. Look for a missing path, and write "
            "a rounded constant as a fraction, such as 1/3."
        )
    if np.all(total < 1):
        return "They sum to less, so look for a missing path or a mistyped name of the tree."
    return "Check that each path through x has a counterpart through (1 - x), and occurs once."


def _has_unbracketed_subtraction(equation: Equation) -> bool:
    root = equation.expression
    return isinstance(root, SumNode) and "-" in root.operators and root.operands[0] != NumberNode(1)


def _suggest_typo_fix(
    equations: Sequence[Equation], test_points: _TestPoints, parameter_counts: Counter[str]
) -> str:
    """Describe a replacement of one name by another that makes `equations` sum to 1, or return "".

    The rarest names are tried first, each with the most similar names of the same tree.
    """
    line_numbers: dict[str, list[int]] = {}
    for equation in equations:
        for name in dict.fromkeys(iter_names(equation.expression)):
            line_numbers.setdefault(name, []).append(equation.line.number)
    rarest_names = sorted(
        line_numbers, key=lambda name: (len(line_numbers[name]), parameter_counts[name])
    )
    replacements = [
        (typo, correction)
        for typo in rarest_names[:_MAX_TYPO_CANDIDATES]
        for correction in find_similar_names(
            typo,
            (name for name in line_numbers if name != typo),
            _MAX_REPLACEMENTS_PER_CANDIDATE,
            cutoff=0,
        )
    ]
    character_count = sum(len(equation.line.text) for equation in equations)
    for typo, correction in replacements[: _MAX_EVALUATED_CHARACTERS // character_count]:
        corrected_points = {**test_points, typo: test_points[correction]}
        if _is_one(_evaluate_equations(equations, corrected_points).sum(axis=0)):
            return (
                f"They would with {quote_value(correction)} in place of {quote_value(typo)} in "
                f"line {format_list(line_numbers[typo])}. Is that a typo?"
            )
    return ""
