"""A widget that renders Altair charts without network access."""

import json
import subprocess
import sys
from functools import cache
from threading import Lock
from typing import TYPE_CHECKING

import anywidget
import traitlets

from mpt_nb.widgets.controls.static_files import read_static_file

if TYPE_CHECKING:
    from mpt_nb.plot.offline_chart import OfflineChart

_BUNDLER_SCRIPT = (
    "import sys, vl_convert;"
    "sys.stdout.buffer.write(vl_convert.javascript_bundle('export default vegaEmbed').encode())"
)
_DEFAULT_WIDTH_PX = 900
_bundler_lock = Lock()


class ChartView(anywidget.AnyWidget):
    """Displays one replaceable chart.

    The synced traits are:

    - `vega_bundle`: the Vega libraries (0.9 MB), which are sent to the browser only once.
    - `spec`: the Vega-Lite specification as JSON, or "" for no chart.
    - `width`: the available width in pixels, which the browser reports.
    - `person`: the label of the participant last clicked in a participant chart, or "".
    """

    _esm = read_static_file("chart.js")
    vega_bundle = traitlets.Unicode().tag(sync=True)
    spec = traitlets.Unicode().tag(sync=True)
    width = traitlets.Int(_DEFAULT_WIDTH_PX).tag(sync=True)
    person = traitlets.Unicode().tag(sync=True)

    def set_chart(self, chart: "OfflineChart | None") -> None:
        """Display `chart`, or clear the view if `chart` is None."""
        if chart is None:
            self.spec = ""
            return
        self.vega_bundle = get_vega_bundle()
        self.spec = json.dumps(chart.to_dict(validate=False))


def get_vega_bundle() -> str:
    """Return Vega, Vega-Lite and Vega-Embed as the source of one JavaScript module."""
    with _bundler_lock:
        return _build_vega_bundle()


@cache
def _build_vega_bundle() -> str:
    # The bundler holds the GIL for a second, which in this process would block every widget.
    command = [sys.executable, "-P", "-c", _BUNDLER_SCRIPT]
    return subprocess.run(command, capture_output=True, check=True).stdout.decode()
