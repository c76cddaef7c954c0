"""The tree structure of models, and the standalone widgets."""

from xml.etree import ElementTree

import numpy as np
import pytest
from helpers.models import BINOMIAL_MODEL, RECOGNITION_MODEL, make_data

import mpt_nb as mpt
from mpt_nb.models.tree_structure import build_trees
from mpt_nb.stats.multinomial import compute_category_probabilities


def extract_svg_texts(svg):
    return [node.text for node in ElementTree.fromstring(svg).findall(".//{*}text")]


def iter_leaves(node, values, path_probability=1.0):
    """Yield (category, path probability) for each leaf below `node`."""
    if not node.children:
        yield node.category, path_probability
    for steps, child in node.children:
        step_probabilities = [
            abs(values.get(operand, operand) - (not success)) for operand, success in steps
        ]
        yield from iter_leaves(child, values, path_probability * np.prod(step_probabilities))


def is_binary(node):
    return len(node.children) in (0, 2) and all(
        len(steps) == 1 and is_binary(child) for steps, child in node.children
    )


@pytest.mark.parametrize("name", mpt.catalogue())
def test_catalogue_model_forms_binary_trees_with_equal_probabilities(name):
    model = mpt.read_model(mpt.catalogue()[name].equations)
    theta = np.random.default_rng(0).uniform(size=len(model.parameters))
    leaves = [
        leaf
        for root in build_trees(model)
        for leaf in iter_leaves(root, dict(zip(model.parameters, theta, strict=True)))
    ]
    assert np.bincount(*zip(*leaves, strict=True)) == pytest.approx(
        compute_category_probabilities(model, theta)
    )
    assert all(map(is_binary, build_trees(model)))


@pytest.mark.parametrize(
    ("equations", "expected_binary"),
    [
        ("t x u^2\nt y 2*u*(1-u)\nt z (1-u)^2", True),
        ("t x a*(b + (1-b)*.25)\nt y (1-a) + .75*(1-b)*a", True),
        ("t x a*b\nt y 1 - a*b", True),
        ("t x u^3\nt y 3*u^2*(1-u)\nt z 3*u*(1-u)^2 + (1-u)^3", False),
        ("t x a*(1-b) + b*(1-c) + c*(1-a)\nt y a*b*c + (1-a)*(1-b)*(1-c)", False),
    ],
)
def test_non_binary_equations_fall_back_to_path_list(equations, expected_binary):
    model = mpt.read_model(equations)
    [root] = build_trees(model)
    leaves = iter_leaves(root, dict.fromkeys(model.parameters, 0.3))
    assert np.bincount(*zip(*leaves, strict=True)) == pytest.approx(
        compute_category_probabilities(model, np.full(len(model.parameters), 0.3))
    )
    assert is_binary(root) == expected_binary


def test_tree_view_displays_slider_probabilities_and_observed_proportions():
    view = mpt.TreeView(RECOGNITION_MODEL, make_data(RECOGNITION_MODEL, [[9, 1, 3, 7]]))
    view.sliders.by_name["D"].value = 0.8
    svg_texts = extract_svg_texts(view.figure.value)
    assert {".800", ".100", ".900", ".700", "1 − D"} <= set(svg_texts)
    assert view.figure.value == mpt.plot.tree(
        RECOGNITION_MODEL, view.values, make_data(RECOGNITION_MODEL, [[9, 1, 3, 7]])
    )


def test_editor_updates_figure_and_escapes_names():
    step = mpt.Explorer().model_step
    step.restrictions.value, step.equations.value = "", "<b> a&b p\n<b> tails 1-p"
    assert extract_svg_texts(step.figure.value)[:3] == ["<b>", "p", "a&b"]


def test_clicking_suggestion_identifies_model():
    view = mpt.IdentifiabilityView(mpt.catalogue()["source_monitoring"].model().unrestricted)
    assert "is not identified" in view.view.sentences.value
    view.suggestions.children[0].click()
    assert "is identified" in view.view.sentences.value and len(view.model.parameters) == 4


def test_hypothesis_view_tests_entered_hypothesis():
    view = mpt.HypothesisView(
        BINOMIAL_MODEL, make_data(BINOMIAL_MODEL, [[40, 10, 25, 25]]), "p = q"
    )
    assert "is rejected" in view.view.sentences.value and "fia" in view.view.details.value
    view.hypothesis.value = "q = .5"
    assert "is not rejected" in view.view.sentences.value
    view.hypothesis.value = "z = .5"
    assert "no parameter" in view.view.sentences.value


def test_planning_views_update_on_control_changes():
    power_view = mpt.PowerView(BINOMIAL_MODEL, {"p": 0.6, "q": 0.5}, "p = q", participants=39)
    assert "the power is .80" in power_view.view.sentences.value
    power_view.simulate.click()
    assert "finds an effect in" in power_view.view.sentences.value
    pooling_view = mpt.PoolingView(RECOGNITION_MODEL)
    initial_spec = pooling_view.view.chart.spec
    pooling_view.correlation.value = 0.8
    assert (
        "covers its mean" in pooling_view.view.sentences.value
        and pooling_view.view.chart.spec != initial_spec
    )


@pytest.mark.parametrize(
    ("second_counts", "is_heterogeneous"), [([38, 2, 10, 30], False), ([15, 25, 10, 30], True)]
)
def test_hypothesis_view_reports_heterogeneity(second_counts, is_heterogeneous):
    view = mpt.HypothesisView(
        BINOMIAL_MODEL, make_data(BINOMIAL_MODEL, [[37, 3, 11, 29], second_counts]), "p = q"
    )
    assert ("but participants differ" in view.view.sentences.value) == is_heterogeneous
