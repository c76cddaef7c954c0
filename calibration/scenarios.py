"""Null scenarios: a contrast has its null value, although other parameters may differ."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

import mpt_nb as mpt
from calibration.populations import TRUE_PARAMETERS, SimulatedCondition, load_model, simulate_counts

VERDICT_PARTICIPANT_COUNT = 32  # per condition
FIT_PARTICIPANT_COUNT = 100
DEFAULT_PROBIT_SD = 0.4


class Scenario(NamedTuple):
    """A data-generating design. `medians` and `trial_counts` have an entry per condition (a, b)."""

    model_name: str
    medians: tuple[dict[str, float], ...]
    trial_counts: tuple[int, ...]
    contrast: str = ""  # has its null value; empty in the scenarios for the tests of fit
    probit_sd: float = DEFAULT_PROBIT_SD
    order_restriction: str = ""  # on two within-subject levels of Do
    regressed_parameter: str = ""  # is regressed on a covariate that is independent of it


_YOUNG_MEDIANS = {"c": 0.45, "r": 0.3, "u": 0.25}
_OLD_MEDIANS = {"c": 0.2, "r": 0.3, "u": 0.16}
_RECOGNITION_MEDIANS = {"Do": 0.4, "g": 0.3}
_LEVEL_MEDIANS = {"Do[1]": 0.4, "Do[2]": 0.5, "g": 0.4}
_SOURCE_MEDIANS = TRUE_PARAMETERS["source_monitoring"]
_NEAR_BOUNDARY_MEDIANS = {"D1": 0.85, "d1": 0.8, "a": 0.5, "b": 0.2}

VERDICT_SCENARIOS = {
    "other_parameters": Scenario(
        "pair_clustering", (_YOUNG_MEDIANS, _OLD_MEDIANS), (20, 20), contrast="r[a] - r[b]"
    ),
    "other_parameters_alike": Scenario(
        "pair_clustering",
        (_YOUNG_MEDIANS, _OLD_MEDIANS),
        (20, 20),
        contrast="r[a] - r[b]",
        probit_sd=0,
    ),
    "trial_counts": Scenario(
        "pair_clustering", (_YOUNG_MEDIANS, _YOUNG_MEDIANS), (10, 60), contrast="r[a] - r[b]"
    ),
    "ratio_alike": Scenario(
        "two_high_threshold", (_RECOGNITION_MEDIANS,), (20,), contrast="Do / g = 4/3", probit_sd=0
    ),
    "ratios": Scenario(
        "two_high_threshold",
        (_RECOGNITION_MEDIANS, _RECOGNITION_MEDIANS),
        (20, 60),
        contrast="Do[a] / g[a] = Do[b] / g[b]",
    ),
    "order": Scenario(
        "two_high_threshold",
        (_LEVEL_MEDIANS, _LEVEL_MEDIANS),
        (20, 60),
        contrast="(Do[a, 2] - Do[a, 1]) - (Do[b, 2] - Do[b, 1])",
        order_restriction="Do[1] < Do[2]",
    ),
    "covariate": Scenario(
        "pair_clustering",
        (_YOUNG_MEDIANS, _YOUNG_MEDIANS),
        (20, 20),
        contrast="r[a] - r[b]",
        regressed_parameter="r",
    ),
}
FIT_SCENARIOS = {
    "pairs_40": Scenario("pair_clustering", (TRUE_PARAMETERS["pair_clustering"],), (40,)),
    "sources_40": Scenario("source_monitoring", (_SOURCE_MEDIANS,), (40,)),
    "sources_10": Scenario("source_monitoring", (_SOURCE_MEDIANS,), (10,)),
    "sources_ceiling_10": Scenario("source_monitoring", (_NEAR_BOUNDARY_MEDIANS,), (10,)),
}


def simulate_study(
    scenario: Scenario, participant_count: int, rng: np.random.Generator
) -> tuple[mpt.Model, mpt.Data]:
    """Simulate `participant_count` participants per condition, with a covariate named "noise"."""
    model = load_model(scenario.model_name)
    if scenario.order_restriction:
        model = model.within({"level": [1, 2]}, shared="g").restrict(scenario.order_restriction)
    tables = []
    for label, medians, trial_count in zip(
        ("a", "b"), scenario.medians, scenario.trial_counts, strict=False
    ):
        # Under an order restriction, the probit of the ratio lower / upper is normally distributed.
        centers = model.order.to_auxiliary(np.array([[medians[name]] for name in model.parameters]))
        deviations = scenario.probit_sd * rng.standard_normal((len(centers), participant_count))
        theta = model.order.to_parameters(special.ndtr(special.ndtri(centers) + deviations))
        condition = SimulatedCondition(special.ndtri(theta), true_values={})
        tables.append(simulate_counts(model, condition, rng, trial_count).assign(group=label))
    table = pd.concat(tables)
    table["noise"] = rng.standard_normal(len(table))
    return model, mpt.read_data(table, model, "person", "group")
