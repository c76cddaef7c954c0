import csv
import subprocess
import sys
from copy import deepcopy
from dataclasses import FrozenInstanceError

import numpy as np
import pytest
from helpers.studies import get_reference_path
from hypothesis import given, settings
from hypothesis import strategies as st

from mpt_nb.errors import InputError
from mpt_nb.models.reading import read_model

RECOGNITION_EQUATIONS = """old hit Do
old hit (1-Do)*g
old miss (1-Do)*(1-g)
new fa (1-Dn)*g
new cr Dn
new cr (1-Dn)*(1-g)
"""
DETERMINISTIC_SETTINGS = settings(derandomize=True, deadline=None, database=None)


def evaluate_paths(model, **values):
    theta = np.array([values[name] for name in model.parameters])
    category, constant, successes, failures = model.paths
    path_probabilities = constant * (theta**successes * (1 - theta) ** failures).prod(axis=1)
    return np.bincount(category, path_probabilities, len(model.categories))


def read_expected_outcomes():
    lines = get_reference_path("model-files", "expected.tsv").read_text().splitlines()
    return list(csv.DictReader(lines, delimiter="\t"))


def test_model_has_expected_names_and_paths():
    model = read_model(RECOGNITION_EQUATIONS)
    assert model.text == RECOGNITION_EQUATIONS
    assert model.parameters == ("Do", "g", "Dn")
    assert model.categories == ("hit", "miss", "fa", "cr")
    assert model.trees == ("old", "new")
    assert model.tree_of_category.tolist() == [0, 0, 1, 1]
    assert model.paths.category.tolist() == [0, 0, 1, 2, 3, 3]
    assert model.paths.successes[:3].tolist() == [[1, 0, 0], [0, 1, 0], [0, 0, 0]]
    assert model.paths.failures[:3].tolist() == [[0, 0, 0], [1, 0, 0], [1, 1, 0]]
    assert evaluate_paths(model, Do=0.6, Dn=0.5, g=0.2) == pytest.approx([0.68, 0.32, 0.1, 0.9])
    assert "parameters: Do, g, Dn" in repr(model)


def test_reference_files_have_expected_outcomes():
    rows = read_expected_outcomes()
    messages_by_cause = {
        "sum": "do not sum to 1",
        "syntax": "syntax error",
        "not binary": "is not binary",
    }
    assert len(rows) >= 30
    for row in rows:
        path = get_reference_path("model-files", row["file"])
        if row["outcome"] == "refused":
            with pytest.raises(InputError, match=messages_by_cause[row["cause"]]) as exception_info:
                read_model(path)
            exception_info.match(r"[Ll]ines? \d+")
        else:
            model = read_model(path)
            for attribute in ("trees", "categories", "parameters"):
                assert len(getattr(model, attribute)) == int(row[attribute]), row["file"]


@pytest.mark.parametrize(
    "header",
    [
        "",
        "\n",
        "6\n",
        "99\n",
        "# comment\n",
        "\ufeff",
        "Tree Category Equation\n",
        "Recognition model 2\n",
        "Two-high-threshold model (2HTM), experiment 1\n",
        "old new recognition\n",
        "My own model\n\n6\n",
    ],
)
def test_header_lines_are_ignored(header):
    assert read_model(header + RECOGNITION_EQUATIONS) == read_model(RECOGNITION_EQUATIONS)


