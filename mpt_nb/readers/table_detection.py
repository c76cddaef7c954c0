"""Detection of the header, the body and the notes in a grid of cells.

A *numeric row* has at least two numbers. docs/input.md states the rules.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import dropwhile, takewhile, zip_longest
from typing import NamedTuple

import pandas as pd

from mpt_nb.data.cells import is_missing, is_number, is_spreadsheet_error, parse_float
from mpt_nb.data.column_names import is_id_name
from mpt_nb.errors import AmbiguousInputError, InputError
from mpt_nb.readers.tables import Origin, add_note, assign_names, format_row_numbers
from mpt_nb.utils.formatting import quote_value

NO_HEADER = 0  # the value of `header_row` for a table without column names
# This many consecutive integers in a first row are column names; fewer can be counts.
MIN_NUMBERED_HEADER_LENGTH = 6
_MAX_HEADER_SEARCH_ROWS = 200
_MAX_NUMERIC_TITLE_ROWS = 5
_COMMENTED_CELL = re.compile(
    r"#(?![0-9A-Fa-f]{6}$)(?:(?!N/A|NV)[^!?#])*"
)  # not a colour or an error


class Row(NamedTuple):
    """The cells of a row, and its number in the file from 1."""

    number: int
    cells: list[str]

    @property
    def filled_count(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def numbers(self) -> list[str]:
        return [cell for cell in self.cells if is_number(cell)]

    @property
    def is_numeric(self) -> bool:
        return len(self.numbers) > 1

    @property
    def width(self) -> int:
        """The number of cells up to the last that is not empty."""
        return len(self.cells) - sum(1 for _ in takewhile("".__eq__, reversed(self.cells)))


class MergedRange(NamedTuple):
    """Cells of one column that are merged: a column index, and inclusive row numbers."""

    column_index: int
    first_row: int
    last_row: int


def build_table(
    grid: Iterable[Row],
    origin: Origin,
    header_row: int | None = None,
    merged_ranges: Sequence[MergedRange] = (),
) -> pd.DataFrame:
    """Return the table in `grid` as text, without titles, comments, notes and repeated headers."""
    rows = [row for row in grid if any(row.cells)]
    if all(map(_is_comment, rows)):
        raise InputError(
            "The data file is empty. Give a row per participant and a column per category."
        )
    header = _detect_header(rows, origin) if header_row is None else _get_row(rows, header_row)
    title_rows = [row for row in rows if header and row.number < header.number]
    body = [row for row in rows[len(title_rows) + bool(header) :] if not _is_comment(row)]
    if header is None:
        body = list(dropwhile(lambda row: not row.is_numeric, body)) or body
        names = [""] * len(body[0].cells)
    else:
        # Concatenated files repeat their header.
        repeated = [
            row.cells for row in [*title_rows[-1:], header] if row.filled_count > len(row.numbers)
        ]
        body = [row for row in body if row.cells not in repeated]
        names = _combine_header_rows(header, title_rows, body)
    body, note_rows = _split_notes(body, Row(0, names).width or len(names))
    names = _validate_row_widths(names, body)
    _check_commented_rows(body, origin)

    cells = {row.number: (row.cells + [""] * len(names))[: len(names)] for row in body}
    merged_indices = _fill_merged_cells(cells, merged_ranges)
    index = pd.Index(list(cells), name=origin.value)
    frame = pd.DataFrame(list(cells.values()), index, range(len(names)), str)
    table = assign_names(frame, names, merged_indices)
    skipped = [row.number for row in title_rows if row.is_numeric] + [r.number for r in note_rows]
    if skipped:
        add_note(table, f"Skipped as a title or a note: {format_row_numbers(origin, skipped)}.")
    return table


def is_sequence(numbers: list[str]) -> bool:
    """Return whether `numbers` are consecutive integers from 0 or 1."""
    return numbers in ([str(start + k) for k in range(len(numbers))] for start in (0, 1))


def _get_row(rows: list[Row], header_row: int) -> Row | None:
    if header_row == NO_HEADER:
        return None
    for row in rows:
        if row.number == header_row:
            return row
    raise AmbiguousInputError(
        f"`header_row` is {header_row}, but that row is empty. The rows with content are "
        f"{rows[0].number} to {rows[-1].number}.",
        "header_row",
    )


def _detect_header(rows: list[Row], origin: Origin) -> Row | None:
    """Return the row with the column names, or None if the table has none."""
    rows = rows[:_MAX_HEADER_SEARCH_ROWS]
    content = [row for row in rows if not _is_comment(row)]
    start = _find_first_data_row(content)
    above, below = [row for row in content[:start] if not row.is_numeric], content[start:]
    header = max(above, key=_score_header, default=None)
    if not below:
        return header
    first = below[0]
    data_rows = [row for row in below if row.is_numeric]
    # An early data row can have words in place of its numbers, such as "timeout".
    candidates = (r for r in reversed(above) if not _shares_value(r, data_rows))
    header = next((row for row in candidates if _has_names_for(row, first)), header)
    if header and (
        2 * header.filled_count > first.filled_count or header.filled_count >= len(first.numbers)
    ):
        return header
    if _is_numbered_header(below, origin):
        return first
    # numpy.savetxt writes the header as a comment.
    comments = [row for row in rows if row.number < first.number and _has_hash(row)]
    return next(
        (r for r in reversed(comments) if _strip_comment_marker(r, first).width == first.width),
        None,
    )


def _score_header(row: Row) -> tuple[int, bool]:
    """Rank a row by its number of names, and then by whether they are distinct."""
    names = list(filter(None, row.cells))
    return len(names) + _has_empty_corner(row), len(set(names)) == len(names)


def _find_first_data_row(rows: list[Row]) -> int:
    """Return the index of the first numeric row that is not part of a title, or `len(rows)`.

    A numeric row is a title if no row above can be its header, and a wider header follows.
    """
    numeric_indices = [index for index, row in enumerate(rows) if row.is_numeric]
    if not numeric_indices:
        return len(rows)
    first = numeric_indices[0]
    if any(row.filled_count >= rows[first].filled_count - 1 for row in rows[:first]):
        return first
    title_width = rows[first].filled_count
    for index in numeric_indices[1 : _MAX_NUMERIC_TITLE_ROWS + 1]:
        row, previous = rows[index], rows[index - 1]
        if row.filled_count > title_width and _has_names_for(previous, row):
            return index
        title_width = max(title_width, row.filled_count)
    return first


def _count_words_above_numbers(upper: Row, lower: Row) -> int:
    pairs = zip(upper.cells, lower.cells, strict=False)
    return sum(is_number(cell) and _is_word(heading) for heading, cell in pairs)


def _has_names_for(row: Row, data_row: Row) -> bool:
    word_count = _count_words_above_numbers(row, data_row)
    return not row.is_numeric and word_count > max(1, len(data_row.numbers) / 2)


def _shares_value(row: Row, data_rows: list[Row]) -> bool:
    """Return whether a word of `row` also occurs in the same column of `data_rows`."""
    words = {(index, cell) for index, cell in enumerate(row.cells) if _is_word(cell)}
    return any(not words.isdisjoint(enumerate(other.cells)) for other in data_rows)


def _is_prose(cell: str) -> bool:
    return " " in cell or cell.endswith(":")


def _is_word(cell: str) -> bool:
    return not (is_number(cell) or is_missing(cell))


def _has_empty_corner(row: Row) -> bool:
    """R and pandas leave the heading of the row names empty."""
    return not row.cells[0] and len(row.cells) > 2 and all(row.cells[1:])


def _is_numbered_header(rows: list[Row], origin: Origin) -> bool:
    """Return whether the numeric row `rows[0]` holds column names, such as id, 1, 2, 3, 4."""
    first, numbers = rows[0], rows[0].numbers
    if any(_count_words_above_numbers(first, row) for row in rows[1:2]):
        return True
    if any(is_id_name(cell) for cell in first.cells if not any(map(str.isdigit, cell))):
        return True
    if not is_sequence(numbers):
        return False
    has_row_names = _has_empty_corner(first) and any(row.cells[0] for row in rows[1:2])
    totals = [sum(map(parse_float, row.numbers)) for row in rows]
    breaks_fixed_total = len(totals) > 2 and set(totals[1:]) == {totals[1]} != {totals[0]}
    if len(numbers) >= MIN_NUMBERED_HEADER_LENGTH or has_row_names or breaks_fixed_total:
        return True
    if len(rows) == 1:
        return False
    raise AmbiguousInputError(
        f"{format_row_numbers(origin, [first.number]).capitalize()} of the data, "
        f"{quote_value(', '.join(first.cells))}, can be column names or a participant's counts. "
        f"Pass header_row={first.number} for names, or header_row={NO_HEADER} for counts.",
        "header_row",
    )


def _has_hash(row: Row) -> bool:
    return row.cells[0].startswith("#") and not is_spreadsheet_error(row.cells[0])


def _is_comment(row: Row) -> bool:
    return row.cells[0].startswith("# ") and not row.is_numeric


def _strip_comment_marker(header: Row, data_row: Row) -> Row:
    """Remove the comment mark from `header`. A column of `data_row` may be called "#"."""
    first, *rest = header.cells
    if first == "#":
        return Row(header.number, rest) if header.width > data_row.width else header
    return Row(header.number, [first.removeprefix("#").strip(), *rest])


def _combine_header_rows(header: Row, title_rows: list[Row], body: list[Row]) -> list[str]:
    """Return the column names. A row of headings directly above `header` supplies the missing
    names, and a prefix for the repeated ones: old above yes gives old_yes."""
    if not body:
        return header.cells
    header = _strip_comment_marker(header, body[0])
    if not title_rows or _count_words_above_numbers(title_rows[-1], body[0]) < 2:
        return header.cells
    headings = title_rows[-1].cells[: len(header.cells)]
    prefixes = list(headings)
    for index in range(1, len(prefixes)):
        prefixes[index] = prefixes[index] or prefixes[index - 1]
    name_counts = Counter(header.cells)
    return [
        f"{prefix}_{name}" if name and prefix and name_counts[name] > 1 else name or heading
        for name, heading, prefix in zip_longest(header.cells, headings, prefixes, fillvalue="")
    ]


def _split_notes(body: list[Row], column_count: int) -> tuple[list[Row], list[Row]]:
    """Split `body` into the table's rows and the notes below them."""
    if len(body) < 2 or column_count < 2:
        return body, []

    def is_table_shaped(row: Row) -> bool:
        is_ragged_prose = len(row.cells) < column_count and any(map(_is_prose, row.cells))
        is_mostly_filled = 2 * row.filled_count > column_count >= row.width
        return row.is_numeric or (is_mostly_filled and not is_ragged_prose)

    last_index = next((i for i in reversed(range(len(body))) if is_table_shaped(body[i])), 0)

    def is_note(index: int) -> bool:
        row = body[index]
        if not row.numbers and row.filled_count == 1:
            return True
        if index <= last_index or _shares_value(row, body[: last_index + 1]):
            return False
        follows_empty_row = row.number - body[last_index].number > index - last_index
        return follows_empty_row or (not row.numbers and any(map(_is_prose, row.cells)))

    end = len(body)
    while end > 1 and is_note(end - 1):
        end -= 1
    return body[:end], body[end:]


