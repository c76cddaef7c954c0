import json
import pkgutil
import re
from xml.etree import ElementTree

import altair as alt
import numpy as np
import pytest
import vl_convert
from helpers.fake_results import copy_with_empty_tables, make_fake_results
from helpers.models import DEFAULT_BRANCHES

import mpt_nb as mpt
from mpt_nb.plot.theme import POOLING_STYLES

CHART_FUNCTIONS = [mpt.plot.estimates, mpt.plot.between, mpt.plot.fit, mpt.plot.diagnostics]
SVG_NAMESPACE = "{http://www.w3.org/2000/svg}"


def render_svg(chart, vega_lite_version=None):
    return ElementTree.fromstring(
        vl_convert.vegalite_to_svg(chart.to_dict(), vl_version=vega_lite_version)
    )


def get_points(svg):
    """Return the SVG attributes and the tooltip fields of each point mark in `svg`."""
    return [
        path.attrib | dict(re.findall(r"([^:; ][^:;]*): ([^;]*)", path.attrib["aria-label"]))
        for path in svg.iter(f"{SVG_NAMESPACE}path")
        if path.get("aria-roledescription") == "point"
    ]


def get_texts(svg):
    return [" ".join(text.itertext()) for text in svg.iter(f"{SVG_NAMESPACE}text")]


@pytest.mark.parametrize("vega_lite_version", ["5.8", None])
@pytest.mark.parametrize("build_chart", CHART_FUNCTIONS)
def test_chart_labels_every_branch_in_old_and_new_vega_lite(build_chart, vega_lite_version):
    svg = render_svg(build_chart(make_fake_results()), vega_lite_version)
    assert {branch.label for branch in DEFAULT_BRANCHES.values()} <= set(get_texts(svg))
    assert len({point["Branch"] for point in get_points(svg)}) >= 8


@pytest.mark.parametrize("build_chart", CHART_FUNCTIONS)
def test_empty_results_render_placeholder(build_chart):
    [text] = get_texts(render_svg(build_chart(copy_with_empty_tables(make_fake_results()))))
    assert "no " in text.lower()


def test_color_encodes_pooling_and_shape_encodes_framework():
    branches_by_label = {branch.label: branch for branch in DEFAULT_BRANCHES.values()}
    points = get_points(render_svg(mpt.plot.estimates(make_fake_results())))
    assert len(points) == 9 * 2 * 2
    assert all(
        point["fill"] == POOLING_STYLES[branches_by_label[point["Branch"]].pooling].color
        for point in points
    )
    assert (
        len({(branches_by_label[point["Branch"]].framework, point["d"]) for point in points}) == 2
    )
    assert len({point["d"] for point in points}) == 2


@pytest.mark.parametrize("build_chart", CHART_FUNCTIONS)
def test_unconverged_fit_has_hollow_point_and_legend_warning(build_chart):
    results = make_fake_results()
    assert "NOT CONVERGED" not in " ".join(get_texts(render_svg(build_chart(results))))
    for table in (
        results.estimates,
        results.between,
        results.fit,
        results.individual_fit,
        results.diagnostics,
    ):
        table["converged"] = table.branch != "beta"
    svg = render_svg(build_chart(results))
    assert {point["Branch"] for point in get_points(svg) if point["fill-opacity"] == "0"} == {
        "Beta-MPT"
    }
    assert "NOT CONVERGED" in " ".join(get_texts(svg))


def test_like_for_like_shows_population_means():
    def get_estimands(**chart_options):
        return {
            point["Estimates the"]
            for point in get_points(
                render_svg(mpt.plot.estimates(make_fake_results(), **chart_options))
            )
        }

    assert get_estimands() - get_estimands(like_for_like=True) == {"population median"}


def test_missing_estimate_is_labeled_and_serializes_to_valid_json():
    results = make_fake_results()
    results.estimates.loc[0, ["estimate", "se", "lower", "upper"]] = np.nan
    chart = mpt.plot.estimates(results)
    json.dumps(chart.to_dict(), allow_nan=False)
    assert "not identified" in get_texts(render_svg(chart))


