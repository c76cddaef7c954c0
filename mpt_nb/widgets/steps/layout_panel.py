"""Controls for the arguments of `read_data` that resolve an ambiguous file layout."""

import re
from collections.abc import Callable
from typing import Any

import ipywidgets as w

from mpt_nb.errors import AmbiguousInputError
from mpt_nb.readers.options import ReadOptions, parse_options
from mpt_nb.utils.formatting import quote_value
from mpt_nb.widgets.controls.widget_utils import add_classes, create_row, set_class, set_visible

_EMPTY_LIST_SPELLINGS = ("[]", "none")


class LayoutPanel:
    """Each control is labelled with the name of its argument, which the error messages use too."""

    def __init__(self, on_change: Callable[[Any], None]) -> None:
        self.toggle = w.ToggleButton(description="File layout")
        self.controls = {
            name: add_classes(
                w.Text(description=name, placeholder="detect", continuous_update=False), "mpt-short"
            )
            for name in ("header_row", "summary_rows", "missing")
        }
        orders = [("detect", ""), ("model", "model"), ("sorted", "sorted")]
        self.controls["column_order"] = w.Dropdown(options=orders, description="column_order")
        self.box = create_row(*self.controls.values())
        for control in self.controls.values():
            control.observe(on_change, "value")
        self.toggle.observe(lambda change: set_visible(self.box, change.new), "value")
        set_visible(self.box, False)

    @property
    def header_row(self) -> int | None:
        numbers = self._parse_integers("header_row")
        if numbers is not None and len(numbers) != 1:
            text = quote_value(self.controls["header_row"].value)
            raise AmbiguousInputError(
                f"`header_row` must be one row number or 0, got {text}.", "header_row"
            )
        return numbers[0] if numbers else None

    @property
    def options(self) -> ReadOptions:
        return parse_options(
            self._parse_integers("summary_rows"),
            self._parse_list("missing"),
            self.controls["column_order"].value or None,
        )

    def clear_controls(self) -> None:
        """Clear and hide the controls, because their values apply to a single file."""
        for control in self.controls.values():
            control.value = ""
        self.toggle.value = False

    def highlight_control(self, argument: str) -> None:
        """Highlight and display the control of `argument`, if any, and clear other highlights."""
        for name, control in self.controls.items():
            set_class(control, "mpt-required", name == argument)
        if argument in self.controls:
            self.toggle.value = True

    def _parse_list(self, name: str) -> list[str] | None:
        """Split the text of the control `name` into items. Return None if it is blank."""
        text = self.controls[name].value.strip()
        if not text:
            return None
        if text.casefold() in _EMPTY_LIST_SPELLINGS:
            return []
        return re.findall(r"[^\s,;\[\]'\"]+", text)

    def _parse_integers(self, name: str) -> list[int] | None:
        if (parts := self._parse_list(name)) is None:
            return None
        if not all(re.fullmatch(r"[0-9]{1,9}", part) for part in parts):
            message = f"`{name}` must be row numbers, got {quote_value(self.controls[name].value)}."
            raise AmbiguousInputError(message, name)
        return list(map(int, parts))
