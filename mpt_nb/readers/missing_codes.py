"""Numeric codes for missing data, such as 999, which would otherwise be read as counts."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mpt_nb.data.cells import convert_to_text
from mpt_nb.errors import AmbiguousInputError
from mpt_nb.models.factors import find_level
from mpt_nb.readers.tables import get_value_codes

_COMMON_CODES = (
    77,
    88,
    99,
    555,
    666,
    777,
    888,
    996,
    997,
    998,
    999,
    7777,
    8888,
    9998,
    9999,
    99_999,
    999_999,
)
_MIN_EQUAL_TOTALS = 3  # this many equal totals show that the design fixes the number of trials


def mask_missing_codes(
    table: pd.DataFrame, codes: tuple[str, ...] | None, id_column: str | None
) -> pd.DataFrame:
    """Return `table` with an empty cell for each of the `codes`, except among the ids."""
    if not codes:
        return table
    table = table.copy()
    for column in table.columns.drop([id_column] if id_column else []):
        texts = convert_to_text(table[column])
        value_codes = get_value_codes(table).get(column, {})
        matches = [
            text
            for text in texts.unique()
            for value in (text, str(value_codes.get(text, text)))
            if any(find_level(value, [code]) for code in codes)
        ]
        table[column] = table[column].mask(texts.isin(matches))
    return table


def find_suspected_code(
    counts: NDArray[np.int64], tree_of_category: NDArray[np.int64]
) -> tuple[int, int] | None:
    """Return the (row, category) index of a count that is probably a code, or None.

    That is a common code which exceeds the tree's total in every row without a code, or which
    raises its row's total above a total that all those rows share.
    """
    is_code = np.isin(counts, _COMMON_CODES)
    for tree in np.unique(tree_of_category[is_code.any(axis=0)]):
        in_tree = tree_of_category == tree
        totals, has_code = counts[:, in_tree].sum(axis=1), is_code[:, in_tree].any(axis=1)
        reference = totals[~has_code & (totals > 0)]
        if not len(reference):
            continue
        is_fixed = len(reference) >= _MIN_EQUAL_TOTALS and np.ptp(reference) == 0
        is_too_large = (totals[:, None] if is_fixed else counts) > reference.max()
        if len(suspects := np.argwhere(is_code & in_tree & is_too_large)):
            return int(suspects[0, 0]), int(suspects[0, 1])
    return None


def build_suspected_code_error(location: str, code: int) -> AmbiguousInputError:
    return AmbiguousInputError(
        f"{location}: {code} looks like a code for missing data, because it gives this "
        f"participant more trials in its tree than anyone else has. Pass missing={code} to read "
        "it as an empty cell, or missing=[] if it is a count.",
        "missing",
    )
