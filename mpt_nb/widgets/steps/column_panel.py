"""Controls for the roles of a table's columns: the arguments of `read_data` and `read_trials`."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import ipywidgets as w
import numpy as np
import pandas as pd

from mpt_nb.data.cells import convert_to_text, parse_numbers
from mpt_nb.data.dataset import Data
from mpt_nb.data.splitting import MEDIAN
from mpt_nb.errors import InputError
from mpt_nb.models.factors import Factor
from mpt_nb.models.model import Model
from mpt_nb.pipeline.spec import DataSpec, QuantileSplit
from mpt_nb.readers.column_inference import MAX_LEVELS, InferredColumns
from mpt_nb.readers.column_matching import (
    is_mostly_numeric,
    match_count_columns,
    match_named_columns,
    match_wide_columns,
)
from mpt_nb.readers.options import ReadOptions
from mpt_nb.readers.participants import list_levels
from mpt_nb.readers.tables import get_value_codes
from mpt_nb.readers.trial_codes import factorize_codes, find_ignored_rows, format_code
from mpt_nb.readers.trials import ONE_TRIAL_PER_ROW, TrialColumns
from mpt_nb.utils.formatting import format_list
from mpt_nb.widgets.controls.choices import CategoryMapper, CheckboxGroup
from mpt_nb.widgets.controls.widget_utils import (
    close_widgets,
    create_column,
    create_row,
    set_dropdown_options,
    set_visible,
)
from mpt_nb.widgets.steps.code_mapper import EXCLUDED, UNASSIGNED, CodeMapper
from mpt_nb.widgets.steps.covariate_panel import CovariatePanel

_MAX_OPTIONS = 200
_MIN_SPLIT_VALUES = 4  # with fewer distinct numbers, the values are the conditions


class ColumnPanel:
    """The value of a column dropdown is a tuple of names, so that `crossed` can hold several."""

    def __init__(self, on_change: Callable[[Any], None], covariates: CovariatePanel) -> None:
        self.is_log = w.Dropdown(
            options=[("counts", False), ("one response", True)], description="A row has"
        )
        self.id = w.Dropdown(description="Participant id")
        self.condition = w.Dropdown(description="Condition")
        self.crossed = w.Dropdown(description="crossed with")
        splits = [("its values", 0), ("a median split", MEDIAN), ("extreme quarters", 0.25)]
        self.split = w.Dropdown(options=splits, description="by")
        self.tree = w.Dropdown(description="Tree")
        self.second_tree = w.Dropdown(description="and")
        self.response = w.Dropdown(description="Response")
        self.item = w.Dropdown(description="Item")
        self.count = w.Dropdown(description="Count")
        self.within = CheckboxGroup("Within-subject factors:", on_change)
        self.shared: dict[str, CheckboxGroup] = {}
        self.matcher = CategoryMapper(on_change)
        self.code_mapper = CodeMapper(on_change)
        self._log_dropdowns = [self.tree, self.second_tree, self.response, self.item, self.count]
        self._log_box = create_column(create_row(*self._log_dropdowns), self.code_mapper.box)
        self._shared_rows = create_column()
        self.box = create_column(
            create_row(self.is_log, self.id, self.condition, self.split, self.crossed),
            self._log_box,
            self.within,
            self._shared_rows,
            self.matcher,
        )
        self._on_change, self._covariates = on_change, covariates
        self._table = pd.DataFrame()
        self._factor_candidates: list[str] = []
        self._known_factors: dict[str, Factor] = {}
        self._empty_labels = {
            self.id: "(row number)",
            self.condition: "(none)",
            self.crossed: "(nothing)",
            self.tree: "(none)",
            self.second_tree: "(nothing)",
            self.response: "(choose)",
            self.item: "(none)",
            self.count: "(none)",
        }
        for control in (self.is_log, self.split, *self._empty_labels):
            control.observe(on_change, "value")

    def set_table(self, table: pd.DataFrame) -> None:
        self._table = table
        self._factor_candidates = [
            name
            for name in table
            if 1 < len(set(convert_to_text(table[name]).unique()) - {""}) <= MAX_LEVELS
        ]

    def set_roles(
        self,
        roles: InferredColumns,
        crossed_columns: Sequence[str] = (),
        factors: Iterable[Factor] = (),
    ) -> None:
        """Reset the controls to the column roles in `roles`.

        `crossed_columns` are additional condition columns. `factors` are within-subject factors
        with known levels, which need no column.
        """
        self.split.value, self.is_log.value = 0, roles.response is not None
        known_factors = list(factors) or list(filter(None, [roles.wide_factor]))
        self._known_factors = {factor.name: factor for factor in known_factors}
        selections = {
            self.id: roles.id,
            self.condition: roles.condition,
            self.tree: roles.tree,
            self.response: roles.response,
            self.item: roles.item,
            self.count: roles.count_column,
        }
        for dropdown in self._empty_labels:
            name = selections.get(dropdown)
            self._offer_columns(dropdown, (name,) if name else ())
        self._offer_columns(self.crossed, tuple(crossed_columns))
        within = [*self._known_factors] or roles.within
        self.within.set_options(within, within)
        self._update_shared_checkboxes((), [])
        self.matcher.set_options((), [], {})
        self.code_mapper.clear_selections()

    def update_options(self, model: Model | None) -> None:
        """Update the options that depend on the tables, the model and the other controls."""
        for dropdown in (self.condition, self.crossed):
            self._offer_columns(dropdown, dropdown.value or ())
        set_visible(self._log_box, self.is_log.value)
        set_visible(self.second_tree, bool(self.tree.value or self.second_tree.value))
        set_visible(self.split, self._can_split)
        if model is None or self._table.empty:
            return
        dropdowns = [self.id, self.condition, self.crossed]
        dropdowns += self._log_dropdowns if self.is_log.value else []
        reserved = [name for d in dropdowns for name in d.value if name in self._table]
        if self.is_log.value:
            self.matcher.set_options((), [], {})
            self._update_code_mapper(model.base_model)
        else:
            reserved += self._update_matcher(model, reserved)
        candidates = [name for name in self._factor_candidates if name not in reserved]
        selected = self.within.selected
        self.within.set_options(
            dict.fromkeys([*selected, *self._known_factors, *candidates]), selected
        )
        self._update_shared_checkboxes(
            selected, list(dict.fromkeys(key.name for key in model.places.values()))
        )

    def build_factors(self, options: ReadOptions) -> tuple[Factor, ...]:
        factors = []
        for name in self.within.selected:
            known_factors = self._known_factors.get(name)
            levels = (
                known_factors.levels
                if known_factors
                else tuple(list_levels(self._get_rows(options), name))
            )
            default = known_factors.shared if known_factors else ()
            shared = self.shared[name].selected if name in self.shared else default
            factors.append(Factor(name, levels, shared))
        return tuple(factors)

    def build_data_spec(self, options: ReadOptions, source: Data | None) -> DataSpec:
        """Return the table with the displayed mapping. `source` is as in `DataSpec`."""
        conditions, split = self.condition.value + self.crossed.value, None
        if self._can_split and self.split.value:
            conditions = self.crossed.value
            split = QuantileSplit(self.condition.value[0], self.split.value)
        is_log = self.is_log.value
        return DataSpec(
            self._table,
            id=_get_column(self.id),
            conditions=conditions,
            categories=self.code_mapper.mapping if is_log else self.matcher.matches,
            trial_columns=self._build_trial_columns() if is_log else None,
            ignore=self.code_mapper.list_codes(EXCLUDED) if is_log else (),
            options=options,
            covariate_table=self._covariates.table,
            covariate_id=self._covariates.id.value or None,
            split=split,
            source=source,
        )

    @property
    def _code_columns(self) -> list[str]:
        if not self.response.value:
            return []
        return [*dict.fromkeys(self.tree.value + self.second_tree.value), *self.response.value]

    @property
    def _can_split(self) -> bool:
        name = _get_column(self.condition)
        for table in (self._table, self._covariates.table):
            if table is not None and name in table:
                return name in get_value_codes(table) or (
                    is_mostly_numeric(table[name])
                    and convert_to_text(table[name]).nunique() >= _MIN_SPLIT_VALUES
                )
        return False

    def _get_rows(self, options: ReadOptions) -> pd.DataFrame:
        """Return the table without the rows that the user has excluded."""
        table = self._table[~self._table.index.isin(options.summary_rows or ())]
        if not self.is_log.value:
            return table
        ignored = self.code_mapper.list_codes(EXCLUDED)
        return table[~find_ignored_rows(table, self._code_columns, ignored)]

    def _build_trial_columns(self) -> TrialColumns:
        if not self._code_columns:
            raise InputError("Choose the column that holds each trial's response.")
        if unassigned := self.code_mapper.list_codes(UNASSIGNED):
            raise InputError(
                f"These trials have no category: {format_list(map(format_code, unassigned))}. "
                "Choose one in the lists above, or leave the trials out."
            )
        *tree, response = self._code_columns
        return TrialColumns(response, tree, _get_column(self.item), _get_column(self.count))

    def _offer_columns(self, dropdown: w.Dropdown, value: tuple[str, ...]) -> None:
        names = list(self._table.columns)
        if dropdown in (self.condition, self.crossed) and self._covariates.table is not None:
            names += list(self._covariates.table.columns)
        choices = dict.fromkeys([(), *zip(names), value])
        options = [(" and ".join(c) or self._empty_labels[dropdown], c) for c in choices]
        if dropdown is self.count:
            options.insert(1, ("1 for each row", (ONE_TRIAL_PER_ROW,)))  # type: ignore[arg-type]
        set_dropdown_options(dropdown, options, value)

    def _update_matcher(self, model: Model, reserved: list[str]) -> list[str]:
        """Show the matcher unless the columns match by themselves. Return the count columns."""
        base_model, table = model.base_model, self._table
        selections = {
            category: name
            for category, name in self.matcher.matches.items()
            if category in base_model.categories
        }
        with suppress(InputError):
            wide = match_wide_columns(table, model, {}) if model.factors else None
            columns = wide or match_count_columns(
                table, base_model, [*reserved, *self.within.selected], column_order="model"
            )
            if not selections:
                self.matcher.set_options((), [], {})
                return columns.names
        with suppress(InputError):
            selections = match_named_columns(table, base_model, reserved, selections)
        names = [name for name in table.columns[:_MAX_OPTIONS] if name not in reserved]
        self.matcher.set_options(
            base_model.categories, [(name, name) for name in names], selections
        )
        return list(self.matcher.matches.values())

    def _update_code_mapper(self, model: Model) -> None:
        if not self._code_columns:
            self.code_mapper.set_codes(model, {})
            return
        indices, codes = factorize_codes(self._table, self._code_columns)
        count_column = _get_column(self.count)
        weights = None
        if count_column in self._table:
            weights = np.nan_to_num(parse_numbers(self._table[count_column]))
        trial_counts = np.bincount(indices, weights).astype(np.int64).tolist()
        self.code_mapper.set_codes(
            model, {c: n for c, n in zip(codes, trial_counts, strict=True) if n}
        )

    def _update_shared_checkboxes(self, factor_names: Iterable[str], parameters: list[str]) -> None:
        previous, self.shared = self.shared, {}
        for name in factor_names:
            known_factors = self._known_factors[name].shared if name in self._known_factors else ()
            selected = previous[name].selected if name in previous else known_factors
            if name not in previous:
                previous[name] = CheckboxGroup(f"Equal across {name}:", self._on_change)
            self.shared[name] = previous.pop(name)
            self.shared[name].set_options(dict.fromkeys([*parameters, *known_factors]), selected)
        self._shared_rows.children = list(self.shared.values())
        set_visible(self._shared_rows, bool(self.shared))
        close_widgets(previous.values())


def _get_column(dropdown: w.Dropdown) -> str | None:
    return dropdown.value[0] if dropdown.value else None
