import numpy as np
import pytest

from mpt_nb.errors import InputError
from mpt_nb.expressions.evaluation import evaluate_expression
from mpt_nb.expressions.parser import parse_comparison, parse_expression
from mpt_nb.expressions.syntax_tree import iter_names


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 + 2 * 3", 7),
        ("8 - 3 - 2", 3),
        ("8 / 4 / 2", 1),
        ("8 / 4 * 2", 4),
        ("2 * 3^2", 18),
        ("-3^2", -9),
        ("(1 + 2) * (0 - x)", -6),
        ("1e-1 + .5 + 2.", 2.6),
    ],
)
def test_operator_precedence_and_associativity(text, expected):
    assert evaluate_expression(parse_expression(text), {"x": 2}) == pytest.approx(expected)


def test_comparison_sides_evaluate_elementwise():
    relations, (left, right) = parse_comparison("hit / (hit + miss) <= .6")
    assert relations == ("<=",)
    assert list(iter_names(left)) == ["hit", "hit", "miss"]
    counts = {"hit": np.array([3, 0]), "miss": np.array([1, 0])}
    np.testing.assert_equal(evaluate_expression(left, counts), [0.75, np.nan])
    assert evaluate_expression(right, {}) == 0.6


def test_long_sum_does_not_exceed_recursion_limit():
    assert evaluate_expression(parse_expression("+".join("1" * 5000)), {}) == 5000


@pytest.mark.parametrize("text", ["", "exp(a)", "a^b^c", "a = b", "2a", "a'", "a→b", "a * * b"])
def test_invalid_syntax_raises_input_error(text):
    with pytest.raises(InputError, match="syntax error"):
        parse_expression(text)
