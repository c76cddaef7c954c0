"""The models and data of the benchmarks, and their export to files that the peer packages read."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

import mpt_nb as mpt
from mpt_nb.stats import multinomial
from tests.helpers.studies import read_study

Row = dict[str, Any]  # of a printed table, keyed by column title
_PROBIT_SD = 0.4
_TRIALS_PER_CATEGORY = 20


class BenchmarkCase(NamedTuple):
    name: str
    model: mpt.Model
    data: mpt.Data

    def write_files(self, directory: Path) -> None:
        """Write model.eqn, with one line per path, and data.csv to `directory`.

        Trees, categories and parameters get zero-padded numbers as names, so that a package that
        sorts them by name preserves their order.
        """
        model, data = self.model, self.data
        lines = ["model"]
        for category, constant, successes, failures in zip(*model.paths, strict=True):
            factors = [f"{constant:.15f}"] if constant != 1 else []
            for index, (success_count, failure_count) in enumerate(
                zip(successes, failures, strict=True)
            ):
                factors += [f"p{index:02}"] * success_count + [f"(1-p{index:02})"] * failure_count
            tree = model.tree_of_category[category]
            lines.append(f"t{tree:02} c{category:02} {'*'.join(factors)}")
        (directory / "model.eqn").write_text("\n".join(lines) + "\n")
        table = pd.DataFrame(data.counts).rename(columns="c{:02}".format)
        labels = [f"g{data.conditions.index(name)}" for name in data.condition_of_participant]
        table = table.assign(id=table.index + 1, condition=labels)
        table.to_csv(directory / "data.csv", index=False)


def load_study(name: str, condition: str | None = None) -> BenchmarkCase:
    """Return the reference study `name`, restricted to `condition` unless that is None."""
    model, data = read_study(name)
    if condition is None:
        return BenchmarkCase(name, model, data)
    return BenchmarkCase(f"{name}, {condition}", model, data.select(condition))


def load_bundled_example() -> BenchmarkCase:
    study = mpt.example("source_monitoring")
    return BenchmarkCase("bundled example", study.model, study.data)


def simulate_quad(participant_count: int) -> BenchmarkCase:
    """Simulate the quad model, with 40 trials in each of 6 trees. Its likelihood is multimodal."""
    trees = [
        _format_quad_tree("a1", "AC1", "G", is_compatible=True),
        _format_quad_tree("a2", "AC1", "(1 - G)", is_compatible=False),
        _format_quad_tree("a3", "AC1", "(1 - G)", is_compatible=True),
        _format_quad_tree("b1", "AC2", "(1 - G)", is_compatible=True),
        _format_quad_tree("b2", "AC2", "G", is_compatible=False),
        _format_quad_tree("b3", "AC2", "(1 - G)", is_compatible=False),
    ]
    medians = {"AC1": 0.3, "AC2": 0.4, "D": 0.65, "OB": 0.55, "G": 0.5}
    return _simulate_case("quad", mpt.read_model("\n".join(trees)), medians, participant_count)


def _format_quad_tree(tree: str, activation: str, correct_guess: str, is_compatible: bool) -> str:
    """Return the equations of the quad model (Conrey et al., 2005) for one stimulus type and block.

    `activation` and `correct_guess` are the expressions for the probabilities that the association
    is activated and that a guess is correct.
    """
    correct, error = f"{tree} {tree}_correct", f"{tree} {tree}_error"
    biased = correct if is_compatible else error
    return f"""
        {correct} {activation} * D * OB
        {biased} {activation} * D * (1 - OB)
        {biased} {activation} * (1 - D)
        {correct} (1 - {activation}) * D
        {correct} (1 - {activation}) * (1 - D) * {correct_guess}
        {error} (1 - {activation}) * (1 - D) * (1 - {correct_guess})"""


def simulate_source_monitoring(participant_count: int) -> BenchmarkCase:
    """Simulate the model of kuhlmann2011, with 60 trials in each of its 3 trees."""
    model, _ = read_study("kuhlmann2011")
    medians = {"D": 0.6, "d": 0.6, "g": 0.5, "b": 0.4}
    return _simulate_case("sources", model, medians, participant_count)


def simulate_dilemmas(participant_count: int, trial_count: int) -> BenchmarkCase:
    """Simulate the CNI model in two conditions, with item effects and the covariate "span"."""
    model = mpt.catalogue()["cni"].model()
    population = mpt.People("trait", 0.4, {("C", "span"): 0.4}, item_sd=0.3)
    values = {"a": {"C": 0.3, "N": 0.5, "I": 0.5}, "b": {"C": 0.2, "N": 0.5, "I": 0.5}}
    data = mpt.simulate(model, values, participant_count, trial_count, population)
    return BenchmarkCase(f"simulated dilemmas, {len(data)}", model, data)


def _simulate_case(
    name: str, model: mpt.Model, medians: dict[str, float], participant_count: int
) -> BenchmarkCase:
    """Simulate participants whose probits are independent and normal, with SD `_PROBIT_SD`."""
    rng = np.random.default_rng(participant_count)
    mu = special.ndtri([[medians[parameter]] for parameter in model.parameters])
    theta = special.ndtr(rng.normal(mu, _PROBIT_SD, (len(mu), participant_count)))
    probabilities = multinomial.compute_category_probabilities(model, theta)
    template_counts = np.full(probabilities.shape, _TRIALS_PER_CATEGORY)
    counts = multinomial.sample_counts(model, template_counts, probabilities, rng)
    data = mpt.read_data(pd.DataFrame(counts, columns=model.categories), model)
    return BenchmarkCase(f"simulated {name}, {participant_count:,}", model, data)
