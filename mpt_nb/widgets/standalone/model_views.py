"""Standalone widgets for the identifiability of a model and for likelihood ratio tests."""

from contextlib import suppress
from functools import partial

import ipywidgets as w

import mpt_nb as mpt
from mpt_nb.data.dataset import Data
from mpt_nb.errors import InputError
from mpt_nb.models.model import Model, validate_model
from mpt_nb.utils.number_format import format_p_value
from mpt_nb.widgets.controls.widget_utils import add_classes, close_widgets, create_row
from mpt_nb.widgets.standalone.base import StandaloneWidget
from mpt_nb.widgets.tabs.base import TabContent
from mpt_nb.widgets.tabs.content_view import ContentView

_ALPHA = 0.05


class IdentifiabilityView(StandaloneWidget):
    """Display `mpt.identifiability` for `model`, updated as its restrictions are edited.

    Each suggested restriction has a button that adds it. The attribute `model` holds the model with
    the last valid restrictions.
    """

    def __init__(self, model: Model) -> None:
        validate_model(model)
        self.model = model
        self.restrictions = w.Textarea(
            "\n".join(model.restrictions), description="Restrictions, one on each line", rows=4
        )
        self.view, self.suggestions = ContentView(), create_row()
        super().__init__(self.restrictions, self.view, self.suggestions)
        self.restrictions.observe(self._update_view, "value")
        self._update_view()

    def _update_view(self, _change: object = None) -> None:
        previous_buttons, self.suggestions.children = self.suggestions.children, []
        close_widgets(previous_buttons)
        self.view.render_content(self._build_content)

    def _build_content(self, _width: int) -> TabContent:
        self.model = self.model.unrestricted.restrict(self.restrictions.value)
        report = mpt.identifiability(self.model)
        buttons = [
            w.Button(description=f"Add {', '.join(suggestion)}")
            for suggestion in report.suggestions
        ]
        for button, suggestion in zip(buttons, report.suggestions, strict=True):
            button.on_click(partial(self._add_restrictions, suggestion))
        self.suggestions.children = buttons
        summary_lines = list(report.sentences)
        if buttons:
            summary_lines.append("Any of these fixes it. Only theory can say which is right.")
        return TabContent(summary_lines)

    def _add_restrictions(self, restrictions: tuple[str, ...], _button: w.Button) -> None:
        self.restrictions.value = "\n".join([*self.restrictions.value.splitlines(), *restrictions])


class HypothesisView(StandaloneWidget):
    """Display `mpt.likelihood_ratio_test` and `mpt.compare_models` for an editable null hypothesis.

    `hypothesis` is the initial content of the text field.
    """

    def __init__(self, model: Model, data: Data, hypothesis: str = "") -> None:
        self._model, self._data = model, data
        self.hypothesis = add_classes(
            w.Text(hypothesis, description="Null hypothesis", continuous_update=False), "mpt-long"
        )
        self.view = ContentView()
        super().__init__(self.hypothesis, self.view)
        self.hypothesis.observe(lambda _: self.view.render_content(self._build_content), "value")
        self.view.render_content(self._build_content)

    def _build_content(self, _width: int) -> TabContent:
        if not (text := self.hypothesis.value.strip()):
            return TabContent(
                [
                    "Type a hypothesis, and press Enter.",
                    "Such as a = b, g = .5, a < b, r[young] = r[old] or a/b = c/d.",
                ]
            )
        tests = mpt.likelihood_ratio_test(self._model, self._data, text)
        rejected_conditions = tests.condition[tests.p < _ALPHA]
        condition_suffix = (
            f" in {', '.join(rejected_conditions)}"
            if 0 < len(rejected_conditions) < len(tests)
            else ""
        )
        decision = "rejected" if len(rejected_conditions) else "not rejected"
        conclusion = f"At α = .05, {text} is {decision}{condition_suffix}"
        tables = {"The likelihood ratio test": tests.assign(p=tests.p.map(format_p_value))}
        # `restrict` rejects a hypothesis on ratios, or on the boundary of an order restriction.
        with suppress(InputError):
            models = {"without it": self._model, "with it": self._model.restrict(text)}
            tables["The two models. Lower criteria are better."] = mpt.compare_models(
                models, self._data
            )
        homogeneity = mpt.homogeneity_test(self._model, self._data)
        if (homogeneity.p < _ALPHA).any():
            headline = f"{conclusion} for the summed counts, but participants differ."
            advice = "The test then rejects too often. Use mpt.verdict on a hierarchical branch."
            return TabContent([headline, advice], tables=tables)
        return TabContent(
            [f"{conclusion}.", "The test is of each condition's summed counts."], tables=tables
        )
