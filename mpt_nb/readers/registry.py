"""Selection of a reader by the content of a file, since an upload's name proves nothing."""

import bz2
import gzip
import io
import lzma
import os
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from numbers import Integral
from typing import Any, TypeAlias

import pandas as pd

from mpt_nb.errors import InputError
from mpt_nb.models.factors import find_level
from mpt_nb.models.multitree import is_project, parse_project
from mpt_nb.readers.delimited import parse_delimited
from mpt_nb.readers.mdt import is_mdt, parse_mdt
from mpt_nb.readers.tables import normalize_frame
from mpt_nb.utils.formatting import format_list, quote_value
from mpt_nb.utils.text_io import MEGABYTE, FilePath, read_bytes, read_text, validate_file_size

Source: TypeAlias = FilePath | bytes | pd.DataFrame
TableBuilder: TypeAlias = Callable[[int | None], pd.DataFrame]  # its argument is `header_row`
MAX_MEGABYTES = 200
_FORMAT_ADVICE = "Save the table as CSV (UTF-8), or as an Excel, SPSS or R file."
_ZIP_MAGIC, _XLS_MAGIC = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh9": bz2.open,
    b"\xfd7zXZ": lzma.open,
}


def read_table(
    source: Source, sheet: str | None = None, *, header_row: int | None = None
) -> pd.DataFrame:
    """Read a data file as a table for `read_data`, without titles, notes and empty rows.

    Columns without a name are called "column 1", "column 2", and so on. The arguments are those
    of `read_data`.
    """
    if header_row is not None and not (isinstance(header_row, Integral) and header_row >= 0):
        raise InputError(f"`header_row` must be an integer >= 0 or None, got {header_row!r}.")
    if isinstance(source, pd.DataFrame):
        return build_frame_table(source, header_row)
    if not isinstance(source, str | bytes | os.PathLike):
        raise InputError(f"The data must be a path or a DataFrame, not a {type(source).__name__}.")
    builders = open_tables(source)
    if sheet is None and len(builders) == 1:
        return builders.popitem()[1](header_row)
    if sheet is not None and (name := find_level(str(sheet), list(builders))) is not None:
        return builders[name](header_row)
    cause = "several tables" if sheet is None else f"no table {quote_value(sheet)}"
    raise InputError(
        f"The data file has {cause}. Choose the sheet from: "
        f"{format_list(map(quote_value, builders))}."
    )


def open_tables(source: FilePath | bytes) -> dict[str, TableBuilder]:
    """Return a builder for each sheet or R object with data. Other files have one, named ""."""
    content = read_bytes(source, MAX_MEGABYTES, "data")
    validate_file_size(len(content), "data", MAX_MEGABYTES)
    content = _decompress_content(content)
    # The libraries behind these readers are slow to import.
    if content.startswith((_ZIP_MAGIC, _XLS_MAGIC)):
        from mpt_nb.readers.excel import open_workbook

        with _wrap_reader_errors("a spreadsheet"):
            if content.startswith(_ZIP_MAGIC):
                members = zipfile.ZipFile(io.BytesIO(content)).infolist()
                validate_file_size(
                    sum(m.file_size for m in members), "unpacked data", MAX_MEGABYTES
                )
            return open_workbook(content)
    if content.startswith((b"$FL2", b"$FL3")):
        from mpt_nb.readers.spss import parse_spss

        with _wrap_reader_errors("an SPSS"):
            frames = {"": parse_spss(content)}
    elif re.match(rb"RD[XA][23]\r?\n|X\n\0\0\0", content):
        from mpt_nb.readers.r_data import parse_r_objects

        with _wrap_reader_errors("an R"):
            frames = parse_r_objects(content)
        if not frames:
            raise InputError(f"The R file has no data frame or matrix. {_FORMAT_ADVICE}")
    elif is_project(content):
        if not (mdt_text := parse_project(content).mdt_text):
            raise InputError("The multiTree project has no data sets. Read the data from a file.")
        frames = {"": parse_mdt(mdt_text)}
    elif is_mdt(text := read_text(content, "data", MAX_MEGABYTES, _FORMAT_ADVICE)):
        frames = {"": parse_mdt(text)}
    else:
        return {"": partial(parse_delimited, text)}
    return {name: partial(build_frame_table, frame) for name, frame in frames.items()}


def build_frame_table(frame: pd.DataFrame, header_row: int | None) -> pd.DataFrame:
    """Return `frame` as a table. It has column names, so `header_row` must be None or 0."""
    if header_row:
        raise InputError(
            f"`header_row` is {header_row}, but it applies only to text files and spreadsheets. "
            "These data have their column names already."
        )
    return normalize_frame(frame)


def _decompress_content(content: bytes) -> bytes:
    for magic, open_compressed in _DECOMPRESSORS.items():
        if content.startswith(magic):
            with _wrap_reader_errors("a compressed"), open_compressed(io.BytesIO(content)) as file:
                content = file.read(MAX_MEGABYTES * MEGABYTE + 1)
            validate_file_size(len(content), "unpacked data", MAX_MEGABYTES)
    return content


@contextmanager
def _wrap_reader_errors(file_type: str) -> Iterator[None]:
    """Convert the many exception classes that libraries raise for a damaged file."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"The data file looks like {file_type} file, but cannot be read "
            f"({quote_value(error, 150)}). Is it damaged, or does it have a password? Save it "
            "again, or as CSV."
        ) from None
