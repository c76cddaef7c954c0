"""The one rule that decides on which branches the verdict on a contrast rests.

In each universe, the verdict rests on the first of these that has a converged test:

1. The partial-pooling branches.
2. The per-participant ML branches, if the contrast's simulated bias is below a quarter of its SE.
3. Complete pooling and `bayes_individual`, if the homogeneity test does not reject.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from enum import StrEnum
from typing import Any

import numpy as np

from mpt_nb.branches.base import FitResult
from mpt_nb.branches.registry import HOMOGENEOUS_PRIORITY, PER_PARTICIPANT_ML_PRIORITY
from mpt_nb.results.chunk_keys import UNIVERSE
from mpt_nb.results.contrast_batches import ContrastBatch, compute_contrast_tests
from mpt_nb.results.jobs import Job
from mpt_nb.stats.estimates import SummaryColumns
from mpt_nb.stats.homogeneity import run_homogeneity_test
from mpt_nb.stats.terms import Hypothesis, evaluate_terms
from mpt_nb.utils.process_state import limit_blas_threads, lock_imports

MAX_BIAS_IN_SE = 0.25


class Role(StrEnum):
    """The part that a row of a table of contrasts has in the verdict."""

    LEADS = "leads"
    SECONDARY = "secondary"  # a branch of higher priority leads
    BIASED = "biased"
    SELECTED = "selected"  # `max_interval_width` selects the estimates, with an unknown bias
    HETEROGENEOUS = "heterogeneous"
    FORCED_SIGN = "forced sign"
    UNTESTED = "untested"
    NOT_CONVERGED = "not converged"


def apply_verdict_rule(
    hypothesis: Hypothesis,
    batches: Sequence[ContrastBatch],
    fits: Mapping[Job, FitResult],
    like_for_like: bool = False,
) -> Iterator[dict[str, Any]]:
    """Yield each batch's rows of a table of contrasts, with their tests and their `role`."""
    tests = dict(
        zip(batches, compute_contrast_tests(hypothesis, batches, fits, like_for_like), strict=True)
    )
    leading_priorities: dict[Hashable, int] = {}
    for batch in sorted(batches, key=lambda batch: batch.jobs[0].branch.verdict_priority):
        columns, job = tests[batch], batch.jobs[0]
        priority, keys = job.branch.verdict_priority, [(job.universe, key) for key in batch.keys]
        is_outranked = [leading_priorities.get(key, priority) < priority for key in keys]
        roles = np.select(
            [columns["forced"], ~columns["converged"], np.isnan(columns["p"]), is_outranked],
            [Role.FORCED_SIGN, Role.NOT_CONVERGED, Role.UNTESTED, Role.SECONDARY],
            Role.LEADS,
        ).astype(object)
        columns["role"] = roles
        if (roles == Role.LEADS).any():
            _check_assumptions(hypothesis, batch, fits, columns)
        for index in np.flatnonzero(roles == Role.LEADS):
            leading_priorities[keys[index]] = priority
    for batch, columns in tests.items():
        job = batch.jobs[0]
        del columns["forced"], columns["direction"]  # `role` and `sign` report them
        labels = {"branch": job.branch.name, UNIVERSE: job.universe, **batch.labels}
        yield {**labels, "bias": np.nan, **columns}


def _check_assumptions(
    hypothesis: Hypothesis,
    batch: ContrastBatch,
    fits: Mapping[Job, FitResult],
    columns: SummaryColumns,
) -> None:
    """Change the role of each leading row of `columns` whose branch does not qualify."""
    roles, job = columns["role"], batch.jobs[0]
    leads = roles == Role.LEADS
    if job.max_interval_width is not None:
        roles[leads] = Role.SELECTED.value
    elif job.branch.verdict_priority == PER_PARTICIPANT_ML_PRIORITY:
        columns["bias"] = _simulate_bias(hypothesis, batch, fits)
        is_unbiased = np.abs(columns["bias"]) < MAX_BIAS_IN_SE * columns["se"]
        roles[leads & ~is_unbiased] = Role.BIASED.value
    elif job.branch.verdict_priority == HOMOGENEOUS_PRIORITY and _is_heterogeneous(batch, fits):
        roles[leads] = Role.HETEROGENEOUS.value


def _simulate_bias(
    hypothesis: Hypothesis, batch: ContrastBatch, fits: Mapping[Job, FitResult]
) -> np.ndarray:
    simulations = []
    for job in batch.jobs:
        # The per-participant ML branches have the same estimates, and share one simulation.
        caches = [
            fit.cache
            for other, fit in fits.items()
            if (other.universe, other.group.conditions) == (job.universe, job.group.conditions)
            and other.branch.verdict_priority == PER_PARTICIPANT_ML_PRIORITY
        ]
        if "expected estimates" not in caches[0]:
            with lock_imports():
                from mpt_nb.branches.common.expected_estimates import simulate_expected_estimates
            with limit_blas_threads():
                simulation = simulate_expected_estimates(job.group.model, job.counts)
            caches[0]["expected estimates"] = simulation
        simulations.append(caches[0]["expected estimates"])
    generating, expected = (
        evaluate_terms(hypothesis.expression, batch.terms, arrays)
        for arrays in zip(*simulations, strict=True)
    )
    with np.errstate(invalid="ignore"):
        return expected - generating


def _is_heterogeneous(batch: ContrastBatch, fits: Mapping[Job, FitResult]) -> bool:
    """Return whether the homogeneity test rejects in any of the batch's conditions.

    Summed counts are one participant, for whom there is no test.
    """
    for job in batch.jobs:
        cache = fits[job].cache
        for condition in set(batch.conditions) & set(job.group.conditions):
            if (key := ("homogeneity", condition)) not in cache:
                cache[key] = run_homogeneity_test(job.model, job.data.select(condition).counts)
            if cache[key].p < 1 - job.settings.level:
                return True
    return False
