"""Controls for the arguments of `mpt.simulate`, for a model without empirical data."""

from collections.abc import Callable

import ipywidgets as w

import mpt_nb as mpt
from mpt_nb.data.dataset import Data
from mpt_nb.errors import InputError
from mpt_nb.models.model import Model
from mpt_nb.widgets.controls.sliders import DEFAULT_PARAMETER_VALUE, ParameterSliders
from mpt_nb.widgets.controls.widget_utils import (
    add_classes,
    close_widgets,
    create_column,
    create_row,
    set_visible,
)


class SimulationPanel:
    """Simulates a sample with a new seed on each click, and calls `on_sample(title, data)`.

    A later change of the model does not simulate the sample again.
    """

    def __init__(
        self, on_sample: Callable[[str, Data], None], on_error: Callable[[str], None]
    ) -> None:
        self.toggle = w.ToggleButton(description="Simulate data")
        self.participants = w.BoundedIntText(30, min=1, max=2000, description="Participants")
        self.trials = w.BoundedIntText(40, min=1, max=10**6, description="Trials in each tree")
        self.sd = w.BoundedFloatText(0.5, max=3, step=0.1, description="SD of their probits")
        self.simulate_button = w.Button(description="Draw a sample")
        self.sliders: ParameterSliders | None = None
        self._slider_row = create_row()
        self.box = create_column(
            self._slider_row,
            create_row(self.participants, self.trials, self.sd, self.simulate_button),
        )
        self._model: Model | None = None
        self._on_sample, self._on_error = on_sample, on_error
        self._seed = 0
        self.toggle.observe(lambda _: self.set_model(self._model), "value")
        self.simulate_button.on_click(self._simulate_sample)
        self.set_model(None)

    def set_model(self, model: Model | None) -> None:
        """Set the generating model. Parameters that it shares with the last keep their values."""
        self._model = model
        self.simulate_button.disabled = model is None
        set_visible(self.box, self.toggle.value)
        previous_values = self.sliders.values if self.sliders else {}
        if model is not None and self.toggle.value and tuple(previous_values) != model.parameters:
            close_widgets(self._slider_row.children)
            values = {
                name: previous_values.get(name, DEFAULT_PARAMETER_VALUE)
                for name in model.parameters
            }
            self.sliders = add_classes(
                ParameterSliders(model, values, lambda _: None), "mpt-across"
            )
            self._slider_row.children = [self.sliders]

    def _simulate_sample(self, _button: w.Button) -> None:
        if self._model is None or self.sliders is None:
            return
        self._seed += 1
        population = mpt.People("trait", self.sd.value)
        try:
            sample = mpt.simulate(
                self._model,
                self.sliders.values,
                self.participants.value,
                self.trials.value,
                people=population,
                seed=self._seed,
            )
        except InputError as error:
            self._on_error(str(error))
        else:
            self._on_sample("Simulated sample", sample)
