"""Parser of model files in the EQN format and in MPTinR's "easy" format."""

import re
from collections import Counter
from random import Random
from typing import NamedTuple

from mpt_nb.errors import InputError
from mpt_nb.expressions.evaluation import evaluate_expression
from mpt_nb.expressions.parser import parse_expression
from mpt_nb.expressions.syntax_tree import Expression, iter_names
from mpt_nb.utils.error_context import add_error_context
from mpt_nb.utils.formatting import quote_value
from mpt_nb.utils.text_io import normalize_unicode

SUM_TOLERANCE = 1e-6  # the maximum deviation from 1 of a tree's total probability

_FORMAT_HINT = "Each line is 'tree category equation', as in 'old hit (1-D)*g'"
_DELIMITED_LABELS = re.compile(r"^([^\s,;*()]+)\s*[,;]\s*([^\s,;*()]+)\s*[,;]")
_EQN_LINE_START = re.compile(r"[^\s*()]+\s+[^\s*()\w]*\w[^\s*()]*\s+[^\s*/^)]")
_PRODUCT_OR_COMPLEMENT = re.compile(r"\*|\b1\s*-")
_IDENTIFIER = re.compile(r"[^\W\d]\w*")
_TEST_VALUE_RANGE = (0.3, 0.7)


class SourceLine(NamedTuple):
    number: int  # starts at 1
    text: str

    @property
    def location(self) -> str:
        return f"Line {self.number} of the model, {quote_value(self.text)}"


class Equation(NamedTuple):
    """One line of a model. A category's probability is the sum of its equations."""

    line: SourceLine
    tree: str
    category: str
    expression: Expression


def split_source_lines(text: str) -> list[SourceLine]:
    """Return the lines of `text` without comments, keeping blank lines but not comment lines."""
    return [
        SourceLine(number, line.partition("#")[0].strip())
        for number, line in enumerate(re.split(r"\r*\n|\r", normalize_unicode(text)), 1)
        if not line.lstrip().startswith("#")
    ]


def parse_equations(text: str) -> list[Equation]:
    """Parse `text` as EQN if at least half of its lines have labels, and else as "easy" format."""
    # Spreadsheets and R quote the three fields, or separate them with commas or semicolons.
    lines = [
        SourceLine(number, _DELIMITED_LABELS.sub(r"\1 \2 ", content).rstrip(",; "))
        for number, content in split_source_lines(text.replace('"', ""))
    ]
    nonblank_lines = _drop_trailing_notes([line for line in lines if line.text])
    eqn_line_count = sum(bool(_EQN_LINE_START.match(line.text)) for line in nonblank_lines)
    if 2 * eqn_line_count >= len(nonblank_lines):
        equations = [_parse_eqn_line(line) for line in _drop_header_lines(nonblank_lines)]
    else:
        equations = _parse_easy_format(lines)
    if not equations:
        raise InputError(f"The model has no equations. {_FORMAT_HINT}.")
    return equations


def _parse_easy_format(lines: list[SourceLine]) -> list[Equation]:
    """Parse one category per line, and number the trees and the categories from 1.

    A tree ends at a blank line, and at a comment line if its equations sum to 1 there.
    """
    equations: list[Equation] = []
    hint = f" {_FORMAT_HINT}, or else every line is an equation alone."
    tree_number, tree_sum, previous_line = 0, 0.0, SourceLine(0, "")
    for line in lines:
        if line.text:
            follows_comment = line.number > previous_line.number + 1
            if not previous_line.text or (follows_comment and abs(tree_sum - 1) < SUM_TOLERANCE):
                tree_number, tree_sum = tree_number + 1, 0.0
            with add_error_context(line.location, hint):
                expression = parse_expression(line.text)
            test_point = {
                name: Random(name).uniform(*_TEST_VALUE_RANGE) for name in iter_names(expression)
            }
            tree_sum += float(evaluate_expression(expression, test_point))
            equations.append(Equation(line, str(tree_number), str(len(equations) + 1), expression))
        previous_line = line
    return equations


def _parse_eqn_line(line: SourceLine) -> Equation:
    with add_error_context(line.location):
        fields = line.text.split(maxsplit=2)
        if len(fields) < 3:
            raise InputError(
                f"syntax error, a part is missing. {_FORMAT_HINT}, and a comment starts with #."
            )
        tree, category, source = fields
        return Equation(line, tree, category, parse_expression(source))


def _drop_trailing_notes(lines: list[SourceLine]) -> list[SourceLine]:
    """Drop the free text that follows the equations of an EQN file whose first line is a count.

    The count is often too small, so a later line that can be an equation or a restriction stays.
    """
    if not (lines and re.fullmatch(r"[0-9]{1,6}", lines[0].text)):
        return lines
    counted_end = int(lines[0].text) + 1
    rows = [line.text.split(maxsplit=2) for line in lines]
    counted_trees = {fields[0] for fields in rows[1:counted_end]}
    line_counts = Counter(fields[0] for fields in rows)
    parameters = {
        name for fields in rows[1:counted_end] for name in _IDENTIFIER.findall(fields[-1])
    }

    def is_note(index: int) -> bool:
        identifiers = set(_IDENTIFIER.findall(lines[index].text))
        if identifiers and identifiers <= parameters:
            return False
        if len(rows[index]) < 3:
            return True
        tree, _, source = rows[index]
        if _PRODUCT_OR_COMPLEMENT.search(source):
            return line_counts[tree] == 1 and not _is_valid_expression(source)
        return tree not in counted_trees or not _is_valid_expression(source)

    end = len(lines)
    while end > counted_end and is_note(end - 1):
        end -= 1
    return lines[:end]


def _drop_header_lines(lines: list[SourceLine]) -> list[SourceLine]:
    """Drop a line count, a title or column names from the start of `lines`.

    A title of three words has the form of an equation, so the criterion is whether other lines
    refer to its words: a tree needs a second line to sum to 1, and so does a parameter.
    """
    line_counts = Counter(line.text.split()[0].casefold() for line in lines)
    for index, line in enumerate(lines):
        fields = line.text.split(maxsplit=2)
        if len(fields) < 3:
            continue
        tree, _, source = fields
        has_operator = bool(_PRODUCT_OR_COMPLEMENT.search(source))
        if line_counts[tree.casefold()] == 1:
            is_equation = has_operator and _is_valid_expression(source)
        else:
            identifiers = set(_IDENTIFIER.findall(source.casefold()))
            later_sources = " ".join(other.text.split(maxsplit=2)[-1] for other in lines[1:])
            is_equation = (
                index > 0
                or not identifiers
                or has_operator
                or not identifiers.isdisjoint(_IDENTIFIER.findall(later_sources.casefold()))
            )
        if is_equation:
            return lines[index:]
    return []


def _is_valid_expression(text: str) -> bool:
    try:
        parse_expression(text)
    except InputError:
        return False
    return True
