"""Every generated sentence is consistent with the result tables of randomly assembled runs."""

import re
from contextlib import suppress
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from helpers.models import BINOMIAL_MODEL
from summaries.sentence_checks.registry import check_sentences

import mpt_nb as mpt
from mpt_nb.results.jobs import CANCELLED_OUTCOME, Outcome
from mpt_nb.results.settings import AXES
from mpt_nb.results.table_builders import merge_levels_into_names
from mpt_nb.summaries.agreement import (
    summarize_agreement,
    summarize_fit_agreement,
    summarize_se_ratios,
)
from mpt_nb.summaries.diagnostics import summarize_diagnostics
from mpt_nb.summaries.differences import summarize_between, summarize_within
from mpt_nb.summaries.estimates import summarize_estimates
from mpt_nb.summaries.fit import (
    summarize_fit,
    summarize_frequencies,
    summarize_homogeneity,
    summarize_information_criteria,
    summarize_predictive_checks,
)
from mpt_nb.summaries.participants import (
    summarize_branch_comparison,
    summarize_correlations,
    summarize_population,
    summarize_shrinkage,
)
from mpt_nb.summaries.selection import select_differences

BRANCHES = ["ml_pooled", "bayes_pooled", "ml_individual", "ml_parametric_bootstrap", "trait"]
FAILURE_OUTCOMES = [
    CANCELLED_OUTCOME,
    Outcome("failed", "KeyError: 'mu'"),
    Outcome("skipped", "Too few."),
]


@pytest.fixture(scope="module")
def base_results():
    return fit_base_results(BRANCHES[:-1], covariates=())


@pytest.fixture(scope="module")
def hierarchical_results():
    return fit_base_results(BRANCHES, covariates="age")


def fit_base_results(branches, covariates):
    """Return the results from which `build_random_run` samples fits.

    The exclusion "young" removes the outlier, which makes condition "a" homogeneous.
    """
    model = BINOMIAL_MODEL.within({"day": [1, 2]}, shared="q")
    true_parameters = {
        "a": {"p[1]": 0.3, "p[2]": 0.6, "q": 0.5},
        "b": {"p[1]": 0.4, "p[2]": 0.45, "q": 0.5},
    }
    table = mpt.simulate(model, true_parameters, 8, 30).table
    table["age"] = table.id.astype(int) * 4 + 20
    table.loc[table.id == "1", ["heads1", "tails1"]] = 29, 1
    table.loc[(table.id == "12") & (table.day == "1"), ["heads1", "tails1"]] = 0
    return mpt.multiverse(
        model,
        mpt.read_data(table, model, "id", "condition"),
        branches=branches,
        priors=["default", "weakly_informative"],
        restrictions={"free": [], "ordered": ["p[1] < p[2]"]},
        exclusions={"none": None, "young": "age < 25"},
        covariates=covariates,
        effort="quick",
        progress=False,
    )


def build_random_run(base_results, rng):
    """Return a random subset of `base_results`, with random statuses, p values and divergences."""

    def sample_subset(names):
        return list(rng.choice(list(names), rng.integers(1, len(names) + 1), replace=False))

    axes = {axis: getattr(base_results.settings, axis) for axis in AXES.values()}
    axes = {
        axis: {str(k): choices[k] for k in sample_subset(choices)} for axis, choices in axes.items()
    }
    branches = list(map(str, sample_subset(base_results.settings.branches)))
    covariates = base_results.settings.covariates if "trait" in branches else ()
    settings = replace(base_results.settings, branches=branches, covariates=covariates, **axes)
    failure_rate = rng.choice([0, 0.2, 0.7])

    def randomize_outcome(outcome):
        # The index after the last of `FAILURE_OUTCOMES` selects an unconverged fit.
        is_failure = rng.random() < failure_rate
        failure_index = rng.integers(len(FAILURE_OUTCOMES) + 1) if is_failure else None
        if is_failure and failure_index < len(FAILURE_OUTCOMES):
            return FAILURE_OUTCOMES[failure_index]
        fit, tables = outcome.fit, dict(outcome.fit.tables)
        if "fit" in tables:
            p = rng.choice([0.01, 0.275, 0.6], np.size(tables["fit"]["value"]))
            tables["fit"] = {**tables["fit"], "p": p}
        divergences = fit.divergences + rng.choice([0, 0, 3])
        altered = replace(fit, tables=tables, converged=not is_failure, divergences=divergences)
        altered.cache.update(fit.cache)
        return replace(outcome, fit=altered)

    jobs = [
        j
        for j in base_results.outcomes
        if j.branch.name in branches and j.universe in settings.universes
    ]
    by_key = {
        key: randomize_outcome(outcome)
        for key, outcome in {j.key: base_results.outcomes[j] for j in jobs}.items()
    }
    excluded = {universe: base_results.excluded[universe] for universe in settings.universes}
    outcomes = {job: by_key[job.key] for job in jobs}
    return replace(base_results, settings=settings, outcomes=outcomes, excluded=excluded)


