"""Reading of count tables from delimited text and from DataFrames."""

import io
from contextlib import suppress
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from helpers.studies import get_reference_path
from hypothesis import given, settings
from hypothesis import strategies as st

from mpt_nb.errors import InputError
from mpt_nb.models.reading import read_model
from mpt_nb.readers.column_inference import infer_columns
from mpt_nb.readers.counts import read_data
from mpt_nb.readers.registry import read_table

MODEL = read_model("old hit a\nold miss 1-a\nnew fa b\nnew cr 1-b")
NUMBERED_MODEL = read_model("a\n1-a\n\nb\n1-b")
ALPHABETICAL_MODEL = read_model("s a p\ns b 1-p\nt c q\nt d 1-q")
CSV = """id,group,span,cr,fa,hit,miss
007,jüng,1.5,11,4,12,3
8,old,2.25,13,2,10,5
9,old,3,15,0,9,6
10,jüng,4,8,7,14,1
"""
HEADER, *ROWS = CSV.splitlines()
COUNTS = [[12, 3, 4, 11], [10, 5, 2, 13], [9, 6, 0, 15], [14, 1, 7, 8]]
DETERMINISTIC_SETTINGS = settings(derandomize=True, deadline=None, database=None)


def read_csv_text(text, encoding="utf-8"):
    return read_data(text.encode(encoding), MODEL, id="id", condition="group")


def build_frame():
    return pd.read_csv(io.StringIO(CSV), dtype={"id": str})


def join_lines(*rows):
    return "\n".join(rows)


def test_valid_csv_file_populates_all_attributes(tmp_path):
    path = tmp_path / "counts.csv"
    path.write_text(CSV, "utf-8")
    data = read_data(path, MODEL, id="id", condition="group")
    assert data.categories == ("hit", "miss", "fa", "cr")
    assert data.counts.tolist() == COUNTS
    assert data.counts.dtype == np.int64
    assert data.ids == ("007", "8", "9", "10")
    assert data.condition_of_participant == ("jüng", "old", "old", "jüng")
    assert data.conditions == ("jüng", "old")
    assert data.covariates.to_dict("list") == {"span": [1.5, 2.25, 3, 4]}
    assert (data.id_column, data.condition_columns, len(data)) == ("id", ("group",), 4)
    assert "4 participants; conditions: jüng (2), old (2)" in repr(data)


def test_id_and_condition_have_defaults():
    data = read_data(CSV.encode(), MODEL)
    assert data.ids == ("1", "2", "3", "4")
    assert data.condition_of_participant == ("all",) * 4
    assert data.conditions == ("all",)
    assert data.covariates["id"].tolist() == ["007", "8", "9", "10"]


CSV_VARIANTS = {
    "tabs": CSV.replace(",", "\t"),
    "semicolons and decimal commas": CSV.replace(",", ";").replace(".", ","),
    "aligned with spaces": CSV.replace(",", "   ").replace("\n", " \n ", 2),
    "spaces around cells": CSV.replace(",", " , "),
    "CRLF": CSV.replace("\n", "\r\n"),
    "CR": CSV.replace("\n", "\r"),
    "trailing separators": CSV.replace("\n", ",,\n"),
    "leading empty column": join_lines(*(f",{row}" for row in (HEADER, *ROWS))),
    "empty rows": CSV.replace("\n", "\n\n,,,,,,\n"),
    "title": "Study 2, raw counts\n\n" + CSV,
    "padded title": "Study 2,,,,,,\nExported,2024,,,,,\n" + CSV,
    "tree names above the header": ",,,new,,old,\n" + CSV,
    "separator hint": "sep=;\n" + CSV.replace(",", ";"),
    "notes": CSV + "\nNote: two people withdrew\n",
    "comments": join_lines(HEADER, "# first day", *ROWS),
    "totals": CSV + "Total,,,47,13,45,15\n",
    "unlabelled totals": CSV + ",,,47,13,45,15\n",
    "two header rows": "info,info,info,new,new,old,old\n" + CSV,
    "numbers in the title": "Experiment,2,N =,4,,,\n" + CSV,
    "a note of several cells": CSV + ",,,,,,\nNote:,subject 7 excluded,,,,,\nN,4,,,,,\n",
    "numpy's header": "# " + CSV,
    "numpy's header with spaces": "# " + CSV.replace(",", " "),
    "joined files": join_lines(HEADER, *ROWS[:2], HEADER, *ROWS[2:]),
    "R's write.csv": join_lines(
        f'"",{HEADER}', *(f'"{i + 1}",{row}' for i, row in enumerate(ROWS))
    ),
    "R's write.table": join_lines(HEADER, *(f'"{i + 1}",{row}' for i, row in enumerate(ROWS))),
    "case and spaces": CSV.replace("hit", " Hit ").replace("id", "ID"),
    "decimals in counts": CSV.replace(",12,", ",12.00,").replace(",10,", ",1e+01,"),
    "decomposed accent": CSV.replace("ü", "u\u0308", 1),
    "full-width digits": CSV.replace("12", "１２"),
}


