"""Faceted grids of panels, and the Vega-Lite workarounds that they need.

A grid has a block of panels for each value of the column `block`, such as a condition, and in each
block a panel for each value of the column `panel`, such as a parameter. Vega-Lite misplaces the
cells of a sparse grid that has a sort order, so the facet fields are integer indices, the header
labels are hidden, and each panel draws its own title.

User-defined names occur only as values in the data, never as field names or in expressions, so
Vega does not interpret dots, brackets or quotes in them.
"""

from collections.abc import Sequence
from math import ceil
from typing import Any, Literal

import altair as alt
import numpy as np
import pandas as pd

from mpt_nb.plot.chart_data import to_inline_data
from mpt_nb.plot.guides import build_guide_layer
from mpt_nb.plot.theme import FOREGROUND_COLOR, NEUTRAL_COLOR

# Sizes are in pixels.
COLUMN_GAP = 22
_ROW_GAP = 48
_Y_AXIS_WIDTH = 70
_MIN_PANEL_WIDTH = 60


def assign_grid_positions(rows: pd.DataFrame, max_columns: int) -> pd.DataFrame:
    """Return `rows` with the grid position of each row's panel, in order of first occurrence.

    A block of more than `max_columns` panels wraps into lines of similar length. The added columns
    are `number` (the block's index), `line` (within the block), `row` and `column` (in the grid),
    and `first`, which is true for one row of each panel.
    """
    block_index, _ = rows.block.factorize()
    panel_index, panel_names = rows.panel.factorize()
    line_count = ceil(len(panel_names) / max(max_columns, 1))
    line_index, column_index = np.divmod(panel_index, ceil(len(panel_names) / line_count))
    return rows.assign(
        number=block_index,
        line=line_index,
        row=block_index * line_count + line_index,
        column=column_index,
        first=~rows.duplicated(["block", "panel"]),
    )


def build_panel_background(opacity: float = 0.08, **mark_options: Any) -> alt.Chart:
    """Return the background rectangle of a panel, which must be its first layer."""
    background = build_guide_layer().mark_rect(
        color=NEUTRAL_COLOR, opacity=opacity, aria=False, **mark_options
    )
    # Altair cannot concatenate a faceted chart with another unless its first layer has a name.
    return background.properties(name="panel")


def build_heading(layer: alt.Chart, **mark_options: Any) -> alt.Chart:
    """Return `layer` with a bold text mark just above the panel."""
    return layer.mark_text(
        y=-4,
        color=FOREGROUND_COLOR,
        fontWeight="bold",
        fontSize=12,
        baseline="bottom",
        **mark_options,
    )


def build_panel_title(column: str, panel_width: int, column_gap: int) -> alt.Chart:
    """Return a layer that centers the text of `column` above each panel, truncated to fit."""
    title = build_heading(
        build_guide_layer(), x=panel_width / 2, limit=panel_width + column_gap - 6
    )
    return title.encode(text=f"{column}:N", tooltip=f"{column}:N")


def build_row_facet(column: str, title: str | None = None, **header_options: Any) -> alt.Row:
    """Return a row facet on the index `column`, with `title` and without labels."""
    return alt.Row(f"{column}:O", header=alt.Header(labels=False, title=title, **header_options))


def build_column_facet(title: str, orientation: Literal["top", "bottom"] = "bottom") -> alt.Column:
    """Return a column facet without labels, whose `title` serves as the title of all x axes."""
    header = alt.Header(labels=False, title=title, titleOrient=orientation, titlePadding=24)
    return alt.Column("column:O", header=header)


def build_facet_grid(
    panel: alt.LayerChart,
    rows: pd.DataFrame,
    *,
    row_facet: alt.Row,
    column_facet: alt.Column,
    spacing: int | dict[str, int],
) -> alt.FacetChart:
    """Repeat `panel` for each cell of `row_facet` by `column_facet` in the data `rows`."""
    return panel.facet(
        data=to_inline_data(rows),
        row=row_facet,
        column=column_facet,
        # Otherwise text outside a panel would push the axis labels away from the panel.
        bounds="flush",
        spacing=spacing,
    )


class PanelGrid:
    """A grid of titled panels that fits into `width` pixels.

    Args:
        rows: The chart data, with the columns `block` and `panel`.
        min_panel_width: Panels wrap into further lines if they would be narrower than this.

    Attributes:
        rows: The chart data, with the grid positions and each panel's `title`.
    """

    def __init__(
        self,
        rows: pd.DataFrame,
        width: int,
        *,
        min_panel_width: int,
        max_panel_width: int = 360,
        column_gap: int = COLUMN_GAP,
    ) -> None:
        self._column_gap = column_gap
        available_width = width - _Y_AXIS_WIDTH + column_gap
        titles = rows.panel.where(rows.block == "", rows.panel + ", " + rows.block)
        self.rows = assign_grid_positions(
            rows.assign(title=titles), available_width // (min_panel_width + column_gap)
        )
        column_width = available_width / self.rows.column.nunique()
        self.panel_width = int(
            np.clip(column_width - column_gap, _MIN_PANEL_WIDTH, max_panel_width)
        )

    def build_chart(
        self,
        layers: Sequence[alt.Chart],
        *,
        panel_height: int,
        x_title: str,
        y_title: str | None = None,
        independent_scales: Sequence[Literal["x", "y"]] = (),
    ) -> alt.FacetChart:
        """Draw `layers` in every panel. Panels share the scales not in `independent_scales`."""
        panel = alt.LayerChart(
            layer=[
                build_panel_background(x=0, x2=self.panel_width, y=0, y2=panel_height),
                build_panel_title("title", self.panel_width, self._column_gap),
                *layers,
            ],
            width=self.panel_width,
            height=panel_height,
        )
        # A wider gap holds the labels of each panel's y axis, which the title must clear too.
        y_title_padding = 30 if self._column_gap > COLUMN_GAP else 6
        grid = build_facet_grid(
            panel,
            self.rows.drop(columns=["number", "line"]),
            row_facet=build_row_facet("row", y_title, titlePadding=y_title_padding),
            column_facet=build_column_facet(x_title),
            spacing={"row": _ROW_GAP, "column": self._column_gap},
        )
        resolution: dict[str, Any] = dict.fromkeys(independent_scales, "independent")
        return grid.resolve_scale(**resolution).resolve_axis(x="independent")