def test_unreliable_p_value_has_text_instead_of_point():
    results = make_fake_results(conditions=["all"], branches=["ml_pooled", "ml_individual"])
    results.fit.loc[results.fit.branch == "ml_individual", ["p", "reliable"]] = [1.0, False]
    results.individual_fit["reliable"] = False
    svg = render_svg(mpt.plot.fit(results))
    assert [point["Branch"] for point in get_points(svg)] == ["ML, pooled"]
    assert "χ² p unreliable" in get_texts(svg)


def test_diagnostics_show_failed_status_and_infinite_rhat():
    results = make_fake_results()
    results.diagnostics.loc[0, ["status", "converged"]] = ["failed", False]
    results.diagnostics.loc[2, ["rhat", "converged"]] = [np.inf, False]
    chart = mpt.plot.diagnostics(results)
    json.dumps(chart.to_dict(), allow_nan=False)
    assert {"failed", "inf"} <= set(get_texts(render_svg(chart)))


def test_diagnostics_show_highest_rhat_among_fits_of_branch():
    results = make_fake_results()
    table = results.diagnostics
    table.loc[17, "rhat"] = 1.0072
    table.loc[18] = table.loc[17]
    table.loc[18, "rhat"] = 1.0091
    texts = get_texts(render_svg(mpt.plot.diagnostics(results)))
    assert "1.009" in texts
    assert "1.007" not in texts


@pytest.mark.parametrize("build_chart", [mpt.plot.estimates, mpt.plot.between])
def test_special_characters_in_names_render_literally(build_chart):
    parameters = ["a.b", "c[1]", "d'\"\\"]
    results = make_fake_results(["<b>x</b>", "datum.y", "it's", '"q"'], parameters)
    texts = get_texts(render_svg(build_chart(results)))
    assert set(parameters) <= set(texts)
    assert any("<b>x</b>" in text for text in texts)


def test_twelve_conditions_and_ten_parameters_fit_the_width():
    results = make_fake_results([f"study {index}" for index in range(12)], list("abcdefghij"))
    estimates_svg = render_svg(mpt.plot.estimates(results))
    between_svg = render_svg(mpt.plot.between(results))
    assert len(get_points(estimates_svg)) == 12 * 10 * 9
    assert len(results.between) > 5000
    assert {point["Conditions"] for point in get_points(between_svg)} == {"study 0 − study 1"}
    assert sum(text in "▲▼△▽◇·" for text in filter(None, get_texts(between_svg))) == 66 * 10
    assert float(estimates_svg.get("width")) < 850
    assert float(between_svg.get("width")) < 950
    assert float(between_svg.get("height")) < 900


def test_mime_bundle_needs_no_network_and_preserves_altair_settings():
    def get_altair_settings():
        return alt.renderers.active, alt.data_transformers.active, alt.theme.active

    initial_settings = get_altair_settings()
    bundle = (
        mpt.plot.estimates(make_fake_results()).properties(title="Figure 1")._repr_mimebundle_()
    )
    assert set(bundle) == {"application/vnd.vegalite.v5+json", "text/plain"}
    assert get_altair_settings() == initial_settings == ("default", "default", "default")
    with alt.renderers.enable("html"):
        assert "text/html" in mpt.plot.estimates(make_fake_results())._repr_mimebundle_()


def test_picture_omits_interaction_hints_and_keeps_other_text():
    results = make_fake_results(list("ABCD"), ["c"], ["ml_pooled", "beta"])
    results.between["converged"] = results.between.branch != "beta"
    chart = mpt.plot.between(results).properties(title="Click a button. Then wait.")
    interactive_text = " ".join(get_texts(render_svg(chart)))
    static_text = " ".join(get_texts(ElementTree.fromstring(mpt.plot.picture(chart, "svg"))))
    for hint in ("Click a name", "Click a pair"):
        assert hint in interactive_text
        assert hint not in static_text
    assert "NOT CONVERGED" in static_text
    assert "Click a button. Then wait." in static_text


def test_no_submodule_shadows_public_function():
    module_names = {module.name for module in pkgutil.iter_modules(mpt.plot.__path__)}
    assert "theme" in module_names
    assert module_names.isdisjoint(mpt.plot.__all__)