@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_csv_variants_give_equal_data(variant):
    assert read_csv_text(CSV_VARIANTS[variant]) == read_csv_text(CSV)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_text_encoding_is_detected(encoding):
    assert read_csv_text(CSV, encoding) == read_csv_text(CSV)


@pytest.mark.parametrize(
    "transform",
    [
        lambda table: table,
        lambda table: table.astype(str),
        lambda table: table.astype({"hit": float, "miss": "Int64", "group": "category"}),
        lambda table: table.set_index(["id", "group"]),
        lambda table: table.set_axis([5, 5, 1, 0]),
        lambda table: table.reindex(range(6)),
        lambda table: pd.read_csv(io.StringIO(table.to_csv()), dtype={"id": str}),
        lambda table: pd.read_csv(io.StringIO(CSV_VARIANTS["padded title"]), header=None),
        lambda table: read_table(CSV.encode()),
    ],
)
def test_data_frame_variants_are_read_without_mutation(transform):
    table = transform(build_frame())
    original = table.copy()
    assert read_data(table, MODEL, "id", "group") == read_csv_text(CSV)
    pd.testing.assert_frame_equal(table, original)


def test_empty_tree_has_zero_counts():
    assert read_csv_text(CSV.replace("10,5\n", "NA,\n")).counts[1].tolist() == [0, 0, 2, 13]


def test_conditions_have_categorical_or_natural_order():
    def read_conditions(group, columns="group"):
        return read_data(build_frame().assign(group=group), MODEL, condition=columns).conditions

    assert read_conditions(["lag 10", "Lag 9", "lag 2", "NA"]) == ("lag 2", "Lag 9", "lag 10", "NA")
    assert read_conditions([10.0, 0.5, 0.25, -1]) == ("-1", "0.25", "0.5", "10")
    ordered = pd.Categorical(["high", "low", "low", "high"], ["low", "medium", "high"])
    assert read_conditions(ordered) == ("low", "high")
    assert read_conditions(ordered, ["group", "id"]) == (
        "low / 8",
        "low / 9",
        "high / 007",
        "high / 10",
    )


def test_ids_may_repeat_between_conditions():
    assert read_csv_text(CSV.replace("\n10,", "\n9,")).ids == ("007", "8", "9", "9")


def test_only_unambiguous_covariates_become_numeric():
    text = "hit;miss;fa;cr;a;b;c;d\n1;2;3;5;0,5;1,250;NA;x\n1;2;3;5;1,250;2,500;7;2"
    covariates = read_data(text.encode(), MODEL).covariates
    assert covariates["a"].tolist() == [0.5, 1.25]
    assert covariates["b"].tolist() == ["1,250", "2,500"]
    np.testing.assert_equal(covariates["c"].to_numpy(), [np.nan, 7])
    assert covariates["d"].tolist() == ["x", "2"]


def test_table_round_trips_and_select_returns_one_condition():
    table = build_frame().assign(group=pd.Categorical(list("baab"), list("ba")), site="x")
    data = read_data(table, MODEL, "id", ["group", "site"])
    assert read_data(data.table, MODEL, data.id_column, data.condition_columns) == data
    subset = data.select("a / x")
    assert (subset.ids, subset.conditions) == (("8", "9"), ("a / x",))
    assert subset.counts.tolist() == COUNTS[1:3]
    assert subset.covariates["span"].to_dict() == {0: 2.25, 1: 3}
    with pytest.raises(InputError, match="conditions are b / x, a / x"):
        data.select("c")


def test_data_are_immutable_values():
    table = build_frame()
    data = read_data(table, MODEL, "id", "group")
    for external_table in (table, data.covariates, data.table):
        external_table.loc[0, ["span", "hit"]] = 99
    copy = deepcopy(data)
    assert len({data, copy, read_csv_text(CSV)}) == 1
    assert not any(instance.counts.flags.writeable for instance in (data, copy, data.select("old")))


