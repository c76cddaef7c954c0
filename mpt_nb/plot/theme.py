"""Colors, shapes and the Vega-Lite configuration of all charts. This module needs no Altair."""

from typing import Any, NamedTuple

from mpt_nb.summaries.selection import POOLING_WORDS

DEFAULT_WIDTH = 800  # pixels

# An SVG inherits this color from the page, so text is legible in both light and dark themes.
FOREGROUND_COLOR = "currentColor"
NEUTRAL_COLOR = "#888"
HIGHLIGHT_COLOR = "#D81B60"
# The hues of Okabe and Ito (2008), at a lightness with a 3:1 contrast on white and on near-black.
BLUE, ORANGE, GREEN = "#2B7FD9", "#D97400", "#009E73"
# For series other than branches: parameters, chains and trial counts.
SERIES_COLORS = [BLUE, ORANGE, "#CC79A7", GREEN, "#56B4E9", "#B8A000", "#888888", "#8E5BD9"]


class PoolingStyle(NamedTuple):
    """The presentation of the branches with one type of pooling."""

    word: str  # precedes "pooling" in text
    color_name: str
    color: str


POOLING_STYLES = {
    "complete": PoolingStyle(POOLING_WORDS["complete"], "orange", ORANGE),
    "none": PoolingStyle(POOLING_WORDS["none"], "blue", BLUE),
    "partial": PoolingStyle(POOLING_WORDS["partial"], "green", GREEN),
}
FRAMEWORK_SHAPES = {"maximum likelihood": "circle", "Bayesian": "diamond"}

VEGA_LITE_CONFIG: dict[str, Any] = {
    "font": "Helvetica, Arial, sans-serif",
    "view": {"stroke": None},
    "axis": {
        "labelColor": FOREGROUND_COLOR,
        "labelFontSize": 11,
        "titleColor": FOREGROUND_COLOR,
        "domain": False,
        "ticks": False,
        "labelPadding": 5,
        "gridColor": NEUTRAL_COLOR,
        "gridOpacity": 0.25,
    },
    "header": {"titleColor": FOREGROUND_COLOR, "titleFontSize": 12, "titleFontWeight": "normal"},
    "legend": {
        "labelColor": FOREGROUND_COLOR,
        "labelFontSize": 11,
        "labelLimit": 240,
        "titleColor": FOREGROUND_COLOR,
        "titleFontSize": 11,
        "titleFontWeight": "normal",
        "titleLimit": 900,
        "orient": "top",
    },
    "title": {
        "color": FOREGROUND_COLOR,
        "subtitleColor": FOREGROUND_COLOR,
        "anchor": "start",
        "fontSize": 13,
    },
}
