"""One random study in many layouts: each is read exactly or refused, and never misread."""

import csv
import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

import mpt_nb as mpt

MODEL = mpt.read_model("old hit a\nold miss 1-a\nnew fa b\nnew cr 1-b")
CATEGORIES = list(MODEL.categories)
TITLES = [[["Study 2, final"]], [["Experiment", 2, "N =", 54]], [["Exported", 2024], []]]
NOTES = [[["Note: two withdrew"]], [[], ["Note:", "subject 7 excluded"]], [[], ["N =", 12]]]
SUMMARIES = {
    "Total": np.sum,
    "Somme": np.sum,
    "合計": np.sum,
    "": np.sum,
    "N": lambda counts, axis: np.full(4, len(counts)),
    "Počet": lambda counts, axis: np.full(4, len(counts)),
    "Mean": lambda counts, axis: counts.mean(axis).round(2),
    "Moyenne": lambda counts, axis: counts.mean(axis).round(),
    "SD": lambda counts, axis: counts.std(axis, ddof=1).round(2),
}
LAYOUT_COUNT = 100


def choose_option(rng, options):
    return options[rng.integers(len(options))]


def generate_study(rng):
    size = rng.integers(3, 7)
    trial_counts = rng.integers(15, 40, (2 * size, 2) if rng.random() < 0.3 else 2)
    first = rng.binomial(trial_counts, rng.uniform(0.2, 0.8, (2 * size, 2)))
    counts = np.stack([first, trial_counts - first], axis=-1).reshape(-1, 4)
    id_format = choose_option(rng, ["{}", "p{:02}", "{:03}"])
    labels = {
        "id": [id_format.format(number + 1) for number in range(2 * size)],
        "group": np.repeat(["young", "old"], size),
    }
    return pd.DataFrame(labels | dict(zip(CATEGORIES, counts.T, strict=True)))


def insert_summaries(rng, study):
    blocks = [block for _, block in study.groupby("group", sort=False)]
    labels = rng.choice(list(SUMMARIES), rng.integers(1, 3), replace=False)
    parts = []
    for block in choose_option(rng, [blocks, [study]]):
        group = block.group.iloc[0] if len(block) < len(study) else ""
        counts = block[CATEGORIES].to_numpy()
        rows = [[label, group, *SUMMARIES[label](counts, axis=0)] for label in labels]
        parts += [block.astype(object), pd.DataFrame(rows, columns=study.columns, dtype=object)]
    return pd.concat(parts, ignore_index=True)


def reshape_study(rng, study, shape):
    """Return the table in `shape`, and the arguments that a user would pass for it."""
    if shape == "wide":
        return (insert_summaries(rng, study) if rng.random() < 0.6 else study), {}
    table = study.melt(["id", "group"], var_name="answer", value_name="y")
    if shape == "long":
        table = table[table.y > 0] if rng.random() < 0.5 else table
        return table, {"response": "answer", "count": choose_option(rng, ["y", "y", "y", None])}
    log = table.loc[table.index.repeat(table.y)].drop(columns="y").sample(frac=1, random_state=rng)
    if rng.random() < 0.5:
        log = log.assign(
            trial=log.groupby("id").cumcount() + 1, rt=rng.integers(300, 999, len(log))
        )
    return log, {"response": "answer"}


def build_grid(rng, table):
    table = table[list(rng.permutation(table.columns))]
    rows = [list(table.columns), *table.to_numpy().tolist()]
    if rng.random() < 0.2:
        rows.insert(0, ["counts" if name in CATEGORIES else "info" for name in table.columns])
    if rng.random() < 0.2:
        rows.insert(rng.integers(2, len(rows)), [])
    if rng.random() < 0.4:
        rows = choose_option(rng, TITLES) + rows
    return rows + choose_option(rng, NOTES) if rng.random() < 0.4 else rows


def write_workbook(rows):
    with xlsxwriter.Workbook(file := io.BytesIO()) as workbook:
        sheet = workbook.add_worksheet()
        for index, row in enumerate(rows):
            sheet.write_row(index, 0, row)
    return file.getvalue()


def write_text(rows, delimiter, encoding, is_padded=True, quoting=csv.QUOTE_MINIMAL):
    width = max(map(len, rows)) if is_padded else 0
    if delimiter == ";":  # such locales have a decimal comma
        rows = [[re.sub(r"^(\d+)\.(\d+)$", r"\1,\2", str(cell)) for cell in row] for row in rows]
    csv.writer(file := io.StringIO(), delimiter=delimiter, quoting=quoting).writerows(
        [*row, *[""] * (width - len(row))] for row in rows
    )
    return file.getvalue().encode(encoding, "replace")


def save_grid(rng, rows):
    if rng.random() < 0.3:
        return write_workbook(rows)
    encoding = choose_option(rng, ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
    return write_text(rows, choose_option(rng, ",;\t"), encoding, rng.random() < 0.5)


@pytest.mark.parametrize(("shape", "min_read_count"), [("wide", 75), ("long", 60), ("log", 75)])
def test_layout_is_read_exactly_or_raises(shape, min_read_count):
    read_count = 0
    for seed in range(LAYOUT_COUNT):
        rng = np.random.default_rng(seed)
        study = generate_study(rng)
        table, options = reshape_study(rng, study, shape)
        content = save_grid(rng, build_grid(rng, table))
        read = mpt.read_trials if options else mpt.read_data
        try:
            data = read(content, MODEL, "id", "group", **options)
        except mpt.InputError:
            continue
        actual = data.table[study.columns].to_numpy().tolist()
        assert sorted(actual) == sorted(study.to_numpy().tolist()), seed
        read_count += 1
    assert read_count >= min_read_count


RESAVES = {
    "Excel workbook": lambda rows: write_workbook(
        [[int(cell) if cell.isdecimal() else cell for cell in row] for row in rows]
    ),
    "Excel CSV UTF-8": lambda rows: write_text(rows, ",", "utf-8-sig"),
    "German Excel CSV": lambda rows: write_text(rows, ";", "cp1252"),
    "Excel Unicode text": lambda rows: write_text(rows, "\t", "utf-16"),
    "all cells quoted": lambda rows: write_text(rows, ",", "utf-8", quoting=csv.QUOTE_ALL),
    "used range beyond the table": lambda rows: write_text([*rows, [""] * 30], ",", "utf-8"),
}


@pytest.mark.parametrize("resave", RESAVES)
@pytest.mark.parametrize("name", ["source_monitoring", "memory_deficits", "pair_clustering"])
def test_resaved_sample_file_is_read_exactly(name, resave):
    path = Path(mpt.__file__).parent / "datasets" / "bundled" / f"{name}.csv"
    rows = list(csv.reader(path.read_text("utf-8").splitlines()))
    actual = mpt.read_table(RESAVES[resave](rows))
    assert [list(actual.columns), *actual.to_numpy().tolist()] == rows


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_resaved_model_files_are_read_exactly(encoding):
    for entry in mpt.catalogue().values():
        content = entry.equations.replace("\n", "\r\n").encode(encoding, "replace")
        assert mpt.read_model(content) == mpt.read_model(entry.equations)
