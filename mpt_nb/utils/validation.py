"""Validation of numeric arguments."""

from numbers import Integral, Real

from mpt_nb.errors import InputError


def validate_integer(name: str, value: object, minimum: int, maximum: int) -> None:
    """Raise `InputError` unless the argument `name` is an integer in [`minimum`, `maximum`]."""
    if not (isinstance(value, Integral) and minimum <= int(value) <= maximum):
        raise InputError(
            f"`{name}` must be an integer from {minimum} to {maximum:,}, got {value!r}."
        )


def validate_probability(name: str, value: object) -> None:
    """Raise `InputError` unless the argument `name` is a number strictly between 0 and 1."""
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise InputError(f"`{name}` must be a number between 0 and 1, got {value!r}.")
