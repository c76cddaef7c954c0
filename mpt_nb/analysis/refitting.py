"""Fits without predictors, for the analyses that would be circular on a fit with predictors."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from mpt_nb.pipeline.executors import run_in_worker
from mpt_nb.planning.plan import MultiversePlan
from mpt_nb.results.jobs import Job, Outcome
from mpt_nb.results.results import Results
from mpt_nb.utils.process_state import get_cpu_count


def refit_without_predictors(results: Results) -> Results:
    """Return `results` with every fit that has predictors replaced by a fit without them.

    Each new outcome is stored in the cache of the fit that it replaces, so it is computed once.
    """
    regression_fits = {job: fit for job, fit in results.fits.items() if job.design is not None}
    if not regression_fits:
        return results
    settings = replace(results.settings, predictors=())
    caches = {
        (job.branch, job.universe, condition): fit.cache
        for job, fit in regression_fits.items()
        for condition in job.group.conditions
    }
    cache_by_job = {
        job: caches[key]
        for job in MultiversePlan(results.model, results.data, settings).build_jobs(
            results.excluded
        )
        if job.covariate is None and (key := (job.branch, job.universe, job.condition)) in caches
    }

    def run_cached_job(job: Job) -> Outcome:
        cache = cache_by_job[job]
        if job.key not in cache:
            cache[job.key] = run_in_worker(job.run, lambda _: None)
        return cache[job.key]

    outcomes = {job: outcome for job, outcome in results.outcomes.items() if job.design is None}
    with ThreadPoolExecutor(get_cpu_count()) as pool:
        outcomes.update(zip(cache_by_job, pool.map(run_cached_job, cache_by_job), strict=True))
    sorted_jobs = sorted(outcomes, key=lambda job: settings.branches.index(job.branch.name))
    return replace(results, settings=settings, outcomes={job: outcomes[job] for job in sorted_jobs})
