"""Charts of the differences between conditions and between levels."""

import pandas as pd

from mpt_nb.plot.chart_data import INTERVAL_TOOLTIP, build_interval_rows, restrict_to_first_universe
from mpt_nb.plot.forest_plot import build_forest_plot
from mpt_nb.plot.offline_chart import OfflineChart, build_placeholder_chart, compose_charts
from mpt_nb.plot.theme import DEFAULT_WIDTH
from mpt_nb.plot.verdict_overview import build_verdict_overview
from mpt_nb.results.results import Results
from mpt_nb.results.verdict_rule import Role
from mpt_nb.summaries.differences import collect_verdicts
from mpt_nb.summaries.selection import select_differences, sort_by_pooling
from mpt_nb.utils.number_format import format_p_value, format_percent

_MAX_PAIRS_WITHOUT_OVERVIEW = 3
_MAX_SHORT_PAIR_LENGTH = 4  # characters in both names together


@restrict_to_first_universe
def between(results: Results, *, width: int = DEFAULT_WIDTH) -> OfflineChart:
    """Plot each branch's differences between pairs of conditions, with intervals and p values.

    With more than three pairs, the chart has an overview of the verdicts, in which a click
    selects the pair to display.
    """
    return _build_difference_chart(
        select_differences(results, "between"), results, "condition", width
    )


@restrict_to_first_universe
def within(results: Results, *, width: int = DEFAULT_WIDTH) -> OfflineChart:
    """Plot each branch's differences between pairs of levels of a within-subject factor.

    The layout is that of `between`.
    """
    return _build_difference_chart(select_differences(results, "within"), results, "level", width)


def _build_difference_chart(
    table: pd.DataFrame, results: Results, noun: str, width: int
) -> OfflineChart:
    """Plot `table` from `select_differences`. `noun` is "condition" or "level"."""
    if table.empty:
        return build_placeholder_chart(f"There are no two {noun}s to compare.")
    row_pairs = list(zip(table.condition1, table.condition2, strict=True))
    pair_labels = {pair: _format_pair_label(*pair) for pair in row_pairs}
    overview_charts, pair_selection, axis_keys = [], None, [table.parameter]
    if len(pair_labels) > _MAX_PAIRS_WITHOUT_OVERVIEW:
        overview, pair_selection = build_verdict_overview(
            collect_verdicts(table), pair_labels, noun, width
        )
        overview_charts.append(overview)
        axis_keys += [table.condition1, table.condition2]
    rows = build_interval_rows(table, axis_keys, bounds=(-1, 1), reference=0).assign(
        block=[pair_labels[pair] for pair in row_pairs],
        p=table.p.map(format_p_value),
        test=table.test,
        role=table.role,
    )
    rows.loc[table.role == Role.FORCED_SIGN, "text"] = "sign forced"
    chart = build_forest_plot(
        rows,
        sort_by_pooling(results.settings.branches),
        x_title=f"First {noun} minus second, with its "
        f"{format_percent(results.settings.level)} interval",
        tooltip={
            "Parameter": "panel",
            f"{noun.capitalize()}s": "block",
            **INTERVAL_TOOLTIP,
            "p": "p",
            "Test": "test",
            "In the verdict": "role",
        },
        width=width,
        block_selection=pair_selection,
    )
    return compose_charts([*overview_charts, chart], f"differences between {noun}s by each branch")


def _format_pair_label(first_name: str, second_name: str) -> str:
    """Join the names with a minus. Short names get a prefix, as "1 − 2" reads as arithmetic."""
    prefix = "Condition " if len(first_name + second_name) <= _MAX_SHORT_PAIR_LENGTH else ""
    return f"{prefix}{first_name} − {second_name}"
