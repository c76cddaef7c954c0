"""The top-level chart, which follows the notebook's theme and displays without a network."""

import base64
import os
from collections.abc import Sequence
from typing import Any

import altair as alt
import pandas as pd

from mpt_nb.plot.chart_data import to_inline_data
from mpt_nb.plot.rendering import picture
from mpt_nb.plot.theme import FOREGROUND_COLOR, VEGA_LITE_CONFIG

_MIME_TYPE = "application/vnd.vegalite.v5+json"
_SCHEMA_URL = "https://vega.github.io/schema/vega-lite/v5.json"
_SCREEN_PPI = 96
_EMBED_OPTIONS = {
    "renderer": "svg",
    "scaleFactor": 3,
    "actions": {"export": True, "source": False, "compiled": False, "editor": False},
}


class OfflineChart(alt.VConcatChart):
    """An Altair chart that JupyterLab renders with its bundled copy of Vega-Lite.

    Altair's default renderer downloads Vega-Lite. JupyterLab bundles version 5, so the charts use
    only features that versions 5 and 6 share. A renderer that the user has enabled takes
    precedence. If the environment variable MPT_NB_PICTURES is set, the cell output also includes
    a PNG image, for viewers without Vega.
    """

    def _repr_mimebundle_(self, *args: Any, **kwargs: Any) -> Any:
        if alt.renderers.active != "default":
            return super()._repr_mimebundle_(*args, **kwargs)
        bundle: dict[str, Any] = {
            _MIME_TYPE: self.to_dict(validate=False) | {"$schema": _SCHEMA_URL},
            "text/plain": f"<Chart: {self.description}>",
        }
        if os.environ.get("MPT_NB_PICTURES"):
            bundle["image/png"] = base64.b64encode(picture(self, "png", _SCREEN_PPI)).decode()
        return bundle


def compose_charts(charts: Sequence[Any], description: str) -> OfflineChart:
    """Concatenate `charts` vertically and apply the theme. Screen readers read `description`."""
    return OfflineChart(
        vconcat=list(charts),
        resolve={"scale": dict.fromkeys(["color", "stroke", "shape"], "independent")},  # type: ignore[arg-type]
        description=description,
        background="transparent",
        config=VEGA_LITE_CONFIG,  # type: ignore[arg-type]
        usermeta={"embedOptions": _EMBED_OPTIONS},
    )


def build_placeholder_chart(message: str) -> OfflineChart:
    """Return a chart that displays only `message`, for use when there are no data to plot."""
    label = (
        alt.Chart(to_inline_data(pd.DataFrame({"text": [message]})), width=1, height=24)
        .mark_text(align="left", color=FOREGROUND_COLOR, fontSize=13)
        .encode(text="text:N")
    )
    return compose_charts([label], message)
