"""Rendering of a DataFrame as an HTML table."""

import math

import pandas as pd

from mpt_nb.utils.number_format import MIN_DISPLAYED_P_VALUE

_P_VALUE_COLUMN_PATTERN = r"^(t_)?p(_asymptotic|_single_bootstrap)?$"
_SCIENTIFIC_NOTATION_THRESHOLD = 1e7
_MAX_COLUMNS = 60


def render_html_table(table: pd.DataFrame, max_rows: int | None = None) -> str:
    """Return `table` as HTML, with escaped text, no index and empty cells for missing values.

    If `table` has more than `max_rows` rows, the middle rows are omitted.
    """
    p_values = table.filter(regex=_P_VALUE_COLUMN_PATTERN).select_dtypes("number")
    formatted_p_values = {
        str(name): column.map(_format_p_value_cell) for name, column in p_values.items()
    }
    return table.assign(**formatted_p_values).to_html(
        index=False,
        border=0,
        na_rep="",
        float_format=_format_number_cell,
        max_rows=max_rows,
        max_cols=_MAX_COLUMNS,
        escape=True,
    )


def _format_number_cell(value: float) -> str:
    if abs(value) >= _SCIENTIFIC_NOTATION_THRESHOLD:
        return f"{value:.3g}"
    return f"{value:.0f}" if value.is_integer() else f"{value:.3f}"


def _format_p_value_cell(p: float) -> str:
    """Return `p` with three decimals, or an upper bound so that it is never displayed as 0."""
    if math.isnan(p):
        return ""
    return f"< {MIN_DISPLAYED_P_VALUE}" if p < MIN_DISPLAYED_P_VALUE else f"{p:.3f}"
