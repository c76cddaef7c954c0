"""Functions that create, style, update and close ipywidgets."""

from collections.abc import Iterable
from typing import TypeVar

import ipywidgets as w

_WidgetT = TypeVar("_WidgetT", bound=w.DOMWidget)


def create_column(*children: w.Widget, class_name: str = "mpt-column") -> w.Box:
    """Return a vertical box of `children` with the CSS class `class_name`."""
    return add_classes(w.VBox(children), class_name)


def create_row(*children: w.Widget, class_name: str = "mpt-row") -> w.Box:
    """Return a horizontal box of `children` with the CSS class `class_name`."""
    return add_classes(w.HBox(children), class_name)


def add_classes(widget: _WidgetT, *class_names: str) -> _WidgetT:
    """Add the CSS classes `class_names` to `widget`, and return `widget`."""
    for class_name in class_names:
        widget.add_class(class_name)
    return widget


def set_class(widget: w.DOMWidget, class_name: str, is_present: bool) -> None:
    """Add the CSS class `class_name` to `widget` if `is_present`, and remove it otherwise."""
    if is_present:
        widget.add_class(class_name)
    else:
        widget.remove_class(class_name)


def set_visible(widget: w.DOMWidget, is_visible: bool) -> None:
    widget.layout.display = None if is_visible else "none"


def set_dropdown_options(
    dropdown: w.Dropdown, options: Iterable[tuple[str, object]], value: object
) -> None:
    """Replace the (label, value) pairs of `dropdown` with `options`, and select `value`.

    Replacing the options resets the selection, so observers may receive an intermediate value.
    """
    if tuple(options := list(options)) != dropdown.options:
        dropdown.options = options
    dropdown.value = value


def close_widgets(widgets: Iterable[w.Widget]) -> None:
    """Close `widgets` and, recursively, their children, layouts and styles.

    ipywidgets holds a reference to each of these objects until that object is closed.
    """
    for widget in widgets:
        close_widgets(list_subwidgets(widget))
        widget.close()


def list_subwidgets(widget: w.Widget) -> list[w.Widget]:
    """Return the children, the layout and the style of `widget`, as far as it has them."""
    layout_and_style = (getattr(widget, name, None) for name in ("layout", "style"))
    return [*getattr(widget, "children", ()), *filter(None, layout_and_style)]
