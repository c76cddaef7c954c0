"""Charts of the goodness of fit: test results, and predicted against observed counts."""

import numpy as np
import pandas as pd

from mpt_nb.plot.chart_data import format_condition_headings, restrict_to_first_universe
from mpt_nb.plot.forest_plot import build_forest_plot
from mpt_nb.plot.offline_chart import OfflineChart, build_placeholder_chart, compose_charts
from mpt_nb.plot.theme import DEFAULT_WIDTH
from mpt_nb.results.results import Results
from mpt_nb.summaries.selection import sort_by_pooling
from mpt_nb.utils.number_format import (
    format_alpha,
    format_p_value,
    format_percent,
    format_statistic_name,
)

_PANEL_TITLES = {
    "G2": "p of the counts (G², T1)",
    "T1": "p of the counts (G², T1)",
    "T2": "p of the covariances (T2)",
}
_COUNT_AXIS_MARGIN = 0.08  # on each side, as a fraction of the range of the counts


@restrict_to_first_universe
def fit(results: Results, *, width: int = DEFAULT_WIDTH) -> OfflineChart:
    """Plot the p value of each goodness-of-fit test, and the proportion of participants whose
    individual test rejects the model."""
    group_tests = results.fit
    if group_tests.empty:
        return build_placeholder_chart("No branch has tested the fit.")
    level = results.settings.level
    alpha = 1 - level
    table = pd.concat(
        [_build_group_test_rows(group_tests), _build_misfit_rows(results.individual_fit, level)],
        ignore_index=True,
    )
    rows = table[["branch", "panel", "x", "text", "test", "converged"]].assign(
        block=format_condition_headings(table),
        start=-0.02,
        end=1.02,
        reference=alpha,
        note=table.note.replace("", "none"),
    )
    chart = build_forest_plot(
        rows,
        sort_by_pooling(results.settings.branches),
        x_title=f"A p left of the dashed line at {format_alpha(level)} means misfit. "
        f"By chance, {format_percent(alpha)} of people misfit.",
        tooltip={"Test": "test", "Result": "text", "Note": "note"},
        width=width,
    )
    return compose_charts([chart], "tests of fit by each branch")


@restrict_to_first_universe
def frequencies(results: Results, *, width: int = DEFAULT_WIDTH) -> OfflineChart:
    """Plot each branch's predicted count of each category against the observed count."""
    table = results.frequencies
    if table.empty:
        return build_placeholder_chart("No branch has predictions.")
    counts = table[["observed", "predicted", "lower", "upper"]]
    panel_keys = [table.condition, table.category]
    minimum = counts.min(axis=1).groupby(panel_keys).transform("min")
    maximum = counts.max(axis=1).groupby(panel_keys).transform("max")
    margin = np.maximum(_COUNT_AXIS_MARGIN * (maximum - minimum), 1)
    rows = table.assign(
        block=format_condition_headings(table),
        panel=table.category,
        x=table.predicted,
        reference=table.observed,
        start=minimum - margin,
        end=maximum + margin,
        formatted_value=table.predicted.map("{:,.1f}".format),
    )
    chart = build_forest_plot(
        rows,
        sort_by_pooling(results.settings.branches),
        x_title="Predicted count of all participants, with its "
        f"{format_percent(results.settings.level)} "
        "predictive interval. The dashed line is the observed count.",
        tooltip={"Category": "panel", "Predicted": "formatted_value", "Observed": "observed"},
        width=width,
    )
    return compose_charts([chart], "observed against predicted frequencies")


def _build_group_test_rows(tests: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each of `tests`, with a text instead of a missing or unreliable p value."""
    return tests.assign(
        panel=tests.statistic.map(lambda name: _PANEL_TITLES.get(name, f"p of {name}")),
        x=tests.p.where(tests.reliable),
        text=np.select(
            [tests.p.isna(), ~tests.reliable],
            ["no p", "χ² p unreliable"],
            tests.p.map(format_p_value),
        ),
        test=[
            f"{format_statistic_name(name)}{'' if np.isnan(df) else f'({df:.0f})'} = {value:.2f}"
            for name, df, value in zip(tests.statistic, tests.df, tests.value, strict=True)
        ],
    )


def _build_misfit_rows(individual_tests: pd.DataFrame, level: float) -> pd.DataFrame:
    """Return the proportion of participants with p < 1 − `level`, by branch and condition.

    Only reliable p values count. A row is omitted unless more than half of its participants have
    one. If a branch has several statistics, the first is used.
    """
    is_tested = individual_tests.reliable & individual_tests.p.notna()
    is_misfit = is_tested & (individual_tests.p < 1 - level)
    counts = (
        individual_tests.assign(is_tested=is_tested, is_misfit=is_misfit)
        .groupby(["branch", "condition", "statistic"], sort=False, as_index=False)
        .agg(
            misfit_count=("is_misfit", "sum"),
            tested_count=("is_tested", "sum"),
            participant_count=("is_tested", "size"),
            converged=("converged", "all"),
        )
        .drop_duplicates(["branch", "condition"])
    )
    counts = counts[2 * counts.tested_count > counts.participant_count]
    return counts.assign(
        panel=f"Share of people with p < {format_alpha(level)}",
        x=counts.misfit_count / counts.tested_count,
        text=[f"{row.misfit_count} of {row.tested_count}" for row in counts.itertuples()],
        test=[f"each person's {format_statistic_name(name)}" for name in counts.statistic],
        note="People whose p is missing or unreliable are not counted.",
    )
