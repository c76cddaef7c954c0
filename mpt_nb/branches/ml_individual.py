"""Maximum likelihood for each participant, with asymptotic SEs and profile-likelihood intervals."""

from dataclasses import replace

import numpy as np

from mpt_nb.branches.base import FitRequest, FitResult
from mpt_nb.branches.common.bootstrap import bootstrap_participants
from mpt_nb.branches.common.double_bootstrap import compute_summed_p, count_nested_samples
from mpt_nb.branches.common.ml_results import build_chi_square_table, build_individual_ml_result
from mpt_nb.branches.common.mle import MLEResults, compute_mle
from mpt_nb.branches.table_schemas import TableChunk


def fit(request: FitRequest) -> FitResult:
    mle = compute_mle(request.model, request.counts, request.on_progress, request.level)
    columns = {
        "estimate": mle.theta,
        "se": np.linalg.norm(mle.covariance_factors, axis=1),
        "lower": mle.confidence_limits[:, 0],
        "upper": mle.confidence_limits[:, 1],
        "identified": mle.identified,
    }
    return build_individual_ml_result(
        request,
        mle,
        columns,
        summed_test=_build_summed_test(request, mle),
        participant_tests=build_chi_square_table(mle, summed=False),
    )


def _build_summed_test(request: FitRequest, mle: MLEResults) -> TableChunk:
    """Return the test of the summed G², by a double bootstrap if there are several participants."""
    if len(request.counts) == 1 or not mle.df.any():
        return build_chi_square_table(mle, summed=True)
    # The seed is fixed, because this branch's results must not depend on the user's seed.
    request = replace(request, rng=np.random.default_rng(0))
    sample_count = count_nested_samples(len(request.counts))
    null_samples = bootstrap_participants(
        request, mle, mle.category_probabilities, sample_count, nested_count=sample_count
    ).null_samples
    # An active order restriction does not invalidate a bootstrap p, so it is not flagged.
    unflagged_mle = mle._replace(has_active_constraint=np.zeros_like(mle.has_active_constraint))
    return {
        **build_chi_square_table(unflagged_mle, summed=True),
        "p": compute_summed_p(mle.g2.sum(), null_samples),
    }
