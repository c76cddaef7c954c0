from itertools import combinations

import numpy as np
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import mpt_nb as mpt
from mpt_nb.likelihoods import likelihood
from mpt_nb.likelihoods.model_arrays import build_auxiliary_arrays
from mpt_nb.stats.multinomial import compute_category_probabilities

PAIR_CLUSTERING = mpt.catalogue()["pair_clustering"].model().unrestricted
CONSTANTS = {".3": 0.3, ".6": 0.6}
BOUNDS = ["c", "r", "u", "a", *CONSTANTS]
ORDERED_MODEL = mpt.read_model("t x a\nt y 1-a\nu v b\nu w 1-b", "a < b")


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(list(combinations(range(len(BOUNDS)), 2))), min_size=1, max_size=6),
    st.permutations(BOUNDS),
)
def test_transform_maps_unit_cube_onto_feasible_region(index_pairs, bounds):
    inequalities = [(bounds[lower], bounds[upper]) for lower, upper in index_pairs]
    try:
        model = PAIR_CLUSTERING.restrict([f"{lower} < {upper}" for lower, upper in inequalities])
    except mpt.InputError:
        assume(False)

    def is_feasible(theta):
        values = dict(zip(model.parameters, theta, strict=True)) | CONSTANTS
        mask = np.ones(theta.shape[1], bool)
        for lower, upper in inequalities:
            mask &= values[lower] <= values[upper] + 1e-12
        return mask

    points = np.random.default_rng(0).uniform(size=(4, 3000))
    feasible_points = points[:, is_feasible(points)]
    transforms = [model.order, *map(model.order.reparameterize_at, model.parameters)]
    for transform in filter(None, transforms):
        assert is_feasible(transform.to_parameters(points)).all()
        round_trip = transform.to_parameters(transform.to_auxiliary(feasible_points))
        np.testing.assert_allclose(round_trip, feasible_points)
    actual = likelihood.compute_category_probabilities(
        build_auxiliary_arrays(model), points, 1 - points
    )
    np.testing.assert_allclose(
        actual.T, compute_category_probabilities(model, model.order.to_parameters(points))
    )


def test_eqn_output_substitutes_auxiliary_parameter():
    assert ORDERED_MODEL.to_eqn().splitlines()[:2] == ["5", "t x s_a*b"]
