"""Checks of the sentences about verdicts and differences."""

import re

import numpy as np
from summaries.sentence_checks.registry import (
    BASES,
    BRANCH_NAMES,
    PARTIAL_POOLING_BRANCHES,
    STATE_QUERIES,
    is_rounded,
    parse_branches,
    parse_conditions,
    parse_list,
    register_check,
)

import mpt_nb as mpt
from mpt_nb.results.settings import AXES


def get_signs(rows):
    """Return 1 for each interval above 0, -1 for each below 0, and 0 for the others."""
    return np.sign(rows.lower).clip(lower=0) + np.sign(rows.upper).clip(upper=0)


def check_finding(rows, finding, sign, basis):
    leading = rows[rows.role == "leads"]
    assert leading.converged.all()
    assert parse_list(basis) == set(leading.branch.map(BASES))
    signs = set(get_signs(leading[~leading.borderline]))
    return {
        "found": signs == {sign} and not leading.borderline.any(),
        "borderline": leading.borderline.any() and len(signs) < 2,
        "mixed": signs == {0, sign},
        "opposite": {-1, 1} <= signs,
    }[finding]


def split_other_branches(rows):
    """Return the branches that agree, and that disagree, with those whose `role` is "leads"."""
    leading = rows[rows.role == "leads"]
    others = rows[rows.converged & rows.p.notna() & ~rows.branch.isin(leading.branch)]
    differs = (get_signs(others) != get_signs(leading).iloc[0]) & ~others.borderline
    return set(others.branch) - set(others.branch[differs | others.borderline]), set(
        others.branch[differs]
    )


def iter_differences(subject, names, first, second):
    """Yield each named difference's rows, and the sign that puts `first` above `second`."""
    table = subject.table
    for name in parse_list(names):
        rows = table[
            (table.parameter == name)
            & table.condition1.isin([first, second])
            & table.condition2.isin([first, second])
        ]
        yield rows, 1 if rows.condition1.iloc[0] == first else -1


def check_agreement_clause(rows, clause):
    agreeing, disagreeing = split_other_branches(rows)
    if not disagreeing:
        return clause == ("; no other branch disagrees" if agreeing else "")
    names = re.fullmatch("; (.*) disagrees?", clause)[1]
    return names == f"{len(disagreeing)} other branches" or parse_branches(names) == disagreeing


@register_check(
    "differences",
    "No difference in <text> between “<text>” and “<text>” is found with <text>«(;.*)?».",
)
def check_absent_difference(subject, names, first, second, basis, clause):
    return all(
        check_finding(rows, "found", 0, basis) and check_agreement_clause(rows, clause or "")
        for rows, _ in iter_differences(subject, names, first, second)
    )


@register_check(
    "differences",
    "The branches with <text> disagree on whether <text> «(?:is|are)» higher in “<text>” than in “<text>”.",
)
def check_mixed_difference(subject, basis, *difference):
    return all(
        check_finding(r, "mixed", s, basis) for r, s in iter_differences(subject, *difference)
    )


@register_check(
    "differences", "<text> «(?:is|are)» higher in “<text>” than in “<text>” with <text>«(;.*)?»."
)
def check_significant_difference(subject, names, first, second, basis, clause):
    return all(
        check_finding(rows, "found", sign, basis) and check_agreement_clause(rows, clause or "")
        for rows, sign in iter_differences(subject, names, first, second)
    )


@register_check(
    "differences",
    "The difference in <text> between “<text>” and “<text>” is borderline with <text>, within Monte Carlo error.",
)
def check_borderline_difference(subject, names, first, second, basis):
    pairs = iter_differences(subject, names, first, second)
    return all(check_finding(rows, "borderline", 0, basis) for rows, _ in pairs)


@register_check(
    "differences",
    "A restriction forces the sign of the difference in <text> between “<text>” and “<text>”: it has no test.",
)
def check_forced_difference(subject, *difference):
    assert subject.results.fitted_model.order
    return all(rows.p.isna().all() for rows, _ in iter_differences(subject, *difference))


@register_check(
    "differences", "There is no verdict on a difference in <text> between “<text>” and “<text>”."
)
def check_undecided_difference(subject, *difference):
    return all("leads" not in set(rows.role) for rows, _ in iter_differences(subject, *difference))


@register_check("differences", "No branch has an estimate of a difference.")
@register_check("verdict", "A restriction forces its value, or no branch has estimates for it.")
def check_empty_table(subject):
    return subject.table.empty


@register_check("differences verdict", "Excluded«( in some cases)?» <text>: <branches>.")
def check_exclusions(subject, is_partial, reason, branches):
    table = subject.table
    role, condition = {
        "because the simulated bias is at least a quarter of the SE": (
            "biased",
            "~(abs(bias) < se / 4)",
        ),
        "because the participants differ": ("heterogeneous", "converged"),
        "because a fit did not converge": ("not converged", "not converged"),
        "for lack of a test": ("untested", "p != p"),
    }[reason]
    if role == "heterogeneous":
        assert (mpt.homogeneity_test(subject.results).p < 0.05).any()
    rows, names = table[table.role == role], parse_branches(branches)
    assert bool(is_partial) == (table.branch.isin(names).sum() > len(rows))
    return set(rows.branch) == names and rows.eval(condition).all()


@register_check("differences verdict", "Run Latent trait (trait)<text>.")
def check_recommendation(subject, advice):
    fits = subject.results.diagnostics.query("covariate == ''")
    fits = fits[fits.branch.isin(PARTIAL_POOLING_BRANCHES)]
    return ("more effort" in advice) == fits.eval(STATE_QUERIES["did not converge"]).any()


