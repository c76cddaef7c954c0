"""Rendering of charts as static SVG and PNG images, with vl-convert."""

import mmap
import sys
from functools import cache
from typing import Any, Self

import altair as alt

from mpt_nb.errors import InputError
from mpt_nb.plot.theme import FOREGROUND_COLOR
from mpt_nb.utils.arguments import validate_choice

_GIB = 2**30
_RENDERER_ADDRESS_SPACE = 65 * _GIB  # V8 reserves 64 GiB when it starts, and uses little of it
_PRINT_PPI = 600
_PRINT_FOREGROUND_COLOR = "#111"
# The values of these keys in a specification hold the user's data and names.
_USER_DATA_KEYS = ("values", "datasets", "domain", "sort")


class InteractionHint(str):
    """Chart text that explains an interaction. `picture` replaces it with `static_text`.

    Altair passes strings through to the specification unchanged, so the type marks the hint there.
    """

    static_text: str

    def __new__(cls, text: str, static_text: str = "") -> Self:
        hint = super().__new__(cls, text)
        hint.static_text = static_text
        return hint


def picture(chart: alt.TopLevelMixin, kind: str, ppi: int = _PRINT_PPI) -> bytes:
    """Render `chart` for print: black on white, and without interaction hints.

    Args:
        kind: The image format, "svg" or "png".
        ppi: The resolution of a PNG image, in pixels per inch.
    """
    import vl_convert

    validate_choice("image format", kind, ("svg", "png"))
    specification = _adapt_for_print(chart.to_dict(validate=False)) | {"background": "white"}
    check_renderer()
    svg = vl_convert.vegalite_to_svg(specification, allowed_base_urls=[])
    return svg.encode() if kind == "svg" else convert_svg_to_png(svg, ppi)


def convert_svg_to_png(svg: str, ppi: int = _PRINT_PPI) -> bytes:
    """Rasterize the SVG document `svg` at `ppi` pixels per inch."""
    import vl_convert

    return vl_convert.svg_to_png(svg, ppi=ppi)


@cache
def check_renderer() -> None:
    """Raise `InputError` if the address space is too small for vl-convert.

    vl-convert would abort the process otherwise. Only success is cached, and it stays valid
    because the renderer keeps its reservation.
    """
    if sys.platform != "linux":
        return
    import resource

    soft_limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    if soft_limit == resource.RLIM_INFINITY:
        return
    try:
        mmap.mmap(-1, _RENDERER_ADDRESS_SPACE, mmap.MAP_PRIVATE, prot=0).close()
    except OSError:
        raise InputError(
            f"Charts cannot be drawn under the limit of {soft_limit / _GIB:.0f} GiB of virtual "
            f"memory (ulimit -v), because the renderer reserves {_RENDERER_ADDRESS_SPACE // _GIB} "
            "GiB. Raise the limit, or save the run with mpt.save and make the report elsewhere."
        ) from None


def _adapt_for_print(node: Any) -> Any:
    """Return a copy of the specification `node` with a fixed foreground color and no hints."""
    if isinstance(node, dict):
        return {
            key: child if key in _USER_DATA_KEYS else _adapt_for_print(child)
            for key, child in node.items()
        }
    if isinstance(node, list):
        return [_adapt_for_print(child) for child in node]
    if isinstance(node, InteractionHint):
        return node.static_text
    if isinstance(node, str) and node == FOREGROUND_COLOR:
        return _PRINT_FOREGROUND_COLOR
    return node
