"""Conversion of a run's fits to tidy tables.

Besides its columns, a chunk has the key `UNIVERSE`, which becomes a column for each varied axis.
It may have `PARAMETER_KEYS`, which become the column `parameter` and one for each factor.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from mpt_nb.branches.base import FitResult
from mpt_nb.branches.table_schemas import PARTICIPANT_INDEX, SCHEMAS, TableSchema
from mpt_nb.expressions.subscripts import append_subscripts
from mpt_nb.models.model import Model
from mpt_nb.results.chunk_keys import PARAMETER_KEYS, UNIVERSE
from mpt_nb.results.differences import COMPARED_LEVELS, iter_between_chunks, iter_within_chunks
from mpt_nb.results.jobs import Job, Outcome
from mpt_nb.results.settings import AXES

LabelledChunk: TypeAlias = dict[str, Any]
SHARED_LEVEL = "(all)"  # the level of a parameter that is the same at every level
# Labels that every chunk of a fit has, and that a table without such a column ignores.
_JOB_LABELS = ("branch", "condition", "covariate", "converged")


def get_factor_columns(model: Model) -> list[str]:
    """Return the column name of each within-subject factor, with a suffix if it is reserved."""
    reserved = {column for schema in SCHEMAS.values() for column in schema.columns} | set(AXES)
    return [f"{f.name}_level" if f.name in reserved else f.name for f in model.factors]


def merge_levels_into_names(table: pd.DataFrame, model: Model) -> pd.DataFrame:
    """Return `table` with the levels in each parameter's name, as in c[1], and not in columns."""
    columns = [column for column in get_factor_columns(model) if column in table]
    if not columns:
        return table
    names = [
        append_subscripts(
            name, [level for level in levels if level not in (SHARED_LEVEL, COMPARED_LEVELS)]
        )
        for name, *levels in table[["parameter", *columns]].itertuples(index=False)
    ]
    return table.assign(parameter=pd.Series(names, table.index, str)).drop(columns=columns)


def iter_table_chunks(
    schema: TableSchema, outcomes: Mapping[Job, Outcome]
) -> Iterator[LabelledChunk]:
    fits = {job: outcome.fit for job, outcome in outcomes.items() if outcome.fit is not None}
    main_fits = {job: fit for job, fit in fits.items() if job.covariate is None}
    if schema.fit_keys:
        for job, fit in fits.items():
            keys = (key for key in schema.fit_keys if key in fit.tables)
            yield from (label_chunk(job, fit, fit.tables[key]) for key in keys)
    elif schema.name == "diagnostics":
        yield from (_build_diagnostics(job, outcome) for job, outcome in outcomes.items())
    elif schema.name == "between":
        yield from iter_between_chunks(main_fits)
    elif schema.name == "within":
        yield from iter_within_chunks(main_fits)
    else:
        use_population_means = {"estimates": False, "population_means": True}[schema.name]
        for job, fit in main_fits.items():
            yield from _iter_estimates(job, fit, use_population_means)


def build_table(
    chunks: Iterable[LabelledChunk], schema: TableSchema, model: Model, axes: Sequence[str]
) -> pd.DataFrame:
    """Stack `chunks`, and insert a column for each of the `axes` and each factor of `model`.

    Raises:
        SchemaError: If a chunk has an unknown column or lacks a required one.
    """
    names, factor_columns = list(schema.columns), get_factor_columns(model)
    if "parameter" in names and not ("factor" in names and len(factor_columns) == 1):
        index = names.index("parameter") + 1
        names[index:index] = factor_columns
    index = int(names[0] == "branch")
    names[index:index] = axes
    expanded = [_expand_chunk(chunk, schema, factor_columns) for chunk in chunks]
    row_counts = list(map(_count_rows, expanded))

    def stack_column(name: str) -> pd.Series:
        dtype = schema.columns.get(name, str)
        values: np.ndarray = np.empty(sum(row_counts), dtype=object if dtype is str else dtype)
        for chunk, end, count in zip(expanded, np.cumsum(row_counts), row_counts, strict=True):
            values[end - count : end] = chunk.get(name, np.nan)
        return pd.Series(values, dtype=dtype)

    return pd.DataFrame({name: stack_column(name) for name in names})


def _expand_chunk(
    chunk: LabelledChunk, schema: TableSchema, factor_columns: Sequence[str]
) -> LabelledChunk:
    """Validate `chunk`, and return it with its defaults, its axes and its levels as columns."""
    columns = {
        name: values
        for name, values in chunk.items()
        if name in schema.columns or name not in (UNIVERSE, PARAMETER_KEYS, *_JOB_LABELS)
    }
    levels = {}
    if PARAMETER_KEYS in chunk:
        keys = chunk[PARAMETER_KEYS]
        columns["parameter"] = [key.name for key in keys]
        for index, name in enumerate(factor_columns):
            levels[name] = [(key.levels and key.levels[index]) or SHARED_LEVEL for key in keys]
    schema.validate_columns(columns)
    return {**schema.defaults, **columns, **chunk[UNIVERSE]._asdict(), **levels}


def _count_rows(chunk: LabelledChunk) -> int:
    columns = (v for v in chunk.values() if isinstance(v, list | tuple) or np.ndim(v))
    return max(map(len, columns), default=1)


def get_job_labels(job: Job) -> LabelledChunk:
    return {"branch": job.branch.name, UNIVERSE: job.universe, "condition": job.condition}


def label_chunk(job: Job, fit: FitResult, chunk: Mapping[str, Any]) -> LabelledChunk:
    """Add the job's labels to a branch's `chunk`, with participant ids and parameter keys."""
    table: LabelledChunk = {
        **get_job_labels(job),
        "covariate": job.covariate,
        "converged": fit.converged,
        **chunk,
    }
    if PARTICIPANT_INDEX in table:
        indices = table.pop(PARTICIPANT_INDEX)
        table["id"] = np.array(job.data.ids, object)[indices]
        table["condition"] = np.array(job.data.condition_of_participant, object)[indices]
    if "parameter" in table:
        keys = job.map_parameter_keys(job.group.conditions[0])
        keys_by_name = {name: keys[row] for row, name in enumerate(job.group.model.parameters)}
        table[PARAMETER_KEYS] = [keys_by_name[name] for name in table["parameter"]]
    return table


def _iter_estimates(
    job: Job, fit: FitResult, use_population_means: bool
) -> Iterator[LabelledChunk]:
    means = fit.population_means if use_population_means else None
    summary = (means or fit.estimates).compute_summary(job.settings.level)
    participant_counts = Counter(job.data.condition_of_participant)
    for condition in job.group.conditions:
        keys = job.map_parameter_keys(condition)
        yield {
            **get_job_labels(job),
            "condition": condition,
            PARAMETER_KEYS: list(keys.values()),
            "n": participant_counts[condition],
            "estimand": "population mean" if means else job.branch.estimand,
            "converged": fit.converged,
            **{column: values[list(keys)] for column, values in summary.items()},
        }


def _build_diagnostics(job: Job, outcome: Outcome) -> LabelledChunk:
    chunk = get_job_labels(job) | {
        "status": outcome.status,
        "converged": False,
        "covariate": job.covariate or "",
        "seconds": outcome.seconds,
        "message": outcome.message,
    }
    if (fit := outcome.fit) is None:
        return chunk
    return chunk | {
        "converged": fit.converged,
        "rhat": fit.rhat,
        "ess": fit.ess,
        "divergences": fit.divergences,
        "unidentified": fit.unidentified,
    }
