"""Detection of rows that hold totals, means or other statistics of the participants' rows.

The evidence is arithmetic and the form of a row's label, so it holds in any language. A row is
skipped only if both agree. Weaker evidence raises `AmbiguousInputError`.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mpt_nb.data.cells import convert_to_text, is_missing, is_number, parse_numbers
from mpt_nb.data.column_names import is_id_name
from mpt_nb.errors import AmbiguousInputError, InputError
from mpt_nb.readers.tables import add_note, format_row, format_row_numbers, get_origin

_WORD_PATTERN = r"(?i)(?<![^\W_])(?:{})(?![^\W_])"
_SUM_WORDS = "(?:sub)?totals?|sums?|(?:zwischen|gesamt)?summe|(?:ins)?gesamt|(?:gesamt)?ergebnis"
_STATISTIC_WORDS = (
    "overall|means?|average|median|mittel(?:wert)?|durchschnitt|m(?:in|ax)imum|range|varian(?:ce|z)"
    "|std|stdev|stabw|deviation|standardabweichung|percent|prozent|%"
)
SUM_WORD = re.compile(_WORD_PATTERN.format(_SUM_WORDS))
_SUMMARY_WORD = re.compile(_WORD_PATTERN.format(f"{_SUM_WORDS}|{_STATISTIC_WORDS}"))
# These can also be a participant's name or initials.
_SUMMARY_ABBREVIATION = re.compile(r"(n|m|mw|mdn?|avg|sd|se|min|max)\W*", re.IGNORECASE)
_MAX_LABELLED_ROWS = 500  # more labels of an unusual form are ids, not names of statistics
_MIN_UNLABELLED_TOTAL = 40  # a smaller row can equal the sum of its neighbours by chance
_INTEGER_TOLERANCE, _DECIMAL_TOLERANCE = 0.5, 0.051  # for rounding to 0 and to 1 decimal

Mask = NDArray[np.bool_]


class _Kind(Enum):
    PARTICIPANT = auto()
    SUMMARY = auto()
    AMBIGUOUS = auto()


class _LabelEvidence(NamedTuple):
    """What the labels say about each row, or about one row.

    Attributes:
        has_summary_id: The id has a word such as "Total" or "Mean".
        has_summary_label: Without an id column, the first column has such a word.
        has_sum_word: Any column has a word such as "Total".
        has_abbreviation: The id is an abbreviation such as "SD".
        is_unusual: The id is no number, or has no digit, unlike those of the participants.
    """

    has_summary_id: Mask
    has_summary_label: Mask
    has_sum_word: Mask
    has_abbreviation: Mask
    is_unusual: Mask


def drop_rows(table: pd.DataFrame, row_numbers: Sequence[int]) -> pd.DataFrame:
    """Return `table` without the summary rows `row_numbers`, and with a note on them."""
    if not len(row_numbers):
        return table
    if unknown := sorted(set(row_numbers) - set(table.index)):
        raise AmbiguousInputError(
            f"`summary_rows` has {unknown[0]}, which is not a row of the table. Its rows are "
            f"{table.index.min()} to {table.index.max()}.",
            "summary_rows",
        )
    body = table[~table.index.isin(row_numbers)]
    if body.empty:
        raise InputError("`summary_rows` has every row of the table. Leave one participant.")
    rows = format_row_numbers(get_origin(table), sorted(set(row_numbers)))
    add_note(body, f"Skipped as a summary of other rows: {rows}.")
    return body


def drop_summary_rows(
    table: pd.DataFrame, count_columns: Sequence[str], id_column: str | None
) -> pd.DataFrame:
    """Return a table with a column per category, without the summary rows that are detected."""
    values = np.column_stack([parse_numbers(table[column]) for column in count_columns])
    labels = table.drop(columns=list(count_columns))
    return drop_rows(table, list(table.index[find_summary_rows(values, labels, id_column)]))


def find_summary_rows(values: np.ndarray, labels: pd.DataFrame, id_column: str | None) -> Mask:
    """Return which rows of `values` are summaries. `labels` has the table's other columns."""
    texts = {name: convert_to_text(labels[name]) for name in labels}
    evidence = _collect_label_evidence(texts, id_column, len(values))
    values, is_labelled = np.nan_to_num(values), np.any(evidence, axis=0)
    is_participant, is_summary = ~is_labelled, np.zeros(len(values), bool)
    if is_labelled.sum() > _MAX_LABELLED_ROWS or is_labelled.all():
        is_participant[:] = True
    for index in np.flatnonzero(~is_participant).tolist():
        groups = _iter_reference_groups(index, is_participant, list(texts.values()))
        row_evidence = _LabelEvidence(*(mask[index] for mask in evidence))
        kind = _classify_row(values, index, [g for g in groups if g.any()], row_evidence)
        if kind is _Kind.AMBIGUOUS:
            raise _build_ambiguity_error(labels, index)
        (is_summary if kind is _Kind.SUMMARY else is_participant)[index] = True
    groupings = [text.to_numpy()[is_participant] for text in texts.values() if not text.is_unique]
    if (suspect := _find_unlabelled_summary(values[is_participant], groupings)) is not None:
        raise _build_ambiguity_error(labels, int(np.flatnonzero(is_participant)[suspect]))
    return is_summary


