"""The chart of the group estimates."""

from mpt_nb.plot.chart_data import (
    INTERVAL_TOOLTIP,
    build_interval_rows,
    format_condition_headings,
    restrict_to_first_universe,
)
from mpt_nb.plot.forest_plot import build_forest_plot
from mpt_nb.plot.offline_chart import OfflineChart, build_placeholder_chart, compose_charts
from mpt_nb.plot.profile_plot import build_profile_plot
from mpt_nb.plot.theme import DEFAULT_WIDTH
from mpt_nb.results.results import Results
from mpt_nb.results.table_builders import merge_levels_into_names
from mpt_nb.summaries.selection import sort_by_pooling
from mpt_nb.utils.number_format import format_percent


@restrict_to_first_universe
def estimates(
    results: Results, like_for_like: bool = False, *, width: int = DEFAULT_WIDTH
) -> OfflineChart:
    """Plot each branch's group estimate and interval, for each condition and parameter.

    If the model has a within-subject factor, its levels are on the x axis of each panel.

    Args:
        like_for_like: If true, the latent-trait branches show the population mean instead of the
            population median.
        width: The available width in pixels.

    >>> mpt.plot.estimates(results).save("estimates.svg")  # doctest: +SKIP
    """
    table = merge_levels_into_names(
        results.population_means if like_for_like else results.estimates, results.model
    )
    if table.empty:
        return build_placeholder_chart("No branch has estimates.")
    rows = build_interval_rows(table, [table.parameter], bounds=(0, 1)).assign(
        block=format_condition_headings(table), n=table.n, estimand=table.estimand
    )
    axis_title = (
        f"Estimated probability, with its {format_percent(results.settings.level)} interval"
    )
    tooltip = {"Parameter": "panel", **INTERVAL_TOOLTIP, "Estimates the": "estimand", "People": "n"}
    branches = sort_by_pooling(results.settings.branches)
    if results.fitted_model.factors:
        chart = build_profile_plot(
            rows, results.fitted_model, branches, y_title=axis_title, tooltip=tooltip, width=width
        )
    else:
        chart = build_forest_plot(rows, branches, x_title=axis_title, tooltip=tooltip, width=width)
    return compose_charts([chart], "estimates of each parameter by each branch")
