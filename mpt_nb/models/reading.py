"""Reading of a model from a file or a string."""

import os
import re

from mpt_nb.errors import InputError
from mpt_nb.models.model import Model
from mpt_nb.models.multitree import (
    MAX_PROJECT_MEGABYTES,
    ModelFileContent,
    is_project,
    parse_project,
)
from mpt_nb.models.restrictions import RestrictionsLike, split_restrictions
from mpt_nb.utils.text_io import FilePath, read_bytes, read_text, validate_file_size

MAX_MODEL_MEGABYTES = 1
_BINARY_FILE_HINT = "Save the equations from a text editor, as UTF-8."
# One line with a dot or a slash, and without a comparison operator or a comment.
_RESTRICTIONS_PATH = re.compile(r"[^=<>≤≥#\n]*[./\\][^=<>≤≥#\n]+")


def read_model(
    source: FilePath | bytes, restrictions: RestrictionsLike | os.PathLike[str] = ()
) -> Model:
    """Read and validate a model in the EQN format, MPTinR's "easy" format or a multiTree project.

    Args:
        source: A path, the equations as a string, or a file's bytes. A string with a line break
            is never interpreted as a path.
        restrictions: A list such as `["D1 = D2", "g = .5"]`, a string with one restriction per
            line, or the path of such a file. They are added to those of a multiTree project.

    Raises:
        InputError: If the model is invalid. The message names the line or the tree, and a fix.

    Example:
        >>> mpt.read_model("coin heads p \\n coin tails 1-p").parameters
        ('p',)
    """
    if isinstance(source, str) and not _is_path(source):
        validate_file_size(len(source), "model", MAX_MODEL_MEGABYTES)
        content = ModelFileContent(source)
    elif isinstance(source, str | bytes | os.PathLike):
        content = read_model_file(source)
    else:
        raise InputError(
            f"`source` must be a path or the equations as text, got a {type(source).__name__}."
        )
    if isinstance(restrictions, os.PathLike) or (
        isinstance(restrictions, str) and _RESTRICTIONS_PATH.fullmatch(restrictions)
    ):
        restrictions = read_text(
            restrictions, "restrictions", MAX_MODEL_MEGABYTES, _BINARY_FILE_HINT
        )
    return Model(content.equations, content.restrictions + split_restrictions(restrictions))


def read_model_file(source: FilePath | bytes) -> ModelFileContent:
    """Return the unparsed content of a model file. A text file has only `equations`."""
    raw_bytes = read_bytes(source, MAX_PROJECT_MEGABYTES, "model")
    if not is_project(raw_bytes):
        equations = read_text(raw_bytes, "model", MAX_MODEL_MEGABYTES, _BINARY_FILE_HINT)
        return ModelFileContent(equations)
    content = parse_project(raw_bytes)
    validate_file_size(len(content.equations), "model", MAX_MODEL_MEGABYTES)
    return content


def _is_path(source: str) -> bool:
    """Return whether `source` is one non-blank line without a product or a complement.

    A valid model has several lines, so one line is either a path or an incomplete model.
    """
    return bool(source.strip()) and not re.search(r"[\n\r*]|\(\s*1\s*-", source)
