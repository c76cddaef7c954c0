"""The results of a multiverse."""

import platform
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import version
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mpt_nb.branches.base import FitResult
from mpt_nb.branches.table_schemas import SCHEMAS, TableSchema, define_table
from mpt_nb.data.dataset import Data
from mpt_nb.errors import InputError
from mpt_nb.models.model import Model
from mpt_nb.results.chunk_keys import UNIVERSE
from mpt_nb.results.jobs import Job, Outcome
from mpt_nb.results.settings import AXES, Settings, Universe
from mpt_nb.results.table_builders import LabelledChunk, build_table, iter_table_chunks
from mpt_nb.utils.arguments import validate_choice
from mpt_nb.utils.formatting import format_list, quote_value

if TYPE_CHECKING:
    import xarray


@cache
def get_package_versions() -> dict[str, str]:
    names = ("mpt_nb", "jax", "numpyro", "numpy", "scipy", "pandas")
    return {"python": platform.python_version(), **{name: version(name) for name in names}}


class _LazyTable:
    """A descriptor that builds the table of its name on first access, and returns a copy."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._schema = SCHEMAS[name]

    def __get__(self, results: "Results | None", owner: Any = None) -> pd.DataFrame:
        if results is None:
            return self
        schema = self._schema
        if schema.name not in results._table_cache:
            if schema.name == "exclusions":
                chunks = results._iter_exclusion_chunks()
            else:
                chunks = iter_table_chunks(schema, results.outcomes)
            results._table_cache[schema.name] = results.build_table(chunks, schema)
        return results._table_cache[schema.name].copy()


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """Tidy tables of every branch's results, with the model, data and settings that gave them.

    Attributes:
        estimates: The group estimates. `estimand` says what each branch estimates.
        population_means: The same, with the trait models' medians replaced by means.
        individuals: Each participant's estimates, in the branches that have them.
        fit: G², T1 and T2 with their p values.
        individual_fit: The same for each participant.
        between: The difference in each parameter between each pair of conditions.
        within: The same for each pair of levels of a within-subject factor.
        heterogeneity: The population's SDs in the hierarchical branches, on both scales.
        correlations: The correlations of the parameters' probits in `trait`.
        slopes: The effects of the predictors on the probits.
        latent_correlations: The correlations of the covariates with the probits.
        frequencies: The observed and the predicted counts, summed over participants.
        classes, memberships, class_numbers: The latent classes, their members, and their BICs.
        exclusions: The participants whom a rule excluded.
        diagnostics: How each branch ended in each condition, and why.
    """

    model: Model
    data: Data
    settings: Settings
    outcomes: Mapping[Job, Outcome]
    excluded: Mapping[Universe, np.ndarray]
    versions: Mapping[str, str] = field(default_factory=get_package_versions)
    _table_cache: dict[str, pd.DataFrame] = field(default_factory=dict, init=False)

    estimates = _LazyTable()
    population_means = _LazyTable()
    individuals = _LazyTable()
    fit = _LazyTable()
    individual_fit = _LazyTable()
    between = _LazyTable()
    within = _LazyTable()
    heterogeneity = _LazyTable()
    correlations = _LazyTable()
    slopes = _LazyTable()
    latent_correlations = _LazyTable()
    frequencies = _LazyTable()
    classes = _LazyTable()
    memberships = _LazyTable()
    class_numbers = _LazyTable()
    exclusions = _LazyTable()
    diagnostics = _LazyTable()

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table, by name."""
        return {name: getattr(self, name) for name in SCHEMAS}

    @property
    def fits(self) -> dict[Job, FitResult]:
        """The finished fits by job, without the joint models with a covariate."""
        return {job: o.fit for job, o in self.outcomes.items() if o.fit and job.covariate is None}

    @property
    def tracebacks(self) -> dict[str, str]:
        """The traceback of each failed fit, by a label such as "trait in old"."""
        outcomes = self.outcomes.items()
        return {
            f"{j.branch.name} in {j.condition}": o.traceback for j, o in outcomes if o.traceback
        }

    @property
    def fitted_model(self) -> Model:
        """The model of the first universe, with its restrictions and its aggregation."""
        first = self.settings.universes[0]
        return next((job.model for job in self.outcomes if job.universe == first), self.model)

    def build_table(
        self, chunks: Iterable[LabelledChunk], schema: TableSchema | Sequence[str]
    ) -> pd.DataFrame:
        if not isinstance(schema, TableSchema):
            schema = define_table("analysis", schema)
        return build_table(chunks, schema, self.model, self.settings.varied_axes)

    def select(self, **choices: str) -> "Results":
        """Return the results of one choice on some axes: `select(prior="default")`."""
        selected: dict[str, Any] = {}
        for axis, name in choices.items():
            validate_choice("axis", axis, AXES)
            validate_choice(axis, name, available := getattr(self.settings, AXES[axis]))
            selected[AXES[axis]] = {name: available[name]}
        settings = replace(self.settings, **selected)
        universes = settings.universes
        return replace(
            self,
            settings=settings,
            outcomes={job: o for job, o in self.outcomes.items() if job.universe in universes},
            excluded={universe: self.excluded[universe] for universe in universes},
        )

    def _iter_exclusion_chunks(self) -> Iterator[LabelledChunk]:
        for universe, mask in self.excluded.items():
            yield {
                UNIVERSE: universe,
                "condition": list(compress(self.data.condition_of_participant, mask)),
                "id": list(compress(self.data.ids, mask)),
            }

    def draws(self, branch: str, condition: str | None = None) -> "xarray.DataTree":
        """Return a Bayesian branch's draws in ArviZ's format.

        `condition` may be omitted if there is only one. The group `posterior` has the group
        `estimate` and the population's parameters. The group `participants` has each participant's
        `theta`, for fewer draws.
        """
        from mpt_nb.results.inference_data import build_inference_data  # it imports xarray

        if axes := self.settings.varied_axes:
            raise InputError(f"Choose one {axes[0]} first, with results.select({axes[0]}=...).")
        if condition is None and len(self.data.conditions) > 1:
            raise InputError(f"Name one of the conditions: {format_list(self.data.conditions)}.")
        condition = self.data.conditions[0] if condition is None else str(condition)
        sampled = {
            (job.branch.name, name): (job, fit)
            for job, fit in self.fits.items()
            for name in job.group.conditions
            if fit.draws
        }
        if (branch, condition) not in sampled:
            available = format_list(f"{key[0]} in {key[1]}" for key in sampled) or "no branch"
            raise InputError(
                f"There are no draws of {quote_value(branch)} in {quote_value(condition)}. "
                f"There are draws of {available}."
            )
        return build_inference_data(*sampled[branch, condition], condition)

    def __repr__(self) -> str:
        incomplete = [
            f"{job.branch.name} in {job.condition} "
            f"({'not converged' if outcome.fit else outcome.status})"
            for job, outcome in self.outcomes.items()
            if not (outcome.fit and outcome.fit.converged)
        ]
        branches = dict.fromkeys(job.branch.name for job in self.outcomes)
        lines = [
            f"Results of {format_list(branches)}",
            f"conditions: {format_list(self.data.conditions)}",
            *(
                f"{AXES[axis]}: {format_list(getattr(self.settings, AXES[axis]))}"
                for axis in self.settings.varied_axes
            ),
            f"tables: {format_list(SCHEMAS, 20)}",
            *([f"see diagnostics for: {format_list(incomplete)}"] if incomplete else []),
        ]
        return "<" + "\n ".join(lines) + ">"


def validate_results(results: object) -> None:
    if not isinstance(results, Results):
        raise InputError(
            f"`results` must be the Results of mpt.multiverse, got a {type(results).__name__}."
        )
