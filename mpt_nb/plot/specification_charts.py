"""The specification curve (Simonsohn, Simmons & Nelson, 2020).

It shows the sorted estimates of a contrast above the analysis options that produced each.
"""

import altair as alt
import numpy as np
import pandas as pd

from mpt_nb.analysis.robustness import Verdict, verdict
from mpt_nb.plot.chart_data import format_interval_columns, get_branch_labels, to_inline_data
from mpt_nb.plot.guides import build_probability_axis, build_reference_line
from mpt_nb.plot.legend import BranchEncodings
from mpt_nb.plot.offline_chart import OfflineChart, build_placeholder_chart, compose_charts
from mpt_nb.plot.theme import DEFAULT_WIDTH
from mpt_nb.results.results import Results
from mpt_nb.results.settings import AXES
from mpt_nb.summaries.selection import sort_by_pooling
from mpt_nb.utils.number_format import format_p_value, format_percent

# Sizes are in pixels, and point sizes in square pixels.
_LABEL_WIDTH = 230
_COLUMN_WIDTH, _PREFERRED_PLOT_WIDTH, _MIN_PLOT_WIDTH = 26, 420, 220
_MIN_POINT_SIZE, _MAX_POINT_SIZE = 8, 50
# The gap before the unconverged fits grows by one column for this many columns.
_COLUMNS_PER_GAP_COLUMN = 25
_MAX_TITLE_LENGTH = 40  # characters


def specification_curve(
    results: Results,
    expression: str,
    condition: str | None = None,
    like_for_like: bool = False,
    *,
    width: int = DEFAULT_WIDTH,
) -> OfflineChart:
    """Plot the contrast `expression` in every universe, titled with the headline of its verdict.

    Universes with an identical fit share a column. Unconverged fits are set apart on the right.
    `condition` and `like_for_like` are as in `mpt.verdict`.

    >>> mpt.plot.specification_curve(results, "P[high] - P[low]")  # doctest: +SKIP
    """
    contrast_verdict = verdict(results, expression, condition, like_for_like)
    chart = verdict_curve(contrast_verdict, results, width)
    return chart.properties(title=contrast_verdict.sentences[0])


def verdict_curve(judged: Verdict, results: Results, width: int = DEFAULT_WIDTH) -> OfflineChart:
    """Plot the specification curve of `judged`, a `Verdict` already computed from `results`."""
    table, settings = judged.table.dropna(subset="estimate"), results.settings
    if table.empty:
        return build_placeholder_chart("No branch has an estimate of this contrast.")
    # The profile-likelihood interval of a ratio can be unbounded.
    table = table.replace({"lower": -np.inf, "upper": np.inf}, np.nan)
    table = table.sort_values(["converged", "estimate"], ascending=[False, True], kind="stable")
    branches, varied_axes = sort_by_pooling(table.branch), list(settings.varied_axes)
    rows = _build_curve_rows(table, varied_axes)
    tooltip = {axis.capitalize(): f"{axis}s" for axis in varied_axes} | {
        "Estimate": "formatted_value",
        "Interval": "interval",
        "p": "p",
        "Test": "test",
        "In the verdict": "role",
        "Converged": "converged_label",
    }
    all_converged = bool(table.converged.all())
    encodings = BranchEncodings(
        branches, all_converged=all_converged, tooltip=tooltip, legend_columns=3
    )
    column_count = rows["rank"].max() + 1
    preferred_width = max(column_count * _COLUMN_WIDTH, _PREFERRED_PLOT_WIDTH)
    plot_width = int(max(min(preferred_width, width - _LABEL_WIDTH), _MIN_PLOT_WIDTH))
    column_width = plot_width / column_count
    point_size = float(np.clip(column_width**2, _MIN_POINT_SIZE, _MAX_POINT_SIZE))
    x_scale = alt.Scale(domain=[-0.8, column_count - 0.2], nice=False, zero=False)
    x = alt.X("rank:Q", scale=x_scale, axis=None)

    y_title = [
        str(table.contrast.iloc[0])[:_MAX_TITLE_LENGTH],
        f"with its {format_percent(settings.level)} interval",
    ]
    y = alt.Y("lower:Q", axis=build_probability_axis(title=y_title, titleFontWeight="normal"))
    base = alt.Chart().encode(x=x, **encodings.common_channels)
    first_column = alt.Chart().transform_filter("datum.rank == 0")
    estimate_chart = alt.LayerChart(
        data=to_inline_data(rows.drop_duplicates("rank")),
        layer=[
            base.mark_rule(strokeWidth=min(2, column_width / 2))
            .encode(y=y, y2="upper:Q", **encodings.rule_channels)
            .add_params(encodings.selection),
            base.mark_point(filled=True, size=point_size, strokeWidth=1).encode(
                y="estimate:Q", **encodings.point_channels
            ),
            build_reference_line(opacity=0.6, layer=first_column).encode(
                y=alt.datum(judged.null_value)
            ),
        ],
        width=plot_width,
        height=190,
    )

    options_by_axis = {"branch": encodings.labels} | {
        axis: list(getattr(settings, AXES[axis])) for axis in varied_axes
    }
    option_encodings = BranchEncodings(
        branches, all_converged=all_converged, tooltip=tooltip, legend_columns=None
    )
    option_charts = [
        alt.Chart(
            to_inline_data(rows.assign(choice=rows[axis]).drop_duplicates(["rank", "choice"])),
            width=plot_width,
            height=alt.Step(14),
        )
        .mark_point(filled=True, size=point_size, strokeWidth=1, aria=False)
        .encode(
            x=x,
            y=_encode_options(axis, options),
            **option_encodings.common_channels,
            **option_encodings.point_channels,
        )
        for axis, options in options_by_axis.items()
    ]
    chart = compose_charts([estimate_chart, *option_charts], "a specification curve")
    return chart.properties(spacing=8)


def _build_curve_rows(table: pd.DataFrame, varied_axes: list[str]) -> pd.DataFrame:
    """Return the sorted `table` with each universe's x position, `rank`, and its tooltip columns.

    For each of `varied_axes`, a column with the plural name lists all options that share the rank.
    """
    rank = table.groupby(["converged", "branch", "estimate"], sort=False).ngroup()
    unconverged_offset = 1 + rank.max() // _COLUMNS_PER_GAP_COLUMN
    rows = table.assign(
        branch=get_branch_labels(table.branch),
        rank=rank + np.where(table.converged, 0, unconverged_offset),
        p=table.p.map(format_p_value),
        **format_interval_columns(table),
    )
    for axis in varied_axes:
        rows[f"{axis}s"] = rows.groupby("rank")[axis].transform(
            lambda options: " or ".join(options.unique())
        )
    return rows


def _encode_options(axis_name: str, options: list[str]) -> alt.Y:
    """Return the y encoding that lists the `options` of the multiverse axis `axis_name`."""
    axis = alt.Axis(
        title=axis_name.capitalize(),
        grid=True,
        labelLimit=170,
        minExtent=175,
        maxExtent=175,
        titleAngle=0,
        titleAlign="left",
        titleBaseline="top",
        titleY=0,
        titleX=-_LABEL_WIDTH + 6,
    )
    return alt.Y("choice:N", scale=alt.Scale(domain=options), axis=axis)
