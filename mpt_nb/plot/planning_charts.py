"""Charts for planning a study: its power, and the bias of complete pooling."""

import altair as alt
import numpy as np
import pandas as pd

from mpt_nb.analysis.power_analytic import PowerCurve
from mpt_nb.plot.chart_data import to_inline_data
from mpt_nb.plot.facets import PanelGrid
from mpt_nb.plot.guides import build_probability_axis, build_reference_line, build_tooltips
from mpt_nb.plot.offline_chart import OfflineChart, compose_charts
from mpt_nb.plot.theme import BLUE, DEFAULT_WIDTH, SERIES_COLORS
from mpt_nb.utils.number_format import format_decimal

# The x axis of an analytic curve reaches this power, and this multiple of the planned size.
_MAX_PLOTTED_POWER, _PLANNED_SIZE_FACTOR = 0.99, 1.2
_MIN_NONCENTRALITY = 1e-6  # below this, the effect is treated as zero
_CURVE_POINT_COUNT = 80
_ERROR_BAR_SE_COUNT = 2
_NOMINAL_COVERAGE = 0.95
_MIN_BIAS_AXIS_LIMIT = 0.05
_Y_AXIS_WIDTH, _MAX_POWER_CHART_WIDTH = 80, 520  # pixels


def power(
    curve: PowerCurve | pd.DataFrame, goal: float = 0.8, *, width: int = DEFAULT_WIDTH
) -> OfflineChart:
    """Plot power against sample size, with a reference line at the power `goal`.

    Args:
        curve: A `PowerCurve`, or the table that `simulate_power` returns.
    """
    y = alt.Y(
        "power:Q",
        scale=alt.Scale(domain=[0, 1]),
        axis=build_probability_axis(title="Power", titleFontWeight="normal"),
    )
    if isinstance(curve, PowerCurve):
        rows, layers = _evaluate_power_curve(curve), _build_analytic_layers(y)
    else:
        margin = _ERROR_BAR_SE_COUNT * curve.se
        rows = curve.assign(
            low=(curve.power - margin).clip(lower=0), high=(curve.power + margin).clip(upper=1)
        )
        layers = _build_simulation_layers(y)
    rows = rows.assign(
        formatted_value=rows.power.map(format_decimal), first=np.arange(len(rows)) == 0
    )
    chart = alt.LayerChart(
        data=to_inline_data(rows),
        layer=[*layers, build_reference_line(opacity=0.5).encode(y=alt.datum(goal))],
        width=min(width - _Y_AXIS_WIDTH, _MAX_POWER_CHART_WIDTH),
        height=220,
    )
    return compose_charts([chart], "power against the size of the study")


def pooling_bias(table: pd.DataFrame, *, width: int = DEFAULT_WIDTH) -> OfflineChart:
    """Plot the bias and coverage of pooled estimates against the between-participant SD.

    Args:
        table: The table that `mpt.pooling_bias` returns.
    """
    titles = {"bias": "Bias of the pooled estimate", "coverage": "Coverage of its 95% interval"}
    rows = table.melt(["sd", "parameter"], list(titles))
    is_bias, parity = rows.variable == "bias", rows.index % 2
    rows = rows.assign(
        block="",
        panel=rows.variable.map(titles),
        ideal=np.where(is_bias, 0, _NOMINAL_COVERAGE),
        formatted_value=rows.value.map(lambda value: format_decimal(value, 3)),
        # Alternate rows hold the lower and the upper limit that the y axis must reach.
        reach=np.where(
            is_bias, np.where(parity, _MIN_BIAS_AXIS_LIMIT, -_MIN_BIAS_AXIS_LIMIT), parity
        ),
    )
    layers = [
        alt.Chart()
        .mark_line(point=True)
        .encode(
            x=alt.X("sd:Q", scale=alt.Scale(padding=8, nice=False), axis=build_probability_axis()),
            y=alt.Y("value:Q", axis=build_probability_axis()),
            color=alt.Color(
                "parameter:N",
                scale=alt.Scale(domain=list(table.parameter.unique()), range=SERIES_COLORS),
                legend=alt.Legend(title="Parameter"),
            ),
            tooltip=build_tooltips(
                {"Parameter": "parameter", "SD": "sd", "Value": "formatted_value"}
            ),
        ),
        # Invisible points extend the y axis, so that it does not magnify Monte Carlo error.
        alt.Chart().mark_point(opacity=0, aria=False).encode(y="reach:Q"),
        build_reference_line(opacity=0.5).encode(y="ideal:Q"),
    ]
    chart = PanelGrid(rows, width, min_panel_width=200, column_gap=50).build_chart(
        layers,
        panel_height=180,
        x_title="How much people differ: the SD of their probits",
        independent_scales=["y"],
    )
    return compose_charts([chart], "bias and coverage of pooled estimates")


def _evaluate_power_curve(curve: PowerCurve) -> pd.DataFrame:
    """Return the power on a grid of trial counts `n` that includes the planned count."""
    has_effect = curve.noncentrality > _MIN_NONCENTRALITY
    required_trial_count = curve.needed(_MAX_PLOTTED_POWER) if has_effect else 0
    max_trial_count = max(required_trial_count, _PLANNED_SIZE_FACTOR * curve.n)
    grid = np.linspace(0, max_trial_count, _CURVE_POINT_COUNT).round()
    trial_counts = np.unique(np.append(grid, curve.n))
    return pd.DataFrame(
        {"n": trial_counts, "power": curve.at(trial_counts), "planned": trial_counts == curve.n}
    )


def _build_analytic_layers(y: alt.Y) -> list[alt.Chart]:
    """Return the layers for the power curve and for a point at the planned trial count."""
    x = alt.X(
        "n:Q",
        scale=alt.Scale(nice=False),
        axis=_build_sample_size_axis("Trials, of all participants and trees together"),
    )
    base = alt.Chart().encode(
        x=x, y=y, tooltip=build_tooltips({"Trials": "n", "Power": "formatted_value"})
    )
    return [
        base.mark_line(color=BLUE),
        base.transform_filter("datum.planned").mark_circle(size=90, opacity=1, color=BLUE),
    ]


def _build_simulation_layers(y: alt.Y) -> list[alt.Chart]:
    """Return the layers for one line per trial count and for the Monte Carlo error bars."""
    base = alt.Chart().encode(
        x=alt.X(
            "participants:Q",
            scale=alt.Scale(padding=12, zero=False),
            axis=_build_sample_size_axis("Participants in each condition"),
        ),
        color=alt.Color(
            "trials:O",
            scale=alt.Scale(range=SERIES_COLORS),
            legend=alt.Legend(title="Trials per tree"),
        ),
        tooltip=build_tooltips(
            {"Participants": "participants", "Trials": "trials", "Power": "formatted_value"}
        ),
    )
    return [base.mark_line(point=True).encode(y=y), base.mark_rule().encode(y="low:Q", y2="high:Q")]


def _build_sample_size_axis(title: str) -> alt.Axis:
    return alt.Axis(title=title, tickCount=6, titleFontWeight="normal")
