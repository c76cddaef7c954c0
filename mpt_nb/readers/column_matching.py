"""Assignment of a table's columns to a model's categories, by name or by position."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from mpt_nb.data.cells import convert_to_text, get_natural_sort_key, is_missing, is_number
from mpt_nb.data.column_names import (
    CONDITION_NAME,
    DEMOGRAPHIC_NAME,
    find_column,
    is_id_name,
    match_names,
    normalize_name,
)
from mpt_nb.errors import AmbiguousInputError, InputError
from mpt_nb.expressions.subscripts import append_subscripts
from mpt_nb.models.model import Model
from mpt_nb.readers.summary_rows import SUM_WORD
from mpt_nb.readers.table_detection import MIN_NUMBERED_HEADER_LENGTH, is_sequence
from mpt_nb.readers.tables import add_note, assign_names, format_row
from mpt_nb.utils.arguments import validate_choice
from mpt_nb.utils.formatting import find_similar_names, format_list, quote_value

COLUMN_ORDERS = ("model", "sorted")
_MAX_HEADER_SEARCH_ROWS = 10
_TYPE_SAMPLE_SIZE = 200
_MAX_LISTED_CATEGORIES = 40


class CountColumns(NamedTuple):
    """The column of each category, in the model's order."""

    names: list[str]
    is_by_position: bool = False


def check_categories(names: Iterable[str], model: Model) -> None:
    for name in names:
        validate_choice("category", name, model.categories)


def promote_header_row(table: pd.DataFrame, model: Model) -> pd.DataFrame:
    """If no column is named after a category, take the names from an early row that has them all.

    This finds the header of a DataFrame that pandas read with its title.
    """
    expected = set(map(normalize_name, model.categories))
    if expected & set(map(normalize_name, table.columns)):
        return table
    rows = table.head(_MAX_HEADER_SEARCH_ROWS).apply(convert_to_text).to_numpy().tolist()
    if all(map(is_number, expected)):
        numbers = list(filter(is_number, rows[0]))
        # A short sequence can be counts, and is still in the table only if it was declared so.
        can_be_counts = is_sequence(numbers) and len(numbers) < MIN_NUMBERED_HEADER_LENGTH
        is_header = "id" in map(normalize_name, rows[0]) or (
            numbers == sorted(expected, key=get_natural_sort_key) and not can_be_counts
        )
        if is_header and all(map(_is_placeholder_name, table.columns)):
            return assign_names(table.iloc[1:], rows[0])
        return table
    for index, cells in enumerate(rows):
        if expected <= set(map(normalize_name, cells)):
            body = assign_names(table.iloc[index + 1 :], cells)
            if index:
                add_note(body, f"Skipped as a title: everything above {format_row(table, index)}.")
            return body
    return table


def match_named_columns(
    table: pd.DataFrame, model: Model, reserved: Sequence[str], mapping: Mapping[str, str]
) -> dict[str, str]:
    """Return the column of each category that `mapping` or the category's own name identifies.

    The columns in `reserved` have another role.
    """
    check_categories(mapping, model)
    matches = {
        name: find_column(column, table, f"category {quote_value(name)}")
        for name, column in mapping.items()
    }
    for column, use_count in Counter([*matches.values(), *reserved]).items():
        if use_count > 1:
            raise InputError(f"The column {quote_value(column)} is chosen twice. Give it one role.")
    unused = [column for column in table.columns if column not in (*reserved, *matches.values())]
    return matches | match_names([name for name in model.categories if name not in matches], unused)


def match_count_columns(
    table: pd.DataFrame,
    model: Model,
    reserved: Sequence[str] = (),
    mapping: Mapping[str, str] = {},
    column_order: str | None = None,
) -> CountColumns:
    """Match by name or, where the categories or the columns have no names, by position."""
    available = [column for column in table.columns if column not in reserved]
    matches = match_named_columns(table, model, reserved, mapping)
    if len(matches) == len(model.categories):
        return CountColumns([matches[category] for category in model.categories])
    if conflicts := match_names([c for c in model.categories if c not in matches], reserved):
        raise InputError(
            f"The column {format_list(map(quote_value, conflicts.values()))} holds counts of the "
            "model, so it cannot be the id or the condition. Choose another."
        )
    numeric = [c for c in available if not _has_role_name(c) and is_mostly_numeric(table[c])]
    if [column for column in table.columns if column.startswith("column ")] == ["column 1"]:
        numeric = [column for column in numeric if column != "column 1"]  # row names
    numeric_names = [column for column in numeric if is_number(column)]
    is_numbered = set(numeric_names) == {str(k + 1) for k in range(len(numeric_names))}
    if not matches and len(numeric_names) > 1 and not is_numbered:
        raise AmbiguousInputError(
            f"The data's columns are called {format_list(numeric_names)}, and the model's "
            f"categories {format_list(model.categories)}. Name the columns after the categories. "
            "If those numbers are a participant's counts, read the file with header_row=0 "
            "(header=None in pandas).",
            "header_row",
        )
    is_table_unnamed = bool(numeric) and all(map(_is_placeholder_name, numeric))
    is_model_unnamed = all(re.fullmatch(r"\d+(_\d+)?", name) for name in model.categories)
    if matches or not (is_table_unnamed or is_model_unnamed):
        raise _build_missing_category_error(model, matches, available)
    if len(numeric) != len(model.categories):
        cause = "table has no column names" if is_table_unnamed else "categories have no names"
        raise InputError(
            f"The {cause}, so columns are matched by position, but the model has "
            f"{len(model.categories)} categories and the data have {len(numeric)} columns of "
            f"numbers ({format_list(numeric)}). Name the columns after the categories "
            f"({format_list(model.categories)}), or remove those that are not counts, the id or "
            "the condition."
        )
    columns = sorted(numeric, key=get_natural_sort_key) if is_table_unnamed else numeric
    by_category = dict(zip(_order_categories(model, column_order), columns, strict=True))
    return CountColumns([by_category[name] for name in model.categories], is_by_position=True)


