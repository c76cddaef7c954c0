"""Types that identify a parameter within a factorial design."""

from collections.abc import Sequence
from typing import NamedTuple

from mpt_nb.errors import InputError
from mpt_nb.expressions.subscripts import append_subscripts
from mpt_nb.models.factors import DesignCell, Factor
from mpt_nb.utils.formatting import format_list, format_suggestion, quote_value

CellParameter = tuple[str, DesignCell]  # a parameter of the equations in one cell of the design
Binding = str | float  # the free parameter or the constant that a cell parameter resolves to
_MAX_LISTED_PARAMETERS = 30


class ParameterKey(NamedTuple):
    """A free parameter's name in the equations, and its level of each factor.

    The level is None for a factor across which the parameter is shared.
    """

    name: str
    levels: tuple[str | None, ...]

    @property
    def text(self) -> str:
        return append_subscripts(self.name, filter(None, self.levels))

    def to_cell_parameter(self, factors: Sequence[Factor]) -> CellParameter:
        """Return the parameter in its first cell: a level of None becomes the factor's first."""
        pairs = zip(self.levels, factors, strict=True)
        return self.name, tuple(level or factor.levels[0] for level, factor in pairs)


def validate_parameter_name(name: str, parameters: Sequence[str]) -> None:
    if name not in parameters:
        raise InputError(
            f"the model has no parameter {quote_value(name)}.{format_suggestion(name, parameters)} "
            f"Its parameters are {format_list(parameters, _MAX_LISTED_PARAMETERS)}."
        )