@pytest.mark.parametrize(
    ("model", "text"),
    [
        (ALPHABETICAL_MODEL, "1,2,3,5\n6,7,8,9"),
        (ALPHABETICAL_MODEL, "Title\n1 2 3 5\n6 7 8 9"),
        (ALPHABETICAL_MODEL, "V2,V1,V3,V4\n2,1,3,5\n7,6,8,9"),
        (ALPHABETICAL_MODEL, ",0,1,2,3\n0,1,2,3,5\n1,6,7,8,9"),
        (NUMBERED_MODEL, "1,2,3,5\n6,7,8,9"),
        (NUMBERED_MODEL, "id,4,3,2,1\n1,5,3,2,1\n2,9,8,7,6"),
        (NUMBERED_MODEL, "id,4,3,2,1\na,5,3,2,1\nb,9,8,7,6"),
        (NUMBERED_MODEL, "subject,h,m,note,f,c\n1,1,2,x,3,5\n2,6,7,y,8,9"),
        (read_model("1 11 a\n1 12 1-a\n2 21 b\n2 22 1-b"), "11,12,21,22\n1,2,3,5\n6,7,8,9"),
        (read_model("1 1 a\n1 2 1-a\n2 1 b\n2 2 1-b"), "h,m,f,c\n1,2,3,5\n6,7,8,9"),
        (read_model("o y a\no n 1-a\nn y b\nn n 1-b"), "O.y,o n,n-y,n_n\n1,2,3,5\n6,7,8,9"),
    ],
)
def test_columns_are_matched_to_categories(model, text):
    assert read_data(text.encode(), model).counts.tolist() == [[1, 2, 3, 5], [6, 7, 8, 9]]


@pytest.mark.parametrize("model", [MODEL, NUMBERED_MODEL])
def test_counts_that_resemble_a_header_are_read_as_counts(model):
    assert read_data(b"hit,miss,fa,cr\n1,2,3,4\n5,6,7,8", model).counts[0].tolist() == [1, 2, 3, 4]
    data = read_data(b"4,3,2,1\n5,6,7,8", model, column_order="model")
    assert data.counts[0].tolist() == [4, 3, 2, 1]


def test_positional_match_follows_category_numbers():
    model = read_model("1 1 a\n1 3 1-a\n2 2 b\n2 4 1-b")
    data = read_data(pd.DataFrame([[10, 20, 30, 40]]), model, column_order="model")
    assert data.counts.tolist() == [[10, 30, 20, 40]]


@pytest.mark.parametrize(
    ("model", "source", "message"),
    [
        (MODEL, b"a,b,c,d\n1,2,3,5", "no column for the categories 'hit', 'miss'"),
        (MODEL, b"1,2,3,5,7\n1,2,3,5,7", "4 categories and the data have 5 columns"),
        (NUMBERED_MODEL, b"id,a,b,c\n1,2,3,5", "4 categories and the data have 3 columns"),
        (NUMBERED_MODEL, pd.read_csv(io.StringIO("9,8,7,6\n1,2,3,5")), "header=None"),
        (MODEL, b"id,11,12,21,22\na,1,2,3,5", "columns are called 11, 12"),
        (MODEL, b"id,type,response\n1,old,hit\n1,new,fa", "a log of trials"),
        (MODEL, b"PK\x03\x04\x14\x00\x06\x00", "spreadsheet file, but cannot be read"),
        (MODEL, b"", "is empty"),
        (MODEL, b" \n", "is empty"),
        (MODEL, pd.DataFrame(), "no rows"),
        (MODEL, "no-such-file.csv", "no such file"),
        (MODEL, np.ones((2, 4)), "path or a DataFrame"),
        (MODEL, build_frame().assign(hit=True), "Row 1 .*'hit': 'True' is not a count"),
        (MODEL, build_frame().assign(hit=[1, 2, np.nan, 3]), "Row 3 .*'hit': the cell is empty"),
        ("model.eqn", build_frame(), "read_model"),
    ],
)
def test_invalid_source_raises_input_error(model, source, message):
    with pytest.raises(InputError, match=message):
        read_data(source, model)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("miss", "misses", "category 'miss'.*nearest column to 'miss' is 'misses'"),
        ("group", "gruop", "no column 'group' for the condition. Did you mean 'gruop'"),
        ("span", "hit", "2 columns called 'hit'"),
        ("span,cr,fa,hit", "Hit,cr,fa,HIT", "unclear which column is 'hit'"),
        ("10,5", "-10,5", "Line 3 .*column 'hit'.*negative"),
        ("10,5", "10.5,5", "Line 3 .*column 'hit'.*not an integer"),
        ("10,5", "1.000,5", "Line 3 .*column 'hit'.*thousands separator"),
        ("10,5", "1O,5", "Line 3 .*column 'hit'.*not a count"),
        ("10,5", "1e999,5", "Line 3 .*column 'hit'.*limit"),
        ("10,5", ",5", "Line 3 .*column 'hit'.*empty, but tree 'old'"),
        ("13,2,10,5", ",,,", "Line 3 .*no counts at all"),
        ("2.25", "2,25", "Line 3 .*8 cells where the table has 7"),
        ("2.25,", "", "Line 3 .*6 cells where the table has 7"),
        ("10,jüng,4,8,7,14,1", "x,jüng,4", "Line 5 .*3 cells"),
        ("8,old", '8,"old', "Line 3 .*quotation mark"),
        ("8,old", "9,old", "Line 4 .*id '9' of condition 'old' is repeated from line 3"),
        ("8,old", ",old", "Line 3 .*column 'id': the cell is empty"),
        ("8,old", "8,", "Line 3 .*column 'group': the cell is empty"),
        ("9,old", "9,Old", "'group'.*only in letter case"),
        ("14,1\n", "14,1\n11,old,,47,13,45,15", "Line 6 .*totals"),
        ("14,1\n", "14,1\nSum,old,,40,13,45,15", "Line 6 .*totals"),
        ("\n".join(ROWS), "", "no rows"),
    ],
)
def test_invalid_csv_error_names_location_and_cause(old, new, message):
    with pytest.raises(InputError, match=message):
        read_csv_text(CSV.replace(old, new))


