"""Sliders for the values of a model's parameters."""

from collections.abc import Callable
from typing import Any

import ipywidgets as w

from mpt_nb.models.model import Model
from mpt_nb.simulation.generating_model import NumberOrMapping, expand_parameter_values

DEFAULT_PARAMETER_VALUE = 0.5


class ParameterSliders(w.VBox):
    """A slider from 0 to 1 for each free parameter of `model`, initialized from `values`.

    `on_change` is called during a drag if `continuous_update` is true, and on release otherwise.
    """

    def __init__(
        self,
        model: Model,
        values: NumberOrMapping,
        on_change: Callable[[Any], None],
        continuous_update: bool = True,
    ) -> None:
        initial_values = expand_parameter_values(
            values, model, "value", DEFAULT_PARAMETER_VALUE, maximum=1
        )
        self.by_name = {
            name: w.FloatSlider(
                value,
                min=0,
                max=1,
                step=0.01,
                description=name,
                continuous_update=continuous_update,
            )
            for name, value in zip(model.parameters, initial_values, strict=True)
        }
        for slider in self.by_name.values():
            slider.observe(on_change, "value")
        super().__init__(list(self.by_name.values()))
        self.add_class("mpt-sliders")

    @property
    def values(self) -> dict[str, float]:
        return {name: slider.value for name, slider in self.by_name.items()}
