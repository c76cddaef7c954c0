"""Inference of the roles of a table's columns, which gives the explorer its initial mapping."""

import re
from contextlib import suppress
from itertools import permutations
from typing import NamedTuple

import pandas as pd

from mpt_nb.data.cells import convert_to_text, get_natural_sort_key, is_number
from mpt_nb.data.column_names import CONDITION_NAME, DEMOGRAPHIC_NAME, is_id_name, normalize_name
from mpt_nb.errors import InputError
from mpt_nb.models.factors import Factor
from mpt_nb.models.model import Model
from mpt_nb.readers.column_matching import (
    is_mostly_numeric,
    match_count_columns,
    match_wide_columns,
)
from mpt_nb.readers.summary_rows import drop_summary_rows
from mpt_nb.readers.tables import Origin, get_origin
from mpt_nb.readers.trial_codes import find_category
from mpt_nb.readers.trials import COUNT_NAME

MAX_LEVELS = 20  # a column with more distinct values is not offered as a factor
_WITHIN_NAME = re.compile(r"trial|session|block|time|phase|wave|day|lag|test|cycle|durchgang")
_RESPONSE_NAME = re.compile(r"resp|answer|antwort|choice|judg")
_ITEM_NAME = re.compile(r"item|stim|word|picture|image|face")
_DEFAULT_FACTOR_NAME = "occasion"
_MIN_ITEM_COUNT = 5
_MAX_NUMERIC_GROUPS = 4
_SAMPLE_ROW_COUNT, _MAX_PAIRED_COLUMNS = 5000, 12


class InferredColumns(NamedTuple):
    """The probable arguments of `read_data` or, if `response` is set, of `read_trials`."""

    id: str | None = None
    condition: str | None = None
    within: tuple[str, ...] = ()
    tree: str | None = None
    response: str | None = None
    item: str | None = None
    count_column: str | None = None
    wide_factor: Factor | None = None  # the factor of a table with a column per level


def infer_columns(table: pd.DataFrame, model: Model) -> InferredColumns:
    """Infer the roles from the columns' names and, where those do not suffice, their values."""
    if get_origin(table) is Origin.MDT:
        return InferredColumns()
    model = model.base_model
    count_columns, wide_factor = _find_count_columns(table, model)
    if count_columns:
        with suppress(InputError):
            table = drop_summary_rows(table, count_columns, None)
    texts = {
        column: convert_to_text(table[column]) for column in table if column not in count_columns
    }
    tree, response = (None, None) if count_columns else _infer_log_columns(texts, model)
    count = next((c for c in texts if response and COUNT_NAME.fullmatch(normalize_name(c))), None)
    complete = {
        column: text
        for column, text in texts.items()
        if (text != "").all() and column not in (tree, response, count)
    }

    item_columns = [
        column
        for column, text in complete.items()
        if response
        and _ITEM_NAME.search(normalize_name(column))
        and text.nunique() >= _MIN_ITEM_COUNT
    ]
    id_columns = [c for c in complete if is_id_name(c) and c not in item_columns]
    id_column = max(id_columns, key=lambda column: complete[column].nunique(), default=None)
    if id_column is None:
        id_column = next((column for column, text in complete.items() if _is_id_like(text)), None)
    ids = complete.get(id_column or "")

    groupings = [c for c in complete if c != id_column and 1 < complete[c].nunique() <= MAX_LEVELS]
    varying = [
        c for c in groupings if ids is not None and complete[c].groupby(ids).nunique().max() > 1
    ]
    occasions = [column for column in varying if _WITHIN_NAME.search(normalize_name(column))]
    groupings = [c for c in groupings if c not in (varying if response else occasions)]
    named = [column for column in groupings if CONDITION_NAME.search(normalize_name(column))]
    plausible = [c for c in groupings if _is_condition_like(complete[c], ids, len(groupings) == 1)]
    condition = next(iter(named + plausible), None)
    if response is not None:
        item = next(iter(item_columns), None)
        # In a log with items, a column called "frequency" describes the item.
        return InferredColumns(
            id_column, condition, (), tree, response, item, None if item else count
        )
    if wide_factor or not varying:
        return InferredColumns(id_column, condition, wide_factor=wide_factor)
    key_columns = list(filter(None, [id_column, condition]))
    within = _select_factor_columns(pd.DataFrame(complete), key_columns, occasions + varying)
    return InferredColumns(id_column, condition, within)


