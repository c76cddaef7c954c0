"""Matching of the column names that users specify to those of a table."""

import re
from collections.abc import Iterable, Sequence

import pandas as pd

from mpt_nb.errors import InputError
from mpt_nb.utils.formatting import format_list, format_suggestion, quote_value
from mpt_nb.utils.text_io import normalize_cell_text

# These patterns apply to normalized names.
ID_NAME = re.compile(
    r"(id|pid|sid|ssid|subj(ect)?|sub|participant|person|pp|ppn|vpn?|proband|case|code)"
    r"_?(id|n[or]|num(ber)?|code)?|.+_id"
)
CONDITION_NAME = re.compile(r"cond|group|grp|gruppe|bedingung|treat|^exp(eriment)?$|^study$")
DEMOGRAPHIC_NAME = re.compile(r"sex|gender|geschlecht|age|alter|hand(edness)?")


def normalize_name(name: str) -> str:
    """Return `name` in lower case, with an underscore for each separator between words."""
    return re.sub(r"(?<=[^\W_])[ ._:/-]+(?=[^\W_])", "_", normalize_cell_text(name).casefold())


def is_id_name(name: str) -> bool:
    return bool(ID_NAME.fullmatch(normalize_name(name)))


def get_code_column_name(column: str) -> str:
    """Return the name of the covariate that holds the numeric codes of a labelled `column`."""
    return f"{column}_code"


def find_column(name: object, table: pd.DataFrame, role: str) -> str:
    """Return the column of `table` that matches `name`. `role` is for the error message."""
    requested = normalize_cell_text(str(name))
    if matches := match_names([requested], table.columns):
        return matches[requested]
    raise InputError(
        f"The data have no column {quote_value(name)} for the {role}."
        f"{format_suggestion(requested, table.columns)} Their columns are "
        f"{format_list(table.columns, 30)}."
    )


def has_column(name: str, table: pd.DataFrame) -> bool:
    return bool(match_names([name], table.columns))


def match_names(names: Sequence[str], columns: Iterable[str]) -> dict[str, str]:
    """Map each name to the identical column, or else to the one with the same normalized name.

    Names without a match are omitted. A match that is not unique raises `InputError`.
    """
    available = set(columns)
    matches = {
        name: normalize_cell_text(name) for name in names if normalize_cell_text(name) in available
    }
    columns_by_key: dict[str, list[str]] = {}
    for column in sorted(available - set(matches.values())):
        columns_by_key.setdefault(normalize_name(column), []).append(column)
    names_by_key: dict[str, str] = {}
    for name in names:
        key = normalize_name(name)
        if name not in matches and (candidates := columns_by_key.get(key)):
            if len(candidates) > 1 or names_by_key.setdefault(key, name) != name:
                raise InputError(
                    f"It is unclear which column is {quote_value(name)}: "
                    f"{format_list(map(quote_value, candidates))} matches only loosely and not "
                    "uniquely. Spell the column names exactly."
                )
            matches[name] = candidates[0]
    return matches
