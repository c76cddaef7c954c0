"""The color and shape of each branch, and the legend in which a click highlights a branch."""

from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt

from mpt_nb.branches.registry import Branch
from mpt_nb.plot.guides import build_tooltips
from mpt_nb.plot.rendering import InteractionHint
from mpt_nb.plot.theme import FRAMEWORK_SHAPES, POOLING_STYLES

_HIGHLIGHT_HINT = "Click a name to highlight its branch."
_CONVERGENCE_WARNING = "⚠ Hollow and dashed: NOT CONVERGED, so do not rely on it."
_DIMMED_OPACITY = 0.15


class BranchEncodings:
    """Encodings for data with a branch's label in the column `branch`, and a column `converged`.

    Args:
        all_converged: If false, the legend explains the marks of unconverged fits.
        tooltip: Maps tooltip titles to further columns.
        legend_columns: The number of columns in the legend, or None for no legend.

    Attributes:
        selection: The highlighted branch. The legend responds to clicks only if this is added to
            the first layer that has a legend.
        common_channels: The encodings for every mark.
        rule_channels: The further encodings for intervals.
        point_channels: The further encodings for points.
    """

    def __init__(
        self,
        branches: Sequence[Branch],
        *,
        all_converged: bool,
        tooltip: Mapping[str, str],
        legend_columns: int | None = 5,
    ) -> None:
        self.labels = [branch.label for branch in branches]
        colors = [POOLING_STYLES[branch.pooling].color for branch in branches]
        shapes = [FRAMEWORK_SHAPES[branch.framework] for branch in branches]
        color_scale = alt.Scale(domain=self.labels, range=colors)
        shape_scale = alt.Scale(domain=self.labels, range=shapes)
        legend = None
        if legend_columns is not None:
            legend = alt.Legend(
                title=[_describe_encodings(branches), _build_legend_hint(all_converged)],
                columns=legend_columns,
                direction="vertical",
                symbolSize=70,
                offset=22,
            )
        self.selection = alt.selection_point(name="highlight", fields=["branch"], bind="legend")
        self.color = alt.Color("branch:N", scale=color_scale, legend=legend)
        opacity = alt.when(self.selection).then(alt.value(1)).otherwise(alt.value(_DIMMED_OPACITY))
        self.common_channels: dict[str, Any] = {
            "opacity": opacity,
            "tooltip": build_tooltips({"Branch": "branch", **tooltip}),
        }
        self.rule_channels: dict[str, Any] = {
            "color": self.color,
            "strokeDash": _encode_convergence([1, 0], [2, 2]),
        }
        self.point_channels: dict[str, Any] = {
            "color": self.color,
            "stroke": alt.Stroke("branch:N", scale=color_scale, legend=legend),
            "shape": alt.Shape("branch:N", scale=shape_scale, legend=legend),
            "fillOpacity": _encode_convergence(1, 0),
        }


def _encode_convergence(converged_value: object, unconverged_value: object) -> Any:
    condition = alt.when("datum.converged").then(alt.value(converged_value))
    return condition.otherwise(alt.value(unconverged_value))


def _describe_encodings(branches: Sequence[Branch]) -> str:
    """Return two sentences that explain the colors and the shapes of `branches`."""
    styles = dict.fromkeys(POOLING_STYLES[branch.pooling] for branch in branches)
    frameworks = dict.fromkeys(branch.framework for branch in branches)
    descriptions = [
        ", ".join(f"{style.color_name}: {style.word} pooling" for style in styles),
        ", ".join(f"{FRAMEWORK_SHAPES[framework]}: {framework}" for framework in frameworks),
    ]
    return " ".join(f"{text[0].upper()}{text[1:]}." for text in descriptions)


def _build_legend_hint(all_converged: bool) -> InteractionHint:
    if all_converged:
        return InteractionHint(_HIGHLIGHT_HINT)
    return InteractionHint(
        f"{_HIGHLIGHT_HINT} {_CONVERGENCE_WARNING}", static_text=_CONVERGENCE_WARNING
    )
