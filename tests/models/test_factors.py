import copy

import numpy as np
import pytest
from helpers.models import RECOGNITION_MODEL
from hypothesis import given, settings
from hypothesis import strategies as st

import mpt_nb as mpt
from mpt_nb.expressions.parser import parse_expression
from mpt_nb.expressions.subscripts import append_subscripts
from mpt_nb.stats.multinomial import compute_category_probabilities

PAIR_CLUSTERING = mpt.catalogue()["pair_clustering"].model().unrestricted
DESIGN = {"lag": ["short", "long"], "trial": [1, 2]}


@pytest.mark.parametrize(
    ("shared", "restrictions", "expected"),
    [
        ("u", ["u = a"], "c[1] c[2] c[3] r[1] r[2] r[3] u"),
        (["a", "c"], ["u = a"], "c r[1] r[2] r[3] u"),
        (["u", "a", "r"], ["c[2] = c[3]"], "c[1] c[2] r u a"),
        (["u", "a", "r"], ["c[1] = c[2] = c[3.0]"], "c r u a"),
        (["u", "a", "c"], ["r[trial = 1] = .5"], "c r[2] r[3] u a"),
    ],
)
def test_restrict_and_within_commute(shared, restrictions, expected):
    restricted_first = PAIR_CLUSTERING.restrict(restrictions).within({"trial": [1, 2, 3]}, shared)
    restricted_last = PAIR_CLUSTERING.within({"trial": [1, 2, 3]}, shared).restrict(restrictions)
    assert restricted_first == restricted_last == copy.deepcopy(restricted_last)
    assert restricted_first.parameters == tuple(expected.split())


def test_shared_string_is_one_parameter_name():
    with pytest.raises(mpt.InputError, match="no parameter 'cua'"):
        PAIR_CLUSTERING.within({"trial": [1, 2, 3]}, shared="cua")


def test_crossed_factors_share_parameters_independently():
    model = RECOGNITION_MODEL.within(DESIGN, shared={"lag": ["g"]}).restrict("D[short] = D[long]")
    assert model.parameters == ("D[1]", "D[2]", "g[1]", "g[2]")
    model = RECOGNITION_MODEL.within(DESIGN, shared=["g"])
    assert model.parameters == ("D[short, 1]", "D[short, 2]", "D[long, 1]", "D[long, 2]", "g")
    assert model.categories[4] == "hit[short, 2]"
    cell_probabilities = [
        compute_category_probabilities(RECOGNITION_MODEL, np.array([d, 0.3]))
        for d in (0.1, 0.2, 0.6, 0.9)
    ]
    actual = compute_category_probabilities(model, np.array([0.1, 0.2, 0.6, 0.9, 0.3]))
    assert actual == pytest.approx(np.concatenate(cell_probabilities))
    assert mpt.read_model(model.to_eqn()).parameters[:3] == ("D_short_1", "g", "D_short_2")


@pytest.mark.parametrize(
    ("factors", "shared", "message"),
    [
        (["trial"], (), "`factors` must be a non-empty dict of levels"),
        ({"trial": 3}, (), "two or more levels"),
        ({"trial": [1, 1.0]}, (), "level '1' 2 times"),
        (DESIGN, {"day": ["g"]}, "`shared` must be factor names .*got 'day'"),
        ({"id": range(10**6)}, (), "the limit is 500"),
        ({"id": range(300)}, (), "600 parameters"),
    ],
)
def test_invalid_factors_raise_input_error(factors, shared, message):
    with pytest.raises(mpt.InputError, match=message):
        RECOGNITION_MODEL.within(factors, shared)


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(
        st.text('ab 1,"=[]–#;<', min_size=1).map(lambda text: " ".join(text.split())).filter(bool),
        min_size=2,
        max_size=2,
        unique=True,
    )
)
def test_arbitrary_level_round_trips_as_subscript(levels):
    node = parse_expression(append_subscripts("D", levels), allow_subscripts=True)
    assert [subscript.level for subscript in node.subscripts] == levels
    model = RECOGNITION_MODEL.within({"x": levels})
    assert model.restrict(" = ".join(model.parameters[:2])).parameters[0] == "D"


def test_distinct_parameters_get_distinct_names():
    model = RECOGNITION_MODEL.within({name: [1, 2] for name in "ABC"}, shared="g")
    restricted_model = model.restrict(["D[1, 2, 1] = D[1, 2, 2]", "D[1, 1, 2] = D[2, 1, 2]"])
    assert len(restricted_model.parameters) == 7
