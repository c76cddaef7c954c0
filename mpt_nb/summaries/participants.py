"""Summaries of individual estimates and covariates.

Each is a list of sentences about one universe, with the headline first.
"""

import numpy as np
import pandas as pd

from mpt_nb.branches.registry import BRANCHES
from mpt_nb.results.results import Results
from mpt_nb.results.table_builders import merge_levels_into_names
from mpt_nb.summaries.phrases import describe_unconverged, format_estimands, get_branch_label
from mpt_nb.summaries.selection import select_individual_estimates
from mpt_nb.utils.formatting import format_conditions, join_with_conjunction
from mpt_nb.utils.number_format import format_decimal, format_p_value

_CLICK_HINT = "Click a participant to highlight them in every chart."
_ATTENUATION_NOTE = (
    "With few trials, the r of estimates tends to lie nearer to 0 than the true one."
)
_BAYES_FACTOR_THRESHOLD = 3
_MAX_DISPLAYED_BAYES_FACTOR = 999
_MIN_DISPLAYED_P = 0.001


def summarize_shrinkage(results: Results, parameter: str) -> list[str]:
    """Compare the within-condition SD of `parameter`'s estimates without and with partial pooling.

    Each kind of pooling is represented by its first converged branch.
    """
    rows = select_individual_estimates(results).query("parameter == @parameter and converged")
    variances = rows.groupby(["condition", "branch"], sort=False).value.var().dropna()
    if variances.empty:
        return ["No converged branch has estimates for several participants."]
    first_branches = {BRANCHES[b].pooling: b for b in variances.index.unique("branch")[::-1]}
    branches = [first_branches[p] for p in ("none", "partial") if p in first_branches]
    variance_table = variances.unstack(sort=False)
    common_variances = variance_table[branches].dropna()
    if common_variances.empty:  # the two branches have converged in disjoint conditions
        common_variances = variance_table[branches[:1]].dropna()
    sds, scope = np.sqrt(common_variances.mean()), format_conditions(common_variances.index)
    if len(sds) == 1:
        headline = (
            f"The participants' {parameter} has an SD of {format_decimal(sds.iloc[0])}{scope}."
        )
    else:
        verb = "shrinks" if sds.iloc[1] < sds.iloc[0] else "changes"
        headline = (
            f"Partial pooling {verb} the SD of the participants' {parameter} from "
            f"{format_decimal(sds.iloc[0])} to {format_decimal(sds.iloc[1])}{scope}."
        )
    labels = " and then in ".join(map(get_branch_label, sds.index))
    return [
        headline,
        f"That is the SD within a condition, in {labels}.",
        f"Estimates that are not identified are left out. {_CLICK_HINT}",
    ]


def summarize_population(results: Results, parameter: str) -> list[str]:
    """Return sentences on the range of the probability-scale population SDs of `parameter`."""
    table = merge_levels_into_names(results.heterogeneity, results.model)
    table = table.query("parameter == @parameter and scale == 'probability'")
    sorted_rows = table[table.converged].sort_values("estimate", kind="stable")
    if sorted_rows.empty:
        return [f"No converged branch has a population of {parameter}."]
    minimum, maximum = (
        f"{format_decimal(row.estimate)} "
        f"({get_branch_label(row.branch)}{format_conditions([row.condition])})"
        for row in (sorted_rows.iloc[0], sorted_rows.iloc[-1])
    )
    sd_range = f"is {minimum}" if len(sorted_rows) == 1 else f"runs from {minimum} to {maximum}"
    return [
        f"The population's SD of {parameter} {sd_range}.",
        *describe_unconverged(table),
        _CLICK_HINT,
    ]


def summarize_branch_comparison(table: pd.DataFrame) -> list[str]:
    """Return sentences on the lowest correlation and differing means in `compare_branches`."""
    converged_rows = table[table.converged]
    if converged_rows.r.isna().all():
        return ["Too few participants have converged estimates that vary in both branches."]
    [min_row] = converged_rows.loc[[converged_rows.r.idxmin()]].itertuples()
    differing_rows = converged_rows[converged_rows.t_bf10 > _BAYES_FACTOR_THRESHOLD]
    estimands = format_estimands(differing_rows.itertuples()) or "no parameter"
    return [
        f"Person by person, the two branches correlate at least {format_decimal(min_row.r)}"
        f" ({format_estimands([min_row])}).",
        f"Their means differ by a Bayes factor above {_BAYES_FACTOR_THRESHOLD} for {estimands}.",
        *describe_unconverged(table),
        _CLICK_HINT,
    ]


def summarize_correlations(table: pd.DataFrame, covariate: str, branch: str) -> list[str]:
    """Return sentences on the largest correlation of `branch` with `covariate` in `correlate`.

    The latent correlations of the joint model come first, if `table` has any.
    """
    sentences = _describe_latent_correlations(table.dropna(subset="latent_r"), covariate)
    label = get_branch_label(branch)
    branch_rows = table[table.branch == branch]
    usable_rows = branch_rows[branch_rows.converged].dropna(subset="r")
    if usable_rows.empty:
        return [*sentences, f"{label} has too few converged estimates to correlate."]
    [row] = usable_rows.loc[[usable_rows.r.abs().idxmax()]].itertuples()
    p_text = format_p_value(row.p) if row.p < _MIN_DISPLAYED_P else f"= {format_p_value(row.p)}"
    if row.bf10 > _MAX_DISPLAYED_BAYES_FACTOR:
        bayes_factor_text = f"> {_MAX_DISPLAYED_BAYES_FACTOR}"
    else:
        bayes_factor_text = f"= {row.bf10:.3g}"
    sentences.append(
        f"In {label}, the largest correlation with {covariate} is that of "
        f"{format_estimands([row])}: r = {format_decimal(row.r)}, p {p_text}, BF "
        f"{bayes_factor_text}."
    )
    if len(usable_rows) > 1:
        sentences.append(f"The p is not corrected for {len(usable_rows)} tests.")
    return [*sentences, _ATTENUATION_NOTE, *describe_unconverged(branch_rows)]


def _describe_latent_correlations(rows: pd.DataFrame, covariate: str) -> list[str]:
    """Name the latent correlations in `rows` whose credible interval excludes 0."""
    if rows.empty:
        return []
    nonzero_rows = rows[(rows.latent_lower > 0) | (rows.latent_upper < 0)]
    if nonzero_rows.empty:
        return [
            f"In the joint model, no correlation with {covariate} has an interval that excludes 0"
            f"{format_conditions(rows.condition)}."
        ]
    phrases = (
        f"{format_estimands([row])} ({format_decimal(row.latent_r)})"
        for row in nonzero_rows.itertuples()
    )
    return [f"In the joint model, {covariate} correlates with {join_with_conjunction(phrases)}."]
