"""The rows, marks and click selection that the charts of participants share."""

from collections.abc import Mapping
from math import ceil
from typing import Any

import altair as alt
import pandas as pd

from mpt_nb.branches.registry import BRANCHES
from mpt_nb.plot.guides import build_tooltips
from mpt_nb.plot.theme import (
    HIGHLIGHT_COLOR,
    POOLING_STYLES,
)
from mpt_nb.results.results import Results
from mpt_nb.summaries.selection import select_individual_estimates

_MAX_POINTS = 6000  # browsers become slow with more marks
NO_ESTIMATES_MESSAGE = "No branch has estimates for single participants."
UNIT_SCALE = alt.Scale(domain=[0, 1])


def build_participant_selection(participant_label: str | None) -> alt.Parameter:
    """Return the selection of one participant, initially `participant_label`.

    The explorer's chart widget reads it by its name and field, and carries it to other charts.
    """
    initial: dict[str, Any] = (
        {"value": [{"participant_label": participant_label}]} if participant_label else {}
    )
    return alt.selection_point(
        name="person", fields=["participant_label"], empty=False, toggle=False, **initial
    )


def build_point_layers(
    selection: alt.Parameter, tooltip: Mapping[str, str], **position_channels: Any
) -> list[alt.Chart]:
    """Return a layer with all participants, and one that redraws the `selection` on top."""
    base = (
        alt.Chart()
        .transform_filter("datum.participant_label")
        .encode(
            tooltip=build_tooltips({"Participant": "participant_label", **tooltip}),
            **position_channels,
        )
    )
    return [
        base.mark_circle(size=30, opacity=0.7, cursor="pointer")
        .encode(color=alt.Color("colour:N", scale=None))
        .add_params(selection),
        base.transform_filter(selection).mark_circle(
            size=70, opacity=1, color=HIGHLIGHT_COLOR, aria=False
        ),
    ]


def build_participant_rows(results: Results) -> pd.DataFrame:
    """Return the individual estimates with columns `participant_label` and `formatted_value`."""
    rows = select_individual_estimates(results)
    labels = rows.id if len(results.data.conditions) == 1 else rows.id + " (" + rows.condition + ")"
    return rows.assign(participant_label=labels, formatted_value=rows.value.map("{:.3f}".format))


def assign_colors(rows: pd.DataFrame) -> pd.DataFrame:
    colors = {name: POOLING_STYLES[branch.pooling].color for name, branch in BRANCHES.items()}
    return rows.assign(colour=rows.branch.map(colors))


def thin_participants(
    rows: pd.DataFrame, highlighted_participant: str | None
) -> tuple[pd.DataFrame, str]:
    """Keep every k-th participant and `highlighted_participant`, for about `_MAX_POINTS` rows.

    Return those rows, and a suffix for the axis title that is empty if no participant is omitted.
    """
    all_labels = rows.participant_label.unique()
    retained_labels = all_labels[:: max(ceil(len(rows) / _MAX_POINTS), 1)]
    suffix = ""
    if len(retained_labels) < len(all_labels):
        suffix = f" ({len(retained_labels):,} of {len(all_labels):,} people shown)"
    return rows[rows.participant_label.isin([*retained_labels, highlighted_participant])], suffix
