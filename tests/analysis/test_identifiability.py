"""Tests of the search for identifying restrictions."""

import pytest

import mpt_nb as mpt
from mpt_nb.models.catalogue import find_catalogue_entry


@pytest.mark.parametrize(
    ("name", "rank_deficiency"), [("source_monitoring", 2), ("prospective_memory", 3)]
)
@pytest.mark.parametrize("is_in_catalogue", [True, False])
def test_suggested_restrictions_identify_the_model(name, rank_deficiency, is_in_catalogue):
    equations = mpt.catalogue()[name].equations
    model = mpt.read_model(equations if is_in_catalogue else f"{equations}# modified")
    assert (find_catalogue_entry(model) is not None) == is_in_catalogue
    report = mpt.identifiability(model)
    assert not report.identified and report.trade_offs and report.suggestions
    assert report.parameters - report.rank == rank_deficiency
    for restrictions in report.suggestions:
        assert mpt.identifiability(model.restrict(restrictions)).identified