def _collect_label_evidence(
    texts: dict[str, pd.Series], id_column: str | None, row_count: int
) -> _LabelEvidence:
    evidence = _LabelEvidence(*np.zeros((len(_LabelEvidence._fields), row_count), bool))
    id_columns = [name for name in texts if name == id_column or is_id_name(name)]
    for index, (name, column) in enumerate(texts.items()):
        evidence.has_sum_word[_match_cells(column, SUM_WORD.search)] = True
        if name not in id_columns and (id_columns or index > 0):
            continue
        has_word = _match_cells(column, _SUMMARY_WORD.search)
        # Without ids, the first column may be a condition, whose labels repeat in adjacent rows,
        # or a covariate, in which a missing value is ordinary.
        is_label = np.ones(row_count, bool)
        if not id_columns:
            is_isolated = (column != column.shift(1)) & (column != column.shift(-1))
            is_label = is_isolated.to_numpy(bool) & ~_match_cells(column, is_missing)
        word_mask = evidence.has_summary_id if id_columns else evidence.has_summary_label
        word_mask[has_word & is_label] = True
        is_abbreviation = _match_cells(column, _SUMMARY_ABBREVIATION.fullmatch)
        evidence.has_abbreviation[is_abbreviation & is_label] = True
        has_usual_form = _match_cells(column, is_number)
        if 2 * has_usual_form.sum() <= row_count:
            has_usual_form = _match_cells(column, re.compile(r"\d").search)
        if has_usual_form.sum() >= max(2, row_count / 5):
            evidence.is_unusual[~has_usual_form & is_label] = True
    return evidence


def _match_cells(column: pd.Series, predicate: Callable[[str], object]) -> Mask:
    return column.isin(list(filter(predicate, column.unique()))).to_numpy(bool)


def _iter_reference_groups(
    index: int, is_participant: Mask, columns: list[pd.Series]
) -> Iterator[Mask]:
    """Yield the sets of participants that the row `index` may summarize."""
    yield is_participant
    positions = np.arange(len(is_participant))
    block_numbers = np.cumsum(~is_participant)
    above, below = is_participant & (positions < index), is_participant & (positions > index)
    yield above
    if above.any():
        yield above & (block_numbers == block_numbers[above][-1])
    if below.any():
        yield below & (block_numbers == block_numbers[below][0])
    for column in columns:
        yield is_participant & (column == column.iloc[index]).to_numpy()


