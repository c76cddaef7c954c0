"""The profile plot: estimates across the levels of a within-subject factor."""

from collections.abc import Mapping, Sequence

import altair as alt
import pandas as pd

from mpt_nb.branches.registry import Branch
from mpt_nb.models.model import Model
from mpt_nb.plot.chart_data import get_branch_labels
from mpt_nb.plot.facets import PanelGrid
from mpt_nb.plot.guides import build_probability_axis
from mpt_nb.plot.legend import BranchEncodings

# Sizes are in pixels.
_PANEL_HEIGHT = 170
_PREFERRED_PANEL_WIDTH = 260
_BRANCH_WIDTH, _LEVEL_PADDING, _MIN_LEVEL_WIDTH = 4, 8, 30
_MIN_LABEL_WIDTH = 24


def build_profile_plot(
    rows: pd.DataFrame,
    model: Model,
    branches: Sequence[Branch],
    *,
    y_title: str,
    tooltip: Mapping[str, str],
    width: int,
) -> alt.FacetChart:
    """Plot `rows` with the factor of `model` that has the most levels on each panel's x axis.

    `rows` and `tooltip` are as in `build_forest_plot`. A parameter that several levels share is
    drawn at each of them.
    """
    factor_index, factor = max(enumerate(model.factors), key=lambda pair: len(pair[1].levels))
    rows = _expand_to_cells(rows, model, factor_index)
    level_width = max(_BRANCH_WIDTH * len(branches) + _LEVEL_PADDING, _MIN_LEVEL_WIDTH)
    min_panel_width = len(factor.levels) * level_width
    grid = PanelGrid(
        rows.assign(branch=get_branch_labels(rows.branch)),
        width,
        min_panel_width=min_panel_width,
        max_panel_width=max(2 * min_panel_width, _PREFERRED_PANEL_WIDTH),
    )
    encodings = BranchEncodings(
        branches,
        all_converged=all(rows.converged),
        tooltip={**tooltip, "Parameter": "parameter", "Level": "level"},
    )
    label_width = max(grid.panel_width / len(factor.levels), _MIN_LABEL_WIDTH)
    base = alt.Chart().encode(
        x=alt.X(
            "level:N",
            scale=alt.Scale(domain=list(factor.levels), paddingInner=0.3, paddingOuter=0.15),
            axis=alt.Axis(title=None, labelAngle=0, labelLimit=label_width),
        ),
        xOffset=alt.XOffset("branch:N", scale=alt.Scale(domain=encodings.labels)),
        **encodings.common_channels,
    )
    y = alt.Y("x:Q", scale=alt.Scale(domain=[0, 1]), axis=build_probability_axis())
    layers = [
        base.mark_rule(strokeWidth=1.5)
        .encode(y="lower:Q", y2="upper:Q", **encodings.rule_channels)
        .add_params(encodings.selection),
        base.mark_line(strokeWidth=1, strokeOpacity=0.35, aria=False).encode(
            y=y, color=encodings.color
        ),
        base.mark_point(filled=True, size=36, strokeWidth=1).encode(
            y=y, **encodings.point_channels
        ),
    ]
    return grid.build_chart(
        layers, panel_height=_PANEL_HEIGHT, x_title=factor.name, y_title=y_title
    )


def _expand_to_cells(rows: pd.DataFrame, model: Model, factor_index: int) -> pd.DataFrame:
    """Repeat each of `rows` for every design cell of `model` that uses its parameter.

    In the result, `panel` is the parameter's name without levels, `level` is the level of factor
    `factor_index`, and `block` includes the levels of the other factors.
    """
    other_factors = {
        index: factor.name for index, factor in enumerate(model.factors) if index != factor_index
    }
    base_names = dict.fromkeys(key.name for key in model.places.values())
    cell_parameters = pd.DataFrame(
        {
            "parameter": model.meanings[name, cell],
            "panel": name,
            "level": cell[factor_index],
            "other_levels": ", ".join(
                f"{factor_name} {cell[index]}" for index, factor_name in other_factors.items()
            ),
        }
        for name in base_names
        for cell in model.cells
    )
    rows = cell_parameters.merge(
        rows.rename(columns={"panel": "parameter"}).rename_axis("order").reset_index()
    )
    rows = rows.assign(
        block=[
            ", ".join(filter(None, parts))
            for parts in zip(rows.block, rows.other_levels, strict=True)
        ],
        order=rows.groupby("block").order.transform("min"),
    )
    return rows.sort_values("order", kind="stable").drop(columns=["order", "other_levels"])
