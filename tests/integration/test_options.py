"""A declared option reaches the function, the command line, the explorer and the script."""

import inspect

import pytest
from helpers.explorer import DATA, MODEL, create_explorer

import mpt_nb as mpt
from mpt_nb.branches.options import iter_options
from mpt_nb.cli.options import build_run_parser
from mpt_nb.cli.spec_builder import build_spec
from mpt_nb.results.settings import Settings


@pytest.mark.parametrize(("name", "default", "option"), list(iter_options(Settings)))
def test_option_reaches_every_interface(name, default, option, tmp_path):
    value = 2 if option.value_type is int else 0.8
    assert inspect.signature(mpt.multiverse).parameters[name].default == default

    paths = [tmp_path / "model.eqn", tmp_path / "data.csv"]
    for path, content in zip(paths, (MODEL, DATA), strict=True):
        path.write_text(content)
    arguments = [*map(str, paths), "--out", "unused", f"--{name.replace('_', '-')}", str(value)]
    spec = build_spec(build_run_parser().parse_args(arguments))
    assert getattr(spec.settings, name) == value

    explorer = create_explorer()
    explorer.branch_step.axes.option_controls[name].value = str(value) if default is None else value
    assert getattr(explorer.branch_step.plan.settings, name) == value
    explorer.close()

    results = mpt.multiverse(spec.model, spec.data, branches="ml_pooled", **{name: value})
    mpt.save(results, tmp_path / "run.zip")
    assert f"    {name}={value},\n" in mpt.code(mpt.load(tmp_path / "run.zip"))
