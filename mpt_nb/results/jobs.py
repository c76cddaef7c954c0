"""A job, which is one branch in one universe and condition, and its outcome."""

import hashlib
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from traceback import format_exception
from types import ModuleType
from typing import Literal

import numpy as np

from mpt_nb.branches.base import EFFORTS, CannotFitError, FitRequest, FitResult
from mpt_nb.branches.registry import Branch
from mpt_nb.data.dataset import Data
from mpt_nb.data.design_matrix import RegressionDesign
from mpt_nb.data.participant_expressions import get_numeric_covariate
from mpt_nb.models.conditions import ConditionGroup
from mpt_nb.models.model import Model
from mpt_nb.models.parameters import ParameterKey
from mpt_nb.results.settings import Settings, Universe
from mpt_nb.utils.formatting import format_list
from mpt_nb.utils.process_state import lock_imports


class CancelledError(Exception):
    """Raised by a branch's progress callback to stop the fit."""


@dataclass(frozen=True)
class Outcome:
    """How a job ended. A failed job has a `traceback` and, on request, its `exception`."""

    status: Literal["done", "skipped", "failed", "cancelled"]
    message: str = ""
    fit: FitResult | None = None
    seconds: float = np.nan
    traceback: str = ""
    exception: BaseException | None = field(default=None, compare=False)


CANCELLED_OUTCOME = Outcome("cancelled", "The run was stopped before this fit had finished.")


def build_failed_outcome(
    error: BaseException, keep_exception: bool, prefix: str = "", seconds: float = np.nan
) -> Outcome:
    """Return the outcome of `error`. An exception references its frames' arrays, so it is kept
    only with `keep_exception`."""
    return Outcome(
        "failed",
        f"{prefix}{type(error).__name__}: {error}",
        seconds=seconds,
        traceback="".join(format_exception(error)),
        exception=error if keep_exception else None,
    )


def _ignore_progress(_fraction: float) -> None:
    pass


