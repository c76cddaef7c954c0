"""Maximum likelihood for each participant, bootstrapped from their fitted model."""

import numpy as np

from mpt_nb.branches.base import FitRequest, FitResult
from mpt_nb.branches.common.bootstrap import bootstrap_participants
from mpt_nb.branches.common.double_bootstrap import compute_summed_p, count_nested_samples
from mpt_nb.branches.common.ml_results import build_individual_ml_result
from mpt_nb.branches.common.mle import compute_mle
from mpt_nb.stats.multinomial import compute_bootstrap_p

_MAX_SAMPLES_PER_NESTED_SAMPLE = 4


def fit(request: FitRequest) -> FitResult:
    mle = compute_mle(request.model, request.counts, lambda _: request.on_progress(0))
    sample_count, participant_count = request.effort.bootstrap_samples, len(request.counts)
    nested_count = 0
    if participant_count > 1:
        min_count = sample_count // _MAX_SAMPLES_PER_NESTED_SAMPLE
        nested_count = int(
            np.clip(count_nested_samples(participant_count), min_count, sample_count)
        )
    columns, null_samples = bootstrap_participants(
        request, mle, mle.category_probabilities, sample_count, nested_count
    )
    summed_g2 = np.array([mle.g2.sum()])
    single_bootstrap_p = compute_bootstrap_p(summed_g2, null_samples.first_level.sum(axis=0))
    summed_p = single_bootstrap_p
    if participant_count > 1:
        min_p = 1 / (sample_count + 1)
        summed_p = np.array([max(compute_summed_p(summed_g2[0], null_samples), min_p)])
    return build_individual_ml_result(
        request,
        mle,
        columns,
        summed_test={
            "statistic": "G2",
            "value": summed_g2,
            "df": mle.df.sum(),
            "p": summed_p,
            "p_single_bootstrap": single_bootstrap_p,
        },
        participant_tests={
            "statistic": "G2",
            "value": mle.g2,
            "df": mle.df,
            "p": compute_bootstrap_p(mle.g2, null_samples.first_level),
        },
    )
