"""The tables and the `FitResult` of the maximum-likelihood branches."""

import numpy as np

from mpt_nb.branches.base import (
    FitRequest,
    FitResult,
    build_frequencies_table,
    build_individuals_table,
)
from mpt_nb.branches.common.mle import MLEResults
from mpt_nb.branches.table_schemas import PARTICIPANT_INDEX, TableChunk
from mpt_nb.stats import multinomial
from mpt_nb.stats.estimates import IndividualEstimates, SummaryColumns
from mpt_nb.utils.formatting import format_list

_CELLS_PER_SPARSE_CELL = 5  # Cochran's rule allows one sparse cell in five


def build_chi_square_table(mle: MLEResults, summed: bool) -> TableChunk:
    """Return the χ² test of G² for each data set or, if `summed`, for their sum.

    The column `reliable` is false if more than a fifth of the expected counts are below 5
    (Cochran, 1954), or if an order restriction is active.
    """
    g2, df, sparse_cell_count, cell_count, active_count = (
        values.sum(keepdims=True) if summed else values
        for values in (
            mle.g2,
            mle.df,
            mle.sparse_cell_count,
            mle.cell_count,
            mle.has_active_constraint,
        )
    )
    is_sparse = (df > 0) & (_CELLS_PER_SPARSE_CELL * sparse_cell_count > cell_count)
    is_constrained = (df > 0) & (active_count > 0)
    notes = [
        "With df = 0 there is no χ² test.",
        "Many expected counts are below 5, so the χ² p is unreliable.",
        "An order restriction binds, so the χ² p is too small.",
    ]
    p_values = multinomial.compute_chi_square_p(g2, df)
    return {
        "statistic": "G2",
        "value": g2,
        "df": df,
        "p": p_values,
        **({"p_asymptotic": p_values} if summed else {}),
        "reliable": ~(is_sparse | is_constrained),
        "note": np.select([df == 0, is_sparse, active_count > 0], notes, ""),
    }


def build_individual_ml_result(
    request: FitRequest,
    mle: MLEResults,
    columns: SummaryColumns,
    summed_test: TableChunk,
    participant_tests: TableChunk,
) -> FitResult:
    """Return the result of a branch that averages the participants' identified ML estimates.

    Args:
        columns: The columns of `individuals`, with the axes (parameter, participant). They must
            include `estimate` and `identified`.
        summed_test: The table `fit`, which tests the sum of the participants' G².
        participant_tests: The columns of `individual_fit`, with one value per participant.
    """
    identified, participant_count = columns["identified"], len(request.counts)
    parameters = request.model.parameters
    exclusions = [
        f"{name} for {count}"
        for name, count in zip(parameters, (~identified).sum(axis=1), strict=True)
        if count
    ]
    messages = []
    if exclusions:
        messages.append(
            f"Not identified, and left out of the mean: {format_list(exclusions)} "
            f"of {participant_count} participants."
        )
    if (identified.sum(axis=1) < 2).any():
        messages.append("A mean of fewer than two participants has no SE.")
    estimates = IndividualEstimates(np.where(identified, columns["estimate"], np.nan))
    if (is_constant := estimates.compute_summary(request.level)["se"] == 0).any():
        constant_names = format_list(np.array(parameters)[is_constant])
        messages.append(
            f"All participants have the same estimate of {constant_names}, "
            "which leaves no spread for a t interval."
        )
    return FitResult(
        estimates,
        {
            "fit": summed_test,
            "frequencies": build_frequencies_table(request, mle.expected_counts),
            "individuals": build_individuals_table(request.model, columns),
            "individual_fit": {
                PARTICIPANT_INDEX: np.arange(participant_count),
                **participant_tests,
            },
        },
        unidentified=int((~identified).sum()),
        message=" ".join(messages),
    )
