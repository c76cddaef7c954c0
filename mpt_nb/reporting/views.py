"""The registry of views. A view combines a table, a chart and a text summary.

The report, the export and the explorer's tabs all read it. To add a chart of `Results` to all
three, add a `ResultsView` to `VIEWS`.

Charts are wrapped in lambdas, because accessing an attribute of `plot` imports Altair, and the
explorer must open without it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, Literal, TypeVar

import pandas as pd

from mpt_nb import plot
from mpt_nb.analysis.agreement import Agreement
from mpt_nb.results.results import Results
from mpt_nb.summaries.agreement import summarize_agreement, summarize_se_ratios
from mpt_nb.summaries.diagnostics import summarize_diagnostics
from mpt_nb.summaries.differences import summarize_between, summarize_within
from mpt_nb.summaries.estimates import summarize_estimates
from mpt_nb.summaries.fit import summarize_fit, summarize_frequencies
from mpt_nb.summaries.participants import summarize_population, summarize_shrinkage

if TYPE_CHECKING:
    from mpt_nb.plot.offline_chart import OfflineChart

_Source = TypeVar("_Source")


@dataclass(frozen=True, kw_only=True)
class _View(Generic[_Source]):
    """The table, chart and summary of a `_Source`, and where they are displayed.

    Attributes:
        tab: The title of the explorer's tab that offers the view.
        label: The view's option in that tab's "Show" dropdown.
        report_title: The heading in the report. With None, the report and the export omit the view.
        get_table: Returns the table that the chart displays.
        summarize: Returns at least one sentence. The first is the headline.
        draw_chart: Returns the chart for a width in pixels.
        is_available: Returns whether the tab offers the view.
        has_line_breaks: Whether the tab starts each sentence on a new line.
    """

    tab: Literal["Estimates", "Differences", "Agreement", "Fit", "Participants", "Diagnostics"]
    label: str
    report_title: str | None
    get_table: Callable[[_Source], pd.DataFrame]
    summarize: Callable[[_Source], list[str]]
    draw_chart: Callable[[_Source, int], "OfflineChart"]
    is_available: Callable[[Results], bool] = lambda results: True
    has_line_breaks: bool = False


@dataclass(frozen=True, kw_only=True)
class ResultsView(_View[Results]):
    """A view of `Results`.

    A tab passes the selected universe to each function. The report passes all universes to
    `get_table` and `draw_chart`, and the first to `summarize` unless `summarizes_all_universes`.
    If the table is empty, the tab omits the chart and the report omits the section.
    """

    summarizes_all_universes: bool = False


class AgreementView(_View[Agreement]):
    """A view of the `Agreement` between the branches of one universe."""


@dataclass(frozen=True, kw_only=True)
class ParameterView:
    """A view of one parameter's individual estimates, in the Participants tab.

    `summarize` takes the results and the parameter. `draw_chart` also takes the highlighted
    participant and the width in pixels.
    """

    label: str
    summarize: Callable[[Results, str], list[str]]
    draw_chart: Callable[[Results, str, str | None, int], "OfflineChart"]
    is_available: Callable[[Results], bool] = lambda results: True


@dataclass(frozen=True, kw_only=True)
class PosteriorView:
    """A view of one branch's posterior draws, in the Diagnostics tab.

    `hint` follows the branch's diagnostics in the summary. `draw_chart` takes the results, the
    branch and the width in pixels.
    """

    label: str
    hint: str
    draw_chart: Callable[[Results, str, int], "OfflineChart"]


# In the order of the report. A key is also the stem of the exported image files.
VIEWS: dict[str, ResultsView | AgreementView] = {
    "estimates": ResultsView(
        tab="Estimates",
        label="Group estimates",
        report_title="Estimates",
        get_table=lambda results: results.estimates,
        summarize=summarize_estimates,
        draw_chart=lambda results, width: plot.estimates(results, width=width),
    ),
    "between": ResultsView(
        tab="Differences",
        label="Between conditions",
        report_title="Differences between conditions",
        get_table=lambda results: results.between,
        summarize=summarize_between,
        draw_chart=lambda results, width: plot.between(results, width=width),
        is_available=lambda results: len(results.data.conditions) > 1,
        has_line_breaks=True,
    ),
    "within": ResultsView(
        tab="Differences",
        label="Between levels",
        report_title="Differences between levels",
        get_table=lambda results: results.within,
        summarize=summarize_within,
        draw_chart=lambda results, width: plot.within(results, width=width),
        is_available=lambda results: bool(results.model.factors),
        has_line_breaks=True,
    ),
    "fit": ResultsView(
        tab="Fit",
        label="Tests of fit",
        report_title="Fit",
        get_table=lambda results: results.fit,
        summarize=summarize_fit,
        draw_chart=lambda results, width: plot.fit(results, width=width),
    ),
    "frequencies": ResultsView(
        tab="Fit",
        label="Observed against predicted",
        report_title=None,
        get_table=lambda results: results.frequencies,
        summarize=summarize_frequencies,
        draw_chart=lambda results, width: plot.frequencies(results, width=width),
    ),
    "agreement": AgreementView(
        tab="Agreement",
        label="Pairs of branches",
        report_title="Agreement",
        get_table=lambda agreement: agreement.by_branch,
        summarize=summarize_agreement,
        draw_chart=lambda agreement, width: plot.agreement(agreement, width=width),
    ),
    "mean_agreement": AgreementView(
        tab="Agreement",
        label="Mean agreement",
        report_title=None,
        get_table=lambda agreement: agreement.by_branch,
        summarize=summarize_agreement,
        draw_chart=lambda agreement, width: plot.mean_agreement(agreement, width=width),
    ),
    "se_ratios": AgreementView(
        tab="Agreement",
        label="Standard errors",
        report_title=None,
        get_table=lambda agreement: agreement.se_ratios,
        summarize=summarize_se_ratios,
        draw_chart=lambda agreement, width: plot.se_ratios(agreement, width=width),
    ),
    "diagnostics": ResultsView(
        tab="Diagnostics",
        label="Overview",
        report_title="Diagnostics",
        get_table=lambda results: results.diagnostics,
        summarize=summarize_diagnostics,
        draw_chart=lambda results, width: plot.diagnostics(results, width=width),
        has_line_breaks=True,
        summarizes_all_universes=True,
    ),
}

PARAMETER_VIEWS = {
    "individuals": ParameterView(
        label="Each person across branches",
        summarize=summarize_shrinkage,
        draw_chart=lambda results, parameter, participant, width: plot.individuals(
            results, parameter, person=participant, width=width
        ),
    ),
    "distribution": ParameterView(
        label="The fitted population",
        summarize=summarize_population,
        draw_chart=lambda results, parameter, participant, width: plot.distribution(
            results, parameter, person=participant, width=width
        ),
        is_available=lambda results: not results.heterogeneity.empty,
    ),
}

POSTERIOR_VIEWS = {
    "traces": PosteriorView(
        label="Traces",
        hint="The chains should overlap like noise.",
        draw_chart=lambda results, branch, width: plot.traces(results, branch, width=width),
    ),
    "prior_posterior": PosteriorView(
        label="Prior against posterior",
        hint="A posterior that is as wide as its prior has learned little from the data.",
        draw_chart=lambda results, branch, width: plot.prior_posterior(
            results, branch, width=width
        ),
    ),
}
