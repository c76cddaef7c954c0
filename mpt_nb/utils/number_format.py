"""Formatting of numbers for text, charts and widgets."""

import math

MIN_DISPLAYED_P_VALUE = 0.001


def format_decimal(value: float, digits: int = 2) -> str:
    """Return `value` with `digits` decimals and no leading zero, or "none" if it is NaN.

    Omitting the zero is the APA convention for probabilities. The minus sign is U+2212, and a
    value that rounds to zero has no sign.
    """
    if math.isnan(value):
        return "none"
    magnitude = f"{abs(value):.{digits}f}".removeprefix("0")
    return f"−{magnitude}" if round(value, digits) < 0 else magnitude


def format_p_value(p: float) -> str:
    """Return `p` with three decimals and no leading zero, or "< .001"."""
    if p < MIN_DISPLAYED_P_VALUE:
        return f"< {format_decimal(MIN_DISPLAYED_P_VALUE, 3)}"
    return format_decimal(p, 3)


def format_alpha(level: float) -> str:
    """Return the significance level α = 1 − `level` as text: ".05" for `level` 0.95."""
    return f"{1 - level:.4g}".removeprefix("0")


def format_percent(proportion: float) -> str:
    """Return `proportion` as a percentage with up to four significant digits: "95%" for 0.95."""
    return f"{100 * proportion:.4g}%"


def format_statistic_name(statistic: str) -> str:
    """Return the display name of the test statistic `statistic`: "G²" for "G2"."""
    return "G²" if statistic == "G2" else statistic
