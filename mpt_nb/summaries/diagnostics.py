"""The summary of the status, convergence and messages of each fit."""

from collections import Counter
from collections.abc import Iterator

import pandas as pd

from mpt_nb.branches.registry import format_branches
from mpt_nb.results.results import Results
from mpt_nb.results.settings import AXES
from mpt_nb.summaries.phrases import format_fits, format_universe
from mpt_nb.utils.formatting import format_count, join_with_conjunction

_MAX_NOTES = 4  # sentences on the messages of converged fits
# A fit's state is its status, or "unconverged" if it is done and has not converged.
_STATE_PHRASES = {
    "done": "converged",
    "unconverged": "did not converge",
    "failed": "failed",
    "skipped": "could not run",
    "cancelled": "had not finished",
}


def summarize_diagnostics(results: Results, branch: str | None = None) -> list[str]:
    """Return sentences with the number of fits in each state, the divergences and the messages.

    Every message of an unconverged, failed or skipped fit is included, and up to `_MAX_NOTES` of
    the others. With `branch`, cover only that branch, without the joint models of covariates.
    """
    table = results.diagnostics
    if branch is not None:
        table = table[(table.branch == branch) & (table.covariate == "")]
    if table.empty:
        return ["No branch has run."]
    table = table.assign(
        state=table.status.where((table.status != "done") | table.converged, "unconverged")
    )
    sentences = [_describe_state_counts(table.state, branch)]
    if len(divergent_rows := table[table.divergences > 0]):
        sentences.append(
            f"Divergent transitions: {divergent_rows.divergences.sum():,.0f} in all, for "
            f"{format_fits(divergent_rows)}."
        )
    sentences += _iter_messages(table[table.state.isin(["unconverged", "failed", "skipped"])])
    # The chart already counts unidentified estimates, so messages about them come last.
    note_rows = table[(table.state == "done") & (table.message != "")].sort_values(
        "unidentified", key=lambda counts: counts.fillna(0) > 0, kind="stable"
    )
    notes = list(_iter_messages(note_rows))
    if len(notes) > _MAX_NOTES:
        omitted_count = len(notes) - _MAX_NOTES + 1
        notes[-omitted_count:] = [f"The table of diagnostics has {omitted_count} more messages."]
    return sentences + notes


def _describe_state_counts(states: pd.Series, branch: str | None) -> str:
    counts = Counter(states)
    scope = f" of {format_branches([branch])}" if branch else ""
    if set(counts) != {"done"}:
        phrases = [f"{counts[s]} {phrase}" for s, phrase in _STATE_PHRASES.items() if counts[s]]
        count_list = join_with_conjunction(phrases, max_count=len(_STATE_PHRASES))
        return f"Of {format_count(len(states), 'fit')}{scope}, {count_list}."
    if len(states) == 1:
        return f"The fit{scope} converged."
    return f"All {len(states)} fits{scope} converged."


def _iter_messages(table: pd.DataFrame) -> Iterator[str]:
    """Yield one sentence for each distinct state, message and universe in `table`."""
    axes = [axis for axis in AXES if axis in table]
    for (state, message, *_), rows in table.groupby(["state", "message", *axes], sort=False):
        outcome = "" if state == "done" else f" {_STATE_PHRASES[str(state)]}"
        universe = format_universe(next(rows.itertuples()))
        prefix = f"In the universe{universe}: " if universe else ""
        suffix = f": {message}" if message else "."
        yield f"{prefix}{format_fits(rows)}{outcome}{suffix}"
