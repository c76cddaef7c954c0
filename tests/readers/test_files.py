"""Reading of one table from every supported file format."""

import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata
import xlsxwriter
from helpers.models import RECOGNITION_MODEL, fit_counts
from helpers.studies import get_reference_path
from hypothesis import given, settings
from hypothesis import strategies as st

import mpt_nb as mpt

TABLE = pd.DataFrame(
    {
        "id": ["007", "8", "9"],
        "group": ["jüng", "old", "old"],
        "span": [1.5, 2.25, np.nan],
        "rejection": [11, 13, 15],
        "false": [4, 2, 0],
        "hit": [12, 10, 9],
        "miss": [3, 5, 6],
    }
)
EXPECTED_DATA = mpt.read_data(TABLE, RECOGNITION_MODEL, "id", "group")


def read_recognition_data(source, **options):
    return mpt.read_data(source, RECOGNITION_MODEL, "id", "group", **options)


def write_workbook(start=(0, 0), **sheets):
    file = io.BytesIO()
    with pd.ExcelWriter(file, engine="xlsxwriter") as writer:
        for name, table in sheets.items():
            table.to_excel(
                writer, sheet_name=name, index=False, startrow=start[0], startcol=start[1]
            )
            if start[0]:
                writer.sheets[name].write(0, 0, "Experiment 2, final data")
    return file.getvalue()


@pytest.mark.parametrize("start", [(0, 0), (3, 0), (2, 2)])
def test_excel_table_is_detected_at_any_offset(start):
    assert (
        read_recognition_data(
            write_workbook(start, notes=pd.DataFrame({"about": ["Ask Kim"]}), data=TABLE)
        )
        == EXPECTED_DATA
    )


def test_workbook_with_several_tables_requires_sheet():
    content = write_workbook(pilot=TABLE[:2], main=TABLE)
    with pytest.raises(mpt.InputError, match=r"several tables.*'pilot', 'main'"):
        read_recognition_data(content)
    assert read_recognition_data(content, sheet="Main") == EXPECTED_DATA


def test_error_message_names_the_sheet_row():
    with pytest.raises(mpt.InputError, match=r"Row 6 of the data, column 'hit'.*negative"):
        read_recognition_data(write_workbook((3, 0), data=TABLE.replace({"hit": {10: -1}})))


def test_spss_value_labels_name_the_conditions(tmp_path):
    labels = {"group": {1: "jüng", 2: "old"}, "span": {1.5: "low"}}
    pyreadstat.write_sav(
        TABLE.assign(group=[1, 2, 2]), tmp_path / "x", variable_value_labels=labels
    )
    assert read_recognition_data(tmp_path / "x") == EXPECTED_DATA


@pytest.mark.parametrize("compression", ["gzip", "bzip2", "xz", None])
def test_rda_and_rds_are_read_with_any_compression(tmp_path, compression):
    table = TABLE.astype({"group": "category", "id": "string"})
    rdata.write_rda(tmp_path / "a", {"d": table, "note": "text"}, compression=compression)
    rdata.write_rds(tmp_path / "b", table, compression=compression)
    assert (
        read_recognition_data(tmp_path / "a")
        == read_recognition_data(tmp_path / "b")
        == EXPECTED_DATA
    )


def test_r_matrix_is_matched_by_position(tmp_path):
    rdata.write_rds(tmp_path / "m", EXPECTED_DATA.counts.astype(float))
    data = mpt.read_data(tmp_path / "m", RECOGNITION_MODEL, column_order="model")
    assert (data.counts == EXPECTED_DATA.counts).all()


MDT = (
    "Ann 1\nmiss 3\nhit 12\nfalse 4\nrejection 11\n===\n\n"
    "Bo\nhit\t10\nmiss 5\nfalse 2\nrejection 13\n=====\n"
)


@pytest.mark.parametrize("text", [MDT, MDT.replace("\n", "\r\n"), MDT.removesuffix("=====\n")])
def test_mdt_blocks_become_participants(text):
    data = mpt.read_data(text.encode(), RECOGNITION_MODEL)
    assert (data.ids, data.counts.tolist()) == (("Ann 1", "Bo"), EXPECTED_DATA.counts[:2].tolist())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("===\n\n", "", "Line 6 .*'Bo'.*a line of ==="),
        ("false 2", "false 2.5", "Line 11 .*integer"),
        ("false 2", "hit 2", "Line 11 .*each category once"),
        ("false 2\n", "", "Block 2 .*'false'.*empty"),
        ("Bo\n", "", "Block 2 .*'hit'.*empty"),
    ],
)
def test_invalid_mdt_raises_input_error(old, new, message):
    with pytest.raises(mpt.InputError, match=message):
        mpt.read_data(MDT.replace(old, new).encode(), RECOGNITION_MODEL)


