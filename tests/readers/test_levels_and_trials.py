"""Reading of within-subject levels and of trial-level logs."""

import numpy as np
import pandas as pd
import pytest
from helpers.models import BINOMIAL_MODEL
from helpers.studies import get_reference_path, read_study
from hypothesis import given, settings
from hypothesis import strategies as st

import mpt_nb as mpt

MODEL = BINOMIAL_MODEL.within({"day": [1, 2]})
LONG_FORM_CSV = """id,group,day,age,mood,heads1,tails1,heads2,tails2
1,a,2,30,5,1,2,3,4
1,a,1,,6,5,6,7,8
1,b,1,41,7,9,1,,
"""
COUNTS = [[5, 6, 7, 8, 1, 2, 3, 4], [9, 1, 0, 0, 0, 0, 0, 0]]


def test_long_form_has_a_row_per_level():
    data = mpt.read_data(LONG_FORM_CSV.encode(), MODEL, "id", "group")
    assert (data.ids, data.counts.tolist()) == (("1", "1"), COUNTS)
    expected = {"age": [30, 41], "mood[1]": [6, 7], "mood[2]": [5, np.nan]}
    pd.testing.assert_frame_equal(data.covariates, pd.DataFrame(expected), check_dtype=False)
    assert mpt.read_data(data.table, MODEL, "id", "group") == data


@pytest.mark.parametrize("name_format", ["{}[{}]", "{}_{}", "{}.day{}", "Day{1} {0}"])
def test_wide_form_matches_level_suffixes_and_prefixes(name_format):
    names = [name_format.format(name, day) for day in (1, 2) for name in BINOMIAL_MODEL.categories]
    table = pd.DataFrame(COUNTS, columns=names).iloc[:, ::-1]
    assert mpt.read_data(table, MODEL).counts.tolist() == COUNTS
    with pytest.raises(mpt.InputError, match=r"no columns of its own for 'tails2\[2\]'"):
        mpt.read_data(table.iloc[:, 1:], MODEL)


def test_summed_counts_need_no_id():
    data = mpt.read_data(LONG_FORM_CSV.encode(), MODEL, condition="group")
    assert data.counts.tolist() == COUNTS


@pytest.mark.parametrize(
    ("old", "new", "roles", "message"),
    [
        ("1,b,1", "1,b,3", ("id", "group"), "Line 4 .*'day'.*'3' is not among the model's levels"),
        ("1,b,1", "1,a,1", ("id", "group"), "Line 4 .*repeated from line 3, with the same day"),
        ("", "", (), "Line 4 .*same day as line 3. Name the column"),
        ("day", "dya", ("id", "group"), "no column 'day' for the within-subject factor"),
        ("", "", ("id", "day"), "cannot be the id or the condition too"),
    ],
)
def test_invalid_long_form_raises_input_error(old, new, roles, message):
    with pytest.raises(mpt.InputError, match=message):
        mpt.read_data(LONG_FORM_CSV.replace(old, new).encode(), MODEL, *roles)


def test_tree_duplicated_across_levels_raises_input_error():
    rows = [[index, day, index, day, index, 9 - index] for index in range(6) for day in (1, 2)]
    with pytest.raises(mpt.InputError, match="tree 'second' are the same at every level"):
        mpt.read_data(
            pd.DataFrame(rows, columns=["id", "day", *BINOMIAL_MODEL.categories]), MODEL, "id"
        )


YES_NO_MODEL = mpt.read_model("old yes a\nold no 1-a\nnew yes b\nnew no 1-b")
TRIAL_LOG = b"""id,age,rt,type,resp,word
1,20,.5,old,yes,cat
1,20,.6,New,YES,dog
2,31,.7,old,no,dog
2,31,.8,old,no,cat
"""


def read_log(log=TRIAL_LOG, model=YES_NO_MODEL, **options):
    return mpt.read_trials(log, model, **{"id": "id", "tree": "type", "response": "resp"} | options)


