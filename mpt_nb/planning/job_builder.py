"""Expansion of settings into jobs: each branch, in each universe, for each condition.

Nothing here rejects an analysis, so that a migration can label the fits of any saved run.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from mpt_nb.branches.registry import BRANCHES, COVARIATE_BRANCH
from mpt_nb.data.dataset import Data
from mpt_nb.data.design_matrix import DesignMatrixBuilder
from mpt_nb.data.participant_expressions import get_numeric_covariate
from mpt_nb.errors import InputError
from mpt_nb.models.conditions import ConditionGroup, drop_within_factors, group_conditions
from mpt_nb.models.model import Model
from mpt_nb.results.jobs import Job
from mpt_nb.results.settings import Settings, Universe

ExclusionMasks: TypeAlias = Mapping[Universe, np.ndarray]  # true for an excluded participant


class JobBuilder:
    def __init__(self, model: Model, data: Data, settings: Settings) -> None:
        self._model, self._data, self._settings = model, data, settings
        self._inputs: dict[tuple[str, str], tuple[Model, Data]] = {}

    def get_inputs(self, universe: Universe) -> tuple[Model, Data]:
        """Return the model and the data under the restrictions and aggregation of `universe`."""
        if (key := (universe.restriction, universe.aggregation)) not in self._inputs:
            model, data = self._model, self._data
            if restrictions := self._settings.restrictions[universe.restriction]:
                model = model.restrict(restrictions)
            if self._settings.is_summed(universe):
                model, data = (
                    drop_within_factors(model, data.between_design),
                    data.summed_over_levels(),
                )
            self._inputs[key] = model, data
        return self._inputs[key]

    def build_jobs(self, masks: ExclusionMasks) -> list[Job]:
        """Return all jobs in the order of `BRANCHES`, which has the fastest branch first."""
        settings = self._settings
        jobs = [
            job
            for universe in settings.universes
            for job in self.iter_jobs(
                universe, masks[universe], settings.branches, settings.covariates
            )
        ]
        return sorted(jobs, key=lambda job: settings.branches.index(job.branch.name))

    def iter_jobs(
        self,
        universe: Universe,
        is_excluded: np.ndarray,
        branches: Sequence[str],
        covariates: Sequence[str] = (),
    ) -> Iterator[Job]:
        model, data = self.get_inputs(universe)
        groups, has_trials = group_conditions(model, data.between_design), data.counts.any(axis=1)
        conditions = np.array(data.condition_of_participant, object)

        def build_job(
            branch: str,
            group: ConditionGroup,
            is_complete: np.ndarray | bool = True,
            incomplete_reason: str = "",
            **fields: Any,
        ) -> Job:
            is_member = np.isin(conditions, group.conditions) & ~is_excluded
            is_fitted = is_member & has_trials & is_complete
            omissions = {
                "no trials": is_member & ~has_trials,
                incomplete_reason: is_member & has_trials & ~is_fitted,
            }
            return Job(
                branch=BRANCHES[branch],
                universe=universe,
                settings=self._settings,
                model=model,
                group=group,
                full_data=data,
                participant_indices=np.flatnonzero(is_fitted),
                omitted_indices={
                    reason: tuple(np.flatnonzero(mask).tolist())
                    for reason, mask in omissions.items()
                    if mask.any()
                },
                **fields,
            )

        for branch in branches:
            if not (self._settings.predictors and "predictors" in BRANCHES[branch].capabilities):
                yield from (build_job(branch, group) for group in groups)
                continue
            try:
                formulas = DesignMatrixBuilder(
                    self._settings.predictors, model, data, ~is_excluded & has_trials
                )
                is_joint = formulas.has_condition_predictor and len(data.conditions) > 1
                design_groups = (
                    [ConditionGroup(data.conditions, model, False)] if is_joint else groups
                )
                designs = [
                    formulas.build_design(
                        group.model,
                        np.isin(conditions, group.conditions) & formulas.complete_case_mask,
                    )
                    for group in design_groups
                ]
            except InputError as error:  # the formulas are valid, but not in this universe
                yield from (build_job(branch, group, skip_reason=str(error)) for group in groups)
                continue
            for group, design in zip(design_groups, designs, strict=True):
                yield build_job(
                    branch, group, formulas.complete_case_mask, "a predictor missing", design=design
                )
        for name in covariates:
            values = get_numeric_covariate(name, data)
            has_value, column = values.notna().to_numpy(), str(values.name)
            for group in groups:
                yield build_job(
                    COVARIATE_BRANCH, group, has_value, f"no {column}", covariate=column
                )