def _validate_row_widths(names: list[str], body: list[Row]) -> list[str]:
    """Return a name for each column, after checking that each row has a cell for each name."""
    has_extra_cell = all(row.width == len(names) + 1 for row in body)
    if body and has_extra_cell and len({row.cells[0] for row in body}) == len(body):
        return ["", *names]  # R's write.table gives the row names no heading
    expected = Row(0, names).width or len(names)
    for row in body:
        if len(row.cells) < expected or row.width > len(names):
            actual = len(row.cells) if len(row.cells) < expected else row.width
            raise AmbiguousInputError(
                f"Line {row.number} of the data has {actual} cells where the table has {expected} "
                f"columns: {quote_value(' | '.join(row.cells))}. Look for a missing or extra "
                "separator, or delete the line if it is not a participant. If the header was not "
                "found, pass its line number as `header_row`.",
                "header_row",
            )
    return names


def _check_commented_rows(body: list[Row], origin: Origin) -> None:
    """Reject a row that starts with #, unless all do, as with the ids #1 and #2."""
    commented_rows = [row for row in body if _COMMENTED_CELL.fullmatch(row.cells[0])]
    if 0 < len(commented_rows) < len(body):
        raise InputError(
            f"{format_row_numbers(origin, [commented_rows[0].number]).capitalize()} of the data "
            "starts with #, so it can be a comment or data. Delete the row, or remove the #."
        )


def _fill_merged_cells(cells: dict[int, list[str]], ranges: Sequence[MergedRange]) -> set[int]:
    """Copy the value of each range to its other rows in `cells`. Return the changed columns."""
    changed = set()
    for column_index, first_row, last_row in ranges:
        source = cells.get(first_row, [])
        if column_index < len(source) and source[column_index]:
            for number in range(first_row + 1, min(last_row, next(reversed(cells))) + 1):
                if number in cells:
                    cells[number][column_index] = source[column_index]
                    changed.add(column_index)
    return changed
