"""A widget that displays a model's trees, with a slider for each parameter."""

import ipywidgets as w
import numpy as np

from mpt_nb.data.dataset import Data
from mpt_nb.models.model import Model
from mpt_nb.plot.tree_diagram import (
    compute_observed_proportions,
    draw_tree_diagram,
    simplify_for_diagram,
)
from mpt_nb.simulation.generating_model import NumberOrMapping
from mpt_nb.widgets.controls.sliders import DEFAULT_PARAMETER_VALUE, ParameterSliders
from mpt_nb.widgets.controls.widget_utils import add_classes, create_row
from mpt_nb.widgets.standalone.base import StandaloneWidget


class TreeView(StandaloneWidget):
    """Display `mpt.plot.tree` for `model`, with a slider for each parameter.

    The path and category probabilities follow the sliders. If `data` is passed, the observed
    proportions are displayed too. The argument `values` sets the initial parameter values, and the
    attribute `values` holds the current ones.
    """

    def __init__(
        self,
        model: Model,
        data: Data | None = None,
        values: NumberOrMapping = DEFAULT_PARAMETER_VALUE,
    ) -> None:
        self._model = simplify_for_diagram(model)
        self._observed_proportions = compute_observed_proportions(self._model, data)
        self.sliders = ParameterSliders(self._model, values, self._update_figure)
        self.figure = add_classes(w.HTML(), "mpt-figure")
        super().__init__(create_row(self.sliders, self.figure, class_name="mpt-beside"))
        self._update_figure()

    @property
    def values(self) -> dict[str, float]:
        """The current value of each parameter."""
        return self.sliders.values

    def _update_figure(self, _change: object = None) -> None:
        theta = np.array(list(self.values.values()))
        self.figure.value = draw_tree_diagram(self._model, theta, self._observed_proportions)
