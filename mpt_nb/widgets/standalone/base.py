"""The base class of every top-level widget."""

import ipywidgets as w

from mpt_nb.widgets.controls.static_files import read_static_file
from mpt_nb.widgets.controls.widget_utils import close_widgets, list_subwidgets


class StandaloneWidget(w.VBox):
    """A vertical box that embeds the package's stylesheet, and closes its subwidgets on `close`."""

    def __init__(self, *children: w.Widget) -> None:
        css = read_static_file("explorer.css")
        stylesheet = w.HTML(f"<style>{css}</style>", layout={"display": "none"})
        super().__init__([stylesheet, *children])
        self.add_class("mpt-explorer")

    def close(self) -> None:
        # ipywidgets also calls `close` on a widget whose constructor raised, which has no `comm`.
        subwidgets = list_subwidgets(self) if self.comm else []
        super().close()
        close_widgets(subwidgets)

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"
