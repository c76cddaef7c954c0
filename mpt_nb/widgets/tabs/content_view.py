"""The widget that displays a `TabContent`: its summary, its chart and its tables."""

from collections.abc import Callable
from html import escape

import ipywidgets as w

from mpt_nb.errors import InputError
from mpt_nb.utils.html_table import render_html_table
from mpt_nb.widgets.controls.chart import ChartView
from mpt_nb.widgets.controls.markup import format_note_html
from mpt_nb.widgets.controls.widget_utils import add_classes
from mpt_nb.widgets.tabs.base import TabContent

_CHART_MARGIN = 24  # pixels
_MAX_TABLE_ROWS = 300


class ContentView(w.VBox):
    """A column of three widgets: `sentences`, `chart`, and `details` for tables, text and code."""

    def __init__(self) -> None:
        self.sentences = w.HTML()
        self.chart = add_classes(ChartView(), "mpt-chart")
        self.details = add_classes(w.HTML(), "mpt-preview")
        super().__init__([self.sentences, self.chart, self.details])
        self.add_class("mpt-column")

    def render_content(self, build_content: Callable[[int], TabContent]) -> None:
        """Display the result of `build_content`, or the message of the exception that it raises.

        `build_content` takes the width available for a chart, in pixels.
        """
        try:
            content = build_content(self.chart.width - _CHART_MARGIN)
            self.chart.set_chart(content.chart)
        except Exception as error:
            # A failing chart must not abort a run, and a callback's traceback is not displayed.
            is_input_error = isinstance(error, InputError)
            message = str(error) if is_input_error else f"This could not be drawn: {error!r}"
            self.sentences.value = format_note_html(message, "problem")
            self.details.value = ""
            self.chart.set_chart(None)
            return
        self.sentences.value = _render_summary(content)
        self.details.value = _render_details(content)


def _render_summary(content: TabContent) -> str:
    headline, *sentences = map(escape, content.summary)
    body = ("<br>" if content.has_line_breaks else " ").join(sentences)
    css_class = "mpt-prose" if content.chart is None else "mpt-details"
    return f'<div class="mpt-headline">{headline}</div><div class="{css_class}">{body}</div>'


def _render_details(content: TabContent) -> str:
    """Return the HTML of the tables, paragraphs and code of `content`."""
    blocks = {
        caption: render_html_table(table, _MAX_TABLE_ROWS)
        for caption, table in content.tables.items()
    }
    for caption, paragraphs in content.paragraphs.items():
        body = "".join(f"<p>{escape(paragraph)}</p>" for paragraph in paragraphs)
        blocks[caption] = f'<div class="mpt-copy">{body}</div>'
    html = "".join(
        f'<div class="mpt-caption">{escape(caption)}</div>{block}'
        for caption, block in blocks.items()
    )
    if content.code:
        html += f'<pre class="mpt-code">{escape(content.code)}</pre>'
    return html
