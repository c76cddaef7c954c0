"""Standalone widgets for study planning: the bias of complete pooling, and statistical power."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import ipywidgets as w

import mpt_nb as mpt
from mpt_nb import plot
from mpt_nb.branches.registry import BRANCHES, HOMOGENEOUS_PRIORITY
from mpt_nb.models.model import Model, validate_model
from mpt_nb.simulation.generating_model import NumberOrMapping, People
from mpt_nb.simulation.simulate import TrueParameters
from mpt_nb.utils.number_format import format_decimal, format_percent
from mpt_nb.widgets.controls.sliders import DEFAULT_PARAMETER_VALUE, ParameterSliders
from mpt_nb.widgets.controls.widget_utils import add_classes, create_column, create_row, set_class
from mpt_nb.widgets.standalone.base import StandaloneWidget
from mpt_nb.widgets.tabs.base import TabContent
from mpt_nb.widgets.tabs.content_view import ContentView

# The summary sentences state both values.
_SUMMARIZED_PROBIT_SD = 0.5
_TARGET_POWER = 0.8


class PoolingView(StandaloneWidget):
    """Display `mpt.pooling_bias` for `model`, with sliders for the parameters and the design.

    The chart shows how participant heterogeneity biases pooled estimates and reduces the coverage
    of their intervals. `values` sets the initial parameter values.
    """

    def __init__(self, model: Model, values: NumberOrMapping = DEFAULT_PARAMETER_VALUE) -> None:
        validate_model(model)
        self._model, self.view = model, ContentView()
        self.sliders = ParameterSliders(model, values, self._update_view, continuous_update=False)
        self.participants = w.IntSlider(
            30, min=5, max=200, step=5, description="People", continuous_update=False
        )
        self.trials = w.IntSlider(
            40, min=5, max=200, step=5, description="Trials per tree", continuous_update=False
        )
        self.correlation = w.FloatSlider(
            0,
            min=0,
            max=0.9,
            step=0.1,
            description="Correlation",
            tooltip="Among all parameters",
            continuous_update=False,
        )
        design_sliders = create_column(
            self.participants, self.trials, self.correlation, class_name="mpt-sliders"
        )
        for slider in design_sliders.children:
            slider.observe(self._update_view, "value")
        super().__init__(
            create_row(self.sliders, design_sliders, class_name="mpt-beside"), self.view
        )
        self._update_view()

    def _update_view(self, _change: object = None) -> None:
        self.view.render_content(self._build_content)

    def _build_content(self, width: int) -> TabContent:
        correlations = dict.fromkeys(
            combinations(self._model.parameters, 2), self.correlation.value
        )
        table = mpt.pooling_bias(
            self._model,
            self.sliders.values,
            self.participants.value,
            self.trials.value,
            correlations=correlations,
        )
        summarized_rows = table[table.sd == _SUMMARIZED_PROBIT_SD]
        min_coverage_row = summarized_rows.loc[summarized_rows.coverage.idxmin()]
        max_bias_row = summarized_rows.loc[summarized_rows.bias.abs().idxmax()]
        summary_lines = [
            (
                f"At an SD of .5, the pooled 95% interval of {min_coverage_row.parameter} covers"
                f" its mean in {format_percent(min_coverage_row.coverage)} of studies."
            ),
            (
                f"The largest bias there is {format_decimal(max_bias_row.bias, 3)}, in"
                f" {max_bias_row.parameter}. Each point is 500 simulated studies."
            ),
        ]
        return TabContent(summary_lines, plot.pooling_bias(table, width=width))


class PowerView(StandaloneWidget):
    """Display `mpt.PowerCurve` for the null `hypothesis`, with sliders for the true values.

    `parameters` holds the initial true values, by parameter or by condition and parameter.
    `participants` is the count per condition, and `trials` the count per participant and tree.
    The button "Simulate" runs `mpt.simulate_power` with heterogeneous participants.
    """

    def __init__(
        self,
        model: Model,
        parameters: TrueParameters,
        hypothesis: str,
        participants: int = 40,
        trials: int = 10,
    ) -> None:
        validate_model(model)
        self._has_conditions = isinstance(parameters, Mapping) and all(
            isinstance(value, Mapping) for value in parameters.values()
        )
        values_by_condition: Any = parameters if self._has_conditions else {"": parameters}
        self._model, self.view = model, ContentView()
        self.sliders = {
            condition: ParameterSliders(model, values, self._update_view, continuous_update=False)
            for condition, values in values_by_condition.items()
        }
        set_class(next(iter(self.sliders.values())), "mpt-across", not self._has_conditions)
        self.hypothesis = add_classes(
            w.Text(hypothesis, description="Null hypothesis", continuous_update=False), "mpt-long"
        )
        self.participants = w.BoundedIntText(
            participants, min=2, max=5000, description="People per condition"
        )
        self.trials = w.BoundedIntText(trials, min=1, max=10_000, description="Trials per tree")
        self.sd = w.BoundedFloatText(0.4, min=0, max=3, step=0.1, description="SD of the probits")
        self.branch = w.Dropdown(
            options=[(branch.label, name) for name, branch in BRANCHES.items() if branch.default],
            description="Branch",
        )
        self.replications = w.BoundedIntText(
            200, min=10, max=10_000, step=10, description="Studies"
        )
        self.simulate = w.Button(description="Simulate")
        for control in (self.hypothesis, self.participants, self.trials):
            control.observe(self._update_view, "value")
        self.simulate.on_click(self._run_simulation)
        super().__init__(
            create_row(
                *(
                    create_column(w.Label(str(condition)), sliders)
                    for condition, sliders in self.sliders.items()
                ),
                class_name="mpt-beside",
            ),
            create_row(self.hypothesis, self.participants, self.trials),
            create_row(self.branch, self.sd, self.replications, self.simulate),
            self.view,
        )
        self._update_view()

    @property
    def parameters(self) -> TrueParameters:
        """The current true values, by condition if the argument `parameters` was."""
        values = {name: sliders.values for name, sliders in self.sliders.items()}
        return values if self._has_conditions else values[""]

    def _update_view(self, _change: object = None) -> None:
        self.view.render_content(self._build_analytic_content)

    def _run_simulation(self, _button: w.Button) -> None:
        self.simulate.disabled, self.simulate.description = True, "Simulating…"
        try:
            self.view.render_content(self._build_simulated_content)
        finally:
            self.simulate.disabled, self.simulate.description = False, "Simulate"

    def _build_analytic_content(self, width: int) -> TabContent:
        participant_count = self.participants.value
        curve = mpt.PowerCurve(
            self._model,
            self.parameters,
            self.hypothesis.value,
            participant_count * self.trials.value,
        )
        required_trials = curve.needed(_TARGET_POWER)
        required_participants = -(-required_trials * participant_count // curve.n)  # rounded up
        summary_lines = [
            f"If participants are all alike, the power is {format_decimal(curve.power)}.",
            (
                f"A power of .80 takes {required_trials:,} trials in all, or"
                f" {required_participants:,} participants per condition. Simulate to see what"
                " differences between participants do."
            ),
        ]
        return TabContent(summary_lines, plot.power(curve, width=width))

    def _build_simulated_content(self, width: int) -> TabContent:
        participant_count, trial_count = self.participants.value, self.trials.value
        table = mpt.simulate_power(
            self._model,
            self.parameters,
            self.hypothesis.value,
            sorted({max(participant_count // 2, 2), participant_count, 2 * participant_count}),
            [trial_count, 2 * trial_count],
            people=People("trait", self.sd.value),
            branch=self.branch.value,
            replications=self.replications.value,
            progress=False,
        )
        is_planned_design = (table.participants == participant_count) & (
            table.trials == trial_count
        )
        planned_power = table.power[is_planned_design].iloc[0]
        summary_lines = [
            f"{self.branch.label} finds an effect in {format_percent(planned_power)} of such "
            "studies."
        ]
        if self.sd.value and BRANCHES[self.branch.value].verdict_priority == HOMOGENEOUS_PRIORITY:
            summary_lines.append(
                "It ignores that participants differ, so it finds effects too often where there"
                " are none."
            )
        return TabContent(summary_lines, plot.power(table, width=width))
