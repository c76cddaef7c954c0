"""Summaries of the agreement between branches. Each is a list of sentences, headline first."""

import pandas as pd

from mpt_nb.analysis.agreement import Agreement
from mpt_nb.summaries.phrases import get_branch_label
from mpt_nb.utils.formatting import format_conditions
from mpt_nb.utils.number_format import format_decimal


def summarize_agreement(agreement: Agreement, parameter: str | None = None) -> list[str]:
    """Return sentences on the mean concordance (Lin, 1989) and the largest estimate difference.

    The sentences cover `parameter`, or by default the core parameters.
    """
    if parameter:
        pairs = agreement.pairs[agreement.pairs.parameter == parameter]
        scope = f" on {parameter}"
        stacked_pairs = pd.concat(pairs.assign(branch=pairs[c]) for c in ("branch1", "branch2"))
        concordances = stacked_pairs.groupby("branch", sort=False).ccc.mean().dropna()
    else:
        pairs = agreement.pairs[agreement.pairs.core.astype(bool)]
        scope = "" if agreement.estimates.core.all() else " on the core parameters"
        by_branch = agreement.by_branch[agreement.by_branch.core.astype(bool)]
        concordances = by_branch.set_index("branch").ccc.dropna()
    if pairs.empty:
        return ["No two branches have a converged estimate of the same thing."]
    pair = pairs.loc[pairs.largest.idxmax()]
    difference_sentence = (
        f"The largest difference{scope} is {format_decimal(pair.largest)}, in {pair.parameter} "
        f"between {get_branch_label(pair.branch1)} and {get_branch_label(pair.branch2)}."
    )
    if concordances.empty:
        return [difference_sentence, "A concordance takes three estimates or more."]
    sentences = [
        f"The branches' mean concordance{scope} is {format_decimal(concordances.mean())}, where 1 "
        "is perfect."
    ]
    if len(concordances) > 2:
        label = get_branch_label(concordances.idxmin())
        sentences.append(f"{label} agrees least ({format_decimal(concordances.min())}).")
    return [*sentences, difference_sentence]


def summarize_fit_agreement(agreement: Agreement, alpha: float) -> list[str]:
    """Return sentences on the data sets whose p values lie on both sides of `alpha`."""
    p_values = agreement.fit.set_index("data_set").dropna(thresh=2)
    if p_values.empty:
        return ["No two branches give a p that can judge the fit of the same data."]
    is_mixed = (p_values.min(axis=1) < alpha) & (p_values.max(axis=1) >= alpha)
    if is_mixed.any():
        verb, conditions = "disagree", p_values.index[is_mixed]
    else:
        verb, conditions = "agree", p_values.index
    return [
        f"The branches {verb} on whether the mean counts misfit{format_conditions(conditions)}.",
        "These are the p values of G² and T1. The Fit tab has T2 as well.",
    ]


def summarize_se_ratios(agreement: Agreement) -> list[str]:
    """Return sentences on the branch with the lowest median SE ratio to the reference."""
    rows = agreement.se_ratios[agreement.se_ratios.branch != agreement.reference]
    medians = rows.groupby("branch").ratio.median().dropna()
    if medians.empty:
        return ["No two branches have SEs of the same estimates."]
    return [
        f"The SEs of {get_branch_label(medians.idxmin())} are typically {medians.min():.2f} times "
        f"those of {get_branch_label(agreement.reference)}.",
        "A dot is one parameter in one data set, and the bar is the median. Complete pooling "
        "ignores that people differ, which makes it overconfident where they do.",
    ]