def _find_count_columns(table: pd.DataFrame, model: Model) -> tuple[list[str], Factor | None]:
    """Return the columns with counts, and their factor if each level has its own columns."""
    with suppress(InputError):
        return match_count_columns(table, model, column_order="model").names, None
    with suppress(InputError):
        factor = _infer_wide_factor(table, model)
        if factor and (
            matches := match_wide_columns(table, model.within({factor.name: factor.levels}), {})
        ):
            return matches.names, factor
    categories = set(map(normalize_name, model.categories))
    return [column for column in table if normalize_name(column) in categories], None


def _infer_wide_factor(table: pd.DataFrame, model: Model) -> Factor | None:
    """Return the factor whose levels extend the name of every category, as in hit_1 and hit_2."""
    names = list(map(normalize_name, table.columns))
    for template in (r"{}_?(.+)", r"(.+?)_?{}"):
        patterns = [template.format(re.escape(normalize_name(c))) for c in model.categories]
        affixes = [
            {match[1].strip("[]") for name in names if (match := re.fullmatch(pattern, name))}
            for pattern in patterns
        ]
        if len(levels := sorted(set.intersection(*affixes), key=get_natural_sort_key)) < 2:
            continue
        # The levels day1 and day2 are the levels 1 and 2 of the factor "day".
        stems = {level.rstrip("0123456789") for level in levels}
        numbers = [level.removeprefix(min(stems)) for level in levels]
        if len(stems) == 1 and min(stems).rstrip("_").isalpha() and all(map(is_number, numbers)):
            return Factor(min(stems).rstrip("_"), tuple(numbers), ())
        return Factor(_DEFAULT_FACTOR_NAME, tuple(levels), ())
    return None


def _select_factor_columns(
    table: pd.DataFrame, key_columns: list[str], candidates: list[str]
) -> tuple[str, ...]:
    """Return the first `candidates` that make the rows unique together with `key_columns`."""
    selected: list[str] = []
    for column in candidates:
        duplicate_count = table.duplicated(key_columns + selected).sum()
        if table.duplicated([*key_columns, *selected, column]).sum() < duplicate_count:
            selected.append(column)
    return () if table.duplicated(key_columns + selected).any() else tuple(selected)


def _infer_log_columns(texts: dict[str, pd.Series], model: Model) -> tuple[str | None, str | None]:
    """Return the tree and response columns whose values name the most categories."""
    samples = {
        column: text.head(_SAMPLE_ROW_COUNT)
        for column, text in texts.items()
        if text.nunique() <= 2 * len(model.categories) + 2
    }

    def has_response_name(column: str) -> bool:
        return bool(_RESPONSE_NAME.search(normalize_name(column)))

    def count_categories(columns: tuple[str, ...]) -> int:
        codes = set(zip(*(samples[column] for column in columns), strict=True))
        return len({find_category(model, code) for code in codes} - {None})

    candidates = [*zip(samples), *permutations(list(samples)[:_MAX_PAIRED_COLUMNS], 2)]
    best = max(
        candidates, key=lambda c: (count_categories(c), has_response_name(c[-1])), default=()
    )
    is_numbered = all(map(str.isdecimal, model.responses))
    is_plausible = best and (has_response_name(best[-1]) or not is_numbered)
    if is_plausible and count_categories(best) > len(model.trees):
        return best[0] if len(best) > 1 else None, best[-1]
    named = (c for c in samples if has_response_name(c) and not is_mostly_numeric(samples[c]))
    return None, next(named, None)


def _is_id_like(text: pd.Series) -> bool:
    if len(text) < 3 or not text.is_unique or _has_demographic_name(text):
        return False
    if text.str.fullmatch(r"[0-9]+").all():
        return text.astype(float).is_monotonic_increasing
    return not is_mostly_numeric(text) and bool(text.str.fullmatch(r"[^\s:/]+").all())


def _is_condition_like(text: pd.Series, ids: pd.Series | None, is_only_candidate: bool) -> bool:
    """Return whether `text` groups the participants, by labels or by a few numeric codes."""
    if _has_demographic_name(text) or text.value_counts().min() < 2:
        return False
    has_few_codes = is_only_candidate and text.nunique() <= _MAX_NUMERIC_GROUPS
    if is_mostly_numeric(text) and not has_few_codes:
        return False
    return ids is None or bool(
        text.groupby(ids).nunique().max() == 1
        or not pd.concat([ids, text], axis=1).duplicated().any()
    )


def _has_demographic_name(column: pd.Series) -> bool:
    return bool(DEMOGRAPHIC_NAME.fullmatch(normalize_name(str(column.name))))
