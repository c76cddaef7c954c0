"""Markdown tables and pass criteria of the calibration."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from calibration.design import CELLS
from calibration.replications import ALPHA, RANK_COUNT
from mpt_nb import BRANCHES

NOMINAL_COVERAGE = 0.95
MAX_FALSE_POSITIVE_RATE = 0.075
_BIN_COUNT = 20  # the empirical CDF of the ranks is evaluated at multiples of 1 / _BIN_COUNT
_TIE_TOLERANCE = 1e-9  # relative, between tail probabilities
_BOLD_THRESHOLD_SES = 3
_VERDICT_TITLES = {
    "false verdict": "false headline",
    "false lead": "any leading test",
    "no verdict": "no verdict",
}


def compute_uniformity_p_value(ranks: np.ndarray) -> float:
    """Return the p value of the simultaneous ECDF test of Säilynoja, Bürkner and Vehtari (2022).

    The ECDF of `ranks` lies within the simultaneous band of level 1 − α if and only if p > α. The
    p value is exact: the cumulative counts at successive evaluation points form a Markov chain,
    whose probability of staying within the band is computed by forward recursion.
    """
    n = len(ranks)
    quantile_levels = np.arange(1, _BIN_COUNT)[:, None] / _BIN_COUNT
    counts = np.arange(n + 1)
    tail_probabilities = np.minimum(
        stats.binom.cdf(counts, n, quantile_levels), stats.binom.sf(counts - 1, n, quantile_levels)
    )
    observed_counts = (ranks < np.round(RANK_COUNT * quantile_levels)).sum(axis=1)
    min_observed_tail = tail_probabilities[np.arange(_BIN_COUNT - 1), observed_counts].min()
    within_band = (counts == 0).astype(float)
    for index, row_tail_probabilities in enumerate(tail_probabilities):
        transition_matrix = stats.binom.pmf(
            counts - counts[:, None], n - counts[:, None], 1 / (_BIN_COUNT - index)
        )
        band_mask = row_tail_probabilities > min_observed_tail * (1 + _TIE_TOLERANCE)
        within_band = within_band @ transition_matrix * band_mask
    return float(1 - within_band.sum())


def read_study_rows(output_directory: Path, study: str) -> pd.DataFrame:
    """Return the stored rows of all cells of `study`, labelled by cell and replication."""
    return pd.DataFrame(
        {"model": cell.model, "branch": cell.branches, "truth": cell.truth, "replication": index}
        | row
        for cell in CELLS
        if cell.study == study
        for index, rows in enumerate(cell.read_replications(output_directory))
        for row in rows
    )


def summarize_ranks(rows: pd.DataFrame) -> tuple[pd.DataFrame, bool]:
    """Return a table by branch, and whether all tests of uniformity and of coverage pass.

    Each of these two families of tests has the Bonferroni-corrected level `ALPHA`.
    """
    p_values = rows.groupby(["branch", "model", "truth", "quantity"]).agg(
        uniformity=("rank", lambda ranks: compute_uniformity_p_value(ranks.to_numpy())),
        coverage=("covered", _compute_coverage_p_value),
    )
    fits = rows.groupby(["branch", "model", "truth", "replication"])[["covered", "converged"]]
    tests_by_branch = p_values.uniformity.groupby("branch")
    fits_by_branch = fits.mean().groupby("branch")
    table = pd.DataFrame(
        {
            "Data sets": fits_by_branch.size(),
            "Not converged": fits_by_branch.converged.agg(lambda rates: int((rates < 1).sum())),
            "Quantities": tests_by_branch.size(),
            "Outside their own 95% band": tests_by_branch.agg(lambda p: int((p <= ALPHA).sum())),
            "Least p": tests_by_branch.min().map("{:.4f}".format),
            "Coverage": fits_by_branch.covered.agg(_format_rate, NOMINAL_COVERAGE),
        }
    )
    return table, bool((p_values > ALPHA / len(p_values)).all(axis=None))


def _compute_coverage_p_value(is_covered: pd.Series) -> float:
    return stats.binomtest(is_covered.sum(), len(is_covered), NOMINAL_COVERAGE).pvalue


def summarize_errors(rows: pd.DataFrame) -> pd.DataFrame:
    """Return bias, coverage and type I error rates by branch, for one kind of population.

    The parameters of a replication are averaged before the SE over replications is computed.
    """
    # `latent_class` has no intervals for participants.
    rows = rows.query("measure != 'person covered' or branch != 'latent_class'").dropna()
    by_parameter = rows.groupby(["measure", "branch", "model", "parameter"]).value.mean()
    by_replication = rows.groupby(["measure", "branch", "model", "replication"]).value.mean()

    def format_rates(measure: str, nominal_rate: float) -> pd.Series:
        values = by_replication[by_replication.index.get_level_values("measure") == measure]
        return values.groupby("branch").agg(_format_rate, nominal_rate)

    largest_bias = by_parameter["error"].groupby("branch").agg(lambda bias: max(bias, key=abs))
    return pd.DataFrame(
        {
            "Largest bias": largest_bias.map("{:+.3f}".format),
            "Coverage": format_rates("covered", NOMINAL_COVERAGE),
            "Least coverage": by_parameter["covered"].groupby("branch").min().map("{:.0%}".format),
            "False differences": format_rates("false positive", ALPHA),
            "False misfits": format_rates("misfit", ALPHA),
            "Coverage for a person": format_rates("person covered", NOMINAL_COVERAGE),
        }
    )


def summarize_verdicts(rows: pd.DataFrame) -> tuple[pd.DataFrame, bool]:
    """Return percentages by scenario, and whether all rates of false headlines pass.

    A rate passes if it is at most `MAX_FALSE_POSITIVE_RATE`.
    """
    columns = {
        f"{label}: {title}": (branches, measure)
        for branches, label in (("nine", "Nine"), ("ml", "ML"))
        for measure, title in _VERDICT_TITLES.items()
        if (branches, measure) != ("nine", "no verdict")
    }
    return _summarize_rates(rows, columns, tested_measure="false verdict")


def summarize_misfits(rows: pd.DataFrame) -> tuple[pd.DataFrame, bool]:
    """Return rejection percentages by scenario, and whether all rates of the column `p` pass.

    A rate passes if it is at most `MAX_FALSE_POSITIVE_RATE`.
    """
    columns = {
        "`ml_individual`": ("ml_individual", "p"),
        "Its `p_asymptotic`": ("ml_individual", "p_asymptotic"),
        "`ml_parametric_bootstrap`": ("ml_parametric_bootstrap", "p"),
        "Its `p_single_bootstrap`": ("ml_parametric_bootstrap", "p_single_bootstrap"),
    }
    return _summarize_rates(rows, columns, tested_measure="p")


def _summarize_rates(
    rows: pd.DataFrame, columns: dict[str, tuple[str, str]], tested_measure: str
) -> tuple[pd.DataFrame, bool]:
    """Return formatted rates by scenario, and whether all rates of `tested_measure` pass.

    `columns` maps each column title to a branch and a measure. The rows of a replication are
    averaged first.
    """
    keys = ["branch", "measure", "scenario", "model", "replication"]
    by_replication = rows.astype({"value": float}).groupby(keys).value.mean()
    table_columns, tested_rates = {}, {}
    for title, (branch, measure) in columns.items():
        by_scenario = by_replication[branch, measure].groupby("scenario")
        table_columns.setdefault("Studies", by_scenario.size())
        table_columns[title] = by_scenario.agg(_format_rate, ALPHA)
        if measure == "no verdict":  # has no nominal rate, so it is never bold
            table_columns[title] = table_columns[title].str.strip("*")
        if measure == tested_measure:
            tested_rates[title] = by_scenario.mean()
    is_calibrated = (pd.DataFrame(tested_rates) <= MAX_FALSE_POSITIVE_RATE).all(axis=None)
    return pd.DataFrame(table_columns).loc[rows.scenario.unique()], bool(is_calibrated)


def _format_rate(values: pd.Series, nominal_rate: float) -> str:
    """Format the mean and SE of `values` as percentages.

    The text is bold if the mean is more than `_BOLD_THRESHOLD_SES` SEs from `nominal_rate` in the
    anticonservative direction: below a nominal coverage, or above a nominal error rate.
    """
    mean, se = values.mean(), values.sem()
    text = f"{100 * mean:.1f} ± {100 * se:.1f}"
    deviation = (nominal_rate - mean) * np.sign(nominal_rate - 0.5)
    return f"**{text}**" if deviation > _BOLD_THRESHOLD_SES * se else text


def _format_markdown(table: pd.DataFrame, index_title: str) -> str:
    rows = [
        [index_title, *table],
        ["---"] * (1 + table.shape[1]),
        *([f"`{name}`", *map(str, row)] for name, *row in table.itertuples()),
    ]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _format_branch_table(table: pd.DataFrame) -> str:
    """Format `table` as Markdown, with its rows in the order of `BRANCHES`."""
    branch_names = [name for name in BRANCHES if name in table.index]
    return _format_markdown(table.reindex(branch_names).fillna(""), "Branch")


def print_report(output_directory: Path) -> bool:
    """Print the tables for the replications in `output_directory`, and return whether all pass."""
    all_passed = True
    if len(ranks := read_study_rows(output_directory, "ranks")):
        table, all_passed = summarize_ranks(ranks)
        print(_format_branch_table(table))
        print("Calibrated.\n" if all_passed else "NOT CALIBRATED.\n")
    if len(errors := read_study_rows(output_directory, "errors")):
        for population_kind, rows in errors.groupby("truth"):
            print(f"People: {population_kind}\n\n{_format_branch_table(summarize_errors(rows))}")
        convergence_rate = errors.query("measure == 'converged'").value.mean()
        print(f"Of these fits, {convergence_rate:.2%} converged.")
        errors = errors[errors.branch.isin(["nine", "ml"])].assign(scenario="same_" + errors.truth)
    verdicts = read_study_rows(output_directory, "verdicts")
    verdicts = verdicts.rename(columns={"model": "scenario"}).assign(model="")
    if verdict_tables := [table for table in (errors, verdicts) if len(table)]:
        verdict_rows = pd.concat(verdict_tables)
        table, is_calibrated = summarize_verdicts(verdict_rows)
        print(f"\n{_format_markdown(table, 'Scenario')}")
        all_passed &= is_calibrated
        if len(correlations := verdict_rows.query("measure == 'false correlation'")):
            rate_text = _format_rate(correlations.value, ALPHA)
            print(f"False correlations with a predictor: {rate_text}\n")
    if len(misfits := read_study_rows(output_directory, "misfits")):
        table, is_calibrated = summarize_misfits(misfits.assign(scenario=misfits.model))
        print(_format_markdown(table, "Scenario"))
        all_passed &= is_calibrated
    return all_passed
