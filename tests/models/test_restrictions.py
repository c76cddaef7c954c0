import pytest
from helpers.studies import get_reference_path

from mpt_nb.errors import InputError
from mpt_nb.models.reading import read_model

CHAIN_EQUATIONS = "t w a\nt x (1-a)*b\nt y (1-a)*(1-b)*c\nt z (1-a)*(1-b)*(1-c)*(guess+(1-guess))"


@pytest.mark.parametrize(
    ("restrictions", "expected"),
    [
        (["a = b"], ("a", "c", "guess")),
        (["c = a"], ("b", "c", "guess")),
        (["a = b = c"], ("a", "guess")),
        (["a = b", "b = c"], ("a", "guess")),
        (["b = c", "a = b"], ("a", "guess")),
        (["a = b", "c = guess", "b = guess"], ("a",)),
        (["a = b", "b = a", "a = a"], ("a", "c", "guess")),
        (["a = b", "b = 1/3"], ("c", "guess")),
        ([".5 = b", "a == b", "a = 1/2"], ("c", "guess")),
        ("# mine\r\na = b  # why\r\n\r\nguess = 0,5", ("a", "c")),
        ("a = b, guess = .5; c = 0.1", ("a",)),
        (['"a = b"', "b <= a", "c < guess = .5"], ("a", "c")),
        (None, ("a", "b", "c", "guess")),
    ],
)
def test_restrictions_determine_free_parameters(restrictions, expected):
    assert read_model(CHAIN_EQUATIONS, restrictions).parameters == expected


def test_equalities_add_exponents_and_constants_multiply():
    paths = read_model(CHAIN_EQUATIONS, ["a = b", "c = 1/4", "guess = 1"]).paths
    assert paths.category.tolist() == [0, 1, 2, 3]
    assert paths.constant.tolist() == [1, 1, 0.25, 0.75]
    assert paths.successes.tolist() == [[1], [1], [0], [0]]
    assert paths.failures.tolist() == [[0], [1], [2], [2]]


def test_parameters_only_on_zero_probability_paths_are_dropped():
    model = read_model(CHAIN_EQUATIONS, ["b = 1"])
    assert model.parameters == ("a",)
    assert model.categories == ("w", "x", "y", "z")
    assert model.paths.category.tolist() == [0, 1]


def test_restrict_returns_new_model():
    original = read_model(CHAIN_EQUATIONS, ["a = b"])
    restricted = original.restrict(["b = .5"])
    assert original.restrictions == ("a = b",)
    assert restricted.restrictions == ("a = b", "b = .5")
    assert restricted.parameters == ("c", "guess")
    assert restricted.unrestricted == read_model(CHAIN_EQUATIONS)


def test_restrictions_are_read_from_path(tmp_path):
    path = tmp_path / "model.restr"
    path.write_text("# equal\na = b\n")
    assert read_model(CHAIN_EQUATIONS, path).restrictions == ("a = b",)
    assert read_model(CHAIN_EQUATIONS, str(path)).restrictions == ("a = b",)


@pytest.mark.parametrize(
    ("model_file", "restrictions_file", "parameter_count", "step_count"),
    [
        ("5points.2htm.model", "broeder.1htm.restr", 6, 0),
        ("5points.2htm.model", "broeder.2htm.restr", 6, 0),
        ("5points.2htm.model", "broeder.2htm.ineq", 7, 4),
        ("5points.2htm.model", "broeder.2htm.restr.ineq", 6, 4),
        ("rb.fig2.model", "rb.fig2.c.equal", 11, 0),
        ("rb.fig2.model", "rb.fig2.r.equal", 11, 0),
        ("wmb.ex1.model", "wmb.ex1.restr", 5, 1),
    ],
)
def test_mptinr_restriction_files_are_read(
    model_file, restrictions_file, parameter_count, step_count
):
    directory = get_reference_path("model-files", "mptinr")
    model = read_model(directory / model_file, directory / restrictions_file)
    assert (len(model.parameters), len(model.order.steps)) == (parameter_count, step_count)


@pytest.mark.parametrize(
    ("restrictions", "message"),
    [
        (["geuss = .5"], "no parameter 'geuss'. Did you mean 'guess'"),
        (["A = b"], "Did you mean 'a'"),
        (["a = .5", "b = .4", "a = b"], "'a = b'.*contradiction.*0.4 and 0.5"),
        (["a = .5 = .6"], "contradiction"),
        (["a = 1.5"], "from 0 to 1"),
        (["a = -.5"], "from 0 to 1"),
        (["a = 0/0"], "from 0 to 1"),
        (["a < b", "b < c", "c < a"], "cycle, .* < .* < "),
        (["a < b", "a = b"], "'a < b'.*contradiction"),
        (["a < .3", "b > .6", "b < a"], "cycle"),
        (["a < b", "a = .6", "b = .4"], "contradiction.*0.6 < 0.4"),
        (["a < c", "a < guess", "b < c", "b < guess"], "cannot be written as a tree model"),
        (["a[] = b"], "syntax error"),
        (["a"], "neither an equality nor an order"),
        (["a != b"], "neither an equality nor an order"),
        (["1 = 1"], "no parameter is named"),
        (["a = 1 - b"], "one parameter or a number"),
        (["a ="], "syntax error"),
        (["a = b = c = guess = .5"], "no free parameter"),
        (["a = 1"], "no free parameter"),
        ({"a": 0.5}, "must be a string"),
        ([0.5], "must be a string"),
    ],
)
def test_invalid_restriction_raises_input_error(restrictions, message):
    with pytest.raises(InputError, match=message):
        read_model(CHAIN_EQUATIONS, restrictions)
