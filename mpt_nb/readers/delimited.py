"""Reader of CSV and other delimited text."""

import csv
import io
from collections.abc import Iterator

import pandas as pd

from mpt_nb.data.cells import is_number
from mpt_nb.errors import InputError
from mpt_nb.readers.table_detection import Row, build_table
from mpt_nb.readers.tables import Origin
from mpt_nb.utils.text_io import normalize_cell_text

_DELIMITERS = "\t;,| "
_SAMPLE_CHARACTER_COUNT, _SAMPLE_LINE_COUNT = 50_000, 200


def parse_delimited(text: str, header_row: int | None) -> pd.DataFrame:
    return build_table(_iter_rows(text, _detect_delimiter(text)), Origin.TEXT, header_row)


def _detect_delimiter(text: str) -> str:
    """Return the delimiter that separates the most numbers in the first lines of `text`."""
    lines = list(filter(str.strip, text[:_SAMPLE_CHARACTER_COUNT].splitlines()))
    lines = lines[:_SAMPLE_LINE_COUNT]
    # A log has few numbers, so a delimiter with the same count in every line excludes the space.
    counts = {mark: {line.count(mark) for line in lines[:-1]} for mark in _DELIMITERS}
    is_regular = any(len(counts[mark]) == 1 and min(counts[mark]) > 1 for mark in "\t;,|")
    candidates = _DELIMITERS.strip(" ") if is_regular and len(counts[" "]) > 1 else _DELIMITERS
    return max(candidates, key=lambda delimiter: _score_delimiter(lines, delimiter))


def _score_delimiter(lines: list[str], delimiter: str) -> tuple[int, int]:
    """Return the number of numeric cells, and of lines, that splitting at `delimiter` yields."""
    rows = [[cell.strip("\"' \t\xa0") for cell in line.split(delimiter)] for line in lines]
    split_rows = [row for row in rows if len(row) > 1]
    return sum(is_number(cell) for row in split_rows for cell in row), len(split_rows)


def _iter_rows(text: str, delimiter: str) -> Iterator[Row]:
    lines: Iterator[str] = io.StringIO(text, newline=None)
    if delimiter == " ":
        lines = (line.strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line_number = 1
    try:
        for cells in reader:
            # After an unclosed quotation mark, the following rows become part of one cell.
            if reader.line_num > line_number and _contains_rows(cells, delimiter):
                raise csv.Error("a cell runs on over the rows below")
            yield Row(line_number, [normalize_cell_text(cell) for cell in cells])
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"Line {line_number} of the data cannot be read: {error}. "
            "Look for a stray quotation mark."
        ) from None


def _contains_rows(cells: list[str], delimiter: str) -> bool:
    later_lines = (line for cell in cells for line in cell.split("\n")[1:])
    return any(Row(0, line.split(delimiter)).is_numeric for line in later_lines)
