"""Step 3: the branches, the effort and the other settings."""

from html import escape

import ipywidgets as w

from mpt_nb.branches.base import EFFORTS
from mpt_nb.branches.registry import BRANCHES, Branch
from mpt_nb.data.dataset import Data
from mpt_nb.errors import InputError
from mpt_nb.models.model import Model
from mpt_nb.pipeline.spec import AnalysisSpec, DataSpec, build_settings
from mpt_nb.planning.plan import MultiversePlan
from mpt_nb.plot.theme import FRAMEWORK_SHAPES, POOLING_STYLES
from mpt_nb.results.settings import Settings
from mpt_nb.utils.formatting import format_count
from mpt_nb.widgets.controls.markup import format_note_html
from mpt_nb.widgets.controls.widget_utils import add_classes, create_column, create_row
from mpt_nb.widgets.steps.axes_panel import AxesPanel
from mpt_nb.widgets.steps.base import ExplorerStep


class BranchStep(ExplorerStep[Settings]):
    def __init__(self) -> None:
        super().__init__("3  Branches")
        self.boxes = {
            name: w.Checkbox(branch.default, description=branch.label, indent=False)
            for name, branch in BRANCHES.items()
        }
        self.effort = w.Dropdown(options=list(EFFORTS), value="standard", description="Effort")
        self.axes = AxesPanel(self.validate_controls)
        self.plan: MultiversePlan | None = None
        self._model: Model | None = None
        self._data_spec: DataSpec | None = None
        self._data: Data | None = None
        for control in (*self.boxes.values(), self.effort):
            control.observe(self.validate_controls, "value")
        accordion = w.Accordion(
            [self.axes.box],
            titles=["Further choices: priors, restrictions, exclusions and covariates"],
        )
        self.panel = create_column(
            self._build_grid(), create_row(self.effort, self.message), accordion
        )
        with self.batch_updates():
            self.axes.offer_priors()

    def set_inputs(
        self, model: Model | None, data_spec: DataSpec | None, data: Data | None
    ) -> None:
        """Take the values of the earlier steps. Each is None while its step is invalid."""
        self._model, self._data_spec, self._data = model, data_spec, data
        self.validate_controls()

    def read_controls(self) -> tuple[Settings, str, str]:
        self.plan = None
        self.axes.update_options(self._data)
        branches = tuple(name for name, box in self.boxes.items() if box.value)
        if not branches:
            raise InputError("No branch is ticked. Tick at least one.")
        settings = build_settings(
            branches=branches, effort=self.effort.value, **self.axes.arguments
        )
        effort = EFFORTS[self.effort.value]
        summary = f"{len(settings.branches)} of {len(BRANCHES)}, {self.effort.value} effort"
        details = (
            f"{effort.bootstrap_samples:,} bootstrap samples a person, and at least {effort.ess:,} "
            "effective draws of each Bayesian estimate."
        )
        if self._model is None or self._data_spec is None:
            return settings, summary, details
        self.plan = AnalysisSpec(self._model, self._data_spec, settings).build_plan()
        fits = format_count(self.plan.max_fit_count, "fit")
        fits = f"up to {fits}" if self.plan.prerequisite_jobs else fits
        universes = format_count(len(settings.universes) * len(settings.branches), "universe")
        return settings, f"{summary}: {fits}", f"This makes {fits} for {universes}, with {details}"

    def _build_grid(self) -> w.Box:
        """Return the checkboxes, with a row per framework and a column per kind of pooling."""
        cells = [w.Box()]
        cells += [
            w.HTML(
                f'<div class="mpt-pooling" style="border-color: {pooling.color}">'
                f"{pooling.word.capitalize()} pooling</div>"
            )
            for pooling in POOLING_STYLES.values()
        ]
        for framework in FRAMEWORK_SHAPES:
            cells.append(
                w.HTML(f'<div class="mpt-framework">{escape(framework.capitalize())}</div>')
            )
            for pooling in POOLING_STYLES:
                branches = [
                    b for b in BRANCHES.values() if (b.framework, b.pooling) == (framework, pooling)
                ]
                cells.append(
                    create_column(*map(self._build_choice, branches), class_name="mpt-cell")
                )
        return add_classes(w.GridBox(cells), "mpt-grid")

    def _build_choice(self, branch: Branch) -> w.Box:
        return create_column(
            self.boxes[branch.name],
            w.HTML(format_note_html(branch.assumptions, "hint")),
            class_name="mpt-choice",
        )
