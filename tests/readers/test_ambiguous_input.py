"""Tables with several readings are refused, and the argument that the message names settles it."""

import io

import numpy as np
import pandas as pd
import pytest

import mpt_nb as mpt

MODEL = mpt.read_model("old hit a\nold miss 1-a\nnew fa b\nnew cr 1-b")
NUMBERED = mpt.read_model("a\n1-a\n\nb\n1-b")
HEADER = "id,group,hit,miss,fa,cr\n"
YOUNG = "1,young,12,3,4,11\n2,young,14,1,2,13\n3,young,13,2,3,12\n"
OLD = "4,old,10,5,2,13\n5,old,9,6,5,10\n6,old,8,7,5,10\n"
CLEAN = HEADER + YOUNG + OLD


def read_csv(text, **options):
    return mpt.read_data(text.encode(), MODEL, "id", "group", **options)


def test_position_needs_an_order_where_programs_disagree(caplog):
    content = b"18,2,12,8\n17,3,13,7\n"
    with pytest.raises(
        mpt.InputError, match=r"'model' for hit, miss, fa, cr.*'sorted' for cr, fa, hit, miss"
    ):
        mpt.read_data(content, MODEL)
    data = mpt.read_data(content, MODEL, column_order="sorted")
    assert data.counts[0].tolist() == [12, 8, 2, 18]
    assert "hit = column 3, miss = column 4, fa = column 2, cr = column 1" in caplog.text
    assert mpt.read_data(content, MODEL, column_order="model").counts[0].tolist() == [18, 2, 12, 8]


def test_sorted_order_is_by_tree_and_then_by_category():
    model = mpt.read_model("b Y p\nb x 1-p\nA z10 q\nA z2 1-q")
    data = mpt.read_data(b"5,6,7,8", model, column_order="sorted")
    assert data.table.iloc[0].to_dict() == {"z10": 5, "z2": 6, "x": 7, "Y": 8}


def test_named_columns_under_a_numbered_model_are_reported(caplog):
    data = mpt.read_data(CLEAN.encode(), NUMBERED, "id")
    assert "1 = hit, 2 = miss, 3 = fa, 4 = cr" in repr(data)
    assert caplog.messages == list(data.notes)


@pytest.mark.parametrize("first_row", ["1,2,3,4", "0,1,2,3"])
def test_consecutive_integers_can_be_names_or_counts(first_row):
    content = f"{first_row}\n4,1,2,3\n3,0,1,7\n".encode()
    with pytest.raises(mpt.InputError, match="header_row=1 for names, or header_row=0 for counts"):
        mpt.read_data(content, NUMBERED)
    assert len(mpt.read_data(content, NUMBERED, header_row=0)) == 3
    assert len(mpt.read_data(mpt.read_table(content, header_row=0), NUMBERED)) == 3
    assert mpt.read_data(content, NUMBERED, header_row=1).counts[0].tolist() == [4, 1, 2, 3]


def test_consecutive_integers_are_names_if_they_break_a_fixed_trial_count():
    assert len(mpt.read_data(b"1,2,3,4\n12,3,4,11\n10,5,2,13\n", NUMBERED)) == 2


@pytest.mark.parametrize(
    ("header_row", "message"), [(9, "that row is empty"), (-1, "integer >= 0"), ("1", "got '1'")]
)
def test_invalid_header_row_raises(header_row, message):
    with pytest.raises(mpt.InputError, match=message):
        read_csv(CLEAN, header_row=header_row)


def test_headings_above_repeated_names_become_prefixes():
    model = mpt.read_model("old yes a\nold no 1-a\nnew yes b\nnew no 1-b")
    data = mpt.read_data(b"id,new,,old,\n,yes,no,yes,no\n7,4,11,12,3\n", model, "id")
    assert (data.ids, data.counts.tolist()) == (("7",), [[12, 3, 4, 11]])


@pytest.mark.parametrize(
    "text",
    [
        HEADER + YOUNG + "Total,young,39,6,9,36\n" + OLD + "Total,old,27,18,12,33\n",
        HEADER + YOUNG + ",young 合計,39,6,9,36\n" + OLD + "総計,,66,24,21,69\n",
        HEADER + "Somme,,66,24,21,69\n" + YOUNG + OLD,
        CLEAN + "Effectif,,6,6,6,6\nMoyenne,,11,4,3.5,11.5\nSD,,2.37,2.37,1.38,1.38\n",
        HEADER + YOUNG + "Mean,young,13,2,3,12\nN,young,3,3,3,3\n" + OLD,
    ],
)
def test_summary_rows_are_skipped_and_reported(text):
    data = read_csv(text)
    assert data == read_csv(CLEAN)
    assert "Skipped as a summary" in data.notes[0]
    assert len(mpt.read_data(text.encode(), MODEL)) == 6