def _classify_row(
    values: np.ndarray, index: int, group_masks: list[Mask], label: _LabelEvidence
) -> _Kind:
    """Classify the row `index` by comparing it with the statistics of each group of rows.

    A participant can equal a rounded statistic by chance, so that match alone never skips a row.
    """
    row, groups = values[index], [values[mask] for mask in group_masks]
    is_named = label.has_summary_id or label.has_summary_label
    if any(
        (group.sum(axis=0) == row).all() or (row == len(group)).all()
        for group in groups
        if is_named or group.any(axis=1).sum() > 1
    ):
        is_certain = is_named or label.has_sum_word or label.is_unusual
        return _Kind.SUMMARY if is_certain else _Kind.AMBIGUOUS
    if not (is_named or label.has_abbreviation or label.is_unusual):
        return _Kind.PARTICIPANT

    has_fraction = (row % 1).any()
    tolerance = _DECIMAL_TOLERANCE if has_fraction else _INTEGER_TOLERANCE
    statistics = [group.mean(axis=0) for group in groups[:1] if len(group) > 1]
    for mask, group in zip(group_masks, groups, strict=True):
        if is_named or has_fraction or not mask[index:].any():
            statistics += _iter_statistics(group)
    is_statistic = any((abs(statistic - row) <= tolerance).all() for statistic in statistics)
    if is_statistic and (has_fraction or label.has_summary_id):
        return _Kind.SUMMARY
    totals = groups[0].sum(axis=1)
    breaks_fixed_total = len(totals) > 1 and np.ptp(totals) == 0 and row.sum() != totals[0]
    return _Kind.AMBIGUOUS if is_statistic or is_named or breaks_fixed_total else _Kind.PARTICIPANT


def _iter_statistics(group: np.ndarray) -> Iterator[np.ndarray]:
    if len(group) > 1:
        sd = group.std(axis=0, ddof=1)
        yield from (group.mean(axis=0), np.median(group, axis=0))
        yield from (group.min(axis=0), group.max(axis=0))
        yield from (sd, group.std(axis=0), sd**2, sd / np.sqrt(len(group)))


def _find_unlabelled_summary(values: np.ndarray, groupings: list[np.ndarray]) -> int | None:
    """Return the index of a row of sums or of sample sizes that only its values reveal.

    `groupings` are the columns by whose labels rows may have been summed.
    """
    totals = values.sum(axis=1)
    is_sum = _find_block_sums(values) | _find_block_sums(values[::-1])[::-1]
    for keys in [np.zeros(len(values)), *groupings, *([groupings] if groupings else [])]:
        groups = pd.DataFrame(values).groupby(keys)
        is_group_sum = (2 * values == groups.transform("sum").to_numpy()).all(axis=1)
        is_sum |= is_group_sum & (groups[0].transform("size").to_numpy() > 2)
    is_sum &= (totals >= _MIN_UNLABELLED_TOTAL) & (totals > totals[~is_sum].max(initial=0))

    sizes = values[:, 0]
    is_size = (values == sizes[:, None]).all(axis=1) & (sizes > 1) & (sizes < len(values))
    other_totals = totals[~is_size & ~is_sum]
    if values.shape[1] > 2 and len(other_totals) > 2 and np.ptp(other_totals) == 0:
        is_sum |= is_size & (totals != other_totals[0])
    return int(np.argmax(is_sum)) if is_sum.any() else None


def _find_block_sums(values: np.ndarray) -> Mask:
    """Return which rows equal the sum of several different rows directly above them."""
    cumulative = np.vstack([np.zeros_like(values[:1]), values.cumsum(axis=0)])
    # Adding 0.0 turns -0.0, whose bytes differ, into 0.0.
    start_indices = {(row + 0.0).tobytes(): index for index, row in enumerate(cumulative)}
    is_sum = np.zeros(len(values), bool)
    for index, remainder in enumerate(cumulative[:-1] - values + 0.0):
        block = values[start_indices.get(remainder.tobytes(), index) : index]
        if len(block) > 1:
            is_sum[index] = len(np.unique(block[block.any(axis=1)], axis=0)) > 1
    return is_sum


def _build_ambiguity_error(table: pd.DataFrame, index: int) -> AmbiguousInputError:
    return AmbiguousInputError(
        f"{format_row(table, index).capitalize()} of the data looks like totals, means or another "
        f"summary, and not like a participant. List all such rows, as in "
        f"summary_rows=[{table.index[index]}], or pass summary_rows=[] if there are none.",
        "summary_rows",
    )
