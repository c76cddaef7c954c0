"""Groups of controls whose options depend on the model and the data table."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import ipywidgets as w

from mpt_nb.widgets.controls.widget_utils import close_widgets, set_dropdown_options, set_visible


class CheckboxGroup(w.HBox):
    """A label and a row of checkboxes. The group is hidden while it has no checkboxes."""

    def __init__(self, label: str, on_change: Callable[[Any], None]) -> None:
        super().__init__()
        self.add_class("mpt-row")
        self.label = w.Label(label)
        self.boxes: dict[str, w.Checkbox] = {}
        self._on_change = on_change
        set_visible(self, False)

    @property
    def selected(self) -> tuple[str, ...]:
        """The names of the checked boxes, in display order."""
        return tuple(name for name, checkbox in self.boxes.items() if checkbox.value)

    def set_options(self, names: Iterable[str], selected_names: Iterable[str]) -> None:
        """Display a checkbox for each of `names`, and check those in `selected_names`."""
        selection, previous = set(selected_names), dict(self.boxes)
        self.boxes = {
            name: previous.pop(name, None) or self._create_checkbox(name) for name in names
        }
        for name, checkbox in self.boxes.items():
            checkbox.value = name in selection
        self.children = [self.label, *self.boxes.values()]
        set_visible(self, bool(self.boxes))
        close_widgets(previous.values())

    def _create_checkbox(self, name: str) -> w.Checkbox:
        checkbox = w.Checkbox(description=name, indent=False)
        checkbox.observe(self._on_change, "value")
        return checkbox


class CategoryMapper(w.HBox):
    """A dropdown per category that selects its column. It is hidden while it has no dropdowns."""

    def __init__(self, on_change: Callable[[Any], None]) -> None:
        super().__init__()
        self.add_class("mpt-matcher")
        self.dropdowns: dict[str, w.Dropdown] = {}
        self._on_change = on_change
        set_visible(self, False)

    @property
    def matches(self) -> dict[str, str]:
        """The selected column of each category that has one."""
        return {
            category: dropdown.value
            for category, dropdown in self.dropdowns.items()
            if dropdown.value
        }

    def set_options(
        self,
        categories: Iterable[str],
        options: Sequence[tuple[str, str]],
        selections: Mapping[str, str],
    ) -> None:
        """Display a dropdown with the (label, column) pairs `options` for each of `categories`.

        A dropdown is set to `selections[category]` if that is an option, and is unset otherwise.
        """
        previous, values = dict(self.dropdowns), [value for _, value in options]
        self.dropdowns = {
            category: previous.pop(category, None) or self._create_dropdown(category)
            for category in categories
        }
        for category, dropdown in self.dropdowns.items():
            value = selections[category] if selections.get(category) in values else ""
            set_dropdown_options(dropdown, [("(choose)", ""), *options], value)
        self.children = list(self.dropdowns.values())
        set_visible(self, bool(self.dropdowns))
        close_widgets(previous.values())

    def _create_dropdown(self, category: str) -> w.Dropdown:
        dropdown = w.Dropdown(description=category)
        dropdown.observe(self._on_change, "value")
        return dropdown