@pytest.mark.parametrize(
    "row",
    ["Moyenne,young,13,2,3,12", "7,young,39,6,9,36", "Total,young,40,5,9,36", "7,young,3,3,3,3"],
)
def test_possible_summary_row_needs_the_argument(row):
    text = f"{HEADER}{YOUNG}{row}\n{OLD}"
    with pytest.raises(mpt.InputError, match=r"Line 5 .*summary_rows=\[5\]"):
        read_csv(text)
    assert read_csv(text, summary_rows=[5]) == read_csv(CLEAN)
    assert len(read_csv(text, summary_rows=[])) == 7


@pytest.mark.parametrize("name", ["pilot", "Max", "M"])
def test_participant_with_an_unusual_id_is_not_skipped(name):
    text = CLEAN
    for number, other in enumerate(["Ann", "Bo", "Cy", "Di", "Ed"] if name != "pilot" else [], 1):
        text = text.replace(f"\n{number},", f"\n{other},")
    assert read_csv(text.replace("\n6,", f"\n{name},")).ids[-1] == name


def test_commented_row_raises():
    with pytest.raises(mpt.InputError, match="Line 5 of the data starts with #"):
        read_csv(HEADER + YOUNG + "# " + OLD)


@pytest.mark.parametrize("code", [99, 999, 888])
def test_missing_code_is_revealed_by_the_trial_total(code):
    text = CLEAN.replace("9,6,5,10", f"9,6,{code},{code}")
    with pytest.raises(mpt.InputError, match=f"Line 6 .*'fa': {code} looks like a code"):
        read_csv(text)
    assert read_csv(text, missing=code).counts[4].tolist() == [9, 6, 0, 0]
    assert read_csv(text, missing=[]).counts[4].tolist() == [9, 6, code, code]


def test_count_that_fits_the_trial_total_is_no_code():
    data = mpt.read_data(b"hit,miss,fa,cr\n99,1,4,96\n90,10,5,95\n80,20,9,91\n85,15,1,99\n", MODEL)
    assert data.counts[0, 0] == 99


@pytest.mark.parametrize("label", ["N/A", "#NULL!", ".", "NA", "#REF!", "-"])
def test_missing_spelling_is_no_condition(label):
    text = CLEAN.replace("6,old", f"6,{label}")
    with pytest.raises(mpt.InputError, match=r"Line 7 .*may stand for a missing value"):
        read_csv(text)
    assert label in read_csv(text, missing=[]).conditions


def test_generated_script_reads_overridden_data_back():
    text = CLEAN + "Total,N/A,66,24,21,999\n"
    data = read_csv(text, summary_rows=[], missing=[])
    names = {}
    exec(mpt.code(mpt.multiverse(MODEL, data, branches="ml_pooled", progress=False)), names)  # noqa: S102
    assert names["data"] == data


LONG = "id,response,n\n1,hit,17\n1,miss,3\n1,fa,5\n1,cr,15\n2,hit,15\n2,miss,5\n2,cr,20\n"


@pytest.mark.parametrize("name", ["n", "Freq", "y"])
def test_long_counts_need_the_count_column(name):
    content = LONG.replace(",n\n", f",{name}\n").encode()
    with pytest.raises(mpt.InputError, match=f"count='{name}'"):
        mpt.read_trials(content, MODEL, "id", response="response")
    data = mpt.read_trials(content, MODEL, "id", response="response", count=name)
    assert data.counts.tolist() == [[17, 3, 5, 15], [15, 5, 0, 20]]
    assert mpt.read_trials(content, MODEL, "id", response="response", count=1).counts.sum() == 7


def test_long_counts_without_ids_need_the_count_column():
    with pytest.raises(mpt.InputError, match="count='n'"):
        mpt.read_trials(LONG.encode(), MODEL, response="response")


def test_long_counts_skip_margins_and_detect_codes():
    margins = "Sum,hit,32\nSum,miss,8\nSum,fa,5\nSum,cr,35\n"
    options = {"id": "id", "response": "response", "count": "n"}
    assert mpt.read_trials((LONG + margins).encode(), MODEL, **options).ids == ("1", "2")
    with pytest.raises(mpt.InputError, match=r"Line 7 .*999 looks like a code"):
        mpt.read_trials(LONG.replace("miss,5", "miss,999").encode(), MODEL, **options)


def test_long_counts_with_items_expand_to_trials():
    table = pd.read_csv(io.StringIO(LONG)).assign(word=list("abababa"))
    data = mpt.read_trials(table, MODEL, "id", response="response", count="n", item="word")
    assert np.bincount(data.trials.item).tolist() == [57, 23]


def test_tree_from_two_columns_with_several_codes_for_a_category():
    model = mpt.read_model("old_strong y p\nold_strong n 1-p\nlure fa q\nlure cr 1-q")
    rows = ["old,strong,y", "old,strong,y", "old,strong,n", "new,a,y", "new,b,y", "new,a,n"]
    data = mpt.read_trials(
        "\n".join(["status,kind,key", *rows]).encode(),
        model,
        tree=["status", "kind"],
        response="key",
        categories={"fa": [("new", "a", "y"), ("new", "b", "y")], "cr": ("new", "a", "n")},
    )
    assert data.counts.tolist() == [[2, 1, 2, 1]]


