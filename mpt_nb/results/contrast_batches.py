"""Tests of contrasts in a run's fits, for the tables of differences and for `contrast`."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mpt_nb.branches.base import FitResult
from mpt_nb.results.jobs import Job
from mpt_nb.stats.contrasts import compute_critical_z, estimate_contrasts, finalize_test_columns
from mpt_nb.stats.estimates import AsymptoticEstimates, SummaryColumns
from mpt_nb.stats.likelihood_ratio import PooledFit, profile_contrasts
from mpt_nb.stats.multinomial import compute_chi_square_p
from mpt_nb.stats.terms import ContrastTerms, Hypothesis, has_forced_sign
from mpt_nb.utils.process_state import limit_blas_threads


@dataclass(frozen=True, eq=False)
class ContrastBatch:
    """Contrasts with one expression, in the same fits of one branch and universe.

    Attributes:
        labels: The columns that name the contrasts in a table.
        keys: What identifies each contrast across the branches.
        jobs: The fits, in the order of the sources of `terms`.
        conditions: The conditions whose participants the contrasts are about.
    """

    labels: Mapping[str, Any]
    keys: Sequence[Hashable]
    terms: ContrastTerms
    jobs: Sequence[Job]
    conditions: Sequence[str]


def compute_contrast_tests(
    hypothesis: Hypothesis,
    batches: Sequence[ContrastBatch],
    fits: Mapping[Job, FitResult],
    like_for_like: bool = False,
) -> list[SummaryColumns]:
    """Return the columns of each batch. `forced` marks the contrasts whose sign is forced."""
    profiles = _compute_profiles(hypothesis, [b for b in batches if _is_pooled_ml(b, fits)], fits)
    results = []
    for batch in batches:
        batch_fits, level = [fits[job] for job in batch.jobs], batch.jobs[0].settings.level
        sources = [(like_for_like and fit.population_means) or fit.estimates for fit in batch_fits]
        columns = estimate_contrasts(hypothesis, batch.terms, sources, level)
        if batch in profiles:
            statistic, lower, upper = np.where(
                np.isnan(columns["estimate"]), np.nan, profiles[batch]
            )
            test = np.full(len(statistic), "likelihood ratio", object)
            columns |= {
                "p": compute_chi_square_p(statistic, 1),
                "lower": lower,
                "upper": upper,
                "test": test,
            }
        forced = has_forced_sign(hypothesis, batch.terms, [job.group.model for job in batch.jobs])
        converged = np.full(len(forced), all(fit.converged for fit in batch_fits))
        columns = finalize_test_columns(columns, hypothesis, forced, level)
        results.append(columns | {"forced": forced, "converged": converged})
    return results


def _is_pooled_ml(batch: ContrastBatch, fits: Mapping[Job, FitResult]) -> bool:
    """Return whether the fits are ML fits of summed counts, as a single latent class is too."""
    return all(
        isinstance(fits[job].estimates, AsymptoticEstimates)
        and np.max(fits[job].tables.get("classes", {}).get("class", 1)) == 1
        for job in batch.jobs
    )


def _compute_profiles(
    hypothesis: Hypothesis, batches: Sequence[ContrastBatch], fits: Mapping[Job, FitResult]
) -> dict[ContrastBatch, np.ndarray]:
    """Return each batch's ΔG² and limits.

    The batches of one branch and universe are solved and cached together. Their rounding errors
    depend on which problems share an array, and so must not depend on the other universes.
    """
    groups: dict[Hashable, list[ContrastBatch]] = {}
    for batch in batches:
        groups.setdefault((batch.jobs[0].branch, batch.jobs[0].universe), []).append(batch)
    profiles: dict[ContrastBatch, np.ndarray] = {}
    for group in groups.values():
        cache = fits[group[0].jobs[0]].cache
        if (key := (hypothesis[:2], *map(_get_cache_key, group))) not in cache:
            problems = [(b.terms, [_build_pooled_fit(j, fits[j]) for j in b.jobs]) for b in group]
            critical_z = compute_critical_z(group[0].jobs[0].settings.level)
            with limit_blas_threads():
                cache[key] = profile_contrasts(hypothesis, problems, critical_z)
        ends = np.cumsum([len(batch.keys) for batch in group])
        profiles.update(zip(group, np.split(cache[key], ends[:-1], axis=1), strict=True))
    return profiles


def _get_cache_key(batch: ContrastBatch) -> Hashable:
    terms = [(name, term._replace(rows=term.rows.tolist())) for name, term in batch.terms.items()]
    return repr(terms), *(job.key for job in batch.jobs)


def _build_pooled_fit(job: Job, fit: FitResult) -> PooledFit:
    assert isinstance(fit.estimates, AsymptoticEstimates)
    return PooledFit(job.group.model, job.counts.sum(axis=0), fit.estimates.estimate)
