import pytest
from helpers.multitree_files import EQUATIONS, PARAMETERS, PROJECT, write_project
from helpers.studies import get_reference_path

import mpt_nb as mpt


@pytest.mark.parametrize(
    ("name", "g2", "df"),
    [
        ("two_data_sets", [0.00731, 0.14808], 1),
        ("edited_after_last_run", [0.15539], 2),
        ("shared_shrinkage", [2.16657], 5),
        ("fraction_as_name", [1.06329], 2),
    ],
)
def test_project_gives_the_g2_of_multitree(name, g2, df):
    path = get_reference_path("model-files", "multitree", f"{name}.mpt")
    model = mpt.read_model(path)
    data = mpt.read_data(path, model, condition="title")
    fit = mpt.multiverse(model, data, branches="ml_pooled", progress=False).fit
    assert sorted(fit.value) == pytest.approx(g2, abs=1e-5)
    assert set(fit.df) == {df}


def test_project_has_restrictions_and_data_sets():
    model = mpt.read_model(PROJECT, ["b < .9"])
    assert model.restrictions == ("b = a", "c = 0.5", "b < .9")
    data = mpt.read_data(PROJECT, model)
    assert (data.ids, data.counts[1].tolist()) == (("young", "old"), [2, 8, 4, 6, 2, 6])
    assert "make 'title' the condition" in data.notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (write_project(EQUATIONS, [], PARAMETERS | {"a": (2, 0.5)}), "'a' .*unknown constraint"),
        (write_project(EQUATIONS, [], PARAMETERS | {"a": (6, 0.5)}), "'a' .*unknown constraint"),
        (write_project(EQUATIONS, [], PARAMETERS | {"1/4": (0, 0.25)}), "not fixed to 0.25"),
        (write_project(EQUATIONS, [], PARAMETERS), "no data sets"),
        (PROJECT[:-9], "not a readable multiTree project"),
        (PROJECT.replace(b"SaveData", b"SaveDate"), "its class is multitree.utils.SaveDate"),
        (PROJECT + bytes(20_000_000), "limit of 20 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_project_raises(content, message):
    with pytest.raises(mpt.InputError, match=message):
        mpt.read_data(content, mpt.read_model(content))
