"""Summaries of the differences between conditions or levels.

Each is a list of sentences about one universe, with the headline first.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from mpt_nb.analysis.conclusions import (
    Conclusion,
    Finding,
    describe_basis,
    describe_exclusions,
    draw_conclusion,
    recommend_branch,
)
from mpt_nb.branches.registry import format_branches
from mpt_nb.results.results import Results
from mpt_nb.summaries.selection import select_differences
from mpt_nb.utils.formatting import join_with_conjunction
from mpt_nb.utils.number_format import format_percent

_MAX_SENTENCES = 8  # above it, the summary reports only the number of each finding
_MAX_NAMED_BRANCHES = 2
_MAX_NAMED_PARAMETERS = 12
_COUNT_LABELS = {
    Finding.BORDERLINE: "borderline",
    Finding.MIXED: "a difference in some leading branches only",
    Finding.OPPOSITE: "opposite differences",
    Finding.ABSENT: "no difference found",
    Finding.FORCED_SIGN: "sign forced by a restriction",
    Finding.NO_VERDICT: "no verdict",
}


class DifferenceVerdict(NamedTuple):
    """The conclusion on `parameter` in `condition1` minus `parameter` in `condition2`."""

    parameter: str
    condition1: str
    condition2: str
    conclusion: Conclusion


def summarize_between(results: Results) -> list[str]:
    """Return sentences on the verdict on each difference between two conditions."""
    if len(results.data.conditions) < 2:
        return [
            "The data have one condition, so there is nothing to compare.",
            "To compare groups, name the column that holds the condition.",
        ]
    return _summarize_differences(select_differences(results, "between"), results)


def summarize_within(results: Results) -> list[str]:
    """Return sentences on the verdict for each pair of levels of a within-subject factor."""
    if not results.model.factors:
        return ["The model has no within-subject factor, so there are no levels to compare."]
    return _summarize_differences(select_differences(results, "within"), results)


def collect_verdicts(table: pd.DataFrame) -> list[DifferenceVerdict]:
    """Return a verdict per parameter and pair of conditions in a `select_differences` table."""
    by_difference: dict[tuple[str, str, str], list[Any]] = defaultdict(list)
    for row in table.itertuples():
        by_difference[row.parameter, row.condition1, row.condition2].append(row)
    return [DifferenceVerdict(*key, draw_conclusion(rows)) for key, rows in by_difference.items()]


def describe_difference(verdicts: Sequence[DifferenceVerdict]) -> str:
    """Return one sentence for `verdicts` that differ only in their parameter."""
    _, condition1, condition2, conclusion = verdicts[0]
    names = join_with_conjunction(
        (verdict.parameter for verdict in verdicts), max_count=_MAX_NAMED_PARAMETERS
    )
    first, second = f"“{condition1}”", f"“{condition2}”"
    higher, lower = (first, second) if conclusion.sign > 0 else (second, first)
    claim = f"{names} {'is' if len(verdicts) == 1 else 'are'} higher in {higher} than in {lower}"
    difference = f"difference in {names} between {first} and {second}"
    basis = describe_basis(conclusion.leading)
    return {
        Finding.FOUND: f"{claim} {basis}{_describe_agreement(conclusion)}.",
        Finding.ABSENT: f"No {difference} is found {basis}{_describe_agreement(conclusion)}.",
        Finding.BORDERLINE: f"The {difference} is borderline {basis}, within Monte Carlo error.",
        Finding.MIXED: f"The branches {basis} disagree on whether {claim}.",
        Finding.OPPOSITE: f"The branches {basis} disagree on the sign of the {difference}.",
        Finding.FORCED_SIGN: f"A restriction forces the sign of the {difference}: it has no test.",
        Finding.NO_VERDICT: f"There is no verdict on a {difference}.",
    }[conclusion.finding]


def _summarize_differences(table: pd.DataFrame, results: Results) -> list[str]:
    verdicts = collect_verdicts(table)
    if not verdicts:
        return ["No branch has an estimate of a difference."]
    # Verdicts whose sentences differ only in the parameter are merged into one sentence.
    groups = defaultdict(list)
    for verdict in sorted(verdicts, key=lambda v: list(Finding).index(v.conclusion.finding)):
        groups[describe_difference([verdict._replace(parameter="")])].append(verdict)
    if len(groups) <= _MAX_SENTENCES:
        sentences = [describe_difference(group) for group in groups.values()]
    else:
        sentences = _describe_finding_counts(verdicts, results.settings.level)
    sentences += describe_exclusions(list(table.itertuples()))
    if any(verdict.conclusion.finding == Finding.NO_VERDICT for verdict in verdicts):
        sentences.append(recommend_branch(results))
    return sentences


def _describe_finding_counts(verdicts: Sequence[DifferenceVerdict], level: float) -> list[str]:
    counts = Counter(verdict.conclusion.finding for verdict in verdicts)
    leading_branches = [name for verdict in verdicts for name in verdict.conclusion.leading]
    basis = f" {describe_basis(leading_branches)}" if leading_branches else ""
    sentences = [
        f"Of {len(verdicts)} comparisons, a difference is found in {counts[Finding.FOUND]}{basis}."
    ]
    if phrases := [f"{label}: {counts[f]}" for f, label in _COUNT_LABELS.items() if counts[f]]:
        sentences.append(f"The others are as follows: {'; '.join(phrases)}.")
    return [
        *sentences,
        f"The {format_percent(level)} intervals are not corrected for their number.",
    ]


def _describe_agreement(conclusion: Conclusion) -> str:
    """Return a clause on the non-leading branches that disagree, or "" if none has a test."""
    count = len(conclusion.disagreeing)
    if count > _MAX_NAMED_BRANCHES:
        return f"; {count} other branches disagree"
    if count:
        return f"; {format_branches(conclusion.disagreeing)} disagree{'s' if count == 1 else ''}"
    return "; no other branch disagrees" if conclusion.agreeing else ""
