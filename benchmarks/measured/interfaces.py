"""Run the analysis that the arguments of `mpt-nb run` specify, through another interface.

Usage: interfaces.py {function,explorer} ARGUMENT ...
"""

import sys
from argparse import Namespace
from pathlib import Path

import mpt_nb as mpt
from mpt_nb.cli.options import build_run_parser
from mpt_nb.cli.spec_builder import build_spec


def run_function(options: Namespace) -> mpt.Results:
    spec = build_spec(options)
    results = mpt.multiverse(
        spec.model,
        spec.data,
        branches=options.branches,
        effort=options.effort,
        restrictions={"none": ()} | {text: text for text in options.also_restrict},
        exclusions={"none": None} | {rule: rule for rule in options.also_exclude},
        predictors=options.predictor,
        covariates=options.covariate,
        progress=False,
    )
    for contrast in options.contrast:
        mpt.verdict(results, contrast)
    if options.export:
        mpt.export(results, options.out)
    return results


def run_explorer(options: Namespace) -> mpt.Results:
    spec = build_spec(options)
    explorer = mpt.Explorer(spec.model, spec.data)
    explorer._repr_mimebundle_()
    step, tabs = explorer.branch_step, explorer.result_tabs
    with step.batch_updates():
        if options.branches:
            for name, checkbox in step.boxes.items():
                checkbox.value = name in options.branches
        step.effort.value = options.effort
        step.axes.restrictions.value = "\n".join(options.also_restrict)
        step.axes.exclusions.value = "\n".join(options.also_exclude)
        step.axes.predictors.value = "\n".join(options.predictor)
        step.axes.covariates.set_options(options.covariate, options.covariate)
    explorer.run()
    results = explorer.wait()
    for contrast in options.contrast:
        tabs.open_tab("Differences")
        tabs.by_title["Differences"].contrast.value = contrast
        tabs.by_title["Differences"].view.value = "contrast"
    if options.export:
        tabs.open_tab("Export")
        for button in tabs.by_title["Export"].downloads.values():
            button.create_file()
    assert tabs.chart.spec or options.export
    return results


def main() -> None:
    interface, *arguments = sys.argv[1:]
    run_interface = {"function": run_function, "explorer": run_explorer}[interface]
    diagnostics = run_interface(build_run_parser().parse_args(arguments)).diagnostics
    assert diagnostics.converged.all(), list(diagnostics.message)
    Path("result.json").write_text("{}")  # its modification time ends the measurement


if __name__ == "__main__":
    main()
