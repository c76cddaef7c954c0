"""Reader of logs with a row per trial, and of counts with a row per category."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from mpt_nb.data.cells import convert_to_text, parse_numbers
from mpt_nb.data.column_names import find_column, is_id_name, normalize_name
from mpt_nb.data.dataset import Data, Trials, log_notes
from mpt_nb.errors import AmbiguousInputError, InputError
from mpt_nb.models.model import Model, validate_model
from mpt_nb.readers.counts import parse_counts
from mpt_nb.readers.missing_codes import (
    build_suspected_code_error,
    find_suspected_code,
    mask_missing_codes,
)
from mpt_nb.readers.options import ReadOptions, parse_options
from mpt_nb.readers.participants import (
    Columns,
    Roles,
    RowAssignment,
    find_columns,
    find_roles,
    read_labels,
)
from mpt_nb.readers.registry import Source, read_table
from mpt_nb.readers.summary_rows import SUM_WORD, drop_rows, find_summary_rows
from mpt_nb.readers.tables import build_cell_error, format_cell
from mpt_nb.readers.trial_codes import (
    Code,
    factorize_codes,
    find_ignored_rows,
    find_tree,
    format_code,
    match_codes,
)
from mpt_nb.utils.formatting import format_count, format_list, join_with_conjunction, quote_value

ONE_TRIAL_PER_ROW = 1  # the value of `count` which states that no column holds counts
MAX_ITEM_TRIALS = 10_000_000
COUNT_NAME = re.compile(r"n|n_?(trials|obs)|counts?|freq(uency)?|anzahl|h(ä|ae)ufigkeit")
_TRIAL_VARIABLE_NAME = re.compile(
    r"block|stim|order|index|position|rating|conf|latency|(^|_)rt($|_)|time$"
    r"|^(trial|item)(_?(n[or]|num(ber)?))?$"
)
_MIN_GRID_PROPORTION = 0.7  # of the non-empty categories that have the largest number of rows


class TrialColumns(NamedTuple):
    """The columns that describe a trial. `read_trials` documents the fields."""

    response: str
    tree: Columns = None
    item: str | None = None
    count: str | int | None = None  # type: ignore[assignment]


def read_trials(
    source: Source,
    model: Model,
    id: str | None = None,
    condition: Columns = None,
    *,
    response: str,
    tree: Columns = None,
    item: str | None = None,
    count: str | int | None = None,
    categories: Mapping[str, object] | None = None,
    ignore: Iterable[object] = (),
    sheet: str | None = None,
    header_row: int | None = None,
    summary_rows: Iterable[int] | None = None,
    missing: object = None,
) -> Data:
    """Read a log with a row per trial, or counts in long form, and count each category.

    The table has a column for each of the model's within-subject factors. Other columns are kept
    as covariates if they are constant within a participant. The numbers of trials and participants
    that `ignore` leaves out are logged, and kept in `Data.notes`.

    Args:
        source, id, condition, sheet, header_row, summary_rows, missing: As in `read_data`. Without
            `id`, each condition is one participant.
        response: The column whose values name the categories.
        tree: The column whose values name the trees, or a list of columns that do so together.
            It is not needed if the responses identify the tree.
        item: The column of the stimuli, for the branch `crossed`.
        count: The column with the number of trials that each row stands for. A table that seems
            to have one is refused without it, and 1 states that each row is one trial.
        categories: The values of each category that the log names differently, as in
            `{"hit": ("target", "y")}`, or `{"hit": "H"}` without `tree`. A list gives several.
        ignore: Trees, responses or tuples of both whose trials are left out, such as "practice",
            or "" for an empty cell.

    Example:
        >>> model = mpt.read_model("coin heads p \\n coin tails 1-p")
        >>> mpt.read_trials(b"side,n\\nheads,7\\ntails,3", model, response="side", count="n").counts
        array([[7, 3]])
    """
    validate_model(model)
    options = parse_options(summary_rows, missing)
    table = read_table(source, sheet, header_row=header_row)
    columns = TrialColumns(response, tree, item, count)
    data = convert_trial_table(
        table, model, id, condition, columns, categories or {}, ignore, options
    )
    log_notes(data.notes)
    return data


def convert_trial_table(
    table: pd.DataFrame,
    model: Model,
    id: str | None,
    condition: Columns,
    columns: TrialColumns,
    mapping: Mapping[str, object],
    ignore: object,
    options: ReadOptions,
) -> Data:
    """Do the work of `read_trials` on a table, without logging."""
    code_columns = find_code_columns(table, columns)
    item_column = None if columns.item is None else find_column(columns.item, table, "item")
    count_column = None
    if columns.count not in (None, ONE_TRIAL_PER_ROW):
        count_column = find_column(columns.count, table, "count")
    used_columns = list(filter(None, [*code_columns, item_column, count_column]))
    roles = find_roles(table, id, condition, [factor.name for factor in model.factors])
    table = mask_missing_codes(
        drop_rows(table, options.summary_rows or ()), options.missing, roles.id
    )

    weights, notes = _read_weights(table, count_column), []
    if not weights.all():
        # A cross-tabulation has a row of 0 for each combination that does not exist.
        if not weights.any():
            raise InputError(f"Every count in the column {quote_value(count_column)} is 0.")
        ids = convert_to_text(table[roles.id]) if roles.id else pd.Series("", table.index)
        if lost_count := ids.nunique() - ids[weights > 0].nunique():
            participants = format_count(lost_count, "participant")
            notes.append(f"{participants} had only counts of 0, and could not be included.")
        table, weights = table[weights > 0], weights[weights > 0]
    is_ignored = find_ignored_rows(table, code_columns, ignore)
    full_table, table = table, table[~is_ignored]
    included_weights = weights[~is_ignored]
    category_indices = _encode_categories(table, code_columns, model.base_model, mapping)
    rows = RowAssignment(table, model, roles, False, options.checks_missing_codes)
    category_indices += rows.cell_indices * len(model.base_model.categories)
    counts = np.zeros((rows.participant_count, len(model.categories)), np.int64)
    np.add.at(counts, (rows.participant_indices, category_indices), included_weights)

    unused_columns = table.columns.drop([*used_columns, *roles.columns])
    if columns.count is None:
        _check_unused_count_column(table, unused_columns, item_column, rows, counts)
    if count_column and options.summary_rows is None:
        labels = table.iloc[rows.first_row_indices][list(filter(None, [roles.id]))]
        if (is_summary := find_summary_rows(counts + 0.0, labels, roles.id)).any():
            row_numbers = tuple(table.index[is_summary[rows.participant_indices]])
            options = replace(options, summary_rows=row_numbers)
            data = convert_trial_table(
                full_table, model, id, condition, columns, mapping, ignore, options
            )
            return replace(data, omission_notes=(*notes, *data.omission_notes))
        _check_subtotal_rows(table, unused_columns)
    should_check_codes = count_column and options.checks_missing_codes
    if should_check_codes and (suspect := find_suspected_code(counts, model.tree_of_category)):
        is_source = (rows.participant_indices == suspect[0]) & (category_indices == suspect[1])
        location = format_cell(table, np.argmax(is_source), str(count_column))
        raise build_suspected_code_error(location, int(counts[suspect]))

    trials = None
    if item_column is not None:
        items = read_labels(table, item_column, options.checks_missing_codes)
        trials = _build_trials(rows.participant_indices, category_indices, items, included_weights)
    data = rows.build_data(counts, used_columns, trials)
    if is_ignored.any():
        notes.append(_describe_ignored_trials(full_table, is_ignored, weights, code_columns, roles))
    return replace(data, omission_notes=tuple(notes))


def find_code_columns(table: pd.DataFrame, columns: TrialColumns) -> list[str]:
    """Return the tree columns, followed by the response column."""
    try:
        response_column = find_column(columns.response, table, "response")
    except InputError as error:
        advice = "If the names are in another row, pass its number as `header_row`."
        raise InputError(f"{error} {advice}") from None
    return [*find_columns(columns.tree, table, "tree"), response_column]


def _read_weights(table: pd.DataFrame, count_column: str | None) -> np.ndarray:
    """Return the number of trials that each row stands for."""
    if count_column is None:
        return np.ones(len(table), np.int64)
    weights = parse_counts(table, count_column)
    if np.isnan(weights).any():
        message = "the cell is empty. Write 0 if the response never occurred, or delete the row."
        raise build_cell_error(table, np.argmax(np.isnan(weights)), count_column, message)
    return weights.astype(np.int64)


def _encode_categories(
    table: pd.DataFrame, code_columns: Sequence[str], model: Model, mapping: Mapping[str, object]
) -> np.ndarray:
    """Return each row's index into `model.categories`."""
    code_indices, codes = factorize_codes(table, code_columns)
    matches = match_codes(model, codes, mapping)
    is_unmatched = np.array([code not in matches for code in codes])[code_indices]
    if is_unmatched.any():
        row_index = int(np.argmax(is_unmatched))
        code = codes[code_indices[row_index]]
        raise _build_unmatched_code_error(table, row_index, code_columns, code, model)
    return np.array([model.categories.index(matches[code]) for code in codes])[code_indices]


