"""Summaries of goodness of fit. Each is a list of sentences, with the headline first."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
import pandas as pd

from mpt_nb.branches.registry import BRANCHES, format_branches
from mpt_nb.results.results import Results
from mpt_nb.results.settings import AXES
from mpt_nb.summaries.phrases import describe_unconverged, format_fits, format_universe
from mpt_nb.summaries.selection import POOLING_WORDS
from mpt_nb.utils.formatting import format_conditions, format_count, join_with_conjunction
from mpt_nb.utils.number_format import format_alpha, format_statistic_name

_MAX_LISTED_DATA_SETS = 4
_MAX_PARETO_K = 0.7  # above it, PSIS-LOO is unreliable (Vehtari, Gelman & Gabry, 2017)


def summarize_fit(results: Results) -> list[str]:
    """Return sentences on the kinds of pooling under which a reliable test rejects the model.

    `results` must have one universe.
    """
    table, level = results.fit.query("converged"), results.settings.level
    all_tests = _drop_replaced_tests(table).dropna(subset="p")
    tests = all_tests[all_tests.reliable]
    tests = tests.assign(pooling=[BRANCHES[name].pooling for name in tests.branch])
    rejections = tests[tests.p < 1 - level]
    unrejected_poolings = set(tests.pooling) - set(rejections.pooling)
    unrejected_phrase = _format_poolings(unrejected_poolings, "or")
    if tests.empty:
        sentences = ["No branch gives a p that can judge the fit."]
    elif rejections.empty:
        sentences = [f"No test finds a misfit at α = {format_alpha(level)} {unrejected_phrase}."]
    else:
        rejected_phrase = _format_poolings(rejections.pooling, "and")
        suffix = f", but not {unrejected_phrase}" if unrejected_poolings else ""
        sentences = [
            f"A test finds a misfit at α = {format_alpha(level)} {rejected_phrase}{suffix}."
        ]
        sentences += (
            f"{format_statistic_name(str(statistic))} rejects for {format_fits(rows)}."
            for statistic, rows in rejections.groupby("statistic")
        )
    if (table.df == 0).any():
        sentences.append("With no degrees of freedom left, G² has no χ² p.")
    sentences += (
        f"Not counted: {format_fits(rows)}. {note}"
        for note, rows in all_tests[~all_tests.reliable].groupby("note")
    )
    return sentences + describe_unconverged(results.fit)


def summarize_frequencies(results: Results) -> list[str]:
    """Return sentences on the largest absolute residual (observed minus predicted count)."""
    table = results.frequencies.query("converged")
    if table.empty:
        return ["No converged branch has predictions."]
    [row] = table.loc[[(table.predicted - table.observed).abs().idxmax()]].itertuples()
    return [
        f"The largest miss is in {row.category}{format_conditions([row.condition])}: "
        f"{row.observed:,} observed, where {format_branches([row.branch])} predicts "
        f"{row.predicted:,.0f}.",
        *describe_unconverged(results.frequencies),
    ]


def summarize_homogeneity(table: pd.DataFrame, level: float) -> list[str]:
    """Return sentences on the conditions with p < 1 - `level`.

    The input is one universe's `homogeneity_test` table.
    """
    tests = table.dropna(subset="p")
    if tests.empty:
        return ["Homogeneity takes a finished fit of two participants or more."]
    if len(heterogeneous_conditions := tests.condition[tests.p < 1 - level]):
        return [
            f"People differ by more than chance{format_conditions(heterogeneous_conditions)}.",
            "Complete pooling is then overconfident.",
        ]
    return [f"The test finds no differences between people{format_conditions(tests.condition)}."]


def summarize_information_criteria(table: pd.DataFrame) -> list[str]:
    """Return sentences on the lowest `looic` per `data_set` of an `information_criteria` table."""
    converged_rows = table[table.converged]
    comparable_rows = converged_rows[converged_rows.duplicated("data_set", keep=False)]
    best_rows = comparable_rows.loc[comparable_rows.groupby("data_set").looic.idxmin()]
    if best_rows.empty:
        sentences = ["No two converged fits have the same data, so there is nothing to compare."]
    else:
        sentences = ["Lower is better, and only rows with the same data_set can be compared."]
    sentences += (
        f"In data set {row.data_set} ({format_count(row.n, 'participant')}"
        f"{format_conditions([row.condition])}), the lowest looic is that of "
        f"{format_branches([row.branch])}{format_universe(row)}."
        for row in best_rows.head(_MAX_LISTED_DATA_SETS).itertuples()
    )
    if unreliable_count := int((converged_rows.pareto_k > _MAX_PARETO_K).sum()):
        sentences.append(
            f"A Pareto k above .7 makes LOO unreliable in {format_count(unreliable_count, 'row')}."
        )
    return sentences + describe_unconverged(table)


def summarize_predictive_checks(table: pd.DataFrame, level: float) -> list[str]:
    """Return sentences on the checks with p < 1 - `level` in a `predictive_checks` table."""
    checks = table[table.converged]
    if checks.empty:
        return ["No hierarchical branch has converged."]
    rejections = checks[checks.p < 1 - level]
    scope = " in at least one universe" if set(AXES) & set(table) else ""
    return [
        f"Of {len(checks)} checks, {len(rejections)} find a misfit at α = {format_alpha(level)}.",
        *(
            f"{statistic} rejects{scope} for {format_fits(rows)}."
            for statistic, rows in rejections.groupby("statistic")
        ),
        "T1 replicates these very people, and T1_new draws new ones from the population.",
        *describe_unconverged(table),
    ]


def _drop_replaced_tests(table: pd.DataFrame) -> pd.DataFrame:
    """Drop each test for which a more accurate test of the same G² exists in the same condition."""
    keys = list(zip(table.branch, table.condition, strict=True))
    replaced_keys = {(BRANCHES[name].replaces_fit_test_of, condition) for name, condition in keys}
    return table[np.array([key not in replaced_keys for key in keys], dtype=bool)]


def _format_poolings(poolings: Iterable[str], conjunction: Literal["and", "or"]) -> str:
    """Return a phrase such as "with complete pooling and without pooling"."""
    unique_poolings = set(poolings)
    if unique_poolings == set(POOLING_WORDS):
        return f"under {'every' if conjunction == 'and' else 'any'} kind of pooling"
    # "A misfit with no pooling" could be read as "never a misfit".
    phrases = (
        "without pooling" if pooling == "none" else f"with {word} pooling"
        for pooling, word in POOLING_WORDS.items()
        if pooling in unique_poolings
    )
    return join_with_conjunction(phrases, conjunction)
