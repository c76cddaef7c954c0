"""Reader of Excel and OpenDocument workbooks."""

import io
from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
from python_calamine import CalamineSheet, CalamineWorkbook, CellError, MergedCellsNotSupported

from mpt_nb.readers.table_detection import MergedRange, Row, build_table
from mpt_nb.readers.tables import Origin
from mpt_nb.utils.text_io import normalize_cell_text

_MIN_LOG_ROWS = 31  # a sheet with this many rows is a table even without numbers


def open_workbook(content: bytes) -> dict[str, Callable[[int | None], pd.DataFrame]]:
    """Return a function from `header_row` to the table, for each sheet that holds data."""
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheets = {name: _load_sheet(workbook, name) for name in workbook.sheet_names}
    grids = {name: _list_rows(sheet) for name, (sheet, _) in sheets.items()}
    non_empty = [name for name, grid in grids.items() if grid] or list(grids)
    with_data = [name for name in non_empty if _has_data(grids[name])] or non_empty
    return {
        name: partial(build_table, grids[name], Origin.SHEET, merged_ranges=sheets[name][1])
        for name in with_data
    }


def _load_sheet(workbook: CalamineWorkbook, name: str) -> tuple[CalamineSheet, list[MergedRange]]:
    try:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
        ranges = sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # OpenDocument
        return workbook.get_sheet_by_name(name, load_merged_cells=False), []
    return sheet, [MergedRange(left, top + 1, bottom + 1) for (top, left), (bottom, _) in ranges]


def _list_rows(sheet: CalamineSheet) -> list[Row]:
    """An error cell becomes its text, such as #REF!, as it does in a CSV export."""
    grid: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    return [
        Row(
            number,
            [
                cell.value if isinstance(cell, CellError) else normalize_cell_text(cell)
                for cell in cells
            ],
        )
        for number, cells in enumerate(grid, 1)
    ]


def _has_data(grid: list[Row]) -> bool:
    return (
        any(row.is_numeric for row in grid)
        or sum(row.filled_count > 1 for row in grid) >= _MIN_LOG_ROWS
    )
