"""Checks of the sentences about the group estimates."""

import numpy as np
from summaries.sentence_checks.registry import (
    BRANCH_NAMES,
    is_rounded,
    parse_branches,
    parse_conditions,
    parse_list,
    register_check,
)


def get_usable_rows(subject):
    return subject.table[subject.table.converged].dropna(subset="estimate")


def compute_ranges(subject):
    cells = get_usable_rows(subject).groupby(["parameter", "condition"]).estimate
    return (cells.max() - cells.min())[cells.size() > 1]


@register_check("estimates", "No branch has a converged estimate.")
def check_no_estimates(subject):
    return get_usable_rows(subject).empty


@register_check(
    "estimates", "Only <branches> has converged estimates, so there is nothing to compare."
)
def check_only_branch(subject, branches):
    return set(get_usable_rows(subject).branch) == parse_branches(branches)


@register_check("estimates", "No two branches have a converged estimate of the same thing.")
def check_no_pair(subject):
    return compute_ranges(subject).empty


@register_check("estimates", "The branches agree on <text> to within <number>.")
def check_close_parameters(subject, names, tolerance):
    widest = compute_ranges(subject).groupby("parameter").max()
    expected = set(subject.table.parameter) if names == "every parameter" else parse_list(names)
    return set(widest.index[widest < float(tolerance)]) == expected


@register_check(
    "estimates", "The branches differ most on <name><where>, which runs from <number> to <number>."
)
def check_largest_range(subject, parameter, scope, minimum, maximum):
    [condition] = parse_conditions(scope)
    rows = get_usable_rows(subject)
    values = rows.estimate[(rows.parameter == parameter) & (rows.condition == condition)]
    is_widest = np.ptp(values) == compute_ranges(subject).max()
    subject.widest = rows.loc[values.index]
    return is_widest and is_rounded(minimum, values.min()) and is_rounded(maximum, values.max())


_SOURCE = r"<branches>«(?:, from (\d+) of (\d+) participants)?»"


@register_check("estimates", f"Lowest: {_SOURCE}. Highest: {_SOURCE}.")
def check_extremes(subject, *groups):
    rows, results = subject.widest.set_index("branch"), subject.results
    condition = rows.condition.iloc[0]
    total = len(results.data.select(condition)) - (results.exclusions.condition == condition).sum()
    for (label, used_count, total_count), value in zip(
        (groups[:3], groups[3:]), rows.estimate.agg(["min", "max"]), strict=True
    ):
        row = rows.loc[BRANCH_NAMES[label]]
        assert (row.estimate, row.n, total) == (
            value,
            int(used_count or total),
            int(total_count or total),
        )
    return True


@register_check(
    "estimates", "The latent-trait branches estimate medians: “like for like” has their means."
)
def check_medians(subject):
    return "population median" in set(get_usable_rows(subject).estimand)
