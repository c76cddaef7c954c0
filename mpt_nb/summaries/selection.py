"""Selection and ordering of the rows and branches that summaries and charts present."""

from collections.abc import Iterable

import pandas as pd

from mpt_nb.branches.registry import BRANCHES, Branch
from mpt_nb.results.results import Results
from mpt_nb.results.table_builders import merge_levels_into_names

# For each value of `Branch.pooling`, in display order, the word that precedes "pooling" in text.
POOLING_WORDS = {"complete": "complete", "none": "no", "partial": "partial"}


def sort_by_pooling(branch_names: Iterable[str]) -> list[Branch]:
    """Return the branches in `branch_names`, ordered by `POOLING_WORDS` and then by `BRANCHES`.

    Duplicate and unknown names are ignored.
    """
    requested_names = set(branch_names)
    return [
        branch
        for pooling in POOLING_WORDS
        for branch in BRANCHES.values()
        if branch.name in requested_names and branch.pooling == pooling
    ]


def select_differences(results: Results, kind: str) -> pd.DataFrame:
    """Return the table of differences that `kind` names: "between" or "within".

    Both get the columns of `between`. For "within", `condition1` and `condition2` hold the factor
    with each of the two levels, and `parameter` includes the condition if there are several.
    """
    if kind == "between":
        return merge_levels_into_names(results.between, results.model)
    table = merge_levels_into_names(results.within, results.model)
    if len(results.data.conditions) > 1:
        table = table.assign(parameter=table.parameter + " in " + table.condition)
    return table.assign(
        condition1=table.factor + " " + table.level1,
        condition2=table.factor + " " + table.level2,
    )


def select_individual_estimates(results: Results) -> pd.DataFrame:
    """Return the identified rows of `results.individuals`, with an added column `value`.

    `value` is the posterior median in Bayesian branches, and the estimate in the others.
    """
    table = merge_levels_into_names(results.individuals, results.model).query("identified")
    return table.assign(value=table["median"].fillna(table.estimate))


def select_first_universe(results: Results) -> tuple[Results, str]:
    """Return `results` restricted to the first option of each varied axis, and those options.

    The options are formatted as "axis: option, ...". If no axis other than the branch is varied,
    return `results` itself and an empty string.
    """
    first_options = {
        axis: getattr(results.settings.universes[0], axis) for axis in results.settings.varied_axes
    }
    if not first_options:
        return results, ""
    description = ", ".join(f"{axis}: {option}" for axis, option in first_options.items())
    return results.select(**first_options), description
