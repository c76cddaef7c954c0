import numpy as np
import pytest
from helpers.models import fit_counts
from helpers.studies import read_study

import mpt_nb as mpt
from mpt_nb.stats.multinomial import compute_category_probabilities

ENTRIES = mpt.catalogue()
DESIGN_CONSTANTS = {"prospective_memory": {"g": 0.06, "c": 0.5}, "who_said_what": {"inv_n": "1/4"}}


def build_catalogue_model(name, submodel=None):
    return ENTRIES[name].model(submodel, **DESIGN_CONSTANTS.get(name, {}))


@pytest.mark.parametrize("name", ENTRIES)
def test_entry_is_complete_and_identified(name):
    entry, model = ENTRIES[name], build_catalogue_model(name)
    unrestricted_model = model.unrestricted
    assert set(entry.core) <= set(entry.parameters) == set(unrestricted_model.parameters)
    theta = np.random.default_rng(0).uniform(size=len(unrestricted_model.parameters))
    tree_sums = np.bincount(
        unrestricted_model.tree_of_category,
        compute_category_probabilities(unrestricted_model, theta),
    )
    assert tree_sums == pytest.approx(np.ones(len(unrestricted_model.trees)))
    for submodel in [None, *entry.submodels]:
        mpt.check_identified(build_catalogue_model(name, submodel))


@pytest.mark.slow
@pytest.mark.parametrize("name", ENTRIES)
def test_simulated_parameters_are_recovered(name):
    model, rng = build_catalogue_model(name), np.random.default_rng(1)
    true_theta = rng.uniform(0.25, 0.75, (len(model.parameters), 5))
    category_probabilities = compute_category_probabilities(model, true_theta)
    tree_probabilities = [
        category_probabilities[:, model.tree_of_category == tree]
        for tree in range(len(model.trees))
    ]
    counts = np.hstack([rng.multinomial(10**8, block) for block in tree_probabilities])
    estimates = fit_counts(model, counts, "ml_pooled", conditions="abcde").estimates
    assert (abs(estimates.estimate - true_theta.T.ravel()) < 4 * estimates.se).all()
    assert estimates.se.max() < 0.02


PROSPECTIVE_MEMORY_COLUMNS = [
    f"{response}{tree}" for tree in "1234" for response in ("Yes", "No", "PM")
]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("study", "name", "submodel", "columns", "parameter_mapping"),
    [
        ("smith2011", "prospective_memory", None, PROSPECTIVE_MEMORY_COLUMNS, {"M1": "M"}),
        ("arnold2013", "source_monitoring", None, [a + b for a in "EUN" for b in "EUN"], {}),
        (
            "kuhlmann2011",
            "source_monitoring",
            "4",
            [f"Y{a}{b}" for a in "eun" for b in "eun"],
            {"D1": "D", "d1": "d", "a": "g"},
        ),
        (
            "bayen1990",
            "pair_clustering",
            None,
            [*(f"lag0E{k}" for k in "1234"), "F1", "F2"],
            {"u": "a"},
        ),
        ("riefer2002", "pair_clustering_pairs_only", None, None, {}),
        ("roc6", "confidence_2htm", "equal_r", None, {}),
        ("singmann2013", "two_high_threshold_unsure", None, None, {}),
    ],
)
def test_entry_fit_matches_published_model(study, name, submodel, columns, parameter_mapping):
    reference_model, reference_data = read_study(study)
    model = build_catalogue_model(name, submodel)
    if reference_model.factors:
        model = model.within({factor.name: factor.levels for factor in reference_model.factors})
    column_mapping = dict(zip(model.categories, columns, strict=True)) if columns else None
    data = mpt.read_data(
        reference_data.table,
        model,
        reference_data.id_column,
        reference_data.condition_columns,
        columns=column_mapping,
    )
    actual = mpt.multiverse(model, data, branches="ml_pooled")
    reference = mpt.multiverse(reference_model, reference_data, branches="ml_pooled")
    assert list(actual.fit.value) == pytest.approx(list(reference.fit.value), abs=1e-6)
    keys = ["condition", "parameter", *(factor.name for factor in model.factors)]
    renamed_estimates = actual.estimates.replace({"parameter": parameter_mapping})
    merged = renamed_estimates.merge(reference.estimates, on=keys)
    assert len(merged) == len(reference.estimates)
    np.testing.assert_allclose(
        merged[["estimate_x", "se_x"]], merged[["estimate_y", "se_y"]], atol=1e-4
    )


def test_missing_design_constant_or_unknown_submodel_raises_input_error():
    with pytest.raises(mpt.InputError, match="Your design fixes c: c is the share"):
        ENTRIES["prospective_memory"].model(g=0.1)
    with pytest.raises(mpt.InputError, match="no submodel '7'"):
        ENTRIES["source_monitoring"].model(7)
