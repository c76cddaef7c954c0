"""Tests of `pooling_bias`."""

import numpy as np
import pytest
from helpers.models import RECOGNITION_MODEL

import mpt_nb as mpt


def test_heterogeneity_biases_pooled_estimates_and_reduces_coverage():
    table = mpt.pooling_bias(
        RECOGNITION_MODEL, 0.5, sds=[0, 1], correlations={("D", "g"): 0.8}, replications=1000
    )
    homogeneous_row, heterogeneous_row = table.query("parameter == 'g'").itertuples()
    assert (homogeneous_row.bias, homogeneous_row.coverage) == (
        pytest.approx(0, abs=0.003),
        pytest.approx(0.95, abs=0.025),
    )
    # Pooling weights each participant's g by 1 − D, and cov(D, g) = arcsin(.8/2)/2π.
    assert heterogeneous_row.bias == pytest.approx(-np.arcsin(0.4) / np.pi, abs=0.008)
    assert heterogeneous_row.coverage < 0.2
