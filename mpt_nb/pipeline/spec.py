"""The specification of an analysis.

The explorer and the command line each build one, and the script generator prints one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import pandas as pd

from mpt_nb.data.column_names import has_column
from mpt_nb.data.dataset import Data
from mpt_nb.data.splitting import split_at_quantiles
from mpt_nb.models.model import Model
from mpt_nb.planning.plan import MultiversePlan
from mpt_nb.readers.counts import convert_count_table
from mpt_nb.readers.covariates import join_covariates
from mpt_nb.readers.options import ReadOptions
from mpt_nb.readers.trials import TrialColumns, convert_trial_table
from mpt_nb.results.results import Results
from mpt_nb.results.settings import AGGREGATIONS, APART, Settings, parse_settings

# For the table of a `Data`, whose rows and cells no detection may skip or reject.
VALIDATED_OPTIONS = ReadOptions(summary_rows=(), missing=())
_ROW_NUMBER_COLUMN = "row number"


class QuantileSplit(NamedTuple):
    """A split of `column` into the `proportion` of participants at each end."""

    column: str
    proportion: float


@dataclass(frozen=True, eq=False)
class DataSpec:
    """A table, and the mapping of its columns to a model.

    Attributes:
        conditions: Columns of `table` or of `covariate_table`.
        categories: The argument `columns` of `read_data`, or `categories` of `read_trials`.
        trial_columns: Set if `table` is a trial log. `ignore` applies only then.
        source: The data that `table` was made from, if any. Their notes carry over.
    """

    table: pd.DataFrame
    id: str | None = None
    conditions: tuple[str, ...] = ()
    categories: Mapping[str, Any] = field(default_factory=dict)
    trial_columns: TrialColumns | None = None
    ignore: Sequence[object] = ()
    options: ReadOptions = field(default_factory=ReadOptions)
    covariate_table: pd.DataFrame | None = None
    covariate_id: str | None = None
    split: QuantileSplit | None = None
    source: Data | None = None
    _data_by_model: dict[Model, Data] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def from_data(cls, data: Data) -> "DataSpec":
        """Return the specification that reads back as `data`."""
        table, id_column, trial_columns = data.table, data.id_column, None
        if (log := data.log) is not None:
            table, trial_columns = log, TrialColumns(log.columns[-1], item=log.columns[-2])
        if id_column is None and data.ids != tuple(str(row + 1) for row in range(len(data))):
            table, id_column = table.assign(**{_ROW_NUMBER_COLUMN: data.ids}), _ROW_NUMBER_COLUMN
        return cls(
            table,
            id_column,
            data.condition_columns,
            trial_columns=trial_columns,
            options=VALIDATED_OPTIONS,
            source=data,
        )

    def build_data(self, model: Model) -> Data:
        """Read the table for `model`. The result is cached."""
        if model not in self._data_by_model:
            self._data_by_model[model] = self._read_tables(model)
        return self._data_by_model[model]

    def _read_tables(self, model: Model) -> Data:
        conditions = [
            name
            for name in self.conditions
            if self.covariate_table is None or has_column(name, self.table)
        ]
        arguments = self.table, model, self.id, conditions
        if self.trial_columns is None:
            data = convert_count_table(*arguments, self.categories, self.options)
        else:
            data = convert_trial_table(
                *arguments, self.trial_columns, self.categories, self.ignore, self.options
            )
        if self.source is not None:
            data = replace(
                data,
                layout_notes=self.source.layout_notes + data.layout_notes,
                omission_notes=self.source.omission_notes + data.omission_notes,
            )
        if self.covariate_table is not None:
            others = [name for name in self.conditions if name not in conditions]
            data = join_covariates(
                data, self.covariate_table, self.covariate_id, others, self.options
            )
        return split_at_quantiles(data, *self.split) if self.split else data


@dataclass(frozen=True, eq=False)
class AnalysisSpec:
    """Everything that determines the results of a run."""

    model: Model
    data_spec: DataSpec
    settings: Settings

    @classmethod
    def from_results(cls, results: Results) -> "AnalysisSpec":
        return cls(results.model, DataSpec.from_data(results.data), results.settings)

    @property
    def data(self) -> Data:
        return self.data_spec.build_data(self.model)

    def build_plan(self) -> MultiversePlan:
        return MultiversePlan(self.model, self.data, self.settings)


def build_settings(
    *,
    priors: Sequence[str],
    extra_restrictions: Sequence[str],
    extra_exclusions: Sequence[str],
    includes_summed: bool,
    **arguments: Any,
) -> Settings:
    """Return the settings of the explorer or the command line, where each extra choice adds a
    universe to the one without it. `arguments` are passed to `parse_settings`."""
    return parse_settings(
        priors=list(dict.fromkeys(priors)),
        restrictions={"none": ()} | {text: text for text in extra_restrictions},
        exclusions={"none": None} | {rule: rule for rule in extra_exclusions},
        aggregations=AGGREGATIONS if includes_summed else APART,
        **arguments,
    )
