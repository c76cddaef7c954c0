"""Checks of the sentences about participants, covariates and agreement."""

import re

import numpy as np
from summaries.sentence_checks.registry import (
    BRANCH_NAMES,
    is_rounded,
    parse_branches,
    parse_conditions,
    parse_fits,
    register_check,
)


@register_check("shrinkage", "No converged branch has estimates for several participants.")
def check_no_individuals(subject):
    return not subject.table.converged.any()


@register_check(
    "shrinkage",
    "Partial pooling «(shrinks|changes)» the SD of the participants' <name> from <number> to <number><where>.",
)
def check_shrinkage(subject, verb, parameter, before, after, scope):
    subject.sds, subject.conditions = [before, after], parse_conditions(scope)
    return parameter == subject.parameter and (verb == "changes" or float(after) <= float(before))


@register_check("shrinkage", "The participants' <name> has an SD of <number><where>.")
def check_single_sd(subject, parameter, sd, scope):
    subject.sds, subject.conditions = [sd], parse_conditions(scope)
    return parameter == subject.parameter


@register_check("shrinkage", "That is the SD within a condition, in <text>.")
def check_sd_values(subject, labels):
    table = subject.table.query("converged and identified")
    table = table[table.condition.isin(subject.conditions)]
    variances = (
        table["median"].fillna(table.estimate).groupby([table.branch, table.condition]).var()
    )
    pairs = zip(subject.sds, labels.split(" and then in "), strict=True)
    return all(is_rounded(sd, variances[BRANCH_NAMES[label]].mean() ** 0.5) for sd, label in pairs)


@register_check("population", "No converged branch has a population of <name>.")
def check_no_population(subject, parameter):
    return parameter == subject.parameter and not subject.table.converged.any()


@register_check("population", "The population's SD of <name> «(?:is|runs from)» <text>.")
def check_population_sds(subject, parameter, text):
    sds = subject.table.query("converged").set_index(["branch", "condition"]).estimate
    endpoints = [re.fullmatch(r"(\S+) \((.*)\)", part).groups() for part in text.split(" to ")]
    for (value, fit), expected in zip(
        (endpoints[0], endpoints[-1]), (sds.min(), sds.max()), strict=True
    ):
        assert is_rounded(value, expected) and sds[parse_fits(fit).pop()] == expected
    return parameter == subject.parameter


def parse_estimands(text):
    return set(re.findall(r"([\w\[\]]+) in condition “(\w+)”", text))


def get_estimands(table):
    return set(zip(table.parameter, table.condition, strict=True))


def check_estimand_list(text, rows):
    """Return whether the estimands that `text` names, plus its "N more", match `rows`."""
    named_estimands, omitted_match = parse_estimands(text), re.search(r"(\d+) more", text)
    return named_estimands <= get_estimands(rows) and len(named_estimands) + int(
        omitted_match[1] if omitted_match else 0
    ) == len(rows)


@register_check(
    "branch_comparison", "Too few participants have converged estimates that vary in both branches."
)
def check_no_correlation(subject):
    return subject.table.query("converged").r.isna().all()


@register_check(
    "branch_comparison", "Person by person, the two branches correlate at least <number> (<text>)."
)
def check_lowest_correlation(subject, r, estimand):
    correlations = subject.table.query("converged").set_index(["parameter", "condition"]).r
    return (
        is_rounded(r, correlations.min())
        and correlations[parse_estimands(estimand).pop()] == correlations.min()
    )


@register_check("branch_comparison", "Their means differ by a Bayes factor above 3 for <text>.")
def check_differing_means(subject, estimands):
    return check_estimand_list(estimands, subject.table.query("converged and t_bf10 > 3"))


def get_nonzero_correlations(subject):
    return subject.all_branches.query("latent_lower > 0 or latent_upper < 0")


@register_check("correlations", "In the joint model, age correlates with <text>.")
def check_latent_correlations(subject, text):
    rows = get_nonzero_correlations(subject)
    for estimand, r in re.findall(r"(\S+ in condition “\w+”) \((\S+)\)", text):
        assert is_rounded(
            r, rows.set_index(["parameter", "condition"]).latent_r[parse_estimands(estimand).pop()]
        )
    return check_estimand_list(text, rows)


@register_check(
    "correlations",
    "In the joint model, no correlation with age has an interval that excludes 0<where>.",
)
def check_no_latent_correlation(subject, scope):
    fitted = set(subject.all_branches.dropna(subset="latent_r").condition)
    return get_nonzero_correlations(subject).empty and fitted == parse_conditions(scope)