def iter_run_summaries(results):
    """Yield the arguments of `check_sentences` for each summary that covers all universes."""
    paragraph = mpt.methods(results).split("\n\n")[0]
    yield "methods", re.split(r"(?<=\.) (?=[A-Z])", paragraph), results
    yield "diagnostics", summarize_diagnostics(results), SimpleNamespace(table=results.diagnostics)
    for expression, condition in [
        ("p[a, 1] - p[b, 1]", None),
        ("p[2] - p[1]", "a"),
        ("q - .5", "b"),
    ]:
        if condition and condition not in set(mpt.contrast(results, expression).condition):
            continue
        verdict = mpt.verdict(results, expression, condition)
        subject = SimpleNamespace(**vars(verdict), results=results, expression=expression)
        yield "verdict", verdict.sentences, subject


def iter_universe_summaries(results):
    """Yield the arguments of `check_sentences` for each summary of a single universe."""

    def build_subject(table, **fields):
        return SimpleNamespace(table=table, results=results, **fields)

    def merge_levels(table):
        return merge_levels_into_names(table, results.model)

    yield "estimates", summarize_estimates(results), build_subject(merge_levels(results.estimates))
    for kind, summarize in [("between", summarize_between), ("within", summarize_within)]:
        subject = build_subject(select_differences(results, kind))
        yield "differences", summarize(results), subject
    yield "fit", summarize_fit(results), build_subject(results.fit)
    yield "frequencies", summarize_frequencies(results), build_subject(results.frequencies)
    table = mpt.homogeneity_test(results)
    yield "homogeneity", summarize_homogeneity(table, 0.95), build_subject(table)
    table = results.diagnostics.query("branch == 'trait' and covariate == ''")
    yield "diagnostics", summarize_diagnostics(results, "trait"), build_subject(table)

    table = merge_levels(results.individuals).query("parameter == 'p[1]'")
    yield "shrinkage", summarize_shrinkage(results, "p[1]"), build_subject(table, parameter="p[1]")
    table = merge_levels(results.heterogeneity).query("parameter == 'q' and scale == 'probability'")
    yield (
        "population",
        summarize_population(results, "q"),
        build_subject(table, parameter="q"),
    )
    branches, correlations = (
        results.individuals.branch.unique(),
        merge_levels(mpt.correlate(results, "age")),
    )
    for branch in branches:
        subject = build_subject(
            correlations[correlations.branch == branch], all_branches=correlations
        )
        yield "correlations", summarize_correlations(correlations, "age", branch), subject
    if len(branches) > 1:
        table = merge_levels(mpt.compare_branches(results, branches[0], branches[-1]))
        yield "branch_comparison", summarize_branch_comparison(table), build_subject(table)

    agreement = None
    with suppress(mpt.InputError):  # with fewer than two converged branches
        agreement = mpt.agreement(results)
    if agreement:
        for parameter in (None, "q"):
            table = (
                agreement.estimates.query("parameter == 'q'") if parameter else agreement.estimates
            )
            subject = build_subject(table, parameter=parameter)
            yield "agreement", summarize_agreement(agreement, parameter), subject
        yield "fit_agreement", summarize_fit_agreement(agreement, 0.05), build_subject(results.fit)
        yield "se_ratios", summarize_se_ratios(agreement), build_subject(agreement.se_ratios)


def iter_predictive_summaries(results):
    table = mpt.information_criteria(results)
    yield "criteria", summarize_information_criteria(table), SimpleNamespace(table=table)
    table = mpt.predictive_checks(results)
    yield (
        "predictive_checks",
        summarize_predictive_checks(table, 0.95),
        SimpleNamespace(table=table),
    )


def check_random_run(base_results, seed, includes_predictive_checks):
    rng = np.random.default_rng(seed)
    results = build_random_run(base_results, rng)
    universe = results.settings.universes[rng.integers(len(results.settings.universes))]
    summaries = [
        *iter_run_summaries(results),
        *iter_universe_summaries(results.select(**universe._asdict())),
    ]
    if includes_predictive_checks:
        summaries += iter_predictive_summaries(results)
    for summary in summaries:
        check_sentences(*summary)


@pytest.mark.parametrize("seed", range(6))
def test_sentences_of_random_runs_match_their_tables(base_results, seed):
    check_random_run(base_results, seed, includes_predictive_checks=False)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8, 68))
def test_sentences_of_hierarchical_runs_match_their_tables(hierarchical_results, seed):
    check_random_run(hierarchical_results, seed, includes_predictive_checks=True)


@pytest.mark.parametrize(
    ("original", "replacement"),
    [
        ("between", "among"),
        ("“a” than in “b”", "“b” than in “a”"),
        ("ML per person", "partial pooling"),
    ],
)
def test_altered_sentence_fails_its_check(base_results, original, replacement):
    results = base_results.select(prior="default", restriction="free", exclusion="young")
    summary = summarize_between(results)
    subject = SimpleNamespace(table=select_differences(results, "between"), results=results)
    check_sentences("differences", summary, subject)
    with pytest.raises(AssertionError):
        check_sentences(
            "differences", [text.replace(original, replacement) for text in summary], subject
        )
