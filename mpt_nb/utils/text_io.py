"""Size-limited reading of files and uploads, and Unicode normalization of their text."""

import os
import unicodedata
from pathlib import Path

from mpt_nb.errors import InputError
from mpt_nb.utils.formatting import format_suggestion, quote_value

FilePath = str | os.PathLike[str]
MEGABYTE = 1_000_000
_MAX_QUOTED_PATH_LENGTH = 300
# The byte-order mark in pasted text, the zero-width space, and the DOS end-of-file character.
_INVISIBLE_CHARACTERS = dict.fromkeys(map(ord, "\ufeff\u200b\x1a"))
_FULL_WIDTH_TO_ASCII = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}
_TRANSLATION_TABLE = _INVISIBLE_CHARACTERS | _FULL_WIDTH_TO_ASCII


def read_text(source: FilePath | bytes, kind: str, max_megabytes: int, binary_hint: str) -> str:
    """Return the decoded content of `source`, detecting its encoding.

    Args:
        source: A path, or the content of an upload.
        kind: The noun for the file in error messages, such as "model".
        max_megabytes: The size limit.
        binary_hint: The sentence to append to the error message if the content is not text.
    """
    from bs4 import UnicodeDammit  # slow to import, and not needed for equations in a string

    content = read_bytes(source, max_megabytes, kind)
    validate_file_size(len(content), kind, max_megabytes)
    decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup or ""
    if "\0" in text or (text and decoded.contains_replacement_characters):
        raise InputError(f"The {kind} file is not plain text. {binary_hint}")
    return text


def read_bytes(source: FilePath | bytes, max_megabytes: int, kind: str) -> bytes:
    """Return the content of `source`. `kind` is the noun for the file in error messages.

    A file is read to at most one byte past `max_megabytes`, so that `validate_file_size` can
    reject it without loading the remainder.
    """
    if isinstance(source, bytes):
        return source
    return _read_file(Path(source), kind, max_megabytes * MEGABYTE + 1)


def validate_file_size(byte_count: int, kind: str, max_megabytes: int) -> None:
    if byte_count > max_megabytes * MEGABYTE:
        raise InputError(
            f"The {kind} file is larger than the limit of {max_megabytes} MB. Is it the right file?"
        )


def normalize_unicode(text: str) -> str:
    """Return `text` in NFC, without invisible characters and with full-width forms as ASCII."""
    return unicodedata.normalize("NFC", text.translate(_TRANSLATION_TABLE))


def normalize_cell_text(value: object) -> str:
    """Return `value` as text in which spreadsheet cells that look identical are equal.

    An integral float loses its fraction (7.0 is "7"), Unicode is normalized, and whitespace is
    stripped and collapsed.
    """
    text = str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
    return text if text.isascii() and text.isalnum() else " ".join(normalize_unicode(text).split())


def _read_file(path: Path, kind: str, max_bytes: int) -> bytes:
    try:
        path = path.expanduser()
        with path.open("rb") as file:
            return file.read(max_bytes)
    except FileNotFoundError:
        sibling_names = [sibling.name for sibling in path.parent.glob("*")]
        hint = format_suggestion(path.name, sibling_names) or " Check the name and the directory."
        raise InputError(
            f"Cannot read the {kind}: there is no such file as "
            f"{quote_value(path, _MAX_QUOTED_PATH_LENGTH)} "
            f"(looked in {path.absolute().parent}).{hint}"
        ) from None
    except (OSError, ValueError, RuntimeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(
            f"Cannot read the {kind} from {quote_value(path, _MAX_QUOTED_PATH_LENGTH)}: {reason}. "
            "The path must be that of a readable file."
        ) from None
