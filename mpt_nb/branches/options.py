"""The scalar settings of a run, and their declaration.

A field declared with `declare_option` is validated, saved, offered by the explorer and the command
line, and printed in the generated script, without further code.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, NamedTuple

from mpt_nb.errors import InputError


class Option(NamedTuple):
    """The description of one scalar setting.

    Attributes:
        label: The label of its control in the explorer.
        help_text: Its description on the command line.
        value_type: `int` or `float`.
        requirement: The valid values in words, for the error message.
        is_valid: Whether a number is valid. None is valid if it is the default.
        branch_names: For a field of `BranchOptions`, the branches whose results depend on it.
    """

    label: str
    help_text: str
    value_type: type
    requirement: str
    is_valid: Callable[[Any], bool]
    branch_names: tuple[str, ...] = ()


def declare_option(default: float | None, option: Option) -> Any:
    return field(default=default, metadata={Option: option})


def iter_options(owner: Any) -> Iterator[tuple[str, Any, Option]]:
    """Yield the name, the default and the description of each option of a dataclass."""
    for entry in fields(owner):
        if Option in entry.metadata:
            yield entry.name, entry.default, entry.metadata[Option]


def parse_option(name: str, value: object, default: object, option: Option) -> Any:
    """Return `value` as a built-in number. Raise `InputError` if it is invalid."""
    if value is None and default is None:
        return None
    number_type = Integral if option.value_type is int else Real
    if not (isinstance(value, number_type) and option.is_valid(value)):
        alternative = " or None" if default is None else ""
        raise InputError(f"`{name}` must be {option.requirement}{alternative}, got {value!r}.")
    return option.value_type(value)


@dataclass(frozen=True, kw_only=True)
class BranchOptions:
    """The options that only some branches use. `multiverse` documents them."""

    classes: int | None = declare_option(
        None,
        Option(
            "Latent classes",
            "the number of latent classes (default: chosen by the BIC)",
            int,
            "an integer >= 1",
            lambda count: count >= 1,
            ("latent_class",),
        ),
    )
    max_interval_width: float | None = declare_option(
        None,
        Option(
            "Widest interval in bootstrap means",
            "exclude wider intervals from the bootstrap means (MPTmultiverse uses .99)",
            float,
            "a number in (0, 1]",
            lambda width: 0 < width <= 1,
            ("ml_parametric_bootstrap", "ml_nonparametric_bootstrap"),
        ),
    )

    def select_options(self, branch_name: str) -> "BranchOptions":
        """Return the options of one branch, with the default for those that it does not use."""
        return BranchOptions(
            **{
                name: getattr(self, name)
                for name, _, option in iter_options(BranchOptions)
                if branch_name in option.branch_names
            }
        )
