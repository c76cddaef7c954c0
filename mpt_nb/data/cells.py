"""Parsing of table cells as text, numbers, counts and missing values, and sorting of labels."""

import re

import numpy as np
import pandas as pd

from mpt_nb.errors import InputError
from mpt_nb.utils.formatting import quote_value
from mpt_nb.utils.text_io import normalize_cell_text

MAX_COUNT = 1_000_000_000
_MAX_EXACT_INTEGER = 2**53  # in a float64
_MISSING_VALUE_SPELLINGS = {
    "",
    ".",
    "-",
    "–",
    "—",
    "na",
    "n/a",
    "nan",
    "<na>",
    "null",
    "#n/a",
    "#nv",
    "#null!",
}
_SPREADSHEET_ERROR = re.compile(r"#[A-ZÀ-Ý/0_]+[!?]|#N/A|#NV|#{3,}|Err:\d+")
_NUMBER = re.compile(r"[+\-−]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?")
_THOUSANDS_OR_DECIMALS = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
_UNAMBIGUOUS_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}(?:[ '’][0-9]{3})+")


def convert_to_text(column: pd.Series) -> pd.Series:
    """Return each cell as normalized text: 7.0 becomes "7", and a missing value is empty."""
    try:
        codes, values = pd.factorize(column)
    except TypeError:  # unhashable cells, such as lists
        codes, values = pd.factorize(column.map(str))
    texts = map(normalize_cell_text, values.tolist())
    return pd.Series(np.array([*texts, ""], object)[codes], column.index, str, column.name)


def is_missing(text: str) -> bool:
    return text.casefold() in _MISSING_VALUE_SPELLINGS


def is_spreadsheet_error(text: str) -> bool:
    """Return whether `text` is a spreadsheet's error value, such as #REF!."""
    return bool(_SPREADSHEET_ERROR.fullmatch(text))


def parse_numbers(column: pd.Series) -> np.ndarray:
    """Return each cell as a float, with NaN for a cell that is not a finite number."""
    codes, texts = pd.factorize(convert_to_text(column))
    values = np.array([parse_float(text) if is_number(text) else np.nan for text in texts])
    return np.where(abs(values) <= _MAX_EXACT_INTEGER, values, np.nan)[codes]


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def parse_count(text: str) -> float:
    """Parse `text` as an integer from 0 to `MAX_COUNT`, or as NaN if it is a missing value.

    Raise `InputError` for any other text.
    """
    if is_missing(text):
        return np.nan
    if _UNAMBIGUOUS_THOUSANDS.fullmatch(text):
        text = re.sub(r"\D", "", text)
    if _THOUSANDS_OR_DECIMALS.fullmatch(text):
        raise InputError(
            f"{quote_value(text)} could have decimals or a thousands separator. "
            "Write counts as integers, in digits alone."
        )
    if is_spreadsheet_error(text):
        raise InputError(
            f"{quote_value(text)} is a spreadsheet's error value. Correct its formula."
        )
    if not is_number(text):
        raise InputError(f"{quote_value(text)} is not a count. Write an integer, in digits alone.")
    value = parse_float(text)
    if value < 0:
        raise InputError(
            f"the count {quote_value(text)} is negative. Correct it or, if it is a code for "
            f"missing data, pass missing={text}."
        )
    if value > MAX_COUNT:
        raise InputError(
            f"the count {quote_value(text)} is above the limit of {MAX_COUNT:,}. Check it."
        )
    if not value.is_integer():
        raise InputError(
            f"the count {quote_value(text)} is not an integer. "
            "Counts must be numbers of responses, not proportions or means."
        )
    return value


def convert_covariate(column: pd.Series) -> pd.Series:
    """Convert a text `column` to numbers if every non-missing cell is unambiguously a number.

    Otherwise return it as normalized text, with NaN for missing values. Categorical and numeric
    columns are returned unchanged.
    """
    if column.dtype == object and not column.map(pd.api.types.is_hashable).all():
        column = convert_to_text(column)  # a list column, whose cells cannot be compared
    if isinstance(column.dtype, pd.CategoricalDtype) or not pd.api.types.is_string_dtype(column):
        return column
    text = convert_to_text(column)
    nonmissing_cells = [
        cell for cell in text.unique() if not (is_missing(cell) or is_spreadsheet_error(cell))
    ]
    cells_with_comma = [cell for cell in nonmissing_cells if "," in cell]
    is_numeric = all(is_number(cell) and not re.match(r"0\d", cell) for cell in nonmissing_cells)
    is_ambiguous = cells_with_comma and (
        any("." in cell for cell in nonmissing_cells)
        or all(map(_THOUSANDS_OR_DECIMALS.fullmatch, cells_with_comma))
    )
    if not is_numeric or is_ambiguous:
        return text.where(text.isin(nonmissing_cells))
    numbers = text.map({cell: parse_float(cell) for cell in nonmissing_cells}).astype(float)
    is_integer = (numbers == numbers.round()) & (numbers.abs() < _MAX_EXACT_INTEGER)
    return numbers.astype(np.int64) if is_integer.all() else numbers


def get_natural_sort_key(text: str) -> tuple[list[str | float], str]:
    """Return a key that sorts "lag 2" before "lag 10", and numbers by their value."""
    if is_number(text):
        return ["", parse_float(text)], text
    parts = re.split(r"([0-9]+)", text.casefold())
    return [float(part) if index % 2 else part for index, part in enumerate(parts)], text


def sort_levels(labels: pd.Series, column: pd.Series) -> list[str]:
    """Return the distinct `labels`, which are the cells of `column` as text, in display order.

    That is the order of the categories if `column` is categorical, and natural order otherwise.
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        return list(labels.iloc[np.argsort(column.cat.codes.to_numpy())].unique())
    return sorted(labels.unique(), key=get_natural_sort_key)


def parse_float(text: str) -> float:
    """Parse a number that may have a decimal comma or a Unicode minus sign."""
    return float(text.replace(",", ".").replace("−", "-"))
