"""The base class of the explorer's input steps, and the example options that they share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Generic, TypeVar

import ipywidgets as w

from mpt_nb.datasets.examples import examples
from mpt_nb.widgets.controls.markup import format_error, format_note_html
from mpt_nb.widgets.controls.widget_utils import add_classes, set_class

DEFAULT_EXAMPLE = "source_monitoring"
_ValueT = TypeVar("_ValueT")


class ExplorerStep(Generic[_ValueT]):
    """A `panel` of controls, and a `card` button that summarizes their state.

    Valid controls yield a `value`, and invalid ones an `error_message`. A subclass builds `panel`,
    implements `read_controls`, and registers `validate_controls` as the observer of its controls.
    """

    panel: w.Box

    def __init__(self, title: str) -> None:
        self.title = title
        self.value: _ValueT | None = None
        self.error_message = ""
        self.on_change: Callable[[], None] = lambda: None
        self.card = add_classes(w.Button(), "mpt-card")
        self.message = w.HTML()
        self._is_validation_suppressed = False

    def read_controls(self) -> tuple[_ValueT | None, str, str]:
        """Return the value, a short summary for `card` and a status text for `message`.

        Raise `InputError` if the controls are invalid.
        """
        raise NotImplementedError

    def validate_controls(self, _change: object = None) -> None:
        """Update `value`, `error_message` and the display, and call `on_change`.

        The call has no effect inside `batch_updates` or `read_controls`.
        """
        if self._is_validation_suppressed:
            return
        try:
            with self._suppress_validation():
                self.value, summary, details = self.read_controls()
            self.error_message, self.message.value = "", format_note_html(details)
        except Exception as error:  # ipywidgets would suppress it, and `value` would be stale
            self.value, summary = None, "⚠ needs a correction"
            self.error_message = format_error(error)
            self.message.value = format_note_html(self.error_message, "problem")
        self.card.description = f"{self.title}\n{summary}"
        set_class(self.card, "mpt-faulty", bool(self.error_message))
        self.on_change()

    def show_error(self, message: str) -> None:
        """Display `message`, such as why a file was rejected, and leave `value` unchanged."""
        self.message.value = format_note_html(message, "problem")

    @contextmanager
    def batch_updates(self) -> Iterator[None]:
        """Defer validation while several controls are set, and validate once on exit."""
        try:
            with self._suppress_validation():
                yield
        finally:
            self.validate_controls()

    @contextmanager
    def _suppress_validation(self) -> Iterator[None]:
        was_suppressed, self._is_validation_suppressed = self._is_validation_suppressed, True
        try:
            yield
        finally:
            self._is_validation_suppressed = was_suppressed


@cache
def get_example_descriptions() -> dict[str, str]:
    """Return the description of each bundled example, by example name."""
    return dict(examples()[["name", "description"]].itertuples(index=False))


def format_example_title(name: str) -> str:
    return f"Example: {name.replace('_', ' ')}"
