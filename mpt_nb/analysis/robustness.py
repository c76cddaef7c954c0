"""The robustness of a contrast across the multiverse, and the influence of each axis on it.

`apply_verdict_rule` selects the leading rows, on which a verdict rests.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mpt_nb.analysis.conclusions import (
    Conclusion,
    Finding,
    describe_basis,
    describe_exclusions,
    draw_conclusion,
    recommend_branch,
)
from mpt_nb.analysis.contrasts import ParsedContrast, contrast
from mpt_nb.branches.registry import BRANCHES, format_branches
from mpt_nb.errors import InputError
from mpt_nb.expressions.syntax_tree import to_source
from mpt_nb.results.results import Results
from mpt_nb.results.verdict_rule import Role
from mpt_nb.stats.terms import Hypothesis
from mpt_nb.utils.arguments import validate_choice
from mpt_nb.utils.formatting import format_conditions, format_list, join_with_conjunction

_MIN_ESTIMATE_CHANGE = 5e-4  # a smaller change rounds to 0.000 and is not reported


@dataclass(frozen=True, repr=False)
class Verdict:
    """The result of `verdict` for one contrast.

    Attributes:
        table: The contrast in each universe. `sign` is 1 or −1 where the test excludes the null
            value, and `leads` marks the rows on which the verdict rests.
        choices: A row per axis, including the branch, from comparisons of universes that differ on
            that axis alone. `moves` is the mean change of the estimate, `flips` the proportion of
            comparisons in which `sign` changes, and `choice` the choice that deviates most.
        decisive: The axis and the choice that change `sign` most often, or None if none does.
        sentences: The verdict as text, starting with the headline.
        finding: "found", "absent", "borderline", "mixed", "opposite", "forced sign" or
            "no verdict".
        null_value: The value against which the contrast is tested.
    """

    table: pd.DataFrame
    choices: pd.DataFrame
    decisive: tuple[str, str] | None
    sentences: list[str]
    finding: str
    null_value: float

    def __repr__(self) -> str:
        return "\n".join(self.sentences)


def verdict(
    results: Results, expression: str, condition: str | None = None, like_for_like: bool = False
) -> Verdict:
    """Decide whether a contrast differs from its null value, and find the most influential choice.

    In each universe, the verdict rests on partial pooling if available. Otherwise it rests on
    per-participant ML if its simulated bias is small, or else on complete pooling if the
    participants are homogeneous. `condition` is required if `expression` has a value in several
    conditions.
    """
    table = _select_condition(contrast(results, expression, like_for_like), condition)
    table = table.assign(leads=table.role == Role.LEADS)
    hypothesis = ParsedContrast(expression, results.model, results.data.between_design).hypothesis
    conclusion = draw_conclusion(list(table.itertuples()), hypothesis.null_value)
    leading_rows, axes = table[table.leads], ["branch", *results.settings.varied_axes]
    influences = pd.DataFrame(
        [
            _measure_axis_influence(leading_rows, axis, axes)
            for axis in axes
            if leading_rows[axis].nunique() > 1
        ],
        columns=["axis", "moves", "flips", "choice"],
    ).sort_values(["flips", "moves"], ascending=False, kind="stable", ignore_index=True)
    has_conflict = conclusion.finding in (Finding.MIXED, Finding.OPPOSITE)
    decisive = None
    if has_conflict and (influences["flips"] > 0).any():
        decisive = influences["axis"][0], influences["choice"][0]

    universe_count = len(results.settings.universes)
    decided_count = len(set(map(tuple, leading_rows[axes[1:]].to_numpy())))
    varied_axes = _find_varied_axes(leading_rows, axes) if decided_count == universe_count else []
    sentences = [
        _write_headline(hypothesis, conclusion, varied_axes, decided_count, list(table.condition))
    ]
    if decided_count:
        sentences += _describe_leading_rows(leading_rows, conclusion, hypothesis, axes)
    if decisive:
        sentences.append(f"The decisive choice is the {decisive[0]} {_format_choice(*decisive)}.")
    if len(influences) and influences["moves"].max() > _MIN_ESTIMATE_CHANGE:
        axis, mean_change = influences.loc[influences["moves"].idxmax(), ["axis", "moves"]]
        sentences.append(f"The {axis} moves the estimate most, by {mean_change:.3f} on average.")
    if 0 < decided_count < universe_count:
        sentences.append(f"The verdict covers {decided_count} of the {universe_count} universes.")
    sentences += _describe_other_rows(table, conclusion, results)
    return Verdict(
        table=table,
        choices=influences,
        decisive=decisive,
        sentences=sentences,
        finding=conclusion.finding.value,
        null_value=hypothesis.null_value,
    )


def _select_condition(table: pd.DataFrame, condition: str | None) -> pd.DataFrame:
    """Return the rows of `condition`, which can be None only if `table` has a single condition."""
    conditions = list(table.condition.unique())
    if condition is None and len(conditions) > 1:
        raise InputError(
            "`condition` is required, since the contrast has a value in each of "
            f"{format_list(conditions)}."
        )
    if condition is not None and conditions:
        validate_choice("condition", str(condition), conditions)
        return table[table.condition == str(condition)].reset_index(drop=True)
    return table


def _measure_axis_influence(
    table: pd.DataFrame, axis: str, axes: list[str]
) -> tuple[str, float, float, str]:
    """Return the row of `Verdict.choices` for `axis`, from the rows that differ on `axis` alone.

    Each kind of pooling has the same weight in the means.
    """
    group_keys = [table[other] for other in axes if other != axis] or [np.zeros(len(table))]
    groups = table.groupby(group_keys, sort=False)
    estimates, signs = groups["estimate"], groups["sign"]
    # With two choices the first is the baseline, so the deviation is attributed to the second.
    baseline = "first" if table[axis].nunique() == 2 else "median"
    rows = table.assign(
        moves=estimates.transform("max") - estimates.transform("min"),
        flips=signs.transform("nunique") > 1,
        pooling=table["branch"].map(lambda name: BRANCHES[name].pooling),
        estimate_deviation=(table["estimate"] - estimates.transform(baseline)).abs(),
        sign_deviation=(table["sign"] - signs.transform(baseline)).abs(),
    )[estimates.transform("size") > 1]
    means = rows.groupby("pooling")[["moves", "flips"]].mean().mean().fillna(0)
    deviation_columns = ["sign_deviation", "estimate_deviation"]
    ranked_choices = (
        rows.groupby(axis, sort=False)[deviation_columns]
        .mean()
        .sort_values(deviation_columns, kind="stable")
        .index
    )
    outlying_choice = str(ranked_choices[-1]) if len(ranked_choices) else ""
    return axis, float(means["moves"]), float(means["flips"]), outlying_choice


def _find_varied_axes(leading_rows: pd.DataFrame, axes: list[str]) -> list[str]:
    """Return the axes, other than the branch, whose choices gave different estimates.

    A choice can leave a fit unchanged: for example, an ML fit does not depend on the prior.
    """
    return [
        axis
        for axis in axes[1:]
        if leading_rows.groupby([a for a in axes if a != axis]).estimate.nunique().max() > 1
    ]


def _write_headline(
    hypothesis: Hypothesis,
    conclusion: Conclusion,
    varied_axes: list[str],
    decided_count: int,
    conditions: list[str],
) -> str:
    """Return the first sentence. `decided_count` is the number of universes with a verdict."""
    subject = to_source(hypothesis.expression) + format_conditions(conditions or ["all"])
    null_value = f"{hypothesis.null_value:g}"
    basis = describe_basis(conclusion.leading)
    claim = f"{subject} is {_format_side(conclusion.sign, hypothesis)}"
    if hypothesis.direction:
        side = _format_side(hypothesis.direction, hypothesis)
        absence = f"{subject} is not found to be {side}"
    else:
        absence = f"{subject} cannot be told from {null_value}"
    side_question = f"The sign of {subject}"
    if hypothesis.null_value:
        side_question = f"Whether {subject} is above or below {null_value}"
    scope = (
        f", under every {join_with_conjunction(varied_axes)} that was tried" if varied_axes else ""
    )
    return {
        Finding.FOUND: f"{claim} {basis}{scope}.",
        Finding.ABSENT: f"{absence} {basis}{scope}.",
        Finding.BORDERLINE: f"{subject} is borderline {basis}.",
        Finding.MIXED: f"{claim} under some choices only."
        if decided_count > 1
        else f"The branches {basis} disagree on whether {claim}.",
        Finding.OPPOSITE: f"{side_question} depends on what is chosen.",
        Finding.FORCED_SIGN: f"{subject} has no test against {null_value}.",
        Finding.NO_VERDICT: f"There is no verdict on {subject}.",
    }[conclusion.finding]


def _describe_leading_rows(
    leading_rows: pd.DataFrame, conclusion: Conclusion, hypothesis: Hypothesis, axes: list[str]
) -> Iterator[str]:
    minimum, maximum = f"{leading_rows.estimate.min():.3f}", f"{leading_rows.estimate.max():.3f}"
    range_text = f"is {minimum}" if minimum == maximum else f"runs from {minimum} to {maximum}"
    yield f"Its estimate {range_text}."
    test_note = ", with a one-sided test" if hypothesis.direction else ""
    yield f"The verdict rests on {format_branches(conclusion.leading)}{test_note}."
    if leading_rows.borderline.any():
        borderline_branches = format_branches(leading_rows.branch[leading_rows.borderline])
        yield (
            f"An interval's limit is within two Monte Carlo errors of {hypothesis.null_value:g}, "
            f"so the seed can decide the test of {borderline_branches}."
        )
    if conclusion.finding in (Finding.MIXED, Finding.OPPOSITE):
        yield f"It is {_describe_sides(leading_rows, hypothesis, [*axes[1:], 'branch'])}."


def _describe_other_rows(
    table: pd.DataFrame, conclusion: Conclusion, results: Results
) -> Iterator[str]:
    if conclusion.agreeing:
        yield f"Other branches that agree: {format_branches(conclusion.agreeing)}."
    if conclusion.disagreeing:
        yield f"Other branches that disagree: {format_branches(conclusion.disagreeing)}."
    yield from describe_exclusions(list(table.itertuples()))
    if conclusion.finding == Finding.FORCED_SIGN:
        yield "The model and its restrictions allow only values on one side of that value."
        yield "Remove the order restriction, or name another null value, as in a / b = 1."
    elif (table.role == Role.FORCED_SIGN).any():
        yield "Where a restriction forces its sign, it has no test."
    if table.empty:
        yield "A restriction forces its value, or no branch has estimates for it."
    elif conclusion.finding == Finding.NO_VERDICT:
        yield recommend_branch(results)


def _describe_sides(rows: pd.DataFrame, hypothesis: Hypothesis, axes: Sequence[str]) -> str:
    """List the signs in `rows` and, if a single axis determines the sign, its choices for each."""
    signs = [sign for sign in (1, -1, 0) if (rows.sign == sign).any()]
    for axis in axes:
        if (rows.groupby(axis).sign.nunique() == 1).all():
            labels = {
                sign: [_format_choice(axis, choice) for choice in rows[axis][rows.sign == sign]]
                for sign in signs
            }
            return ", and ".join(
                f"{_format_side(sign, hypothesis)} with the {axis} "
                f"{join_with_conjunction(labels[sign], 'or')}"
                for sign in signs
            )
    sides = join_with_conjunction([_format_side(sign, hypothesis) for sign in signs], "or")
    return f"{sides}, depending on several choices together"


def _format_side(sign: int, hypothesis: Hypothesis) -> str:
    relation = {1: "above", -1: "below", 0: "compatible with"}[sign]
    return f"{relation} {hypothesis.null_value:g}"


def _format_choice(axis: str, choice: str) -> str:
    return f"“{BRANCHES[choice].label if axis == 'branch' else choice}”"
