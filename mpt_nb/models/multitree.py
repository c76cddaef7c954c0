"""Reader of multiTree project files (.mpt), which are serialized Java objects.

javaobj parses the stream into plain values and executes nothing.
"""

from collections.abc import Iterator
from math import isclose
from typing import Any, NamedTuple

from mpt_nb.errors import InputError
from mpt_nb.expressions.evaluation import evaluate_expression
from mpt_nb.expressions.parser import parse_expression
from mpt_nb.expressions.syntax_tree import iter_names
from mpt_nb.utils.formatting import quote_value
from mpt_nb.utils.text_io import validate_file_size

MAX_PROJECT_MEGABYTES = 20
_JAVA_STREAM_MAGIC = b"\xac\xed\x00\x05"
_PROJECT_CLASS = "multitree.utils.SaveData"
# Constraint codes. A code k >= _FIRST_EQUALITY refers to entry k - 3 of the other parameters.
_FREE, _CONSTANT, _FIRST_EQUALITY = 0, 1, 3
_STORED_VALUE_TOLERANCE = 1e-4  # multiTree rounds the values to 5 decimals


class ModelFileContent(NamedTuple):
    """The equations of a model file. A multiTree project adds restrictions and data as MDT text."""

    equations: str
    restrictions: tuple[str, ...] = ()
    mdt_text: str = ""


class _ProjectParameter(NamedTuple):
    label: str
    constraint: int
    value: float


def is_project(content: bytes) -> bool:
    return content.startswith(_JAVA_STREAM_MAGIC)


def parse_project(content: bytes) -> ModelFileContent:
    """Return the model and the data in `content`. The log of earlier runs is not read.

    Raises:
        InputError: If `content` is damaged, or has a constraint that cannot be translated.
    """
    from javaobj import v2 as javaobj

    validate_file_size(len(content), "multiTree project", MAX_PROJECT_MEGABYTES)
    try:
        root = javaobj.loads(content)
        if (class_name := root.get_class().name) != _PROJECT_CLASS:
            raise ValueError(f"its class is {class_name}")
        equations = "".join(f"{line}\n" for line in _list_elements(root.equations))
        mdt_text = "".join(
            f"{str(title).strip() or number}\n" + "".join(f"{line}\n" for line in lines) + "===\n"
            for number, (title, *lines) in enumerate(
                filter(None, map(_list_elements, _list_elements(root.data))), 1
            )
        )
        parameter_columns = (
            _list_elements(root.paramLabels),
            root.paramConstraints,
            root.paramValues,
        )
        parameters = [
            _ProjectParameter(str(label), int(constraint), float(value))
            for label, constraint, value in zip(
                *(entries or () for entries in parameter_columns), strict=True
            )
        ]
    except Exception as error:  # javaobj raises many exception classes for a damaged stream
        raise InputError(
            "The file is a serialized Java object, but not a readable multiTree project "
            f"({quote_value(error, 150)}). Save it again in multiTree, or export its EQN and MDT "
            "files."
        ) from None
    return ModelFileContent(equations, tuple(_translate_constraints(parameters)), mdt_text)


def _list_elements(vector: Any) -> list[Any]:
    """Return the elements of a java.util.Vector, whose array has unused capacity at the end."""
    return [] if vector is None else list(vector.elementData)[: vector.elementCount]


def _translate_constraints(parameters: list[_ProjectParameter]) -> Iterator[str]:
    for index, (label, constraint, value) in enumerate(parameters):
        other_parameters = parameters[:index] + parameters[index + 1 :]
        expression = parse_expression(label)
        if not any(iter_names(expression)):
            # multiTree reads "1/4" as a parameter name, which the user then fixes to 0.25.
            number = float(evaluate_expression(expression, {}))
            if constraint != _CONSTANT or not isclose(
                number, value, abs_tol=_STORED_VALUE_TOLERANCE
            ):
                raise InputError(
                    f"The multiTree project has a parameter called {quote_value(label)} that is "
                    f"not fixed to {number:g}. Fix it to that value in multiTree, or rename it."
                )
        elif constraint == _CONSTANT:
            yield f"{label} = {value!r}"
        elif 0 <= constraint - _FIRST_EQUALITY < len(other_parameters):
            # The first name of an equality names the free parameter.
            yield f"{other_parameters[constraint - _FIRST_EQUALITY].label} = {label}"
        elif constraint != _FREE:
            raise InputError(
                f"Parameter {quote_value(label)} of the multiTree project has the unknown "
                f"constraint code {constraint}. Set it free in multiTree, and pass it in "
                "`restrictions`."
            )
