import numpy as np
import pandas as pd
import pytest
from helpers.models import BINOMIAL_MODEL

import mpt_nb as mpt

COUNTS = b"id,group,heads1,tails1,heads2,tails2\n007,a,1,9,2,8\n8,a,3,7,4,6\n9,b,5,5,6,4\n"
DATA = mpt.read_data(COUNTS, BINOMIAL_MODEL, "id", "group")


def test_rows_are_matched_by_id_and_mismatches_are_reported():
    data = DATA.add_covariates(b"subject;span\n9;3,5\n7;1,5\n12;2\n", id="subject")
    np.testing.assert_equal(data.covariates.span.to_numpy(), [1.5, np.nan, 3.5])
    assert data.notes == (
        "The covariates have no row for 1 participant: 8.",
        "No participant has the id of 1 row of covariates.",
    )
    assert (data.ids, data.conditions) == (DATA.ids, DATA.conditions)


def test_conditions_from_the_second_table_equal_those_from_one_table():
    second = pd.DataFrame({"id": [9, 8, 7], "group": list("baa"), "drug": list("xyx")})
    expected = mpt.read_data(
        DATA.table.assign(drug=list("xyx")), BINOMIAL_MODEL, "id", ["group", "drug"]
    )
    assert DATA.add_covariates(second, condition="drug") == expected


def test_tables_without_ids_are_matched_by_row():
    data = mpt.read_data(DATA.table.drop(columns="id"), BINOMIAL_MODEL)
    joined = data.add_covariates(b"hand\nleft\nright\nleft\n")
    assert joined.covariates.hand.tolist() == ["left", "right", "left"]
    with pytest.raises(mpt.InputError, match="2 rows for 3 participants"):
        data.add_covariates(b"span\n1\n2\n")
    with pytest.raises(mpt.InputError, match="has the ids 'subject', but the counts have none"):
        data.add_covariates(b"subject,span\n3,1\n2,2\n1,4\n")


def test_ids_that_repeat_between_conditions_need_the_condition_column():
    data = mpt.read_data(COUNTS.replace(b"\n9,", b"\n8,"), BINOMIAL_MODEL, "id", "group")
    joined = data.add_covariates(b"id,group,span\n8,b,3\n8,a,2\n7,a,1\n")
    assert joined.covariates.span.tolist() == [1, 2, 3]
    with pytest.raises(mpt.InputError, match="'8' occurs in several conditions"):
        data.add_covariates(b"id,span\n8,3\n7,1\n")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"span\n1\n2\n3\n", {}, "no column 'id'. Pass .* as `id`"),
        (b"id,span\n8,1\n8,2\n", {}, "Line 3 .*'8' is repeated from line 2"),
        (b"id,span\np8,1\np9,2\n", {}, "No id in the column 'id'"),
        (b"id,group,span\n8,b,1\n", {}, "id '8' it is 'a' in the counts and 'b' in the covariates"),
        (b"id,heads1\n8,1\n", {}, "name of a category"),
        (b"id,drug\n8,x\n9,y\n", {"condition": "drug"}, "no condition, for the id 007"),
    ],
)
def test_invalid_join_raises(content, options, message):
    with pytest.raises(mpt.InputError, match=message):
        DATA.add_covariates(content, **options)


def test_ids_that_pandas_wrote_as_floats_match():
    joined = DATA.add_covariates(b"id,span\n9.0,3\n8.0,2\n7.0,1\n")
    assert joined.covariates.span.tolist() == [1, 2, 3]


def test_unused_ids_prevent_a_match_by_row():
    data = mpt.read_data(COUNTS, BINOMIAL_MODEL)
    with pytest.raises(mpt.InputError, match="Read the counts with `id`"):
        data.add_covariates(b"subject,span\n1,10\n2,20\n3,30\n")
