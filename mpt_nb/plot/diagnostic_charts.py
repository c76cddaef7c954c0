"""Charts of the fitting process: run times, convergence, traces, and prior against posterior."""

from typing import NamedTuple

import altair as alt
import numpy as np
import pandas as pd

from mpt_nb.analysis.draws import compute_histogram_density, group_draws
from mpt_nb.branches.base import EFFORTS
from mpt_nb.branches.registry import BRANCHES
from mpt_nb.plot.chart_data import format_condition_headings, restrict_to_first_universe
from mpt_nb.plot.facets import PanelGrid
from mpt_nb.plot.forest_plot import build_forest_plot
from mpt_nb.plot.guides import build_probability_axis
from mpt_nb.plot.offline_chart import OfflineChart, build_placeholder_chart, compose_charts
from mpt_nb.plot.theme import DEFAULT_WIDTH, NEUTRAL_COLOR, POOLING_STYLES, SERIES_COLORS
from mpt_nb.results.results import Results
from mpt_nb.results.table_builders import merge_levels_into_names
from mpt_nb.summaries.selection import sort_by_pooling

# These repeat the values in the sampler, since importing it would import JAX.
_MAX_GROUP_RHAT, _CHAIN_COUNT = 1.01, 4
_PRIOR_CHAIN = 0  # the chain of `group_draws` that holds the prior draws
_MAX_TRACE_POINTS = 16_000  # in all panels together
_MIN_DRAWS_PER_TRACE, _MAX_DRAWS_PER_TRACE = 20, 250
_PANEL_HEIGHT = 80  # pixels
_AXIS_MARGIN = 0.05  # on each side, as a fraction of the span


class _DiagnosticPanel(NamedTuple):
    """The presentation of one column of `Results.diagnostics`."""

    column: str
    title: str
    number_format: str
    min_axis_range: tuple[float, float]
    reference: float = np.nan


@restrict_to_first_universe
def diagnostics(results: Results, *, width: int = DEFAULT_WIDTH) -> OfflineChart:
    """Plot each fit's run time, R-hat, effective sample size, and its numbers of divergences and
    of unidentified estimates."""
    table = results.diagnostics
    if table.empty:
        return build_placeholder_chart("No branch has run.")
    # A joint model with a covariate is a further fit of its branch. The branch's row shows the
    # fit that converged worst.
    table = table[(table.covariate == "") | (table.status == "done")]
    worst_first = table.sort_values(["converged", "rhat"], ascending=[True, False])
    table = worst_first.drop_duplicates(["branch", "condition"]).sort_index()
    target_ess = EFFORTS[results.settings.effort].ess
    panels = [
        _DiagnosticPanel("seconds", "Seconds", "{:.1f}", (0, 1)),
        _DiagnosticPanel("rhat", "R-hat", "{:.3f}", (1, 1.02), reference=_MAX_GROUP_RHAT),
        _DiagnosticPanel("ess", "Effective draws", "{:,.0f}", (0, 100), reference=target_ess),
        _DiagnosticPanel("divergences", "Divergences", "{:,.0f}", (0, 10)),
        _DiagnosticPanel("unidentified", "Estimates left out", "{:,.0f}", (0, 10)),
    ]
    panel_tables = (_build_diagnostic_rows(table, panel) for panel in panels)
    table = pd.concat([rows for rows in panel_tables if (rows.text != "").any()], ignore_index=True)
    rows = table[["branch", "panel", "x", "text", "reference", "start", "end", "status"]].assign(
        block=format_condition_headings(table),
        converged=table.converged | (table.status != "done"),
        message=table.message.replace("", "none"),
    )
    chart = build_forest_plot(
        rows,
        sort_by_pooling(results.settings.branches),
        x_title="Worst over the group estimates. R-hat should be left of its dashed line, "
        "the effective draws right of theirs.",
        tooltip={"Measure": "panel", "Value": "text", "Status": "status", "Message": "message"},
        width=width,
    )
    return compose_charts([chart], "diagnostics of each branch")


