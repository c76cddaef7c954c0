"""The conclusion that follows from the rows of one contrast, and phrases that describe it."""

from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from mpt_nb.branches.registry import (
    BRANCHES,
    PARTIAL_POOLING_PRIORITY,
    PER_PARTICIPANT_ML_PRIORITY,
    POOLED_ML_BRANCH,
    REFERENCE_BRANCH,
    format_branches,
)
from mpt_nb.results.results import Results
from mpt_nb.results.verdict_rule import Role
from mpt_nb.utils.formatting import join_with_conjunction


class Finding(StrEnum):
    """The joint result of the tests in the leading rows, in the order that summaries use."""

    FOUND = "found"  # all tests exclude the null value, on the same side
    BORDERLINE = "borderline"  # Monte Carlo error can decide between found and absent
    MIXED = "mixed"  # only some tests exclude the null value, on the same side
    OPPOSITE = "opposite"  # tests exclude the null value on both sides
    ABSENT = "absent"  # no test excludes the null value
    FORCED_SIGN = "forced sign"
    NO_VERDICT = "no verdict"


class Conclusion(NamedTuple):
    """The finding on one contrast, and the branches that support it.

    Attributes:
        sign: The side of the null value that `finding` refers to: 1, −1, or 0 for neither.
        leading: The names of the branches on which `finding` rests.
        agreeing, disagreeing: The names of the other branches with a test. Both are empty unless
            `finding` is "found" or "absent".
    """

    finding: Finding
    sign: int
    leading: tuple[str, ...]
    agreeing: tuple[str, ...] = ()
    disagreeing: tuple[str, ...] = ()


_TESTED_ROLES = (Role.SECONDARY, Role.BIASED, Role.SELECTED, Role.HETEROGENEOUS)
_EXCLUSION_REASONS = {
    Role.BIASED: "because the simulated bias is at least a quarter of the SE",
    Role.SELECTED: "because max_interval_width biases the means",
    Role.HETEROGENEOUS: "because the participants differ",
    Role.NOT_CONVERGED: "because a fit did not converge",
    Role.UNTESTED: "for lack of a test",
}


def draw_conclusion(rows: Sequence[Any], null_value: float = 0.0) -> Conclusion:
    """Return the conclusion from the `rows` of a table of contrasts, which are named tuples."""
    leading_rows = [row for row in rows if row.role == Role.LEADS]
    leading_branches = tuple(dict.fromkeys(row.branch for row in leading_rows))
    if not leading_rows:
        is_forced = bool(rows) and all(row.role == Role.FORCED_SIGN for row in rows)
        return Conclusion(Finding.FORCED_SIGN if is_forced else Finding.NO_VERDICT, 0, ())
    signs = {row.sign for row in leading_rows if not row.borderline}
    borderline_signs = {
        1 if row.estimate > null_value else -1 for row in leading_rows if row.borderline
    }
    if {-1, 1} <= signs:
        return Conclusion(Finding.OPPOSITE, 0, leading_branches)
    if len(signs) > 1:
        return Conclusion(Finding.MIXED, sum(signs), leading_branches)
    if borderline_signs:
        return Conclusion(Finding.BORDERLINE, sum(borderline_signs | signs), leading_branches)
    [sign] = signs
    other_rows = [
        row for row in rows if row.role in _TESTED_ROLES and row.branch not in leading_branches
    ]
    disagreeing = dict.fromkeys(
        row.branch for row in other_rows if row.sign != sign and not row.borderline
    )
    not_agreeing = {*disagreeing, *(row.branch for row in other_rows if row.borderline)}
    agreeing = dict.fromkeys(row.branch for row in other_rows if row.branch not in not_agreeing)
    return Conclusion(
        finding=Finding.FOUND if sign else Finding.ABSENT,
        sign=sign,
        leading=leading_branches,
        agreeing=tuple(agreeing),
        disagreeing=tuple(disagreeing),
    )


def describe_basis(leading_branches: Iterable[str]) -> str:
    """Return a phrase such as "with partial pooling" for `leading_branches`."""
    method_by_priority = {
        PARTIAL_POOLING_PRIORITY: "partial pooling",
        PER_PARTICIPANT_ML_PRIORITY: "ML per person",
    }
    branches = sorted(
        (BRANCHES[name] for name in leading_branches), key=lambda branch: branch.verdict_priority
    )
    method_names = (
        method_by_priority.get(branch.verdict_priority)
        or ("complete pooling" if branch.pooling == "complete" else branch.label)
        for branch in branches
    )
    return f"with {join_with_conjunction(method_names)}"


def describe_exclusions(rows: Sequence[Any]) -> Iterator[str]:
    """Yield a sentence for each reason for which some of `rows` do not qualify to lead."""
    for role, reason in _EXCLUSION_REASONS.items():
        if names := {row.branch for row in rows if row.role == role}:
            is_partial = any(row.branch in names and row.role != role for row in rows)
            qualifier = " in some cases" if is_partial else ""
            yield f"Excluded{qualifier} {reason}: {format_branches(names)}."


def recommend_branch(results: Results) -> str:
    """Return a sentence on which branch to run if no branch of `results` gives a verdict."""
    outcomes = {job: outcome for job, outcome in results.outcomes.items() if job.covariate is None}
    partial_pooling_fits = [
        outcome.fit
        for job, outcome in outcomes.items()
        if job.branch.verdict_priority == PARTIAL_POOLING_PRIORITY and outcome.fit
    ]
    advice = _format_run_advice(REFERENCE_BRANCH)
    if any(job.group.has_trees_per_condition and len(job.group.conditions) > 1 for job in outcomes):
        return f"{advice}, without the restriction that joins conditions."
    if any(not fit.converged for fit in partial_pooling_fits):
        return f"{advice} with more effort or with narrower priors."
    if any(
        len(job.participant_indices) < BRANCHES[REFERENCE_BRANCH].min_participants
        for job in outcomes
    ):
        pooled_advice = _format_run_advice(POOLED_ML_BRANCH)
        return f"{pooled_advice}, since partial pooling takes two participants."
    return f"{advice}, which allows for differences between participants."


def _format_run_advice(branch_name: str) -> str:
    return f"Run {BRANCHES[branch_name].label} ({branch_name})"
