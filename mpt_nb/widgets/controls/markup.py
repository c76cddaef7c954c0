"""Formatting of the notes and error messages that the widgets display."""

import logging
from html import escape
from typing import Literal

from mpt_nb.errors import InputError

_logger = logging.getLogger(__name__)


def format_note_html(
    text: str, kind: Literal["plain", "hint", "warning", "problem"] = "plain"
) -> str:
    """Return the escaped `text` in a `<div>` of the class `mpt-{kind}`, or "" if it is empty."""
    role = "alert" if kind == "problem" else "note"
    return f'<div class="mpt-note mpt-{kind}" role="{role}">{escape(text)}</div>' if text else ""


def format_error(error: Exception) -> str:
    """Return the message to display, and log the traceback unless `error` is an `InputError`."""
    if isinstance(error, InputError):
        return str(error)
    _logger.error("Unexpected error in a widget", exc_info=error)
    return f"An unexpected error occurred: {error!r}"
