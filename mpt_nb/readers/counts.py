"""Reader of tables with a row per participant and a column per category."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mpt_nb.data.cells import convert_to_text, parse_count
from mpt_nb.data.column_names import has_column
from mpt_nb.data.dataset import Data, log_notes
from mpt_nb.errors import InputError
from mpt_nb.models.model import Model, validate_model
from mpt_nb.readers.column_matching import (
    match_count_columns,
    match_wide_columns,
    promote_header_row,
)
from mpt_nb.readers.mdt import TITLE_COLUMN
from mpt_nb.readers.missing_codes import (
    build_suspected_code_error,
    find_suspected_code,
    mask_missing_codes,
)
from mpt_nb.readers.options import ReadOptions, parse_options
from mpt_nb.readers.participants import Columns, Roles, RowAssignment, find_roles
from mpt_nb.readers.registry import Source, read_table
from mpt_nb.readers.summary_rows import drop_rows, drop_summary_rows
from mpt_nb.readers.tables import (
    Origin,
    build_cell_error,
    format_cell,
    format_row,
    get_merged_columns,
    get_origin,
)
from mpt_nb.utils.formatting import format_count, format_list, quote_value

_MIN_DISTINCT_COPIES = 4  # with fewer distinct rows, equal counts at all levels can be chance
_MAX_LISTED_MATCHES = 40


def read_data(
    source: Source,
    model: Model,
    id: str | None = None,
    condition: Columns = None,
    *,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    header_row: int | None = None,
    column_order: str | None = None,
    summary_rows: Iterable[int] | None = None,
    missing: object = None,
) -> Data:
    """Read and check a table with one row per participant and one column per category.

    For a model with within-subject factors, the table has a column for each factor and a row per
    participant and level. Alternatively, it has a column per category and level, such as `hit_1`.
    Skipped rows and matches by position are logged, and recorded in `Data.notes`.

    Args:
        source: A DataFrame, or the path or the bytes of a CSV, TSV, MDT, Excel, SPSS or R file or
            of a multiTree project.
        model: Its categories are matched to the columns by name, in any order.
        id: The column that identifies participants. Without one, the rows are numbered from 1.
        condition: The column of the between-subjects condition. The values of several columns
            are joined, as in "old / lag 2".
        columns: The column of each category whose name is not the column's: `{"hit": "H"}`.
        sheet: The name of a sheet or of an R object, where the file has several with data.
        header_row: The number of the line or row with the column names, from 1 as an editor
            shows it, or 0 if there is none. By default it is detected.
        column_order: For a match by position, "model" for the order of the model file, or
            "sorted" for that of MPTinR and TreeBUGS. It is required where the two differ.
        summary_rows: The numbers of all rows with totals, means and the like, which are skipped.
            By default they are detected, and `[]` states that there are none.
        missing: Codes that stand for an empty cell, such as 999. `[]` states that there are
            none, so that 999 is a count and "N/A" can name a condition.

    Raises:
        InputError: With the row and column at fault, and the correction.
    """
    validate_model(model)
    options = parse_options(summary_rows, missing, column_order)
    table = read_table(source, sheet, header_row=header_row)
    if header_row is None:
        table = promote_header_row(table, model.base_model)
    data = convert_count_table(table, model, id, condition, columns or {}, options)
    log_notes(data.notes)
    return data


def convert_count_table(
    table: pd.DataFrame,
    model: Model,
    id: str | None,
    condition: Columns,
    mapping: Mapping[str, str],
    options: ReadOptions,
) -> Data:
    """Do the work of `read_data` on a table whose header is final, without logging."""
    notes = []
    if get_origin(table) is Origin.MDT and TITLE_COLUMN in table and not model.factors:
        if id is None and table[TITLE_COLUMN].is_unique and (table[TITLE_COLUMN] != "").all():
            id = TITLE_COLUMN
        if len(table) > 1 and not condition:
            notes.append(
                f"The {len(table)} data sets are read as participants of one group. To fit each "
                f"by itself, make {quote_value(TITLE_COLUMN)} the condition."
            )
    factor_names = [factor.name for factor in model.factors]
    is_long = all(has_column(name, table) for name in factor_names)
    wide_columns = None if is_long else match_wide_columns(table, model, mapping)
    roles = find_roles(table, id, condition, [] if wide_columns else factor_names)
    row_model = model if wide_columns else model.base_model  # whose categories a row has
    count_columns, is_by_position = wide_columns or match_count_columns(
        table, row_model, roles.columns, mapping, options.column_order
    )
    if is_by_position:
        pairs = map("{} = {}".format, row_model.categories, count_columns)
        notes.append(
            f"Categories are matched by position: {format_list(pairs, _MAX_LISTED_MATCHES)}."
        )

    table = mask_missing_codes(table, options.missing, roles.id)
    if options.summary_rows is None:
        table = drop_summary_rows(table, count_columns, roles.id)
    else:
        table = drop_rows(table, options.summary_rows)
    values = np.column_stack([parse_counts(table, column) for column in count_columns])
    _check_empty_cells(table, np.isnan(values), count_columns, row_model)
    if not roles.factors and (row_count := int(np.isnan(values).any(axis=1).sum())):
        notes.append(
            f"A tree with only empty cells has no trials: {format_count(row_count, 'row')}."
        )
    counts = np.nan_to_num(values).astype(np.int64)
    if options.checks_missing_codes and (
        suspect := find_suspected_code(counts, row_model.tree_of_category)
    ):
        location = format_cell(table, suspect[0], count_columns[suspect[1]])
        raise build_suspected_code_error(location, counts[suspect])

    rows = RowAssignment(table, model, roles, not roles.factors, options.checks_missing_codes)
    _check_unique_rows(table, rows, roles)
    cell_count = len(model.categories) // len(count_columns)
    by_cell = np.zeros((rows.participant_count, cell_count, len(count_columns)), np.int64)
    by_cell[rows.participant_indices, rows.cell_indices] = counts
    _check_copied_trees(by_cell, row_model)
    data = rows.build_data(by_cell.reshape(rows.participant_count, -1), count_columns)
    return replace(data, layout_notes=(*data.layout_notes, *notes))


def parse_counts(table: pd.DataFrame, column: str) -> NDArray[np.float64]:
    """Return the counts in `column`, with NaN for a missing value."""
    if column in get_merged_columns(table):
        raise InputError(
            f"The column {quote_value(column)} has a count in merged cells, so it is unclear to "
            "which row it belongs. Unmerge the cells, and give each row its own count."
        )
    codes, cells = pd.factorize(convert_to_text(table[column]))
    values = np.empty(len(cells))
    for code, cell in enumerate(cells):
        try:
            values[code] = parse_count(cell)
        except InputError as error:
            raise build_cell_error(table, np.argmax(codes == code), column, error) from None
    return values[codes]


def _check_empty_cells(
    table: pd.DataFrame, is_empty: NDArray[np.bool_], columns: list[str], model: Model
) -> None:
    """A row may have no counts in a whole tree, but not in part of a tree or in all trees."""
    if (is_empty_row := is_empty.all(axis=1)).any():
        raise InputError(
            f"{format_row(table, np.argmax(is_empty_row)).capitalize()} of the data has no counts "
            "at all. Delete it, or write zeros to keep a participant without trials."
        )
    for tree_index, tree in enumerate(model.trees):
        indices = np.flatnonzero(model.tree_of_category == tree_index)
        is_gap = is_empty[:, indices] & ~is_empty[:, indices].all(axis=1, keepdims=True)
        if is_gap.any():
            row_index, category_index = np.argwhere(is_gap)[0]
            message = (
                f"the cell is empty, but tree {quote_value(tree)} has other counts in this row. "
                "Write 0 if the response never occurred, or empty all cells of the tree."
            )
            raise build_cell_error(table, row_index, columns[indices[category_index]], message)


def _check_unique_rows(table: pd.DataFrame, rows: RowAssignment, roles: Roles) -> None:
    keys = pd.MultiIndex.from_arrays([rows.participant_indices, rows.cell_indices])
    if keys.is_unique:
        return
    index = np.argmax(keys.duplicated())
    first_row = format_row(table, np.argmax(keys == keys[index]))
    if roles.id is None:
        raise InputError(
            f"{format_row(table, index).capitalize()} of the data has the same "
            f"{format_list(roles.factors)} as {first_row}. Name the column of the participants' "
            "ids, which says whose rows they are."
        )
    condition = f" of condition {quote_value(rows.conditions[index])}" if roles.conditions else ""
    level = f", with the same {format_list(roles.factors)}" if roles.factors else ""
    message = (
        f"the id {quote_value(rows.ids[index])}{condition} is repeated from {first_row}{level}. "
        "Give each participant one row, or name the column that tells these rows apart as a "
        "condition or as a within-subject factor."
    )
    raise build_cell_error(table, index, roles.id, message)


def _check_copied_trees(by_cell: NDArray[np.int64], model: Model) -> None:
    """Reject a tree whose counts were copied to each level of a factor that it does not have."""
    for tree_index, tree in enumerate(model.trees if by_cell.shape[1] > 1 else ()):
        counts = by_cell[..., model.tree_of_category == tree_index]
        distinct_count = len(np.unique(counts[:, 0], axis=0))
        if distinct_count >= _MIN_DISTINCT_COPIES and (counts == counts[:, :1]).all():
            raise InputError(
                f"Everyone's counts in tree {quote_value(tree)} are the same at every level, so "
                "those trials would be counted more than once. Keep them at one level, leave the "
                "cells of the others empty, and share the tree's parameters across the levels."
            )