@pytest.mark.parametrize(
    ("original", "replacement"),
    [
        ("\n", "\r\n"),
        ("\n", "\r"),
        ("\n", "  # why\n\n"),
        ("\n", ";\n"),
        (" ", "\t"),
        (" ", "\xa0 "),
        (" ", ";"),
        (" ", ","),
        ("old", '"old"'),
        ("-", " − "),
        ("*", " × "),
        ("(", "（"),
        ("(1-g)", "( 1.0 - (g) )^1"),
    ],
)
def test_typographic_variants_give_equal_models(original, replacement):
    assert read_model(RECOGNITION_EQUATIONS.replace(original, replacement)) == read_model(
        RECOGNITION_EQUATIONS
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_file_encoding_is_detected(tmp_path, encoding):
    path = tmp_path / "my model (2).eqn"
    path.write_text(RECOGNITION_EQUATIONS.replace("g", "grüße"), encoding)
    for source in (path, str(path), path.read_bytes()):
        assert read_model(source).parameters == ("Do", "grüße", "Dn")


@pytest.mark.parametrize("name", ["lambda", "d.1", "_x", "θ", "स्मृति", "e2", "None"])
def test_unicode_and_keyword_parameter_names_are_accepted(name):
    assert read_model(f"t a {name}\nt b 1-{name}").parameters == (name,)


def test_combining_accents_are_normalized():
    model = read_model("é a é\ne\u0301 b 1-e\u0301")
    assert model.trees == model.parameters == ("é",)


@pytest.mark.parametrize(
    ("first_equation", "second_equation", "expected"),
    [
        ("a^2", "2*a*(1-a) + (1-a)**2", 0.09),
        ("a²", "1-a²", 0.09),
        ("a*b", "1-a*b", 0.06),
        ("a*(1-b)", "1-a*(1-b)", 0.24),
        ("a/3", "1-1/3*a", 0.1),
        ("a*0,25", "a*(1-2.5e-1)-a+1", 0.075),
        ("1-(1-a)", "-a+1", 0.3),
        ("(a+(1-a)*b)^3", "(1-a)*(1-b)*(1+(a+(1-a)*b)+(a+(1-a)*b)^2)", 0.44**3),
    ],
)
def test_arithmetic_expands_to_expected_probabilities(first_equation, second_equation, expected):
    model = read_model(f"t x {first_equation}\nt y {second_equation}")
    assert evaluate_paths(model, a=0.3, b=0.2) == pytest.approx([expected, 1 - expected])


def test_interleaved_trees_are_grouped_and_shared_names_qualified():
    model = read_model("old yes a\nnew yes b\nold miss 1-a\nnew cr 1-b")
    assert model.categories == ("old_yes", "miss", "new_yes", "cr")
    assert evaluate_paths(model, a=0.7, b=0.1) == pytest.approx([0.7, 0.3, 0.1, 0.9])


def test_numbered_categories_are_in_numerical_order():
    model = read_model("2 10 b\n2 9 1-b\n1 2 a\n1 1 1-a")
    assert model.categories == ("1", "2", "9", "10")
    assert evaluate_paths(model, a=0.7, b=0.1) == pytest.approx([0.3, 0.7, 0.9, 0.1])


def test_easy_format_numbers_trees_and_categories():
    model = read_model("# old\nD + (1 - D) * g\n# no new tree\n(1-D) * (1-g)\n\n\ng\n1 - g")
    assert (model.trees, model.categories) == (("1", "2"), ("1", "2", "3", "4"))
    assert evaluate_paths(model, D=0.5, g=0.2) == pytest.approx([0.6, 0.4, 0.2, 0.8])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no equations"),
        (b"", "no equations"),
        ("# nothing\n", "no equations"),
        ("t a (p\nt b 1-p", r"Line 1 .*'\(' is never closed"),
        ("t a p\nt b 1-p)", "Line 2 .*has no matching"),
        ("t a p\nt b (1-p)*", r"Line 2 .*missing after '\*'"),
        ("t a p\nt b (1-p)q\nt c (1-p)*(1-q)", "Line 2 .*operator is missing"),
        ("t a p\nt 1-p\nt b p", "Line 2 .*tree category equation"),
        ("t a p\nt b [1-p]", r"Line 2 .*'\[' has no meaning"),
        ("t a p\nt b 1-p/0", "Line 2 .*division by zero"),
        ("t a p\nt b 1-P\nt c 0*p", "'p' in place of 'P' in line 2"),
        (
            RECOGNITION_EQUATIONS.replace("new cr Dn", "new cr Do"),
            "tree 'new'.*'Dn' in place of 'Do'",
        ),
        (
            RECOGNITION_EQUATIONS.replace("old miss", "Old miss"),
            r"together with tree 'Old' \(line 3\)",
        ),
        (RECOGNITION_EQUATIONS * 2, "tree 'old'.*sum to 2.*pasted twice"),
        (RECOGNITION_EQUATIONS + "new cr Dn", "without line 7"),
        (RECOGNITION_EQUATIONS.replace("new cr Dn\n", ""), "tree 'new'.*missing path"),
        (RECOGNITION_EQUATIONS.replace("(1-Do)*(1-g)", "(1-Do)*1-g"), "Line 3.*outside brackets"),
        ("t a p*.333\nt b p*.666\nt c 1-p", "fraction"),
        ("t x a\nt y b\nt z 1-a-b", r"Line 3 .*not binary.*\(1-a\)\*\(1-b\) for \(1-a-b\)"),
        ("t a p/n\nt b 1-p/n", "Line 1 .*divide only by a positive number"),
        ("t a p^.5\nt b 1-p^.5", "Line 1 .*must be an integer"),
        ("t a .5\nt b .5", "no free parameter"),
        ("t x a\nt t_x 1-a\nu x a\nu y 1-a", "Two categories would be called 't_x'"),
    ],
)
def test_invalid_equation_raises_input_error(text, message):
    with pytest.raises(InputError, match=message):
        read_model(text)


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        pytest.param(RECOGNITION_EQUATIONS + "#" * 1_000_000, "1 MB", id="size"),
        pytest.param(f"t a 1-p\nt b {'(' * 51}p{')' * 51}", "50", id="depth"),
        pytest.param("\n".join(f"p{i}\n1-p{i}\n" for i in range(501)), "500", id="parameters"),
        pytest.param("t a p*(q+(1-q))^900\nt b 1-p", "100,000", id="paths in a power"),
        pytest.param("p" + "*(q+(1-q))" * 60 + "\n1-p", "100,000", id="paths in a product"),
        pytest.param("p*(q+(1-q))^16\n(1-p)*(q+(1-q))^16", "100,000", id="paths in total"),
        pytest.param("p\n1-p\n\n" * 50_001, "100,000", id="lines"),
        pytest.param("(p^999)^999\n1-(p^999)^999", "1,000", id="exponent"),
    ],
)
def test_exceeding_size_limit_raises_input_error(text, limit):
    with pytest.raises(InputError, match=f"limit (of|is) {limit}"):
        read_model(text)


