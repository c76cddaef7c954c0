"""The tabs for group-level results: estimates, differences, agreement, fit and diagnostics."""

from functools import lru_cache

import ipywidgets as w

import mpt_nb as mpt
from mpt_nb import plot
from mpt_nb.expressions.subscripts import Subscript, append_subscripts
from mpt_nb.reporting.views import POSTERIOR_VIEWS, VIEWS, AgreementView
from mpt_nb.results.results import Results
from mpt_nb.summaries.agreement import summarize_agreement, summarize_fit_agreement
from mpt_nb.summaries.diagnostics import summarize_diagnostics
from mpt_nb.summaries.estimates import summarize_classes, summarize_estimates
from mpt_nb.summaries.fit import (
    summarize_homogeneity,
    summarize_information_criteria,
    summarize_predictive_checks,
)
from mpt_nb.widgets.controls.widget_utils import add_classes
from mpt_nb.widgets.tabs.base import ChangeCallback, RenderContext, TabContent
from mpt_nb.widgets.tabs.view_tab import ViewTab


class EstimatesTab(ViewTab):
    title = "Estimates"

    def __init__(self, on_change: ChangeCallback) -> None:
        super().__init__(on_change)
        self.like_for_like = self.add_control(_create_like_for_like_checkbox())

    def build_content(self, context: RenderContext) -> TabContent:
        results = context.results
        extra_labels = {} if results.classes.empty else {"classes": "Latent classes"}
        view_name = self.select_view(results, extra_labels)
        if view_name == "classes":
            tables = {
                "The classes": results.classes,
                "The BIC of each number": results.class_numbers,
            }
            return TabContent(summarize_classes(results), tables=tables)
        if view_name != "estimates":
            return self.build_registered_view(view_name, context)
        like_for_like = self.use_control(self.like_for_like)
        chart = None
        if not results.estimates.empty:
            chart = plot.estimates(results, like_for_like, width=context.width)
        return TabContent(summarize_estimates(results, like_for_like), chart)


class DifferencesTab(ViewTab):
    title = "Differences"

    def __init__(self, on_change: ChangeCallback) -> None:
        super().__init__(on_change)
        self.contrast = self.add_control(
            add_classes(w.Text(description="Contrast", continuous_update=False), "mpt-long")
        )
        self.condition = self.add_dropdown("in")
        self._suggested_contrast = ""

    @property
    def is_contrast_selected(self) -> bool:
        return self.view.value == "contrast"

    def build_content(self, context: RenderContext) -> TabContent:
        extra_labels = {"contrast": "Any contrast, in every universe"}
        view_name = self.select_view(context.results, extra_labels)
        if view_name != "contrast":
            return self.build_registered_view(view_name, context)
        self.uses_one_universe = False
        results = context.all_results
        if self.contrast.value in ("", self._suggested_contrast):
            self.contrast.value = self._suggested_contrast = _suggest_contrast(results)
        expression = self.use_control(self.contrast)
        conditions = mpt.contrast(results, expression).condition.unique()
        verdict = mpt.verdict(results, expression, self.select_option(self.condition, conditions))
        return TabContent(verdict.sentences, plot.verdict_curve(verdict, results, context.width))


class AgreementTab(ViewTab):
    title = "Agreement"

    def __init__(self, on_change: ChangeCallback) -> None:
        super().__init__(on_change)
        self.parameter = self.add_dropdown("Parameter")
        self.reference = self.add_dropdown("Against")
        self.like_for_like = self.add_control(_create_like_for_like_checkbox())

    def build_content(self, context: RenderContext) -> TabContent:
        results, width = context.results, context.width
        branches = results.estimates.query("converged").dropna(subset="estimate").branch.unique()
        if len(branches) < 2:
            return TabContent(["Agreement takes two branches that have converged."])
        view_name = self.select_view(results, {"fit_agreement": "Fit"})
        if view_name == "fit_agreement":
            agreement, alpha = mpt.agreement(results), 1 - results.settings.level
            return TabContent(
                summarize_fit_agreement(agreement, alpha),
                plot.fit_agreement(agreement, alpha, width=width),
            )
        view = VIEWS[view_name]
        if not isinstance(view, AgreementView):
            return self.build_registered_view(view_name, context)
        reference = None
        if view_name == "se_ratios":
            reference = self.select_branch(self.reference, branches)
        agreement = mpt.agreement(results, None, reference, self.use_control(self.like_for_like))
        if view_name == "agreement":
            labels = {"": "All" if agreement.estimates.core.all() else "The core parameters"}
            labels |= {name: name for name in agreement.estimates.parameter}
            if parameter := self.select_option(self.parameter, labels):
                return TabContent(
                    summarize_agreement(agreement, parameter),
                    plot.agreement(agreement, parameter, width=width),
                )
        return TabContent(view.summarize(agreement), view.draw_chart(agreement, width))


