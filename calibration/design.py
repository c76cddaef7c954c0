"""The cells of the calibration design, each with its number of replications."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from calibration.populations import ORDERED_MODEL, TRUE_PARAMETERS
from calibration.replications import STUDIES, Row
from calibration.scenarios import FIT_SCENARIOS, VERDICT_SCENARIOS

_NONHIERARCHICAL_BRANCHES = ("bayes_pooled", "bayes_individual")
_BAYESIAN_BRANCHES = (*_NONHIERARCHICAL_BRANCHES, "beta", "trait_uncorrelated", "trait")


class CalibrationCell(NamedTuple):
    """A study with its arguments. The first four fields determine the seeds and the file name."""

    study: str  # a key of STUDIES
    model: str  # the name of a model or of a scenario
    branches: str  # a branch name, or the label of a set of branches
    truth: str  # the prior preset or the kind of population that generates the data
    replication_count: int

    @property
    def name(self) -> str:
        return "-".join((self.study, self.model, self.branches, self.truth))

    def get_path(self, output_directory: Path) -> Path:
        return output_directory / f"{self.name}.jsonl"

    def read_replications(self, output_directory: Path) -> list[list[Row]]:
        """Return the rows of each replication that `output_directory` holds for this cell."""
        path = self.get_path(output_directory)
        if not path.exists():
            return []
        return [json.loads(line) for line in path.read_text().splitlines()]

    def run_replication(self, index: int) -> list[Row]:
        """Return the JSON-serializable rows of one replication, seeded by `index` and `name`."""
        rng = np.random.default_rng([index, *self.name.encode()])
        rows = STUDIES[self.study](self.model, self.branches, self.truth, rng)
        return pd.DataFrame(rows).to_dict("records")


CELLS = [
    *(
        CalibrationCell("ranks", model, branch, "default", 200)
        for model in TRUE_PARAMETERS
        for branch in _BAYESIAN_BRANCHES
    ),
    *(
        CalibrationCell("ranks", "pair_clustering", branch, "weakly_informative", 200)
        for branch in _BAYESIAN_BRANCHES
    ),
    *(
        CalibrationCell("ranks", ORDERED_MODEL, branch, "weakly_informative", 200)
        for branch in _NONHIERARCHICAL_BRANCHES
    ),
    *(CalibrationCell("ranks", model, "crossed", "default", 60) for model in TRUE_PARAMETERS),
    *(
        CalibrationCell("errors", model, "all", population_kind, 100)
        for model in TRUE_PARAMETERS
        for population_kind in ("alike", "beta", "trait")
    ),
    *(
        CalibrationCell("errors", model, "latent_class", "classes", 100)
        for model in TRUE_PARAMETERS
    ),
    *(
        CalibrationCell("errors", model, "crossed", population_kind, 25)
        for model in TRUE_PARAMETERS
        for population_kind in ("alike", "trait")
    ),
    *(
        CalibrationCell("verdicts", name, "default", "null", 100 if name == "order" else 200)
        for name in VERDICT_SCENARIOS
    ),
    *(CalibrationCell("misfits", name, "ml", "null", 200) for name in FIT_SCENARIOS),
]
