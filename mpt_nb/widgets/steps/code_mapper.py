"""Controls that assign each code of a trial log to a category, or exclude its trials."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import ipywidgets as w

from mpt_nb.errors import InputError
from mpt_nb.models.model import Model
from mpt_nb.readers.trial_codes import Code, find_category, format_code
from mpt_nb.utils.formatting import format_count, format_list
from mpt_nb.widgets.controls.widget_utils import (
    close_widgets,
    create_column,
    create_row,
    set_dropdown_options,
    set_visible,
)

# Both values contain a space, so neither can equal a category name.
UNASSIGNED, EXCLUDED = "(choose one)", "(leave out)"
MAX_CODES = 200
_MAX_LISTED_CODES = 3


class CodeMapper:
    """A category dropdown for each response code. Several codes can share a category.

    A selection applies only to its code. A code that is new in a later file is unassigned until
    the user assigns it, unless it names a category.
    """

    def __init__(self, on_change: Callable[[Any], None]) -> None:
        self.dropdowns: dict[Code, w.Dropdown] = {}
        self.exclude_checkbox = w.Checkbox(indent=False)
        self._dropdown_row = create_row(class_name="mpt-matcher")
        self.box = create_column(self._dropdown_row, self.exclude_checkbox)
        self._selections: dict[Code, str] = {}
        self._on_change, self._is_updating = on_change, False
        self.exclude_checkbox.observe(self._toggle_exclusion, "value")
        set_visible(self.box, False)

    @property
    def mapping(self) -> dict[str, list[Code]]:
        """The codes of each category, as the argument `categories` of `read_trials`."""
        categories = {dropdown.value for dropdown in self.dropdowns.values()}
        return {name: self.list_codes(name) for name in categories - {UNASSIGNED, EXCLUDED}}

    def list_codes(self, selection: str) -> list[Code]:
        """Return the codes assigned to `selection`: a category, `UNASSIGNED` or `EXCLUDED`."""
        return [code for code, dropdown in self.dropdowns.items() if dropdown.value == selection]

    def clear_selections(self) -> None:
        """Clear the user's selections. The dropdowns change on the next `set_codes`."""
        self._selections = {}

    def set_codes(self, model: Model, trial_counts: Mapping[Code, int]) -> None:
        """Display a dropdown for each code in `trial_counts`.

        Raise `InputError` if there are more than `MAX_CODES` codes.
        """
        has_too_many_codes = len(trial_counts) > MAX_CODES
        self._is_updating = True
        try:
            self._update_controls(model, {} if has_too_many_codes else trial_counts)
        finally:
            self._is_updating = False
        if has_too_many_codes:
            raise InputError(
                f"The tree and the response have {len(trial_counts):,} combinations, and the limit "
                f"is {MAX_CODES}. Are these the right columns?"
            )

    def _update_controls(self, model: Model, trial_counts: Mapping[Code, int]) -> None:
        previous = dict(self.dropdowns)
        self.dropdowns = {
            code: previous.pop(code, None) or self._create_dropdown(code) for code in trial_counts
        }
        choices = [UNASSIGNED, *model.categories, EXCLUDED]
        are_all_codes_categories = True
        for code, dropdown in self.dropdowns.items():
            named_category = find_category(model, code)
            selection = self._selections.get(code)
            value = selection if selection in choices else named_category or UNASSIGNED
            set_dropdown_options(dropdown, zip(choices, choices, strict=True), value)
            dropdown.description = (
                f"{format_code(code)} ({format_count(trial_counts[code], 'trial')})"
            )
            are_all_codes_categories &= value == named_category
        self._dropdown_row.children = list(self.dropdowns.values())
        close_widgets(previous.values())
        set_visible(self.box, not are_all_codes_categories)

        unassigned = self.list_codes(UNASSIGNED)
        codes = unassigned or self.list_codes(EXCLUDED)
        trials_label = format_count(sum(trial_counts[code] for code in codes), "trial")
        codes_label = format_list(map(format_code, codes), _MAX_LISTED_CODES)
        self.exclude_checkbox.description = f"Leave out {trials_label} with {codes_label}"
        self.exclude_checkbox.value = bool(codes) and not unassigned
        set_visible(self.exclude_checkbox, bool(codes))

    def _create_dropdown(self, code: Code) -> w.Dropdown:
        dropdown = w.Dropdown()
        dropdown.observe(partial(self._record_selection, code), "value")
        return dropdown

    def _record_selection(self, code: Code, change: Any) -> None:
        if not self._is_updating:
            self._selections[code] = change.new
            self._on_change(change)

    def _toggle_exclusion(self, change: Any) -> None:
        if not self._is_updating:
            old_selection, new_selection = (
                (UNASSIGNED, EXCLUDED) if change.new else (EXCLUDED, UNASSIGNED)
            )
            self._selections |= dict.fromkeys(self.list_codes(old_selection), new_selection)
            self._on_change(change)
