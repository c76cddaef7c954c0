"""Checks of the sentences about diagnostics."""

from summaries.sentence_checks.registry import (
    STATE_QUERIES,
    get_fits,
    is_rounded,
    parse_branches,
    parse_fits,
    parse_list,
    register_check,
    select_universe,
)

from mpt_nb.results.settings import AXES


@register_check("diagnostics", "No branch has run.")
def check_no_run(subject):
    return subject.table.empty


@register_check("diagnostics", r"«(?:The fit|All (\d+) fits)(?: of (.*))?» converged.")
def check_all_converged(subject, count, branch):
    assert not branch or parse_branches(branch) == set(subject.table.branch)
    return subject.table.converged.sum() == len(subject.table) == int(count or 1)


@register_check("diagnostics", r"Of <number> «fits?(?: of (.*?))?, (\d.*)».")
def check_state_counts(subject, total, branch, text):
    assert not branch or parse_branches(branch) == set(subject.table.branch)
    counts = [part.split(" ", 1) for part in parse_list(text)]
    assert all(
        subject.table.eval(STATE_QUERIES[state]).sum() == int(count) for count, state in counts
    )
    return sum(int(count) for count, _ in counts) == len(subject.table) == int(total)


@register_check("diagnostics", "Divergent transitions: <number> in all, for <fits>.")
def check_divergences(subject, count, fits):
    rows = subject.table.query("divergences > 0")
    return is_rounded(count, rows.divergences.sum()) and get_fits(rows) == parse_fits(fits)


@register_check("diagnostics", "The table of diagnostics has <number> more messages.")
def check_omitted_messages(subject, count):
    rows = subject.table.query("converged and message != ''")
    return len(rows.drop_duplicates(["message", *set(AXES) & set(rows)])) == int(count) + 3


@register_check(
    "diagnostics",
    r"«(?:In the universe(.*?): )?»<fits>«(?: (did not converge|failed|could not run))?(?:: (.*)|\.)»",
)
def check_message(subject, universe, fits, state, message):
    rows = select_universe(subject.table.query(STATE_QUERIES[state or "converged"]), universe or "")
    return get_fits(rows[rows.message == (message or "")]) == parse_fits(fits)
