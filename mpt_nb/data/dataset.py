"""Validated response counts, with one row per participant."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mpt_nb.errors import InputError
from mpt_nb.expressions.subscripts import append_subscripts
from mpt_nb.models.conditions import BetweenDesign
from mpt_nb.models.factors import Factor, list_design_cells
from mpt_nb.utils.formatting import format_count, format_list, format_suggestion, quote_value
from mpt_nb.utils.text_io import FilePath

_logger = logging.getLogger(__name__)
_MAX_CONDITION_SIZES_IN_REPR = 12


class Trials(NamedTuple):
    """Trial-level data with items.

    Attributes:
        participant, category, item: For each trial, its indices into `Data.ids`,
            `Data.categories` and `items`.
        items: The names of the items.
    """

    participant: NDArray[np.int64]
    category: NDArray[np.int64]
    item: NDArray[np.int64]
    items: tuple[str, ...]

    def select_participants(self, participant_mask: NDArray[np.bool_]) -> "Trials":
        """Return the trials of `participant_mask`, with participants and items renumbered."""
        trial_mask = participant_mask[self.participant]
        remaining_items, item_indices = np.unique(self.item[trial_mask], return_inverse=True)
        return Trials(
            participant=(np.cumsum(participant_mask) - 1)[self.participant[trial_mask]],
            category=self.category[trial_mask],
            item=item_indices,
            items=tuple(self.items[index] for index in remaining_items),
        )


@dataclass(frozen=True, eq=False, repr=False)
class Data:
    """The counts of N participants in a model's J categories, from `read_data` or `read_trials`.

    Attributes:
        categories: The model's categories, in its order.
        counts: A read-only (N, J) array.
        ids: Strings, unique within a condition. Without an id column, the row numbers from 1.
        condition_of_participant: Each participant's condition, or "all" if there are none.
        conditions: The distinct conditions, in a categorical column's order or sorted naturally.
        id_column: The name of the column that the ids came from, if any.
        condition_columns: The names of the columns that the conditions came from.
        factors: The within-subject factors.
        trials: The trial-level data, if the data come from a trial log with items.
        layout_notes: Messages about skipped rows and about columns matched by position.
        omission_notes: Messages about excluded trials and participants.
    """

    categories: tuple[str, ...]
    counts: NDArray[np.int64]
    ids: tuple[str, ...]
    condition_of_participant: tuple[str, ...]
    conditions: tuple[str, ...]
    id_column: str | None
    condition_columns: tuple[str, ...]
    _other_columns: pd.DataFrame
    factors: tuple[Factor, ...] = ()
    trials: Trials | None = None
    layout_notes: tuple[str, ...] = ()
    omission_notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for array in (self.counts, *(self.trials or ())[:3]):
            array.setflags(write=False)

    @cached_property
    def between_design(self) -> BetweenDesign:
        """The between-subjects factors (`condition_columns`), and each condition's levels."""
        values = self._other_columns[list(self.condition_columns)].to_numpy().tolist()
        levels = dict(zip(self.condition_of_participant, map(tuple, values), strict=True))
        return BetweenDesign(
            self.condition_columns, {name: levels[name] for name in self.conditions}
        )

    @property
    def notes(self) -> tuple[str, ...]:
        """All messages about what was skipped, inferred or excluded when the data were read."""
        return self.layout_notes + self.omission_notes

    @property
    def variables(self) -> pd.DataFrame:
        """A copy of all columns but the counts, with a row per participant."""
        return self._other_columns.copy()

    @property
    def covariates(self) -> pd.DataFrame:
        """A copy of the columns that are not counts, id or condition."""
        key_columns = (self.id_column, *self.condition_columns)
        return self._other_columns[
            [name for name in self._other_columns if name not in key_columns]
        ].copy()

    @property
    def table(self) -> pd.DataFrame:
        """A table of the ids, conditions, covariates and counts, which `read_data` accepts."""
        cells = list_design_cells(self.factors)
        counts = self.counts.reshape(len(self) * len(cells), -1)
        rows = np.arange(len(counts))
        labels = self._build_label_table(*np.divmod(rows, len(cells)))
        return pd.concat(
            [labels, pd.DataFrame(counts, rows, self._base_categories, copy=True)], axis=1
        )

    @property
    def log(self) -> pd.DataFrame | None:
        """`trials` as a table with a row per trial, or None if there are no trial-level data.

        `read_trials` accepts it, with its last two columns as `item` and `response`.
        """
        if self.trials is None:
            return None
        cell_indices, category_indices = np.divmod(self.trials.category, len(self._base_categories))
        trial_columns = {
            "item": np.array(self.trials.items, object)[self.trials.item],
            "category": np.array(self._base_categories, object)[category_indices],
        }
        labels = self._build_label_table(self.trials.participant, cell_indices)
        return labels.assign(
            **{
                f"the {name}" if name in labels else name: values
                for name, values in trial_columns.items()
            }
        )

    @property
    def _base_categories(self) -> list[str]:
        """The category names without the subscripts of within-subject levels."""
        cells = list_design_cells(self.factors)
        suffix = append_subscripts("", cells[0])
        return [
            name.removesuffix(suffix)
            for name in self.categories[: len(self.categories) // len(cells)]
        ]

    def _build_label_table(
        self, participant_indices: np.ndarray, cell_indices: np.ndarray
    ) -> pd.DataFrame:
        """Return the id, conditions, within-subject levels and covariates of each index pair."""
        cells = np.array(list_design_cells(self.factors), object)[cell_indices]
        levels = {
            factor.name: pd.Categorical(cells[:, index], factor.levels)
            for index, factor in enumerate(self.factors)
        }
        variables = self._other_columns.iloc[participant_indices].reset_index(drop=True)
        key_columns = [
            name for name in variables if name in (self.id_column, *self.condition_columns)
        ]
        return pd.concat(
            [variables[key_columns].assign(**levels), variables.drop(columns=key_columns)], axis=1
        )

    def get_condition_mask(self, condition: str) -> NDArray[np.bool_]:
        """Return whether each participant is in `condition`."""
        return np.array(self.condition_of_participant, object) == condition

    def select(self, condition: str) -> "Data":
        """Return the data of the participants in `condition`."""
        label = str(condition)
        if label not in self.conditions:
            raise InputError(
                "The data have no condition "
                f"{quote_value(label)}.{format_suggestion(label, self.conditions)} Their "
                f"conditions are {format_list(self.conditions)}."
            )
        return self.subset(self.get_condition_mask(label))

    def subset(self, kept: NDArray[np.bool_]) -> "Data":
        """Return the data of the participants for whom the Boolean mask `kept` is true."""
        mask = np.asarray(kept, bool)
        conditions = tuple(compress(self.condition_of_participant, mask))
        return replace(
            self,
            counts=self.counts[mask],
            ids=tuple(compress(self.ids, mask)),
            condition_of_participant=conditions,
            conditions=tuple(name for name in self.conditions if name in set(conditions)),
            _other_columns=self._other_columns[mask].reset_index(drop=True),
            trials=self.trials and self.trials.select_participants(mask),
        )

    def add_covariates(
        self,
        source: FilePath | bytes | pd.DataFrame,
        id: str | None = None,
        condition: str | Sequence[str] | None = None,
        *,
        sheet: str | None = None,
        header_row: int | None = None,
        missing: object = None,
    ) -> "Data":
        """Return the data with the columns of a second table, which has a row per participant.

        Rows are matched by id, or by position if neither table has ids. A participant without a
        row gets missing values. A column that both tables have must agree.

        Args:
            source, sheet, header_row, missing: As in `read_data`.
            id: The column of `source` with the ids. By default it has the name `id_column`.
            condition: Columns of `source` that are crossed with the data's conditions.
        """
        # The readers depend on this module.
        from mpt_nb.readers.covariates import add_covariates

        return add_covariates(self, source, id, condition, sheet, header_row, missing)

    def replace_variables(self, variables: pd.DataFrame, added_conditions: Iterable[str]) -> "Data":
        """Return the data with the table `variables` in place of `Data.variables`.

        Its categorical columns `added_conditions` are crossed with the existing conditions.
        """
        columns = tuple(dict.fromkeys([*self.condition_columns, *added_conditions]))
        if columns == self.condition_columns:
            return replace(self, _other_columns=variables)
        labels, conditions = cross_conditions([variables[name] for name in columns], len(self))
        return replace(
            self,
            condition_of_participant=tuple(labels),
            conditions=conditions,
            condition_columns=columns,
            _other_columns=variables,
        )

    def summed_over_levels(self) -> "Data":
        """Return the data with the counts summed over all within-subject levels."""
        category_count, trials = len(self._base_categories), self.trials
        cell_count = len(self.categories) // category_count
        return replace(
            self,
            categories=tuple(self._base_categories),
            counts=self.counts.reshape(len(self), cell_count, category_count).sum(axis=1),
            factors=(),
            trials=trials and trials._replace(category=trials.category % category_count),
        )

    def __len__(self) -> int:
        return len(self.ids)

    def _get_comparison_key(self) -> tuple[Any, ...]:
        """Return the hashable values that, with the covariates, determine equality."""
        labels = self.categories, self.ids, self.condition_of_participant, self.conditions
        trials = self.trials and (
            *(array.tobytes() for array in self.trials[:3]),
            self.trials.items,
        )
        return (*labels, self.counts.tobytes(), trials)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Data)
            and self._get_comparison_key() == other._get_comparison_key()
            and self.covariates.equals(other.covariates)
        )

    def __hash__(self) -> int:
        return hash(self._get_comparison_key())

    def __reduce__(self) -> tuple[Any, ...]:
        # Unpickled arrays would be writeable.
        return Data, tuple(getattr(self, field.name) for field in fields(self))

    def __repr__(self) -> str:
        conditions = [
            f"{name} ({self.condition_of_participant.count(name)})"
            if index < _MAX_CONDITION_SIZES_IN_REPR
            else name
            for index, name in enumerate(self.conditions)
        ]
        names_by_label = {
            "conditions": conditions if self.condition_columns else [],
            "categories": self._base_categories,
            **{f"levels of {factor.name}": factor.levels for factor in self.factors},
            "covariates": list(self.covariates),
        }
        details = "".join(
            f"; {label}: {format_list(names)}" for label, names in names_by_label.items() if names
        )
        notes = "".join(f"\n {note}" for note in self.notes)
        return f"<Data of {format_count(len(self), 'participant')}{details}{notes}>"


def cross_conditions(
    columns: Sequence[pd.Series], row_count: int
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return each row's condition, and the conditions in order, from categorical `columns`."""
    if not columns:
        return np.full(row_count, "all", object), ("all",)
    labels = np.array([" / ".join(levels) for levels in zip(*columns, strict=True)], object)
    order = np.lexsort([column.cat.codes.to_numpy() for column in reversed(columns)])
    return labels, tuple(pd.unique(labels[order]))


def log_notes(notes: Iterable[str]) -> None:
    """Log at the level WARNING, which Python shows on standard error by default."""
    for note in notes:
        _logger.warning(note)