def test_multitree_files_reproduce_multitree_estimates():
    model = mpt.read_model(get_reference_path("model-files", "typed", "NUMBERED.EQN"), "a = u")
    data = mpt.read_data(
        get_reference_path("model-files", "typed", "NUMBERED.MDT"), model, condition="title"
    )
    young = fit_counts(model, data.select("Young adults, lag 0").counts, "ml_pooled")
    assert list(young.estimates.estimate) == pytest.approx([0.44813, 0.50209, 0.25431], abs=1e-5)
    assert young.fit.value[0] == pytest.approx(0.00731, abs=1e-5)


@pytest.mark.parametrize(
    ("model_path", "data_path", "participant_count"),
    [
        ("hmmtreer/pd.eqn", "hmmtreer/pd.dat", 66),
        ("mptinr/5points.2htm.model", "mptpy/broeder.csv", 40),
    ],
)
def test_hmmtreer_and_mptpy_tables_are_read(model_path, data_path, participant_count):
    model = mpt.read_model(get_reference_path("model-files", model_path))
    assert (
        len(mpt.read_data(get_reference_path("model-files", data_path), model)) == participant_count
    )


@pytest.mark.parametrize("text", ["120 30 45 110", "hit;miss;false;rejection\n120;30;45;110\n"])
def test_single_row_of_summed_counts_is_read(text):
    data = mpt.read_data(text.encode(), RECOGNITION_MODEL, column_order="model")
    assert data.counts.tolist() == [[120, 30, 45, 110]]


def test_size_limit_applies_to_decompressed_content():
    zip_buffer, zeros = io.BytesIO(), bytes(201_000_000)
    with zipfile.ZipFile(zip_buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("sheet.xml", zeros)
    for content in (zip_buffer.getvalue(), gzip.compress(zeros, 1)):
        with pytest.raises(mpt.InputError, match="limit of 200 MB"):
            read_recognition_data(content)


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(
        [
            b"PK\3\4",
            b"\xd0\xcf\x11\xe0",
            b"$FL2",
            b"RDX3\nX\n",
            b"\x1f\x8b",
            b"\xac\xed\0\5",
            b"a\nhit 1\n==\n",
        ]
    ),
    st.binary(),
)
def test_corrupt_file_raises_input_error(magic, random_bytes):
    with pytest.raises(mpt.InputError):
        read_recognition_data(magic + random_bytes)


def write_edited_workbook(edit_sheet):
    with xlsxwriter.Workbook(file := io.BytesIO()) as writer:
        sheet = writer.add_worksheet()
        for index, row in enumerate([TABLE.columns, *TABLE.astype(object).fillna("").to_numpy()]):
            sheet.write_row(index, 0, row)
        edit_sheet(sheet)
    return file.getvalue()


def test_merged_condition_applies_to_its_rows():
    assert (
        read_recognition_data(
            write_edited_workbook(lambda sheet: sheet.merge_range("B3:B4", "old"))
        )
        == EXPECTED_DATA
    )


def test_merged_count_raises():
    with pytest.raises(mpt.InputError, match="'hit' has a count in merged cells"):
        read_recognition_data(write_edited_workbook(lambda sheet: sheet.merge_range("F3:F4", 10)))


@pytest.mark.parametrize("error", ["#REF!", "#DIV/0!", "#VALUE!"])
def test_error_cells_raise(error):
    def write_error_cells(sheet):
        for cell in ("F2", "G2"):
            sheet.write_formula(cell, "=1/0", None, error)

    with pytest.raises(mpt.InputError, match=f"Row 2 .*'hit': '{error}' is a spreadsheet's error"):
        read_recognition_data(write_edited_workbook(write_error_cells))


def test_labelled_spss_scale_has_labels_and_codes(tmp_path):
    labels = {"mood": {1: "bad", 2: "ok", 5: "good"}}
    pyreadstat.write_sav(TABLE.assign(mood=[5, 1, 2]), tmp_path / "x", variable_value_labels=labels)
    data = mpt.read_data(tmp_path / "x", RECOGNITION_MODEL)
    assert data.covariates.mood.tolist() == ["good", "bad", "ok"]
    assert data.covariates.mood_code.tolist() == [5, 1, 2]
    assert mpt.median_split(data, "mood").condition_of_participant == ("high", "low", "low")
    masked = mpt.read_data(tmp_path / "x", RECOGNITION_MODEL, missing=[1]).covariates
    assert masked.mood_code.isna().tolist() == [False, True, False]


@pytest.mark.parametrize("ids", [["p07", "p12", "p13"], ["101", "102", "205"]])
def test_row_names_become_a_column(ids):
    frame = TABLE[list(RECOGNITION_MODEL.categories)].set_axis(ids)
    for source in (frame, frame.to_csv().encode()):
        assert mpt.read_data(source, RECOGNITION_MODEL, "column 1").ids == tuple(ids)


@pytest.mark.parametrize("case", ["r-row-names-lost", "r-table-unnamed-dimensions"])
def test_r_matrix_and_table_keep_their_row_names(case):
    directory = get_reference_path("faults", "input", case)
    data = mpt.read_data(
        directory / "counts.rds", mpt.read_model(directory / "model.eqn"), "column 1"
    )
    assert data.ids == ("p07", "p12")
    assert data.counts.tolist() == [[17, 3, 5, 15], [15, 5, 3, 17]]