def test_input_at_size_limit_is_accepted():
    assert read_model(f"t a 1-p\nt b {'(' * 50}p{')' * 50}").parameters == ("p",)
    assert len(read_model("\n".join(f"p{i}\n1-p{i}\n" for i in range(500))).parameters) == 500


def test_unreadable_source_raises_input_error(tmp_path):
    (tmp_path / "source.eqn").write_text(RECOGNITION_EQUATIONS)
    with pytest.raises(InputError, match=r"no such file.*Did you mean 'source\.eqn'"):
        read_model(str(tmp_path / "suorce.eqn"))
    with pytest.raises(InputError, match="no such file"):
        read_model("my models/two high threshold")
    with pytest.raises(InputError, match="readable file"):
        read_model(tmp_path)
    with pytest.raises(InputError, match="not plain text"):
        read_model(b"PK\x03\x04\x14\x00\x06\x00")
    with pytest.raises(InputError, match="path or the equations"):
        read_model(None)


def test_models_are_immutable_values():
    model = read_model(RECOGNITION_EQUATIONS, ["Do = Dn"])
    model_copy = deepcopy(model)
    assert len({model, model_copy, read_model("# same\n" + RECOGNITION_EQUATIONS, "Do=Dn")}) == 1
    assert model != model.unrestricted
    assert model.restrict("g = .5") != model.restrict("g = .4")
    assert not any(
        array.flags.writeable for array in (*model_copy.paths, model_copy.tree_of_category)
    )
    with pytest.raises(FrozenInstanceError):
        model.parameters = ()


def test_reading_does_not_import_jax():
    code = "import sys, mpt_nb.datasets.examples; sys.exit('jax' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


STEP_PROBABILITIES = {"a": 0.3, "b": 0.55, "c": 0.8, ".25": 0.25, "(1/3)": 1 / 3}
SUBTREES = st.recursive(
    st.sampled_from("wxyz"),
    lambda subtrees: st.tuples(st.sampled_from(list(STEP_PROBABILITIES)), subtrees, subtrees),
    max_leaves=12,
)


def iter_leaves(tree, factors=(), probability=1.0):
    """Yield the category, the equation and the probability of each leaf of `tree`."""
    if isinstance(tree, str):
        yield tree, "*".join(factors), probability
    else:
        step, success_subtree, failure_subtree = tree
        yield from iter_leaves(
            success_subtree, (*factors, step), probability * STEP_PROBABILITIES[step]
        )
        yield from iter_leaves(
            failure_subtree, (*factors, f"(1-{step})"), probability * (1 - STEP_PROBABILITIES[step])
        )


