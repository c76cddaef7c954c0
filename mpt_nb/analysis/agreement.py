"""Agreement of the branches' estimates across data sets (Singmann et al., 2018)."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import TypeAlias

import numpy as np
import pandas as pd

from mpt_nb.branches.registry import REFERENCE_BRANCH
from mpt_nb.branches.table_schemas import SCHEMAS
from mpt_nb.errors import InputError
from mpt_nb.models.catalogue import find_catalogue_entry
from mpt_nb.results.results import Results
from mpt_nb.results.settings import AXES
from mpt_nb.results.table_builders import merge_levels_into_names
from mpt_nb.utils.arguments import ensure_list, validate_choice
from mpt_nb.utils.formatting import format_list

StudyEstimates: TypeAlias = Results | pd.DataFrame
_MIN_CONCORDANCE_SAMPLE_SIZE = 3
# A column labels the data sets only if the branches share its values, so that values repeat.
_MAX_DISTINCT_LABEL_FRACTION = 0.75
_REQUIRED_COLUMNS = ["branch", "parameter", "estimate"]
_NON_LABEL_COLUMNS = [name for name in SCHEMAS["estimates"].columns if name != "condition"]


@dataclass(frozen=True, repr=False)
class Agreement:
    """The result of `agreement`. A data set is one condition of one study in one universe.

    `ccc` is Lin's concordance correlation coefficient, `rmsd` the root mean square difference, and
    `largest` the maximum absolute difference.

    Attributes:
        estimates: The compared estimates, with their `data_set` and whether they are `core`.
        pairs: The measures for each parameter and pair of branches, over their common data sets.
        by_parameter: The measures of each parameter, averaged over the pairs of branches.
        by_branch: Each branch's mean agreement with the other branches, over the stacked estimates
            of the core parameters and, separately, of the other parameters.
        se_ratios: Each SE divided by the SE of the `reference` branch.
        fit: The goodness-of-fit p values, with a column per branch.
    """

    estimates: pd.DataFrame
    pairs: pd.DataFrame
    by_parameter: pd.DataFrame
    by_branch: pd.DataFrame
    se_ratios: pd.DataFrame
    fit: pd.DataFrame
    reference: str

    def __repr__(self) -> str:
        return "\n\n".join(
            table.round(4).to_string(index=False) for table in (self.by_parameter, self.by_branch)
        )


def agreement(
    results: StudyEstimates | Iterable[StudyEstimates] | Mapping[str, StudyEstimates],
    core: Iterable[str] | None = None,
    reference: str | None = None,
    like_for_like: bool = False,
) -> Agreement:
    """Compare the branches' converged estimates by their concordance (Lin, 1989).

        CCC = 2 s_xy / (s_x² + s_y² + (x̄ − ȳ)²), with moments divided by n

    Args:
        results: The results of one study, or a list or dict of several. A study can also be a
            DataFrame with the columns branch, parameter and estimate, optionally se, and further
            columns that identify the data sets.
        core: The parameters of interest. The default is the catalogue's core parameters, or all
            parameters for a model that is not in the catalogue.
        reference: The denominator branch of the SE ratios. The default is `trait` if it is
            present, and otherwise the last branch.
        like_for_like: Use the trait branches' population means instead of their medians.
    """
    studies = _index_studies_by_name(results)
    table = pd.concat(
        [_extract_estimates(name, study, like_for_like) for name, study in studies.items()],
        ignore_index=True,
    )
    duplicates = table[table.duplicated(["branch", "parameter", "data_set"])]
    if len(duplicates):
        duplicate = duplicates.iloc[0]
        raise InputError(
            "`results` must have one estimate per branch, parameter and data set, got several of "
            f"{duplicate['parameter']} in {duplicate['branch']}. Add a column that identifies the "
            "data sets."
        )
    branches = list(table["branch"].unique())
    base_names = table["parameter"].str.replace(r"\[.*", "", regex=True)
    if len(branches) < 2:
        raise InputError(
            "`results` must have converged estimates from at least two branches, got "
            f"{len(branches)}."
        )
    requested_names = ensure_list(core)
    for name in requested_names:
        validate_choice("parameter", name, dict.fromkeys([*base_names, *table["parameter"]]))
    core_names = (
        requested_names
        or [name for study in studies.values() for name in _get_core_parameters(study)]
        or list(base_names)
    )
    table["core"] = base_names.isin(core_names) | table["parameter"].isin(core_names)
    reference = reference or (REFERENCE_BRANCH if REFERENCE_BRANCH in branches else branches[-1])
    validate_choice("branch", reference, branches)

    parameter_pairs = _compare_branch_pairs(table, ["core", "parameter"], branches)
    stacked_pairs = _compare_branch_pairs(table, ["core"], branches)
    # Each pair counts once for each of its two branches.
    pairs_by_branch = pd.concat(
        [stacked_pairs.assign(branch=stacked_pairs[column]) for column in ("branch1", "branch2")]
    ).sort_values("branch", key=lambda names: names.map(branches.index), kind="stable")
    return Agreement(
        estimates=table,
        pairs=parameter_pairs,
        by_parameter=_average_pairs(parameter_pairs, "parameter"),
        by_branch=_average_pairs(pairs_by_branch, "branch"),
        se_ratios=_compute_se_ratios(table, reference),
        fit=_collect_fit_p_values(studies),
        reference=reference,
    )


def compute_concordance(x: np.ndarray, y: np.ndarray) -> float:
    """Return the concordance correlation coefficient (Lin, 1989), or NaN for fewer than 3 pairs."""
    if len(x) < _MIN_CONCORDANCE_SAMPLE_SIZE:
        return np.nan
    denominator = x.var() + y.var() + (x.mean() - y.mean()) ** 2
    return float(1 - np.mean((x - y) ** 2) / denominator) if denominator > 0 else 1.0


def _index_studies_by_name(results: object) -> dict[str, StudyEstimates]:
    """Return the studies by name. A single study has the name "", and a list is numbered from 1."""
    if isinstance(results, StudyEstimates):
        return {"": results}
    studies = dict(results if isinstance(results, Mapping) else enumerate(ensure_list(results), 1))
    invalid_types = [type(s) for s in studies.values() if not isinstance(s, StudyEstimates)]
    if not studies or invalid_types:
        raise InputError(
            "`results` must be the results of mpt.multiverse, a table of estimates, or a list or "
            f"dict of those, got {invalid_types[0].__name__ if invalid_types else 'no study'}."
        )
    return {str(name): study for name, study in studies.items()}


def _extract_estimates(study_name: str, study: StudyEstimates, like_for_like: bool) -> pd.DataFrame:
    """Return the converged estimates of `study`, with a `data_set` label in each row."""
    if isinstance(study, Results):
        table = merge_levels_into_names(
            study.population_means if like_for_like else study.estimates, study.model
        )
    else:
        table = study
    if missing_columns := [column for column in _REQUIRED_COLUMNS if column not in table]:
        raise InputError(
            f"A table in `results` must have the columns {format_list(_REQUIRED_COLUMNS)}, got one "
            f"without {format_list(missing_columns)}."
        )
    if text_columns := list(table.filter(["estimate", "se"]).select_dtypes(exclude="number")):
        raise InputError(
            f"The column `{text_columns[0]}` must be numeric, got the dtype "
            f"{table[text_columns[0]].dtype}. Check its decimal separator."
        )
    table = table[table.get("converged", True) & table["estimate"].notna()]
    label_columns = [
        column
        for column in table
        if column not in _NON_LABEL_COLUMNS
        and table[column].nunique() <= _MAX_DISTINCT_LABEL_FRACTION * len(table)
    ]
    return (
        table.reindex(columns=[*_REQUIRED_COLUMNS, "se"])
        .astype({"branch": str, "parameter": str})
        .assign(data_set=_format_data_set_labels(study_name, table[label_columns]))
    )


def _format_data_set_labels(study_name: str, labels: pd.DataFrame) -> list[str]:
    return [
        ", ".join(filter(None, [study_name, *map(str, row)])) or "all"
        for row in labels.to_numpy().tolist()
    ]


def _get_core_parameters(study: StudyEstimates) -> list[str]:
    """Return the catalogue's core parameters, by their names in the study's restricted model."""
    if not isinstance(study, Results) or (entry := find_catalogue_entry(study.model)) is None:
        return []
    model = study.model
    return [
        model.places[model.parameters[index]].name
        for name in entry.core
        for index in model.find(name)
    ]


def _compare_branch_pairs(
    table: pd.DataFrame, group_columns: list[str], branches: list[str]
) -> pd.DataFrame:
    """Return the measures of agreement of each pair of `branches` in each group of `table`."""
    rows = []
    for group_key, group in table.groupby(group_columns, sort=False):
        wide = group.pivot(index=["parameter", "data_set"], columns="branch", values="estimate")
        estimates = {name: wide[name].to_numpy() for name in branches if name in wide}
        for (branch1, x), (branch2, y) in combinations(estimates.items(), 2):
            if (is_complete := ~np.isnan(x + y)).any():
                distances = np.abs(x - y)[is_complete]
                ccc = compute_concordance(x[is_complete], y[is_complete])
                rmsd = np.sqrt(np.mean(distances**2))
                rows.append(
                    (*group_key, branch1, branch2, is_complete.sum(), ccc, rmsd, distances.max())
                )
    columns = [*group_columns, "branch1", "branch2", "n", "ccc", "rmsd", "largest"]
    return pd.DataFrame(rows, columns=columns)


def _average_pairs(pairs: pd.DataFrame, group_column: str) -> pd.DataFrame:
    """Aggregate `pairs` by `group_column`, with the rows of the core parameters first."""
    means = pairs.groupby([group_column, "core"], sort=False, as_index=False).agg(
        ccc=("ccc", "mean"), rmsd=("rmsd", "mean"), largest=("largest", "max")
    )
    return means.sort_values("core", ascending=False, kind="stable", ignore_index=True)


def _compute_se_ratios(table: pd.DataFrame, reference: str) -> pd.DataFrame:
    reference_rows = table.loc[table["branch"] == reference, ["parameter", "data_set", "se"]]
    merged = table.merge(reference_rows, on=["parameter", "data_set"], suffixes=("", "_reference"))
    return merged[["branch", "parameter", "core", "data_set"]].assign(
        ratio=merged["se"] / merged["se_reference"]
    )


def _collect_fit_p_values(studies: Mapping[str, StudyEstimates]) -> pd.DataFrame:
    """Return the p of G² or T1 by data set and branch. An unreliable p is NaN."""
    chunks = [pd.DataFrame(columns=["branch", "p", "data_set"])]
    for study_name, study in studies.items():
        if isinstance(study, Results):
            tests = study.fit.query("statistic in ['G2', 'T1'] and converged")
            labels = tests[[column for column in tests if column in ("condition", *AXES)]]
            study_chunk = tests[["branch"]].assign(
                p=tests["p"].where(tests["reliable"]),
                data_set=_format_data_set_labels(study_name, labels),
            )
            # An empty chunk would change the dtypes of the concatenation.
            chunks = [*(chunk for chunk in chunks if len(chunk)), study_chunk]
    tests = pd.concat(chunks)
    wide = tests.pivot(index="data_set", columns="branch", values="p")
    return (
        wide.loc[tests["data_set"].unique(), tests["branch"].unique()]
        .rename_axis(columns=None)
        .reset_index()
    )
