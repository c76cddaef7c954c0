"""A compact overview of the verdicts on many pairs of conditions or levels."""

from collections.abc import Mapping, Sequence
from math import ceil

import altair as alt
import pandas as pd

from mpt_nb.analysis.conclusions import Finding
from mpt_nb.plot.chart_data import to_inline_data
from mpt_nb.plot.guides import build_bold_header
from mpt_nb.plot.rendering import InteractionHint
from mpt_nb.plot.theme import FOREGROUND_COLOR, NEUTRAL_COLOR
from mpt_nb.summaries.differences import DifferenceVerdict, describe_difference

_MAX_TABLE_ROWS = 15
# Sizes are in pixels.
_CHARACTER_WIDTH, _COLUMN_PADDING, _MIN_COLUMN_WIDTH, _TABLE_LABEL_WIDTH = 6.5, 8, 34, 260
_MATRIX_CELL_SIZE, _MATRIX_GAP, _MATRIX_LABEL_WIDTH = 11, 12, 130
# The keys are the finding and the sign of the difference.
_SYMBOLS = {
    (Finding.FOUND, 1): "▲",
    (Finding.FOUND, -1): "▼",
    (Finding.MIXED, 1): "△",
    (Finding.MIXED, -1): "▽",
    (Finding.BORDERLINE, 1): "△",
    (Finding.BORDERLINE, -1): "▽",
    (Finding.BORDERLINE, 0): "◇",
    (Finding.OPPOSITE, 0): "◇",
    (Finding.ABSENT, 0): "·",
}
_TITLE_TEMPLATE = (
    "▲ ▼  The {subject} is higher or lower.   △ ▽ ◇  Borderline or disputed.   ?  No verdict."
)


def build_verdict_overview(
    verdicts: Sequence[DifferenceVerdict],
    pair_labels: Mapping[tuple[str, str], str],
    noun: str,
    width: int,
) -> tuple[alt.LayerChart | alt.FacetChart, alt.Parameter]:
    """Return a chart with a symbol for each of `verdicts`, and the selection of the clicked pair.

    Args:
        pair_labels: The label of each pair (`condition1`, `condition2`), in display order.
        noun: What is compared: "condition" or "level".
    """
    pair_indices = {pair: index for index, pair in enumerate(pair_labels)}
    cells = pd.DataFrame(
        {
            "number": pair_indices[verdict.condition1, verdict.condition2],
            "pair": pair_labels[verdict.condition1, verdict.condition2],
            "first": verdict.condition1,
            "second": verdict.condition2,
            "parameter": verdict.parameter,
            "mark": _SYMBOLS.get((verdict.conclusion.finding, verdict.conclusion.sign), "?"),
            "verdict": describe_difference([verdict]),
        }
        for verdict in verdicts
    )
    # `number` is also the block index in `build_forest_plot`, so the selection can filter that.
    selection = alt.selection_point(
        name="pair", fields=["number"], value=[{"number": 0}], toggle=False, clear=False
    )
    fill_opacity = alt.when(selection).then(alt.value(0.45)).otherwise(alt.value(0.08))
    layers = [
        alt.Chart()
        .mark_text(color=FOREGROUND_COLOR, fontSize=10, aria=False)
        .encode(text="mark:N"),
        alt.Chart()
        .mark_rect(color=NEUTRAL_COLOR, cursor="pointer")
        .encode(fillOpacity=fill_opacity, tooltip="verdict:N", description="pair:N")
        .add_params(selection),
    ]
    column_width = max(
        _CHARACTER_WIDTH * cells.parameter.str.len().max() + _COLUMN_PADDING, _MIN_COLUMN_WIDTH
    )
    table_width = column_width * cells.parameter.nunique()
    chart: alt.LayerChart | alt.FacetChart
    if len(pair_labels) <= _MAX_TABLE_ROWS and table_width <= width - _TABLE_LABEL_WIDTH:
        chart = _build_table_chart(cells, layers, list(pair_labels.values()), column_width)
        subject = "first"
    else:
        chart = _build_matrix_chart(cells, layers, list(pair_labels), width)
        subject = f"row's {noun}"
    title = alt.Title(
        _TITLE_TEMPLATE.format(subject=subject),
        subtitle=InteractionHint(f"Click a pair of {noun}s to see its branches below."),
        fontSize=11,
        fontWeight="normal",
    )
    return chart.properties(title=title), selection


def _build_table_chart(
    cells: pd.DataFrame, layers: list[alt.Chart], pair_labels: list[str], column_width: float
) -> alt.LayerChart:
    """Arrange `cells` with a row for each pair and a column for each parameter."""
    return alt.LayerChart(
        data=to_inline_data(cells), layer=layers, width=alt.Step(column_width), height=alt.Step(15)
    ).encode(
        x=alt.X(
            "parameter:N",
            sort=None,
            axis=alt.Axis(title=None, labelFontWeight="bold", labelAngle=0),
        ),
        y=alt.Y(
            "pair:N",
            scale=alt.Scale(domain=pair_labels),
            axis=alt.Axis(title=None, orient="right", labelLimit=400),
        ),
    )


def _build_matrix_chart(
    cells: pd.DataFrame, layers: list[alt.Chart], pairs: list[tuple[str, str]], width: int
) -> alt.FacetChart:
    """Arrange `cells` as a triangular matrix per parameter: `condition1` by `condition2`."""
    row_names, column_names = (list(dict.fromkeys(names)) for names in zip(*pairs, strict=True))
    axis = alt.Axis(title=None, labelFontSize=10, labelLimit=_MATRIX_LABEL_WIDTH, labelPadding=3)
    matrix = alt.LayerChart(
        # Altair cannot concatenate a faceted chart with another unless its first layer has a name.
        layer=[layers[0].properties(name="marks"), *layers[1:]],
        width=alt.Step(_MATRIX_CELL_SIZE),
        height=alt.Step(_MATRIX_CELL_SIZE),
    ).encode(
        x=alt.X("second:N", scale=alt.Scale(domain=column_names), axis=axis),
        y=alt.Y("first:N", scale=alt.Scale(domain=row_names), axis=axis),
    )
    # Vega-Lite keeps the order of a wrapped facet only if it has a field to sort by.
    parameter_index, parameters = cells.parameter.factorize()
    matrix_width = _MATRIX_CELL_SIZE * len(column_names) + _MATRIX_GAP
    max_columns = max((width - _MATRIX_LABEL_WIDTH) // matrix_width, 1)
    line_count = ceil(len(parameters) / max_columns)
    return matrix.facet(
        alt.Facet(
            "parameter:N",
            sort=alt.EncodingSortField("parameter_index", "min"),
            header=build_bold_header(),
        ),
        data=to_inline_data(cells.assign(parameter_index=parameter_index)),
        columns=ceil(len(parameters) / line_count),
        spacing=_MATRIX_GAP,
    )
