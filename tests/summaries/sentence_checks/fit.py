"""Checks of the sentences about fit."""

from summaries.sentence_checks.registry import (
    BRANCH_NAMES,
    get_fits,
    is_rounded,
    parse_conditions,
    parse_fits,
    register_check,
    select_universe,
)

import mpt_nb as mpt


def get_counted_tests(subject):
    table = subject.table.query("converged")
    bootstrap_conditions = table.condition[table.branch == "ml_parametric_bootstrap"]
    table = table[~((table.branch == "ml_individual") & table.condition.isin(bootstrap_conditions))]
    return table.dropna(subset="p").assign(
        pooling=lambda t: [mpt.BRANCHES[b].pooling for b in t.branch]
    )


def parse_poolings(text):
    words = {"complete": "complete", "without": "none", "partial": "partial"}
    return {pooling for word, pooling in words.items() if word in text or "kind of pooling" in text}


@register_check("fit", "No branch gives a p that can judge the fit.")
def check_no_test(subject):
    return not get_counted_tests(subject).reliable.any()


@register_check("fit", "No test finds a misfit at α = .05 <text>.")
def check_no_misfit(subject, poolings):
    tests = get_counted_tests(subject).query("reliable")
    return (tests.p >= 0.05).all() and set(tests.pooling) == parse_poolings(poolings)


@register_check("fit", "A test finds a misfit at α = .05 <text>«(?:, but not (.*))?».")
def check_misfit(subject, rejected, unrejected):
    min_p_values = get_counted_tests(subject).query("reliable").groupby("pooling").p.min()
    expected = (
        set(min_p_values.index[min_p_values < 0.05]),
        set(min_p_values.index[min_p_values >= 0.05]),
    )
    return expected == (parse_poolings(rejected), parse_poolings(unrejected or ""))


@register_check("fit", "«(G²|T1|T2)» rejects for <fits>.")
def check_rejections(subject, statistic, fits):
    tests = get_counted_tests(subject).query("reliable and p < 0.05")
    return get_fits(tests[tests.statistic == statistic.replace("²", "2")]) == parse_fits(fits)


@register_check("fit", "With no degrees of freedom left, G² has no χ² p.")
def check_saturated(subject):
    return (subject.table.df == 0).any()


@register_check("fit", "Not counted: <fits>. <text>")
def check_unreliable_tests(subject, fits, note):
    tests = get_counted_tests(subject)
    return get_fits(tests[~tests.reliable & (tests.note == note)]) == parse_fits(fits)


@register_check("frequencies", "No converged branch has predictions.")
@register_check("predictive_checks", "No hierarchical branch has converged.")
def check_none_converged(subject):
    return not subject.table.converged.any()


@register_check(
    "frequencies",
    "The largest miss is in <name><where>: <number> observed, where <branches> predicts <number>.",
)
def check_largest_residual(subject, category, scope, observed, branch, predicted):
    table = subject.table.query("converged").set_index(["category", "condition", "branch"])
    residuals = (table.predicted - table.observed).abs()
    key = category, *parse_conditions(scope), BRANCH_NAMES[branch]
    return (
        residuals[key] == residuals.max()
        and is_rounded(observed, table.observed[key])
        and is_rounded(predicted, table.predicted[key])
    )


@register_check("homogeneity", "Homogeneity takes a finished fit of two participants or more.")
def check_no_homogeneity_test(subject):
    return subject.table.p.isna().all()


@register_check("homogeneity", "People differ by more than chance<where>.")
def check_heterogeneous(subject, scope):
    return set(subject.table.query("p < 0.05").condition) == parse_conditions(scope)


@register_check("homogeneity", "The test finds no differences between people<where>.")
def check_homogeneous(subject, scope):
    return (subject.table.p >= 0.05).all() and set(subject.table.condition) == parse_conditions(
        scope
    )


@register_check(
    "criteria", "No two converged fits have the same data, so there is nothing to compare."
)
def check_nothing_comparable(subject):
    return subject.table.query("converged").data_set.is_unique


@register_check(
    "criteria",
    "In data set <number> (<number> participants<where>), the lowest looic is that of <branches><universe>.",
)
def check_lowest_criterion(subject, data_set, participant_count, scope, branch, universe):
    rows = subject.table[subject.table.converged & (subject.table.data_set == int(data_set))]
    reported_looic = select_universe(rows, universe).set_index("branch").looic[BRANCH_NAMES[branch]]
    is_same_data = set(rows.n) == {int(participant_count)} and set(
        rows.condition
    ) == parse_conditions(scope)
    return len(rows) > 1 and is_same_data and reported_looic == rows.looic.min()


@register_check("criteria", "A Pareto k above .7 makes LOO unreliable in <number> «rows?».")
def check_pareto_k(subject, count):
    return len(subject.table.query("converged and pareto_k > 0.7")) == int(count)


@register_check("predictive_checks", "Of <number> checks, <number> find a misfit at α = .05.")
def check_misfit_count(subject, total, count):
    rows = subject.table.query("converged")
    return (len(rows), (rows.p < 0.05).sum()) == (int(total), int(count))


@register_check("predictive_checks", "<name> rejects«(?: in at least one universe)?» for <fits>.")
def check_predictive_rejections(subject, statistic, fits):
    rows = subject.table.query("converged and p < 0.05")
    return get_fits(rows[rows.statistic == statistic]) == parse_fits(fits)
