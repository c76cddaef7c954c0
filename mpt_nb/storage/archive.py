"""A zip file of JSON and NumPy arrays, which holds nested values and executes nothing when read.

In the JSON, an object with a single key that starts with "$" stands for a value that JSON lacks:
an array, a non-finite float, a mapping whose keys are not text, or a type in `wire_names`.
"""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from mpt_nb.errors import InputError
from mpt_nb.storage.wire_names import TYPES_BY_CLASS, TYPES_BY_NAME
from mpt_nb.utils.atomic_write import open_atomic
from mpt_nb.utils.formatting import quote_value
from mpt_nb.utils.text_io import FilePath

FORMAT = 2
_INDEX_FILE = "run.json"
_ZIP64_THRESHOLD = 2**30
_DAMAGE_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, OSError, EOFError),
    *(LookupError, TypeError, ValueError, RuntimeError),
)


def write_archive(
    path: FilePath, content: Mapping[str, Any], text_files: Mapping[str, str]
) -> None:
    """Write `content` with the current format number. `text_files` are human-readable copies."""
    with open_atomic(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        index = _encode_value({"format": FORMAT, **content}, archive)
        archive.writestr(_INDEX_FILE, json.dumps(index, allow_nan=False))
        for name, text in text_files.items():
            archive.writestr(name, text)


@contextmanager
def open_archive(path: FilePath) -> Iterator[dict[str, Any]]:
    """Yield the decoded content. An error in the block is reported as damage to the file too."""
    try:
        with zipfile.ZipFile(Path(path).expanduser()) as archive:
            index = json.loads(archive.read(_INDEX_FILE))
            if index["format"] > FORMAT:
                raise InputError(
                    f"{quote_value(path, 300)} has format {index['format']}, and this version of "
                    f"mpt_nb reads up to format {FORMAT}. Update mpt_nb."
                )
            yield _decode_node(index, archive)
    except InputError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot read {quote_value(path, 300)}: {error.strerror}.") from None
    except _DAMAGE_ERRORS as error:
        raise InputError(
            f"{quote_value(path, 300)} is cut short or damaged, or is no file of mpt.save "
            f"({quote_value(repr(error))}). Copy or save it again."
        ) from None


def _encode_value(value: Any, archive: zipfile.ZipFile) -> Any:
    """Return `value` as JSON data, and write its numeric arrays to `archive`."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        # A ZipInfo is stored uncompressed. Draws hardly shrink, and trying would take seconds.
        member = zipfile.ZipInfo(f"arrays/{len(archive.filelist)}.npy")
        with archive.open(member, "w", force_zip64=value.nbytes > _ZIP64_THRESHOLD) as file:
            np.save(file, value, allow_pickle=False)
        return {"$array": member.filename}
    if isinstance(value, np.ndarray | np.generic):
        return _encode_value(value.tolist(), archive)
    if isinstance(value, float) and not np.isfinite(value):
        return {"$float": repr(value)}
    if stored_type := TYPES_BY_CLASS.get(type(value)):
        return {f"${stored_type.name}": _encode_value(stored_type.get_fields(value), archive)}
    if isinstance(value, Mapping):
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: _encode_value(entry, archive) for key, entry in value.items()}
        return {"$pairs": _encode_value(list(value.items()), archive)}
    if type(value) in (list, tuple):
        return [_encode_value(entry, archive) for entry in value]
    if not isinstance(value, str | int | float | None):
        raise TypeError(f"{type(value).__name__} has no entry in storage/wire_names.py.")
    return value


def _decode_node(node: Any, archive: zipfile.ZipFile) -> Any:
    """Invert `_encode_value`, except that a list becomes a tuple."""
    if isinstance(node, list):
        return tuple(_decode_node(entry, archive) for entry in node)
    if not isinstance(node, dict):
        return node
    decoded = {key: _decode_node(entry, archive) for key, entry in node.items()}
    match list(decoded.items()):
        case [("$array", name)]:
            # Reading the whole member verifies its checksum.
            return np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
        case [("$float", text)]:
            return float(text)
        case [("$pairs", pairs)]:
            return dict(pairs)
        case [(tag, stored_fields)] if tag.startswith("$"):
            return TYPES_BY_NAME[tag[1:]].restore_value(stored_fields)
    return decoded