@register_check("correlations", "<branches> has too few converged estimates to correlate.")
def check_too_few_estimates(subject, branch):
    return parse_branches(branch) == set(subject.table.branch) and check_no_correlation(subject)


@register_check(
    "correlations",
    "In <branches>, the largest correlation with age is that of <text>: r = <number>, p «([<=])» <number>, BF «([>=])» <text>.",
)
def check_largest_correlation(
    subject, branch, estimand, r, p_relation, p, bayes_factor_relation, bayes_factor
):
    table = subject.table.query("converged").set_index(["parameter", "condition"])
    row = table.loc[parse_estimands(estimand).pop()]
    assert row.p < float(p) if p_relation == "<" else is_rounded(p, row.p)
    assert (
        row.bf10 > float(bayes_factor)
        if bayes_factor_relation == ">"
        else is_rounded(bayes_factor, row.bf10)
    )
    return (
        row.branch == BRANCH_NAMES[branch]
        and abs(row.r) == table.r.abs().max()
        and is_rounded(r, row.r)
    )


@register_check("correlations", "The p is not corrected for <number> tests.")
def check_test_count(subject, count):
    return subject.table.query("converged").r.count() == int(count)


def compute_concordances(subject):
    """Return each branch's mean concordance with the others, from the definition."""
    wide_table = subject.table.pivot(
        index=["parameter", "data_set"], columns="branch", values="estimate"
    )

    def compute_concordance(x, y):
        return 2 * np.cov(x, y, ddof=0)[0, 1] / (x.var() + y.var() + (x.mean() - y.mean()) ** 2)

    return (
        wide_table.corr(compute_concordance, 3)
        .where(~np.eye(wide_table.shape[1], dtype=bool))
        .mean()
        .dropna()
    )


@register_check(
    "agreement", "The branches' mean concordance«(?: on (.*))?» is <number>, where 1 is perfect."
)
def check_mean_concordance(subject, parameter, value):
    return parameter == subject.parameter and is_rounded(
        value, compute_concordances(subject).mean()
    )


@register_check("agreement", "<branches> agrees least (<number>).")
def check_least_concordance(subject, branch, value):
    concordances = compute_concordances(subject)
    return is_rounded(value, concordances.min()) and is_rounded(
        value, concordances[BRANCH_NAMES[branch]]
    )


@register_check(
    "agreement",
    "The largest difference«(?: on (.*))?» is <number>, in <name> between <branches> and <branches>.",
)
def check_largest_difference(subject, scope, value, parameter, *labels):
    wide_table = subject.table.pivot(
        index=["parameter", "data_set"], columns="branch", values="estimate"
    )
    first, second = (wide_table.loc[parameter, BRANCH_NAMES[label]] for label in labels)
    largest = (wide_table.max(axis=1) - wide_table.min(axis=1)).max()
    return (
        scope == subject.parameter
        and is_rounded(value, largest)
        and (first - second).abs().max() == largest
    )


@register_check("agreement", "A concordance takes three estimates or more.")
def check_no_concordance(subject):
    return compute_concordances(subject).empty


@register_check("agreement", "No two branches have a converged estimate of the same thing.")
def check_no_agreement(subject):
    return not subject.table.duplicated(["parameter", "data_set"]).any()


def get_comparable_tests(subject):
    tests = subject.table.query("converged and reliable and statistic != 'T2'").dropna(subset="p")
    return tests[tests.duplicated("condition", keep=False)]


@register_check(
    "fit_agreement", "No two branches give a p that can judge the fit of the same data."
)
def check_no_comparable_tests(subject):
    return get_comparable_tests(subject).empty


@register_check(
    "fit_agreement", "The branches «(agree|disagree)» on whether the mean counts misfit<where>."
)
def check_fit_agreement(subject, verb, scope):
    tests = get_comparable_tests(subject)
    is_mixed = (tests.p < 0.05).groupby(tests.condition).nunique() > 1
    assert is_mixed.any() == (verb == "disagree")
    return set(is_mixed.index[is_mixed == (verb == "disagree")]) == parse_conditions(scope)


@register_check("se_ratios", "No two branches have SEs of the same estimates.")
def check_no_ratios(subject):
    return subject.table.groupby("branch").ratio.count().gt(0).sum() < 2


@register_check(
    "se_ratios", "The SEs of <branches> are typically <number> times those of <branches>."
)
def check_se_ratio(subject, branch, ratio, reference):
    medians = subject.table.groupby("branch").ratio.median()
    return (
        is_rounded(ratio, medians[BRANCH_NAMES[branch]]) and medians[BRANCH_NAMES[reference]] == 1
    )
