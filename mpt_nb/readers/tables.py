"""The intermediate table of the readers: a DataFrame with unique column names, an index of the row
numbers that an editor shows, and metadata in `attrs`. Only this module knows their encoding."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from enum import Enum
from typing import SupportsIndex

import numpy as np
import pandas as pd

from mpt_nb.data.cells import convert_to_text
from mpt_nb.data.column_names import is_id_name
from mpt_nb.errors import InputError
from mpt_nb.utils.formatting import join_with_conjunction, quote_value
from mpt_nb.utils.text_io import normalize_cell_text

_NOTES, _MERGED_COLUMNS, _VALUE_CODES = "mpt_nb.notes", "mpt_nb.merged", "mpt_nb.value_codes"


class Origin(Enum):
    """The kind of source of a table. The value is the name of the table's index."""

    TEXT = "line of the file"
    SHEET = "row of the sheet"
    MDT = "block of the file"
    FRAME = None


_ROW_NOUNS = {Origin.TEXT: "line", Origin.SHEET: "row", Origin.MDT: "block", Origin.FRAME: "row"}


def get_origin(table: pd.DataFrame) -> Origin:
    return next((origin for origin in Origin if origin.value == table.index.name), Origin.FRAME)


def get_notes(table: pd.DataFrame) -> list[str]:
    """Return the sentences on what the reader skipped or inferred."""
    return list(table.attrs.get(_NOTES, ()))


def add_note(table: pd.DataFrame, note: str) -> None:
    table.attrs[_NOTES] = [*get_notes(table), note]


def get_merged_columns(table: pd.DataFrame) -> list[str]:
    """Return the columns in which a merged spreadsheet cell was copied to several rows."""
    return table.attrs.get(_MERGED_COLUMNS, [])


def get_value_codes(table: pd.DataFrame) -> dict[str, dict[str, float]]:
    """Return the numeric code of each label, for each column whose values are SPSS labels."""
    return table.attrs.get(_VALUE_CODES, {})


def set_value_codes(table: pd.DataFrame, codes: Mapping[str, dict[str, float]]) -> None:
    if codes:
        table.attrs[_VALUE_CODES] = dict(codes)


def normalize_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """Convert a user's DataFrame to the intermediate table, keeping its dtypes.

    Named index levels become columns, and an unnamed index of text becomes the first column.
    """
    names: list[Hashable] = list(frame.columns)
    if get_origin(frame) is not Origin.FRAME:
        return assign_names(frame, names)
    table = frame.set_axis(range(len(names)), axis="columns")
    table.index = pd.RangeIndex(1, len(frame) + 1)
    for level, name in enumerate(frame.index.names):
        if name is not None and name not in names:
            table[len(names)] = frame.index.get_level_values(level)
            names.append(name)
    if frame.index.names == [None] and frame.index.inferred_type == "string":
        table.insert(0, -1, frame.index)
        names.insert(0, "")
    return assign_names(table, names)


def assign_names(
    table: pd.DataFrame, labels: Sequence[Hashable], merged_indices: Iterable[int] = ()
) -> pd.DataFrame:
    """Name the columns of `table`, and drop empty rows, unnamed empty columns and row numbers.

    An unnamed column is called "column k". `merged_indices` are the columns with merged cells.
    """
    names = [_format_column_name(label) for label in labels]
    numeric_names = [name for name in names if name.isdecimal()]
    if len(numeric_names) > 1 and numeric_names == list(map(str, range(len(numeric_names)))):
        names = ["" if name in numeric_names else name for name in names]  # pandas' default
    texts = [convert_to_text(table.iloc[:, index]) for index in range(len(names))]
    indices = [index for index, name in enumerate(names) if name or (texts[index] != "").any()]
    headings = [_format_column_name(labels[index]) for index in indices]
    if indices and _is_row_number_column(texts[indices[0]], headings):
        del indices[0]
    names = [names[index] or f"column {number}" for number, index in enumerate(indices, 1)]
    for name, occurrence_count in Counter(names).items():
        if occurrence_count > 1:
            raise InputError(
                f"The data have {occurrence_count} columns called {quote_value(name)}. Give each "
                "its own name or, if the names are in another row, pass its number as "
                "`header_row`."
            )
    is_filled = pd.DataFrame({index: texts[index] != "" for index in indices}, table.index)
    table = table.iloc[is_filled.any(axis="columns").to_numpy(), indices]
    table = table.set_axis(names, axis="columns")
    if table.empty:
        raise InputError("The data have no rows of counts. Give one row per participant.")
    if merged := [names[indices.index(index)] for index in merged_indices if index in indices]:
        table.attrs[_MERGED_COLUMNS] = merged
    return table


def format_row(table: pd.DataFrame, index: SupportsIndex) -> str:
    """Return a phrase such as "line 7" for the row at the position `index`."""
    return format_row_numbers(get_origin(table), [table.index[int(index)]])


def format_row_numbers(origin: Origin, numbers: Sequence[int]) -> str:
    """Return a phrase such as "lines 7 and 8"."""
    suffix = "s" if len(numbers) > 1 else ""
    return f"{_ROW_NOUNS[origin]}{suffix} {join_with_conjunction(map(str, numbers), max_count=8)}"


def format_cell(table: pd.DataFrame, row_index: SupportsIndex, column: str) -> str:
    return f"{format_row(table, row_index).capitalize()} of the data, column {quote_value(column)}"


def build_cell_error(
    table: pd.DataFrame, row_index: SupportsIndex, column: str, message: object
) -> InputError:
    return InputError(f"{format_cell(table, row_index, column)}: {message}")


def _format_column_name(label: Hashable) -> str:
    parts = map(normalize_cell_text, map(str, label if isinstance(label, tuple) else (label,)))
    return "_".join(part for part in parts if part and not re.match(r"Unnamed: \d+", part))


def _is_row_number_column(first_column: pd.Series, headings: list[str]) -> bool:
    """Return whether the first column holds the row numbers that R and pandas write.

    Integers with gaps can be ids, so they count only if another column has the name of an id.
    """
    cells = first_column[first_column != ""]
    if headings[0] or not any(headings) or not cells.is_unique:
        return False
    if not cells.str.fullmatch(r"0|[1-9]\d{0,15}").all():
        return False
    numbers = np.sort(cells.astype(np.int64))
    return any(map(is_id_name, headings)) or bool(numbers[-1] <= len(numbers))
