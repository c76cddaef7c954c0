"""The script that `mpt.code` generates."""

import pytest
from helpers.explorer import MODEL

import mpt_nb as mpt


def make_model_and_data(kind):
    if kind == "example":
        study = mpt.example("pair_clustering")
        return study.model, study.data
    model = mpt.read_model(MODEL + '# """\\', "g < .9")
    if kind == "within":
        model = model.within({"day": ["b", "a"]}, "g")
    population = mpt.People("trait", 0.3, item_sd=0.3 if kind == "trials" else 0.0)
    data = mpt.simulate(model, 0.5, 5, 4, population)
    if kind == "split":
        data = mpt.extreme_groups(mpt.read_data(data.table.drop(columns="id"), model), "true_D")
    return model, data


@pytest.mark.parametrize("kind", ["example", "within", "trials", "split"])
def test_script_rebuilds_model_data_and_settings(kind):
    model, data = make_model_and_data(kind)
    priors = mpt.Priors(a={model.parameters[0]: 2})
    results = mpt.multiverse(model, data, branches="ml_pooled", priors=priors)
    namespace = {}
    exec(mpt.code(results), namespace)  # noqa: S102
    assert namespace["model"] == model
    assert namespace["data"] == data
    assert namespace["results"].settings == results.settings
