"""The columns of each result table. A table with an unknown or a missing column is rejected.

A table is built from *chunks*: mappings from column names to sequences, in which a single value
stands for a whole column.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, TypeAlias

import numpy as np

from mpt_nb.stats.predictive import T1_PEARSON

TableChunk: TypeAlias = Mapping[str, Any]  # a chunk

# In a branch's chunk, this column holds row indices of the request's counts. It becomes `id`.
PARTICIPANT_INDEX = "participant"
# The columns that the table builder adds to a branch's chunk.
_LABEL_COLUMNS = ("branch", "condition", "covariate", "converged")


class SchemaError(Exception):
    """A chunk does not match its schema. This is a bug, and not an error in the user's input."""


@dataclass(frozen=True)
class TableSchema:
    """The columns of one table.

    Attributes:
        columns: The type of each column, in order: `str`, `float`, `int` or `bool`.
        defaults: The value of each optional column in a chunk that lacks it.
        fit_keys: The keys of `FitResult.tables` whose chunks make up the table. Without any, the
            table is derived from other parts of the fits.
        report_title: The heading under which the report lists the table, if no chart shows it.
    """

    name: str
    columns: Mapping[str, type]
    defaults: Mapping[str, Any] = field(default_factory=dict)
    fit_keys: tuple[str, ...] = ()
    report_title: str | None = None

    def validate_columns(self, names: Iterable[str]) -> None:
        actual = set(names)
        unknown = actual - set(self.columns)
        missing = set(self.columns) - set(self.defaults) - actual
        if unknown or missing:
            raise SchemaError(
                f"A chunk of the table {self.name!r} has the unknown columns {sorted(unknown)} and "
                f"lacks the columns {sorted(missing)}. The schema has {list(self.columns)}."
            )


# The types of the columns that several tables share. All other columns are floats.
_COMMON_TYPES: dict[str, type] = {
    **dict.fromkeys(
        "branch condition condition1 condition2 id parameter parameter1 parameter2 estimand "
        "statistic note factor level1 level2 covariate contrast test role form method".split(),
        str,
    ),
    **dict.fromkeys(["converged", "reliable", "borderline"], bool),
    **dict.fromkeys(["n", "sign", "chain", "draw", "data_set"], int),
}


def define_table(
    name: str,
    columns: str | Sequence[str],
    *,
    types: Mapping[str, type] = {},
    defaults: Mapping[str, Any] = {},
    fit_keys: tuple[str, ...] = (),
    report_title: str | None = None,
) -> TableSchema:
    """Return a schema. `columns` may be names separated by spaces, and `types` has those of the
    columns that are neither floats nor common to several tables."""
    names = columns.split() if isinstance(columns, str) else columns
    column_types = {c: types.get(c, _COMMON_TYPES.get(c, float)) for c in names}
    return TableSchema(name, column_types, defaults, fit_keys, report_title)


def _define_fit_table(name: str, columns: str, **options: Any) -> TableSchema:
    return define_table(name, columns, **{"fit_keys": (name,), **options})


_SUMMARY = "estimate se lower upper"
_ESTIMATES = f"branch condition parameter {_SUMMARY} n mcse estimand converged"
_TEST = "statistic value df p reliable note converged"
_TEST_DEFAULTS = {"df": np.nan, "reliable": True, "note": ""}
CONTRAST_COLUMNS = f"{_SUMMARY} p converged test sign borderline bias role"

_SCHEMAS = (
    define_table("estimates", _ESTIMATES, defaults={"mcse": np.nan}),
    define_table("population_means", _ESTIMATES, defaults={"mcse": np.nan}),
    _define_fit_table(
        "individuals",
        "branch condition id parameter estimate median se lower upper identified converged",
        types={"identified": bool},
        defaults=dict.fromkeys(["median", "se", "lower", "upper"], np.nan) | {"identified": True},
    ),
    _define_fit_table(
        "fit",
        f"branch condition {_TEST} p_asymptotic p_single_bootstrap",
        defaults=_TEST_DEFAULTS | dict.fromkeys(["p_asymptotic", "p_single_bootstrap"], np.nan),
    ),
    _define_fit_table("individual_fit", f"branch condition id {_TEST}", defaults=_TEST_DEFAULTS),
    define_table("between", f"branch parameter condition1 condition2 {CONTRAST_COLUMNS}"),
    define_table("within", f"branch condition parameter factor level1 level2 {CONTRAST_COLUMNS}"),
    _define_fit_table(
        "heterogeneity",
        f"branch condition parameter scale {_SUMMARY} converged",
        types={"scale": str},
        fit_keys=("heterogeneity", "item_heterogeneity"),
        report_title="Heterogeneity",
    ),
    _define_fit_table(
        "correlations",
        f"branch condition parameter1 parameter2 {_SUMMARY} converged",
        report_title="Correlations",
    ),
    _define_fit_table(
        "slopes",
        f"branch condition parameter term {_SUMMARY} standardised converged",
        types={"term": str},
        report_title="Slopes",
    ),
    _define_fit_table(
        "latent_correlations",
        f"branch condition parameter covariate {_SUMMARY} positive n converged",
        report_title="Latent correlations",
    ),
    _define_fit_table(
        "frequencies",
        "branch condition category observed predicted lower upper converged",
        types={"category": str, "observed": int},
        defaults={"lower": np.nan, "upper": np.nan},
    ),
    _define_fit_table(
        "classes",
        "branch condition class size parameter estimate se converged",
        types={"class": int},
        report_title="Classes",
    ),
    _define_fit_table(
        "memberships", "branch condition id class probability converged", types={"class": int}
    ),
    _define_fit_table(
        "class_numbers",
        "branch condition classes log_likelihood bic chosen converged",
        types={"classes": int, "chosen": bool},
    ),
    define_table("exclusions", "condition id"),
    define_table(
        "diagnostics",
        "branch condition status converged rhat ess divergences unidentified seconds message "
        "covariate",
        types={"status": str, "unidentified": int, "message": str},
        defaults=dict.fromkeys(["rhat", "ess", "divergences"], np.nan) | {"unidentified": 0},
    ),
)
SCHEMAS = MappingProxyType({schema.name: schema for schema in _SCHEMAS})
# A fit stores these for an analysis. They are not tables of `Results`.
_INTERNAL_SCHEMAS = (_define_fit_table(T1_PEARSON, "value p"),)
_SCHEMAS_BY_FIT_KEY = {
    key: schema for schema in (*_SCHEMAS, *_INTERNAL_SCHEMAS) for key in schema.fit_keys
}


def validate_fit_tables(tables: Mapping[str, TableChunk]) -> None:
    """Raise `SchemaError` unless each of a branch's chunks matches the schema of its key."""
    for key, chunk in tables.items():
        if key not in _SCHEMAS_BY_FIT_KEY:
            raise SchemaError(f"{key!r} is not among the tables {list(_SCHEMAS_BY_FIT_KEY)}.")
        schema = _SCHEMAS_BY_FIT_KEY[key]
        names = ["id" if name == PARTICIPANT_INDEX else name for name in chunk]
        schema.validate_columns([*names, *(c for c in _LABEL_COLUMNS if c in schema.columns)])