def _order_categories(model: Model, column_order: str | None) -> list[str]:
    """Return the categories in the order `column_order`. None requires that both orders agree."""
    is_numbered = all(map(str.isdecimal, model.categories))
    model_order = sorted(model.categories, key=int) if is_numbered else list(model.categories)
    tree_keys = _list_sort_keys(model.trees)
    response_keys = _list_sort_keys(model.responses)
    indices = sorted(
        range(len(model.categories)),
        key=lambda index: (tree_keys[model.tree_of_category[index]], response_keys[index]),
    )
    sorted_order = [model.categories[index] for index in indices]
    if column_order is None and model_order != sorted_order:
        raise AmbiguousInputError(
            "The columns must be matched by position, and programs order these categories "
            f"differently. Pass column_order='model' for "
            f"{format_list(model_order, _MAX_LISTED_CATEGORIES)}, or column_order='sorted' for "
            f"{format_list(sorted_order, _MAX_LISTED_CATEGORIES)}, as MPTinR and TreeBUGS sort "
            "them. A header with the categories' names settles it too.",
            "column_order",
        )
    return sorted_order if column_order == "sorted" else model_order


def _list_sort_keys(labels: Sequence[str]) -> list[tuple[int, str, str]]:
    """Return keys that sort like R: by value if all labels are numbers, and else as text."""
    if all(map(str.isdecimal, labels)):
        return [(int(label), "", "") for label in labels]
    return [(0, label.casefold(), label.swapcase()) for label in labels]


def match_wide_columns(
    table: pd.DataFrame, model: Model, mapping: Mapping[str, str]
) -> CountColumns | None:
    """Match a column per category and level, such as hit_1 or lag2_hit.

    Returns None if at most half of the categories have such a column.
    """
    columns_by_key: dict[str, list[str]] = {}
    for column in table.columns:
        columns_by_key.setdefault(_remove_separators(column), []).append(column)
    candidates = []
    for cell in model.cells:
        qualified = [f.name + level for f, level in zip(model.factors, cell, strict=True)]
        for category in model.base_model.categories:
            name, stem = append_subscripts(category, cell), mapping.get(category, category)
            keys = {
                _remove_separators("".join(parts))
                for levels in (cell, qualified)
                for parts in ([stem, *levels], [*levels, stem])
            }
            if name in mapping:
                candidates.append({find_column(mapping[name], table, "counts")})
            else:
                candidates.append({c for key in keys for c in columns_by_key.get(key, [])})
    if sum(map(bool, candidates)) <= len(candidates) / 2:
        return None
    for category, matches in zip(model.categories, candidates, strict=True):
        if len(matches) != 1 or candidates.count(matches) > 1:
            raise InputError(
                f"The data have a column per category and level, but {len(matches) or 'no'} "
                f"columns of its own for {quote_value(category)}. Call one exactly that."
            )
    return CountColumns([matches.pop() for matches in candidates])


def is_mostly_numeric(column: pd.Series) -> bool:
    """Return whether at least half of the first cells are numbers, so that a typo is tolerated."""
    cells = [
        cell for cell in convert_to_text(column.head(_TYPE_SAMPLE_SIZE)) if not is_missing(cell)
    ]
    return 2 * sum(map(is_number, cells)) >= len(cells)


def _remove_separators(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _is_placeholder_name(column: str) -> bool:
    """Return whether `column` is a name that programs generate, such as V1 or "column 1"."""
    return bool(re.fullmatch(r"(v|x|var|column_?)?\d+", normalize_name(column)))


def _has_role_name(column: str) -> bool:
    name = normalize_name(column)
    return is_id_name(name) or bool(
        CONDITION_NAME.search(name) or DEMOGRAPHIC_NAME.fullmatch(name) or SUM_WORD.search(name)
    )


def _build_missing_category_error(
    model: Model, matches: dict[str, str], available: list[str]
) -> InputError:
    missing = [category for category in model.categories if category not in matches]
    unused = [column for column in available if column not in matches.values()]
    suggestions = "".join(
        f" The nearest column to {quote_value(category)} is {quote_value(column)}."
        for category in missing[:3]
        for column in find_similar_names(category, unused, cutoff=0.3 if matches else 0.6)
    )
    advice = (
        "Match or rename the column, or add a column of zeros if nobody gave that response."
        if matches
        else f"Their columns are {format_list(available)}. Give a row per participant and a "
        "column of counts per category, and match those whose names differ. If the names are in "
        "another row, pass its number as `header_row`. For a log of trials, use read_trials, and "
        "for a row per category with a column of counts, use read_trials with `count`."
    )
    return InputError(
        f"The data have no column for the {'category' if len(missing) == 1 else 'categories'} "
        f"{format_list(map(quote_value, missing))}.{suggestions} {advice}"
    )
