"""Maximum likelihood for each participant, bootstrapped from their observed proportions."""

import math

from mpt_nb.branches.base import FitRequest, FitResult
from mpt_nb.branches.common.bootstrap import bootstrap_participants
from mpt_nb.branches.common.ml_results import build_individual_ml_result
from mpt_nb.branches.common.mle import compute_mle
from mpt_nb.stats.multinomial import compute_proportions


def fit(request: FitRequest) -> FitResult:
    mle = compute_mle(request.model, request.counts, lambda _: request.on_progress(0))
    observed_proportions = compute_proportions(request.model, request.counts)
    sample_count = request.effort.bootstrap_samples
    columns = bootstrap_participants(request, mle, observed_proportions, sample_count).columns
    common_columns = {
        "statistic": "G2",
        "p": math.nan,
        "note": "The samples are not drawn under the model, so give no p.",
    }
    return build_individual_ml_result(
        request,
        mle,
        columns,
        summed_test={**common_columns, "value": [mle.g2.sum()], "df": mle.df.sum()},
        participant_tests={**common_columns, "value": mle.g2, "df": mle.df},
    )
