"""A progress bar for each branch of a run."""

from collections.abc import Iterable
from html import escape

import ipywidgets as w
import pandas as pd

from mpt_nb.branches.registry import BRANCHES
from mpt_nb.plot.theme import POOLING_STYLES
from mpt_nb.summaries.selection import sort_by_pooling

_DONE, _NOT_CONVERGED = "done", "not converged"
# The fit statuses that determine the final state of a branch, in order of precedence.
_INCOMPLETE_STATUSES = ("failed", "cancelled", "skipped")


class BranchProgressBars(w.HTML):
    """`states` maps each branch to an integer percentage during a run, and then to a status."""

    def __init__(self) -> None:
        super().__init__()
        self.states: dict[str, int | str] = {}

    def reset_bars(self, branch_names: Iterable[str]) -> None:
        self.states = {branch.name: 0 for branch in sort_by_pooling(branch_names)}
        self._render_bars()

    def set_progress(self, branch_name: str, progress_fraction: float) -> None:
        self.states[branch_name] = int(100 * progress_fraction)
        self._render_bars()

    def show_final_status(self, diagnostics: pd.DataFrame | None) -> None:
        """Display the final status of each branch.

        The bars are removed if every fit has completed and converged, or `diagnostics` is None.
        """
        if diagnostics is None:
            self.states = {}
        else:
            self.states = {
                name: _get_final_status(diagnostics[diagnostics.branch == name])
                for name in self.states
            }
        if set(self.states.values()) == {_DONE}:
            self.states = {}
        self._render_bars()

    def _render_bars(self) -> None:
        bars = "".join(_format_bar(name, state) for name, state in self.states.items())
        self.value = f'<div class="mpt-progress">{bars}</div>' if bars else ""


def _get_final_status(branch_diagnostics: pd.DataFrame) -> str:
    for status in _INCOMPLETE_STATUSES:
        if (branch_diagnostics.status == status).any():
            return status
    return _DONE if branch_diagnostics.converged.all() else _NOT_CONVERGED


def _format_bar(branch_name: str, state: int | str) -> str:
    branch = BRANCHES[branch_name]
    label, color = escape(branch.label), POOLING_STYLES[branch.pooling].color
    if isinstance(state, int):
        percentage, status_html = state, ""
        aria_busy = "true" if state < 100 else "false"
    else:
        percentage = 100 if state in (_DONE, _NOT_CONVERGED) else 0
        status_html = "" if state == _DONE else f"<b>{state}</b>"
        aria_busy = "false"
    return (
        f'<div role="progressbar" aria-label="{label}" aria-valuenow="{percentage}" '
        f'aria-busy="{aria_busy}"><div class="mpt-track">'
        f'<div style="width: {percentage}%; background: {color}"></div></div>'
        f"{label}{status_html}</div>"
    )