class FitTab(ViewTab):
    title = "Fit"

    def __init__(self, on_change: ChangeCallback) -> None:
        super().__init__(on_change)
        # These tables take seconds to compute. The caches hold a reference to the results, so
        # they belong to the instance and are released with it.
        self._compute_information_criteria = lru_cache(maxsize=1)(
            lambda results: mpt.information_criteria(results)
        )
        self._compute_predictive_checks = lru_cache(maxsize=1)(
            lambda results: mpt.predictive_checks(results)
        )

    def build_content(self, context: RenderContext) -> TabContent:
        extra_labels = {
            "homogeneity": "Homogeneity",
            "information_criteria": "DIC and LOO",
            "predictive_checks": "T1 in all its forms",
        }
        view_name = self.select_view(context.results, extra_labels)
        level = context.results.settings.level
        if view_name == "homogeneity":
            table = mpt.homogeneity_test(context.results)
            return TabContent(summarize_homogeneity(table, level), tables={"": table})
        if view_name == "information_criteria":
            self.uses_one_universe = False
            table = self._compute_information_criteria(context.all_results)
            if table.empty:
                return TabContent(["This takes a finished Bayesian branch without items."])
            return TabContent(summarize_information_criteria(table), tables={"": table})
        if view_name == "predictive_checks":
            self.uses_one_universe = False
            table = self._compute_predictive_checks(context.all_results)
            if table.empty:
                return TabContent(
                    ["This takes a finished hierarchical Bayesian branch without items."]
                )
            return TabContent(summarize_predictive_checks(table, level), tables={"": table})
        return self.build_registered_view(view_name, context)


class DiagnosticsTab(ViewTab):
    title = "Diagnostics"

    def __init__(self, on_change: ChangeCallback) -> None:
        super().__init__(on_change)
        self.branch = self.add_dropdown("Branch")

    def build_content(self, context: RenderContext) -> TabContent:
        results = context.results
        sampled_branches = [job.branch.name for job, fit in results.fits.items() if fit.draws]
        extra_labels = {name: view.label for name, view in POSTERIOR_VIEWS.items()}
        view_name = self.select_view(results, extra_labels if sampled_branches else {})
        if view := POSTERIOR_VIEWS.get(view_name):
            branch = self.select_branch(self.branch, sampled_branches)
            chart = view.draw_chart(results, branch, context.width)
            return TabContent([*summarize_diagnostics(results, branch), view.hint], chart)
        content = self.build_registered_view(view_name, context)
        messages = results.diagnostics.query("message != ''")[["branch", "condition", "message"]]
        if view_name == "diagnostics" and not messages.empty:
            return content._replace(tables={"All messages": messages})
        return content


def _create_like_for_like_checkbox() -> w.Checkbox:
    tooltip = "Show the latent-trait branches' population means, not their medians"
    return w.Checkbox(description="Like for like", tooltip=tooltip, indent=False)


def _suggest_contrast(results: Results) -> str:
    """Return an expression for the first parameter's difference between the first two conditions.

    With one condition, subtract the second parameter from the first, or .5 if there is no second.
    """
    model, conditions = results.model, results.data.conditions
    if len(conditions) < 2:
        return " - ".join([*model.parameters, ".5"][:2])
    parameter = next(iter(model.places.values())).name
    columns = results.data.condition_columns
    factor = columns[0] if len(columns) == 1 and model.factors else None
    return " - ".join(append_subscripts(parameter, [Subscript(c, factor)]) for c in conditions[:2])
