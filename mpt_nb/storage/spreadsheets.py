"""Tables as CSV and Excel files in which users' text stays text."""

import io
import re
from collections.abc import Mapping

import pandas as pd

# A plain number, such as the condition -1, is no formula.
_FORMULA = re.compile(r"^(?![+-]?\d*\.?\d+$)(?=\s*[=+\-@]|[\t\r])")


def serialize_csv(table: pd.DataFrame) -> str:
    """Return `table` as CSV, with an apostrophe before text that would run as a formula."""
    escaped = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        escaped[name] = pd.Series(
            list(map(_escape_formula, table[name].tolist())), table.index, object
        )
    escaped.columns = [_escape_formula(str(name)) for name in table.columns]
    return escaped.to_csv(index=False, lineterminator="\n")


def _escape_formula(cell: object) -> object:
    return _FORMULA.sub("'", cell) if isinstance(cell, str) else cell


def serialize_excel(tables: Mapping[str, pd.DataFrame]) -> bytes:
    """Return a workbook with a sheet for each table that has rows."""
    file, options = io.BytesIO(), {"strings_to_formulas": False, "strings_to_urls": False}
    with pd.ExcelWriter(
        file, engine="xlsxwriter", engine_kwargs={"options": options}
    ) as excel_writer:
        for name, table in tables.items():
            if len(table):
                sheet = excel_writer.book.add_worksheet(name)
                # xlsxwriter would still take {=1+1} for a formula.
                sheet.add_write_handler(
                    str, lambda target, *cell: target.write_string(*cell) if cell[2] else None
                )
                table.to_excel(excel_writer, sheet_name=name, index=False, freeze_panes=(1, 0))
                sheet.autofit()
    return file.getvalue()


def serialize_tables(tables: Mapping[str, pd.DataFrame]) -> dict[str, bytes]:
    """Return each table as the UTF-8 content of <name>.csv."""
    return {f"{name}.csv": serialize_csv(table).encode() for name, table in tables.items()}