@dataclass(frozen=True, eq=False)
class Job:
    """The inputs and the labels of one fit. It is a plain record, which a saved run stores.

    Attributes:
        model: The universe's model, whose parameter names the tables use.
        group: The conditions that are fitted together, and the model that is fitted to them.
        full_data: The universe's data, with all participants.
        participant_indices: The rows of `full_data` that are fitted.
        omitted_indices: The other rows of the group that no exclusion rule removes, by a phrase
            that says what those participants have, such as "no trials".
        covariate: If set, the job estimates only the latent correlations with this column.
        skip_reason: Why the job cannot run, if that is known before the fit.
    """

    branch: Branch
    universe: Universe
    settings: Settings
    model: Model
    group: ConditionGroup
    full_data: Data
    participant_indices: np.ndarray
    omitted_indices: Mapping[str, tuple[int, ...]]
    design: RegressionDesign | None = None
    covariate: str | None = None
    skip_reason: str = ""

    @property
    def condition(self) -> str:
        return " + ".join(self.group.conditions)

    @property
    def omitted_ids(self) -> dict[str, list[str]]:
        ids = self.full_data.ids
        return {reason: [ids[row] for row in rows] for reason, rows in self.omitted_indices.items()}

    @property
    def max_interval_width(self) -> float | None:
        return self.settings.select_options(self.branch.name).max_interval_width

    @cached_property
    def data(self) -> Data:
        return self.full_data.subset(
            np.isin(np.arange(len(self.full_data)), self.participant_indices)
        )

    @property
    def counts(self) -> np.ndarray:
        """The participants' counts in the categories of `group.model`."""
        return self.group.expand_counts(self.data.counts, self.data.condition_of_participant)

    @cached_property
    def key(self) -> str:
        """A hash of everything that the outcome depends on. Jobs with the same key run once."""
        request, branch, settings = self.build_request(), self.branch, self.settings
        arrays = [request.counts, request.covariate, *(request.trials or ())[:3]]
        if request.design is not None:
            arrays += [
                request.design.columns,
                request.design.coefficient_mask,
                request.design.reference_rows,
            ]
        inputs = [
            (branch.name, self.group.conditions, self.covariate, self.omitted_ids),
            (self.skip_reason, request.options),
            (request.model.fingerprint, request.model.unrestricted.fingerprint, settings.level),
            branch.is_stochastic and (settings.effort, settings.seed),
            [getattr(request.priors, name) for name in branch.prior_field_names],
            request.design
            and [(effect.parameter, effect.term, effect.sd) for effect in request.design.effects],
            [hashlib.sha256(array.tobytes()).digest() for array in arrays if array is not None],
        ]
        return hashlib.sha256(repr(inputs).encode()).hexdigest()

    def map_parameter_keys(self, condition: str) -> dict[int, ParameterKey]:
        """Return the key in `model` of each row of the estimates that applies to `condition`."""
        keys: dict[int, ParameterKey] = {}
        for key in self.model.places.values():
            index = self.group.get_parameter_index(
                condition, key.to_cell_parameter(self.model.factors)
            )
            if isinstance(index, int):
                keys.setdefault(index, key)
        return keys

    @property
    def module(self) -> ModuleType:
        """The branch's module. It is imported on first use, because it imports JAX."""
        with lock_imports():
            return import_module(f"mpt_nb.branches.{self.branch.name}")

    def run(
        self, on_progress: Callable[[float], None] = _ignore_progress, raise_errors: bool = False
    ) -> Outcome:
        """Fit the branch. An exception becomes a failed outcome, unless `raise_errors` is set."""
        start_time = time.perf_counter()
        prefix = f"The joint model with {self.covariate}. " if self.covariate else ""
        try:
            on_progress(0)
            request = self.build_request(on_progress)
            self._check_preconditions(request)
            fit = self.module.fit(request)
        except CancelledError:
            return CANCELLED_OUTCOME
        except CannotFitError as reason:
            return Outcome("skipped", f"{prefix}{reason}")
        except Exception as error:  # a failure must not affect the other fits
            if raise_errors:
                raise
            return build_failed_outcome(error, False, prefix, time.perf_counter() - start_time)
        omissions = (
            f"Left out, as they have {reason}: {format_list(ids)}."
            for reason, ids in self.omitted_ids.items()
        )
        message = " ".join(filter(None, [prefix.strip(), fit.message, *omissions]))
        return Outcome("done", message, fit, time.perf_counter() - start_time)

    def build_request(self, on_progress: Callable[[float], None] = _ignore_progress) -> FitRequest:
        # The random stream depends on names alone, and so not on the other jobs or their order.
        name_digest = hashlib.sha256(f"{self.branch.name}\n{self.condition}".encode()).digest()
        settings, data = self.settings, self.data
        covariate = (
            get_numeric_covariate(self.covariate, data).to_numpy() if self.covariate else None
        )
        return FitRequest(
            model=self.group.model,
            counts=self.counts,
            effort=EFFORTS[settings.effort],
            priors=settings.get_priors(self.universe),
            level=settings.level,
            rng=np.random.default_rng([settings.seed, *name_digest]),
            on_progress=on_progress,
            trials=data.trials if "items" in self.branch.capabilities else None,
            design=self.design,
            covariate=covariate,
            options=settings.select_options(self.branch.name),
        )

    def _check_preconditions(self, request: FitRequest) -> None:
        """Raise `CannotFitError` if the branch does not apply to this job's data."""
        if self.skip_reason:
            raise CannotFitError(self.skip_reason)
        if empty_conditions := set(self.group.conditions) - set(self.data.conditions):
            raise CannotFitError(
                f"No participant is left in {format_list(sorted(empty_conditions))}."
            )
        if len(self.group.conditions) > 1 and self.branch.pooling != "complete":
            if self.group.has_trees_per_condition:
                raise CannotFitError(
                    "A restriction ties these conditions together, which only the pooled branches "
                    "can honour: here every participant has their own parameters."
                )
            if self.model.about_conditions:
                raise CannotFitError(
                    "A formula joins the conditions, so no restriction can name one."
                )
        if len(self.data) < self.branch.min_participants:
            raise CannotFitError(
                "It estimates how participants differ, which takes at least "
                f"{self.branch.min_participants}, and this condition has {len(self.data)}."
            )
        if request.covariate is not None and np.ptp(request.covariate) == 0:
            raise CannotFitError("All participants of this condition have the same value.")