def check_subject(subject, name, scope):
    conditions = set(subject.table.condition) or {"all"}
    return name == subject.expression and parse_conditions(scope) == conditions


def get_leading_rows(subject):
    return subject.table[subject.table.leads]


def count_decided_universes(subject):
    axes = subject.results.settings.varied_axes
    return len({tuple(row) for row in get_leading_rows(subject)[axes].to_numpy()})


_SIDES = {"is above 0": 1, "is below 0": -1, "cannot be told from 0": 0}
_SIDE = f"«({'|'.join(_SIDES)})»"


@register_check("verdict", f"The branches with <text> disagree on whether <text><where> {_SIDE}.")
def check_disputed_headline(subject, basis, name, scope, side):
    assert count_decided_universes(subject) == 1
    return check_subject(subject, name, scope) and check_finding(
        subject.table, "mixed", _SIDES[side], basis
    )


@register_check(
    "verdict",
    f"«(?!It )»<text><where> {_SIDE} with <text>«(?:, under every (.*) that was tried)?».",
)
def check_headline(subject, name, scope, side, basis, axes):
    leading, settings = get_leading_rows(subject), subject.results.settings
    for axis in parse_list(axes) if axes else ():
        assert count_decided_universes(subject) == len(settings.universes)
        assert set(leading[axis]) == set(getattr(settings, AXES[axis]))
        assert axis != "prior" or any(
            mpt.BRANCHES[branch].prior_field_names for branch in leading.branch
        )
    return check_subject(subject, name, scope) and check_finding(
        subject.table, "found", _SIDES[side], basis
    )


@register_check("verdict", "<text><where> is borderline with <text>.")
def check_borderline_headline(subject, name, scope, basis):
    return check_subject(subject, name, scope) and check_finding(
        subject.table, "borderline", 0, basis
    )


@register_check("verdict", f"<text><where> {_SIDE} under some choices only.")
def check_mixed_headline(subject, name, scope, side):
    leading = get_leading_rows(subject)
    signs = set(get_signs(leading[~leading.borderline]))
    return check_subject(subject, name, scope) and signs == {0, _SIDES[side]}


@register_check("verdict", "There is no verdict on <text><where>.")
def check_no_verdict(subject, name, scope):
    return check_subject(subject, name, scope) and get_leading_rows(subject).empty


@register_check("verdict", "<text><where> has no test against 0.")
def check_forced_headline(subject, name, scope):
    return check_subject(subject, name, scope) and subject.table.p.isna().all()


@register_check(
    "verdict", "The model and its restrictions allow only values on one side of that value."
)
@register_check(
    "verdict", "Remove the order restriction, or name another null value, as in a / b = 1."
)
@register_check("verdict", "Where a restriction forces its sign, it has no test.")
def check_forced_sign(subject):
    rows = subject.table[subject.table.role == "forced sign"]
    return len(rows) and rows.p.isna().all()


@register_check("verdict", "Its estimate «(?:is|runs from)» <number>«(?: to (.*))?».")
def check_range(subject, minimum, maximum):
    estimates = get_leading_rows(subject).estimate
    return is_rounded(minimum, estimates.min()) and is_rounded(maximum or minimum, estimates.max())


@register_check("verdict", "The verdict rests on <branches>.")
def check_leading_branches(subject, branches):
    return parse_branches(branches) == set(get_leading_rows(subject).branch)


@register_check(
    "verdict",
    "An interval's limit is within two Monte Carlo errors of 0, so the seed can decide the test of <branches>.",
)
def check_borderline_branches(subject, branches):
    rows = get_leading_rows(subject).query("borderline")
    assert (rows[["lower", "upper"]].abs().min(axis=1) < rows.se / 2).all()
    return parse_branches(branches) == set(rows.branch)


@register_check("verdict", "Other branches that «(agree|disagree)»: <branches>.")
def check_other_branches(subject, verb, branches):
    return split_other_branches(subject.table)[verb == "disagree"] == parse_branches(branches)


@register_check("verdict", "The verdict covers <number> of the <number> universes.")
def check_coverage(subject, decided, total):
    return (int(decided), int(total)) == (
        count_decided_universes(subject),
        len(subject.results.settings.universes),
    )


@register_check("verdict", "It is <text>.")
def check_sides(subject, text):
    leading, signs = get_leading_rows(subject), {"above": 1, "below": -1, "compatible with": 0}
    for side, axis, choices in re.findall(
        r"(above|below|compatible with) 0 with the (\w+) (.*?)(?:, and |$)", text
    ):
        names = {BRANCH_NAMES.get(name, name) for name in parse_conditions(choices)}
        assert names == set(leading[axis][get_signs(leading) == signs[side]])
    return {signs[side] for side in re.findall("|".join(signs), text)} == set(get_signs(leading))


@register_check("verdict", "The decisive choice is the <name> “<text>”.")
def check_decisive_choice(subject, axis, choice):
    max_row = subject.choices.loc[subject.choices.flips.idxmax()]
    return max_row.flips > 0 and (max_row.axis, max_row.choice) == (
        axis,
        BRANCH_NAMES.get(choice, choice),
    )


@register_check("verdict", "The <name> moves the estimate most, by <number> on average.")
def check_largest_effect(subject, axis, size):
    max_row = subject.choices.loc[subject.choices.moves.idxmax()]
    return max_row.axis == axis and is_rounded(size, max_row.moves)
