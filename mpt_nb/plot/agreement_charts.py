"""Charts of an `Agreement` between branches."""

from collections.abc import Mapping
from textwrap import wrap

import altair as alt
import numpy as np
import pandas as pd

from mpt_nb.analysis.agreement import Agreement, compute_concordance
from mpt_nb.branches.registry import BRANCHES
from mpt_nb.plot.chart_data import to_inline_data
from mpt_nb.plot.facets import build_facet_grid, build_panel_background, build_row_facet
from mpt_nb.plot.guides import (
    build_bold_header,
    build_guide_layer,
    build_probability_axis,
    build_reference_line,
    build_tooltips,
)
from mpt_nb.plot.offline_chart import OfflineChart, build_placeholder_chart, compose_charts
from mpt_nb.plot.theme import (
    DEFAULT_WIDTH,
    FOREGROUND_COLOR,
    NEUTRAL_COLOR,
    POOLING_STYLES,
    SERIES_COLORS,
)
from mpt_nb.summaries.selection import sort_by_pooling
from mpt_nb.utils.arguments import validate_choice
from mpt_nb.utils.number_format import format_decimal, format_p_value

_PARAMETER_SHAPES = [
    "circle",
    "square",
    "triangle-up",
    "diamond",
    "triangle-down",
    "cross",
    "triangle-left",
]
_MEASURE_TITLES = {
    "ccc": "Mean concordance",
    "rmsd": "Root mean square difference",
    "largest": "Largest difference",
}
_RELATIVE_AXIS_MARGIN, _ABSOLUTE_AXIS_MARGIN = 0.08, 0.005
# Sizes are in pixels.
_MATRIX_LABEL_WIDTH, _CELL_GAP, _MIN_CELL_SIZE, _MAX_CELL_SIZE = 190, 6, 44, 170
_CHARACTER_WIDTH = 6
_DOT_PLOT_LABEL_WIDTH, _MIN_DOT_PLOT_WIDTH = 260, 110
_STRIP_LABEL_WIDTH, _MAX_STRIP_WIDTH, _STRIP_HEIGHT = 200, 600, 26
_MIN_LABEL_LINE_LENGTH = 13  # characters


