"""The explorer's results panel: the tab bar, the controls and the content of the selected tab."""

from threading import RLock
from typing import TYPE_CHECKING, Any

import ipywidgets as w

from mpt_nb.results.results import Results
from mpt_nb.results.settings import AXES
from mpt_nb.widgets.controls.widget_utils import (
    add_classes,
    create_column,
    create_row,
    set_dropdown_options,
    set_visible,
)
from mpt_nb.widgets.tabs.base import RenderContext, Tab, TabContent
from mpt_nb.widgets.tabs.content_view import ContentView
from mpt_nb.widgets.tabs.export_tab import ExportTab
from mpt_nb.widgets.tabs.group_tabs import (
    AgreementTab,
    DiagnosticsTab,
    DifferencesTab,
    EstimatesTab,
    FitTab,
)
from mpt_nb.widgets.tabs.participant_tabs import CovariatesTab, ParticipantsTab

if TYPE_CHECKING:
    from mpt_nb.plot.offline_chart import OfflineChart

_TAB_CLASSES = (
    EstimatesTab,
    DifferencesTab,
    AgreementTab,
    FitTab,
    ParticipantsTab,
    CovariatesTab,
    DiagnosticsTab,
    ExportTab,
)


class ResultTabs:
    """The result tabs, displayed in the widget `panel`.

    All tabs share one `ContentView`, and only the selected tab is rendered, so each update of the
    results draws one chart.
    """

    def __init__(self) -> None:
        self._results: Results | None = None
        self._charts: dict[str, OfflineChart] = {}
        # The worker thread delivers results while the main thread handles the user's input.
        self._lock = RLock()
        self._is_rendering = False
        self.by_title: dict[str, Any] = {cls.title: cls(self._render_tab) for cls in _TAB_CLASSES}
        self._export_tab: ExportTab = self.by_title[ExportTab.title]
        self.tab_bar = w.Tab([w.Box() for _ in _TAB_CLASSES], titles=list(self.by_title))
        self.axis_dropdowns = {axis: w.Dropdown(description=axis.capitalize()) for axis in AXES}
        self.view = ContentView()
        self.sentences, self.chart = self.view.sentences, self.view.chart
        controls = create_row(
            *(tab.controls for tab in self.by_title.values()), *self.axis_dropdowns.values()
        )
        self.panel = create_column(
            add_classes(self.tab_bar, "mpt-tabs"), controls, self.view, class_name="mpt-results"
        )
        self.tab_bar.observe(self._render_tab, "selected_index")
        self.chart.observe(self._render_tab, "width")
        for dropdown in self.axis_dropdowns.values():
            dropdown.observe(self._render_tab, "value")
        set_visible(self.panel, False)

    def open_tab(self, title: str) -> None:
        self.tab_bar.selected_index = list(self.by_title).index(title)

    def show_results(self, results: Results) -> None:
        """Display `results`, and discard the charts and contrasts of the previous results."""
        with self._lock:
            self._results = results
            self._charts = {}
            self._export_tab.contrasts = []
            self._render_tab()
        set_visible(self.panel, True)

    def _render_tab(self, _change: Any = None) -> None:
        with self._lock:
            # Rendering sets the options of dropdowns, whose observers call this method again.
            if (results := self._results) is None or self._is_rendering:
                return
            self._is_rendering = True
            try:
                self.view.render_content(lambda width: self._build_content(results, width))
            finally:
                self._is_rendering = False

    def _build_content(self, results: Results, width: int) -> TabContent:
        """Return the selected tab's content, and record its chart and contrast for the export."""
        selected_tab: Tab = list(self.by_title.values())[self.tab_bar.selected_index or 0]
        for tab in self.by_title.values():
            set_visible(tab.controls, tab is selected_tab)
        choices = self._update_axis_dropdowns(results)
        context = RenderContext(
            all_results=results,
            results=results.select(**choices) if choices else results,
            width=width,
            participant=self.chart.person or None,
            charts=self._charts,
        )
        try:
            content = selected_tab.render_content(context)
        finally:
            for axis, dropdown in self.axis_dropdowns.items():
                set_visible(dropdown, axis in choices and selected_tab.uses_one_universe)
        if content.chart is not None:
            chart_name = ": ".join(filter(None, [selected_tab.title, selected_tab.view.label]))
            self._charts.pop(chart_name, None)  # reinsertion puts the latest chart last
            self._charts[chart_name] = content.chart
        if isinstance(selected_tab, DifferencesTab) and selected_tab.is_contrast_selected:
            self._export_tab.contrasts = [selected_tab.contrast.value]
        return content

    def _update_axis_dropdowns(self, results: Results) -> dict[str, str]:
        """Offer the options of each varied axis, and return the selected option by axis."""
        choices = {}
        for axis in results.settings.varied_axes:
            dropdown = self.axis_dropdowns[axis]
            options = list(getattr(results.settings, AXES[axis]))
            choices[axis] = dropdown.value if dropdown.value in options else options[0]
            set_dropdown_options(dropdown, [(option, option) for option in options], choices[axis])
        return choices
