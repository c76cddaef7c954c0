"""Assignment of a table's rows to participants, conditions and within-subject cells."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mpt_nb.data.cells import (
    convert_covariate,
    convert_to_text,
    is_missing,
    is_spreadsheet_error,
    sort_levels,
)
from mpt_nb.data.column_names import find_column, get_code_column_name
from mpt_nb.data.dataset import Data, Trials, cross_conditions
from mpt_nb.errors import AmbiguousInputError, InputError
from mpt_nb.expressions.subscripts import append_subscripts
from mpt_nb.models.factors import find_level
from mpt_nb.models.model import Model
from mpt_nb.readers.tables import (
    Origin,
    build_cell_error,
    format_cell,
    get_notes,
    get_origin,
    get_value_codes,
)
from mpt_nb.utils.arguments import ensure_list
from mpt_nb.utils.formatting import format_list, quote_value

Columns: TypeAlias = str | Sequence[str] | None
GENERATED_ID_COLUMN = "participant number"


class Roles(NamedTuple):
    """The columns that identify a row's participant and its within-subject cell."""

    id: str | None
    conditions: tuple[str, ...]
    factors: tuple[str, ...]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(filter(None, [self.id, *self.conditions, *self.factors])))


def find_columns(names: Columns, table: pd.DataFrame, role: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(find_column(name, table, role) for name in ensure_list(names)))


def find_roles(
    table: pd.DataFrame, id: str | None, condition: Columns, factors: Sequence[str]
) -> Roles:
    roles = Roles(
        None if id is None else find_column(id, table, "id"),
        find_columns(condition, table, "condition"),
        find_columns(factors, table, "within-subject factor"),
    )
    if conflicts := [name for name in roles.factors if name in (roles.id, *roles.conditions)]:
        raise InputError(
            f"The column {quote_value(conflicts[0])} is a within-subject factor, so it cannot be "
            "the id or the condition too. Choose one role for it."
        )
    return roles


def list_levels(table: pd.DataFrame, column: str) -> list[str]:
    """Return a column's distinct values, in a categorical's order or else sorted naturally."""
    return list(read_conditions(table, column, check_missing=False).cat.categories)


class RowAssignment:
    """The `participant_indices` and `cell_indices` of a table's rows.

    Args:
        is_row_per_participant: Without an id column, whether each row is a participant. If not,
            each condition is one.
        check_missing: Whether to reject labels that can stand for a missing value.
    """

    def __init__(
        self,
        table: pd.DataFrame,
        model: Model,
        roles: Roles,
        is_row_per_participant: bool,
        check_missing: bool,
    ) -> None:
        self._table, self._model, self._roles = table, model, roles
        self._labels = {roles.id: read_labels(table, roles.id, check_missing)} if roles.id else {}
        self._labels |= {c: read_conditions(table, c, check_missing) for c in roles.conditions}
        self.conditions, self._condition_order = cross_conditions(
            [self._labels[column] for column in roles.conditions], len(table)
        )
        self.cell_indices = np.zeros(len(table), np.int64)
        for column, factor in zip(roles.factors, model.factors, strict=False):
            self.cell_indices *= len(factor.levels)
            self.cell_indices += _encode_levels(table, column, factor.levels, check_missing)
        if roles.id is not None:
            self.ids = self._labels[roles.id].to_numpy(object)
        elif is_row_per_participant:
            self.ids = np.arange(1, len(table) + 1).astype(str).astype(object)
        else:
            self.ids = np.full(len(table), "1", object)
        keys = pd.factorize(self.conditions)[0] * len(table) + pd.factorize(self.ids)[0]
        self.participant_indices = pd.factorize(keys)[0]
        self.first_row_indices = np.unique(self.participant_indices, return_index=True)[1]
        self.participant_count = len(self.first_row_indices)

    def build_data(
        self, counts: NDArray[np.int64], used_columns: Collection[str], trials: Trials | None = None
    ) -> Data:
        """The columns that have no role and are not in `used_columns` become covariates."""
        first = self.first_row_indices
        labels = {column: values.iloc[first] for column, values in self._labels.items()}
        frame = pd.DataFrame(labels, self._table.index[first]).reset_index(drop=True)
        id_column = self._roles.id
        if id_column is None and (self._model.factors or trials):  # `table` and `log` need ids
            id_column = GENERATED_ID_COLUMN
            frame.insert(0, id_column, pd.Series(self.ids[first], dtype=str))
        covariates: dict[str, pd.Series] = {}
        categories = self._model.base_model.categories
        for name, values in read_covariates(
            self._table, {*used_columns, *self._roles.columns}
        ).items():
            covariates |= self._aggregate_covariate(
                f"{name} (unused)" if name in categories else name, values
            )
        return Data(
            categories=self._model.categories,
            counts=counts,
            ids=tuple(self.ids[first]),
            condition_of_participant=tuple(self.conditions[first]),
            conditions=self._condition_order,
            id_column=id_column,
            condition_columns=self._roles.conditions,
            _other_columns=pd.concat([frame, pd.DataFrame(covariates, frame.index)], axis=1),
            factors=tuple(factor._replace(shared=()) for factor in self._model.factors),
            trials=trials,
            layout_notes=tuple(get_notes(self._table)),
        )

    def _aggregate_covariate(self, name: str, values: pd.Series) -> dict[str, pd.Series]:
        """Return one column with a value per participant, or one for each within-subject cell.

        A column that varies within a cell yields none.
        """
        values = values.reset_index(drop=True)
        if self.participant_count == len(values):
            return {name: values}
        by_participant = values.groupby(self.participant_indices)
        if by_participant.nunique().max() <= 1:
            return {name: by_participant.first()}
        by_cell = values.groupby([self.participant_indices, self.cell_indices])
        if by_cell.nunique().max() > 1:
            return {}
        wide = by_cell.first().unstack()
        return {append_subscripts(name, self._model.cells[cell]): wide[cell] for cell in wide}


