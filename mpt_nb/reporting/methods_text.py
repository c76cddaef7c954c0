"""The methods paragraph of a paper. It describes the completed fits and lists the others."""

from collections.abc import Iterable, Iterator, Mapping

from mpt_nb.branches.base import EFFORTS, FitResult
from mpt_nb.branches.registry import (
    PARTIAL_POOLING_PRIORITY,
    PER_PARTICIPANT_ML_PRIORITY,
    POOLED_ML_BRANCH,
)
from mpt_nb.distributions.priors import describe_prior_components
from mpt_nb.models.catalogue import find_catalogue_entry
from mpt_nb.reporting.references import (
    BERAN_1988,
    HECK_WAGENMAKERS_2016,
    KNAPP_BATCHELDER_2004,
    SINGMANN_2018,
    VEHTARI_2021,
    Bibliography,
)
from mpt_nb.results.jobs import Job
from mpt_nb.results.results import Results, validate_results
from mpt_nb.results.table_builders import merge_levels_into_names
from mpt_nb.summaries.phrases import format_fits, format_universe
from mpt_nb.utils.formatting import format_conditions, format_count, join_with_conjunction
from mpt_nb.utils.number_format import format_percent

FitsByJob = Mapping[Job, FitResult]
_MAX_LIST_LENGTH = 1000  # high enough that no list in the paragraph is abbreviated
# The predicate for fits that did not converge, by their status in `diagnostics`.
_UNCONVERGED_PHRASES = {
    "done": "did not converge",
    "failed": "failed",
    "skipped": "could not be made",
    "cancelled": "were stopped before they had finished",
}


def methods(results: Results) -> str:
    """Return a methods paragraph for `results`, followed by its references.

    The paragraph describes the model, the branches, the priors and convergence. Blank lines
    separate it and the references, which are in APA style.
    """
    validate_results(results)
    fits = {job: outcome.fit for job, outcome in results.outcomes.items() if outcome.fit}
    bibliography = Bibliography()
    sentences = [
        *_describe_model(results, bibliography),
        *_describe_branches(results, bibliography),
    ]
    if fits:
        sentences += [
            *_describe_axes(results, fits),
            *_describe_regressions(results, fits),
            *_describe_order_restrictions(fits, bibliography),
            *_describe_individual_ml(results, bibliography),
            *_describe_priors(results, fits),
            *_describe_convergence(fits, bibliography),
            f"Intervals are {format_percent(results.settings.level)} confidence or credible "
            "intervals.",
        ]
    sentences += _describe_unconverged_fits(results)
    return "\n\n".join([" ".join(sentences), *bibliography.list_references()])


def _format_full_list(names: Iterable[str]) -> str:
    return join_with_conjunction(names, "and", _MAX_LIST_LENGTH)


def _describe_model(results: Results, bibliography: Bibliography) -> Iterator[str]:
    model, data = results.model, results.data
    conditions_clause = ""
    if len(data.conditions) > 1:
        conditions_clause = f" in the conditions {_format_full_list(data.conditions)}"
    yield (
        "The data were the responses of "
        f"{format_count(len(data), 'participant')}{conditions_clause}."
    )
    yield from data.omission_notes
    model_name = "a multinomial processing tree model"
    if entry := find_catalogue_entry(model):
        citation = bibliography.add_citation(*entry.reference.splitlines())
        model_name = f"the multinomial processing tree model “{entry.title}” {citation}"
    qualifier = ", before the restrictions on conditions" if model.about_conditions else ""
    yield (
        f"We used {model_name} with "
        f"{format_count(len(model.parameters), 'free parameter')}{qualifier}."
    )
    for factor in model.factors:
        shared_clause = ""
        if factor.shared:
            shared_clause = f", with {_format_full_list(factor.shared)} held equal across them"
        yield (
            f"The within-subject factor {factor.name} had {len(factor.levels)} levels"
            f"{shared_clause}."
        )
    if model.restrictions:
        subject = "restriction was" if len(model.restrictions) == 1 else "restrictions were"
        yield f"The {subject} {_format_full_list(model.restrictions)}."


