"""Join of covariates and conditions from a second table to the participants of `Data`."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from mpt_nb.data.cells import convert_covariate, convert_to_text
from mpt_nb.data.column_names import find_column, has_column, is_id_name, match_names
from mpt_nb.data.dataset import Data, log_notes
from mpt_nb.errors import AmbiguousInputError, InputError
from mpt_nb.readers.missing_codes import mask_missing_codes
from mpt_nb.readers.options import ReadOptions, parse_options
from mpt_nb.readers.participants import (
    GENERATED_ID_COLUMN,
    Columns,
    find_columns,
    read_conditions,
    read_covariates,
)
from mpt_nb.readers.registry import Source, read_table
from mpt_nb.readers.tables import build_cell_error, format_row, get_notes
from mpt_nb.utils.formatting import format_count, format_list, quote_value

_NO_ROW = -1


def add_covariates(
    data: Data,
    source: Source,
    id: str | None,
    condition: Columns,
    sheet: str | None,
    header_row: int | None,
    missing: object,
) -> Data:
    """Implement `Data.add_covariates`."""
    table = read_table(source, sheet, header_row=header_row)
    joined = join_covariates(data, table, id, condition, parse_options(None, missing))
    log_notes(joined.layout_notes[len(data.layout_notes) :])
    return joined


def join_covariates(
    data: Data, table: pd.DataFrame, id: str | None, condition: Columns, options: ReadOptions
) -> Data:
    """Do the work of `Data.add_covariates` on a table, without logging."""
    id_column = _find_id_column(data, table, id)
    shared_conditions = match_names(data.condition_columns, table.columns)
    table = mask_missing_codes(table, options.missing, id_column)
    if id_column is None:
        if len(table) != len(data):
            raise InputError(
                f"Without ids, covariates are matched by row, but their table has "
                f"{format_count(len(table), 'row')} for {format_count(len(data), 'participant')}. "
                "Give both tables a column of ids."
            )
        row_indices = np.arange(len(table))
        notes = [
            f"The covariates are matched to the {format_count(len(data), 'participant')} by row."
        ]
    else:
        row_indices = _match_ids(data, table, id_column, shared_conditions)
        notes = _describe_unmatched(data, table, row_indices)

    condition_columns = find_columns(condition, table, "condition")
    if condition_columns and (row_indices == _NO_ROW).any():
        raise InputError(
            f"The table of covariates has no row, and so no condition, for the id "
            f"{format_list(np.array(data.ids)[row_indices == _NO_ROW])}. Add the rows, or remove "
            "those participants with `Data.subset`."
        )
    added = {
        name: values.reset_index(drop=True).reindex(row_indices).reset_index(drop=True)
        for name, values in read_covariates(table, [id_column or "", *condition_columns]).items()
    }
    for column in condition_columns:
        labels = read_conditions(table.iloc[row_indices], column, options.checks_missing_codes)
        added[column] = labels.reset_index(drop=True)

    variables = data.variables
    existing = match_names(list(added), variables.columns)
    for name, column in existing.items():
        _check_equal_values(variables[column], added[name], data)
    if conflicts := [name for name in added if name in data.table and name not in existing]:
        raise InputError(
            f"The covariate {quote_value(conflicts[0])} has the name of a category or factor."
        )
    for name, values in added.items():
        column = existing.get(name, name)
        if column == data.id_column or column in data.condition_columns:
            continue
        if name in existing and name not in condition_columns:
            values = variables[column].where(variables[column].notna(), values)
        variables[column] = values
    joined = data.replace_variables(variables, [existing.get(c, c) for c in condition_columns])
    return replace(joined, layout_notes=(*data.layout_notes, *get_notes(table), *notes))


def _find_id_column(data: Data, table: pd.DataFrame, id: str | None) -> str | None:
    """Return the column of `table` with the ids, or None for a match by row."""
    has_ids = data.id_column not in (None, GENERATED_ID_COLUMN)
    if id is not None and not has_ids:
        raise InputError(
            f"`id` is {quote_value(id)}, but the counts were read without a column of ids. Read "
            "them with `id`, or omit it here to match by row."
        )
    if id is not None:
        return find_column(id, table, "id")
    if has_ids and has_column(str(data.id_column), table):
        return find_column(data.id_column, table, "id")
    if has_ids:
        raise AmbiguousInputError(
            f"The table of covariates has no column {quote_value(data.id_column)}. Pass the "
            "column with the participants' ids as `id`. Its columns are "
            f"{format_list(table.columns, 30)}.",
            "id",
        )
    has_unused_ids = any(map(is_id_name, data.covariates))
    for column in filter(is_id_name, table.columns):
        is_row_number = convert_to_text(table[column]).tolist() == list(data.ids)
        if not ((is_row_number and not has_unused_ids) or has_column(column, data.variables)):
            raise InputError(
                f"The table of covariates has the ids {quote_value(column)}, but the counts have "
                "none. Read the counts with `id`, or remove that column to match by row."
            )
    return None


def _match_ids(
    data: Data, table: pd.DataFrame, id_column: str, shared_conditions: dict[str, str]
) -> np.ndarray:
    """Return the index of each participant's row in `table`, or `_NO_ROW`.

    Where an id occurs in several conditions, the condition columns are part of the key.
    """
    ids, table_ids = pd.Series(data.ids), convert_to_text(table[id_column])
    # A spreadsheet turns 007 into 7, and pandas 7 into 7.0. Such zeros count only where they
    # distinguish two ids.
    stripped = [
        column.map(lambda id: re.sub(r"^0*(\d+)(\.0+)?$", r"\1", id)) for column in (ids, table_ids)
    ]
    if (stripped[0].nunique(), stripped[1].nunique()) == (ids.nunique(), table_ids.nunique()):
        ids, table_ids = stripped
    key_columns = shared_conditions if not (ids.is_unique and table_ids.is_unique) else {}
    keys = pd.MultiIndex.from_arrays(
        [ids, *(convert_to_text(data.variables[c]) for c in key_columns)]
    )
    if not keys.is_unique:
        raise InputError(
            f"The id {quote_value(data.ids[np.argmax(keys.duplicated())])} occurs in several "
            f"conditions. Add the column {format_list(data.condition_columns)} to the covariates."
        )
    row_keys = zip(
        table_ids, *(convert_to_text(table[c]) for c in key_columns.values()), strict=True
    )
    indices: dict[tuple[str, ...], int] = {}
    for index, key in enumerate(row_keys):
        if key in keys and indices.setdefault(key, index) != index:
            message = (
                f"the id {quote_value(key[0])} is repeated from {format_row(table, indices[key])}."
            )
            raise build_cell_error(table, index, id_column, message)
    if not indices:
        raise InputError(
            f"No id in the column {quote_value(id_column)} ({format_list(table_ids, 3)}) is among "
            f"the participants' ids ({format_list(data.ids, 3)})."
        )
    return np.array([indices.get(key, _NO_ROW) for key in keys])


def _describe_unmatched(data: Data, table: pd.DataFrame, row_indices: np.ndarray) -> list[str]:
    notes = []
    if len(unmatched := np.array(data.ids)[row_indices == _NO_ROW]):
        participants = format_count(len(unmatched), "participant")
        notes.append(f"The covariates have no row for {participants}: {format_list(unmatched)}.")
    if unused_count := len(table) - (row_indices != _NO_ROW).sum():
        notes.append(
            f"No participant has the id of {format_count(unused_count, 'row')} of covariates."
        )
    return notes


def _check_equal_values(existing: pd.Series, added: pd.Series, data: Data) -> None:
    """A column that both tables have must agree wherever both have a value."""
    old, new = (
        convert_to_text(convert_covariate(convert_to_text(column))) for column in (existing, added)
    )
    if (differs := (old != new) & (old != "") & (new != "")).any():
        index = int(np.argmax(differs))
        raise InputError(
            f"Both tables have the column {quote_value(existing.name)}, but for the id "
            f"{quote_value(data.ids[index])} it is {quote_value(old[index])} in the counts and "
            f"{quote_value(new[index])} in the covariates. Correct the value, or rename one column."
        )
