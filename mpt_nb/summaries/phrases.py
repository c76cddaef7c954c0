"""Phrases that name branches, fits, universes and estimands in summaries and the methods text."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import pandas as pd

from mpt_nb.branches.registry import BRANCHES, format_branches
from mpt_nb.results.settings import AXES
from mpt_nb.utils.formatting import format_conditions, join_with_conjunction


def get_branch_label(branch: str) -> str:
    """Return the display label of `branch`, or `branch` itself if it is not in `BRANCHES`."""
    return BRANCHES[branch].label if branch in BRANCHES else branch


def format_fits(rows: pd.DataFrame, max_conditions: int = 4) -> str:
    """Return a phrase that names exactly the (branch, condition) pairs in `rows`.

    Branches with the same conditions form one clause, which lists up to `max_conditions`.
    """
    branches_by_conditions: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for branch, conditions in rows.groupby("branch", sort=False).condition:
        branches_by_conditions[tuple(conditions.unique())].append(str(branch))
    return "; ".join(
        format_branches(branches) + format_conditions(conditions, max_conditions)
        for conditions, branches in branches_by_conditions.items()
    )


def format_universe(row: Any) -> str:
    """Return a phrase such as " with the prior “default”" for a row of `DataFrame.itertuples`.

    Return "" if `row` has no column in `AXES`.
    """
    choices = [f"the {axis} “{getattr(row, axis)}”" for axis in AXES if hasattr(row, axis)]
    return f" with {join_with_conjunction(choices)}" if choices else ""


def format_estimands(rows: Iterable[Any], max_count: int = 4) -> str:
    """Return a phrase that lists the `parameter` and `condition` of up to `max_count` `rows`."""
    names = (row.parameter + format_conditions([row.condition]) for row in rows)
    return join_with_conjunction(names, max_count=max_count)


def describe_unconverged(table: pd.DataFrame) -> list[str]:
    """Return a sentence on excluded fits, or an empty list if every row of `table` converged."""
    return [] if table.converged.all() else ["Fits that did not converge are left out of this."]
