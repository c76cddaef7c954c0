"""Controls for the arguments of `multiverse` other than the branches and the effort."""

from collections.abc import Callable
from typing import Any

import ipywidgets as w

from mpt_nb.branches.options import Option, iter_options
from mpt_nb.data.dataset import Data
from mpt_nb.distributions.priors import PRESETS
from mpt_nb.errors import InputError
from mpt_nb.results.settings import Settings
from mpt_nb.widgets.controls.choices import CheckboxGroup
from mpt_nb.widgets.controls.markup import format_note_html
from mpt_nb.widgets.controls.widget_utils import add_classes, create_column, create_row, set_visible

_MAX_COVARIATE_OPTIONS = 20


class AxesPanel:
    def __init__(self, on_change: Callable[[Any], None]) -> None:
        self.priors = CheckboxGroup("Priors:", on_change)
        self.restrictions = w.Textarea(
            description="Also with these restrictions",
            placeholder="d = D\nd = D, g = .5",
            rows=3,
        )
        self.exclusions = w.Textarea(
            description="Also without these people",
            placeholder="age > 60\nrate[hit] < .5 or trials < 40\nmisfit",
            rows=3,
        )
        self.predictors = w.Textarea(
            description="Formulas for latent traits",
            placeholder="P ~ span\nP ~ group * span",
            rows=3,
        )
        self.summed = w.Checkbox(description="Also with the levels summed", indent=False)
        self.covariates = CheckboxGroup("Latent correlations with:", on_change)
        self.option_controls = {
            name: _create_option_control(default, option)
            for name, default, option in iter_options(Settings)
        }
        self.box = create_column(
            create_row(self.priors, self.summed),
            create_row(
                self.restrictions, self.exclusions, self.predictors, class_name="mpt-halves"
            ),
            w.HTML(
                format_note_html("Each line of restrictions or of people adds a universe.", "hint")
            ),
            self.covariates,
            create_row(*self.option_controls.values()),
        )
        text_areas = self.restrictions, self.exclusions, self.predictors
        for control in (*text_areas, self.summed, *self.option_controls.values()):
            control.observe(on_change, "value")
        self._has_levels = False

    def offer_priors(self) -> None:
        """Fill in the presets. It calls `on_change`, so the constructor cannot do it."""
        self.priors.set_options(PRESETS, ["default"])

    def update_options(self, data: Data | None) -> None:
        """Update the options from the numeric covariates and the factors of `data`."""
        if data is None:
            return
        self._has_levels = bool(data.factors)
        set_visible(self.summed, self._has_levels)
        covariates, selected = data.covariates, self.covariates.selected
        numeric = covariates.select_dtypes("number").columns[:_MAX_COVARIATE_OPTIONS]
        names = numeric.union(selected, sort=False).intersection(covariates.columns, sort=False)
        self.covariates.set_options(names, selected)

    @property
    def arguments(self) -> dict[str, Any]:
        """The keyword arguments of `build_settings`."""
        if not self.priors.selected:
            raise InputError("No prior is ticked. Tick at least one.")
        return {
            "priors": self.priors.selected,
            "extra_restrictions": _split_lines(self.restrictions),
            "extra_exclusions": _split_lines(self.exclusions),
            "includes_summed": self._has_levels and self.summed.value,
            "predictors": _split_lines(self.predictors),
            "covariates": self.covariates.selected,
            **{
                name: _parse_option_value(self.option_controls[name].value, option)
                for name, _, option in iter_options(Settings)
            },
        }


def _create_option_control(default: float | None, option: Option) -> w.Widget:
    """Return a number field or, if the option may be unset, a text field."""
    if default is None:
        control = w.Text(description=option.label, placeholder="not set", continuous_update=False)
        return add_classes(control, "mpt-short")
    if option.value_type is int:
        return w.IntText(default, description=option.label)
    return w.FloatText(default, description=option.label, step=0.01)


def _parse_option_value(value: str | float, option: Option) -> object:
    """Return the number in a control. Other text is returned for `parse_settings` to reject."""
    if not isinstance(value, str):
        return value
    try:
        return option.value_type(value.replace(",", "."))
    except ValueError:
        return value.strip() or None


def _split_lines(control: w.Textarea) -> list[str]:
    return list(filter(None, map(str.strip, control.value.splitlines())))