def test_counts_cannot_be_the_condition():
    with pytest.raises(InputError, match="'hit' holds counts"):
        read_data(build_frame(), MODEL, condition="hit")


def test_file_above_size_limit_raises_input_error(tmp_path):
    path = tmp_path / "large.csv"
    with path.open("wb") as file:
        file.truncate(200_000_001)
    with pytest.raises(InputError, match="limit of 200 MB"):
        read_table(path)


@pytest.mark.parametrize(
    ("other_columns", "expected_roles"),
    [
        ({}, (None, None)),
        ({"Subject": [4, 3, 2, 1], "ExpCond": [1, 1, 2, 2]}, ("Subject", "ExpCond")),
        ({"who": list("wxyz"), "sex": list("fmfm"), "drug": list("aabb")}, ("who", "drug")),
        ({"age": [20, 21, 22, 23], "gender": [1, 2, 1, 2], "rt": [9, 3, 5, 4]}, (None, None)),
    ],
)
def test_id_and_condition_columns_are_inferred(other_columns, expected_roles):
    table = pd.DataFrame(COUNTS, columns=MODEL.categories).assign(**other_columns)
    assert infer_columns(table, MODEL)[:2] == expected_roles


@pytest.mark.parametrize(
    ("study", "expected_roles", "participant_count_or_error"),
    [
        ("kuhlmann2011", ("Subject", "ExpCond"), 48),
        ("smith2011", (None, None), 413),
        ("smith2011_span_groups", (None, "WM_EX"), 229),
        ("roc6", ("id", "exp"), 459),
        ("arnold2013", ("subject", "group"), 48),
        ("bayen1990", ("id", "group"), 80),
        ("riefer2002", ("ID", "group"), "within-subject factor"),
        ("singmann2013", ("id", None), "a log of trials"),
    ],
)
def test_published_studies_are_read_with_inferred_columns(
    study, expected_roles, participant_count_or_error
):
    model = read_model(get_reference_path("studies", study, "model.eqn"))
    path = get_reference_path("studies", study, "data.csv")
    assert infer_columns(read_table(path), model)[:2] == expected_roles
    if isinstance(participant_count_or_error, str):
        with pytest.raises(InputError, match=participant_count_or_error):
            read_data(path, model, *expected_roles)
    else:
        data = read_data(path, model, *expected_roles)
        expected = pd.read_csv(path, sep="[;,]", engine="python").rename(
            columns=lambda name: name.strip('"')
        )
        assert len(data) == participant_count_or_error
        np.testing.assert_equal(data.counts, expected[list(model.categories)].to_numpy())


@settings(DETERMINISTIC_SETTINGS, max_examples=30)
@given(
    st.lists(st.lists(st.integers(0, 99_999), min_size=4, max_size=4), min_size=1, max_size=3),
    st.sampled_from(",;\t "),
    st.booleans(),
    st.permutations(MODEL.categories),
)
def test_pandas_csv_round_trips(counts, separator, index, order):
    table = pd.DataFrame(counts, columns=MODEL.categories)[order]
    text = table.to_csv(sep=separator, index=index)
    assert read_data(text.encode(), MODEL, missing=[]).counts.tolist() == counts


CSV_TOKENS = st.sampled_from([*',;\t\n\r "#.-0123', "hit", "id", "NA", "total", HEADER, *ROWS])


@settings(DETERMINISTIC_SETTINGS, max_examples=150)
@given(
    st.binary() | st.lists(CSV_TOKENS).map(lambda tokens: "".join(tokens).encode()),
    st.integers(0, len(CSV)),
    st.sampled_from([MODEL, NUMBERED_MODEL]),
    st.booleans(),
)
def test_arbitrary_bytes_give_data_or_input_error(random_bytes, offset, model, is_inserted):
    content = (
        CSV.encode()[:offset] + random_bytes + CSV.encode()[offset:]
        if is_inserted
        else random_bytes
    )
    with suppress(InputError):
        table = read_table(content)
        data = read_data(table, model, *infer_columns(table, model)[:2])
        assert data.counts.shape == (len(data), 4)
        assert (data.counts >= 0).all()
