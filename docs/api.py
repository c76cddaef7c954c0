"""Generate api.md from the signatures and docstrings of the public names."""

import inspect
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import mpt_nb as mpt

# Users receive instances of these classes from functions, so their constructors are not documented.
_CLASSES_WITHOUT_SIGNATURE = (
    mpt.Agreement,
    mpt.Data,
    mpt.Identifiability,
    mpt.InputError,
    mpt.Model,
    mpt.Results,
    mpt.StandardModel,
    mpt.Study,
    mpt.Verdict,
)


def build_api_reference() -> str:
    """Return the Markdown text of api.md."""
    blocks = ["# API reference", "`mpt.BRANCHES` maps each branch's name to what it assumes."]
    for name in sorted(mpt.__all__, key=str.lower):
        if name not in ("plot", "BRANCHES"):
            blocks.extend(_iter_section_blocks(f"mpt.{name}", getattr(mpt, name)))
    for name in mpt.plot.__all__:
        blocks.extend(_iter_section_blocks(f"mpt.plot.{name}", getattr(mpt.plot, name)))
    return "\n\n".join(blocks) + "\n"


def _iter_section_blocks(qualified_name: str, definition: Callable[..., Any]) -> Iterator[str]:
    """Yield the heading and the entries of a function, or of a class and its documented members."""
    yield f"## `{qualified_name}`"
    signature = "" if definition in _CLASSES_WITHOUT_SIGNATURE else _format_signature(definition)
    yield _format_entry(qualified_name + signature, definition)
    if not inspect.isclass(definition):
        return
    for name, member in vars(definition).items():
        is_property = isinstance(member, property)
        function = member.fget if is_property else member
        if not name.startswith("_") and inspect.isfunction(function) and function.__doc__:
            signature = "" if is_property else _format_signature(function)
            yield _format_entry(f".{name}{signature}", function)


def _format_signature(definition: Callable[..., Any]) -> str:
    """Return the parenthesized parameters of a function or constructor, without annotations."""
    function = definition.__init__ if inspect.isclass(definition) else definition
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    return str(inspect.Signature(parameters))


def _format_entry(declaration: str, definition: object) -> str:
    return f"```text\n{declaration}\n\n{inspect.getdoc(definition)}\n```"


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(build_api_reference(), "utf-8")