def test_trial_log_is_aggregated_to_counts():
    data = read_log(item="word")
    assert data.counts.tolist() == [[1, 0, 1, 0], [0, 2, 0, 0]]
    assert data.covariates.to_dict("list") == {"age": [20, 31]}
    assert mpt.read_trials(data.log, YES_NO_MODEL, "id", response="category", item="item") == data
    assert (
        read_log(model=mpt.catalogue()["two_high_threshold"].model()).counts.tolist()
        == data.counts.tolist()
    )


def test_custom_response_codes_can_be_mapped_and_ignored():
    log = TRIAL_LOG.replace(b"old,no", b"old,n") + b"2,31,3,old,,cat\n2,31,1,practice,yes,cow\n"
    with pytest.raises(mpt.InputError, match=r"Line 6 .*'resp': an empty cell is no category"):
        read_log(log, ignore="n")
    with pytest.raises(mpt.InputError, match=r"Line 4 .*'resp': 'n' is no category of tree 'old'"):
        read_log(log, ignore="")
    with pytest.raises(mpt.InputError, match=r"Line 7 .*'type': 'practice' is none of the model's"):
        read_log(log, ignore="", categories={"old_no": ("old", "n")})
    assert read_log(log, ignore=["", "practice"], categories={"old_no": ("old", "n")}) == read_log()
    with pytest.raises(mpt.InputError, match="Name the column that holds each trial's tree"):
        read_log(tree=None)


@settings(derandomize=True, deadline=None, database=None, max_examples=30)
@given(
    st.lists(
        st.tuples(st.integers(1, 3), st.integers(1, 2), st.sampled_from(BINOMIAL_MODEL.categories)),
        min_size=1,
    )
)
def test_trial_log_and_count_table_give_equal_data(rows):
    log = pd.DataFrame(rows, columns=["id", "day", "answer"]).sort_values("id")
    table = (
        log.value_counts(sort=False)
        .unstack(fill_value=0)
        .reindex(columns=BINOMIAL_MODEL.categories, fill_value=0)
    )
    assert mpt.read_trials(log, MODEL, "id", response="answer") == mpt.read_data(
        table.sort_index(), MODEL, "id"
    )


def test_singmann_2013_log_matches_crosstab():
    model, data = read_study("singmann2013")
    log = pd.read_csv(get_reference_path("studies", "singmann2013", "data.csv"))
    data_by_race = mpt.read_trials(
        log, model.within({"race": ["arabic", "german"]}), "id", tree="type", response="resp"
    )
    expected = pd.crosstab(log.id, log.type + "_" + log.resp + "[" + log.race + "]")
    assert (
        data_by_race.counts.tolist()
        == expected.loc[log.id.unique(), list(data_by_race.categories)].to_numpy().tolist()
    )
    assert (data_by_race.counts.reshape(42, 2, 6).sum(axis=1) == data.counts).all()
    assert (len(data.trials.item), len(data.trials.items)) == (len(log), log.stim.nunique())


@pytest.mark.parametrize("index", [False, True])
def test_header_is_detected_in_log_without_numeric_columns(index):
    log = pd.DataFrame(
        {
            "id": ["s1", "s1", "s2"],
            "type": "old",
            "resp": ["yes", "no", "no"],
            "word": ["word 1", "word 2", "word 1"],
        }
    )
    assert read_log(log.to_csv(index=index).encode(), item="word") == read_log(log, item="word")


def test_r_na_string_is_not_a_condition():
    text = b"g,sex,heads1,tails1,heads2,tails2\na,f,1,2,3,4\nNA,NA,1,2,3,4\n"
    assert list(mpt.read_data(text, BINOMIAL_MODEL).covariates.sex.isna()) == [False, True]
    with pytest.raises(mpt.InputError, match=r"Line 3 .*'NA' may stand for a missing value"):
        mpt.read_data(text, BINOMIAL_MODEL, condition="g")
