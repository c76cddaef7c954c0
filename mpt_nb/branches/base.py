"""The interface of a branch: `fit(request: FitRequest) -> FitResult`."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from mpt_nb.branches.options import BranchOptions
from mpt_nb.branches.table_schemas import PARTICIPANT_INDEX, TableChunk, validate_fit_tables
from mpt_nb.data.dataset import Trials
from mpt_nb.data.design_matrix import RegressionDesign
from mpt_nb.distributions.population_draws import PopulationDraws
from mpt_nb.distributions.priors import Priors
from mpt_nb.models.model import Model
from mpt_nb.stats.estimates import Estimates


class Effort(NamedTuple):
    bootstrap_samples: int
    ess: int  # the bulk ESS that every group estimate must reach


EFFORTS = MappingProxyType(
    {"quick": Effort(200, 400), "standard": Effort(1000, 1000), "thorough": Effort(5000, 4000)}
)


@dataclass(frozen=True)
class FitRequest:
    """The inputs of one fit. Every participant has at least one trial.

    Attributes:
        level: The coverage of the intervals.
        rng: The only source of random numbers that the branch may use.
        on_progress: Takes the progress from 0 to 1. Call it often, because it raises an exception
            once the run is cancelled.
        trials: The single trials, if the branch uses items and the data have them.
        design: The design matrix, if the branch uses predictors and the run has any.
        covariate: If set, `trait` estimates only its latent correlations with these values.
        truncates_prior: False only to draw from the prior of a saved fit that did not truncate it.
    """

    model: Model
    counts: Int[np.ndarray, "participant category"]
    effort: Effort
    priors: Priors
    level: float
    rng: np.random.Generator
    on_progress: Callable[[float], None]
    trials: Trials | None = None
    design: RegressionDesign | None = None
    covariate: np.ndarray | None = None
    options: BranchOptions = field(default_factory=BranchOptions)
    truncates_prior: bool = True


class CannotFitError(Exception):
    """The branch does not apply to the data. The job is skipped, with the message as the reason."""


class PosteriorVariable(NamedTuple):
    """Posterior draws, whose axes are chain, draw and then `dims`."""

    dims: tuple[str, ...]
    values: np.ndarray


@dataclass(frozen=True)
class FitResult:
    """The output of one fit.

    Attributes:
        estimates: The group estimates. If predictors join conditions, those of each in turn.
        tables: Chunks of result tables, by a key in `table_schemas`. They are validated here.
        population_means: The means, where `estimates` are another estimand.
        draws: The posterior draws, by ArviZ group and variable.
        populations: In a hierarchical model, the population of each condition.
        unidentified: The number of estimates that the data do not identify.
        has_truncated_prior: Whether the priors under an order restriction are truncated. If not,
            they apply to its auxiliary parameters.
        cache: Results that are expensive to derive from this fit. It is neither saved nor copied.
    """

    estimates: Estimates
    tables: Mapping[str, TableChunk]
    population_means: Estimates | None = None
    draws: Mapping[str, Mapping[str, PosteriorVariable]] = field(default_factory=dict)
    populations: tuple[PopulationDraws, ...] = ()
    converged: bool = True
    rhat: float = np.nan
    ess: float = np.nan
    divergences: float = np.nan
    unidentified: int = 0
    message: str = ""
    has_truncated_prior: bool = False
    cache: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        validate_fit_tables(self.tables)

    def with_additions(
        self, tables: Mapping[str, TableChunk], variables: Mapping[str, PosteriorVariable]
    ) -> "FitResult":
        """Return a copy with more `tables`, and more `variables` among the posterior draws."""
        posterior = {**self.draws["posterior"], **variables}
        return replace(
            self, tables={**self.tables, **tables}, draws={**self.draws, "posterior": posterior}
        )


def build_individuals_table(model: Model, columns: Mapping[str, np.ndarray]) -> TableChunk:
    """Return a chunk of `individuals` from `columns` with the axes (parameter, participant)."""
    participant_count = columns["estimate"].shape[1]
    return {
        PARTICIPANT_INDEX: np.repeat(np.arange(participant_count), len(model.parameters)),
        "parameter": model.parameters * participant_count,
        **{name: values.T.ravel() for name, values in columns.items()},
    }


def build_frequencies_table(request: FitRequest, predicted: np.ndarray) -> dict[str, Any]:
    """Return a chunk of `frequencies`. `predicted` is summed over the participants."""
    observed = request.counts.sum(axis=0)
    return {"category": request.model.categories, "observed": observed, "predicted": predicted}
