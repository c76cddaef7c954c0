"""Exceptions for invalid input."""


class InputError(ValueError):
    """Invalid input. The message gives the location, the invalid value and a correction."""


class AmbiguousInputError(InputError):
    """Input with several interpretations. `argument` names the argument that selects one."""

    def __init__(self, message: str, argument: str = "") -> None:
        super().__init__(message)
        self.argument = argument
