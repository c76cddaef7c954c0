"""The tab that offers the results as file downloads, a methods paragraph and a script."""

import io
import re
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, TypeAlias

import ipywidgets as w

import mpt_nb as mpt
from mpt_nb import plot
from mpt_nb.storage.output_directory import RUN_FILE
from mpt_nb.storage.spreadsheets import serialize_csv, serialize_excel
from mpt_nb.widgets.controls.download import DownloadButton
from mpt_nb.widgets.controls.markup import format_note_html
from mpt_nb.widgets.controls.widget_utils import create_row
from mpt_nb.widgets.tabs.base import ChangeCallback, RenderContext, Tab, TabContent

_NamedFile: TypeAlias = tuple[str, bytes]  # the file's name and its content


class ExportTab(Tab):
    """The download buttons, above the methods text or the script.

    Attributes:
        contrasts: The contrast expressions that the report includes.
        downloads: The download buttons by label.
    """

    title = "Export"

    def __init__(self, on_change: ChangeCallback) -> None:
        super().__init__(on_change)
        self.contrasts: list[str] = []
        self._context: RenderContext
        self._error_message = w.HTML()
        result_buttons = self._create_buttons(
            {
                "Report": self._build_report_file,
                "Tables as Excel": self._build_excel_file,
                "Tables as CSV": self._build_csv_archive,
                "The whole run": self._build_run_file,
            }
        )
        chart_buttons = self._create_buttons(
            {
                "Chart as SVG": partial(self._build_chart_file, "svg"),
                "Chart as PNG": partial(self._build_chart_file, "png"),
            }
        )
        self.downloads = result_buttons | chart_buttons
        self.show_code = w.ToggleButton(description="Show code")
        self.show_code.observe(on_change, "value")
        self.chart = self.add_dropdown("Chart")
        self._result_row = create_row(*result_buttons.values(), self.show_code)
        self._chart_row = create_row(self.chart, *chart_buttons.values())
        # `view` stays hidden, but `Explorer.close` closes only the explorer's descendants.
        self.controls.children = [self.view, self._result_row, self._chart_row, self._error_message]
        self.controls.add_class("mpt-export")

    def build_content(self, context: RenderContext) -> TabContent:
        self._context = context
        self.uses_one_universe = False
        self._error_message.value = ""
        self.select_option(self.chart, list(reversed(context.charts)))
        self.use_control(self._result_row)
        self.use_control(self._error_message)
        if context.charts:
            self.use_control(self._chart_row)
        if self.show_code.value:
            headline = "This code gives the same numbers, in any notebook."
            return TabContent([headline], code=mpt.code(context.all_results))
        headline = "Take the results with you. Every chart that you have looked at is on offer."
        methods_paragraph, *references = mpt.methods(context.all_results).split("\n\n")
        paragraphs = {
            "A methods paragraph (click to select it)": [methods_paragraph],
            "Its references": references,
        }
        return TabContent([headline], paragraphs=paragraphs)

    def _create_buttons(
        self, builders: dict[str, Callable[[], _NamedFile]]
    ) -> dict[str, DownloadButton]:
        return {
            label: DownloadButton(label, build_file, self._show_error)
            for label, build_file in builders.items()
        }

    def _show_error(self, message: str) -> None:
        self._error_message.value = format_note_html(message, "problem")

    def _build_report_file(self) -> _NamedFile:
        # Deferred, because the explorer opens without the analyses that the report imports.
        from mpt_nb.reporting.html_report import build_sections, render_report

        results = self._context.all_results
        html = render_report(results, build_sections(results, self.contrasts))
        return "report.html", html.encode()

    def _build_excel_file(self) -> _NamedFile:
        return "tables.xlsx", serialize_excel(self._context.all_results.tables)

    def _build_csv_archive(self) -> _NamedFile:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, table in self._context.all_results.tables.items():
                if len(table):
                    archive.writestr(f"{name}.csv", serialize_csv(table))
        return "tables.zip", buffer.getvalue()

    def _build_run_file(self) -> _NamedFile:
        with TemporaryDirectory() as temporary_directory:
            path = Path(temporary_directory) / RUN_FILE
            mpt.save(self._context.all_results, path)
            return path.name, path.read_bytes()

    def _build_chart_file(self, image_format: Literal["svg", "png"]) -> _NamedFile:
        stem = re.sub(r"\W+", "-", self.chart.value.lower())
        chart = self._context.charts[self.chart.value]
        return f"{stem}.{image_format}", plot.picture(chart, image_format)
