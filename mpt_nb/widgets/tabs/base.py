"""The base class of the result tabs, with its input and output types."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeVar

import ipywidgets as w
import pandas as pd

from mpt_nb.branches.registry import BRANCHES, REFERENCE_BRANCH
from mpt_nb.results.results import Results
from mpt_nb.widgets.controls.widget_utils import create_row, set_dropdown_options, set_visible

if TYPE_CHECKING:
    from mpt_nb.plot.offline_chart import OfflineChart

ChangeCallback: TypeAlias = Callable[[Any], None]  # takes a traitlets change notification
_Control = TypeVar("_Control", bound=w.Widget)


class TabContent(NamedTuple):
    """The content that a `ContentView` displays.

    Attributes:
        summary: At least one sentence. The first is the headline.
        has_line_breaks: Whether each sentence of `summary` starts a new line.
        tables: Tables by caption.
        code: Text to display as source code.
        paragraphs: Lists of paragraphs by caption.
    """

    summary: list[str]
    chart: "OfflineChart | None" = None
    has_line_breaks: bool = False
    tables: Mapping[str, pd.DataFrame] = {}
    code: str = ""
    paragraphs: Mapping[str, list[str]] = {}


@dataclass(kw_only=True)
class RenderContext:
    """The state that all tabs share.

    Attributes:
        all_results: The results of every universe.
        results: The results of the selected universe.
        width: The width available for a chart, in pixels.
        participant: The participant who is highlighted in the charts, if any.
        charts: The latest chart of each tab and view, which the Export tab offers for download.
    """

    all_results: Results
    results: Results
    width: int
    participant: str | None
    charts: dict[str, "OfflineChart"]


class Tab:
    """A result tab. A subclass sets `title`, adds its controls and implements `build_content`.

    A control is visible only if the latest `build_content` call passed it to `use_control`,
    directly or through `select_option`.

    Attributes:
        view: The dropdown that selects among the tab's views.
        uses_one_universe: Whether the universe dropdowns apply to the content. `build_content`
            sets it to False for a view of all universes.
    """

    title: str

    def __init__(self, on_change: ChangeCallback) -> None:
        self._on_change = on_change
        self.controls = create_row()
        self.view = self.add_dropdown("Show")
        self.uses_one_universe = True
        self._visible_controls: list[w.Widget] = []
        # Stored separately, so that a selection survives results that lack that option.
        self._user_selections: dict[w.Widget, Any] = {}
        self._is_rendering = False

    def build_content(self, context: RenderContext) -> TabContent:
        raise NotImplementedError

    def render_content(self, context: RenderContext) -> TabContent:
        """Return `build_content(context)`, and hide the controls that it did not use."""
        self._visible_controls = []
        self.uses_one_universe = True
        self._is_rendering = True
        try:
            return self.build_content(context)
        finally:
            self._is_rendering = False
            for control in self.controls.children:
                set_visible(control, control in self._visible_controls)
            set_visible(self.controls, bool(self._visible_controls))

    def add_dropdown(self, description: str) -> w.Dropdown:
        return self.add_control(w.Dropdown(description=description))

    def add_control(self, control: _Control) -> _Control:
        """Append `control` to `controls`, observe its value and return it."""
        control.observe(self._handle_change, "value")
        self.controls.children = [*self.controls.children, control]
        return control

    def use_control(self, control: w.Widget) -> Any:
        """Mark `control` as visible, and return its value, or None if it has none."""
        self._visible_controls.append(control)
        return getattr(control, "value", None)

    def select_option(
        self,
        dropdown: w.Dropdown,
        options: Mapping[str, str] | Iterable[str],
        default: str | None = None,
    ) -> Any:
        """Set the options of `dropdown`, and return the selected value, or None if there is none.

        `options` are values, or labels by value. The selected value is the user's latest selection
        if available, else `default` if available, else the first. `dropdown` is visible only if
        it has several options.
        """
        labels = options if isinstance(options, Mapping) else {value: value for value in options}
        candidates = (self._user_selections.get(dropdown), default, *labels)
        selected_value = next((value for value in candidates if value in labels), None)
        set_dropdown_options(
            dropdown, [(label, value) for value, label in labels.items()], selected_value
        )
        return self.use_control(dropdown) if len(labels) > 1 else selected_value

    def select_branch(
        self, dropdown: w.Dropdown, branches: Iterable[str], default: str = REFERENCE_BRANCH
    ) -> str:
        """Call `select_option` with the labels of `branches`, and return the selected name."""
        labels = {name: BRANCHES[name].label for name in branches}
        return self.select_option(dropdown, labels, default)

    def _handle_change(self, change: Any) -> None:
        if not self._is_rendering:
            self._user_selections[change.owner] = change.new
            self._on_change(change)
