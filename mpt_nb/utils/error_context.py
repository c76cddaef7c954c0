"""Addition of the input's location to error messages."""

from collections.abc import Iterator
from contextlib import contextmanager

from mpt_nb.errors import InputError


@contextmanager
def add_error_context(location: str, hint: str = "") -> Iterator[None]:
    """Re-raise an `InputError` from the block with the message "<location>: <message><hint>"."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{location}: {error}{hint}") from None