@DETERMINISTIC_SETTINGS
@given(st.tuples(st.just("a"), SUBTREES, SUBTREES))
def test_random_tree_probabilities_match_tree_traversal(tree):
    paths = list(iter_leaves(tree))
    model = read_model("\n".join(f"t {category} {product}" for category, product, _ in paths))
    expected = [sum(p for category, _, p in paths if category == name) for name in model.categories]
    assert evaluate_paths(model, **STEP_PROBABILITIES) == pytest.approx(expected)
    assert evaluate_paths(model, **STEP_PROBABILITIES).sum() == pytest.approx(1)


@DETERMINISTIC_SETTINGS
@given(
    st.lists(st.tuples(st.just("a"), SUBTREES, SUBTREES), min_size=1, max_size=3),
    st.sampled_from([[], ["b = c"], ["b = 1"], ["c = 1/7"]]),
)
def test_random_trees_round_trip_through_eqn(trees, restrictions):
    lines = [
        f"t{index} {name} {path}"
        for index, tree in enumerate(trees)
        for name, path, _ in iter_leaves(tree)
    ]
    model = read_model("\n".join([*lines, "u p b*c", "u q 1-b*c"]), restrictions)
    reread_model = read_model(model.to_eqn())
    assert (reread_model.trees, reread_model.categories) == (model.trees, model.categories)
    assert set(reread_model.parameters) == set(model.parameters)
    assert evaluate_paths(reread_model, **STEP_PROBABILITIES) == pytest.approx(
        evaluate_paths(model, **STEP_PROBABILITIES)
    )


def test_reference_models_round_trip_through_eqn():
    for row in read_expected_outcomes():
        if row["outcome"] == "read":
            model = read_model(get_reference_path("model-files", row["file"]))
            values = dict(
                zip(model.parameters, np.linspace(0.2, 0.7, len(model.parameters)), strict=True)
            )
            reread_model = read_model(model.to_eqn())
            assert reread_model.categories == model.categories
            assert evaluate_paths(reread_model, **values) == pytest.approx(
                evaluate_paths(model, **values)
            )


TOKEN_LISTS = st.lists(
    st.sampled_from([*'ab()*+-/^.,#=01 \n<>[]"', "(1-a)", "t x ", "1e999", "99"])
)
ARBITRARY_TEXT = st.text() | TOKEN_LISTS.map("".join)


@settings(DETERMINISTIC_SETTINGS, max_examples=300)
@given(
    ARBITRARY_TEXT,
    ARBITRARY_TEXT,
    st.sampled_from(["{}\n", "t x {0}\nt y 1-({0})", "t x a\nt y (1-a){}"]),
)
def test_arbitrary_text_returns_model_or_raises_input_error(text, restriction, template):
    try:
        model = read_model(template.format(text))
        total = evaluate_paths(model, **dict.fromkeys(model.parameters, 0.4)).sum()
        assert total == pytest.approx(len(model.trees), abs=1e-5)
        model.restrict(restriction)
    except InputError as error:
        assert str(error).endswith((".", "?"))


@pytest.mark.parametrize(
    "text",
    [
        "# first\na\n1-a\n# second\nb\n1-b\n",
        "a\n# inside a tree\n1-a\n# second\n# tree\nb\n# inside\n1-b\n",
        "1 ; 1 ; a\n1 ; 2 ; 1-a\n2 ; 3 ; b\n2;4;1-b\n",
        "4\n1 1 a\n1 2 1-a\n2 3 b\n2 4 1-b\n\nNotes\nby the lab\na = detection (1-a is a miss)\n",
        "2\n1 1 a\n1 2 1-a\n2 3 b\n2 4 1-b\nThe count is too small.\n",
    ],
)
def test_comments_semicolons_and_trailing_notes_are_ignored(text):
    assert read_model(text) == read_model("a\n1-a\n\nb\n1-b")


@pytest.mark.parametrize("last_lines", ["a = .5", "2 3 b*(\n2 4 (1-b"])
def test_restriction_or_typo_after_counted_lines_raises_input_error(last_lines):
    with pytest.raises(InputError):
        read_model(f"2\n1 1 a\n1 2 1-a\n{last_lines}\n")


def test_fixed_effect_restriction_raises_input_error():
    with pytest.raises(InputError, match="TreeBUGS's notation for a fixed effect"):
        read_model("a\n1-a\n", "a = FE")
