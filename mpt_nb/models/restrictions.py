"""Parsing of restrictions: equalities, constants and order restrictions."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from mpt_nb.errors import InputError
from mpt_nb.expressions.evaluation import evaluate_expression
from mpt_nb.expressions.parser import parse_comparison
from mpt_nb.expressions.subscripts import SUBSCRIPTS_PATTERN
from mpt_nb.expressions.syntax_tree import Expression, NameNode, iter_names
from mpt_nb.models.factors import DesignCell, LevelSelection, replace_levels
from mpt_nb.models.parameters import CellParameter, validate_parameter_name
from mpt_nb.utils.error_context import add_error_context
from mpt_nb.utils.formatting import quote_value
from mpt_nb.utils.text_io import normalize_unicode

RestrictionsLike = str | Iterable[str] | None
_SYNTAX_HINT = "Write 'a = b' to equate parameters, 'g = .5' to fix one, or 'a < b' to order them."
# A comma is no separator within subscripts, or before a digit, where it is a decimal comma.
_COMMENT_OR_RESTRICTION = re.compile(rf"#.*|((?:{SUBSCRIPTS_PATTERN}|,(?=\d)|[^;,#\n])+)")


class ParsedRestriction(NamedTuple):
    """A chain of parameters and constants. `relations[i]` relates `sides[i]` to `sides[i + 1]`."""

    text: str
    relations: tuple[str, ...]
    sides: tuple[NameNode | float, ...]


def split_restrictions(restrictions: RestrictionsLike) -> tuple[str, ...]:
    """Split `restrictions` at line breaks, semicolons and commas, and remove comments."""
    if restrictions is None:
        return ()
    is_collection = isinstance(restrictions, Iterable) and not isinstance(restrictions, str | dict)
    texts: list[str] = []
    for entry in restrictions if is_collection else [restrictions]:
        if not isinstance(entry, str):
            raise InputError(
                f"A restriction must be a string, got {quote_value(entry)}. {_SYNTAX_HINT}"
            )
        normalized_entry = normalize_unicode(entry).replace("\r", "\n")
        texts += map(str.strip, _COMMENT_OR_RESTRICTION.findall(normalized_entry))
    # Restrictions that are copied from R code often include the quotes.
    return tuple(filter(None, (re.sub(r"""^(["'])(.*)\1$""", r"\2", text) for text in texts)))


def parse_restriction(text: str, parameters: Sequence[str]) -> ParsedRestriction:
    """Parse one restriction. Each side must be one of `parameters` or a constant in [0, 1]."""
    with add_error_context(f"Restriction {quote_value(text)}"):
        relations, expressions = parse_comparison(text)
        if not relations or "!=" in relations:
            raise InputError(f"this is neither an equality nor an order. {_SYNTAX_HINT}")
        sides = tuple(_parse_side(expression, parameters) for expression in expressions)
        if not any(isinstance(side, NameNode) for side in sides):
            raise InputError(f"no parameter is named. {_SYNTAX_HINT}")
        return ParsedRestriction(text, relations, sides)


def _parse_side(side: Expression, parameters: Sequence[str]) -> NameNode | float:
    if isinstance(side, NameNode):
        if side.name == "FE" and "FE" not in parameters:
            raise InputError(
                "FE is TreeBUGS's notation for a fixed effect, a parameter with one value for all "
                "participants. Fixed effects are not supported. Remove the restriction to let the "
                "parameter vary, or fix it to a number."
            )
        validate_parameter_name(side.name, parameters)
        return side
    if any(iter_names(side)):
        raise InputError(f"each side must be one parameter or a number. {_SYNTAX_HINT}")
    value = float(evaluate_expression(side, {}))
    if not 0 <= value <= 1:
        raise InputError(f"a constant must be a probability from 0 to 1, got {value:g}.")
    return value + 0.0  # converts -0.0 to 0.0


def expand_restriction(
    restriction: ParsedRestriction,
    selections: Sequence[LevelSelection],
    cells: Iterable[DesignCell],
) -> Iterator[tuple[CellParameter | float, ...]]:
    """Yield the sides of `restriction` for each of `cells`, without duplicates.

    `selections[i]` has the levels that the subscripts of side i select. The levels of the other
    factors come from the cell.
    """
    sides_by_cell = (
        tuple(
            (side.name, replace_levels(cell, selection)) if isinstance(side, NameNode) else side
            for side, selection in zip(restriction.sides, selections, strict=True)
        )
        for cell in cells
    )
    return iter(dict.fromkeys(sides_by_cell))
