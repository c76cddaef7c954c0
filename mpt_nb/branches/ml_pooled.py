"""Maximum likelihood on the summed counts."""

import numpy as np

from mpt_nb.branches.base import FitRequest, FitResult, build_frequencies_table
from mpt_nb.branches.common.ml_results import build_chi_square_table
from mpt_nb.branches.common.mle import compute_mle
from mpt_nb.stats.estimates import AsymptoticEstimates
from mpt_nb.utils.formatting import format_list


def fit(request: FitRequest) -> FitResult:
    summed_counts = request.counts.sum(axis=0, keepdims=True)
    mle = compute_mle(request.model, summed_counts, request.on_progress, request.level)
    theta, identified = mle.theta[:, 0], mle.identified[:, 0]
    is_constrained = request.model.order.find_active_constraints(mle.theta)[:, 0]
    is_on_boundary = identified & ((theta == 0) | (theta == 1) | is_constrained)
    estimates = AsymptoticEstimates(
        np.where(identified, theta, np.nan),
        mle.covariance_factors[..., 0],
        mle.confidence_limits[..., 0],
    )
    is_singular = identified & ~is_on_boundary & np.isnan(estimates.se)
    masks_by_note = {
        "Not identified by these data": ~identified,
        "On the boundary, so without an SE": is_on_boundary,
        "Without an SE, as the information is singular": is_singular,
    }
    names = np.array(request.model.parameters)
    return FitResult(
        estimates,
        {
            "fit": build_chi_square_table(mle, summed=True),
            "frequencies": build_frequencies_table(request, mle.expected_counts),
        },
        unidentified=int((~identified).sum()),
        message=" ".join(
            f"{note}: {format_list(names[mask])}."
            for note, mask in masks_by_note.items()
            if mask.any()
        ),
    )