def read_covariates(table: pd.DataFrame, excluded: Collection[str]) -> dict[str, pd.Series]:
    """Convert the columns that are not `excluded`. A labelled SPSS column adds its codes."""
    covariates, value_codes = {}, get_value_codes(table)
    for column in table.columns:
        if column not in excluded:
            covariates[column] = convert_covariate(table[column])
            if column in value_codes and (name := get_code_column_name(column)) not in table:
                covariates[name] = (
                    convert_to_text(table[column]).map(value_codes[column]).astype(float)
                )
    return covariates


def read_labels(table: pd.DataFrame, column: str, check_missing: bool) -> pd.Series:
    """Return a column of ids, levels or items as text. No cell may be empty."""
    labels = convert_to_text(table[column])
    if (is_empty := labels == "").any():
        message = "the cell is empty. Fill it in, or delete the row."
        raise build_cell_error(table, np.argmax(is_empty), column, message)
    if not check_missing or isinstance(table[column].dtype, pd.CategoricalDtype):
        return labels
    distinct = set(labels.unique())
    suspects = {label for label in distinct if is_missing(label) or is_spreadsheet_error(label)}
    if get_origin(table) is Origin.FRAME:
        suspects.discard("NA")  # pandas and R would have stored a missing value as such
    if "+" in distinct:
        suspects.discard("-")
    if suspects:
        index = np.argmax(labels.isin(suspects))
        raise AmbiguousInputError(
            f"{format_cell(table, index, column)}: {quote_value(labels.iloc[index])} may stand "
            "for a missing value. Fill it in or delete the row, or pass missing=[] if it is a "
            "name.",
            "missing",
        )
    return labels


def read_conditions(table: pd.DataFrame, column: str, check_missing: bool) -> pd.Series:
    """Return a column of labels as a categorical whose categories are in display order."""
    labels = read_labels(table, column, check_missing)
    levels = sort_levels(labels, table[column])
    spellings: dict[str, str] = {}
    for level in labels.value_counts().index:
        dominant_spelling = spellings.setdefault(level.casefold(), level)
        # Short codes such as Ab and aB do differ by case alone.
        if dominant_spelling != level and len(level) > 2:
            message = (
                f"{quote_value(level)} differs from {quote_value(dominant_spelling)} only in "
                "letter case. Spell one condition in one way, or give two conditions different "
                "names."
            )
            raise build_cell_error(table, np.argmax(labels == level), column, message)
    return labels.astype(pd.CategoricalDtype(levels))


def _encode_levels(
    table: pd.DataFrame, column: str, levels: Sequence[str], check_missing: bool
) -> NDArray[np.int64]:
    """Return the index in `levels` of each cell of `column`."""
    codes, labels = pd.factorize(read_labels(table, column, check_missing))
    indices = []
    for code, label in enumerate(labels):
        if (level := find_level(label, levels)) is None:
            message = (
                f"{quote_value(label)} is not among the model's levels, which are "
                f"{format_list(levels)}. Add it to them, or delete its rows."
            )
            raise build_cell_error(table, np.argmax(codes == code), column, message)
        indices.append(levels.index(level))
    return np.array(indices)[codes]