def _describe_branches(results: Results, bibliography: Bibliography) -> Iterator[str]:
    fits = results.fits
    if not fits:
        yield "No estimates were obtained."
        return
    software = f"mpt_nb {results.versions['mpt_nb']} (seed {results.settings.seed})"
    is_multiverse = len({job.branch for job in fits}) > 1 or (
        len({job.key for job in fits}) > len({job.condition for job in fits})
    )
    opening = "With"
    if is_multiverse:
        opening = f"In a multiverse analysis {bibliography.add_citation(SINGMANN_2018)} with"
    estimators = _format_full_list(f"by {job.branch.method_description}" for job in fits)
    for job in fits:
        bibliography.add_references(job.branch.references)
    yield f"{opening} {software}, the parameters were estimated {estimators}."
    if len(results.data.conditions) > 1 or results.model.factors:
        if any(job.branch.name == POOLED_ML_BRANCH for job in fits):
            yield "Differences between pooled ML estimates were tested by likelihood ratios."
        if any(job.branch.verdict_priority == PER_PARTICIPANT_ML_PRIORITY for job in fits):
            yield "Differences between means of individual ML estimates were tested by t tests."


def _describe_axes(results: Results, fits: FitsByJob) -> Iterator[str]:
    settings, universes = results.settings, dict.fromkeys(job.universe for job in fits)
    restrictions = [
        settings.restrictions[name] for name in dict.fromkeys(u.restriction for u in universes)
    ]
    if restrictions != [()]:
        restriction_sets = [" with ".join(texts) or "none" for texts in restrictions]
        yield f"The sets of further restrictions were: {'; '.join(restriction_sets)}."
    exclusions = dict.fromkeys(universe.exclusion for universe in universes)
    for name in exclusions:
        if (rule := settings.exclusions[name]) is None:
            continue
        excluded_counts = {results.excluded[u].sum() for u in universes if u.exclusion == name}
        criterion = (
            "a parametric bootstrap p of their own G² below .05" if rule == "misfit" else rule
        )
        subject = "In a further analysis, participants" if len(exclusions) > 1 else "Participants"
        count_text = join_with_conjunction(
            map(str, sorted(excluded_counts)), "or", _MAX_LIST_LENGTH
        )
        yield f"{subject} with {criterion} were excluded (n = {count_text})."
    aggregations = {settings.aggregations[universe.aggregation] for universe in universes}
    if "summed" in aggregations:
        verb = "were also" if len(aggregations) > 1 else "were"
        yield f"The counts {verb} analysed summed over the levels."
    omitted_by_reason: dict[str, set[int]] = {}
    for job in fits:
        for reason, rows in job.omitted_indices.items():
            omitted_by_reason.setdefault(reason, set()).update(rows)
    for reason, participants in omitted_by_reason.items():
        yield (
            f"Participants with {reason} (n = {len(participants)}) were left out of the fits"
            " concerned."
        )


def _describe_regressions(results: Results, fits: FitsByJob) -> Iterator[str]:
    if any(job.design is not None for job in fits):
        yield (
            "The latent-trait models had the probit regression"
            f" {_format_full_list(results.settings.predictors)}, with centred predictors and"
            " standard Cauchy priors on the standardised slopes."
        )
    if covariates := [job.covariate for job in fits if job.covariate]:
        yield (
            f"For latent correlations, {_format_full_list(covariates)} entered the latent-trait"
            " model, one at a time, as a jointly normal variable."
        )


def _describe_order_restrictions(fits: FitsByJob, bibliography: Bibliography) -> Iterator[str]:
    ordered_fits = {job: fit for job, fit in fits.items() if job.group.model.order}
    if ordered_fits:
        citation = bibliography.add_citation(KNAPP_BATCHELDER_2004)
        yield f"An order a < b was fitted as a = s·b {citation}."
    if any(fit.has_truncated_prior for fit in ordered_fits.values()):
        yield (
            "Without a hierarchy, the prior was the unrestricted one, truncated to the ordered"
            f" region {bibliography.add_citation(HECK_WAGENMAKERS_2016)}."
        )
    elif any(
        fit.draws and job.branch.verdict_priority != PARTIAL_POOLING_PRIORITY
        for job, fit in ordered_fits.items()
    ):
        yield "Without a hierarchy, the priors were on s and b."
    if any(
        job.branch.verdict_priority == PARTIAL_POOLING_PRIORITY and job.branch.prior_components
        for job in ordered_fits
    ):
        yield "In the hierarchical models, the populations and their priors were those of s and b."


