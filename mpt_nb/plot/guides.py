"""Axes, headers, tooltips and reference lines that several charts share."""

from collections.abc import Mapping
from typing import Any

import altair as alt

from mpt_nb.plot.theme import FOREGROUND_COLOR

_STRIP_LEADING_ZERO_EXPRESSION = "replace(datum.label, regexp('^([-−]?)0[.]'), '$1.')"


def build_probability_axis(tick_count: int = 5, **axis_options: Any) -> alt.Axis:
    """Return an axis whose labels have no leading zero. `axis_options` go to `alt.Axis`."""
    defaults: dict[str, Any] = {
        "title": None,
        "labelFlush": False,
        "labelSeparation": 4,
        "format": "~f",
    }
    return alt.Axis(
        tickCount=tick_count, labelExpr=_STRIP_LEADING_ZERO_EXPRESSION, **defaults | axis_options
    )


def build_bold_header() -> alt.Header:
    """Return a facet header with bold labels and no title."""
    return alt.Header(
        title=None, labelColor=FOREGROUND_COLOR, labelFontSize=12, labelFontWeight="bold"
    )


def build_tooltips(columns_by_title: Mapping[str, str]) -> list[alt.Tooltip]:
    return [alt.Tooltip(f"{column}:N", title=title) for title, column in columns_by_title.items()]


def build_guide_layer() -> alt.Chart:
    """Return a layer that draws its mark once per panel: for the row whose `first` is true."""
    return alt.Chart().transform_filter("datum.first")


def build_reference_line(opacity: float, layer: alt.Chart | None = None) -> alt.Chart:
    """Return a dashed rule without a position, on `layer` or else on `build_guide_layer()`."""
    layer = build_guide_layer() if layer is None else layer
    return layer.mark_rule(color=FOREGROUND_COLOR, opacity=opacity, strokeDash=[4, 3], aria=False)
