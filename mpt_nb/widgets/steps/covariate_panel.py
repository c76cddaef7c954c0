"""Controls for `Data.add_covariates`: a covariate file and its id column."""

from collections.abc import Callable

import ipywidgets as w
import pandas as pd

from mpt_nb.data.column_names import is_id_name
from mpt_nb.readers.registry import open_tables
from mpt_nb.widgets.controls.upload import UploadButton
from mpt_nb.widgets.controls.widget_utils import create_row, set_dropdown_options, set_visible


class CovariatePanel:
    """The dropdown `source` selects a table of the last upload, and `id` its id column."""

    def __init__(self, on_change: Callable[[], None], on_error: Callable[[str], None]) -> None:
        self.upload = UploadButton("Add covariates", self.load_file, on_error, self._deselect_file)
        self.source = w.Dropdown(description="Covariates from")
        self.id = w.Dropdown(description="matched by")
        self.box = create_row(self.source, self.id)
        self._tables: dict[str, pd.DataFrame] = {}
        self._file_name = ""
        self._on_change, self._is_updating = on_change, False
        self.source.observe(self._select_table, "value")
        self.id.observe(self._notify_change, "value")
        set_visible(self.box, False)

    @property
    def table(self) -> pd.DataFrame | None:
        """The selected covariate table, or None."""
        return self._tables.get(self.source.value)

    def load_file(self, name: str, content: bytes) -> None:
        """Replace the options of `source` with the tables in `content`, and select the first."""
        builders = open_tables(content)
        self._tables = {
            f"{name}, {sheet}" if len(builders) > 1 else name: build(None)
            for sheet, build in builders.items()
        }
        self._file_name = name
        self.source.unobserve(self._select_table, "value")
        options = [("(none)", ""), *((title, title) for title in self._tables)]
        set_dropdown_options(self.source, options, next(iter(self._tables)))
        self.source.observe(self._select_table, "value")
        set_visible(self.box, True)
        self._select_table()

    def _deselect_file(self, name: str, _message: str) -> None:
        """Drop the loaded tables if the rejected upload `name` was to replace their file."""
        if name == self._file_name:
            self._tables = {}
            set_dropdown_options(self.source, [("(none)", "")], "")

    def _select_table(self, _change: object = None) -> None:
        columns = [] if self.table is None else list(self.table.columns)
        options = [("(the same id, or by row)", ""), *((name, name) for name in columns)]
        self._is_updating = True
        set_dropdown_options(self.id, options, next(filter(is_id_name, columns), ""))
        self._is_updating = False
        self._on_change()

    def _notify_change(self, _change: object) -> None:
        if not self._is_updating:
            self._on_change()
