"""Tests of the documentation: its code examples, its links and the API reference."""

import re
import runpy
from pathlib import Path

import pytest
from helpers.models import BINOMIAL_MODEL, make_data

import mpt_nb as mpt
from mpt_nb.planning.plan import MultiversePlan
from mpt_nb.results.settings import parse_settings

REPOSITORY_ROOT = Path(__file__).parents[1]
PAGES = [REPOSITORY_ROOT / "README.md", *sorted((REPOSITORY_ROOT / "docs").glob("*.md"))]


def find_code_blocks(page, language_pattern):
    return re.findall(
        rf"^```{language_pattern}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


def run_examples(page):
    namespace = {}
    for code in find_code_blocks(page, "python"):
        exec(compile(code, page.name, "exec"), namespace)  # noqa: S102
    return namespace


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [p for p in PAGES if find_code_blocks(p, "python")], ids=lambda page: page.name
)
def test_documentation_examples_run_without_failed_fits(page, tmp_path, monkeypatch):
    for name, text in find_code_blocks(REPOSITORY_ROOT / "docs" / "input.md", r"text (\S+)"):
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    for value in run_examples(page).values():
        assert not isinstance(value, mpt.Results) or "failed" not in set(value.diagnostics.status)


def test_example_branch_returns_expected_standard_errors():
    [job] = MultiversePlan(
        BINOMIAL_MODEL,
        make_data(BINOMIAL_MODEL, [[1, 3, 2, 2], [3, 1, 2, 2]]),
        parse_settings("ml_pooled"),
    ).initial_jobs
    fit = run_examples(REPOSITORY_ROOT / "docs" / "contributing.md")["fit"](job.build_request())
    assert fit.estimates.compute_summary(0.95)["se"] == pytest.approx([0.25, 0], abs=1e-5)


def test_api_reference_is_up_to_date():
    reference = runpy.run_path(REPOSITORY_ROOT / "docs" / "api.py")["build_api_reference"]()
    assert (REPOSITORY_ROOT / "docs" / "api.md").read_text("utf-8") == reference, (
        "run python docs/api.py"
    )


def test_relative_link_targets_exist():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), (page.name, target)
