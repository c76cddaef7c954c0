"""Handling of arguments that take one or several values, or one of a set of names."""

from collections.abc import Collection, Iterable
from typing import Any

from mpt_nb.errors import InputError
from mpt_nb.utils.formatting import format_list, format_suggestion, quote_value

_MAX_LISTED_CHOICES = 20


def ensure_list(value: object) -> list[Any]:
    """Return an iterable as a list, a string or a scalar as `[value]`, and None as `[]`."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(value)
    return [] if value is None else [value]


def validate_choice(kind: str, value: object, choices: Collection[str]) -> None:
    """Raise `InputError` unless `value` is in `choices`. `kind` is the noun for the message."""
    if isinstance(value, str) and value in choices:
        return
    suggestion = format_suggestion(str(value), choices)
    hint = (
        f"Choose from {format_list(choices, _MAX_LISTED_CHOICES)}."
        if choices
        else "There are none."
    )
    raise InputError(f"There is no {kind} {quote_value(value)}.{suggestion} {hint}")
