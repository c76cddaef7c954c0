"""Subscripts, which select conditions and factor levels of a name: `r[young, trial=1]`.

A level or a factor name that contains a comma, a bracket, an equals sign or a double quote is
written in double quotes, with each double quote inside it doubled.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from mpt_nb.errors import InputError
from mpt_nb.utils.formatting import quote_value

SUBSCRIPTS_PATTERN = r'\[(?:"[^"]*"|[^\[\]"])*+\]'
_FIELD_PATTERN = r'\s*+((?:"[^"]*")++\s*+|[^",=]++)'
_SUBSCRIPT = re.compile(rf"(?:{_FIELD_PATTERN}=)?{_FIELD_PATTERN}(?:,|$)")


class Subscript(NamedTuple):
    """A level or a condition. `factor` is set only for the qualified form `factor=level`."""

    level: str
    factor: str | None = None


def parse_subscripts(text: str) -> tuple[Subscript, ...]:
    """Parse `text`, which includes the enclosing square brackets: "[young, trial=1]"."""
    subscripts: list[Subscript] = []
    offset, content = 0, text[1:-1]
    while offset < len(content) or not subscripts:
        match = _SUBSCRIPT.match(content, offset)
        if match is None:
            raise InputError(
                f"syntax error in {quote_value(text)}. Between square brackets, list conditions "
                "or levels, as in r[young, 1]."
            )
        factor, level = match.groups()
        subscripts.append(Subscript(_unquote_field(level), factor and _unquote_field(factor)))
        offset = match.end()
    return tuple(subscripts)


def append_subscripts(name: str, subscripts: Iterable[Subscript | str]) -> str:
    """Return "name[a, factor=b]" in the parser's syntax, or `name` if `subscripts` is empty."""
    texts = [_format_subscript(subscript) for subscript in subscripts]
    return f"{name}[{', '.join(texts)}]" if texts else name


def _format_subscript(subscript: Subscript | str) -> str:
    if isinstance(subscript, str):
        return _quote_field(subscript)
    return "=".join(map(_quote_field, filter(None, (subscript.factor, subscript.level))))


def _quote_field(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",=\[\]]', text) else text


def _unquote_field(text: str) -> str:
    text = text.strip()
    return text[1:-1].replace('""', '"') if text.startswith('"') else text