def _build_trials(
    participant_indices: np.ndarray,
    category_indices: np.ndarray,
    items: pd.Series,
    weights: np.ndarray,
) -> Trials:
    if weights.sum() > max(MAX_ITEM_TRIALS, len(weights)):
        raise InputError(
            f"The counts stand for {weights.sum():,} trials, and with `item` the limit is "
            f"{MAX_ITEM_TRIALS:,}. Omit `item`."
        )
    row_indices = np.repeat(np.arange(len(weights)), weights)
    item_indices, names = pd.factorize(items.iloc[row_indices], sort=True)
    return Trials(
        participant_indices[row_indices], category_indices[row_indices], item_indices, tuple(names)
    )


def _check_unused_count_column(
    table: pd.DataFrame,
    unused_columns: Iterable[str],
    item_column: str | None,
    rows: RowAssignment,
    row_counts: np.ndarray,
) -> None:
    """Reject a table that seems to hold counts in a column that `count` does not name.

    Such a column has non-negative integers, and either the name of a count or a table in which
    most categories occur equally often. `row_counts` has the rows per participant and category.
    """
    positive = row_counts[row_counts > 0]
    is_grid = (
        len(table) > len(row_counts)
        and (positive == positive.max()).mean() >= _MIN_GRID_PROPORTION
        and (positive.max() == 1 or 2 * positive.size > row_counts.size)
    )
    named, unnamed = [], []
    for column in unused_columns:
        name = normalize_name(column)
        has_count_name = bool(COUNT_NAME.fullmatch(name))
        is_other_variable = is_id_name(name) or _TRIAL_VARIABLE_NAME.search(name)
        if not has_count_name and (is_other_variable or not is_grid):
            continue
        values = pd.Series(parse_numbers(table[column]))
        numbers = values.dropna()
        if (numbers < 0).any() or (numbers % 1).any() or (numbers == 1).all():
            continue
        if item_column and values.groupby(table[item_column].to_numpy()).nunique().max() <= 1:
            continue  # a property of the item, such as its word frequency
        varies = values.groupby(rows.participant_indices).nunique().max() > 1
        if has_count_name and (varies or is_grid):
            named.append(column)
        elif varies:
            unnamed.append(column)
    if candidates := named or unnamed:
        raise AmbiguousInputError(
            f"The column {join_with_conjunction(map(quote_value, candidates), 'or')} may hold the "
            f"number of trials that each row stands for. Pass count={quote_value(candidates[-1])} "
            f"if it does, or count={ONE_TRIAL_PER_ROW} if each row is one trial.",
            "count",
        )


