"""The forest plot that most charts use: a grid of panels with one line per branch."""

from collections.abc import Mapping, Sequence
from textwrap import wrap
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from mpt_nb.branches.registry import Branch
from mpt_nb.plot.chart_data import get_branch_labels
from mpt_nb.plot.facets import (
    COLUMN_GAP,
    assign_grid_positions,
    build_column_facet,
    build_facet_grid,
    build_heading,
    build_panel_background,
    build_panel_title,
    build_row_facet,
)
from mpt_nb.plot.guides import build_guide_layer, build_probability_axis, build_reference_line
from mpt_nb.plot.legend import BranchEncodings
from mpt_nb.plot.theme import FOREGROUND_COLOR

# Sizes are in pixels.
_LINE_HEIGHT = 14
_ROW_GAP = 46
_BRANCH_LABEL_WIDTH = 170
_MIN_PANEL_WIDTH, _MAX_PANEL_WIDTH = 100, 380
_NARROW_PANEL_WIDTH = 200  # narrower panels get fewer ticks
_TEXT_OFFSET = 8
# Positions of a point's text, as fractions of the axis range.
_MISSING_POINT_POSITION, _TEXT_FLIP_POSITION, _REFERENCE_CLEARANCE = 0.05, 0.6, 0.15
_HEADING_LINE_LENGTH = 25  # characters
_MAX_ROWS_WITH_BOTTOM_TITLE = 3
_COLUMN_DEFAULTS: dict[str, Any] = {
    "lower": np.nan,
    "upper": np.nan,
    "reference": np.nan,
    "text": "",
}


def build_forest_plot(
    rows: pd.DataFrame,
    branches: Sequence[Branch],
    *,
    x_title: str,
    tooltip: Mapping[str, str],
    width: int,
    block_selection: alt.Parameter | None = None,
) -> alt.FacetChart:
    """Plot `rows` with a block of panels for each condition or pair of conditions.

    Args:
        rows: Requires the columns `branch`, `block`, `panel`, `x` and `converged`, and the panel's
            axis range in `start` and `end`. Optional columns are an interval (`lower`, `upper`),
            a `reference` line, and a `text` that is displayed beside the point, or instead of it
            if `x` is missing. Blocks and panels keep their order.
        tooltip: Maps tooltip titles to further columns.
        block_selection: Shows only the selected block. Its field is `number`, the block's index.
    """
    available_width = width - _BRANCH_LABEL_WIDTH + COLUMN_GAP
    defaults = {name: value for name, value in _COLUMN_DEFAULTS.items() if name not in rows}
    rows = _assign_text_positions(rows.assign(branch=get_branch_labels(rows.branch), **defaults))
    rows = assign_grid_positions(rows, available_width // (_MIN_PANEL_WIDTH + COLUMN_GAP))
    headings = {
        block: wrap(
            block, _HEADING_LINE_LENGTH, max_lines=2, placeholder="…", break_on_hyphens=False
        )
        for block in rows.block.unique()
    }
    rows = rows.assign(heading=rows.block.map(headings))
    column_width = available_width / rows.column.nunique()
    panel_width = int(np.clip(column_width - COLUMN_GAP, _MIN_PANEL_WIDTH, _MAX_PANEL_WIDTH))
    encodings = BranchEncodings(branches, all_converged=all(rows.converged), tooltip=tooltip)
    panel = alt.LayerChart(
        layer=_build_guide_layers(panel_width) + _build_branch_layers(encodings, panel_width),
        width=panel_width,
        height=_LINE_HEIGHT * len(branches),
    )
    # Below a tall chart, the axis title would be outside the viewport.
    is_tall = block_selection is None and rows.row.nunique() > _MAX_ROWS_WITH_BOTTOM_TITLE
    grid = build_facet_grid(
        panel,
        rows,
        row_facet=build_row_facet("row" if block_selection is None else "line"),
        column_facet=build_column_facet(x_title, "top" if is_tall else "bottom"),
        spacing={"row": _ROW_GAP, "column": COLUMN_GAP},
    ).resolve_scale(x="independent")
    return grid if block_selection is None else grid.transform_filter(block_selection)


def _assign_text_positions(rows: pd.DataFrame) -> pd.DataFrame:
    """Return `rows` with the anchor `at` and the pixel offset `dx` of each text.

    The text is on the side of its point that has more space, and beyond a reference line that it
    would otherwise overlap.
    """
    span = rows.end - rows.start
    anchor = rows.x.fillna(rows.start + _MISSING_POINT_POSITION * span)
    direction = np.where(anchor > rows.start + _TEXT_FLIP_POSITION * span, -1, 1)
    overlaps = ((rows.reference - anchor) * direction / span).between(0, _REFERENCE_CLEARANCE)
    return rows.assign(at=anchor.mask(overlaps, rows.reference), dx=_TEXT_OFFSET * direction)


def _build_guide_layers(panel_width: int) -> list[alt.Chart]:
    """Return a panel's background with the x axis, its reference line and its headings."""
    x = alt.X(
        "start:Q",
        scale=alt.Scale(zero=False, nice=False),
        axis=build_probability_axis(3 if panel_width < _NARROW_PANEL_WIDTH else 5),
    )
    block_heading = build_heading(
        build_guide_layer().transform_filter("datum.column == 0"),
        x=-8,
        dy=alt.ExprRef(f"{_LINE_HEIGHT} - {_LINE_HEIGHT} * length(datum.heading)"),
        align="right",
    )
    return [
        build_panel_background().encode(x=x, x2="end:Q"),
        build_reference_line(opacity=0.45).encode(x="reference:Q"),
        build_panel_title("panel", panel_width, COLUMN_GAP),
        block_heading.encode(text="heading:N", tooltip="block:N"),
    ]


def _build_branch_layers(encodings: BranchEncodings, panel_width: int) -> list[alt.Chart]:
    """Return the layers for each branch's interval, point and text."""
    y = alt.Y(
        "branch:N",
        scale=alt.Scale(domain=encodings.labels),
        axis=alt.Axis(title=None, labelPadding=8),
    )
    base = alt.Chart().encode(y=y, **encodings.common_channels)
    return [
        base.mark_rule(strokeWidth=2)
        .encode(x="lower:Q", x2="upper:Q", **encodings.rule_channels)
        .add_params(encodings.selection),
        base.mark_point(filled=True, size=70, strokeWidth=1.5).encode(
            x="x:Q", **encodings.point_channels
        ),
        base.transform_filter("datum.text")
        .mark_text(
            color=FOREGROUND_COLOR,
            fontSize=11,
            limit=panel_width - 10,
            align=alt.ExprRef("datum.dx < 0 ? 'right' : 'left'"),
            dx=alt.ExprRef("datum.dx"),
        )
        .encode(x="at:Q", text="text:N"),
    ]