def test_list_column_is_tolerated():
    log = pd.DataFrame({"id": [1, 1, 2], "key": ["hit", "cr", "fa"], "x": [np.arange(2)] * 3})
    data = mpt.read_trials(log, MODEL, "id", response="key")
    assert data.counts.tolist() == [[1, 0, 0, 1], [0, 0, 1, 0]]


def test_omissions_are_counted_everywhere(caplog, tmp_path):
    rows = ["1,20,hit", "1,20,late", "1,20,cr", "2,25,late", "3,30,fa", "3,30,hit", "4,,miss"]
    content = "\n".join(["id,age,key", *rows]).encode()
    data = mpt.median_split(
        mpt.read_trials(content, MODEL, "id", response="key", ignore="late"), "age"
    )
    expected = [
        "Of 7 trials, 2 with late were left out, and 1 participant had no other trials.",
        "The split by age left out 1 of 3 participants (1 without a value), with 1 of 5 trials.",
    ]
    assert caplog.messages == list(data.notes) == expected
    mpt.save(mpt.multiverse(MODEL, data, branches="ml_pooled", progress=False), tmp_path / "run")
    assert " ".join(expected) in mpt.methods(mpt.load(tmp_path / "run"))


ROWS = ["young,17,3,4,16", "young,15,5,3,17", "old,18,2,6,14", "old,12,8,8,12"]
NAMES, NUMBERS = ["Anna", "Ben", "Cleo", "Dora"], [1, 2, 3, 4]


def format_table(ids, extra_rows):
    return HEADER + "".join(f"{id},{row}\n" for id, row in zip(ids, ROWS, strict=True)) + extra_rows


def test_adjacent_totals_below_names_are_skipped():
    text = format_table(NAMES, "Total,young,32,8,7,33\nTotal,old,30,10,14,26\n")
    assert read_csv(text).ids == tuple(NAMES)


@pytest.mark.parametrize(
    ("ids", "extra_rows"),
    [
        (NAMES, "Alle,young,32,8,7,33\nTous,old,30,10,14,26\n"),
        (NAMES, "%,old,78,22,26,74\n"),
        (NUMBERS, "M (n=4),old,16,5,5,15\n"),
        (NUMBERS, "Spanne,old,6,6,5,5\n"),
        (NUMBERS, "MD,old,16,4,5,15\n"),
    ],
)
def test_row_with_weak_evidence_of_a_summary_raises(ids, extra_rows):
    with pytest.raises(mpt.InputError, match=r"summary_rows=\[6\]"):
        read_csv(format_table(ids, extra_rows))


def test_covariate_called_average_marks_no_summary():
    content = b"span,id,hit,miss,fa,cr\nlow,1,12,8,8,12\naverage,2,15,5,6,14\nhigh,3,18,2,4,16\n"
    assert len(mpt.read_data(content, MODEL, "id")) == 3


def test_total_column_is_no_category():
    with pytest.raises(mpt.InputError, match="4 categories and the data have 3 columns"):
        mpt.read_data(b"id,a,b,c,Total\n1,17,3,4,24\n2,15,5,3,23\n", NUMBERED)


@pytest.mark.parametrize("name", ["trials", "trial_count", "items"])
def test_count_column_may_be_named_after_trials(name):
    with pytest.raises(mpt.InputError, match=f"count='{name}'"):
        mpt.read_trials(
            LONG.replace(",n\n", f",{name}\n").encode(), MODEL, "id", response="response"
        )


def test_items_do_not_hide_a_count_column():
    table = pd.read_csv(io.StringIO(LONG)).assign(word=list("abababa"))
    with pytest.raises(mpt.InputError, match="count='n'"):
        mpt.read_trials(table, MODEL, "id", response="response", item="word")


def test_zero_rows_of_a_cross_tabulation_add_no_participants():
    content = b"id,group,key,Freq\n1,a,hit,9\n1,b,hit,0\n2,a,hit,0\n2,b,hit,8\n2,b,x,0\n3,b,cr,0\n"
    data = mpt.read_trials(content, MODEL, "id", "group", response="key", count="Freq")
    assert (data.ids, data.condition_of_participant) == (("1", "2"), ("a", "b"))
    assert data.notes == ("1 participant had only counts of 0, and could not be included.",)


def test_subtotals_in_long_counts_raise():
    content = b"id,block,key,n\n1,1,hit,9\n1,2,hit,8\n1,Total,hit,17\n"
    with pytest.raises(mpt.InputError, match=r"Line 4 .*'block'.*subtotal"):
        mpt.read_trials(content, MODEL, "id", response="key", count="n")


def test_trials_without_numbers_are_neither_header_nor_notes():
    rows = ["P1,miss,none,none", "P1,hit,500,3", "P1,cr,600,2", "P2,cr,,", "P2,fa,,"]
    content = "\n".join(["id,key,rt,confidence", *rows]).encode()
    data = mpt.read_trials(content, MODEL, "id", response="key")
    assert data.counts.tolist() == [[1, 1, 0, 1], [0, 0, 1, 1]]
