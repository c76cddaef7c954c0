"""Charts of one parameter's individual estimates. In each, a click highlights a participant."""

import altair as alt
import numpy as np
import pandas as pd

from mpt_nb.analysis.draws import compute_population_densities
from mpt_nb.plot.chart_data import (
    format_condition_headings,
    get_branch_labels,
    restrict_to_first_universe,
)
from mpt_nb.plot.facets import PanelGrid
from mpt_nb.plot.guides import build_probability_axis
from mpt_nb.plot.offline_chart import OfflineChart, build_placeholder_chart, compose_charts
from mpt_nb.plot.participant_marks import (
    NO_ESTIMATES_MESSAGE,
    UNIT_SCALE,
    assign_colors,
    build_participant_rows,
    build_participant_selection,
    build_point_layers,
    thin_participants,
)
from mpt_nb.plot.theme import (
    DEFAULT_WIDTH,
    HIGHLIGHT_COLOR,
    NEUTRAL_COLOR,
    POOLING_STYLES,
)
from mpt_nb.results.results import Results
from mpt_nb.results.table_builders import merge_levels_into_names
from mpt_nb.summaries.selection import sort_by_pooling
from mpt_nb.utils.arguments import validate_choice

_HISTOGRAM_BIN_COUNT = 20
# Sizes are in pixels.
_BRANCH_LABEL_WIDTH, _BRANCH_LINE_HEIGHT = 110, 32
_DENSITY_PANEL_HEIGHT = 120


@restrict_to_first_universe
def individuals(
    results: Results,
    parameter: str | None = None,
    *,
    person: str | None = None,
    width: int = DEFAULT_WIDTH,
) -> OfflineChart:
    """Plot each participant's estimate of `parameter` across the branches, to show shrinkage.

    Args:
        parameter: The default is the first parameter.
        person: The participant to highlight: the ID, or "ID (condition)" if the data have several
            conditions.
    """
    rows = _select_parameter_rows(build_participant_rows(results), parameter)
    if rows.empty:
        return build_placeholder_chart(NO_ESTIMATES_MESSAGE)
    rows, thinning_note = thin_participants(rows, person)
    labels = [branch.label for branch in sort_by_pooling(rows.branch)]
    rows = assign_colors(rows).assign(
        block="", panel=format_condition_headings(rows), label=get_branch_labels(rows.branch)
    )
    rows["step"] = rows.label.map(labels.index)
    grid = PanelGrid(
        rows[
            [
                "block",
                "panel",
                "participant_label",
                "label",
                "value",
                "formatted_value",
                "colour",
                "step",
            ]
        ],
        width - _BRANCH_LABEL_WIDTH,
        min_panel_width=230,
        max_panel_width=600,
    )
    selection = build_participant_selection(person)
    x = alt.X("value:Q", scale=UNIT_SCALE, axis=build_probability_axis())
    y = alt.Y("label:N", scale=alt.Scale(domain=labels), axis=alt.Axis(title=None, labelPadding=8))
    lines = alt.Chart().encode(x=x, y=y, detail="participant_label:N", order=alt.Order("step:Q"))
    layers = [
        lines.mark_line(color=NEUTRAL_COLOR, strokeWidth=0.6, opacity=0.4, aria=False),
        lines.transform_filter(selection).mark_line(
            color=HIGHLIGHT_COLOR, strokeWidth=2, aria=False
        ),
        *build_point_layers(
            selection, {"Branch": "label", "Estimate": "formatted_value"}, x=x, y=y
        ),
    ]
    chart = grid.build_chart(
        layers,
        panel_height=_BRANCH_LINE_HEIGHT * len(labels),
        x_title=f"Each participant's estimate of {rows.parameter.iloc[0]}{thinning_note}",
    )
    return compose_charts([chart], "each participant across the branches")


@restrict_to_first_universe
def distribution(
    results: Results,
    parameter: str | None = None,
    *,
    person: str | None = None,
    width: int = DEFAULT_WIDTH,
) -> OfflineChart:
    """Plot each hierarchical branch's population density over a histogram of its individual
    estimates.

    `parameter` and `person` are as in `individuals`.
    """
    curves = _select_parameter_rows(
        merge_levels_into_names(compute_population_densities(results), results.model), parameter
    )
    if curves.empty:
        return build_placeholder_chart("No branch with a population has finished.")
    parameter = curves.parameter.iloc[0]
    estimates = build_participant_rows(results)
    estimates = estimates[(estimates.parameter == parameter) & estimates.branch.isin(curves.branch)]
    points, thinning_note = thin_participants(estimates, person)
    rows = pd.concat(
        [
            curves[["branch", "condition", "x", "density"]],
            _compute_histograms(estimates),
            points[["branch", "condition", "participant_label", "value", "formatted_value"]],
        ],
        ignore_index=True,
    )
    rows = assign_colors(rows).assign(
        block=format_condition_headings(rows), panel=get_branch_labels(rows.branch)
    )
    layers = [
        alt.Chart()
        .mark_rect(color=NEUTRAL_COLOR, opacity=0.35, aria=False)
        .encode(
            x=alt.X("start:Q", scale=UNIT_SCALE, axis=build_probability_axis()),
            x2="end:Q",
            y=alt.Y("height:Q", axis=alt.Axis(title=None, labels=False, grid=False)),
            y2=alt.datum(0),
        ),
        alt.Chart()
        .transform_filter("isValid(datum.x)")
        .mark_line(color=POOLING_STYLES["partial"].color, aria=False)
        .encode(x="x:Q", y="density:Q"),
        *build_point_layers(
            build_participant_selection(person),
            {"Estimate": "formatted_value"},
            x="value:Q",
            y=alt.value(_DENSITY_PANEL_HEIGHT - 5),
        ),
    ]
    chart = PanelGrid(rows, width, min_panel_width=180).build_chart(
        layers,
        panel_height=_DENSITY_PANEL_HEIGHT,
        x_title=f"{parameter}: the fitted population (line) and the participants' "
        f"estimates{thinning_note}",
        y_title="Density",
    )
    return compose_charts([chart], "the fitted group distribution")


def _select_parameter_rows(rows: pd.DataFrame, parameter: str | None) -> pd.DataFrame:
    """Return the `rows` of `parameter`, or of the first parameter if `parameter` is None."""
    if rows.empty:
        return rows
    if parameter is not None:
        validate_choice("parameter", parameter, list(rows.parameter.unique()))
    return rows[rows.parameter == (parameter or rows.parameter.iloc[0])]


def _compute_histograms(estimates: pd.DataFrame) -> pd.DataFrame:
    """Return the bins (`start`, `end`, `height`) of a density histogram of `estimates.value` on
    [0, 1], for each branch and condition."""
    bin_index = np.minimum(
        np.floor(estimates.value * _HISTOGRAM_BIN_COUNT), _HISTOGRAM_BIN_COUNT - 1
    )
    proportions = (
        estimates.assign(start=bin_index / _HISTOGRAM_BIN_COUNT)
        .groupby(["branch", "condition"], sort=False)
        .start.value_counts(normalize=True, sort=False)
    )
    bins = (proportions * _HISTOGRAM_BIN_COUNT).rename("height").reset_index()
    return bins.assign(end=bins.start + 1 / _HISTOGRAM_BIN_COUNT)
