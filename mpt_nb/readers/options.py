"""The arguments that settle an ambiguous table, which the readers share."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral

from mpt_nb.errors import InputError
from mpt_nb.readers.column_matching import COLUMN_ORDERS
from mpt_nb.utils.arguments import ensure_list, validate_choice
from mpt_nb.utils.text_io import normalize_cell_text


@dataclass(frozen=True)
class ReadOptions:
    """`read_data` documents the fields. None selects detection, and () states "there are none"."""

    summary_rows: tuple[int, ...] | None = None
    missing: tuple[str, ...] | None = None
    column_order: str | None = None

    @property
    def checks_missing_codes(self) -> bool:
        return self.missing != ()


def parse_options(
    summary_rows: int | Iterable[int] | None, missing: object, column_order: str | None = None
) -> ReadOptions:
    row_numbers = tuple(ensure_list(summary_rows))
    if not all(isinstance(number, Integral) for number in row_numbers):
        raise InputError(f"`summary_rows` must be a list of integers, got {summary_rows!r}.")
    if column_order is not None:
        validate_choice("column_order", column_order, COLUMN_ORDERS)
    return ReadOptions(
        None if summary_rows is None else row_numbers,
        None if missing is None else tuple(map(normalize_cell_text, ensure_list(missing))),
        column_order,
    )
