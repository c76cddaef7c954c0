"""A recursive descent parser for all expressions in user input.

    disjunction = conjunction ("or" conjunction)*
    conjunction = negation ("and" negation)*
    negation    = "not"? comparison
    comparison  = sum (("=" | "<" | ">" | "<=" | ">=" | "!=") sum)*
    sum         = ("+" | "-")? product (("+" | "-") product)*
    product     = power (("*" | "/") power)*
    power       = atom ("^" atom)?
    atom        = number | name subscripts? | "(" sum ")"
    subscripts  = "[" subscript ("," subscript)* "]"

Subscripts select conditions and levels, so model equations have none. Logical expressions describe
participants. In them, brackets may enclose a disjunction, and 'strings' and `names in backticks`
are atoms too. Error messages describe the error within the text, and callers add the origin of the
text with `add_error_context`.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from mpt_nb.errors import InputError
from mpt_nb.expressions.evaluation import ARITHMETIC_OPERATORS, COMPARISON_OPERATORS
from mpt_nb.expressions.subscripts import SUBSCRIPTS_PATTERN, parse_subscripts
from mpt_nb.expressions.syntax_tree import (
    ComparisonChain,
    Expression,
    LogicalNode,
    NameNode,
    NumberNode,
    PowerNode,
    ProductNode,
    RelationNode,
    StringNode,
    SumNode,
)
from mpt_nb.utils.formatting import quote_value
from mpt_nb.utils.text_io import normalize_cell_text, normalize_unicode

MAX_NESTING_DEPTH = 50

_RELATIONS = tuple(COMPARISON_OPERATORS)
# The typographic operators that word processors and PDF files produce.
_TYPOGRAPHIC_TO_ASCII = str.maketrans(
    {**dict.fromkeys("−–‐‑—", "-"), **dict.fromkeys("×·⋅∗", "*")}
    | {"²": "^2", "³": "^3", "≤": "<=", "≥": ">="}
)
_OPERATOR_ALIASES = {"**": "^", "==": "="}
_STRING_PATTERN = r"'[^']*'|`[^`]*`|" + r'"[^"]*"'
_TOKEN = re.compile(
    rf"""(?P<subscripts> {SUBSCRIPTS_PATTERN} )
      | (?P<string> {_STRING_PATTERN} )
      | (?P<number> 0,[0-9]+ | (?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)? )
      | (?P<name> \.?[^\W\d] (?:[\w.]|[^\s\x00-\x7f])* )
      | (?P<symbol> \*\* | [<>=!]= | \S )""",
    re.VERBOSE,
)
_VERBATIM_OR_NON_ASCII = re.compile(rf"({SUBSCRIPTS_PATTERN}|{_STRING_PATTERN})|[^\x00-\x7f]+")
_SYNTAX_HINT = "Use + - * / ^, round brackets, and names of letters, digits, '_' and '.'"


def parse_expression(text: str, allow_subscripts: bool = False) -> Expression:
    """Parse an arithmetic expression. Raise `InputError` for a syntax error."""
    parser = _Parser(text, allow_subscripts)
    expression = parser.parse_sum()
    parser.expect_end()
    return expression


def parse_comparison(text: str) -> ComparisonChain:
    """Parse arithmetic expressions that are separated by zero or more comparison operators."""
    parser = _Parser(text, allow_subscripts=True)
    relations, sides = parser.parse_chain(_RELATIONS, parser.parse_sum)
    parser.expect_end()
    return ComparisonChain(relations, sides)


def parse_logical_expression(text: str) -> Expression:
    """Parse an expression that may contain comparisons, "and", "or", "not" and strings."""
    parser = _Parser(text, allow_subscripts=True, allow_logic=True)
    expression = parser.parse_disjunction()
    parser.expect_end()
    return expression


class _Token(NamedTuple):
    kind: str | None  # a group name of _TOKEN, "start" or "end"
    text: str
    offset: int


class _Parser:
    """The parser's state, with one token of lookahead in `token`."""

    def __init__(self, text: str, allow_subscripts: bool, allow_logic: bool = False) -> None:
        # Subscripts and strings stay verbatim: a dash in a level is not a minus sign.
        self.text = _VERBATIM_OR_NON_ASCII.sub(
            lambda match: match[1] or match[0].translate(_TYPOGRAPHIC_TO_ASCII),
            normalize_unicode(text),
        )
        self.allow_subscripts = allow_subscripts
        self.allow_logic = allow_logic
        self.token_matches = _TOKEN.finditer(self.text)
        self.depth = 0
        self.previous_token = self.token = _Token("start", "", 0)
        self.consume_token()

    def consume_token(self) -> _Token:
        """Return the current token and advance to the next."""
        self.previous_token = self.token
        if match := next(self.token_matches, None):
            text = _OPERATOR_ALIASES.get(match[0], match[0])
            self.token = _Token(match.lastgroup, text, match.start())
        else:
            self.token = _Token("end", "", len(self.text))
        return self.previous_token

    def parse_chain(
        self, separators: tuple[str, ...], parse_operand: Callable[[], Expression]
    ) -> tuple[tuple[str, ...], tuple[Expression, ...]]:
        """Parse `operand (separator operand)*`, and return the operators and the operands."""
        operators, operands = [], [parse_operand()]
        while self.token.text in separators:
            operators.append(self.consume_token().text)
            operands.append(parse_operand())
        return tuple(operators), tuple(operands)

    def parse_disjunction(self) -> Expression:
        return self.parse_logical_chain("or", "|", self.parse_conjunction)

    def parse_conjunction(self) -> Expression:
        return self.parse_logical_chain("and", "&", self.parse_negation)

    def parse_logical_chain(
        self, keyword: str, symbol: str, parse_operand: Callable[[], Expression]
    ) -> Expression:
        """Parse operands that are separated by `keyword` or by its alias `symbol`."""
        start = self.token.offset
        _, operands = self.parse_chain((keyword, symbol), parse_operand)
        if len(operands) == 1:
            return operands[0]
        return LogicalNode((keyword,) * len(operands), operands, self.get_source(start))

    def parse_negation(self) -> Expression:
        start = self.token.offset
        is_negated = self.token.text == "not"
        if is_negated:
            self.consume_token()
        relations, sides = self.parse_chain(_RELATIONS, self.parse_sum)
        source = self.get_source(start)
        operand = RelationNode(("=", *relations), sides, source) if relations else sides[0]
        return LogicalNode(("not",), (operand,), source) if is_negated else operand

    def parse_sum(self) -> Expression:
        start = self.token.offset
        sign = self.consume_token().text if self.token.text in ("+", "-") else "+"
        operators, terms = self.parse_chain(("+", "-"), self.parse_product)
        if sign == "+" and not operators:
            return terms[0]
        return SumNode((sign, *operators), terms, self.get_source(start))

    def parse_product(self) -> Expression:
        start = self.token.offset
        operators, factors = self.parse_chain(("*", "/"), self.parse_power)
        if not operators:
            return factors[0]
        return ProductNode(("*", *operators), factors, self.get_source(start))

    def parse_power(self) -> Expression:
        start = self.token.offset
        operators, operands = self.parse_chain(("^",), self.parse_atom)
        if not operators:
            return operands[0]
        source = self.get_source(start)
        if len(operators) > 1:
            raise _build_syntax_error(f"{quote_value(source)} needs brackets, as in (a^2)^3")
        return PowerNode(("*", "^"), operands, source)

    def parse_atom(self) -> Expression:
        if self.token.kind == "number":
            return NumberNode(float(self.consume_token().text.replace(",", ".")))
        if self.token.kind == "string" and self.allow_logic:
            text = self.consume_token().text
            content = text[1:-1]
            return NameNode(content) if text[0] == "`" else StringNode(normalize_cell_text(content))
        if self.token.kind == "name":
            name = self.consume_token().text
            if not name.replace(".", "_").isidentifier():
                raise _build_syntax_error(f"{quote_value(name)} is not a name. {_SYNTAX_HINT}")
            if self.allow_subscripts and self.token.kind == "subscripts":
                return NameNode(name, parse_subscripts(self.consume_token().text))
            return NameNode(name)
        if self.token.text != "(":
            raise self.build_token_error(expects_operand=True)
        self.consume_token()
        self.depth += 1
        if self.depth > MAX_NESTING_DEPTH:
            raise InputError(
                f"brackets are nested deeper than the limit of {MAX_NESTING_DEPTH}. "
                "Expand some of them."
            )
        expression = self.parse_disjunction() if self.allow_logic else self.parse_sum()
        if self.token.text != ")":
            raise self.build_token_error(expects_operand=False)
        self.consume_token()
        self.depth -= 1
        return expression

    def expect_end(self) -> None:
        if self.token.kind != "end":
            raise self.build_token_error(expects_operand=False)

    def get_source(self, start: int) -> str:
        """Return the text from the offset `start` up to the current token."""
        return self.text[start : self.token.offset].strip()

    def build_token_error(self, expects_operand: bool) -> InputError:
        """Return the error for an unexpected current token."""
        current, previous = quote_value(self.token.text), quote_value(self.previous_token.text)
        is_arithmetic_symbol = self.token.text in (*ARITHMETIC_OPERATORS, "(", ")")
        if self.token.kind in ("symbol", "subscripts", "string") and not is_arithmetic_symbol:
            hint = "Write decimals with a point" if self.token.text == "," else _SYNTAX_HINT
            return _build_syntax_error(f"{self.token.text[0]!r} has no meaning here. {hint}")
        if expects_operand:
            location = f"after {previous}" if self.previous_token.text else "at the start"
            return _build_syntax_error(f"a name or a number is missing {location}. Add one")
        if self.token.kind == "end":
            return _build_syntax_error("a '(' is never closed. Add the missing ')'")
        if self.token.text == ")":
            return _build_syntax_error(
                f"the ')' after {previous} has no matching '('. Remove it or add a '('"
            )
        return _build_syntax_error(
            f"an operator is missing between {previous} and {current}. Write * for a product"
        )


def _build_syntax_error(description: str) -> InputError:
    return InputError(f"syntax error, {description}.")
