"""The self-contained HTML report. Its markup is in `templates/report.html`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from mpt_nb import plot
from mpt_nb.analysis.agreement import agreement
from mpt_nb.analysis.contrasts import contrast
from mpt_nb.analysis.robustness import verdict
from mpt_nb.branches.table_schemas import SCHEMAS
from mpt_nb.errors import InputError
from mpt_nb.reporting.methods_text import methods
from mpt_nb.reporting.views import VIEWS, AgreementView
from mpt_nb.results.results import Results, validate_results
from mpt_nb.summaries.selection import select_first_universe
from mpt_nb.utils.arguments import ensure_list
from mpt_nb.utils.atomic_write import open_atomic
from mpt_nb.utils.html_table import render_html_table
from mpt_nb.utils.text_io import FilePath

if TYPE_CHECKING:
    from mpt_nb.plot.offline_chart import OfflineChart

CONTRAST_NAME_PREFIX = "contrast_"
_CHART_WIDTH = 900  # pixels


@dataclass(kw_only=True)
class ReportSection:
    """One section of the report. `name` is the stem of the chart's exported image files."""

    name: str
    title: str
    summary: list[str]
    chart: "OfflineChart"
    table: pd.DataFrame

    @cached_property
    def svg(self) -> str:
        return plot.picture(self.chart, "svg").decode()


def report(results: Results, path: FilePath, contrasts: str | Sequence[str] = ()) -> None:
    """Write the charts, the tables and a methods paragraph to `path`, as one HTML page.

    The page needs no network, and contains no participant's counts. Each expression in
    `contrasts` adds its specification curve.
    """
    html = render_report(results, build_sections(results, contrasts))
    with open_atomic(path) as file:
        file.write(html.encode())


def build_sections(results: Results, contrasts: str | Sequence[str]) -> list[ReportSection]:
    """Return a section per contrast and condition, then one per view with a `report_title`.

    The charts of `contrasts` cover every universe, and the other charts only the first one.
    """
    validate_results(results)
    return [*_iter_contrast_sections(results, contrasts), *_iter_view_sections(results)]


def render_report(results: Results, sections: Sequence[ReportSection]) -> str:
    """Return the HTML page with `sections` and the further tables and methods of `results`."""
    import jinja2  # deferred, because the explorer and the command line start without it

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mpt_nb.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["html_table"] = render_html_table
    further_tables = {
        schema.report_title: getattr(results, name)
        for name, schema in SCHEMAS.items()
        if schema.report_title is not None
    }
    methods_paragraph, *references = methods(results).split("\n\n")
    return environment.get_template("report.html").render(
        sections=sections,
        further_tables={title: table for title, table in further_tables.items() if len(table)},
        methods_paragraph=methods_paragraph,
        references=references,
        equations=results.model.text,
        versions=[f"{package} {version}" for package, version in results.versions.items()],
    )


def _iter_contrast_sections(
    results: Results, contrasts: str | Sequence[str]
) -> Iterator[ReportSection]:
    contrast_keys = [
        (expression, condition)
        for expression in ensure_list(contrasts)
        for condition in contrast(results, expression).condition.unique()
    ]
    for number, (expression, condition) in enumerate(contrast_keys, 1):
        contrast_verdict = verdict(results, expression, condition)
        yield ReportSection(
            name=f"{CONTRAST_NAME_PREFIX}{number}",
            title=expression if condition == "all" else f"{expression} in {condition}",
            summary=contrast_verdict.sentences,
            chart=plot.verdict_curve(contrast_verdict, results, _CHART_WIDTH),
            table=contrast_verdict.table,
        )


def _iter_view_sections(results: Results) -> Iterator[ReportSection]:
    universe_results, choices = select_first_universe(results)
    first_universe_note, all_universes_note = [], []
    if choices:
        first_universe_note = [f"This is the first universe ({choices})."]
        all_universes_note = ["This covers every universe, and the chart shows the first."]
    for name, view in VIEWS.items():
        if view.report_title is None:
            continue
        if isinstance(view, AgreementView):
            with suppress(InputError):  # raised with fewer than two converged branches
                branch_agreement = agreement(universe_results)
                yield ReportSection(
                    name=name,
                    title=view.report_title,
                    summary=view.summarize(branch_agreement) + first_universe_note,
                    chart=view.draw_chart(branch_agreement, _CHART_WIDTH),
                    table=view.get_table(branch_agreement),
                )
            continue
        if view.summarizes_all_universes:
            summarized_results, note = results, all_universes_note
        else:
            summarized_results, note = universe_results, first_universe_note
        if not view.get_table(summarized_results).empty:
            yield ReportSection(
                name=name,
                title=view.report_title,
                summary=view.summarize(summarized_results) + note,
                chart=view.draw_chart(results, _CHART_WIDTH),
                table=view.get_table(results),
            )
