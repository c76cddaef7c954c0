"""The χ² test of participant homogeneity (Smith & Batchelder, 2008)."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Int
from scipy import special

from mpt_nb.models.model import Model
from mpt_nb.stats.multinomial import get_tree_slices

_SIMULATED_TABLE_COUNT = 999
# Cochran's (1954) rule: at most one in five expected counts may be below 5.
_MIN_EXPECTED_COUNT, _MIN_CELLS_PER_SPARSE_CELL = 5, 5
_CELLS_PER_CHUNK = 1000  # a larger table is simulated in more chunks, to limit memory
_TIE_TOLERANCE = 1e-9


class HomogeneityTestResult(NamedTuple):
    """Pearson's χ² `value` with `df` and `p`. `method` is "χ²", "Monte Carlo" or "none"."""

    value: float
    df: int
    p: float
    method: str


def run_homogeneity_test(
    model: Model, counts: Int[np.ndarray, "participant category"], seed: int = 1
) -> HomogeneityTestResult:
    """Test Pearson's χ² of the participant × category tables, summed over the trees.

    If over a fifth of the expected counts are below 5 (Cochran, 1954), the p value is a Monte
    Carlo estimate from random tables with the observed margins (Hope, 1968).
    """
    tables = [counts[:, tree] for tree in get_tree_slices(model)]
    tables = [table[np.ix_(table.any(axis=1), table.any(axis=0))] for table in tables]
    tables = [table for table in tables if min(table.shape) > 1]
    expected_tables = [
        np.outer(table.sum(axis=1), table.sum(axis=0) / table.sum()) for table in tables
    ]
    statistic = float(sum(map(_compute_chi_square, tables, expected_tables)))
    df = sum((len(table) - 1) * (table.shape[1] - 1) for table in tables)
    if df == 0:
        return HomogeneityTestResult(statistic, 0, np.nan, "none")
    sparse_cell_count = sum((table < _MIN_EXPECTED_COUNT).sum() for table in expected_tables)
    if _MIN_CELLS_PER_SPARSE_CELL * sparse_cell_count <= sum(table.size for table in tables):
        return HomogeneityTestResult(statistic, df, float(special.chdtrc(df, statistic)), "χ²")

    simulated = _simulate_null_statistics(tables, expected_tables, np.random.default_rng(seed))
    p = (1 + (simulated >= statistic - _TIE_TOLERANCE).sum()) / (_SIMULATED_TABLE_COUNT + 1)
    return HomogeneityTestResult(statistic, df, p, "Monte Carlo")


def _simulate_null_statistics(
    tables: list[np.ndarray], expected_tables: list[np.ndarray], rng: np.random.Generator
) -> np.ndarray:
    """Return draws of the summed χ² of random tables that have the margins of `tables`."""
    from scipy.stats import random_table  # slow to import

    statistics = np.zeros(_SIMULATED_TABLE_COUNT)
    for table, expected in zip(tables, expected_tables, strict=True):
        null_distribution = random_table(table.sum(axis=1), table.sum(axis=0), seed=rng)
        for chunk in np.array_split(statistics, 1 + table.size // _CELLS_PER_CHUNK):
            if len(chunk):
                chunk += _compute_chi_square(null_distribution.rvs(len(chunk)), expected)
    return statistics


def _compute_chi_square(observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Return Pearson's χ² of each contingency table in the last two axes of `observed`."""
    return ((observed - expected) ** 2 / expected).sum(axis=(-2, -1))
