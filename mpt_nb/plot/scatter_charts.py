"""Scatterplots of individual estimates against another branch's or against a covariate."""

import altair as alt
import numpy as np
import pandas as pd

from mpt_nb.analysis import covariates
from mpt_nb.analysis.refitting import refit_without_predictors
from mpt_nb.branches.registry import BRANCHES, COVARIATE_BRANCH
from mpt_nb.data.participant_expressions import get_numeric_covariate
from mpt_nb.plot.chart_data import (
    format_condition_headings,
    restrict_to_first_universe,
)
from mpt_nb.plot.facets import PanelGrid
from mpt_nb.plot.guides import build_probability_axis, build_reference_line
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
    FOREGROUND_COLOR,
)
from mpt_nb.results.results import Results
from mpt_nb.results.table_builders import merge_levels_into_names
from mpt_nb.utils.arguments import validate_choice
from mpt_nb.utils.number_format import format_decimal

_MIN_SCATTER_WIDTH, _MAX_SCATTER_WIDTH, _MAX_SCATTER_HEIGHT = 120, 220, 170
_CHARACTER_WIDTH = 6


@restrict_to_first_universe
def compare_branches(
    results: Results,
    first: str,
    second: str,
    *,
    person: str | None = None,
    width: int = DEFAULT_WIDTH,
) -> OfflineChart:
    """Plot the individual estimates of branch `second` (y) against those of branch `first` (x).

    `person` is as in `individuals`.
    """
    correlations = merge_levels_into_names(
        covariates.compare_branches(results, first, second), results.model
    )
    estimates = build_participant_rows(results)
    x_rows = estimates.loc[
        estimates.branch == first, ["condition", "parameter", "participant_label", "value"]
    ]
    rows = estimates[estimates.branch == second].merge(x_rows.rename(columns={"value": "x"}))
    identity_line = build_reference_line(opacity=0.35).encode(
        x=alt.datum(0), y=alt.datum(0), x2=alt.datum(1), y2=alt.datum(1)
    )
    return _build_scatterplot(
        rows,
        correlations,
        x=alt.X("x:Q", scale=UNIT_SCALE, axis=build_probability_axis(3)),
        overlay=identity_line,
        x_title=BRANCHES[first].label,
        y_title=BRANCHES[second].label,
        highlighted_participant=person,
        width=width,
    )


@restrict_to_first_universe
def covariate(
    results: Results,
    name: str,
    branch: str | None = None,
    *,
    person: str | None = None,
    width: int = DEFAULT_WIDTH,
) -> OfflineChart:
    """Plot the individual estimates of `branch` against the covariate `name`.

    As in `correlate`, the estimates come from fits without predictors.

    Args:
        branch: The default is `trait` if it ran, or else the last branch with individual estimates.
        person: As in `individuals`.
    """
    results = refit_without_predictors(results)
    estimates = build_participant_rows(results)
    covariate_values = get_numeric_covariate(name, results.data)
    if estimates.empty:
        return build_placeholder_chart(NO_ESTIMATES_MESSAGE)
    available_branches = list(estimates.branch.unique())
    if not branch:
        has_default = COVARIATE_BRANCH in available_branches
        branch = COVARIATE_BRANCH if has_default else estimates.branch.iloc[-1]
    validate_choice("branch with individual estimates", branch, available_branches)
    data = results.data
    x_rows = pd.DataFrame(
        {"condition": data.condition_of_participant, "id": data.ids, "x": covariate_values}
    )
    correlations = merge_levels_into_names(covariates.correlate(results, name), results.model)
    regression_line = (
        alt.Chart()
        .transform_regression("x", "value")
        .mark_line(color=FOREGROUND_COLOR, opacity=0.6, strokeWidth=1.5, aria=False, clip=True)
        .encode(x="x:Q", y="value:Q")
    )
    return _build_scatterplot(
        estimates[estimates.branch == branch].merge(x_rows.dropna()),
        correlations[correlations.branch == branch],
        x=alt.X(
            "x:Q",
            scale=alt.Scale(zero=False, padding=6, nice=False),
            axis=alt.Axis(title=None, tickCount=4),
        ),
        overlay=regression_line,
        x_title=str(covariate_values.name),
        y_title=f"Estimate: {BRANCHES[branch].label}",
        highlighted_participant=person,
        width=width,
    )


def _build_scatterplot(
    rows: pd.DataFrame,
    correlations: pd.DataFrame,
    *,
    x: alt.X,
    overlay: alt.Chart,
    x_title: str,
    y_title: str,
    highlighted_participant: str | None,
    width: int,
) -> OfflineChart:
    """Plot `rows.value` against `rows.x`, with a panel for each condition and parameter.

    Each panel has the layer `overlay`, and its title gives its value of `correlations.r`.
    """
    if rows.empty:
        return build_placeholder_chart("No participant has both values.")
    rows = rows.merge(correlations[["condition", "parameter", "r"]])
    rows, thinning_note = thin_participants(rows, highlighted_participant)
    rows = assign_colors(rows).assign(
        block=format_condition_headings(rows),
        panel=rows.parameter,
        x_tooltip=rows.x.map("{:.4g}".format),
        title_suffix=rows.r.map(lambda r: f": r = {format_decimal(r)}" if np.isfinite(r) else ""),
    )
    title_width = _CHARACTER_WIDTH * (rows.panel + rows.block + rows.title_suffix).str.len().max()
    grid = PanelGrid(
        rows[
            [
                "block",
                "panel",
                "participant_label",
                "x",
                "value",
                "formatted_value",
                "x_tooltip",
                "colour",
                "title_suffix",
            ]
        ],
        width,
        min_panel_width=int(np.clip(title_width, _MIN_SCATTER_WIDTH, _MAX_SCATTER_WIDTH)),
        max_panel_width=_MAX_SCATTER_WIDTH,
    )
    grid.rows["title"] += grid.rows.title_suffix
    point_layers = build_point_layers(
        build_participant_selection(highlighted_participant),
        {"Horizontal": "x_tooltip", "Vertical": "formatted_value"},
        x=x,
        y=alt.Y("value:Q", scale=UNIT_SCALE, axis=build_probability_axis(3)),
    )
    chart = grid.build_chart(
        [*point_layers, overlay],
        panel_height=min(grid.panel_width, _MAX_SCATTER_HEIGHT),
        x_title=x_title + thinning_note,
        y_title=y_title,
    )
    return compose_charts([chart], f"{y_title} against {x_title}")
