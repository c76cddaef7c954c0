"""Summaries of the group estimates. Each is a list of sentences, with the headline first."""

import pandas as pd

from mpt_nb.branches.registry import POPULATION_MEDIAN, format_branches
from mpt_nb.results.results import Results
from mpt_nb.results.table_builders import merge_levels_into_names
from mpt_nb.summaries.phrases import describe_unconverged
from mpt_nb.utils.formatting import format_conditions, join_with_conjunction
from mpt_nb.utils.number_format import format_decimal

_AGREEMENT_TOLERANCE = 0.03  # branches agree if the range of their estimates is below it
_MAX_LISTED_CONDITIONS = 12


def summarize_estimates(results: Results, like_for_like: bool = False) -> list[str]:
    """Return sentences on the parameter that varies most across branches, and those that agree.

    `results` must have one universe. With `like_for_like`, use `results.population_means` in place
    of `results.estimates`.
    """
    table = merge_levels_into_names(
        results.population_means if like_for_like else results.estimates, results.model
    )
    usable_rows = table[table.converged].dropna(subset="estimate")
    if usable_rows.empty:
        return ["No branch has a converged estimate."]
    if usable_rows.branch.nunique() == 1:
        label = format_branches(usable_rows.branch)
        sentences = [f"Only {label} has converged estimates, so there is nothing to compare."]
    else:
        sentences = _describe_ranges(usable_rows, set(table.parameter), results)
    median_count = (usable_rows.estimand == POPULATION_MEDIAN).sum()
    if 0 < median_count < len(usable_rows):
        sentences.append(
            "The latent-trait branches estimate medians: “like for like” has their means."
        )
    return sentences + describe_unconverged(table)


def summarize_classes(results: Results) -> list[str]:
    """Return sentences on the selected number of latent classes in each condition."""
    selected_rows = results.class_numbers.query("chosen")
    class_counts = join_with_conjunction(
        (f"{row.classes} in {row.condition}" for row in selected_rows.itertuples()),
        max_count=_MAX_LISTED_CONDITIONS,
    )
    if list(selected_rows.condition) == ["all"]:
        class_counts = str(selected_rows.classes.iloc[0])
    return [f"The number of classes is {class_counts}."]


def _describe_ranges(rows: pd.DataFrame, all_parameters: set[str], results: Results) -> list[str]:
    """Describe the range of `rows.estimate` across branches, per condition and parameter."""
    comparable_rows = rows[rows.duplicated(["condition", "parameter"], keep=False)]
    if comparable_rows.empty:
        return ["No two branches have a converged estimate of the same thing."]
    grouped_estimates = comparable_rows.groupby(["condition", "parameter"], sort=False).estimate
    ranges = grouped_estimates.max() - grouped_estimates.min()
    max_ranges = ranges.groupby(level="parameter", sort=False).max()
    agreement_sentences = []
    if parameters := list(max_ranges.index[max_ranges < _AGREEMENT_TOLERANCE]):
        names = (
            "every parameter"
            if set(parameters) == all_parameters
            else join_with_conjunction(parameters)
        )
        agreement_sentences.append(
            f"The branches agree on {names} to within {format_decimal(_AGREEMENT_TOLERANCE)}."
        )
    if ranges.max() < _AGREEMENT_TOLERANCE:
        return agreement_sentences
    max_range_rows = comparable_rows[grouped_estimates.ngroup() == ranges.argmax()]
    sorted_rows = max_range_rows.sort_values("estimate", kind="stable")
    min_row, max_row = sorted_rows.iloc[0], sorted_rows.iloc[-1]
    return [
        f"The branches differ most on {min_row.parameter}{format_conditions([min_row.condition])}, "
        f"which runs from {format_decimal(min_row.estimate)} to "
        f"{format_decimal(max_row.estimate)}.",
        f"Lowest: {_describe_source(min_row, results)}. "
        f"Highest: {_describe_source(max_row, results)}.",
        *agreement_sentences,
    ]


def _describe_source(row: pd.Series, results: Results) -> str:
    """Return the branch label of `row`, with its participant count if the branch omitted any."""
    [excluded_mask] = results.excluded.values()
    participant_count = int((results.data.get_condition_mask(row.condition) & ~excluded_mask).sum())
    label = format_branches([row.branch])
    if row.n < participant_count:
        return f"{label}, from {row.n} of {participant_count} participants"
    return label