def _describe_individual_ml(results: Results, bibliography: Bibliography) -> Iterator[str]:
    jobs = [
        job for job in results.fits if job.branch.verdict_priority == PER_PARTICIPANT_ML_PRIORITY
    ]
    if not jobs:
        return
    yield (
        "The means of individual ML estimates left out each estimate that could vary by .01 or"
        " more at the maximum of the likelihood."
    )
    if any(job.max_interval_width for job in jobs):
        yield (
            "The bootstrap means also left out each estimate whose 95% interval was at least"
            f" {results.settings.max_interval_width:g} wide."
        )
    individuals = merge_levels_into_names(results.individuals, results.model)
    individuals = individuals[individuals.branch.isin([job.branch.name for job in jobs])]
    group_columns = ["branch", *results.settings.varied_axes, "condition", "parameter"]
    sample_sizes = individuals.groupby(group_columns, sort=False, as_index=False).agg(
        used=("identified", "sum"), total=("identified", "size")
    )
    [smallest] = sample_sizes.loc[[(sample_sizes.used / sample_sizes.total).idxmin()]].itertuples()
    if smallest.used == smallest.total:
        yield "No estimate was left out."
    else:
        yield (
            f"Most were left out for {smallest.parameter}{format_conditions([smallest.condition])}"
            f"{format_universe(smallest)}, whose mean rests on {smallest.used} of"
            f" {format_count(smallest.total, 'participant')}."
        )
    if any(job.branch.is_bootstrap for job in jobs):
        sample_count = EFFORTS[results.settings.effort].bootstrap_samples
        yield f"Each bootstrap branch drew {sample_count:,} samples per participant."
    summed_tests = results.fit.dropna(subset=["p_asymptotic", "p_single_bootstrap"], how="all")
    uncorrected_p = summed_tests.p_asymptotic.fillna(summed_tests.p_single_bootstrap)
    if (summed_tests.p != uncorrected_p).any():
        citation = bibliography.add_citation(BERAN_1988)
        yield f"The participants' summed G² was tested by a double bootstrap {citation}."


def _describe_priors(results: Results, fits: FitsByJob) -> Iterator[str]:
    """Yield a sentence for each choice on the prior axis that has a Bayesian fit."""
    jobs_by_prior: dict[str, list[Job]] = {}
    for job in fits:
        if job.branch.prior_components:
            jobs_by_prior.setdefault(job.universe.prior, []).append(job)
    for name, jobs in jobs_by_prior.items():
        descriptions = describe_prior_components(
            results.settings.get_priors(jobs[0].universe),
            (component for job in jobs for component in job.branch.prior_components),
        )
        label = f" “{name}”" if len(jobs_by_prior) > 1 else ""
        yield f"The priors{label} were {'; '.join(descriptions)}."


def _describe_convergence(fits: FitsByJob, bibliography: Bibliography) -> Iterator[str]:
    # Jobs with the same key share one fit, whose divergences must be counted once.
    bayesian_fits = {job.key: fit for job, fit in fits.items() if job.branch.prior_components}
    if not bayesian_fits:
        return
    max_rhat = max(fit.rhat for fit in bayesian_fits.values())
    min_ess = min(fit.ess for fit in bayesian_fits.values())
    divergence_count = int(sum(fit.divergences for fit in bayesian_fits.values()))
    citation = bibliography.add_citation(VEHTARI_2021)
    yield (
        "Four chains of Hamiltonian Monte Carlo were run for each posterior. Over all group"
        f" estimates, the largest rank-normalised split R̂ {citation} was {max_rhat:.3f} and the"
        f" least bulk effective sample size {min_ess:,.0f}, with"
        f" {format_count(divergence_count, 'divergent transition')} in all."
    )


def _describe_unconverged_fits(results: Results) -> Iterator[str]:
    """Yield sentences on the fits that did not converge, failed, or were skipped or cancelled."""
    unconverged = results.diagnostics.query("not converged")
    group_columns = ["covariate", *results.settings.varied_axes]
    for status, phrase in _UNCONVERGED_PHRASES.items():
        groups = unconverged[unconverged.status == status].groupby(group_columns, sort=False)
        for (covariate, *_), rows in groups:
            subject = f"joint models for {covariate}" if covariate else "fits"
            universe = format_universe(next(rows.itertuples()))
            yield f"These {subject}{universe} {phrase}: {format_fits(rows, _MAX_LIST_LENGTH)}."
