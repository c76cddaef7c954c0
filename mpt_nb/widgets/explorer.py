"""The explorer: three steps, a Run button, and the results below them."""

from contextvars import copy_context
from functools import partial
from importlib import import_module
from threading import RLock, Thread
from time import monotonic
from typing import Any

import ipywidgets as w

from mpt_nb.pipeline.scheduler import MultiverseRun
from mpt_nb.results.results import Results
from mpt_nb.widgets.controls.chart import get_vega_bundle
from mpt_nb.widgets.controls.markup import format_error, format_note_html
from mpt_nb.widgets.controls.progress import BranchProgressBars
from mpt_nb.widgets.controls.widget_utils import add_classes, create_row, set_class, set_visible
from mpt_nb.widgets.standalone.base import StandaloneWidget
from mpt_nb.widgets.steps.base import ExplorerStep
from mpt_nb.widgets.steps.branch_step import BranchStep
from mpt_nb.widgets.steps.data_step import DataSource, DataStep
from mpt_nb.widgets.steps.model_step import ModelSource, ModelStep
from mpt_nb.widgets.tabs.result_tabs import ResultTabs


class Explorer(StandaloneWidget):
    """Choose a model, data and branches, press Run, and compare the results.

    `model` is a `Model`, the path of a model file or the equations as text. `data` is a `Data`, a
    DataFrame or the path of a table. An omitted argument comes from the bundled example or, for
    the data of a multiTree project, from the project.

    >>> explorer = mpt.Explorer("source.eqn", "counts.csv")  # doctest: +SKIP
    >>> explorer.results.estimates  # after Run  # doctest: +SKIP
    """

    def __init__(self, model: ModelSource | None = None, data: DataSource | None = None) -> None:
        self.model_step = ModelStep(model)
        data = self.model_step.project_with_data if data is None else data
        self.data_step = DataStep(data, self.model_step.parsed_model)
        self.branch_step = BranchStep()
        self.run_button = add_classes(
            w.Button(description="Run", button_style="primary"), "mpt-action"
        )
        self.cancel_button = add_classes(w.Button(description="Cancel"), "mpt-action")
        self.status = w.HTML()
        self.progress = BranchProgressBars()
        self.result_tabs = ResultTabs()
        self._steps: tuple[ExplorerStep[Any], ...] = (
            self.model_step,
            self.data_step,
            self.branch_step,
        )
        self._results: Results | None = None
        self._run: MultiverseRun | None = None
        self._worker: Thread | None = None
        self._expanded_step: ExplorerStep[Any] | None = None
        self._status_html = format_note_html(
            "Press Run, or first change the model, the data or the branches.", "hint"
        )
        self._lock = RLock()
        cards = (step.card for step in self._steps)
        super().__init__(
            create_row(*cards, self.run_button, self.cancel_button, class_name="mpt-bar"),
            *(add_classes(step.panel, "mpt-panel") for step in self._steps),
            self.status,
            self.progress,
            self.result_tabs.panel,
        )

        for step in self._steps:
            step.on_change = lambda: self._set_status("")
            step.card.on_click(partial(self._toggle_step, step))
        self.model_step.on_change = self._propagate_model
        self.data_step.on_change = self._propagate_factors
        self.data_step.on_example = self.model_step.select_matching_example
        self.model_step.on_example = self.data_step.select_matching_example
        self.model_step.on_project = self.data_step.load_file
        self.data_step.on_upload = self.model_step.load_project_model
        self.result_tabs.by_title["Covariates"].on_joint_model = self._fit_joint_model
        self.run_button.on_click(lambda _: self.run())
        self.cancel_button.on_click(lambda _: self.cancel())
        self._propagate_model()
        self._expand_step(self._find_invalid_step() or self.model_step)

    @property
    def results(self) -> Results | None:
        """The displayed results, as `mpt.multiverse` returns them, or None if there are none."""
        return self._results

    @property
    def running(self) -> bool:
        return self._run is not None

    @property
    def out_of_date(self) -> bool:
        """Whether the model, the data or the settings have changed since the results were made."""
        results = self._results
        return results is not None and [results.model, results.data, results.settings] != [
            step.value for step in self._steps
        ]

    def run(self) -> None:
        """Start a run in the background, as the button does. Unchanged fits are reused."""
        with self._lock:
            if self.running:
                return
            if (plan := self.branch_step.plan) is None:
                self._expand_step(self._find_invalid_step())
                return
            self._run = run = MultiverseRun(plan, previous=self._results)
            self.progress.reset_bars(plan.settings.branches)
            self._expand_step(None)
            # Under ipykernel 7.0, a thread's widget updates are lost without the cell's context.
            self._worker = Thread(
                target=copy_context().run, args=(self._execute_run, run), daemon=True
            )
            self._worker.start()

    def cancel(self) -> None:
        """Stop the run, and keep the fits that have finished."""
        if (run := self._run) is not None:
            run.cancel()

    def wait(self, timeout: float | None = None) -> Results | None:
        """Block until the run has ended or `timeout` seconds have passed, and return `results`."""
        if self._worker is not None:
            self._worker.join(timeout)
        return self._results

    def close(self) -> None:
        # ipywidgets also closes a widget whose constructor raised.
        if hasattr(self, "_lock"):
            self.cancel()
            self.data_step.close()
        super().close()

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        Thread(target=_prepare_charts, daemon=True).start()
        return super()._repr_mimebundle_(**kwargs)

    def _propagate_model(self) -> None:
        self.data_step.set_model(self.model_step.parsed_model, not self.model_step.error_message)

    def _propagate_factors(self) -> None:
        self.model_step.set_factors(self.data_step.factors)
        data_step = self.data_step
        self.branch_step.set_inputs(self.model_step.value, data_step.spec, data_step.value)

    def _fit_joint_model(self, covariate: str) -> None:
        checkboxes = self.branch_step.axes.covariates
        with self.branch_step.batch_updates():
            checkboxes.set_options(
                dict.fromkeys([*checkboxes.boxes, covariate]), [*checkboxes.selected, covariate]
            )
        self.run()

    def _execute_run(self, run: MultiverseRun) -> None:
        start_time, diagnostics = monotonic(), None
        try:
            results = run.execute_plan(
                on_progress=self.progress.set_progress, on_results=self._show_results
            )
            diagnostics = results.diagnostics
            # A run that is cancelled before its first fit does not replace earlier results.
            if (diagnostics.status != "cancelled").any():
                self._show_results(results)
            outcome = _format_run_status(results, monotonic() - start_time)
        except Exception as error:
            # A thread's traceback never reaches the notebook.
            outcome = format_note_html(f"The run stopped: {format_error(error)}", "problem")
        with self._lock:
            self.progress.show_final_status(diagnostics)
            self._run = None
            self._set_status(outcome)

    def _show_results(self, results: Results) -> None:
        self._results = results
        self.result_tabs.show_results(results)
        self._refresh_controls()

    def _find_invalid_step(self) -> ExplorerStep[Any] | None:
        return next((step for step in self._steps if step.error_message), None)

    def _toggle_step(self, step: ExplorerStep[Any], _button: w.Button) -> None:
        self._expand_step(None if step is self._expanded_step else step)

    def _expand_step(self, expanded: ExplorerStep[Any] | None) -> None:
        self._expanded_step = expanded
        for step in self._steps:
            set_visible(step.panel, step is expanded)
            set_class(step.card, "mpt-open", step is expanded)
        self._refresh_controls()

    def _set_status(self, outcome: str) -> None:
        self._status_html = outcome
        self._refresh_controls()

    def _refresh_controls(self) -> None:
        """Update the buttons and the status line."""
        with self._lock:
            invalid_step, is_stale = self._find_invalid_step(), self.out_of_date
            self.run_button.disabled = (
                self.running or bool(invalid_step) or not self.branch_step.plan
            )
            self.cancel_button.disabled = not self.running
            set_class(self.result_tabs.panel, "mpt-stale", is_stale)
            lines = [] if self.running or invalid_step else [self._status_html]
            if invalid_step is not None and invalid_step is not self._expanded_step:
                lines.append(
                    format_note_html(
                        f"Step {invalid_step.title}: {invalid_step.error_message}", "problem"
                    )
                )
            if is_stale:
                advice = "" if self.running or invalid_step else " Press Run to update them."
                lines.append(
                    format_note_html(f"The results below are out of date.{advice}", "warning")
                )
            self.status.value = "".join(lines)


def _format_run_status(results: Results, seconds: float) -> str:
    fits = results.diagnostics
    if (fits.status == "cancelled").any():
        return format_note_html(
            "Cancelled. What had finished is kept, and Run does the rest.", "warning"
        )
    if not ((fits.status == "done") & fits.converged).all():
        return format_note_html(
            f"Finished in {seconds:.1f} s, but not every fit ended well: see Diagnostics.",
            "warning",
        )
    return format_note_html(f"Finished in {seconds:.1f} s.", "hint")


def _prepare_charts() -> None:
    """Load what the first chart needs, while the user reads the steps."""
    get_vega_bundle()
    import_module("mpt_nb.plot.estimate_charts")
