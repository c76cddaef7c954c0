"""Reader of multiTree's MDT format: blocks of a title and "category count" lines."""

import re

import pandas as pd

from mpt_nb.data.cells import get_natural_sort_key, is_number, parse_count
from mpt_nb.errors import InputError
from mpt_nb.readers.tables import Origin, normalize_frame
from mpt_nb.utils.error_context import add_error_context
from mpt_nb.utils.formatting import quote_value
from mpt_nb.utils.text_io import normalize_cell_text

TITLE_COLUMN = "title"
_ENTRY = re.compile(r"(\S+?)[\s,;]+([-+.,\d]+)")
_BLOCK_END = re.compile(r"=+[,;\s]*")
_SAMPLE_CHARACTER_COUNT = 100_000


def is_mdt(text: str) -> bool:
    lines = list(filter(None, map(str.strip, text[:_SAMPLE_CHARACTER_COUNT].splitlines())))
    end_indices = [index for index, line in enumerate(lines) if _BLOCK_END.fullmatch(line)]
    return any(index > 1 and _ENTRY.fullmatch(lines[index - 1]) for index in end_indices)


def parse_mdt(text: str) -> pd.DataFrame:
    """Return a row for each block, with a column for its title."""
    blocks: list[list[tuple[int, str]]] = [[]]
    for number, line in enumerate(map(normalize_cell_text, text.splitlines()), 1):
        if _BLOCK_END.fullmatch(line):
            blocks.append([])
        elif line:
            blocks[-1].append((number, line))
    blocks = [block for block in blocks if len(block) > 1]
    index = pd.RangeIndex(1, len(blocks) + 1, name=Origin.MDT.value)
    table = pd.DataFrame([_parse_entries(block[1:]) for block in blocks], index, dtype=str)
    if all(map(is_number, table.columns)):
        table = table[sorted(table.columns, key=get_natural_sort_key)]
    titles = [block[0][1] for block in blocks]
    return normalize_frame(table.fillna("").assign(**{TITLE_COLUMN: titles}))


def _parse_entries(lines: list[tuple[int, str]]) -> dict[str, str]:
    counts: dict[str, str] = {}
    for number, line in lines:
        with add_error_context(f"Line {number} of the data, {quote_value(line)}"):
            if not (entry := _ENTRY.fullmatch(line)) or entry[1] in counts:
                raise InputError(
                    "a block of an MDT file is a title, a line 'category count' for each "
                    "category once, and then a line of ===. Look for a missing one."
                )
            parse_count(entry[2])
        counts[entry[1]] = entry[2]
    return counts
