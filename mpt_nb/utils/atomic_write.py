"""Replacement of a file in one step."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO
from uuid import uuid4

from mpt_nb.errors import InputError
from mpt_nb.utils.formatting import quote_value
from mpt_nb.utils.text_io import FilePath


@contextmanager
def open_atomic(path: FilePath) -> Iterator[IO[bytes]]:
    """Yield a temporary file that replaces `path` only if the block completes."""
    destination = Path(path).expanduser()
    temporary_path = destination.with_name(f".{destination.name[:100]}.{uuid4().hex[:8]}.part")
    try:
        with temporary_path.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(destination)
    except OSError as error:
        raise InputError(
            f"Cannot write {quote_value(destination, 300)}: {error.strerror}. "
            "Choose another name or directory."
        ) from None
    finally:
        if temporary_path.exists():
            temporary_path.unlink()
