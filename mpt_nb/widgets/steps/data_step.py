"""Step 2: the source of the data, and the mapping of its columns."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeAlias

import ipywidgets as w
import pandas as pd
from IPython import get_ipython

from mpt_nb.data.dataset import Data
from mpt_nb.datasets.examples import example
from mpt_nb.errors import AmbiguousInputError, InputError
from mpt_nb.models.factors import Factor
from mpt_nb.models.model import Model
from mpt_nb.pipeline.spec import VALIDATED_OPTIONS, DataSpec
from mpt_nb.planning.validation import validate_fit_inputs
from mpt_nb.readers.column_inference import InferredColumns, infer_columns
from mpt_nb.readers.column_matching import promote_header_row
from mpt_nb.readers.options import ReadOptions
from mpt_nb.readers.registry import build_frame_table, open_tables
from mpt_nb.utils.formatting import format_count, format_list
from mpt_nb.utils.html_table import render_html_table
from mpt_nb.utils.text_io import FilePath
from mpt_nb.widgets.controls.upload import UploadButton
from mpt_nb.widgets.controls.widget_utils import (
    add_classes,
    create_column,
    create_row,
    set_dropdown_options,
)
from mpt_nb.widgets.steps.base import (
    DEFAULT_EXAMPLE,
    ExplorerStep,
    format_example_title,
    get_example_descriptions,
)
from mpt_nb.widgets.steps.column_panel import ColumnPanel
from mpt_nb.widgets.steps.covariate_panel import CovariatePanel
from mpt_nb.widgets.steps.layout_panel import LayoutPanel
from mpt_nb.widgets.steps.simulation_panel import SimulationPanel

DataSource: TypeAlias = Data | pd.DataFrame | FilePath
# A function from `header_row` to a table, or to data that are validated already.
_Loader: TypeAlias = Callable[[int | None], Data | pd.DataFrame]
_FRAME_PREFIX, _FILE_PREFIX = "DataFrame: ", "File: "
_PREVIEW_ROW_COUNT = 5


class DataStep(ExplorerStep[Data]):
    """`source` offers the examples, the files and the notebook's DataFrames under their titles.

    `read` derives the table, the preview and the data from the selected source. An exception
    anywhere in that chain therefore disables Run, and leaves nothing of an earlier source.
    """

    def __init__(self, source: DataSource | None, model: Model | None) -> None:
        super().__init__("2  Data")
        self.on_example: Callable[[str], None] = lambda name: None
        self.on_upload: Callable[[bytes], None] = lambda content: None
        self.source = w.Dropdown(description="Data")
        self.upload = UploadButton(
            "Upload data", self._receive_upload, self.show_error, self._invalidate_file
        )
        self.simulation = SimulationPanel(self._add_source, self.show_error)
        self.layout = LayoutPanel(self.validate_controls)
        self.covariates = CovariatePanel(self.validate_controls, self.show_error)
        self.columns = ColumnPanel(self._handle_column_change, self.covariates)
        self.preview = add_classes(w.HTML(), "mpt-preview")
        buttons = self.upload, self.covariates.upload, self.layout.toggle, self.simulation.toggle
        self.panel = create_column(
            create_row(self.source, *buttons),
            self.simulation.box,
            self.layout.box,
            self.covariates.box,
            self.columns.box,
            self.preview,
            self.message,
        )
        self.factors = model.factors if model else ()
        self.spec: DataSpec | None = None  # the specification of `value`

        self._model, self._is_identified = model, True
        self._initial_factors, self._initial_title = self.factors, None
        self._examples = {format_example_title(name): name for name in get_example_descriptions()}
        self._loaders: dict[str, _Loader] = {
            title: partial(_load_example, name) for title, name in self._examples.items()
        }
        self._sheet_titles: dict[str, list[str]] = {}  # by file name
        self._table = pd.DataFrame()
        self._validated_source: Data | None = None
        self._table_key: tuple[Any, ...] = ()  # the inputs from which `_table` was built
        self._mapped_columns: list[str] = []  # the columns to which the mapping refers
        self._infers_roles = True
        self._inferred_for: Model | None = None
        self.source.observe(self._open_source, "value")
        self._start_from(source)
        self._initial_title = self.source.value
        self._shell = get_ipython()
        if self._shell is not None:
            self._shell.events.register("post_run_cell", self._update_frames)
            self._update_frames()

    def read_controls(self) -> tuple[Data | None, str, str]:
        self.spec = None
        self.layout.highlight_control("")
        try:
            data = self._build_data()
        except AmbiguousInputError as error:
            self.layout.highlight_control(error.argument)
            raise
        if data is None:
            return None, "waiting for the model", "The data are checked once the model is right."
        participants = format_count(len(data), "participant")
        sizes = Counter(data.condition_of_participant)
        groups = "the conditions " + format_list(
            f"{name} ({sizes[name]})" for name in data.conditions
        )
        levels = "".join(f", {len(f.levels)} levels of {f.name}" for f in data.factors)
        status = f"✓ {participants} in {groups if data.condition_columns else 'one group'}{levels}."
        omission = ", some trials left out" if data.omission_notes else ""
        return (
            data,
            f"{participants}, {format_count(len(data.conditions), 'condition')}{levels}{omission}",
            "\n".join([status, *data.notes]),
        )

    def load_file(self, name: str, file: FilePath | bytes) -> None:
        """Add a source for each table in `file`, and select the first source."""
        builders = open_tables(file)
        self._replace_file(
            name,
            {
                _FILE_PREFIX + (f"{name}, {sheet}" if len(builders) > 1 else name): build
                for sheet, build in builders.items()
            },
        )

    def set_model(self, model: Model | None, is_identified: bool) -> None:
        with self.batch_updates():
            self._model, self._is_identified = model, is_identified
            self.simulation.set_model(model)

    def select_matching_example(self, name: str) -> None:
        """Select the data of the model's example, unless the current data are the user's."""
        if self.source.value in self._examples:
            self.source.value = format_example_title(name)

    def close(self) -> None:
        if self._shell is not None:
            self._shell.events.unregister("post_run_cell", self._update_frames)
            self._shell = None

    def _build_data(self) -> Data | None:
        """Return the data, or None while the model is invalid or lacks the selected factors."""
        self._update_table()
        self._infer_roles()
        self.columns.update_options(self._model)
        options = self.layout.options
        if self._validated_source and options == ReadOptions():
            options = VALIDATED_OPTIONS
        self.factors = self.columns.build_factors(options)
        if self._model is None or _list_levels(self._model.factors) != _list_levels(self.factors):
            return None
        try:
            spec = self.columns.build_data_spec(options, self._validated_source)
            data = spec.build_data(self._model)
        except InputError as error:
            matcher = self.columns.matcher
            if self.source.value in self._examples and matcher.dropdowns and not matcher.matches:
                raise InputError(
                    "The example's data belong to another model. Upload your own table, choose a "
                    "DataFrame of the notebook, or simulate data."
                ) from None
            is_ambiguous = isinstance(error, AmbiguousInputError)
            if len(matcher.matches) < len(matcher.dropdowns) and not is_ambiguous:
                raise InputError(f"Match the categories in the lists above. {error}") from None
            raise
        if self._is_identified:
            validate_fit_inputs(self._model, data)
        self.spec = spec
        return data

    def _update_table(self) -> None:
        """Build the table again if the source, the header row or the categories have changed."""
        loader, header_row = self._loaders[self.source.value], self.layout.header_row
        key = loader, header_row, self._model and self._model.base_model.categories
        is_same_source = self._table_key[:2] == key[:2]
        if key == self._table_key or (is_same_source and self._model is None):
            return
        was_validated = self._validated_source is not None
        self._table_key = ()
        self._set_table(pd.DataFrame())
        source = loader(header_row)
        self._validated_source = source if isinstance(source, Data) else None
        if isinstance(source, Data):
            spec = DataSpec.from_data(source)
            self._set_table(build_frame_table(spec.table, None))
            if not is_same_source:
                self._copy_roles(spec, source.factors)
        else:
            if header_row is None and self._model is not None:
                source = promote_header_row(source, self._model.base_model)
            self._set_table(source)
            # A corrected file with the same columns keeps the user's mapping.
            if list(source) != self._mapped_columns or was_validated:
                self._infers_roles, self._inferred_for = True, None
                self.columns.set_roles(InferredColumns(), factors=self._initial_factors)
        self._table_key, self._mapped_columns = key, list(self._table)

    def _set_table(self, table: pd.DataFrame) -> None:
        self._table = table
        self.preview.value = (
            "" if table.empty else render_html_table(table.head(_PREVIEW_ROW_COUNT))
        )
        self.columns.set_table(table)

    def _copy_roles(self, spec: DataSpec, factors: tuple[Factor, ...]) -> None:
        roles = InferredColumns(spec.id, next(iter(spec.conditions), None))
        if (columns := spec.trial_columns) is not None:
            roles = roles._replace(response=columns.response, item=columns.item)
        self.columns.set_roles(roles, spec.conditions[1:], self._initial_factors or factors)
        self._infers_roles = False

    def _infer_roles(self) -> None:
        """Infer the mapping for a new table or new equations, until the user edits it."""
        if self._infers_roles and self._model and self._model.base_model != self._inferred_for:
            self._inferred_for = self._model.base_model
            with suppress(InputError):  # reading the table raises it again
                roles = infer_columns(self._table, self._model)
                self.columns.set_roles(roles, factors=self._initial_factors)

    def _start_from(self, source: DataSource | None) -> None:
        if source is None:
            self._select_source(format_example_title(DEFAULT_EXAMPLE))
        elif isinstance(source, Data | pd.DataFrame):
            self._add_source("Given to the explorer", source)
        else:
            name = Path(source).name
            try:
                self.load_file(name, source)
            except InputError as error:
                self._replace_file(name, {_FILE_PREFIX + name: partial(_raise_error, str(error))})

    def _receive_upload(self, name: str, content: bytes) -> None:
        self.load_file(name, content)
        self.on_upload(content)

    def _invalidate_file(self, name: str, message: str) -> None:
        """After a failed upload, an earlier file must not stay selectable under the same name."""
        if name in self._sheet_titles:
            self._replace_file(name, {_FILE_PREFIX + name: partial(_raise_error, message)})

    def _replace_file(self, name: str, loaders: dict[str, _Loader]) -> None:
        for title in self._sheet_titles.get(name, ()):
            self._loaders.pop(title, None)
        self._loaders |= loaders
        self._sheet_titles[name] = list(loaders)
        self._select_source(next(iter(loaders)))

    def _add_source(self, title: str, source: Data | pd.DataFrame) -> None:
        is_frame = isinstance(source, pd.DataFrame)
        self._loaders[title] = partial(build_frame_table, source) if is_frame else lambda _: source
        self._select_source(title)

    def _select_source(self, title: str) -> None:
        self._offer_sources(title)
        self._open_source()

    def _offer_sources(self, selected: str) -> None:
        self.source.unobserve(self._open_source, "value")
        set_dropdown_options(self.source, [(title, title) for title in self._loaders], selected)
        self.source.observe(self._open_source, "value")

    def _update_frames(self, _result: Any = None) -> None:
        """After each cell, list the notebook's DataFrames, and read the selected one again."""
        selected = self.source.value
        frames: dict[str, _Loader] = {
            _FRAME_PREFIX + name: partial(build_frame_table, value)
            for name, value in list(self._shell.user_ns.items())
            if isinstance(value, pd.DataFrame) and not name.startswith("_")
        }
        previous_titles = set(self._loaders)
        self._loaders = {
            title: loader
            for title, loader in self._loaders.items()
            if title == selected or not title.startswith(_FRAME_PREFIX)
        } | frames
        if set(self._loaders) != previous_titles:
            self._offer_sources(selected)
        if selected in frames:
            self.validate_controls()

    def _open_source(self, _change: Any = None) -> None:
        if self._initial_title not in (None, self.source.value):
            self._initial_factors = ()
        with self.batch_updates():
            self.layout.clear_controls()
        if name := self._examples.get(self.source.value):
            self.on_example(name)

    def _handle_column_change(self, _change: Any) -> None:
        if not self._is_validation_suppressed:
            self._infers_roles = False
            self.validate_controls()


def _load_example(name: str, _header_row: int | None) -> Data:
    return _get_example_data(name)


@cache
def _get_example_data(name: str) -> Data:
    return example(name).data


def _raise_error(message: str, _header_row: int | None) -> Data:
    raise InputError(message)


def _list_levels(factors: tuple[Factor, ...]) -> list[tuple[str, tuple[str, ...]]]:
    return [(factor.name, factor.levels) for factor in factors]
