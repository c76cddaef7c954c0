"""The base class of the tabs that display views from the registry `VIEWS`."""

from collections.abc import Mapping

from mpt_nb.reporting.views import VIEWS, ResultsView
from mpt_nb.results.results import Results
from mpt_nb.widgets.tabs.base import RenderContext, Tab, TabContent


class ViewTab(Tab):
    """A tab that offers each available view in `VIEWS` whose `tab` equals its `title`."""

    def select_view(
        self, results: Results, extra_labels: Mapping[str, str], default: str | None = None
    ) -> str:
        """Offer the registered views and then `extra_labels`, and return the selected name.

        `extra_labels` has the labels, by name, of the views that the subclass builds itself.
        """
        labels = {
            name: view.label
            for name, view in VIEWS.items()
            if view.tab == self.title and view.is_available(results)
        }
        return self.select_option(self.view, {**labels, **extra_labels}, default)

    def build_registered_view(self, view_name: str, context: RenderContext) -> TabContent:
        """Return the summary and the chart of the `ResultsView` `VIEWS[view_name]`."""
        view, results = VIEWS[view_name], context.results
        assert isinstance(view, ResultsView)
        chart = None if view.get_table(results).empty else view.draw_chart(results, context.width)
        return TabContent(view.summarize(results), chart, has_line_breaks=view.has_line_breaks)