def _check_subtotal_rows(table: pd.DataFrame, unused_columns: Iterable[str]) -> None:
    """Reject counts in long form if a column that is summed over has a label such as "Total"."""
    for column in unused_columns:
        texts = convert_to_text(table[column])
        is_sum = texts.isin(list(filter(SUM_WORD.search, texts.unique())))
        if is_sum.any() and not is_sum.all():
            raise AmbiguousInputError(
                f"{format_cell(table, np.argmax(is_sum), column)}: the row looks like a subtotal, "
                "whose trials would be counted twice. Delete such rows or list them in "
                "`summary_rows`, or pass summary_rows=[] if there are none.",
                "summary_rows",
            )


def _describe_ignored_trials(
    table: pd.DataFrame,
    is_ignored: np.ndarray,
    weights: np.ndarray,
    code_columns: Sequence[str],
    roles: Roles,
) -> str:
    _, codes = factorize_codes(table[is_ignored], code_columns)
    keys = pd.DataFrame(
        {c: convert_to_text(table[c]) for c in filter(None, [roles.id, *roles.conditions])}
    )
    lost_count = 0
    if roles.id is not None:
        is_identified = (keys != "").all(axis="columns")
        lost_count = len(keys[is_identified].drop_duplicates()) - len(
            keys[~is_ignored].drop_duplicates()
        )
    participants = f"{format_count(lost_count, 'participant')} had no other trials"
    return (
        f"Of {weights.sum():,} trials, {weights[is_ignored].sum():,} with "
        f"{join_with_conjunction(map(format_code, codes), 'or', 6)} "
        f"{'was' if weights[is_ignored].sum() == 1 else 'were'} left out, and "
        f"{participants if lost_count else 'no participant was lost'}."
    )


def _build_unmatched_code_error(
    table: pd.DataFrame, row_index: int, code_columns: Sequence[str], code: Code, model: Model
) -> InputError:
    tree, response = " + ".join(code[:-1]), code[-1]
    advice = "Match the log's values to the categories, or ignore such trials."
    if len(code) > 1 and find_tree(model, code) is None:
        message = (
            f"{quote_value(tree)} is none of the model's trees, which are "
            f"{format_list(model.trees)}."
        )
        return build_cell_error(table, row_index, code_columns[0], f"{message} {advice}")
    value = quote_value(response) if response else "an empty cell"
    scope = f" of tree {quote_value(tree)}" if tree else ""
    message = (
        f"{value} is no category{scope}. The model's categories are "
        f"{format_list(model.categories)}."
    )
    if len(code) == 1 and normalize_name(response) in map(normalize_name, model.responses):
        advice = "Name the column that holds each trial's tree."
    return build_cell_error(table, row_index, code_columns[-1], f"{message} {advice}")
