"""The tabs for participant-level results: individual estimates and correlations with covariates."""

from collections.abc import Callable, Sequence

import ipywidgets as w

import mpt_nb as mpt
from mpt_nb import plot
from mpt_nb.branches.registry import SECOND_REFERENCE_BRANCH
from mpt_nb.reporting.views import PARAMETER_VIEWS
from mpt_nb.results.table_builders import merge_levels_into_names
from mpt_nb.summaries.participants import summarize_branch_comparison, summarize_correlations
from mpt_nb.widgets.tabs.base import ChangeCallback, RenderContext, Tab, TabContent
from mpt_nb.widgets.tabs.view_tab import ViewTab

_NO_INDIVIDUALS_MESSAGE = "No branch with estimates for single participants has finished."
_ALTERNATIVE_LABELS = {
    "two-sided": "either sign",
    "greater": "a positive r",
    "less": "a negative r",
}
_HIDDEN_COLUMNS = ["log_bf10", "converged"]
_LATENT_COLUMNS = ["condition", "parameter", "n", "latent_r", "latent_lower", "latent_upper"]


class ParticipantsTab(ViewTab):
    title = "Participants"

    def __init__(self, on_change: ChangeCallback) -> None:
        super().__init__(on_change)
        self.parameter = self.add_dropdown("Parameter")
        self.first_branch = self.add_dropdown("Branch")
        self.second_branch = self.add_dropdown("against")

    def build_content(self, context: RenderContext) -> TabContent:
        results = context.results
        individuals = merge_levels_into_names(results.individuals, results.model)
        if individuals.empty:
            return TabContent([_NO_INDIVIDUALS_MESSAGE])
        branches = list(individuals.branch.unique())
        extra_labels = {
            name: view.label for name, view in PARAMETER_VIEWS.items() if view.is_available(results)
        }
        if len(branches) > 1:
            extra_labels["compare_branches"] = "Two branches, person by person"
        view_name = self.select_view(results, extra_labels, default="individuals")
        if view_name == "compare_branches":
            return self._build_branch_comparison(branches, context)
        if view := PARAMETER_VIEWS.get(view_name):
            parameters = individuals.query("identified").parameter.unique()
            parameter = self.select_option(self.parameter, parameters)
            return TabContent(
                view.summarize(results, parameter),
                view.draw_chart(results, parameter, context.participant, context.width),
            )
        return self.build_registered_view(view_name, context)

    def _build_branch_comparison(
        self, branches: Sequence[str], context: RenderContext
    ) -> TabContent:
        results = context.results
        first = self.select_branch(self.first_branch, branches, SECOND_REFERENCE_BRANCH)
        second = self.select_branch(self.second_branch, [b for b in branches if b != first])
        tests = merge_levels_into_names(mpt.compare_branches(results, first, second), results.model)
        correlations = mpt.parameter_correlations(results)
        correlations = correlations[correlations.branch.isin([first, second])]
        tables = {
            "The correlation, and the paired t test": tests.drop(columns=_HIDDEN_COLUMNS),
            "Correlations among the parameters": correlations.drop(columns=_HIDDEN_COLUMNS),
        }
        chart = plot.compare_branches(
            results, first, second, person=context.participant, width=context.width
        )
        return TabContent(summarize_branch_comparison(tests), chart, tables=tables)


class CovariatesTab(Tab):
    """The correlations of the individual estimates with a covariate.

    Attributes:
        on_joint_model: Called with the covariate's name when the user requests the joint model.
    """

    title = "Covariates"

    def __init__(self, on_change: ChangeCallback) -> None:
        super().__init__(on_change)
        self.on_joint_model: Callable[[str], None] = lambda covariate: None
        self.covariate = self.add_dropdown("Covariate")
        self.branch = self.add_dropdown("Branch")
        self.alternative = self.add_dropdown("Expecting")
        self.joint_model_button = self.add_control(w.Button(description="Fit the joint model"))
        self.joint_model_button.on_click(lambda _: self.on_joint_model(self.covariate.value))

    def build_content(self, context: RenderContext) -> TabContent:
        results = context.results
        covariates = results.data.covariates.select_dtypes("number").columns
        slope_tables = {}
        if not results.slopes.empty:
            slope_tables["Slopes of the probit regression"] = results.slopes
        if covariates.empty:
            summary = [
                "The data have no covariate.",
                "Any further column of numbers in the table is one.",
            ]
            return TabContent(summary, tables=slope_tables)
        if results.individuals.empty:
            return TabContent([_NO_INDIVIDUALS_MESSAGE])

        covariate = self.select_option(self.covariate, covariates)
        self.use_control(self.covariate)  # visible even with a single option
        branch = self.select_branch(self.branch, results.individuals.branch.unique())
        alternative = self.select_option(self.alternative, _ALTERNATIVE_LABELS)
        table = merge_levels_into_names(
            mpt.correlate(results, covariate, alternative), results.model
        )
        if covariate not in results.settings.covariates:
            self.use_control(self.joint_model_button)

        latent_rows = table.dropna(subset="latent_r")[_LATENT_COLUMNS]
        branch_rows = (
            table[table.branch == branch]
            .loc[:, "condition":"draws_upper"]
            .drop(columns="log_bf10")
            .dropna(axis="columns", how="all")
        )
        tables = {} if latent_rows.empty else {"In the population, by the joint model": latent_rows}
        tables |= slope_tables | {"With the participants' estimates": branch_rows}
        chart = plot.covariate(
            results, covariate, branch, person=context.participant, width=context.width
        )
        return TabContent(summarize_correlations(table, covariate, branch), chart, tables=tables)