def agreement(
    found: Agreement, parameter: str | None = None, *, width: int = DEFAULT_WIDTH
) -> OfflineChart:
    """Plot a scatterplot matrix of the branches' estimates.

    Each cell also shows the concordance correlation coefficient (Lin, 1989) of its two branches.

    Args:
        found: The result of `mpt.agreement`.
        parameter: The parameter to plot. The default is all core parameters.
    """
    table = found.estimates
    if parameter is not None:
        validate_choice("parameter", parameter, list(table.parameter.unique()))
    table = table[table.parameter == parameter if parameter else table.core]
    labels = _get_ordered_labels(table)
    rows = _build_estimate_pairs(table, labels)
    if rows.empty:
        return build_placeholder_chart("No two branches have estimates of the same thing.")
    column_count = len(labels) - 1
    column_width = (width - _MATRIX_LABEL_WIDTH) / column_count
    cell_size = int(np.clip(column_width - _CELL_GAP, _MIN_CELL_SIZE, _MAX_CELL_SIZE))
    line_length = max(cell_size // _CHARACTER_WIDTH, _MIN_LABEL_LINE_LENGTH)
    rows = _annotate_pairs(rows).assign(
        lines=rows.branch_x.map({label: wrap(label, line_length) for label in labels.values()})
    )
    minimum, maximum = table.estimate.min(), table.estimate.max()
    margin = _RELATIVE_AXIS_MARGIN * (maximum - minimum)
    domain = [minimum - margin - _ABSOLUTE_AXIS_MARGIN, maximum + margin + _ABSOLUTE_AXIS_MARGIN]
    layers = [
        *_build_scatter_layers(domain, list(rows.parameter.unique()), cell_size),
        *_build_matrix_label_layers(column_count, cell_size),
    ]
    grid = build_facet_grid(
        alt.LayerChart(layer=layers, width=cell_size, height=cell_size),
        rows.drop(columns=["se_x", "se_y", "core_x", "core_y"]),
        row_facet=build_row_facet("step_y"),
        column_facet=alt.Column("step_x:O", header=alt.Header(labels=False, title=None)),
        spacing=_CELL_GAP,
    )
    return compose_charts([grid], "pairs of branches, with their concordance")


def mean_agreement(found: Agreement, *, width: int = DEFAULT_WIDTH) -> OfflineChart:
    """Plot the mean concordance, root mean square difference and largest difference in `found`,
    by branch and by parameter."""
    labels = _get_ordered_labels(found.estimates)
    branch_table = found.by_branch.assign(name=found.by_branch.branch.map(labels))
    parameter_table = found.by_parameter.assign(name=found.by_parameter.parameter)
    legend = None if branch_table.core.all() else alt.Legend(title="Parameters")
    charts = [
        _build_dot_plot(branch_table, "Branch", list(labels.values()), width, legend),
        _build_dot_plot(parameter_table, "Parameter", list(parameter_table.name), width),
    ]
    return compose_charts(charts, "mean agreement by branch and by parameter")


def se_ratios(found: Agreement, *, width: int = DEFAULT_WIDTH) -> OfflineChart:
    """Plot the ratio of each standard error in `found` to that of the reference branch.

    A ratio far below 1 means that a branch reports much less uncertainty than the reference.
    """
    table = found.se_ratios
    table = table[(table.ratio > 0) & (table.branch != found.reference)]
    reference_label = _get_ordered_labels(found.estimates)[found.reference]
    x = alt.X(
        "value:Q",
        scale=alt.Scale(type="log", nice=False, padding=10),
        axis=alt.Axis(
            values=[2.0**exponent for exponent in range(-6, 7)],
            format="~g",
            title=f"SE as a multiple of the SE in {reference_label}",
            titleFontWeight="normal",
        ),
    )
    rows = table.assign(
        value=table.ratio,
        formatted_value=table.ratio.map("{:.2f}".format),
        series_label=table.parameter + ", " + table.data_set,
    )
    return _build_strip_plot(rows, x, reference=1, quantity="SE ratios", width=width)


def fit_agreement(
    found: Agreement, alpha: float = 0.05, *, width: int = DEFAULT_WIDTH
) -> OfflineChart:
    """Plot each branch's p value of G² or T1 in `found`, with a reference line at `alpha`.

    A line connects the p values of each data set.
    """
    table = found.fit.melt("data_set", var_name="branch").dropna()
    axis = build_probability_axis(
        10, title="p of the fit. Left of the dashed line it means misfit.", titleFontWeight="normal"
    )
    return _build_strip_plot(
        table.assign(formatted_value=table.value.map(format_p_value), series_label=table.data_set),
        alt.X("value:Q", scale=alt.Scale(domain=[-0.02, 1.02], nice=False), axis=axis),
        reference=alpha,
        quantity="p values of fit",
        width=width,
        connect_points=True,
    )


def _get_ordered_labels(table: pd.DataFrame) -> dict[str, str]:
    """Return the label of each name in `table.branch`, in display order.

    A user's table can have names that are not in `BRANCHES`. They are sorted last.
    """
    labels = {branch.name: branch.label for branch in sort_by_pooling(table.branch)}
    return labels | {name: name for name in table.branch.unique() if name not in labels}


def _assign_branch_order(table: pd.DataFrame, labels: Mapping[str, str]) -> pd.DataFrame:
    """Return `table` with each branch's label in `branch`, and its index in `labels` in `step`."""
    return table.assign(step=table.branch.map(list(labels).index), branch=table.branch.map(labels))


def _build_estimate_pairs(table: pd.DataFrame, labels: Mapping[str, str]) -> pd.DataFrame:
    """Return a row for each parameter, data set and unordered pair of branches in `table`."""
    table = _assign_branch_order(table, labels)
    pairs = table.merge(table, on=["parameter", "data_set"], suffixes=("_x", "_y"))
    return pairs.query("step_x < step_y")


def _annotate_pairs(rows: pd.DataFrame) -> pd.DataFrame:
    """Return `rows` with tooltip columns and the concordance (`ccc`) of each matrix cell."""
    cells = rows.groupby(["step_x", "step_y"])
    concordance_texts = {}
    for cell, cell_rows in cells:
        coefficient = compute_concordance(
            cell_rows.estimate_x.to_numpy(), cell_rows.estimate_y.to_numpy()
        )
        concordance_texts[cell] = "" if np.isnan(coefficient) else format_decimal(coefficient, 3)
    return rows.assign(
        first=cells.cumcount() == 0,
        ccc=[concordance_texts[cell] for cell in zip(rows.step_x, rows.step_y, strict=True)],
        x_tooltip=rows.branch_x
        + ": "
        + rows.estimate_x.map(lambda estimate: format_decimal(estimate, 3)),
        y_tooltip=rows.branch_y
        + ": "
        + rows.estimate_y.map(lambda estimate: format_decimal(estimate, 3)),
    )


def _build_scatter_layers(
    domain: list[float], parameters: list[str], cell_size: int
) -> list[alt.Chart]:
    """Return a matrix cell's background, identity line, points and concordance."""
    scale = alt.Scale(domain=domain, nice=False, zero=False)
    axis = build_probability_axis(3, grid=False, labelFontSize=9)
    legend = alt.Legend(title="Parameter", columns=10)
    identity_line = (
        build_guide_layer()
        .mark_rule(color=FOREGROUND_COLOR, aria=False)
        .encode(
            x=alt.value(0),
            x2=alt.value(cell_size),
            y=alt.value(cell_size),
            y2=alt.value(0),
            opacity=alt.value(0.35),
        )
    )
    points = (
        alt.Chart()
        .mark_point(filled=True, size=cell_size / 3.5, opacity=0.85)
        .encode(
            x=alt.X("estimate_x:Q", scale=scale, axis=axis),
            y=alt.Y("estimate_y:Q", scale=scale, axis=axis),
            color=alt.Color(
                "parameter:N",
                scale=alt.Scale(domain=parameters, range=SERIES_COLORS),
                legend=legend,
            ),
            shape=alt.Shape(
                "parameter:N",
                scale=alt.Scale(domain=parameters, range=_PARAMETER_SHAPES),
                legend=legend,
            ),
            tooltip=build_tooltips(
                {
                    "Parameter": "parameter",
                    "Data set": "data_set",
                    "Across": "x_tooltip",
                    "Up": "y_tooltip",
                }
            ),
        )
    )
    concordance_label = (
        build_guide_layer()
        .mark_text(x=3, y=8, align="left", color=FOREGROUND_COLOR, fontSize=10)
        .encode(text="ccc:N")
    )
    background = build_panel_background(opacity=0.1, x=0, x2=cell_size, y=0, y2=cell_size)
    return [background, identity_line, points, concordance_label]


def _build_matrix_label_layers(last_branch_index: int, cell_size: int) -> list[alt.Chart]:
    """Return the branch labels, which the cells of the first column and the last row draw."""
    first_column = build_guide_layer().transform_filter("datum.step_x == 0")
    last_row = build_guide_layer().transform_filter(f"datum.step_y == {last_branch_index}")
    return [
        first_column.mark_text(
            x=-26, y=cell_size / 2, align="right", color=FOREGROUND_COLOR, fontSize=10
        ).encode(text="branch_y:N"),
        last_row.mark_text(
            x=cell_size / 2, y=cell_size + 28, color=FOREGROUND_COLOR, fontSize=10
        ).encode(text="lines:N"),
    ]


def _build_dot_plot(
    table: pd.DataFrame,
    name_title: str,
    name_order: list[str],
    width: int,
    legend: alt.Legend | None = None,
) -> alt.FacetChart:
    """Plot a panel for each of `_MEASURE_TITLES`, with a line for each value of `table.name`."""
    rows = table.melt(["name", "core"], list(_MEASURE_TITLES)).dropna()
    rows = rows.assign(
        kind=np.where(rows.core, "core", "other"),
        variable=rows.variable.map(_MEASURE_TITLES),
        formatted_value=rows.value.map(lambda value: format_decimal(value, 4)),
    )
    kinds = ["core", "other"]
    panel_width = max((width - _DOT_PLOT_LABEL_WIDTH) // len(_MEASURE_TITLES), _MIN_DOT_PLOT_WIDTH)
    points = (
        alt.Chart(width=panel_width, height=alt.Step(15))
        .mark_point(size=45, opacity=1, strokeWidth=1.5)
        .encode(
            x=alt.X(
                "value:Q", scale=alt.Scale(zero=False, padding=8), axis=build_probability_axis(4)
            ),
            y=alt.Y(
                "name:N",
                scale=alt.Scale(domain=name_order),
                axis=alt.Axis(title=None, grid=True, minExtent=165),
            ),
            color=alt.Color(
                "kind:N",
                scale=alt.Scale(domain=kinds, range=[FOREGROUND_COLOR, NEUTRAL_COLOR]),
                legend=legend,
            ),
            shape=alt.Shape(
                "kind:N", scale=alt.Scale(domain=kinds, range=["circle", "cross"]), legend=legend
            ),
            tooltip=build_tooltips(
                {name_title: "name", "Parameters": "kind", "Value": "formatted_value"}
            ),
        )
    )
    column_facet = alt.Column(
        "variable:N", sort=list(_MEASURE_TITLES.values()), header=build_bold_header()
    )
    grid = points.facet(data=to_inline_data(rows), column=column_facet, spacing=22)
    return grid.resolve_scale(x="independent")


def _build_strip_plot(
    rows: pd.DataFrame,
    x: alt.X,
    *,
    reference: float,
    quantity: str,
    width: int,
    connect_points: bool = False,
) -> OfflineChart:
    """Plot a strip of points for each branch, and a reference line at `reference`.

    Args:
        rows: Has the columns `branch`, `value`, `formatted_value` and `series_label` (the
            label of the observation).
        quantity: The plural name of the values, for the description and the placeholder.
        connect_points: Connect the points of each observation, instead of marking the medians.
    """
    if rows.empty:
        return build_placeholder_chart(f"There are no {quantity} to compare.")
    labels = _get_ordered_labels(rows)
    colors = {
        name: POOLING_STYLES[BRANCHES[name].pooling].color if name in BRANCHES else NEUTRAL_COLOR
        for name in labels
    }
    rows = _assign_branch_order(rows, labels).assign(
        colour=rows.branch.map(colors), first=np.arange(len(rows)) == 0, reference=reference
    )
    y = alt.Y("branch:N", scale=alt.Scale(domain=list(labels.values())), axis=alt.Axis(title=None))
    base = alt.Chart().encode(x=x, y=y)
    points = (
        base.mark_circle(size=45, opacity=0.75)
        .encode(
            color=alt.Color("colour:N", scale=None),
            tooltip=build_tooltips(
                {"Branch": "branch", "Of": "series_label", "Value": "formatted_value"}
            ),
        )
        .properties(name="strips")
    )
    if connect_points:
        overlay = base.mark_line(
            color=NEUTRAL_COLOR, strokeWidth=0.7, opacity=0.5, aria=False
        ).encode(detail="series_label:N", order="step:Q")
    else:
        overlay = base.transform_aggregate(value="median(value)", groupby=["branch"]).mark_tick(
            color=FOREGROUND_COLOR, thickness=2, size=18, opacity=1, aria=False
        )
    chart = alt.LayerChart(
        data=to_inline_data(rows),
        layer=[points, overlay, build_reference_line(opacity=0.6).encode(x="reference:Q")],
        width=min(width - _STRIP_LABEL_WIDTH, _MAX_STRIP_WIDTH),
        height=_STRIP_HEIGHT * len(labels),
    )
    return compose_charts([chart], f"{quantity} of each branch")
