"""Step 1: the model's equations and restrictions."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import ipywidgets as w

from mpt_nb.analysis.identifiability import identifiability
from mpt_nb.datasets.examples import load_example_model
from mpt_nb.errors import InputError
from mpt_nb.models.catalogue import StandardModel, catalogue
from mpt_nb.models.factors import Factor
from mpt_nb.models.model import Model
from mpt_nb.models.multitree import ModelFileContent, is_project
from mpt_nb.models.reading import read_model, read_model_file
from mpt_nb.plot.tree_diagram import tree
from mpt_nb.stats.identifiability import check_identified
from mpt_nb.utils.formatting import format_count, format_list
from mpt_nb.utils.text_io import FilePath
from mpt_nb.widgets.controls.markup import format_note_html
from mpt_nb.widgets.controls.upload import UploadButton
from mpt_nb.widgets.controls.widget_utils import (
    add_classes,
    create_column,
    create_row,
    set_dropdown_options,
    set_visible,
)
from mpt_nb.widgets.steps.base import (
    DEFAULT_EXAMPLE,
    ExplorerStep,
    format_example_title,
    get_example_descriptions,
)

_IDENTIFIER_PATTERN = re.compile(r"[^\W\d]\w*")
ModelSource = Model | FilePath
# Distinguishes a catalogue model from an example in the values of the model dropdown.
_CATALOGUE_PREFIX = "standard: "
_MAX_LISTED_PARAMETERS = 40


class ModelStep(ExplorerStep[Model]):
    """The editor of the model. `value` is None unless the model is valid and identified.

    `parsed_model` is set whenever the text parses, even if the model is not identified. The
    within-subject factors are selected in the data step, which passes them to `set_factors`.
    """

    def __init__(self, source: ModelSource | None) -> None:
        super().__init__("1  Model")
        self.on_example: Callable[[str], None] = lambda name: None
        self.on_project: Callable[[str, FilePath | bytes], None] = lambda name, file: None
        # `source`, if it is the path of a multiTree project that contains data.
        self.project_with_data: FilePath | None = None
        self.parsed_model: Model | None = None
        model_options = [
            *((format_example_title(name), name) for name in get_example_descriptions()),
            *((entry.title, _CATALOGUE_PREFIX + name) for name, entry in catalogue().items()),
            ("Your own", ""),
        ]
        self.example = w.Dropdown(options=model_options, value="", description="Model")
        self.submodel = w.Dropdown(description="Submodel")
        self.upload = UploadButton("Upload a model", self.load_file, self.show_error)
        self.description = add_classes(w.HTML(), "mpt-about")
        self.figure = add_classes(w.HTML(), "mpt-figure", "mpt-scroll")
        self.equations = w.Textarea(
            description="Equations: tree, category, and the probability of a path",
            placeholder="old  hit   D\nold  hit   (1-D) * g\nold  miss  (1-D) * (1-g)\n…",
            rows=18,
        )
        self.restrictions = w.Textarea(
            description="Restrictions, one on each line",
            placeholder="D1 = D2\ng = .5\na < b\ng[young] = g[old]",
            rows=4,
        )
        left_column = create_column(
            create_row(self.example, self.upload, self.submodel),
            self.description,
            self.restrictions,
        )
        self.panel = create_column(
            create_row(left_column, self.equations, class_name="mpt-halves"),
            self.message,
            self.figure,
        )

        self._factors: tuple[Factor, ...] = ()
        # The texts that were last filled in from an example, the catalogue or a file.
        self._preset_equations = self._preset_restrictions = ""
        set_visible(self.submodel, False)
        self.example.observe(self._select_model, "value")
        self.submodel.observe(self._select_submodel, "value")
        self.equations.observe(self._handle_equations_change, "value")
        self.restrictions.observe(self.validate_controls, "value")
        if source is None:
            self.example.value = DEFAULT_EXAMPLE
        else:
            self._load_initial_source(source)

    def read_controls(self) -> tuple[Model, str, str]:
        self.parsed_model = None
        # While the text does not parse, the last valid figure stays visible at reduced opacity.
        self.figure.add_class("mpt-stale")
        if not self.equations.value.strip():
            self.figure.value = ""
        # The trailing newline prevents `read_model` from treating the text as a path on the server.
        model = read_model(self.equations.value.rstrip("\n") + "\n").restrict(
            self.restrictions.value
        )
        base_parameters = model.base_model.parameters
        self.parsed_model = model
        self.figure.remove_class("mpt-stale")
        try:
            self.figure.value = tree(model)
        except InputError as error:
            self.figure.value = format_note_html(str(error), "hint")
        factors = (
            factor._replace(shared=tuple(name for name in factor.shared if name in base_parameters))
            for factor in self._factors
        )
        self.parsed_model = model = replace(model, factors=tuple(factors))
        if entry := self._catalogue_entry:
            entry.check_design(model)
        if not model.about_conditions:
            _require_identified(model)
        identifiability_status = (
            "is checked with the data" if model.about_conditions else "is identified"
        )
        return (
            model,
            f"{format_count(len(model.parameters), 'parameter')}: {format_list(model.parameters)}",
            f"✓ The model {identifiability_status}. Its free parameters are "
            f"{format_list(model.parameters, _MAX_LISTED_PARAMETERS)}, "
            f"in {format_count(len(model.trees), 'tree')} with {len(model.categories)} categories.",
        )

    def set_factors(self, factors: tuple[Factor, ...]) -> None:
        if factors != self._factors:
            self._factors = factors
            self.validate_controls()

    def select_matching_example(self, name: str) -> None:
        """Select the model of the example `name`, if the current model is an example too."""
        if self.example.value in get_example_descriptions():
            self.example.value = name

    def load_project_model(self, content: bytes) -> None:
        """Load the model of the multiTree project `content`, if an example is selected."""
        if is_project(content) and self.example.value in get_example_descriptions():
            self._load_into_editor(content)

    def load_file(self, name: str, content: bytes) -> None:
        """Load the model in `content`, and call `on_project` if the file contains data too."""
        if self._load_into_editor(content).mdt_text:
            self.on_project(name, content)

    def _load_into_editor(self, file: FilePath | bytes) -> ModelFileContent:
        """Fill the text areas from `file`. A multiTree project replaces the restrictions too."""
        project = read_model_file(file)
        with self.batch_updates():
            self.example.value = ""
            has_preset_restrictions = self.restrictions.value == self._preset_restrictions
            if project.restrictions or project.mdt_text or has_preset_restrictions:
                self._fill_editor(project.equations, list(project.restrictions))
            else:
                self.equations.value = project.equations
        return project

    @property
    def _catalogue_entry(self) -> StandardModel | None:
        """The selected catalogue model, or None for an example or a custom model."""
        selection = self.example.value
        if not selection.startswith(_CATALOGUE_PREFIX):
            return None
        return catalogue()[selection.removeprefix(_CATALOGUE_PREFIX)]

    def _load_initial_source(self, source: ModelSource) -> None:
        if isinstance(source, Model):
            self._factors = source.factors
            with self.batch_updates():
                self.equations.value = source.text
                self.restrictions.value = "\n".join(source.restrictions)
        elif isinstance(source, str) and "\n" in source:
            self.equations.value = source
        else:
            try:
                if self._load_into_editor(source).mdt_text:
                    self.project_with_data = source
            except InputError as error:
                self.validate_controls()
                self.show_error(str(error))

    def _select_model(self, change: Any) -> None:
        entry = self._catalogue_entry
        with self.batch_updates():
            submodels = entry.submodels if entry else {}
            options = [
                (f"{name}: {', '.join(restrictions)}", name)
                for name, restrictions in submodels.items()
            ]
            set_dropdown_options(self.submodel, [("(the usual)", ""), *options], "")
            set_visible(self.submodel, bool(submodels))
            self.description.value = format_note_html(
                _describe_catalogue_entry(entry)
                if entry
                else get_example_descriptions().get(change.new, ""),
                "hint",
            )
            if entry:
                self._fill_editor(entry.equations, entry.restrictions)
            elif change.new:
                model = load_example_model(change.new)
                self._fill_editor(model.text, list(model.restrictions))
            elif (
                self.equations.value == self._preset_equations
                and self.restrictions.value == self._preset_restrictions
            ):
                self._fill_editor("", [])
        if change.new in get_example_descriptions():
            self.on_example(change.new)

    def _select_submodel(self, change: Any) -> None:
        if entry := self._catalogue_entry:
            with self.batch_updates():
                self._fill_editor(
                    entry.equations, entry.submodels.get(change.new, entry.restrictions)
                )

    def _fill_editor(self, equations: str, restrictions: list[str]) -> None:
        restrictions_text = "\n".join(restrictions)
        self._preset_equations, self._preset_restrictions = equations, restrictions_text
        self.equations.value, self.restrictions.value = equations, restrictions_text

    def _handle_equations_change(self, change: Any) -> None:
        with self.batch_updates():
            if change.new != self._preset_equations:
                self.example.value = ""
                # Clear unedited preset restrictions that share no name with the new equations.
                shared_names = set(_IDENTIFIER_PATTERN.findall(self._preset_restrictions)) & set(
                    _IDENTIFIER_PATTERN.findall(change.new)
                )
                if not shared_names and self.restrictions.value == self._preset_restrictions:
                    self.restrictions.value = ""


def _require_identified(model: Model) -> None:
    """Raise `InputError`, with suggested restrictions, if `model` is not identified."""
    try:
        check_identified(model)
    except InputError as error:
        suggestion_lines = "".join(
            f"\nThis would fix it: {', '.join(restrictions)}"
            for restrictions in identifiability(model).suggestions
        )
        raise InputError(f"{error}{suggestion_lines}") from None


def _describe_catalogue_entry(entry: StandardModel) -> str:
    parameter_lines = (
        f"{name}{'*' if name in entry.core else ''}: {text}"
        for name, text in entry.parameters.items()
    )
    return "\n".join(
        [entry.summary, "", *parameter_lines, "* A core parameter.", "", entry.reference]
    )
