"""Conversion of result tables to chart data."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from mpt_nb.branches.registry import BRANCHES
from mpt_nb.results.results import Results
from mpt_nb.summaries.selection import select_first_universe
from mpt_nb.utils.number_format import format_decimal

_ChartFunction = TypeVar("_ChartFunction", bound=Callable[..., Any])

# Tooltip titles for the columns that `format_interval_columns` returns.
INTERVAL_TOOLTIP = {
    "Estimate": "formatted_value",
    "SE": "se",
    "Interval": "interval",
    "Converged": "converged_label",
}
_DATA_DECIMALS = 5
_MAX_SHORT_NAME_LENGTH = 2
_MIN_AXIS_SPAN = 0.1
_AXIS_MARGIN = 0.06  # on each side, as a fraction of the span


def restrict_to_first_universe(build_chart: _ChartFunction) -> _ChartFunction:
    """Decorate `build_chart` to receive only the first universe of its argument `results`.

    If there are several universes, the chart's title names the one that it shows. The user
    chooses another with `results.select`.
    """

    @wraps(build_chart)
    def build_restricted_chart(results: Results, *args: Any, **kwargs: Any) -> Any:
        universe_results, description = select_first_universe(results)
        chart = build_chart(universe_results, *args, **kwargs)
        return chart.properties(title=f"With {description}") if description else chart

    return cast(_ChartFunction, build_restricted_chart)


def to_inline_data(table: pd.DataFrame) -> Any:
    """Return `table` as the `data` argument of an Altair chart, with None for missing values.

    Altair rejects a DataFrame of more than 5,000 rows, but not inline values. It accepts this
    dict although some of its annotations exclude it.
    """
    rounded = table.round(_DATA_DECIMALS).astype(object)
    # A tuple, since Altair copies a list row by row whenever it nests one chart in another.
    return {"values": tuple(rounded.where(table.notna(), None).to_dict("records"))}


def get_branch_labels(branch_names: pd.Series) -> pd.Series:
    return branch_names.map({name: branch.label for name, branch in BRANCHES.items()})


def format_condition_headings(table: pd.DataFrame) -> pd.Series:
    """Return a heading for each value of `table.condition`, or "" if the only one is "all".

    Short names get the prefix "Condition", since a name such as "1" does not read as a heading.
    """
    names = table.condition.astype(str)
    if (names == "all").all():
        return names.replace("all", "")
    return "Condition " + names if names.str.len().max() <= _MAX_SHORT_NAME_LENGTH else names


def format_interval_columns(table: pd.DataFrame) -> dict[str, Any]:
    """Return the text columns that `INTERVAL_TOOLTIP` names, for the estimates in `table`."""
    return {
        "formatted_value": table.estimate.map(lambda estimate: format_decimal(estimate, 3)),
        "se": table.se.map(lambda se: format_decimal(se, 3)),
        "interval": [
            "none"
            if np.isnan([lower, upper]).any()
            else f"{format_decimal(lower, 3)} to {format_decimal(upper, 3)}"
            for lower, upper in zip(table.lower, table.upper, strict=True)
        ],
        "converged_label": np.where(table.converged, "yes", "NO"),
    }


def build_interval_rows(
    table: pd.DataFrame,
    axis_keys: Sequence[pd.Series],
    bounds: tuple[int, int],
    reference: float = np.nan,
) -> pd.DataFrame:
    """Return the rows for `build_forest_plot`, except `block`, from the estimates in `table`.

    Args:
        axis_keys: Rows with equal values in all these columns share an axis range.
        bounds: The smallest and largest possible estimate.
        reference: The position of a reference line, which every axis range includes.
    """
    groupers = list(axis_keys)
    values = table[["estimate", "lower", "upper"]].assign(reference=reference)
    minimum = values.min(axis=1).groupby(groupers).transform("min").fillna(bounds[0])
    maximum = values.max(axis=1).groupby(groupers).transform("max").fillna(bounds[1])
    span = np.maximum(maximum - minimum, _MIN_AXIS_SPAN)
    start = np.clip((minimum + maximum - span) / 2, bounds[0], bounds[1] - span)
    return table[["branch", "lower", "upper", "converged"]].assign(
        panel=table.parameter,
        x=table.estimate,
        start=start - _AXIS_MARGIN * span,
        end=start + (1 + _AXIS_MARGIN) * span,
        reference=reference,
        text=np.where(table.estimate.isna(), "not identified", ""),
        **format_interval_columns(table),
    )
