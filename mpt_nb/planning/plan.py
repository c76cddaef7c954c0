"""The validated jobs of a multiverse."""

from collections.abc import Mapping
from contextlib import nullcontext

import numpy as np

from mpt_nb.branches.registry import BRANCHES, MISFIT_TEST_BRANCH
from mpt_nb.data.dataset import Data
from mpt_nb.data.design_matrix import DesignMatrixBuilder
from mpt_nb.data.participant_expressions import compute_exclusion_mask, needs_fit
from mpt_nb.errors import InputError
from mpt_nb.models.conditions import group_conditions
from mpt_nb.models.model import Model
from mpt_nb.planning.job_builder import ExclusionMasks, JobBuilder
from mpt_nb.planning.validation import validate_fit_inputs, validate_model_and_data
from mpt_nb.results.jobs import Job, Outcome
from mpt_nb.results.settings import Settings, Universe
from mpt_nb.utils.error_context import add_error_context
from mpt_nb.utils.formatting import quote_value


class MultiversePlan:
    """The constructor raises `InputError` for every fault that can be found without a fit.

    Attributes:
        prerequisite_jobs: The fits whose p values an exclusion rule with `fit_p` needs.
        initial_jobs: The jobs if no participant misfits. They are final without prerequisites.
    """

    def __init__(self, model: Model, data: Data, settings: Settings) -> None:
        validate_model_and_data(model, data)
        self.model, self.data, self.settings = model, data, settings
        self._builder = JobBuilder(model, data, settings)
        self._validate_universes()
        self._validate_predictors()
        self.prerequisite_jobs = [
            job
            for universe in settings.universes
            if needs_fit(settings.exclusions[universe.exclusion])
            for job in self._builder.iter_jobs(
                universe, np.zeros(len(data), bool), [MISFIT_TEST_BRANCH]
            )
        ]
        if any(len(job.group.conditions) > 1 for job in self.prerequisite_jobs):
            raise InputError(
                "A participant's misfit needs a fit of their own, which a restriction across "
                "conditions rules out. Remove one of the two."
            )
        self.initial_jobs = self.build_jobs(self.compute_exclusion_masks({}))

    @property
    def max_fit_count(self) -> int:
        """An upper bound on the number of distinct fits. It is exact without prerequisites."""
        undecided = {job.universe for job in self.prerequisite_jobs}
        keys = {
            (job.key, job.universe.exclusion if job.universe in undecided else None)
            for job in self.initial_jobs
        }
        return len(keys | {(job.key, None) for job in self.prerequisite_jobs})

    def compute_exclusion_masks(self, outcomes: Mapping[str, Outcome]) -> ExclusionMasks:
        """Apply the exclusion rules. `outcomes` has those of `prerequisite_jobs` by key, and no
        participant misfits in a job that it lacks."""
        settings = self.settings
        fit_p = {universe: np.full(len(self.data), np.nan) for universe in settings.universes}
        for job in self.prerequisite_jobs:
            if job.key in outcomes and (fit := outcomes[job.key].fit) is not None:
                fit_p[job.universe][job.participant_indices] = fit.tables["individual_fit"]["p"]
        return {
            universe: compute_exclusion_mask(
                settings.exclusions[universe.exclusion], self.model, self.data, p
            )
            for universe, p in fit_p.items()
        }

    def build_jobs(self, masks: ExclusionMasks) -> list[Job]:
        return self._builder.build_jobs(masks)

    def _validate_universes(self) -> None:
        settings = self.settings
        if any(map(settings.is_summed, settings.universes)) and not self.model.factors:
            raise InputError("`aggregations` has 'summed', but the model has no levels to sum.")
        validated = set()
        for universe in settings.universes:
            settings.get_priors(universe).check(self.model)
            if (key := (universe.restriction, universe.aggregation)) not in validated:
                validated.add(key)
                self._validate_inputs(universe)

    def _validate_inputs(self, universe: Universe) -> None:
        """Validate the model and the data of `universe`, with every choice of priors."""
        settings, context = self.settings, []
        if settings.restrictions[universe.restriction]:
            context.append(f"the restrictions {quote_value(universe.restriction)}")
        if settings.is_summed(universe):
            context.append("the levels summed")
        with add_error_context(f"With {' and '.join(context)}") if context else nullcontext():
            model, data = self._builder.get_inputs(universe)
            validate_fit_inputs(model, data)
            for name in settings.priors:
                priors = settings.get_priors(universe._replace(prior=name))
                for group in group_conditions(model, data.between_design):
                    priors.numbers(group.model)
                    priors.wishart(group.model if len(group.conditions) == 1 else model)

    def _validate_predictors(self) -> None:
        settings = self.settings
        if not settings.predictors:
            return
        if not any("predictors" in BRANCHES[name].capabilities for name in settings.branches):
            raise InputError("Only the trait branches take predictors. Choose one of them too.")
        has_trials = self.data.counts.any(axis=1)
        formulas = DesignMatrixBuilder(settings.predictors, self.model, self.data, has_trials)
        formulas.build_design(self.model, formulas.complete_case_mask)