@restrict_to_first_universe
def traces(results: Results, branch: str, *, width: int = DEFAULT_WIDTH) -> OfflineChart:
    """Plot the four MCMC chains of each group estimate of the Bayesian branch `branch`.

    Chains that have converged overlap and show no trend.
    """
    panel_count = len(results.data.conditions) * len(results.model.parameters)
    max_draws = np.clip(
        _MAX_TRACE_POINTS // (_CHAIN_COUNT * panel_count),
        _MIN_DRAWS_PER_TRACE,
        _MAX_DRAWS_PER_TRACE,
    )
    draws = _assign_panels(group_draws(results, branch, int(max_draws)), results)
    rows = draws.loc[draws.chain != _PRIOR_CHAIN, ["block", "panel", "chain", "draw", "value"]]
    lines = (
        alt.Chart()
        .mark_line(strokeWidth=0.7, opacity=0.75, aria=False)
        .encode(
            x=alt.X("draw:Q", scale=alt.Scale(nice=False), axis=alt.Axis(title=None, tickCount=3)),
            y=alt.Y("value:Q", scale=alt.Scale(zero=False), axis=build_probability_axis(3)),
            color=alt.Color(
                "chain:N",
                scale=alt.Scale(range=SERIES_COLORS),
                legend=alt.Legend(title="Chain", symbolStrokeWidth=3),
            ),
        )
    )
    chart = PanelGrid(rows, width, min_panel_width=110, column_gap=40).build_chart(
        [lines],
        panel_height=_PANEL_HEIGHT,
        x_title="Draw",
        y_title=BRANCHES[branch].label,
        independent_scales=["x", "y"],
    )
    return compose_charts([chart], "traces of the chains")


@restrict_to_first_universe
def prior_posterior(results: Results, branch: str, *, width: int = DEFAULT_WIDTH) -> OfflineChart:
    """Plot the prior and posterior densities of the group estimates of the Bayesian `branch`."""
    draws = _assign_panels(group_draws(results, branch), results)
    groups = draws.groupby(["block", "panel", draws.chain != _PRIOR_CHAIN], sort=False)
    rows = pd.concat(
        pd.DataFrame(
            {
                "block": block,
                "panel": panel,
                "kind": "posterior" if is_posterior else "prior",
                **compute_histogram_density(panel_draws.value.to_numpy()),
            }
        )
        for (block, panel, is_posterior), panel_draws in groups
    ).reset_index(drop=True)
    color_scale = alt.Scale(
        domain=["prior", "posterior"],
        range=[NEUTRAL_COLOR, POOLING_STYLES[BRANCHES[branch].pooling].color],
    )
    areas = (
        alt.Chart()
        .mark_area(opacity=0.6, aria=False)
        .encode(
            x=alt.X("x:Q", scale=alt.Scale(domain=[0, 1]), axis=build_probability_axis(3)),
            y=alt.Y("density:Q", stack=None, axis=alt.Axis(title=None, labels=False, grid=False)),
            color=alt.Color("kind:N", scale=color_scale, legend=alt.Legend(title=None)),
        )
    )
    chart = PanelGrid(rows, width, min_panel_width=125).build_chart(
        [areas],
        panel_height=_PANEL_HEIGHT,
        x_title=f"Group estimate: {BRANCHES[branch].label}",
        y_title="Density",
        independent_scales=["y"],
    )
    return compose_charts([chart], "prior against posterior")


def _build_diagnostic_rows(table: pd.DataFrame, panel: _DiagnosticPanel) -> pd.DataFrame:
    """Return the rows of `panel` for the fits in `table`. An infinite value has only a text."""
    is_done = table.status == "done"
    values = table[panel.column].astype(float).where(is_done)
    finite_values = values.where(np.isfinite(values))
    start = np.nanmin([panel.min_axis_range[0], finite_values.min()])
    end = np.nanmax([panel.min_axis_range[1], finite_values.max(), panel.reference])
    margin = _AXIS_MARGIN * (end - start)
    text = values.map(panel.number_format.format).where(values.notna(), "")
    if panel.column == "seconds":
        text = text.where(is_done, table.status)
    return table.assign(
        panel=panel.title,
        x=finite_values,
        text=text,
        reference=panel.reference,
        start=start - margin,
        end=end + margin,
    )


def _assign_panels(draws: pd.DataFrame, results: Results) -> pd.DataFrame:
    """Return `draws` with a `block` for each condition and a `panel` for each parameter."""
    draws = merge_levels_into_names(draws, results.model)
    return draws.assign(block=format_condition_headings(draws), panel=draws.parameter)
